"""The backward pass of LeNet's compiled convolutions, which goes only through the pooling's winners."""

from typing import Any, NamedTuple

import numpy as np

from marginlab._jit import inlined
from marginlab._simd import (
    add,
    item,
    loader,
    lowest_bit,
    multiply_add,
    nonzero_lanes,
    splat_like,
    store,
    where_greater,
)

from ._layout import (
    FIRST,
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

GROUP = 4  # images whose hidden maps fit the first-level cache together
LEAD = 7  # pixels of zeros before the second layer's kernels: a shift by one row and one column

_load_four_pixels = loader(4 * PIXEL)


class Room(NamedTuple):
    """Work space, zero at the start."""

    padded: Array  # (channels, *frame)
    listed: Array  # (first windows,) of uint32
    active: Array  # the same
    grad_outputs: Array  # (batch, second windows, SECOND)
    grad_hidden: Array  # (rows, columns, PIXEL)
    grad_twins: Array  # the same shape
    places: Array  # (SECOND, GROUP × second windows) of uint32
    factors: Array  # the same shape
    counts: Array  # (SECOND,) of uint32
    shifts: Array  # (second windows, SECOND) of uint32


@kernel
def backward(
    x: Array, second: Array, windows: Windows, trace: Trace, grad_features: Array, grads: Layers, room: Room
) -> None:
    """Adds to `grads`, whose weights are (nets, FIRST, channels, 5, PIXEL) and (nets, SECOND, 5, 5, PIXEL).

    `second` holds each net's `LEAD` zeros and then its weights, filled up to (SECOND, 6, 6, PIXEL).
    """
    for net in range(x.shape[0]):
        _through_second_relu(
            grad_features[net], trace.outputs[net], room.grad_outputs, grads.second_bias[net]
        )
        for image in range(x.shape[1]):
            grad, twins = room.grad_outputs[image], trace.twins[net, image]
            start = image % GROUP * room.grad_hidden.size
            if _list_winners(grad, trace.second_winners[net, image], windows.second, start, room):
                _second_input(grad, second[net], windows.second, room.shifts, room.grad_hidden)
                _through_first_relu(
                    trace.hidden[net, image], twins, room.grad_hidden, room.grad_twins, grads.first_bias[net]
                )
                pad(x[net, image], room.padded)
                computed = room.listed[: list_computed(twins, room.listed)]
                winners = trace.first_winners[net, image]
                _first_weights(room, winners, windows.first, computed, grads.first[net])
            if image % GROUP == GROUP - 1 or image == x.shape[1] - 1:
                _second_weights(trace.hidden[net, image - image % GROUP], room, grads.second[net])


@inlined
def _through_second_relu(grad_features: Array, outputs: Array, grad_outputs: Array, grad_bias: Array) -> None:
    for window in range(outputs.shape[1]):
        for channel in range(SECOND):
            for image in range(outputs.shape[0]):
                grad_outputs[image, window, channel] = grad_features[channel, window, image]
    total = zero = splat_wide(np.float32(0))
    for at in range(0, outputs.size, SECOND):
        grad = where_greater(load_wide(outputs, at), zero, load_wide(grad_outputs, at), zero)
        store(grad_outputs, at, grad)
        total = add(total, grad)
    store(grad_bias, 0, add(load_wide(grad_bias, 0), total))


@inlined
def _list_winners(grad: Array, winners: Array, starts: Array, start: int, room: Room) -> bool:
    """Adds one image's winners to each channel's list, and tells whether any has a gradient."""
    row, found = room.grad_hidden.shape[1] * PIXEL, 0
    for window in range(len(starts)):
        bits = nonzero_lanes(load_wide(grad, window * SECOND))
        found |= bits
        while bits:
            channel = np.uintp(lowest_bit(bits))
            bits &= bits - 1
            down, right, count = (
                winners[window, channel] >> 1,
                winners[window, channel] & 1,
                room.counts[channel],
            )
            room.places[channel, count] = start + starts[window] + down * row + right * PIXEL
            room.factors[channel, count] = grad[window, channel]
            room.counts[channel] = count + 1
            room.shifts[window, channel] = (np.intp(channel) * 36 + LEAD - down * 6 - right) * PIXEL
    return found != 0


def _row_operations(load_rest: Any) -> tuple[Any, Any]:
    """Loading and accumulating a row of five or six pixels, which takes two vectors."""

    @inlined
    def load_row(array: Array, at: int) -> Any:
        return _load_four_pixels(array, at), load_rest(array, at + 4 * PIXEL)

    @inlined
    def add_row(sums: Any, factor: float, array: Array, at: int) -> Any:
        four, rest = _load_four_pixels(array, at), load_rest(array, at + 4 * PIXEL)
        return multiply_add(splat_like(four, factor), four, sums[0]), multiply_add(
            splat_like(rest, factor), rest, sums[1]
        )

    return load_row, add_row


_load_kernel_row, _add_kernel_row = _row_operations(load)
_load_patch_row, _add_patch_row = _row_operations(load_wide)


@inlined
def _store_row(array: Array, at: int, row: Any) -> None:
    store(array, at, row[0])
    store(array, at + 4 * PIXEL, row[1])


@inlined
def _second_input(grad: Array, weight: Array, starts: Array, shifts: Array, grad_hidden: Array) -> None:
    """Adds each winner's kernel, shifted to its corner, to the patch. Two of its rows fill the registers."""
    row = grad_hidden.shape[1] * PIXEL
    for window in range(len(starts)):
        active = nonzero_lanes(load_wide(grad, window * SECOND))
        for y in range(0, 6, 2):
            at, bits = starts[window] + y * row, active
            upper, lower = _load_patch_row(grad_hidden, at), _load_patch_row(grad_hidden, at + row)
            while bits:
                output = window * SECOND + lowest_bit(bits)
                bits &= bits - 1
                factor, tap = item(grad, output), item(shifts, output) + y * 6 * PIXEL
                upper = _add_patch_row(upper, factor, weight, tap)
                lower = _add_patch_row(lower, factor, weight, tap + 6 * PIXEL)
            _store_row(grad_hidden, at, upper)
            _store_row(grad_hidden, at + row, lower)


@inlined
def _second_weights(hidden: Array, room: Room, grad_weight: Array) -> None:
    """Works off the lists. `hidden` is the map of their first image, which the others' maps follow."""
    row, line = hidden.shape[1] * PIXEL, 5 * PIXEL
    for channel in range(SECOND):
        places, factors, totals = room.places[channel], room.factors[channel], grad_weight[channel]
        a, b, c = (
            _load_kernel_row(totals, 0),
            _load_kernel_row(totals, line),
            _load_kernel_row(totals, 2 * line),
        )
        for index in range(room.counts[channel]):
            a = _add_kernel_row(a, factors[index], hidden, places[index])
            b = _add_kernel_row(b, factors[index], hidden, places[index] + row)
            c = _add_kernel_row(c, factors[index], hidden, places[index] + 2 * row)
        _store_row(totals, 0, a)
        _store_row(totals, line, b)
        _store_row(totals, 2 * line, c)
        d, e = _load_kernel_row(totals, 3 * line), _load_kernel_row(totals, 4 * line)
        for index in range(room.counts[channel]):
            d = _add_kernel_row(d, factors[index], hidden, places[index] + 3 * row)
            e = _add_kernel_row(e, factors[index], hidden, places[index] + 4 * row)
        _store_row(totals, 3 * line, d)
        _store_row(totals, 4 * line, e)
        room.counts[channel] = 0


@inlined
def _through_first_relu(
    hidden: Array, twins: Array, grad_hidden: Array, grad_twins: Array, grad_bias: Array
) -> None:
    """Moves each window's gradient from `grad_hidden`, which it leaves zero, to the window's twin."""
    total = zero = splat(np.float32(0))
    for window in range(len(twins)):
        store(grad_twins, window * PIXEL, zero)
    for window in range(len(twins)):
        at, twin = window * PIXEL, twins[window] * PIXEL
        grad = where_greater(load(hidden, at), zero, load(grad_hidden, at), zero)
        store(grad_hidden, at, zero)
        store(grad_twins, twin, add(load(grad_twins, twin), grad))
        total = add(total, grad)
    store(grad_bias, 0, add(load(grad_bias, 0), total))


@inlined
def _first_weights(room: Room, winners: Array, starts: Array, listed: Array, grad_weight: Array) -> None:
    """Here the lanes are a row of the kernel, and three more pixels that the caller ignores."""
    grad, padded, active = room.grad_twins, room.padded, room.active
    channels, rows, row = padded.shape
    for output in range(FIRST):
        count = 0
        for index in range(len(listed)):
            window = active[np.uintp(count)] = listed[index]
            count += item(grad, window * PIXEL + output) != 0
        for channel in range(channels):
            a = b = c = d = e = splat(np.float32(0))
            for index in range(count):
                window = active[index]
                winner, factor = (
                    item(winners, window * PIXEL + output),
                    splat(item(grad, window * PIXEL + output)),
                )
                at = starts[window] + (channel * rows + (winner >> 1)) * row + (winner & 1)
                a = multiply_add(factor, load(padded, at), a)
                b = multiply_add(factor, load(padded, at + row), b)
                c = multiply_add(factor, load(padded, at + 2 * row), c)
                d = multiply_add(factor, load(padded, at + 3 * row), d)
                e = multiply_add(factor, load(padded, at + 4 * row), e)
            sums, totals = (a, b, c, d, e), grad_weight[output, channel]
            for y in range(5):
                store(totals, y * PIXEL, add(load(totals, y * PIXEL), sums[y]))
