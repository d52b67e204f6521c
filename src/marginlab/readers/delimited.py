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

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from marginlab._words import count_of
from marginlab.readers import limits
from marginlab.readers.cells import USUAL_GAPS, Declared
from marginlab.readers.grid import Grid, Row
from marginlab.readers.growing import GrowingColumn
from marginlab.readers.request import Request
from marginlab.readers.source import Source
from marginlab.readers.text import count_lines, take, windows

# Of two that fit equally well the earlier wins, since `1,5;2,5` holds decimal commas.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES, _SAMPLE_BYTES = 200, 2**18
# Every block costs time for each column, so wide tables take longer blocks.
_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN = 2**21, 2**8
_STEP_BYTES = 2**18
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
    for index, block in enumerate(iter(lambda: lines.take(size), b"")):
        if not index:
            grid.expect_numbers()
        table = _parse_regular(block, separator, grid.columns)
        if table is not None and grid.add_table(table, lines.number + 1):
            lines.number += len(table)
        else:
            lines.put_back(block)
            grid.add_rows(lines.rows())
        del table  # before the next one is made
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


def _parse_regular(block: bytes, separator: str, columns: list[GrowingColumn]) -> pa.Table | None:
    """The cells, as expected or as text, if each line is one row that the csv module would read alike."""
    loose = (b"  ", b"\t", b" \n", b"\n ") if separator == " " else (b' "',) if b'"' in block else ()
    if any(spaces in b"\n" + block for spaces in loose):
        return None
    if len(block) > (most := limits.TABLE_LINE_CHARACTERS) and max(map(len, block.split(b"\n"))) > most:
        return None
    types = [column.type for column in columns]
    if pa.int64() in types and any(map(_has_leading_zeros, windows(b"\n" + block, overlap=2))):
        types = [pa.string() if kind == pa.int64() else kind for kind in types]
    # Looking for gaps takes time, so Arrow does it only once there have been some.
    gaps = USUAL_GAPS if any(column.has_gaps for column in columns) else []
    table = _parse(block, separator, types, gaps) or _parse(block, separator, [pa.string()] * len(types), [])
    if table is None:
        return None
    most = csv.field_size_limit()
    texts = (table.column(at) for at, kind in enumerate(table.schema.types) if kind == pa.string())
    large = (cells for cells in texts if cells.get_total_buffer_size() > most)
    if any(pc.max(pc.binary_length(cells)).as_py() > most for cells in large):
        return None
    ends_in_a_quote = str(table.column(len(types) - 1)[-1].as_py()).endswith("\n")
    return table if len(table) == count_lines(block) and not ends_in_a_quote else None


def _parse(block: bytes, separator: str, types: list[pa.DataType], gaps: list[str]) -> pa.Table | None:
    columns, quoted = {str(at): kind for at, kind in enumerate(types)}, b'"' in block
    # Smaller steps stay in the processor's cache, but must not end inside a quoted cell.
    step = len(block) + 1 if quoted else max(_STEP_BYTES, 2 * _BLOCK_BYTES_PER_COLUMN * len(types))
    reading = pyarrow.csv.ReadOptions(use_threads=False, block_size=step, column_names=list(columns))
    parsing = pyarrow.csv.ParseOptions(delimiter=separator, quote_char=quoted and '"')
    converting = pyarrow.csv.ConvertOptions(column_types=columns, null_values=gaps, check_utf8=False)
    try:
        return pyarrow.csv.read_csv(pa.BufferReader(block), reading, parsing, converting) or None
    except ValueError:
        return None


def _has_leading_zeros(text: np.ndarray) -> bool:
    """Whether a cell may be a code such as 007, or 0x7, which Arrow would parse as a number."""
    # The codes from "-" to ":" are digits, and what stands between them in numbers, dates and times.
    opens, after = text[:-2] - ord("-") > ord(":") - ord("-"), text[2:]
    return bool(
        (opens & (text[1:-1] == ord("0")) & ((after - ord("0") < 10) | (after | 32 == ord("x")))).any()
    )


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
