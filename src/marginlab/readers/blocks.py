"""Arrow parses a block of separated text if each line is one row that the csv module would read alike."""

import csv

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from marginlab.readers import limits, plain
from marginlab.readers.text import count_lines, windows

_PIECE_BYTES, _PIECE_BYTES_PER_COLUMN = 2**19, 2**11


class BlockParser:
    """Gives each column the type that is expected of it, or text if some cell does not fit."""

    def __init__(self, separator: str, types: list[pa.DataType]) -> None:
        self._separator, self._gaps = separator, list[str]()
        self.expect(pa.schema((str(at), kind) for at, kind in enumerate(types)))

    def expect(self, schema: pa.Schema) -> None:
        self.schema, self._types = schema, schema.types
        self._has_integers = any(map(pa.types.is_integer, self._types))
        self._texts = [at for at, kind in enumerate(self._types) if kind == pa.string()]

    def parse(self, block: bytes) -> pa.Table | None:
        quoted = b'"' in block
        loose = (b"  ", b"\t", b" \n", b"\n ") if self._separator == " " else (b' "',) if quoted else ()
        if any(spaces in b"\n" + block for spaces in loose):
            return None
        if len(block) > (most := limits.TABLE_LINE_CHARACTERS) and max(map(len, block.split(b"\n"))) > most:
            return None
        schema = self.schema
        if self._has_integers and _has_leading_zeros(block):
            schema = pa.schema(f.with_type(pa.string()) if pa.types.is_integer(f.type) else f for f in schema)
        if (table := self._read(block, schema, quoted)) is None:
            self._gaps = plain.GAPS  # looking for them takes time, so not before there may be some
            table = self._read(block, pa.schema(field.with_type(pa.string()) for field in schema), quoted)
        if table is None or self._has_too_long_a_cell(table):
            return None
        if quoted and (len(table) != count_lines(block) or str(table.column(-1)[-1]).endswith("\n")):
            return None
        if table.schema == self.schema:
            return table
        return pa.table(list(map(_as_expected, table.columns, self._types)), table.column_names)

    def _read(self, block: bytes, schema: pa.Schema, quoted: bool) -> pa.Table | None:
        # Pieces that stay in the processor's cache parse faster, but each costs time for every column.
        piece = max(_PIECE_BYTES, _PIECE_BYTES_PER_COLUMN * len(schema))
        options = (
            pyarrow.csv.ReadOptions(use_threads=False, block_size=piece, column_names=schema.names),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator, quote_char=quoted and '"', ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=schema, null_values=self._gaps, check_utf8=False),
        )
        try:
            table = pyarrow.csv.read_csv(pa.BufferReader(block), *options)
        except ValueError:
            return None
        # The pieces are joined while they are in the cache, so Arrow's own pool serves block after block.
        return table.combine_chunks(pa.system_memory_pool()) or None

    def _has_too_long_a_cell(self, table: pa.Table) -> bool:
        most = csv.field_size_limit()
        texts = self._texts if table.schema == self.schema else range(table.num_columns)
        large = (
            cells for cells in map(table.column, texts) if cells.type == pa.string() and cells.nbytes > most
        )
        return any(pc.max(pc.binary_length(cells)).as_py() > most for cells in large)


def _as_expected(cells: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """So that one odd column does not turn the others into text."""
    if cells.type == kind:
        return cells
    return plain.cast(cells, kind, "." if kind == pa.float64() else None) or cells


def _has_leading_zeros(block: bytes) -> bool:
    """Whether a cell may be a code such as 007, or 0x7, which Arrow would parse as a number."""
    has_x = b"x" in block or b"X" in block
    for text in windows(b"\n" + block, overlap=3):
        # The codes from "-" to ":" are digits, and what stands between them in numbers, dates and times.
        is_digit, is_edge = text - ord("0") < 10, text - ord("-") > ord(":") - ord("-")
        second = is_digit | (text | 32 == ord("x")) if has_x else is_digit
        found = is_edge[:-3] & (text[1:-2] == ord("0")) & second[2:-1]
        # 07:30 and 07/03/2024 are no numbers to Arrow.
        if found.any() and (found & (is_digit | is_edge)[3:]).any():
            return True
    return False
