"""The arrays that LeNet's compiled convolutions work on.

A *window* is the 2×2 outputs that pooling compares. It reads one 6×6 *patch* of its layer's input.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from marginlab._jit import inlined, kernel_decorator
from marginlab._simd import loader, splatter, store

FIRST, SECOND = 6, 16  # the two layers' channels
PIXEL = 8  # floats in a pixel of the first layer's output; the last two stay zero
MARGIN = 2  # zeros around the image
EDGES = 9  # the ways in which a patch can overlap that margin

Array = np.ndarray
kernel = kernel_decorator(Path(__file__))
load, splat = loader(PIXEL), splatter(PIXEL)
load_wide, splat_wide = loader(SECOND), splatter(SECOND)


class Layers(NamedTuple):
    """A stack's weights or their gradients, with the axes in the order that a kernel asks for."""

    first: Array
    first_bias: Array
    second: Array
    second_bias: Array


class Windows(NamedTuple):
    """One number for each window, row by row."""

    first: Array  # where its patch starts in a padded channel of the image
    edges: Array  # how that patch overlaps the margin, from 0 to EDGES - 1
    second: Array  # where its patch starts in the first layer's output


class Trace(NamedTuple):
    """What the forward pass leaves for the backward pass. The first axes are the net and the image."""

    twins: Array  # (windows,): the window of the first layer that was computed in this one's place
    hidden: Array  # (rows, columns, PIXEL): the first layer's output
    first_winners: Array  # the same shape: the corners that won, from 0 to 3
    outputs: Array  # (windows, SECOND): the second layer's output
    second_winners: Array  # the same shape


def frame(height: int, width: int) -> tuple[int, int]:
    """A padded channel's shape. Rows are whole vectors, and a spare row lets a vector overhang the last."""
    return height + 2 * MARGIN + 1, -(-(width + 2 * MARGIN) // PIXEL) * PIXEL


@cache
def windows_of(height: int, width: int) -> Windows:
    def grid(down: Array, across: Array) -> Array:
        return np.add.outer(down, across).astype(np.uint32).ravel()

    rows, columns = np.arange(height // 2), np.arange(width // 2)
    row_edges, column_edges = (np.digitize(places, [1, len(places) - 1]) for places in (rows, columns))
    return Windows(
        first=grid(2 * rows * frame(height, width)[1], 2 * columns),
        edges=grid(3 * row_edges, column_edges),
        second=grid(rows[:-5:2] * len(columns) * PIXEL, columns[:-5:2] * PIXEL),
    )


@inlined
def pad(image: Array, padded: Array) -> None:
    """Copies the image into its frame, whose margin stays zero."""
    channels, height, width = image.shape
    _, rows, row = padded.shape
    for channel in range(channels):
        for y in range(height):
            source, target = (channel * height + y) * width, (channel * rows + y + MARGIN) * row + MARGIN
            for x in range(0, width - PIXEL, PIXEL):
                store(padded, target + x, load(image, source + x))
            store(padded, target + width - PIXEL, load(image, source + width - PIXEL))


@inlined
def list_computed(twins: Array, listed: Array) -> int:
    """Lists the windows that stand for themselves, and returns their number."""
    count = 0
    for window in range(len(twins)):
        listed[np.uintp(count)] = window
        count += twins[window] == window
    return count
