"""A column of a text file while it is read. Plain numbers are kept as numbers, to save time and memory."""

import re

import numpy as np
import pyarrow as pa

from marginlab.readers import words
from marginlab.readers.cells import COULD_BE_THOUSANDS, USUAL_GAPS, cast_text, is_padded
from marginlab.readers.codes import may_be_codes

_TEXT = pa.string()
_WHOLE = re.compile(r"0|-?[1-9]\d{0,14}", re.ASCII)


class GrowingColumn:
    """`type` is the one in which Arrow may parse the next cells."""

    def __init__(self) -> None:
        self.type, self.texts = _TEXT, list[pa.Array]()
        self._numbers, self._count = np.empty(0), 0
        self.has_gaps = False

    def expect_numbers(self) -> None:
        """If the first cells are plain numbers, and settle their decimal mark."""
        sample = self.texts[0].to_pylist()
        filled = [text for text in sample if text not in USUAL_GAPS]
        if filled and all(map(_WHOLE.fullmatch, filled)):
            self.type = pa.int64()
        elif all(map(words.PLAIN_NUMBER.fullmatch, filled)) and not may_be_codes(filled):
            proven = any("." in text and not COULD_BE_THOUSANDS.match(text) for text in filled)
            self.type = pa.float64() if proven else _TEXT
        if self.type is not _TEXT:
            self.has_gaps = len(filled) < len(sample)
            self._append(np.array([np.nan if text in USUAL_GAPS else float(text) for text in sample]))

    def add(self, cells: pa.Array) -> None:
        numbers = cells
        if self._count and cells.type == _TEXT:
            numbers = None if self.type == pa.int64() and is_padded(cells) else cast_text(cells, self.type)
        if numbers is None:
            later = pa.array(self._numbers[len(self.texts[0]) : self._count], from_pandas=True)
            self.texts.append(later.cast(self.type, safe=False).cast(_TEXT))
            self.type, self._numbers, self._count = _TEXT, np.empty(0), 0
        if self._count:
            self.has_gaps |= numbers.null_count > 0
            self._append(numbers.to_numpy(zero_copy_only=False))
        else:
            self.texts.append(cells)

    def finish(self) -> pa.Array:
        texts, self.texts = self.texts, []
        if self._count:
            return pa.array(self._numbers[: self._count])
        if sum(chunk.get_total_buffer_size() for chunk in texts) >= 2**31:
            texts = [chunk.cast(pa.large_string()) for chunk in texts]
        return pa.concat_arrays(texts)

    def _append(self, values: np.ndarray) -> None:
        start, self._count = self._count, self._count + len(values)
        if self._count > len(self._numbers):
            # Generously, since memory that is never written costs nothing.
            self._numbers, old = np.empty(self._count * (2 if self._count < 2**12 else 8)), self._numbers
            self._numbers[:start] = old[:start]
        self._numbers[start : self._count] = values
