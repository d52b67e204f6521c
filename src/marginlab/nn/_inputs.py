"""Checks and scaling of the arrays that callers pass in."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from torch import Tensor

from marginlab._errors import InputError


def check_inputs(name: str, values: ArrayLike) -> np.ndarray:
    """uint8 images (n, C, H, W), or finite rows (n, d) as float32."""
    X = np.asarray(values)
    if X.ndim not in (2, 4) or 0 in X.shape[1:]:
        raise InputError(f"{name} must be images (n, C, H, W) or rows (n, d), not of shape {X.shape}")
    if X.ndim == 4:
        if X.dtype != np.uint8:
            raise InputError(f"the images in {name} must be uint8, from 0 to 255, not {X.dtype}")
        return X
    if X.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold numbers, not {X.dtype}")
    with np.errstate(over="ignore"):
        X = X.astype(np.float32, copy=False)
    if not np.isfinite(X).all():
        row, column = np.argwhere(~np.isfinite(X))[0]
        raise InputError(f"{name}[{row}, {column}] is NaN, infinite or too large for float32")
    return X


def check_labels(name: str, values: ArrayLike, count: int) -> np.ndarray:
    y = np.asarray(values)
    if y.shape != (count,):
        raise InputError(f"{name} must have one label for each of the {count} inputs, not shape {y.shape}")
    if count == 0:
        raise InputError(f"{name} is empty")
    if y.dtype.kind not in "iu" or y.min() < 0:
        raise InputError(f"{name} must hold class indices: integers from 0")
    return y.astype(np.int64, copy=False)


def check_rows(name: str, values: ArrayLike | None, count: int) -> np.ndarray:
    if values is None:
        return np.arange(count)
    rows = np.asarray(values)
    if rows.ndim != 1 or rows.size == 0 or rows.dtype.kind not in "iu":
        raise InputError(f"{name} must be a non-empty list of integer indices")
    if rows.min() < 0 or rows.max() >= count:
        raise InputError(f"{name} must lie from 0 to {count - 1}, not from {rows.min()} to {rows.max()}")
    return rows.astype(np.int64, copy=False)


def to_tensor(X: np.ndarray, device: torch.device) -> Tensor:
    # torch refuses negative strides and warns of read-only arrays, such as memory maps.
    return torch.from_numpy(np.require(X, requirements=["C", "W"])).to(device)


def to_float(x: Tensor) -> Tensor:
    """Pixels in [0, 1]; rows as they are."""
    return x.float().div_(255) if x.dtype == torch.uint8 else x


def seen_shape(shape: Sequence[int], image_size: int | None) -> tuple[int, ...]:
    """The shape of an input as the network sees it."""
    if image_size is None:
        return tuple(shape)
    if len(shape) != 3:
        raise InputError("image_size needs images, but X holds rows of numbers")
    return shape[0], image_size, image_size


def resize(x: Tensor, image_size: int | None) -> Tensor:
    """Scale images (..., C, H, W) to a square."""
    if image_size is None or x.shape[-2:] == (image_size, image_size):
        return x
    shrinks = image_size < max(x.shape[-2:])
    scaled = F.interpolate(x.flatten(0, -4), (image_size, image_size), mode="bilinear", antialias=shrinks)
    return scaled.unflatten(0, x.shape[:-3])


def moments(X: np.ndarray, mean: ArrayLike | None, std: ArrayLike | None) -> np.ndarray:
    """Mean and standard deviation per channel or column, as one array that broadcasts over an input."""
    result = np.empty((2, X.shape[1]))
    if mean is None or std is None:
        if X.ndim == 2:
            result[:] = X.mean(axis=0, dtype=np.float64), X.std(axis=0, dtype=np.float64)
        else:
            # From histograms, which need no float copy of the images.
            levels = np.arange(256) / 255
            for channel in range(X.shape[1]):
                counts = torch.from_numpy(X[:, channel].flatten()).bincount(minlength=256).numpy()
                shares = counts / counts.sum()
                centre = shares @ levels
                result[:, channel] = centre, np.sqrt(shares @ (levels - centre) ** 2)
        result[1, result[1] < np.finfo(np.float32).tiny] = 1  # a constant column
    for index, (name, given) in enumerate((("mean", mean), ("std", std))):
        if given is None:
            continue
        if np.size(given) not in (1, X.shape[1]):
            axis = "columns" if X.ndim == 2 else "channels"
            raise InputError(f"{name} lists {np.size(given)} numbers, but X has {X.shape[1]} {axis}")
        result[index] = given
    return result.astype(np.float32).reshape(2, -1, *[1] * (X.ndim - 2))
