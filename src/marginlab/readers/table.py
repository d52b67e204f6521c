"""A table's columns as features: numbers as they are, text one-hot, and gaps filled or marked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from marginlab._words import count_of
from marginlab.readers import categories, columns, leaks, limits, measures
from marginlab.readers.cells import Cells, Declared, only
from marginlab.readers.labels import Labels
from marginlab.readers.notation import MARKS
from marginlab.readers.plain import Parts
from marginlab.readers.request import Place, Request, listing, numbered_row, quote
from marginlab.readers.schema import Column, Mark, TableLayout
from marginlab.readers.source import Source

_FEATURES_AT_ONCE = 16
_NUMBERING = "for numbering the rows. If it is a measurement, such as a year, name it with --keep"


@dataclass(frozen=True)
class Table:
    """`cells` leaves the label out, and has None for a column that a later file need not have.

    `separator` hints at the decimal mark.
    """

    cells: list[Cells | None]
    count: int
    named: bool
    label: str | None = None
    label_position: int | None = None
    separator: str | None = None
    keeps_counters: bool = False

    def __len__(self) -> int:
        return self.count

    def learn(self, rows: np.ndarray | slice, y: np.ndarray | None, request: Request) -> TableLayout:
        learned, reasons, suspects = [], dict[str, list[str]](), leaks.Suspects(y)
        for cells in self.cells:
            assert cells is not None
            outcome = cells.excluded or self._learn(cells, rows, y, suspects, request)
            if isinstance(outcome, str):
                reasons.setdefault(outcome, []).append(cells.name)
                outcome = Column(cells.name, "unused")
            if cells.excluded:
                suspects.examine(cells.name, cells.codes, ordered=False, used=False)
            learned.append(outcome)
        is_empty = all(column.kind == "unused" for column in learned)
        if is_empty and not self.keeps_counters and _NUMBERING in reasons:
            layout = replace(self, keeps_counters=True).learn(rows, y, request)
            request.warn(
                f"{listing(layout.feature_names())} seems to number the rows, but there is nothing else."
            )
            return layout
        for reason, names in reasons.items():
            request.say(f"left out {listing(names)}, {reason}.")
        for form, chosen in (
            ("the text in {} is encoded as one feature for each value.", lambda c: c.categories),
            ("the date in {} is encoded as days since 1970.", lambda c: c.kind == "date"),
            ("{} is measured from its median, since float32 would blur its values.", lambda c: c.offset),
            ("whether a cell in {} is empty is a feature of its own.", lambda c: c.marks_gaps),
        ):
            if names := [column.name for column in learned if chosen(column)]:
                request.say(form.format(listing(names)))
        if is_empty:
            raise request.error("there is no column to learn from, besides the label.")
        suspects.warn(request)
        return TableLayout(tuple(learned), self.named, self.label, self.label_position, only(self._marks))

    def relearn(self, scored: TableLayout) -> TableLayout:
        """Medians and categories from all rows, for just the columns that `scored` uses."""
        learned = []
        for column, cells in zip(scored.columns, self.cells, strict=True):
            if cells and column.categories:
                column = replace(column, categories=categories.most_frequent(cells))
            elif cells and column.kind in ("number", "date"):
                again = measures.learn(cells.name, column.kind, self._values(cells, column.kind))
                column = replace(column, median=again.median, span=again.span)
            learned.append(column)
        return replace(scored, columns=tuple(learned))

    def encode(self, layout: TableLayout, request: Request) -> np.ndarray:
        width = len(layout.feature_names())
        check_size(self.count, width, request)
        X = _empty(self.count, width)
        # Writing one feature at a time would fetch every row from memory again and again.
        batch = _empty(_FEATURES_AT_ONCE, self.count)
        for at, feature in enumerate(self._features(layout, request)):
            batch[slot := at % len(batch)] = feature
            if slot + 1 == len(batch) or at + 1 == width:
                X[:, at - slot : at + 1] = batch[: slot + 1].T
        return X

    def _features(self, layout: TableLayout, request: Request) -> Iterator[np.ndarray]:
        filled = dict[str, int]()
        for column, cells in zip(layout.columns, self.cells, strict=True):
            if column.kind == "unused" or cells is None:
                continue
            if column.kind == "text":
                indices, empty = categories.indices(cells, column, request)
                yield from (indices == index for index in range(len(column.categories)))
            else:
                values = cells.as_truth() if column.span == (0, 1) else None
                if values is None:
                    values = self._values(cells, column.kind, column.day_first, layout.decimal_mark)
                feature, empty = measures.encode(values, column, request)
                yield feature
            if column.marks_gaps:
                yield empty
            if (gaps := np.count_nonzero(empty)) and not (column.kind == "text" and column.marks_gaps):
                filled[column.name] = int(gaps)
        if void := [name for name, gaps in filled.items() if gaps == self.count > 1]:
            request.warn(f"every cell in {listing(void)} is empty, which was not so in training.")
        if filled:
            request.say(
                f"filled {count_of(sum(filled.values()), 'empty cell')} in {listing(filled)} "
                "with the training rows' median or most frequent text."
            )

    @cached_property
    def _marks(self) -> set[Mark]:
        used = [cells for cells in self.cells if cells and not cells.excluded]
        return {mark for mark in MARKS if any(cells.proves(mark) for cells in used)}

    def _values(
        self, cells: Cells, kind: str, day_first: bool | None = None, mark_in_training: Mark | None = None
    ) -> np.ndarray:
        """Cells such as `1.234` and `1,234` follow the other columns, the separator or the training file."""
        mark: Mark | None
        if kind == "date":
            return cells.as_days(day_first)
        if self._marks:
            mark = only(self._marks)
        elif self.separator == ",":
            mark = "."
        elif mark_in_training == ",":
            mark = ","
        else:
            doubtful = cells.has_commas() or (self.separator == ";" and mark_in_training is None)
            mark = None if doubtful else "."
        return cells.as_numbers(mark)

    def _learn(
        self,
        cells: Cells,
        rows: np.ndarray | slice,
        y: np.ndarray | None,
        suspects: leaks.Suspects,
        request: Request,
    ) -> Column | str:
        """How to encode the column, or the reason to leave it out."""
        labels = None if y is None else y[rows]
        if cells.kind == "text":
            outcome = categories.learn(cells, rows, labels, request)
            used = isinstance(outcome, Column) and bool(outcome.categories)
            suspects.examine(cells.name, cells.codes, ordered=False, used=used)
            return outcome
        values = self._values(cells, cells.kind)
        has_id_name = self.named and leaks.is_id_name(cells.name)
        may_number = not cells.kept and (has_id_name or not self.keeps_counters)
        if cells.ends and may_number and leaks.numbers_the_rows(values, cells.ends, has_id_name):
            return _NUMBERING
        column = measures.learn(cells.name, cells.kind, values[rows], labels)
        if column.span is None:
            return "for having no values"
        if cells.ends:
            measures.warn_of_sentinels(cells.name, values, cells.ends, request)
        suspects.examine(cells.name, values, ordered=True, used=True)
        return replace(column, day_first=cells.day_first) if cells.kind == "date" else column


def _empty(rows: int, width: int) -> np.ndarray:
    """NumPy would ask for huge pages, which a virtual machine can take longer to supply than we to fill."""
    memory = pa.allocate_buffer(4 * rows * width, pa.system_memory_pool())
    return np.frombuffer(memory, np.float32).reshape(rows, width)


def check_size(rows: int, width: int, request: Request) -> None:
    if width > limits.TABLE_COLUMNS or rows * width > limits.TABLE_CELLS:
        raise request.error(
            f"{rows:,} rows of {width:,} columns are above the limits of {limits.TABLE_COLUMNS:,} columns "
            f"and {limits.TABLE_CELLS:,} cells. Save sparse data as LIBSVM."
        )


def table_source(
    header: Sequence[str] | None,
    arrays: list[Parts],
    place: Place,
    request: Request,
    separator: str | None = None,
    types: Sequence[Declared] = (),
    labelled: bool = True,
) -> Source:
    """Sort the columns into features, label and groups: anew, or as in the training set. Empties `arrays`."""
    named, count = header is not None, sum(map(len, arrays[0]))
    names = columns.all_names(header, len(arrays))
    cells = [Cells(name, parts, place, request) for name, parts in zip(names, arrays, strict=True)]
    arrays.clear()
    roles = columns.Roles(names, named, request, labelled)
    positions, label = roles.features, roles.label
    if layout := request.layout(TableLayout):
        for at, column in zip(positions, layout.columns, strict=True):
            if at is not None:
                cells[at].declared = column.kind
    else:
        for at, column_cells in enumerate(cells):
            column_cells.declared = "text" if at in roles.coded else types[at] if types else None
            column_cells.excluded = roles.excluded.get(at)
            column_cells.kept = at in roles.kept or at in roles.coded
        if label is not None:
            request.say(f"the label is {f'the column {quote(names[label])}' if named else names[label]}.")
    features = [None if at is None else cells[at] for at in positions]
    table = Table(features, count, named, None if label is None else names[label], label, separator)
    labels, groups = (
        None if at is None else Labels(cells[at].spellings, cells[at].codes, place)
        for at in (label, roles.group)
    )
    return Source(table, labels, groups=groups)


def matrix_source(X: np.ndarray, request: Request) -> Source:
    check_size(len(X), X.shape[1], request)
    layout = request.layout(TableLayout)
    if layout and X.shape[1] != len(layout.columns):
        raise request.error(
            f"there are {X.shape[1]:,} columns, but the training set has {len(layout.columns):,}."
        )
    with np.errstate(over="ignore", invalid="ignore"):
        by_column = np.ascontiguousarray(X.T, "f4" if X.itemsize <= 2 or X.dtype == "f4" else "f8")
    arrays = [[pa.chunked_array([values])] for values in by_column]
    return table_source(None, arrays, numbered_row, request, labelled=False)
