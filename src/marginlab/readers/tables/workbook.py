"""Excel's xlsx files."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from openpyxl import load_workbook

from marginlab.readers import limits
from marginlab.readers.compressed import too_large
from marginlab.readers.request import Request, listing, quote
from marginlab.readers.source import Source
from marginlab.readers.tables.grid import Grid, Row
from marginlab.readers.tables.header import MOST_TITLE_ROWS
from marginlab.readers.tables.roles import telling_names
from marginlab.readers.words import name_key

_EXCEL_ROWS = 2**20


def read_workbook(file: Path, request: Request) -> Source:
    """The first visible sheet that names the label, else the first that has cells."""
    rows_of = partial(_rows, most=limits.most_unpacked_bytes(file.stat().st_size), request=request)
    # openpyxl warns of the styles and extensions that it does not keep.
    with file.open("rb") as stream, warnings.catch_warnings(action="ignore"):
        with request.decoding("workbook"):
            book = load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        with closing(book):
            sheets = [sheet for sheet in visible if any(cells for _, cells in rows_of(sheet))]
            if not sheets:
                raise request.error("no visible sheet has any cells.")
            chosen = next((sheet for sheet in sheets if _has_header(rows_of(sheet), request)), sheets[0])
            if others := [sheet.title for sheet in sheets if sheet is not chosen]:
                request.warn(f"read the sheet {quote(chosen.title)}, and not {listing(others)}.")
            grid = Grid(rows_of(chosen), request, None)
            grid.add_rows(rows_of(chosen))
            return grid.source()


def _has_header(rows: Iterable[Row], request: Request) -> bool:
    names, first = telling_names(request), islice(rows, MOST_TITLE_ROWS + 1)
    return any(len(cells) > 1 and names.intersection(map(name_key, cells)) for _, cells in first)


def _rows(sheet: Any, most: int, request: Request) -> Iterator[Row]:
    size = 0
    with request.decoding("workbook"):
        # Some programs declare a size that is too small, and the other cells would be lost.
        sheet.reset_dimensions()
        for number, row in enumerate(sheet.iter_rows(), 1):
            if number > _EXCEL_ROWS:
                raise request.error(f"the sheet has more rows than Excel's limit of {_EXCEL_ROWS:,}.")
            cells = list(map(_text, row))
            # A text is stored once, however many cells hold it.
            size += len(cells) + sum(map(len, cells))
            if size > most:
                raise too_large(most, request)
            while cells and not cells[-1]:
                cells.pop()
            yield number, cells


def _text(cell: Any) -> str:
    text = "" if cell.value is None else str(cell.value)
    # The format 00000 declares a code, such as a postcode.
    if type(cell.value) is int and cell.has_style and re.fullmatch("00+", cell.number_format):
        return text.zfill(len(cell.number_format))
    # An exponent keeps the number 1.234 from being read as text that might mean 1234.
    return text + "e0" if isinstance(cell.value, float) and text[-4:-3] == "." and "e" not in text else text
