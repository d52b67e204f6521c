"""Excel's xlsx files."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from openpyxl import load_workbook

from marginlab.datasets._reading.columns import telling_names
from marginlab.datasets._reading.grid import Row, read_grid
from marginlab.datasets._reading.header import MOST_TITLE_ROWS
from marginlab.datasets._reading.request import Request, listing, quote
from marginlab.datasets._reading.source import Source
from marginlab.datasets._reading.words import name_key

_EXCEL_ROWS = 2**20


def read_workbook(file: Path, request: Request) -> Source:
    """The first visible sheet that names the label, else the first that has cells."""
    # openpyxl warns of the styles and extensions that it does not keep.
    with file.open("rb") as stream, warnings.catch_warnings(action="ignore"):
        with request.decoding("workbook"):
            book = load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            sheets = [s for s in book.worksheets if s.sheet_state == "visible" and any(_rows(s, request))]
        with closing(book):
            if not sheets:
                raise request.error("no visible sheet has any cells.")
            chosen = next((sheet for sheet in sheets if _has_header(sheet, request)), sheets[0])
            if others := [sheet.title for sheet in sheets if sheet is not chosen]:
                request.warn(f"read the sheet {quote(chosen.title)}, and not {listing(others)}.")
            return read_grid(_rows(chosen, request), request, None)


def _has_header(sheet: Any, request: Request) -> bool:
    names = telling_names(request)
    first = islice(_rows(sheet, request), MOST_TITLE_ROWS + 1)
    return any(len(cells) > 1 and names.intersection(map(name_key, cells)) for _, cells in first)


def _rows(sheet: Any, request: Request) -> Iterator[Row]:
    with request.decoding("workbook"):
        # Some programs declare a size that is too small, and the other cells would be lost.
        sheet.reset_dimensions()
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if number > _EXCEL_ROWS:
                raise request.error(f"the sheet has more rows than Excel's limit of {_EXCEL_ROWS:,}.")
            cells = list(map(_text, values))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield number, cells


def _text(value: Any) -> str:
    text = "" if value is None else str(value)
    # A fourth decimal keeps the number 1.234 from being read as text that might mean 1234.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." and "e" not in text else text
