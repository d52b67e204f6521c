"""Sparse rows that stay in a file, for data sets that are larger than memory."""

import os
import resource
import struct
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO, Any, ClassVar
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

PAIR = np.dtype([("index", "<i4"), ("value", "<f4")])
BLOCK_BYTES = 2**24
# The fixed part of a zip member's header ends with the lengths of the two fields that follow it.
_MEMBER_HEADER = struct.Struct("<26xHH")


class PairFile:
    """The index:value pairs of a file, from its byte `start` on. It outlives the handle that it is given."""

    def __init__(self, file: IO[bytes], start: int = 0) -> None:
        self._descriptor, self._start, self._waited = os.dup(file.fileno()), start, False
        weakref.finalize(self, os.close, self._descriptor)

    def read(self, starts: NDArray[np.int64], stops: NDArray[np.int64]) -> NDArray[Any]:
        """Those runs of pairs, one after another."""
        pairs = np.empty((stops - starts).sum(), PAIR)
        apart = np.flatnonzero(starts[1:] != stops[:-1])
        starts, stops = np.append(starts[:1], starts[apart + 1]), np.append(stops[apart], stops[-1:])
        offsets, sizes = self._start + starts * PAIR.itemsize, (stops - starts) * PAIR.itemsize
        runs = list(zip(offsets[sizes > 0].tolist(), sizes[sizes > 0].tolist(), strict=True))
        from_disk = _blocks_from_disk()
        # A disk is much faster with many requests at once, but asking ahead only slows a cached file.
        if self._waited and hasattr(os, "posix_fadvise"):
            for offset, size in runs:
                os.posix_fadvise(self._descriptor, offset, size, os.POSIX_FADV_WILLNEED)
        buffer, done = pairs.view(np.uint8).data, 0
        for offset, size in runs:
            if os.preadv(self._descriptor, [buffer[done : done + size]], offset) != size:
                raise OSError("a file of stored rows was cut short while it was in use")
            done += size
        self._waited = _blocks_from_disk() > from_disk
        return pairs


@dataclass(frozen=True, eq=False)
class StoredRows:
    """A float32 matrix whose row i is the pairs from `starts[i]` to `stops[i]`.

    Indexing chooses rows and reads nothing. The stored indices count from `index_base`.
    """

    file: PairFile
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    width: int
    index_base: int = 0

    ndim: ClassVar[int] = 2

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts), self.width

    @cached_property
    def nnz(self) -> int:
        return int(self.stops.sum() - self.starts.sum())

    @property
    def nbytes(self) -> int:
        return self.nnz * PAIR.itemsize

    def __getitem__(self, rows: Any) -> "StoredRows":
        return replace(self, starts=self.starts[rows], stops=self.stops[rows])

    def blocks(self) -> Iterator[slice]:
        """Consecutive rows, as many at a time as are worth one read."""
        step = max(1, BLOCK_BYTES * len(self.starts) // max(1, self.nbytes))
        return (slice(start, start + step) for start in range(0, len(self.starts), step))

    def read(self) -> Any:
        """The rows as a CSR matrix."""
        from scipy.sparse import csr_matrix

        indptr = self._indptr()
        indices, values = np.empty(self.nnz, np.int32), np.empty(self.nnz, np.float32)
        for rows in self.blocks():
            pairs, first = self._pairs(rows), indptr[rows.start]
            place = slice(first, first + len(pairs))
            indices[place], values[place] = pairs["index"], pairs["value"]
        return csr_matrix((values, indices, indptr), self.shape)

    def save(self, archive: ZipFile, name: str) -> None:
        """Add members to an uncompressed archive, from which `load` reads rows in place."""
        with archive.open(f"{name}_layout.npy", "w", force_zip64=True) as member:
            np.save(member, np.append(self.width, self._indptr()))
        with archive.open(f"{name}_pairs", "w", force_zip64=True) as member:
            for rows in self.blocks():
                member.write(self._pairs(rows).view(np.uint8).data)

    @classmethod
    def load(cls, arrays: Any, name: str) -> "StoredRows":
        """From that archive, as `np.load` has opened it."""
        archive, layout = arrays.zip, arrays[f"{name}_layout"]
        # Reading to the end compares the checksum. The kernels would trust a damaged index.
        with archive.open(f"{name}_pairs") as member:
            while member.read(BLOCK_BYTES):
                pass
        header = archive.getinfo(f"{name}_pairs").header_offset
        lengths = _MEMBER_HEADER.unpack(os.pread(archive.fp.fileno(), _MEMBER_HEADER.size, header))
        file = PairFile(archive.fp, header + _MEMBER_HEADER.size + sum(lengths))
        return cls(file, layout[1:-1], layout[2:], int(layout[0]))

    def _indptr(self) -> NDArray[np.int64]:
        return np.append(0, (self.stops - self.starts).cumsum())

    def _pairs(self, rows: slice) -> NDArray[Any]:
        pairs = self.file.read(self.starts[rows], self.stops[rows])
        if self.index_base:
            pairs["index"] -= self.index_base
        return pairs


def in_memory(X: Any) -> Any:
    return X.read() if isinstance(X, StoredRows) else X


def as_pairs(indices: NDArray[Any], values: NDArray[Any]) -> memoryview:
    """The bytes that a `PairFile` reads."""
    pairs = np.empty(len(indices), PAIR)
    pairs["index"], pairs["value"] = indices, values
    return pairs.view(np.uint8).data


def _blocks_from_disk() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_inblock
