"""Test inputs as corruptions, attacks and users' transforms see them: float32, with pixels from 0 to 1."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from marginlab.methods.work import dense
from marginlab.readers.libsvm.stored_rows import in_memory

# The noise of a test depends on how its rows are cut into batches, so this must not change.
_VALUES_AT_ONCE = 2**19


def batches(X: Any, values: int = _VALUES_AT_ONCE) -> Iterator[slice]:
    """Cut the rows into batches whose dense form is small."""
    step = max(1, values // math.prod(X.shape[1:]))
    return (slice(start, start + step) for start in range(0, X.shape[0], step))


def as_raw(X: Any) -> np.ndarray:
    """Return a new array, which the caller may change."""
    return X / np.float32(255) if X.ndim == 4 else np.array(dense(in_memory(X)), np.float32)


def as_stored(raw: np.ndarray) -> np.ndarray:
    """Undo `as_raw`, in place. Images get 8 bits again, as they would in a file."""
    if raw.ndim != 4:
        return raw
    raw *= 255
    return np.rint(raw.clip(0, 255, out=raw), out=raw).astype(np.uint8)


def units(X: Any) -> np.ndarray:
    """Return the unit of noise and ε: 1 for images, and each column's standard deviation for rows."""
    if X.ndim == 4:
        return np.ones(1, np.float32)
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler(with_mean=False)
    for rows in batches(X):
        scaler.partial_fit(in_memory(X[rows]))
    return np.sqrt(scaler.var_).astype(np.float32)


def resized(images: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Scale images to the size of `shape`, which is (C, H, W), and make them grey or coloured to match."""
    if images.shape[1:] == shape:
        return images
    from PIL import Image

    from marginlab.readers.images.arrays import as_picture

    mode, scaled = "L" if shape[0] == 1 else "RGB", np.empty((len(images), *shape), np.uint8)
    for index, pixels in enumerate(images):
        picture = as_picture(pixels).convert(mode).resize((shape[2], shape[1]), Image.Resampling.BILINEAR)
        scaled[index] = np.atleast_3d(np.asarray(picture)).transpose(2, 0, 1)
    return scaled
