"""Images and dropout masks for a network that is compiled for the CPU, and so has loaded numba anyway.

They are those that `nn._batches` makes with torch's operations, in less than half the time.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marginlab._jit import inlined, kernel_decorator
from marginlab._simd import add, loader, prefetch, splatter, store

from .._augment import grey_weights, rotation

_LANES, _CACHE_LINE = 8, 64
_WORDS, _LAG = 624, 397  # of the Mersenne Twister's state

Array = np.ndarray
kernel = kernel_decorator()
load, splat = loader(_LANES), splatter(_LANES)


class Images:
    """One epoch's normalised images, with the paper's augmentation for the nets in `augmented`."""

    def __init__(
        self, X: Tensor, order: Tensor, moments: Array, augmented: list[int], draws: Tensor | None
    ) -> None:
        channels, height, width = X.shape[1:]
        self._slots = {net: slot for slot, net in enumerate(augmented)}
        if draws is None:
            draws = torch.empty(0, 0, 7, dtype=torch.float32)
        draws = torch.cat([torch.stack(rotation(draws[..., 0], draws[..., 3]), -1), draws[..., 1:]], -1)
        self._shape, self._order, self._draws = X.shape[1:], order.numpy(), draws.numpy()
        self._images, self._moments = X.flatten(2).numpy(), moments.reshape(len(order), 2, channels)
        self._for_augmenting = (
            height,
            (np.indices((height, width)).reshape(2, -1) - [[(height - 1) / 2], [(width - 1) / 2]]).astype(
                np.float32
            ),
            np.array(grey_weights(channels), np.float32),
            np.empty(height * width, np.uint32),
            np.zeros((channels + 1, height * width + _LANES), np.float32),
        )

    def batches(self, start: int, stop: int, size: int) -> Iterator[Tensor]:
        """That part of each net's order. A batch is made when it is needed, so that it is in the cache."""
        for first in range(start, stop, size):
            x = torch.empty(len(self._order), min(size, stop - first), *self._shape, dtype=torch.float32)
            for net, images in enumerate(x.numpy().reshape(*x.shape[:3], -1)):
                self.fill(images, net, first)
            yield x

    def fill(self, x: Array, net: int, start: int) -> None:
        """Fills x, as (images, channels, pixels), from that place in one net's order."""
        order, moments = self._order[net], self._moments[net]
        if net in self._slots:
            draws = self._draws[self._slots[net]]
            _fill_augmented(x, start, order, moments, self._images, draws, *self._for_augmenting)
        else:
            _fill_plain(x, start, order, moments, self._images)


# These are two kernels, so that a study without augmentation does not wait for it to compile.
@kernel
def _fill_plain(x: Array, start: int, order: Array, moments: Array, X: Array) -> None:
    for index in range(len(x)):
        _prefetch_coming(X, order, start + index)
        image, target = X[order[start + index]], x[index]
        for channel in range(len(image)):
            _scale(image[channel], target[channel])
        _normalize(target, moments)


