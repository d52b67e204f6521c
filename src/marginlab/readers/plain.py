"""Numbers that Arrow converts as they stand, which is many times faster than reading their notation."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from marginlab.readers import words
from marginlab.readers.codes import may_be_codes
from marginlab.readers.notation import MARKS
from marginlab.readers.schema import Mark

# A column's cells, in runs of rows that are either text or numbers.
Parts = list[pa.ChunkedArray]

GAPS = ["", "?", "-", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None"]
COULD_BE_THOUSANDS = re.compile(r"^\s*[+-]?[1-9]\d{0,2}[.,]\d{3}\s*$")
_GAPS = pa.array(GAPS)
_TEXT_TYPES, _FLOAT = (pa.string(), pa.large_string()), pa.float64()
_NUMPY_TYPES = _FLOAT, pa.int32(), pa.int64()
_WHOLE = re.compile(r"0|-?[1-9]\d{0,14}", re.ASCII)
_FIRST_CELLS = 100


class PlainNumbers(NamedTuple):
    parts: Parts
    mark: Mark | None  # the one that is written, taken as the decimal mark
    proven: bool  # by the first cells

    def values(self) -> np.ndarray:
        """As float64, with NaN in the gaps. NumPy converts integers while it joins the chunks."""
        parts = (p if p.type in _NUMPY_TYPES else p.cast(_FLOAT, safe=False) for p in self.parts)
        chunks = [chunk.to_numpy(zero_copy_only=False) for part in parts for chunk in part.chunks]
        return np.concatenate(chunks, dtype=np.float64)


def plain_numbers(parts: Parts) -> PlainNumbers | None:
    """None unless every cell is a plain number or a usual gap, and none looks like a code."""
    texts = [part for part in parts if part.type in _TEXT_TYPES]
    if not texts:
        return PlainNumbers(parts, None, False)
    mark: Mark | None
    if any(part.type == _FLOAT for part in parts):
        mark, proven = ".", True  # or `expected_type` would not have chosen it
    else:
        first = [text or "" for text in texts[0][:_FIRST_CELLS].to_pylist()]
        if not any(map(_may_be_plain, first)) or (len(texts) == len(parts) and may_be_codes(first)):
            return None
        content = b"".join(pa.concat_arrays(part.chunks).buffers()[2] or b"" for part in texts)
        marks = [mark for mark in MARKS if mark.encode() in content]
        if len(marks) > 1:
            return None
        mark = marks[0] if marks else None
        proven = mark is not None and _proves(first, mark)
    numbers = [cast(part, _FLOAT, mark) if part.type in _TEXT_TYPES else part for part in parts]
    return None if any(part is None for part in numbers) else PlainNumbers(numbers, mark, proven)


def expected_type(sample: list[str]) -> pa.DataType:
    """The type in which Arrow may parse the cells that follow these."""
    filled = [text for text in sample if text not in GAPS]
    if filled and all(map(_WHOLE.fullmatch, filled)):
        return pa.int32() if max(map(len, filled)) < 7 else pa.int64()
    are_decimals = _proves(filled, ".") and all(map(words.PLAIN_NUMBER.fullmatch, filled))
    return _FLOAT if are_decimals and not may_be_codes(filled) else pa.string()


def cast(texts: pa.ChunkedArray, kind: pa.DataType, mark: Mark | None) -> pa.ChunkedArray | None:
    """None if a cell is no number of that type. Without a `mark`, also if one has leading zeros."""

    def cleaned(part: pa.ChunkedArray) -> pa.ChunkedArray:
        part = pc.ascii_trim_whitespace(part)
        part = pc.if_else(pc.is_in(part, _GAPS), None, part)
        return pc.replace_substring(part, ",", ".") if mark == "," else part

    for prepare in (lambda part: part, cleaned):
        with suppress(pa.ArrowInvalid):
            # Arrow words an error for every cell that fails, so a long column of text must fail early.
            if len(texts) > 10 * _FIRST_CELLS:
                prepare(texts[: 10 * _FIRST_CELLS]).cast(kind)
            numbers = prepare(texts).cast(kind)
            return None if mark is None and _is_padded(texts) else numbers
    return None


def _may_be_plain(text: str) -> bool:
    return text in GAPS or bool(words.PLAIN_NUMBER.fullmatch(text.strip().replace(",", ".")))


def _proves(sample: list[str], mark: Mark) -> bool:
    return any(mark in text and not COULD_BE_THOUSANDS.match(text) for text in sample)


def _is_padded(whole_numbers: pa.ChunkedArray) -> bool:
    return pc.any(pc.match_substring_regex(whole_numbers, r"^\s*0\S")).as_py()
