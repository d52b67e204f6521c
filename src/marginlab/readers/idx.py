"""The IDX format of MNIST and Fashion-MNIST."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np

from marginlab._errors import InputError
from marginlab.readers.dataset import Dataset, Part

_UNSIGNED_BYTES = b"\x00\x00\x08"
_ADVICE = "Delete it and fetch it again."


def read_idx(path: Path) -> np.ndarray:
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.decompress(content)
        except (EOFError, OSError, zlib.error):
            raise InputError(f"{path} is cut short or damaged. {_ADVICE}") from None
    if not content.startswith(_UNSIGNED_BYTES) or len(content) < 4:
        raise InputError(f"{path} is not an IDX file of bytes: it starts with {content[:16]!r}. {_ADVICE}")
    start = 4 + 4 * content[3]
    shape = [int.from_bytes(content[at : at + 4], "big") for at in range(4, start, 4)]
    if len(content) != start + math.prod(shape):
        raise InputError(f"{path} has {len(content)} bytes, which does not fit its shape {shape}. {_ADVICE}")
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)


def idx_images(train_images: Path, train_labels: Path, test_images: Path, test_labels: Path) -> Dataset:
    return Dataset(_part(train_images, train_labels), _part(test_images, test_labels))


def _part(image_file: Path, label_file: Path) -> Part:
    images, labels = read_idx(image_file), read_idx(label_file)
    if images.ndim != 3 or labels.shape != images.shape[:1]:
        raise InputError(
            f"{image_file} has shape {images.shape} and {label_file} {labels.shape}: "
            "expected one label for each grey image."
        )
    return Part(images[:, None], labels.astype(np.int64))
