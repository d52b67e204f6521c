"""The forward pass of LeNet's compiled convolutions."""

from typing import Any, NamedTuple

import numpy as np

from marginlab._jit import inlined
from marginlab._simd import (
    add,
    item,
    maximum,
    multiply_add,
    splat_like,
    store,
    subtract,
    where_equal,
    where_greater,
)

from ._layout import (
    EDGES,
    FIRST,
    MARGIN,
    PIXEL,
    SECOND,
    Array,
    Layers,
    Trace,
    Windows,
    kernel,
    list_computed,
    load,
    load_wide,
    pad,
    splat,
    splat_wide,
)

# The second layer is Winograd's F(2×2, 5×5) at the points 0, 1, −1, 2, −2 and infinity: 36 products for
# a window in place of 100. This matrix takes a kernel's row or column to those points.
KERNEL_TO_POINTS = np.vstack(
    [np.vander([0, 1, -1, 2, -2], increasing=True) / [[4], [-6], [-6], [24], [24]], np.eye(5)[4]]
)


class Room(NamedTuple):
    """Work space, zero at the start."""

    padded: Array  # (channels, *frame)
    ink: Array  # (3, *frame)
    listed: Array  # (EDGES + first windows,) of uint32
    lines: Array  # (rows, 6, PIXEL)
    points: Array  # (rows of second windows, 6, 6, PIXEL)
    products: Array  # (those rows, 6, SECOND)
    halves: Array  # (those rows, 2, 6, SECOND)


@kernel
def forward(x: Array, layers: Layers, windows: Windows, trace: Trace, features: Array, room: Room) -> None:
    """Fills `trace`, and `features` as (nets, SECOND, windows, batch).

    `layers.first` is (nets, channels, 5, 5, PIXEL), and `layers.second` is (nets, 6, 6, FIRST, SECOND) at
    Winograd's points.
    """
    for net in range(x.shape[0]):
        outputs = trace.outputs[net]
        for image in range(x.shape[1]):
            hidden, twins = trace.hidden[net, image], trace.twins[net, image]
            pad(x[net, image], room.padded)
            _find_twins(x[net, image], windows, room.ink, room.listed, twins)
            computed = room.listed[: list_computed(twins, room.listed)]
            weight, bias, winners = layers.first[net], layers.first_bias[net], trace.first_winners[net, image]
            _first_layer(room.padded, weight, bias, windows.first, computed, hidden, winners)
            for window in range(len(twins)):
                store(hidden, window * PIXEL, load(hidden, twins[window] * PIXEL))
            weight, bias, winners = (
                layers.second[net],
                layers.second_bias[net],
                trace.second_winners[net, image],
            )
            _second_layer(hidden, weight, bias, outputs[image], winners, room)
        for window in range(outputs.shape[1]):
            for channel in range(SECOND):
                for image in range(x.shape[1]):
                    features[net, channel, window, image] = outputs[image, window, channel]


@inlined
def _find_twins(image: Array, windows: Windows, ink: Array, slots: Array, twins: Array) -> None:
    """Blank patches that overlap the margin alike are equal, so one of them can stand for all.

    A pixel is blank if it has the value of the image's first.
    """
    channels, height, width = image.shape
    row, blank, one = ink.shape[2], splat(image[0, 0, 0]), splat(np.float32(1))
    pixels, columns, patches = ink[0], ink[1], ink[2]
    for channel in range(channels):
        for start in range(0, width, PIXEL):
            x = min(start, width - PIXEL)
            for y in range(height):
                at = (y + MARGIN) * row + MARGIN + x
                before = load(pixels, at) if channel else splat(np.float32(0))
                store(
                    pixels,
                    at,
                    where_equal(load(image, (channel * height + y) * width + x), blank, before, one),
                )
    _any_of_six(pixels, row, height, columns)
    _any_of_six(columns, 1, height, patches)

    # Each kind of blank patch has a slot, and so has each other patch. The last to write there is the twin.
    for window in range(len(twins)):
        inked = item(patches, windows.first[window]) > 0
        slot = windows.edges[window] + inked * (EDGES + window - windows.edges[window])
        twins[window] = slot
        slots[np.uintp(slot)] = window
    for window in range(len(twins)):
        twins[window] = slots[twins[window]]


