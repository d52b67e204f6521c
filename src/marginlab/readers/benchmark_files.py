"""The binary formats of MNIST (IDX) and CIFAR-10."""

import math
import re
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from marginlab.readers.arrays import from_arrays, labels_of
from marginlab.readers.cifar import cifar10
from marginlab.readers.files import idx_label_file
from marginlab.readers.request import Request
from marginlab.readers.schema import Layout, TableLayout
from marginlab.readers.source import Source
from marginlab.readers.unpacking import head_of, unpack

_IDX_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_CIFAR_RECORD_BYTES = 1 + 3 * 32 * 32
_CIFAR_CLASSES = 10


@dataclass(frozen=True)
class _NoFeatures:
    """The rows of a label file that is read alone."""

    count: int

    def __len__(self) -> int:
        return self.count

    def learn(self, rows: np.ndarray | slice, y: np.ndarray | None, request: Request) -> TableLayout:
        return TableLayout((), named=False, label=None, label_position=None, decimal_mark=None)

    def encode(self, layout: Layout, request: Request) -> np.ndarray:
        return np.empty((self.count, 0), np.float32)


def reader_for(file: Path, head: bytes) -> Callable[[Path, Request], Source] | None:
    if head[257:262] == b"ustar":
        return _read_cifar_archive
    # A CIFAR batch has no signature, and may start like an IDX file by chance.
    if _idx_bytes(head) != file.stat().st_size and _is_cifar_batch(file):
        return _read_cifar_batch
    return None if _idx_bytes(head) is None else _read_idx


def _idx_shape(head: bytes) -> list[int]:
    return [int.from_bytes(head[at : at + 4], "big") for at in range(4, 4 + 4 * head[3], 4)]


def _idx_bytes(head: bytes) -> int | None:
    """The size that an IDX header promises; None for any other content."""
    if len(head) < 4 or head[:2] != b"\0\0" or head[2] not in _IDX_TYPES or not 1 <= head[3] <= 4:
        return None
    return 4 + 4 * head[3] + math.prod(_idx_shape(head)) * np.dtype(_IDX_TYPES[head[2]]).itemsize


def _idx_array(file: Path, request: Request) -> np.ndarray:
    head, size = head_of(file), file.stat().st_size
    if (promised := _idx_bytes(head)) is None:
        raise request.error(f"this is not an IDX file: it starts with {head[:16]!r}. Download it again.")
    if promised != size:
        raise request.error(f"this IDX file should have {promised:,} bytes, not {size:,}. Download it again.")
    if 0 in _idx_shape(head):
        raise request.error("there are no rows of data.")
    return np.fromfile(file, _IDX_TYPES[head[2]], offset=4 + 4 * head[3]).reshape(_idx_shape(head))


def _read_idx(file: Path, request: Request) -> Source:
    X = _idx_array(file, request)
    if X.ndim == 1:
        if request.like:
            raise request.error("this IDX file holds only labels. Name the file of images beside it.")
        return Source(_NoFeatures(len(X)), labels_of(X, len(X), request))
    source = from_arrays(X, None, request)
    if (label_file := idx_label_file(request.path)) is None:
        return source
    beside = replace(request, path=label_file)
    with tempfile.TemporaryDirectory(prefix="marginlab-") as scratch:
        y = _idx_array(unpack(beside, Path(scratch)), beside)
    request.say(f"the labels are taken from {label_file.name}.")
    return replace(source, labels=labels_of(y, len(X), beside))


def _is_cifar_batch(file: Path) -> bool:
    if file.stat().st_size % _CIFAR_RECORD_BYTES:
        return False
    return bool(np.memmap(file, np.uint8, "r")[::_CIFAR_RECORD_BYTES].max() < _CIFAR_CLASSES)


def _read_cifar_batch(file: Path, request: Request) -> Source:
    records = np.fromfile(file, np.uint8).reshape(-1, _CIFAR_RECORD_BYTES)
    return from_arrays(records[:, 1:].reshape(-1, 3, 32, 32), records[:, 0], request)


def _read_cifar_archive(file: Path, request: Request) -> Source:
    with request.decoding("tar archive"), tarfile.open(file, "r:") as archive:
        members = archive.getmembers()
    if not any(re.search(r"data_batch_\d\.bin$", member.name) for member in members):
        raise request.error(
            "this tar archive is not CIFAR-10's binary one. Unpack it, and name a file or folder."
        )
    # A sparse member can claim any size.
    if sum(member.size for member in members) > file.stat().st_size:
        raise request.error("this tar archive declares more bytes than it holds. Download it again.")
    try:
        dataset = cifar10(file)
    except ValueError as error:
        raise request.error(str(error).removeprefix(str(file)).lstrip(": ")) from None
    assert dataset.test is not None
    train, test = (from_arrays(part.X, part.y, request) for part in (dataset.train, dataset.test))
    return replace(train, test=test)
