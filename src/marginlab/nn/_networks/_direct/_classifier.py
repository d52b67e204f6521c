"""LeNet's three linear layers with their ReLU and dropout, as one compiled operation.

At these sizes a library's matrix product spends as long on copying its operands as on multiplying them.
Here a vector's lanes are images, so the activations are (nets, units, images), filled up to whole vectors.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from marginlab._jit import inlined, kernel_decorator
from marginlab._simd import add, item, loader, maximum, multiply, multiply_add, splatter, store, where_greater

from ._arrays import Array, empty, in_lanes, zeros

_LANES = 16
_ROWS = 6  # of a product at once: with AVX2 their sums take 12 of the 16 registers

Arrays = tuple[Array, ...]  # one for each layer
kernel = kernel_decorator()
load, splat = loader(_LANES), splatter(_LANES)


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
        room = empty(batch, max(array.shape[1] for array in kept))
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
            _multiply(matrix, matrix.shape[1], 1, inputs, len(inputs), outputs)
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
    room: Array,
) -> None:
    """From the last of `grad_units` and `grad_z`, fills the other gradients."""
    batch, zero = len(room), splat(np.float32(0))
    for net in range(len(units[0])):
        for layer in range(2, -1, -1):
            matrix, inputs = matrices[layer][net], kept[layer][net]
            grad, grad_inputs, grad_bias = (
                grad_units[layer + 1][net],
                grad_units[layer][net],
                grad_biases[layer][net],
            )
            grad_bias[:] = 0
            for image in range(batch):
                for unit in range(len(inputs)):
                    room[image, unit] = inputs[unit, image]
                for unit in range(len(grad)):
                    grad_bias[unit] += grad[unit, image]
            _multiply(grad, grad.shape[1], 1, room, batch, grad_matrices[layer][net])
            _multiply(matrix, 1, matrix.shape[1], grad, len(grad), grad_inputs)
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
def _multiply(left: Array, down: int, across: int, right: Array, depth: int, product: Array) -> None:
    """product[i, j] = Σ left[i·down + k·across] × right[k, j] over k < depth, with `left` read flat.

    At the product's edges the last block overlaps the one before, so it needs at least `_LANES` columns.
    """
    rows, columns = product.shape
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
        for start in range(0, columns, _LANES):
            column = min(start, columns - _LANES)
            a = b = c = d = e = f = splat(np.float32(0))
            for k in range(depth):
                line, at = load(right, k * right.shape[1] + column), k * across
                a = multiply_add(splat(item(left, places[0] * down + at)), line, a)
                b = multiply_add(splat(item(left, places[1] * down + at)), line, b)
                c = multiply_add(splat(item(left, places[2] * down + at)), line, c)
                d = multiply_add(splat(item(left, places[3] * down + at)), line, d)
                e = multiply_add(splat(item(left, places[4] * down + at)), line, e)
                f = multiply_add(splat(item(left, places[5] * down + at)), line, f)
            sums = a, b, c, d, e, f
            for row in range(_ROWS):
                store(product, places[row] * columns + column, sums[row])