@inlined
def _any_of_six(source: Array, step: int, height: int, target: Array) -> None:
    row = source.shape[1]
    for x in range(0, row, PIXEL):
        for y in range(height // 2):
            at = 2 * y * row + x
            found = load(source, at)
            for offset in range(1, 6):
                found = maximum(found, load(source, at + offset * step))
            store(target, at, found)


@inlined
def _first_layer(
    padded: Array, weight: Array, bias: Array, starts: Array, listed: Array, hidden: Array, winners: Array
) -> None:
    channels, rows, row = padded.shape
    zero = splat(np.float32(0))
    # Two windows at once give the processor eight independent sums.
    for index in range(0, len(listed), 2):
        one, other = item(listed, index), item(listed, min(index + 1, len(listed) - 1))
        corners = other_corners = zero, zero, zero, zero
        for channel in range(channels):
            for y in range(5):
                line = (channel * rows + y) * row
                for x in range(5):
                    tap = load(weight, ((channel * 5 + y) * 5 + x) * PIXEL)
                    corners = _add_tap(corners, tap, padded, starts[one] + line + x, row)
                    other_corners = _add_tap(other_corners, tap, padded, starts[other] + line + x, row)
        _pool(corners, load(bias, 0), hidden, winners, one * PIXEL)
        _pool(other_corners, load(bias, 0), hidden, winners, other * PIXEL)


@inlined
def _add_tap(corners: Any, tap: Any, padded: Array, at: int, row: int) -> Any:
    return (
        multiply_add(splat(item(padded, at)), tap, corners[0]),
        multiply_add(splat(item(padded, at + 1)), tap, corners[1]),
        multiply_add(splat(item(padded, at + row)), tap, corners[2]),
        multiply_add(splat(item(padded, at + row + 1)), tap, corners[3]),
    )


@inlined
def _pool(corners: Any, bias: Any, outputs: Array, winners: Array, at: int) -> None:
    """Writes the output and the winning corner. As in torch, the first wins a tie, and NaN passes ReLU."""
    best, winner = corners[0], splat_like(bias, np.int32(0))
    for corner in range(1, 4):
        winner = where_greater(corners[corner], best, splat_like(bias, np.int32(corner)), winner)
        best = maximum(corners[corner], best)
    store(outputs, at, maximum(splat_like(bias, np.float32(0)), add(best, bias)))
    store(winners, at, winner)


@inlined
def _second_layer(
    hidden: Array, weight: Array, bias: Array, outputs: Array, winners: Array, room: Room
) -> None:
    rows, columns, _ = hidden.shape
    down, across = rows // 2 - 2, columns // 2 - 2
    lines, points, halves = room.lines, room.points, room.halves
    for column in range(across):
        # The patches of one column of windows overlap, and so share the transforms of their rows.
        for y in range(rows):
            _to_points(hidden, (y * columns + 2 * column) * PIXEL, PIXEL, lines, y * 6 * PIXEL)
        for row in range(down):
            for x in range(6):
                _to_points(lines, (2 * row * 6 + x) * PIXEL, 6 * PIXEL, points, (row * 6 + x) * 6 * PIXEL)
        for x in range(6):
            for y in range(6):
                _products(points, x * 6 + y, weight, room.products, y)
            for row in range(down):
                top, bottom = _from_points(*_six(room.products, row * 6 * SECOND))
                store(halves, (row * 12 + x) * SECOND, top)
                store(halves, (row * 12 + 6 + x) * SECOND, bottom)
        for row in range(down):
            at = row * 12 * SECOND
            corners = _from_points(*_six(halves, at)) + _from_points(*_six(halves, at + 6 * SECOND))
            _pool(corners, load_wide(bias, 0), outputs, winners, (row * across + column) * SECOND)


@inlined
def _to_points(source: Array, at: int, step: int, target: Array, to: int) -> None:
    """Winograd's transform of six pixels that lie `step` apart."""
    a, b, c = load(source, at), load(source, at + step), load(source, at + 2 * step)
    d, e, f = load(source, at + 3 * step), load(source, at + 4 * step), load(source, at + 5 * step)
    even_one, odd_one = _add_times(e, -4, c), _add_times(d, -4, b)
    even_two, odd_two = subtract(e, c), subtract(d, b)
    store(target, to, _add_times(even_two, 4, subtract(a, c)))
    store(target, to + PIXEL, add(even_one, odd_one))
    store(target, to + 2 * PIXEL, subtract(even_one, odd_one))
    store(target, to + 3 * PIXEL, _add_times(even_two, 2, odd_two))
    store(target, to + 4 * PIXEL, _add_times(even_two, -2, odd_two))
    store(target, to + 5 * PIXEL, _add_times(subtract(f, d), -4, odd_two))


@inlined
def _products(points: Array, point: int, weight: Array, products: Array, place: int) -> None:
    """One point's sum over the input channels, in a column of windows. The weights stay in registers."""
    taps = _six(weight, point * FIRST * SECOND)
    for row in range(len(products)):
        total = splat_wide(np.float32(0))
        for channel in range(FIRST):
            value = item(points, (row * 36 + point) * PIXEL + channel)
            total = multiply_add(splat_wide(value), taps[channel], total)
        store(products, (row * 6 + place) * SECOND, total)


@inlined
def _from_points(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> Any:
    """The two neighbouring outputs that the products at the six points give."""
    return add(add(a, add(b, c)), add(d, e)), _add_times(add(subtract(b, c), f), 2, subtract(d, e))


@inlined
def _six(source: Array, at: int) -> Any:
    a, b, c = load_wide(source, at), load_wide(source, at + SECOND), load_wide(source, at + 2 * SECOND)
    at += 3 * SECOND
    return a, b, c, load_wide(source, at), load_wide(source, at + SECOND), load_wide(source, at + 2 * SECOND)


@inlined
def _add_times(addend: Any, factor: int, vector: Any) -> Any:
    return multiply_add(splat_like(vector, np.float32(factor)), vector, addend)
