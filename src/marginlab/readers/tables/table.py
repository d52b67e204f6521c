"""From a table's cells to its typed columns, label and groups: anew, or as in the training set."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from marginlab.readers import limits
from marginlab.readers.labels import Labels
from marginlab.readers.request import Place, Request, numbered_row, quote
from marginlab.readers.schema import Mark, TableLayout
from marginlab.readers.source import FileContents
from marginlab.readers.tables.cells import Cells, Declared, only
from marginlab.readers.tables.columns import Numbers, Texts, TypedColumns
from marginlab.readers.tables.ids import holds_ids, is_id_name, numbers_the_rows
from marginlab.readers.tables.later import as_in_training
from marginlab.readers.tables.notation import MARKS
from marginlab.readers.tables.roles import Roles, all_names
from marginlab.readers.tables.sentinels import without_sentinels


def check_size(rows: int, width: int, request: Request) -> None:
    if width > limits.TABLE_COLUMNS or rows * width > limits.TABLE_CELLS:
        raise request.error(
            f"{rows:,} rows of {width:,} columns are above the limits of {limits.TABLE_COLUMNS:,} columns "
            f"and {limits.TABLE_CELLS:,} cells. Save sparse data as LIBSVM."
        )


def table_source(
    header: Sequence[str] | None,
    arrays: Sequence[pa.ChunkedArray],
    place: Place,
    request: Request,
    separator: str | None = None,
    types: Sequence[Declared] = (),
    labelled: bool = True,
) -> FileContents:
    """`separator` hints at the decimal mark, and `types` are what the file says of its columns."""
    named, names, layout = header is not None, all_names(header, len(arrays)), request.layout(TableLayout)
    roles = Roles(names, named, request, labelled)
    declared: dict[int, Declared] = dict(enumerate(types))
    declared.update((at, "text") for at in roles.coded if at is not None)
    if layout:
        declared = {
            at: c.kind for at, c in zip(roles.features, layout.columns, strict=True) if at is not None
        }
    elif roles.label is not None:
        label = names[roles.label]
        request.say(f"the label is {f'the column {quote(label)}' if named else label}.")
    cells = [Cells(names[at], array, declared.get(at), place, request) for at, array in enumerate(arrays)]
    for at in roles.features if named and not layout else ():
        if at is not None and at not in (*roles.kept, roles.time, roles.weight) and holds_ids(cells[at]):
            cells[at] = Cells(names[at], arrays[at], "text", place, request)
    used = [cells[at] for at in roles.features if at is not None and at not in roles.excluded]
    marks = _Marks(used, separator, layout.decimal_mark if layout else None)
    _refuse_units_row(used, place, request)
    if layout:
        columns = [
            None
            if at is None
            else as_in_training(
                cells[at], column, marks.usual(cells[at]) if column.kind == "number" else None, request
            )
            for at, column in zip(roles.features, layout.columns, strict=True)
        ]
    else:
        columns = [
            _typed(cells[at], at, roles, named, marks, request) for at in roles.features if at is not None
        ]
    time = None if request.time is None or layout else roles.features.index(roles.time)
    label_name = None if roles.label is None else names[roles.label]
    table = TypedColumns(
        request, columns, len(arrays[0]), named, label_name, roles.label, only(marks.proven), time
    )
    labels, groups = (
        None if at is None else Labels(cells[at].spellings, cells[at].codes, place)
        for at in (roles.label, roles.group)
    )
    weights = None if roles.weight is None else _weights(cells[roles.weight], marks, place, request)
    return FileContents(table, labels, groups=groups, weights=weights)


def _weights(cells: Cells, marks: "_Marks", place: Place, request: Request) -> np.ndarray:
    if cells.kind != "number":
        raise request.error(f"{quote(cells.name)} must hold numbers, to be the weights.")
    return checked_weights(cells.as_numbers(marks.usual(cells)), request, place)


def checked_weights(weights: np.ndarray, request: Request, place: Place = numbered_row) -> np.ndarray:
    if (faulty := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise request.error("each row needs a weight of 0 or more.", place(int(faulty.argmax())))
    if not weights.any():
        raise request.error("all the weights are zero.")
    return weights


def matrix_source(X: np.ndarray, request: Request) -> FileContents:
    check_size(len(X), X.shape[1], request)
    layout = request.layout(TableLayout)
    if layout and X.shape[1] != len(layout.columns):
        raise request.error(
            f"there are {X.shape[1]:,} columns, but the training set has {len(layout.columns):,}."
        )
    with np.errstate(over="ignore", invalid="ignore"):
        by_column = np.ascontiguousarray(X.T, "f4" if X.itemsize <= 2 or X.dtype == "f4" else "f8")
    arrays = [pa.chunked_array([values]) for values in by_column]
    return table_source(None, arrays, numbered_row, request, labelled=False)


def _refuse_units_row(used: Sequence[Cells], place: Place, request: Request) -> None:
    """Its words would pass for gaps."""
    numeric = [cells for cells in used if cells.kind == "number"]
    worded = [cells for cells in numeric if cells.starts_with_a_lone_word() and cells.as_truth() is None]
    if worded and len(worded) >= min(2, len(numeric)):
        word, name = quote(worded[0].spellings[worded[0].codes[0]]), quote(worded[0].name)
        advice = "Delete the row if it holds units, or empty the cell."
        raise request.error(f"{word} in the column {name} is not a number. {advice}", place(0))


class _Marks:
    """Cells such as `1.234` and `1,234` follow the other columns, the separator or the training file."""

    def __init__(self, used: Sequence[Cells], separator: str | None, in_training: Mark | None) -> None:
        self._separator, self._in_training = separator, in_training
        self.proven = {mark for mark in MARKS if any(cells.proves(mark) for cells in used)}

    def usual(self, cells: Cells) -> Mark | None:
        if self.proven:
            return only(self.proven)
        if self._in_training == ",":
            return ","
        if self._separator == ",":
            return "."
        return None if cells.has_commas() or (self._separator == ";" and not self._in_training) else "."


def _typed(
    cells: Cells, at: int, roles: Roles, named: bool, marks: _Marks, request: Request
) -> Numbers | Texts:
    kept = at in roles.kept or at in roles.coded
    if (
        at == roles.time
        and cells.kind == "text"
        and not all(text[:4].isdecimal() for text in cells.spellings)
    ):
        raise request.error(f"{quote(cells.name)} must hold dates or numbers, to be the time.")
    if (at in roles.excluded and at != roles.time) or cells.kind == "text":
        return Texts(cells.name, cells.spellings, cells.codes, roles.excluded.get(at), kept)
    if cells.kind == "date":
        return Numbers(
            cells.name,
            "date",
            cells.as_days(None),
            cells.day_first,
            excluded=roles.excluded.get(at),
            kept=kept,
            zoned=cells.zoned,
        )
    values = cells.as_numbers(marks.usual(cells))
    is_counter = not kept and numbers_the_rows(values, named and is_id_name(cells.name))
    if not (is_counter or kept):
        values = without_sentinels(cells.name, values, request)
    return Numbers(
        cells.name,
        "number",
        values,
        None,
        is_counter,
        roles.excluded.get(at),
        kept=kept,
        unit=cells.unit,
        limits=cells.limits(),
    )
