"""CSV, TSV and other separated text.

Arrow parses each block of lines in which every line is one full row. The csv module parses the first rows,
and any block with a comment, a blank line, a cell of several lines or a fault, since it tells the line.
"""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain

from marginlab._words import count_of
from marginlab.readers import limits
from marginlab.readers.blocks import BlockParser
from marginlab.readers.cells import Declared
from marginlab.readers.grid import Grid, Row
from marginlab.readers.request import Request
from marginlab.readers.source import Source
from marginlab.readers.text import take

# Of two that fit equally well the earlier wins, since `1,5;2,5` holds decimal commas.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES, _SAMPLE_BYTES = 200, 2**18
# Every block costs time and memory for each column, so wide tables take longer blocks.
_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN = 2**21, 2**10
_EXCEL_HINT = re.compile(r'"?sep=([^"\n])"?[ \t]*(?=\n)')


def read_delimited(
    blocks: Iterator[bytes], request: Request, declared: Sequence[tuple[str, Declared]] | None = None
) -> Source:
    """`declared` are the names and types of the columns, from a format that has no header row."""
    head = (take(blocks, _SAMPLE_BYTES) + next(blocks, b"")).decode()
    if hint := _EXCEL_HINT.match(head):
        separator, head = hint[1], head[hint.end() :]
    elif declared and "," in head:
        separator = ","
    else:
        separator = _separator_of(head.split("\n", _SAMPLE_LINES)[:-1])
    quoted = (
        _double_quoted(b.decode(), separator).encode() if b"'" in b else b
        for b in chain([head.encode()], blocks)
    )
    lines = _Lines(quoted, separator, request)
    grid = Grid(lines.rows(to_the_end=True), request, separator, declared)
    size = max(_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * grid.width)
    parser = None
    while block := lines.take(size):
        parser = parser or BlockParser(separator, grid.expected_types())
        if (table := parser.parse(block)) is not None and grid.add_table(table, lines.number + 1):
            lines.number += len(table)
            if table.schema != parser.schema:
                parser.expect(table.schema)
        else:
            lines.put_back(block)
            grid.add_rows(lines.rows())
        del table  # or it would outlive the grid's
    if spanning := lines.spanning:
        request.say(
            f"quoted cells span several lines in {count_of(len(spanning), 'row')}, from line {spanning[0]}."
        )
    return grid.source()


class _Lines:
    """The text that is still to be read, as blocks or as rows. `number` counts the lines that were."""

    def __init__(self, blocks: Iterator[bytes], separator: str, request: Request) -> None:
        self._blocks, self._separator, self._request = blocks, separator, request
        self._waiting: deque[str] = deque()
        self.number, self.spanning = 0, list[int]()

    def take(self, size: int) -> bytes:
        waiting = "".join(line + "\n" for line in self._waiting).encode()
        self._waiting.clear()
        return take(chain([waiting] if waiting else [], self._blocks), size)

    def put_back(self, block: bytes) -> None:
        self._waiting.extend(block.decode().split("\n")[:-1])

    def rows(self, to_the_end: bool = False) -> Iterator[Row]:
        # Strictly, or one stray quote would swallow the rest of the file.
        reader = csv.reader(self._lines(), delimiter=self._separator, skipinitialspace=True, strict=True)
        while self._waiting or to_the_end:
            start = self.number + 1
            try:
                cells = next(reader, None)
            except csv.Error as error:
                cause = 'a quoted cell does not end where it should. Close it, and double any " inside it.'
                if "field limit" in str(error):
                    cause = f"a cell is longer than the limit of {csv.field_size_limit():,} characters."
                raise self._request.error(cause, f"line {start}") from None
            if cells is None:
                return
            if self.number > start:
                self.spanning.append(start)
            yield start, cells

    def _lines(self) -> Iterator[str]:
        while True:
            if not self._waiting:
                self.put_back(next(self._blocks, b""))
            if not self._waiting:
                return
            line, self.number = self._waiting.popleft(), self.number + 1
            if len(line) > limits.TABLE_LINE_CHARACTERS:
                cause = f"the line is longer than the limit of {limits.TABLE_LINE_CHARACTERS:,} characters."
                raise self._request.error(cause, f"line {self.number}")
            yield _trimmed(line, self._separator) + "\n"


def _separator_of(sample: list[str]) -> str:
    """The separator that gives the most rows one width."""
    lines = [line for line in sample if line.strip() and not line.startswith("# ")]

    def fit(separator: str) -> float:
        widths: Counter[int] = Counter()
        trimmed = (_trimmed(_double_quoted(line, separator), separator) for line in lines)
        with suppress(csv.Error):  # reading the rows will name the line
            widths.update(map(len, csv.reader(trimmed, delimiter=separator, skipinitialspace=True)))
        return max((count for width, count in widths.items() if width > 1), default=0) / (widths.total() or 1)

    fits = {separator: fit(separator) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    return " " if fits[best] < 0.5 and fit(" ") > 0.9 else best if fits[best] else ","


def _trimmed(line: str, separator: str) -> str:
    """Without the spaces that the csv module would take for a cell, or for a fault after a closing quote."""
    if separator == " ":
        return line.replace("\t", " ").strip()
    return re.sub(rf'" +(?={re.escape(separator)}|$)', '"', line) if '" ' in line else line


def _double_quoted(text: str, separator: str) -> str:
    """With cells that are quoted as in ARFF, such as 'it\\'s, too', quoted as in CSV."""
    edge = re.escape(separator) + r"\n"
    # Most apostrophes stand inside a word, and this search is many times faster than the next.
    if not re.search(rf"'(?<![^{edge} ]')", text):
        return text
    cell = rf"""(?<![^{edge}]) *+(?:"(?:[^"]|"")*+"|'((?:[^'\\\n]|\\.|'')*+)' *?(?![^{edge}]))"""
    return re.sub(cell, lambda match: match[0] if match[1] is None else csv_cell(match[1]), text)


def csv_cell(escaped: str) -> str:
    text = re.sub(r"\\([nrt])|\\(.)|'(')", lambda match: match[2] or match[3] or " ", escaped)
    return '"' + text.replace('"', '""') + '"'
