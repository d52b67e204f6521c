"""A table's columns as features: numbers as they are, text one-hot, and gaps filled."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from marginlab.readers import columns, limits, words
from marginlab.readers.cells import Cells, only
from marginlab.readers.labels import Labels
from marginlab.readers.numbers import Mark
from marginlab.readers.request import Place, Request, counted, listing, numbered_row, quote
from marginlab.readers.schema import Column, TableLayout
from marginlab.readers.source import Source

MOST_CATEGORIES = 100
# With fewer values than this, a column in which few of them recur may still be a category or a measurement.
_FEWEST_IDS = 20
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?id|index|#|unnamed: 0|column 1)|.*[a-z](Id|ID)")
_EMPTY, _UNKNOWN = -1, -2


@dataclass(frozen=True)
class Table:
    """`cells` leaves the label out, and has None for a column that is not to be used.

    `separator` hints at the decimal mark.
    """

    names: list[str]
    cells: list[Cells | None]
    count: int
    named: bool
    label: str | None = None
    label_position: int | None = None
    separator: str | None = None

    def __len__(self) -> int:
        return self.count

    def learn(self, rows: np.ndarray, request: Request) -> TableLayout:
        learned, reasons = [], dict[str, list[str]]()
        for name, cells in zip(self.names, self.cells, strict=True):
            outcome = "as asked" if cells is None else self._learn(cells, rows, request)
            if isinstance(outcome, str):
                reasons.setdefault(outcome, []).append(name)
            learned.append(Column(name, "unused") if isinstance(outcome, str) else outcome)
        for reason, names in reasons.items():
            request.say(f"left out {listing(names)}, {reason}.")
        for kind, form in (("text", "one feature for each value"), ("date", "days since 1970")):
            if names := [column.name for column in learned if column.kind == kind]:
                request.say(f"the {kind} in {listing(names)} is encoded as {form}.")
        if all(column.kind == "unused" for column in learned):
            raise request.error("there is no column to learn from, besides the label.")
        return TableLayout(tuple(learned), self.named, self.label, self.label_position, only(self._marks))

    def encode(self, layout: TableLayout, request: Request) -> np.ndarray:
        width = len(layout.feature_names())
        check_size(self.count, width, request)
        X, at = np.zeros((self.count, width), np.float32, order="F"), 0
        mark, gaps = layout.decimal_mark, {}
        for column, cells in zip(layout.columns, self.cells, strict=True):
            if column.kind == "unused" or cells is None:
                continue
            if column.kind == "text":
                codes = _category_codes(cells, column, request)
                empty = codes == _EMPTY
                codes[empty] = 0
                X[np.flatnonzero(codes >= 0), at + codes[codes >= 0]] = 1
                at += len(column.categories)
            else:
                values = (
                    cells.as_days(column.day_first) if column.kind == "date" else self._numbers(cells, mark)
                )
                empty = np.isnan(values)
                X[:, at] = np.where(empty, column.median, values)
                at += 1
            if empty.any():
                gaps[column.name] = int(empty.sum())
        if gaps:
            request.say(
                f"filled {counted(sum(gaps.values()), 'empty cell')} in {listing(gaps)} "
                "with the training rows' median or most frequent text."
            )
        return np.ascontiguousarray(X)

    @cached_property
    def _marks(self) -> set[Mark]:
        return {mark for cells in self.cells if cells for mark in cells.decimal_marks}

    def _numbers(self, cells: Cells, mark_in_training: Mark | None = None) -> np.ndarray:
        """Cells such as `1.234` and `1,234` follow the other columns, the separator or the training file."""
        mark: Mark | None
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

    def _learn(self, cells: Cells, rows: np.ndarray, request: Request) -> Column | str:
        """How to encode the column, or the reason to leave it out."""
        if cells.kind == "text":
            return _learn_categories(cells, rows, request)
        values = (cells.as_days(None) if cells.kind == "date" else self._numbers(cells))[rows]
        values = values[~np.isnan(values)]
        if not len(values):
            return "for having no values"
        # In a file sorted by class, a row's number would give its class away.
        named_like_id = self.named and _ID_NAME.fullmatch(cells.name)
        if named_like_id and not (values % 1).any() and len(np.unique(values)) == len(rows) >= _FEWEST_IDS:
            return "for numbering the rows"
        day_first = only(cells.day_orders) if cells.kind == "date" else None
        return Column(cells.name, cells.kind, float(np.median(values)), day_first=day_first)


def check_size(rows: int, width: int, request: Request) -> None:
    if width > limits.TABLE_COLUMNS or rows * width > limits.TABLE_CELLS:
        raise request.error(
            f"{rows:,} rows of {width:,} columns are above the limits of {limits.TABLE_COLUMNS:,} columns "
            f"and {limits.TABLE_CELLS:,} cells. Save sparse data as LIBSVM."
        )


def table_source(
    header: Sequence[str] | None,
    arrays: Sequence[pa.Array],
    place: Place,
    request: Request,
    separator: str | None = None,
) -> Source:
    """Sort the columns into features and the label: anew, or as in the training set."""
    named = header is not None
    names = [name or columns.unnamed(at) for at, name in enumerate(header or [""] * len(arrays))]
    cells = [Cells(name, array, place, request) for name, array in zip(names, arrays, strict=True)]
    label: int | None
    if layout := request.layout(TableLayout):
        positions, label = columns.match(names, named, layout, request)
        feature_names = [column.name for column in layout.columns]
    else:
        finder, label = columns.Finder(names, request), columns.choose_label(names, named, request)
        ignored = set(map(finder.require, request.ignore))
        positions = [None if at in ignored else at for at in range(len(names)) if at != label]
        feature_names = names[:label] + names[label + 1 :]
        for at in (label, *positions):
            if at is not None:
                finder.find(names[at])  # refuses a name that two columns share
        request.say(f"the label is {f'the column {quote(names[label])}' if named else names[label]}.")
    features = [None if at is None else cells[at] for at in positions]
    label_name = None if label is None else names[label]
    table = Table(feature_names, features, len(arrays[0]), named, label_name, label, separator)
    return Source(table, None if label is None else Labels(*cells[label].distinct, place))


def table_of_matrix(X: np.ndarray, request: Request) -> Table:
    check_size(len(X), X.shape[1], request)
    layout = request.layout(TableLayout)
    if layout and X.shape[1] != len(layout.columns):
        raise request.error(
            f"there are {X.shape[1]:,} columns, but the training set has {len(layout.columns):,}."
        )
    names = list(map(columns.unnamed, range(X.shape[1])))
    ignored = set(map(columns.Finder(names, request).require, request.ignore))
    with np.errstate(over="ignore", invalid="ignore"):
        by_column = np.ascontiguousarray(
            X.T, np.float32 if X.itemsize <= 2 or X.dtype == "f4" else np.float64
        )
    cells = [
        None if at in ignored else Cells(name, pa.array(values), numbered_row, request)
        for at, (name, values) in enumerate(zip(names, by_column, strict=True))
    ]
    return Table(names, cells, len(X), named=False)


def _learn_categories(cells: Cells, rows: np.ndarray, request: Request) -> Column | str:
    texts, codes = cells.distinct
    groups = words.group_spellings(texts, np.bincount(codes[rows], minlength=len(texts))).values()
    if not groups:
        return "for having no values"
    if len(groups) >= _FEWEST_IDS and 2 * len(groups) > sum(group.total() for group in groups):
        return "for holding names or free text, in which few values recur"
    if merged := next((group for group in groups if len(group) > 1), None):
        request.say(
            f"spellings such as {listing(sorted(merged))} in {quote(cells.name)} are taken as one value."
        )
    ranked = sorted(groups, key=lambda group: (-group.total(), words.value_key(next(iter(group)))))
    return Column(cells.name, "text", categories=tuple(map(words.usual_spelling, ranked[:MOST_CATEGORIES])))


def _category_codes(cells: Cells, column: Column, request: Request) -> np.ndarray:
    texts, codes = cells.distinct
    known = {"": _EMPTY} | {words.value_key(name): code for code, name in enumerate(column.categories)}
    recoded = np.array([known.get(words.value_key(text), _UNKNOWN) for text in texts], np.int64)
    if unknown := [texts[at] for at in np.flatnonzero(recoded == _UNKNOWN)]:
        request.warn(
            f"{listing(unknown, 3)} in {quote(column.name)} is not among the {len(column.categories)} values "
            "learned from the training rows, and counts as none of them."
        )
    return recoded[codes]
