"""Reading LIBSVM files, whole or in chunks."""

import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from marginlab.readers.libsvm.chunks import CHUNK_BYTES, Chunk, chunks
from marginlab.readers.libsvm.lines import FormatError, StrPath

__all__ = ["FormatError", "LibsvmData", "read_libsvm", "stream_libsvm"]


@dataclass(frozen=True)
class LibsvmData:
    """Rows as float32 CSR. Labels are integers if all are whole, else floats or text; None if absent."""

    X: sparse.csr_array
    y: NDArray[Any] | None
    index_base: int


def read_libsvm(path: StrPath, *, n_features: int | None = None, index_base: int | None = None) -> LibsvmData:
    """Read a plain, gzip, bzip2 or xz file of `label index:value …` lines.

    Indices count from 0 if the file uses index 0, and otherwise from 1. For a test file, pass the training
    file's `n_features` and `index_base`: missing columns are then zero, and further ones are dropped with a
    warning. A file that cannot be read without guessing raises `FormatError`.
    """
    columns = Columns(path, n_features, index_base)
    whole = join(columns.watch(chunks(path, index_base)))
    return columns.data(whole)


def stream_libsvm(
    path: StrPath,
    *,
    n_features: int | None = None,
    index_base: int | None = None,
    chunk_bytes: int = CHUNK_BYTES,
) -> Iterator[LibsvmData]:
    """`read_libsvm` for about `chunk_bytes` of text at a time.

    Unless both `n_features` and `index_base` are given, the file is read once more beforehand to find them.
    """
    columns = Columns(path, n_features, index_base)
    if n_features is None or index_base is None:
        for _ in columns.watch(chunks(path, index_base, chunk_bytes)):
            pass
    return map(columns.data, chunks(path, index_base, chunk_bytes))


class Columns:
    """Settles a file's index base and width, from the caller's word or else from the indices that it uses."""

    def __init__(self, path: StrPath, n_features: int | None, index_base: int | None) -> None:
        if n_features is not None and n_features < 1:
            raise ValueError(f"n_features must be at least 1, not {n_features!r}.")
        self._path, self._n_features, self._index_base = path, n_features, index_base
        self._lowest, self._highest, self._warned = 1, -1, False

    def watch(self, parts: Iterable[Chunk]) -> Iterator[Chunk]:
        for chunk in parts:
            self._lowest = int(chunk.indices.min(initial=self._lowest))
            self._highest = int(chunk.indices.max(initial=self._highest))
            yield chunk

    @property
    def index_base(self) -> int:
        return self._lowest if self._index_base is None else self._index_base

    @property
    def n_features(self) -> int:
        if self._n_features is None and self._highest < 0:
            raise FormatError(
                self._path, None, "no line has an index:value pair, so this is not LIBSVM data."
            )
        return self._n_features or self._highest + 1 - self.index_base

    def data(self, chunk: Chunk) -> LibsvmData:
        """The chunk as a matrix, which takes over its arrays."""
        indices, width = chunk.indices, self.n_features
        indices -= self.index_base
        used = int(indices.max(initial=0)) + 1
        # With a 64-bit indptr, SciPy would copy the indices to 64 bits too.
        indptr = chunk.indptr.astype(np.int32) if len(indices) < 2**31 else chunk.indptr
        X = sparse.csr_array((chunk.data, indices, indptr), shape=(len(indptr) - 1, max(width, used)))
        X.has_canonical_format = True
        if used > width:
            X = X[:, :width]
            if not self._warned:
                self._warned = True
                last = width - 1 + self.index_base
                warnings.warn(
                    f"{os.fspath(self._path)}: features above index {last} are dropped.", stacklevel=3
                )
        return LibsvmData(X, None if chunk.y is None else tidy_labels(chunk.y), self.index_base)


def tidy_labels(y: NDArray[Any]) -> NDArray[Any]:
    return y.astype(np.int64) if y.dtype.kind == "f" and (y == np.rint(y)).all() else y


def join(parts: Iterable[Chunk], expected_pairs: int = 0) -> Chunk:
    """The chunks as one. Room for `expected_pairs` comes in huge pages, which are much quicker to fill."""
    indices, data = np.empty(expected_pairs, np.int32), np.empty(expected_pairs, np.float32)
    ends, labels, n_pairs = [np.zeros(1, np.int64)], [], 0
    for chunk in parts:
        ends.append(chunk.indptr[1:] + n_pairs)
        start, n_pairs = n_pairs, n_pairs + len(chunk.data)
        for whole, part in ((indices, chunk.indices), (data, chunk.data)):
            # The arrays grow in place, where concatenating at the end would hold the data twice.
            whole.resize(max(n_pairs, len(whole)), refcheck=False)
            whole[start:n_pairs] = part
        if chunk.y is not None:
            labels.append(chunk.y)
    for whole in (indices, data):
        whole.resize(n_pairs, refcheck=False)
    return Chunk(np.concatenate(ends), indices, data, np.concatenate(labels) if labels else None)
