"""A LIBSVM file as checked chunks of rows, with the indices as written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from marginlab.readers.libsvm.lines import FormatError, StrPath, line_blocks
from marginlab.readers.libsvm.parser import ABSENT, MAX_INDEX, NUMBER, OTHER, scan
from marginlab.readers.request import quote

CHUNK_BYTES = 2**20

_TOKEN = re.compile(rb"[^ \t\n#]*")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE)
_LABEL_KINDS = {NUMBER: "a numeric label", OTHER: "a text label", ABSENT: "no label"}


@dataclass(frozen=True)
class Chunk:
    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    data: NDArray[np.float32]
    y: NDArray[Any] | None  # float64 or text


def chunks(path: StrPath, index_base: int | None = None, chunk_bytes: int = CHUNK_BYTES) -> Iterator[Chunk]:
    if index_base not in (None, 0, 1):
        raise ValueError(f"index_base must be 0, 1 or None, not {index_base!r}.")
    if chunk_bytes < 1:
        raise ValueError(f"chunk_bytes must be at least 1, not {chunk_bytes!r}.")
    yield from parse_blocks(line_blocks(path, chunk_bytes), path, index_base)


def parse_blocks(blocks: Iterator[bytes], path: StrPath, index_base: int | None) -> Iterator[Chunk]:
    reader = BlockReader(path, index_base)
    for block in blocks:
        if chunk := reader.parse(block):
            yield chunk
    if reader.label_kind is None:
        raise FormatError(path, None, "the file has no rows.")


class BlockReader:
    """Parses one block after another, and remembers what spans them."""

    def __init__(self, path: StrPath, index_base: int | None) -> None:
        self.path, self.index_base = path, index_base
        self.block, self.lines_before = b"", 0
        self.label_kind: int | None = None

    def parse(self, block: bytes) -> Chunk | None:
        self.block = block
        most_rows, most_pairs = len(block) // 2 + 1, len(block) // 4 + 1
        starts, indptr = np.empty(most_rows, np.int64), np.empty(most_rows + 1, np.int64)
        kinds, labels = np.empty(most_rows, np.uint8), np.empty(most_rows)
        indices, data = np.empty(most_pairs, np.int32), np.empty(most_pairs, np.float32)
        text = np.frombuffer(block, np.uint8)
        n_rows, n_lines, ascending, bad_pair = scan(text, starts, kinds, labels, indptr, indices, data)
        if bad_pair >= 0:
            raise self._error(bad_pair, _pair_fault(self._token(bad_pair)))
        chunk = None
        if n_rows:
            y = self._labels(starts[:n_rows], kinds[:n_rows], labels[:n_rows])
            chunk = Chunk(indptr[: n_rows + 1], indices[: indptr[n_rows]], data[: indptr[n_rows]], y)
            if not ascending:
                self._sort(chunk, starts)
            if self.index_base == 1 and not chunk.indices.all():
                row = np.searchsorted(chunk.indptr, chunk.indices.argmin(), "right") - 1
                raise self._error(starts[row], "index 0 appears, but the indices should start at 1.")
        self.lines_before += n_lines
        return chunk

    def _sort(self, chunk: Chunk, starts: NDArray[np.int64]) -> None:
        matrix = sparse.csr_array((chunk.data, chunk.indices, chunk.indptr)).sorted_indices()
        chunk.indices[:], chunk.data[:] = matrix.indices, matrix.data
        rows = np.repeat(np.arange(matrix.shape[0]), np.diff(chunk.indptr))
        for repeat in np.flatnonzero((np.diff(chunk.indices) == 0) & (np.diff(rows) == 0))[:1]:
            raise self._error(starts[rows[repeat]], f"index {chunk.indices[repeat]} appears twice.")

    def _labels(
        self, starts: NDArray[np.int64], kinds: NDArray[np.uint8], numbers: NDArray[np.float64]
    ) -> NDArray[Any] | None:
        words = []
        for row in np.flatnonzero(kinds == OTHER):
            word = self._token(starts[row])
            if fault := _label_fault(word):
                raise self._error(starts[row], fault)
            if _NUMBER.fullmatch(word):
                kinds[row], numbers[row] = NUMBER, float(word)
            else:
                words.append(word)
        if self.label_kind is None:
            self.label_kind = int(kinds[0])
        for row in np.flatnonzero(kinds != self.label_kind)[:1]:
            raise self._error(
                starts[row],
                f"this row has {_LABEL_KINDS[kinds[row]]} ({quote(self._token(starts[row]))}), but the "
                f"first row has {_LABEL_KINDS[self.label_kind]}. A title or a note must start with #.",
            )
        return {NUMBER: numbers.copy(), OTHER: np.array(words), ABSENT: None}[self.label_kind]

    def _token(self, offset: int) -> str:
        return _TOKEN.match(self.block, offset)[0].decode(errors="replace")  # type: ignore[index]

    def _error(self, offset: int, cause: str) -> FormatError:
        return FormatError(self.path, self.lines_before + self.block.count(b"\n", 0, offset) + 1, cause)


def _label_fault(word: str) -> str | None:
    if not word.isprintable():
        return f"the label {quote(word)} holds characters that cannot be printed."
    if "," in word or ";" in word:
        return f"{quote(word)} is not one label. This looks like CSV or multi-label data, not LIBSVM."
    if _NOT_FINITE.fullmatch(word) or (_NUMBER.fullmatch(word) and abs(float(word)) >= 2**53):
        return f"the label {quote(word)} is not a finite number below 2^53."
    return None


def _pair_fault(token: str) -> str:
    index, colon, value = token.partition(":")
    if not colon:
        return (
            f"expected index:value, found {quote(token)}. If this is a table such as CSV, it is not LIBSVM; "
            "a title or a note must start with #."
        )
    if not (index.isascii() and index.isdigit()):
        return f"the index in {quote(token)} is not a whole number."
    if float(index) > MAX_INDEX:
        return f"the index in {quote(token)} is above the limit of {MAX_INDEX:,}."
    if not value:
        return f"feature {index} has no value."
    if _NUMBER.fullmatch(value):
        return f"feature {index} is {quote(value)}, which is too large for float32."
    hint = " Use a decimal point, and only spaces between pairs." if "," in value or ";" in value else ""
    return f"feature {index} is {quote(value)}, which is not a finite number.{hint}"
