"""CSV, TSV and other separated text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

from marginlab.readers import limits
from marginlab.readers.grid import Row, read_grid
from marginlab.readers.request import Request, counted
from marginlab.readers.source import Source

# Of two that fit equally well the earlier wins, since `1,5;2,5` holds decimal commas.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 2**22
_EXCEL_HINT = re.compile(r'"?sep=([^"\n])"?\s*')


def read_delimited(file: Path, request: Request) -> Source:
    with file.open(encoding="utf-8") as stream:
        lines, sample, size = _lines(stream, request), [], 0
        for line in lines:
            sample.append(line)
            size += len(line)
            if len(sample) >= _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and len(sample) > 2):
                break
        if sample and (hint := _EXCEL_HINT.fullmatch(sample[0])):
            separator, sample[0] = hint[1], "\n"
        else:
            separator = _separator_of(sample)
        return read_grid(_rows(chain(sample, lines), separator, request), request, separator)


def _lines(stream: IO[str], request: Request) -> Iterator[str]:
    most = limits.TABLE_LINE_CHARACTERS
    for number, line in enumerate(iter(lambda: stream.readline(most + 1), ""), 1):
        if len(line) > most:
            raise request.error(
                f"the line is longer than the limit of {most:,} characters.", f"line {number}"
            )
        # Joined files have byte-order marks in the middle, and DOS ended a file with Ctrl-Z.
        yield line.lstrip("\ufeff\x1a")


def _separator_of(sample: list[str]) -> str:
    """The separator that gives the most rows one width."""
    lines = [line for line in sample if line.strip() and not line.startswith("# ")]

    def fit(separator: str) -> float:
        widths: Counter[int] = Counter()
        try:
            for cells in csv.reader(_trimmed(lines, separator), delimiter=separator, skipinitialspace=True):
                widths[len(cells)] += 1
        except csv.Error:
            pass  # reading the rows will name the line
        return max((count for width, count in widths.items() if width > 1), default=0) / max(
            widths.total(), 1
        )

    best = max(_SEPARATORS, key=fit)
    return " " if fit(best) < 0.5 and fit(" ") > 0.9 else best if fit(best) else ","


def _trimmed(lines: Iterable[str], separator: str) -> Iterator[str]:
    """Without the spaces that the csv module would take for a cell, or for a fault after a closing quote."""
    after_quote = re.compile(rf'" +(?={re.escape(separator)}|$)')
    for line in lines:
        if separator == " ":
            yield line.replace("\t", " ").strip() + "\n"
        else:
            yield after_quote.sub('"', line) if '" ' in line else line


def _rows(lines: Iterable[str], separator: str, request: Request) -> Iterator[Row]:
    # Strictly, or one stray quote would swallow the rest of the file.
    reader = csv.reader(_trimmed(lines, separator), delimiter=separator, skipinitialspace=True, strict=True)
    start, spanning = 1, []
    try:
        for cells in reader:
            if reader.line_num > start:
                spanning.append(start)
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        cause = 'a quoted cell does not end where it should. Close the quote, and write "" for one inside it.'
        if "field limit" in str(error):
            cause = f"a cell is longer than the limit of {csv.field_size_limit():,} characters."
        raise request.error(cause, f"line {start}") from None
    if spanning:
        request.say(
            f"quoted cells span several lines in {counted(len(spanning), 'row')}, from line {spanning[0]}."
        )
