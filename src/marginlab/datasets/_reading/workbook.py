"""Excel's xlsx files."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from openpyxl import load_workbook

from marginlab.datasets._reading.grid import Row, read_grid
from marginlab.datasets._reading.request import Request, listing, quote
from marginlab.datasets._reading.source import Source

_EXCEL_ROWS = 2**20


def read_workbook(file: Path, request: Request) -> Source:
    """The first visible sheet that has cells."""
    # openpyxl warns of the styles and extensions that it does not keep.
    with file.open("rb") as stream, warnings.catch_warnings(action="ignore"):
        with request.decoding("workbook"):
            book = load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            sheets = [s for s in book.worksheets if s.sheet_state == "visible" and any(_rows(s, request))]
        with closing(book):
            if not sheets:
                raise request.error("no visible sheet has any cells.")
            if len(sheets) > 1:
                others = listing(sheet.title for sheet in sheets[1:])
                request.warn(f"read the first sheet, {quote(sheets[0].title)}, and not {others}.")
            return read_grid(_rows(sheets[0], request), request, None)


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
