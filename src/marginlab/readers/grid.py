"""Rows of text, from CSV or a worksheet, as a table."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from marginlab._errors import InputError
from marginlab._words import count_of
from marginlab.readers import columns, header, plain, words
from marginlab.readers.cells import Declared
from marginlab.readers.request import Request, quote
from marginlab.readers.schema import TableLayout
from marginlab.readers.source import Source
from marginlab.readers.table import check_size, table_source

# A row's number in its file, and its cells.
Row = tuple[int, list[str]]

_SAMPLE_ROWS, _SAMPLE_CELLS = 120, 2**17
_BATCH_CELLS = 2**19
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe|gesamt", re.IGNORECASE)


class Grid:
    """Finds the header among the first of `rows`, and collects the rows below it.

    Without a `separator` the rows are a worksheet's, which end at their last filled cell.
    """

    def __init__(
        self,
        rows: Iterator[Row],
        request: Request,
        separator: str | None,
        declared: Sequence[tuple[str, Declared]] | None = None,
    ) -> None:
        self._request, self._separator, self._declared = request, separator, declared
        self._unit = "row" if separator is None else "line"
        self._blank, self._passed = list[int](), list[int]()
        self._numbers, self._count = list[np.ndarray](), 0
        sample = self._sample(rows)
        start, has_header = (0, False) if declared else header.locate([cells for _, cells in sample], request)
        if titles := [cells for _, cells in sample[:start] if not cells[0].lstrip().startswith("#")]:
            title = quote(next(filter(str.strip, titles[0])))
            place = f"{self._unit} {sample[start][0]}"
            request.say(f"the table starts at {place}; passed over {title} and all else above it.")
        first = [name for name, _ in declared] if declared else sample[start][1]
        self._model = "the declarations name" if declared else f"{self._unit} {sample[start][0]} has"
        self._header = first if has_header else None
        self.width = len(first) if separator else max(len(cells) for _, cells in sample[start:])
        self._fewest = header.reach(first) if separator else 0
        self._tables: list[pa.Table] = []
        self.add_rows(sample[start + has_header :])

    def expected_types(self) -> list[pa.DataType]:
        """Judging by the first rows. Columns in which the spelling counts stay text."""
        types = [pa.string()] * self.width
        if not self._tables:
            return types
        sample = self._tables[0].columns
        names, used = self._used([[cells] for cells in sample])
        try:
            quiet = replace(self._request, notify=lambda _: None)
            roles = columns.Roles(columns.all_names(names, len(used)), names is not None, quiet)
        except InputError:
            return types  # `source` will say why, unless later rows mend it
        spelt = {roles.label, roles.group, *roles.coded}
        spelt |= {at for at, (_, kind) in enumerate(self._declared or ()) if kind == "text"}
        for index, at in enumerate(used):
            if index not in spelt:
                types[at] = plain.expected_type(sample[at].to_pylist())
        return types

    def add_rows(self, rows: Iterable[Row]) -> None:
        checked = self._checked(rows)
        while batch := list(islice(checked, 1 + _BATCH_CELLS // self.width)):
            numbers, cells = zip(*batch, strict=True)
            flat = pa.array([cell for column in zip(*cells, strict=True) for cell in column], pa.string())
            arrays = {str(at): flat.slice(at * len(batch), len(batch)) for at in range(self.width)}
            self._add(pa.table(arrays), np.array(numbers))

    def add_table(self, table: pa.Table, first_line: int) -> bool:
        """Take rows from consecutive lines, unless one may be blank, a comment or the header again."""
        blank, again = np.ones(len(table), bool), np.full(len(table), self._header is not None)
        for at, cells in enumerate(map(_trimmed, table.itercolumns())):
            if at == 0 and cells.type == pa.string() and pc.any(pc.starts_with(cells, "#")).as_py():
                return False
            blank &= _equal(cells, "")
            again &= _equal(cells, self._header[at].strip() if self._header else "")
            if not (blank.any() or again.any()):
                self._add(table, first_line + np.arange(len(table)))
                return True
        return False

    def source(self) -> Source:
        if not self._count:
            raise self._request.error("there are no rows of data below the header.")
        numbers, unit = np.concatenate(self._numbers), self._unit
        arrays = self._take_columns()
        self._refuse_totals(arrays, f"{unit} {numbers[-1]}")
        if passed := self._passed:
            what = f"{count_of(len(passed), unit)} with a comment or the header again"
            self._request.say(f"passed over {what}, from {unit} {passed[0]}.")
        # Whoever pastes predictions beside the rows needs to know.
        if inner := [number for number in self._blank if numbers[0] < number < numbers[-1]]:
            what = count_of(len(inner), f"blank {unit}")
            self._request.say(f"passed over {what} in the table, from {unit} {inner[0]}.")
        names, used = self._used(arrays)
        arrays, types = [arrays[at] for at in used], [kind for _, kind in self._declared or ()]

        def place(row: int) -> str:
            return f"{unit} {numbers[row]}"

        return table_source(names, arrays, place, self._request, self._separator, types)

    def _take_columns(self) -> list[plain.Parts]:
        tables, self._tables = self._tables, []
        runs = [pa.concat_tables(alike).columns for _, alike in groupby(tables, lambda table: table.schema)]
        return list(map(list, zip(*runs, strict=True)))

    def _sample(self, rows: Iterator[Row]) -> list[Row]:
        sample, size = [], 0
        for row in self._filled(rows):
            check_size(1, len(row[1]), self._request)
            sample.append(row)
            size += len(row[1])
            if len(sample) >= _SAMPLE_ROWS or (size > _SAMPLE_CELLS and len(sample) > 5):
                break
        if not sample:
            raise self._request.error("there are no rows of data.")
        return sample

    def _filled(self, rows: Iterable[Row]) -> Iterator[Row]:
        for number, cells in rows:
            if any(map(str.strip, cells)) or (self._declared and len(cells) > 1):
                yield number, cells
            else:
                self._blank.append(number)

    def _checked(self, rows: Iterable[Row]) -> Iterator[Row]:
        for number, cells in self._filled(rows):
            if cells == self._header or header.is_comment(cells, self.width if self._fewest else len(cells)):
                self._passed.append(number)
            elif len(cells) == self.width:
                yield number, cells
            elif len(cells) >= self._fewest and header.reach(cells) <= self.width:
                yield number, [*cells[: self.width], *[""] * (self.width - len(cells))]
            else:
                advice = (
                    "Delete the further cells, or put quotes around a cell that holds the separator."
                    if len(cells) > self.width
                    else "Complete the row, or start it with # if it is a note."
                )
                found = f"found {count_of(len(cells), 'cell')}, starting with {quote(cells[0])}"
                cause = f"{found}, but {self._model} {self.width:,}. {advice}"
                raise self._request.error(cause, f"{self._unit} {number}")

    def _add(self, table: pa.Table, numbers: np.ndarray) -> None:
        self._count += len(numbers)
        check_size(self._count, self.width, self._request)
        self._numbers.append(numbers)
        self._tables.append(table)

    def _used(self, arrays: list[plain.Parts]) -> tuple[list[str] | None, list[int]]:
        """The names and positions of the columns, but for those that trailing separators or margins add."""
        if self._declared:
            return [name for name, _ in self._declared], list(range(self.width))
        if self._header is None:
            layout, count = self._request.layout(TableLayout), self.width
            while count > (len(layout.columns) if layout else 1) and _is_empty(arrays[count - 1]):
                count -= 1
            return None, list(range(count))
        names = header.names_in(self._header) + [""] * (self.width - len(self._header))
        used = [at for at, name in enumerate(names) if name or not _is_empty(arrays[at])]
        return [names[at] for at in used], used

    def _refuse_totals(self, arrays: list[plain.Parts], place: str) -> None:
        parts = next((parts for parts in arrays if not _is_empty([parts[-1][-1:]])), arrays[0])
        text = str(parts[-1][-1])
        if _TOTAL.fullmatch(words.tidy(text)) and self._count > 1 == sum(
            _equal(_trimmed(p), text.strip()).sum() for p in parts
        ):
            raise self._request.error(f"{quote(text)} starts a row of totals, not of data. Delete it.", place)


def _is_empty(parts: plain.Parts) -> bool:
    return all(_equal(_trimmed(part), "").all() for part in parts)


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(cells) if cells.type == pa.string() else cells


def _equal(cells: pa.ChunkedArray, text: str) -> np.ndarray:
    if cells.type == pa.string():
        return pc.equal(cells, text).to_numpy()
    return np.zeros(len(cells), bool) if text else np.isnan(cells.to_numpy())
