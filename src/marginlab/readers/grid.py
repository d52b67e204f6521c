"""Rows of text, from CSV or a worksheet, as a table."""

import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from marginlab.readers import header, words
from marginlab.readers.request import Request, counted, quote
from marginlab.readers.schema import TableLayout
from marginlab.readers.source import Source
from marginlab.readers.table import check_size, table_source

# A row's number in its file, and its cells.
Row = tuple[int, list[str]]

_SAMPLE_ROWS = 120
_BATCH_CELLS = 2**18
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe|gesamt", re.IGNORECASE)


def read_grid(rows: Iterable[Row], request: Request, separator: str | None) -> Source:
    """Without a `separator` the rows are a worksheet's, which end at their last filled cell."""
    unit = "row" if separator is None else "line"
    blanks = array("q")
    filled = _without_blanks(rows, blanks)
    sample = list(islice(filled, _SAMPLE_ROWS))
    if not sample:
        raise request.error("there are no rows of data.")
    check_size(1, max(len(cells) for _, cells in sample), request)
    start, has_header = header.locate([cells for _, cells in sample], request)
    if titles := [cells for _, cells in sample[:start] if not cells[0].lstrip().startswith("#")]:
        first = quote(next(filter(str.strip, titles[0])))
        request.say(
            f"the table starts at {unit} {sample[start][0]}; passed over {first} and all else above it."
        )
    names = header.names_in(sample[start][1]) if has_header else None
    width = max(len(cells) for _, cells in sample[start:]) if separator is None else len(sample[start][1])
    body = _Body(request, unit, width, sample[start], has_header, padded=separator is None)
    arrays = body.columns(chain(sample[start + has_header :], filled))
    if names is None:
        # Empty columns at the end come from trailing separators, unless the training set had them.
        used = [at for at, cells in enumerate(arrays) if not _is_blank(cells)]
        layout = request.layout(TableLayout)
        arrays = arrays[: max(used[-1] + 1, len(layout.columns) if layout else 0)]
    else:
        names += [""] * (width - len(names))
        used = [at for at, name in enumerate(names) if name or not _is_blank(arrays[at])]
        names, arrays = [names[at] for at in used], [arrays[at] for at in used]
    numbers = body.numbers
    # Whoever pastes predictions beside the rows needs to know.
    if inner := [number for number in blanks if numbers[0] < number < numbers[-1]]:
        request.say(
            f"passed over {counted(len(inner), f'blank {unit}')} in the table, from {unit} {inner[0]}."
        )
    return table_source(names, arrays, lambda row: f"{unit} {numbers[row]}", request, separator)


def _without_blanks(rows: Iterable[Row], blanks: "array[int]") -> Iterator[Row]:
    for number, cells in rows:
        if any(map(str.strip, cells)):
            yield number, cells
        else:
            blanks.append(number)


def _is_blank(cells: pa.Array) -> bool:
    return pc.all(pc.equal(pc.utf8_trim_whitespace(cells), "")).as_py()


class _Body:
    """Checks the rows below the header, and stores them compactly."""

    def __init__(
        self, request: Request, unit: str, width: int, first: Row, has_header: bool, padded: bool
    ) -> None:
        self._request, self._unit, self._width, self._first = request, unit, width, first
        self._header = first[1] if has_header else None
        self._fewest = 0 if padded else header.reach(first[1])
        self.numbers = array("q")

    def columns(self, rows: Iterable[Row]) -> list[pa.Array]:
        checked, batches = self._checked(rows), []
        while batch := list(islice(checked, 1 + _BATCH_CELLS // self._width)):
            check_size(len(self.numbers), self._width, self._request)
            batches.append(pa.array(list(chain.from_iterable(batch)), pa.large_string()))
        if not batches:
            raise self._request.error("there are no rows of data below the header.")
        cells = pa.concat_arrays(batches)
        batches.clear()
        columns = [cells.take(np.arange(at, len(cells), self._width)) for at in range(self._width)]
        self._refuse_totals(columns)
        return columns

    def _checked(self, rows: Iterable[Row]) -> Iterator[list[str]]:
        passed = []
        for number, cells in rows:
            if cells == self._header or header.is_comment(cells, self._width if self._fewest else len(cells)):
                passed.append(number)
                continue
            if len(cells) != self._width:
                if len(cells) < self._fewest or header.reach(cells) > self._width:
                    raise self._request.error(self._misfit(cells), f"{self._unit} {number}")
                cells = cells[: self._width] + [""] * (self._width - len(cells))
            self.numbers.append(number)
            yield cells
        if passed:
            self._request.say(
                f"passed over {counted(len(passed), self._unit)} with a comment or the header again, "
                f"from {self._unit} {passed[0]}."
            )

    def _misfit(self, cells: list[str]) -> str:
        advice = (
            "Delete the further cells, or put quotes around a cell that holds the separator."
            if len(cells) > self._width
            else "Complete the row, or start it with # if it is a note."
        )
        found = f"{counted(len(cells), 'cell')}, starting with {quote(cells[0])}"
        return f"found {found}, but {self._unit} {self._first[0]} has {self._width:,}. {advice}"

    def _refuse_totals(self, columns: list[pa.Array]) -> None:
        column = next((column for column in columns if column[-1].as_py().strip()), columns[0])
        text = column[-1].as_py()
        if (
            len(column) > 1
            and _TOTAL.fullmatch(words.tidy(text))
            and pc.sum(pc.equal(column, text)).as_py() == 1
        ):
            place = f"{self._unit} {self.numbers[-1]}"
            raise self._request.error(f"{quote(text)} starts a row of totals, not of data. Delete it.", place)
