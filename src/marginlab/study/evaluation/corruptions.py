"""Changes test inputs without looking at any model: by a built-in corruption, or by the user's transform."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from marginlab._errors import InputError
from marginlab._seeding import call_seeded
from marginlab._user_code import as_given, blaming, defined_at, fresh_callable

# It takes a batch of raw inputs, which it may overwrite, and that batch's number.
Change = Callable[[np.ndarray, int], np.ndarray]

# Pixels may leave their range a little, as after noise, but a mean above this is on the scale of bytes.
_BRIGHTEST_MEAN = 2


def corruption(kind: str, strength: float, units: np.ndarray) -> Change:
    """The noise depends on nothing but a batch's number, so every model sees the same inputs."""

    def noise(inputs: np.ndarray, batch: int) -> np.ndarray:
        bits = np.random.PCG64(batch).random_raw(inputs.size // 4 + 1).astype("<u8", copy=False).view("<u2")
        draws = _normal_quantiles().take(bits[: inputs.size]).reshape(inputs.shape)
        draws *= strength * units
        return np.add(inputs, draws, out=inputs)

    of_images = {"blur": _blurred, "rotate": _rotated, "contrast": _faded}
    return noise if kind == "noise" else lambda images, _: of_images[kind](images, strength)


@cache
def _normal_quantiles() -> np.ndarray:
    """One for each value of 16 bits. NumPy's own normal draws take longer than a LeNet's scoring."""
    from scipy.special import ndtri

    return ndtri((np.arange(2**16) + 0.5) / 2**16).astype(np.float32)


def _blurred(images: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian filter is linear, so two small matrix products apply it to all the images."""
    from scipy.ndimage import gaussian_filter

    down, across = (
        gaussian_filter(np.eye(side, dtype=np.float32), (sigma, 0), mode="nearest")
        for side in images.shape[2:]
    )
    return down @ (images.reshape(-1, len(across)) @ across.T).reshape(images.shape)


def _rotated(images: np.ndarray, degrees: float) -> np.ndarray:
    """Turn anticlockwise about the centre, with bilinear interpolation. The corners become black."""
    from scipy import sparse

    height, width = images.shape[2:]
    centre = complex(width - 1, height - 1) / 2
    rows, columns = np.indices((height, width)).reshape(2, -1)
    sources = (columns + 1j * rows - centre) * np.exp(1j * np.radians(degrees)) + centre
    x = np.floor(sources.real) + np.array([[0], [1], [0], [1]])
    y = np.floor(sources.imag) + np.array([[0], [0], [1], [1]])
    weights = (1 - abs(sources.real - x)) * (1 - abs(sources.imag - y))
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    places = (y * width + x)[inside].astype(int), inside.nonzero()[1]
    turn = sparse.csr_array((weights[inside].astype(np.float32), places), shape=(len(rows), len(rows)))
    return (images.reshape(-1, len(rows)) @ turn).reshape(images.shape)


def _faded(images: np.ndarray, share: float) -> np.ndarray:
    """Move each pixel toward its image's mean brightness."""
    means = images.mean(axis=(1, 2, 3), keepdims=True)
    images *= 1 - share
    images += share * means
    return images


def own_transform(path: str, arguments: dict[str, Any]) -> Change:
    function = fresh_callable(path, "transform")
    name = f"the transform {path}{defined_at(function)}"

    def transform(inputs: np.ndarray, batch: int) -> np.ndarray:
        with blaming(f"the transform {path} failed", function):
            result = call_seeded(batch, lambda: function(inputs.copy(), **as_given(arguments)))
            changed = np.asarray(result).astype(np.float32)
        if changed.shape != inputs.shape:
            found = "None" if result is None else f"one of shape {changed.shape}"
            raise InputError(f"{name} must return an array of the inputs' shape {inputs.shape}, not {found}.")
        if not np.isfinite(changed).all():
            raise InputError(f"{name} returned a value that is NaN or infinite.")
        if changed.ndim == 4 and changed.mean() > _BRIGHTEST_MEAN:
            raise InputError(f"{name} returned pixels up to {changed.max():g}, but they run from 0 to 1.")
        return changed

    return transform
