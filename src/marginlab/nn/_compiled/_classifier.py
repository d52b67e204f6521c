"""LeNet's three linear layers with their ReLU and dropout, as one compiled operation.

At these sizes a library's matrix product spends as long on copying its operands as on multiplying them.
Here a vector's lanes are images, so the activations are (nets, units, images), filled up to whole vectors.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from marginlab._jit import inlined, kernel_decorator
from marginlab._simd import (
    add,
    item,
    loader,
    maximum,
    multiply,
    multiply_add,
    prefetch,
    splatter,
    store,
    where_greater,
)

from ._arrays import Array, empty, in_lanes, zeros

_LANES = 16
_ROWS = 6  # of a product at once: with AVX2 their sums take 12 of the 16 registers

Arrays = tuple[Array, ...]  # one for each layer
kernel = kernel_decorator()
load, splat = loader(_LANES), splatter(_LANES)


class _Room(NamedTuple):
    """The backward pass's work space. Each array is flat, and can hold any layer's units of all images."""

    batch: int
    by_image: Array
    places: Array  # of uint32
    factors: Array
    starts: Array  # of uint32


def classifier(x: Tensor, masks: Sequence[Tensor], *weights: Tensor) -> tuple[Tensor, Tensor]:
    """As `_lenet.classifier`."""
    return _Classifier.apply(x, masks, *weights)


class _Classifier(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, masks: Sequence[Tensor], *weights: Tensor) -> tuple[Tensor, Tensor]:
        nets, batch, _ = x.shape
        lanes = -(-batch // _LANES) * _LANES
        first, first_bias, second, head, head_bias = (w.detach().contiguous().numpy() for w in weights)
        matrices, biases = (first, second, head), (first_bias, zeros(*second.shape[:2]), head_bias)
        units = _by_unit(x, lanes), *(empty(*matrix.shape[:2], lanes) for matrix in matrices)
        if masks:
            scales, kept = (
                tuple(_by_unit(mask, lanes) for mask in masks),
                tuple(empty(*u.shape) for u in units[:3]),
            )
        else:
            scales, kept = (empty(nets, 0, lanes),) * 3, units[:3]
        _forward(matrices, biases, scales, units, kept)
        ctx.save_for_backward(x, *weights)
        ctx.arrays = matrices, scales, units, kept
        return _by_image(units[3], batch), _by_image(units[2], batch)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        matrices, scales, units, kept = ctx.arrays
        batch, lanes = ctx.saved_tensors[0].shape[1], units[0].shape[2]
        grad_scores, grad_z = (_by_unit(grad, lanes) for grad in grads)
        grad_units = *(empty(*array.shape) for array in kept), grad_scores
        grad_matrices = tuple(empty(*matrix.shape) for matrix in matrices)
        grad_biases = tuple(empty(*matrix.shape[:2]) for matrix in matrices)
        size = batch * max(array.shape[1] for array in units)
        room = _Room(
            batch, empty(size), np.empty(size, np.uint32), empty(size), np.empty(size + 1, np.uint32)
        )
        _backward(matrices, scales, units, kept, grad_z, grad_units, grad_matrices, grad_biases, room)
        found = grad_matrices[0], grad_biases[0], *grad_matrices[1:], grad_biases[2]
        return _by_image(grad_units[0], batch), None, *map(torch.from_numpy, found)


def _by_unit(tensor: Tensor, lanes: int) -> Array:
    return in_lanes(tensor.detach().numpy().swapaxes(1, 2), lanes)


def _by_image(array: Array, batch: int) -> Tensor:
    return torch.from_numpy(array[..., :batch].swapaxes(1, 2))


@kernel
def _forward(matrices: Arrays, biases: Arrays, scales: Arrays, units: Arrays, kept: Arrays) -> None:
    """Fills `units` after the first, and with dropout `kept`, which is what each layer sees."""
    for net in range(len(units[0])):
        for layer in range(3):
            matrix, inputs, outputs = matrices[layer][net], kept[layer][net], units[layer + 1][net]
            _drop(units[layer][net], scales[layer][net], inputs)
            _multiply(matrix, inputs, outputs)
            for unit in range(len(outputs)):
                bias = biases[layer][net, unit]
                for at in range(unit * outputs.shape[1], (unit + 1) * outputs.shape[1], _LANES):
                    value = add(load(outputs, at), splat(bias))
                    store(outputs, at, value if layer == 2 else maximum(splat(np.float32(0)), value))


@kernel
def _backward(
    matrices: Arrays,
    scales: Arrays,
    units: Arrays,
    kept: Arrays,
    grad_z: Array,
    grad_units: Arrays,
    grad_matrices: Arrays,
    grad_biases: Arrays,
    room: _Room,
) -> None:
    """From the last of `grad_units` and `grad_z`, fills the other gradients. Spare lanes hold no meaning."""
    batch, by_image, zero = room.batch, room.by_image, splat(np.float32(0))
    for net in range(len(units[0])):
        for layer in range(2, -1, -1):
            matrix, inputs = matrices[layer][net], kept[layer][net]
            grad, grad_inputs = grad_units[layer + 1][net], grad_units[layer][net]
            (height, width), lanes = matrix.shape, grad.shape[1]
            for unit in range(width):
                for image in range(batch):
                    by_image[np.uintp(image * width + unit)] = inputs[unit, image]
            _list_nonzero(grad, height, lanes, batch, 1, width, room)
            _multiply_listed(room, height, by_image, width, grad_matrices[layer][net], matrix)
            for unit in range(height):
                total_bias = np.float32(0)
                for index in range(room.starts[unit], room.starts[unit + 1]):
                    total_bias += item(room.factors, index)
                grad_biases[layer][net, unit] = total_bias
            _list_nonzero(grad, batch, 1, height, lanes, width, room)
            _multiply_listed(room, batch, matrix, width, by_image, by_image)
            for unit in range(width):
                for image in range(batch):
                    grad_inputs[unit, image] = item(by_image, image * width + unit)
            _drop(grad_inputs, scales[layer][net], grad_inputs)
            if layer:
                active, more = units[layer][net], grad_z[net]
                for at in range(0, grad_inputs.size, _LANES):
                    total = (
                        add(load(grad_inputs, at), load(more, at)) if layer == 2 else load(grad_inputs, at)
                    )
                    store(grad_inputs, at, where_greater(load(active, at), zero, total, zero))


@inlined
def _drop(values: Array, scales: Array, kept: Array) -> None:
    for at in range(0, scales.size, _LANES):
        store(kept, at, multiply(load(values, at), load(scales, at)))


@inlined
def _multiply(left: Array, right: Array, product: Array) -> None:
    """The matrix product. The rows of `right` are whole vectors."""
    (rows, columns), depth = product.shape, len(right)
    for top in range(0, rows, _ROWS):
        last = rows - 1
        places = (
            top,
            min(top + 1, last),
            min(top + 2, last),
            min(top + 3, last),
            min(top + 4, last),
            min(top + 5, last),
        )
        for column in range(0, columns, _LANES):
            a = b = c = d = e = f = splat(np.float32(0))
            for k in range(depth):
                line = load(right, k * columns + column)
                a = multiply_add(splat(item(left, places[0] * depth + k)), line, a)
                b = multiply_add(splat(item(left, places[1] * depth + k)), line, b)
                c = multiply_add(splat(item(left, places[2] * depth + k)), line, c)
                d = multiply_add(splat(item(left, places[3] * depth + k)), line, d)
                e = multiply_add(splat(item(left, places[4] * depth + k)), line, e)
                f = multiply_add(splat(item(left, places[5] * depth + k)), line, f)
            sums = a, b, c, d, e, f
            for row in range(_ROWS):
                store(product, places[row] * columns + column, sums[row])


@inlined
def _list_nonzero(
    left: Array, rows: int, down: int, depth: int, across: int, columns: int, room: _Room
) -> None:
    """Lists each row i's factors left[i·down + k·across] that are not zero, with their places k·columns.

    ReLU and dropout leave most units without a gradient, so this saves most of the backward pass.
    """
    count = room.starts[0] = 0
    for row in range(rows):
        for k in range(depth):
            factor = item(left, row * down + k * across)
            room.factors[np.uintp(count)], room.places[np.uintp(count)] = factor, k * columns
            count += factor != 0
        room.starts[row + 1] = count


@inlined
def _multiply_listed(room: _Room, rows: int, right: Array, columns: int, product: Array, soon: Array) -> None:
    """The listed matrix times `right`. At the edge the vectors overlap, so it needs `_LANES` columns.

    Meanwhile it fetches `soon`, of the product's size, into the cache.
    """
    last = columns - _LANES
    for start in range(0, columns, 5 * _LANES):
        at = (
            min(start, last),
            min(start + _LANES, last),
            min(start + 2 * _LANES, last),
            min(start + 3 * _LANES, last),
            min(start + 4 * _LANES, last),
        )
        for row in range(rows):
            a = b = c = d = e = splat(np.float32(0))
            for index in range(room.starts[row], room.starts[row + 1]):
                factor, place = splat(item(room.factors, index)), item(room.places, index)
                a = multiply_add(factor, load(right, place + at[0]), a)
                b = multiply_add(factor, load(right, place + at[1]), b)
                c = multiply_add(factor, load(right, place + at[2]), c)
                d = multiply_add(factor, load(right, place + at[3]), d)
                e = multiply_add(factor, load(right, place + at[4]), e)
            sums = a, b, c, d, e
            for vector in range(5):
                store(product, row * columns + at[vector], sums[vector])
                prefetch(product, (row + 4) * columns + at[vector])
                prefetch(soon, start * rows + (row * 5 + vector) * _LANES)
