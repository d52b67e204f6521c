"""Parquet files."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from marginlab.readers import limits, words
from marginlab.readers.cells import Declared
from marginlab.readers.request import Request, numbered_row, quote
from marginlab.readers.source import Source
from marginlab.readers.table import check_size, table_source
from marginlab.readers.unpacking import too_large


def read_parquet(file: Path, request: Request) -> Source:
    with request.decoding("Parquet file"), pq.ParquetFile(file) as parquet:
        about, most = parquet.metadata, limits.most_unpacked_bytes(file.stat().st_size)
        groups = [about.row_group(index) for index in range(about.num_row_groups)]
        check_size(sum(group.num_rows for group in groups), about.num_columns, request)
        if sum(group.total_byte_size for group in groups) > most:
            raise too_large(most, request)
        flat = [field.name for field in parquet.schema_arrow if not pa.types.is_nested(field.type)]
        for field in parquet.schema_arrow:
            if pa.types.is_nested(field.type) and field.name not in request.ignore and request.like is None:
                cause = (
                    f"the column {quote(field.name)} holds lists or records. Give each value its own column."
                )
                raise request.error(cause)
        # A text is stored once, however many cells hold it, so it is measured before it is repeated.
        with pq.ParquetFile(file, read_dictionary=flat) as coded:
            table = coded.read()
        table.validate(full=True)
        if sum(_text_bytes(chunk) for column in table.columns for chunk in column.chunks) > most:
            raise too_large(most, request)
        # pandas stores a shuffled or filtered frame's row numbers under such names.
        kept = [at for at, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
        names = [words.tidy(table.column_names[at]) for at in kept]
        arrays = [[pa.chunked_array([_numbers_or_text(table.column(at).combine_chunks())])] for at in kept]
        about_pandas = (parquet.schema_arrow.pandas_metadata or {}).get("columns", [])
        coded_by_pandas = {
            column["field_name"] for column in about_pandas if column["pandas_type"] == "categorical"
        }
        fields = list(parquet.schema_arrow)
        types = [_declared(fields[at], fields[at].name in coded_by_pandas) for at in kept]
    if not arrays or not len(table):
        raise request.error("there are no rows of data.")
    return table_source(names, arrays, numbered_row, request, types=types)


def _declared(field: pa.Field, is_categorical: bool) -> Declared:
    if is_categorical or pa.types.is_dictionary(field.type):
        return "text"
    return "string" if field.type in (pa.string(), pa.large_string()) else None


def _text_bytes(array: pa.Array) -> int:
    if not pa.types.is_dictionary(array.type):
        return 0
    lengths = pc.binary_length(array.dictionary.cast(pa.large_string()))
    return pc.sum(lengths.take(array.indices), min_count=0).as_py()


def _numbers_or_text(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        return array.dictionary.cast(pa.large_string()).take(array.indices)
    if pa.types.is_nested(array.type):
        return pa.nulls(len(array), pa.float64())
    if pa.types.is_integer(array.type):
        return array
    if (
        pa.types.is_floating(array.type)
        or pa.types.is_decimal(array.type)
        or pa.types.is_duration(array.type)
    ):
        exact = array.cast(pa.int64()) if pa.types.is_duration(array.type) else array
        return array if pa.types.is_float32(array.type) else exact.cast(pa.float64(), safe=False)
    return array.cast(pa.large_string())