@kernel
def _fill_augmented(
    x: Array,
    start: int,
    order: Array,
    moments: Array,
    X: Array,
    draws: Array,
    height: int,
    places: Array,
    greys: Array,
    sources: Array,
    room: Array,
) -> None:
    for index in range(len(x)):
        _prefetch_coming(X, order, start + index)
        image, target, draw = X[order[start + index]], x[index], draws[start + index]
        _find_sources(draw, places, height, len(sources) // height, sources)
        _move_and_jitter(image, sources, draw, greys, room, target)
        _normalize(target, moments)


@inlined
def _prefetch_coming(X: Array, order: Array, place: int) -> None:
    """The images come in a random order, which the processor cannot foresee."""
    coming = X[order[min(place + 2, len(order) - 1)]]
    for at in range(0, coming.size, _CACHE_LINE):
        prefetch(coming, at)


@inlined
def _normalize(image: Array, moments: Array) -> None:
    for channel in range(len(image)):
        mean, std, values = moments[0, channel], moments[1, channel], image[channel]
        for pixel in range(len(values)):
            values[pixel] = (values[pixel] - mean) / std


@inlined
def _scale(levels: Array, values: Array) -> None:
    for pixel in range(len(levels)):
        values[pixel] = np.float32(levels[pixel]) / np.float32(255)


@inlined
def _find_sources(draw: Array, places: Array, height: int, width: int, sources: Array) -> None:
    """The pixel that each one comes from, or their count for one outside. It rounds as `grid_sample` does."""
    cos, sin, shift_x, shift_y = draw[0], draw[1], draw[2], draw[3]
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    rows, columns = np.float32(height), np.float32(width)
    unit_x, unit_y = np.float32(2 / width), np.float32(2 / height)
    for pixel in range(len(sources)):
        x, y = places[1, pixel] - shift_x, places[0, pixel] - shift_y
        across = np.rint((cos * x * unit_x + sin * y * unit_x + one) * (columns * half) - half)
        down = np.rint((cos * y * unit_y - sin * x * unit_y + one) * (rows * half) - half)
        inside = (across >= zero) & (across < columns) & (down >= zero) & (down < rows)
        sources[pixel] = np.int32(down * columns + across if inside else rows * columns)


@inlined
def _move_and_jitter(
    image: Array, sources: Array, draw: Array, greys: Array, room: Array, target: Array
) -> None:
    channels, pixels = image.shape
    zero, one, brightness, contrast = np.float32(0), np.float32(1), draw[5], draw[6]
    before, after = (brightness, one) if draw[7] else (one, brightness)
    unmoved, grey = room[channels], zero
    for channel in range(channels):
        moved, sums = room[channel], splat(zero)
        _scale(image[channel], unmoved)
        for pixel in range(pixels):
            unmoved[pixel] = min(unmoved[pixel] * before, one)
        for pixel in range(pixels):
            moved[pixel] = unmoved[sources[pixel]]
        for at in range(0, pixels, _LANES):
            sums = add(sums, load(moved, at))
        store(unmoved, 0, sums)
        total = zero
        for lane in range(_LANES):
            total += unmoved[lane]
        grey += greys[channel] * (total / np.float32(pixels))
    for channel in range(channels):
        moved, values = room[channel], target[channel]
        for pixel in range(pixels):
            contrasted = min(max(moved[pixel] * contrast + (one - contrast) * grey, zero), one)
            values[pixel] = min(contrasted * after, one)


class Dropper:
    """Masks from the numbers that `uniform_` draws from a CPU generator with this seed, but vectorised."""

    def __init__(self, seed: int, keep: float) -> None:
        # NumPy's legacy generator is the same Mersenne Twister, seeded in the same way.
        self._state = np.random.RandomState(seed % 2**32).get_state(legacy=False)["state"]["key"]
        self._keep, self._used = np.float32(keep), _WORDS

    def __call__(self, mask: Tensor) -> None:
        self.fill(mask.view(-1).numpy())

    def fill(self, mask: Array) -> None:
        self._used = _fill_mask(mask, self._keep, self._state, self._used)


@kernel
def _fill_mask(mask: Array, keep: np.float32, state: Array, used: int) -> int:
    done, kept = 0, np.float32(1) / keep
    while done < len(mask):
        if used == _WORDS:
            _twist(state)
            used = 0
        count = min(_WORDS - used, len(mask) - done)
        words, values = state[used:], mask[done:]
        for index in range(count):
            uniform = np.float32(np.int32(_temper(words[index]) & 0xFFFFFF)) * np.float32(2**-24)
            values[index] = kept if uniform < keep else np.float32(0)
        done, used = done + count, used + count
    return used


@inlined
def _twist(state: Array) -> None:
    for index in range(_WORDS - _LAG):
        state[index] = _next_word(state[index], state[index + 1], state[index + _LAG])
    for index in range(_WORDS - _LAG, _WORDS - 1):
        state[index] = _next_word(state[index], state[index + 1], state[index + _LAG - _WORDS])
    state[_WORDS - 1] = _next_word(state[_WORDS - 1], state[0], state[_LAG - 1])


@inlined
def _next_word(word: int, following: int, lagged: int) -> int:
    joined = (word & 0x80000000) | (following & 0x7FFFFFFF)
    return lagged ^ (joined >> 1) ^ (-(joined & 1) & 0x9908B0DF)


@inlined
def _temper(word: Any) -> int:
    word = np.uint32(word ^ (word >> 11))
    word = np.uint32(word ^ ((word << 7) & 0x9D2C5680))
    word = np.uint32(word ^ ((word << 15) & 0xEFC60000))
    return word ^ (word >> 18)
