"""The built-in losses and `Member`'s three penalties, for a network that is compiled for the CPU.

`nn._loss` defines them. There they are dozens of small operations, each of which costs a call.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from marginlab._jit import inlined, kernel_decorator

from .._settings import Member

_CROSS_ENTROPY, _MODIFIED_HUBER, _NEITHER = range(3)

Array = np.ndarray
kernel = kernel_decorator()


class CompiledLoss:
    """Each member's loss and penalties. A member with a loss of its own gets only the penalties."""

    def __init__(self, members: Sequence[Member]) -> None:
        kinds = {"ce": _CROSS_ENTROPY, "mh": _MODIFIED_HUBER}
        self._kinds = np.array([kinds.get(member.loss, _NEITHER) for member in members])
        factors = [(m.label_smoothing, m.logit_penalty, m.beta, m.alpha) for m in members]
        self._factors = np.array(factors, np.float32)

    def __call__(self, scores: Tensor, one_hot: Tensor, features: Tensor, weight: Tensor) -> Tensor:
        return _Loss.apply(self._kinds, self._factors, scores, one_hot, features, weight)


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kinds: Array, factors: Array, *tensors: Tensor) -> Tensor:
        scores, one_hot, features, weight = (tensor.detach().numpy() for tensor in tensors)
        # The compiled layers hold the batch innermost.
        inputs = tuple(map(np.ascontiguousarray, (scores.swapaxes(1, 2), features.swapaxes(1, 2), weight)))
        ctx.grads, totals = tuple(map(np.empty_like, inputs)), np.empty(len(kinds), np.float32)
        _fill(kinds, factors, np.ascontiguousarray(one_hot), inputs, totals, ctx.grads)
        return torch.from_numpy(totals)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grad: Tensor) -> tuple[Tensor | None, ...]:
        factor = grad[0].numpy()[:, None, None]
        scores, features, weight = (array * factor for array in ctx.grads)
        scores, features = scores.swapaxes(1, 2), features.swapaxes(1, 2)
        return (
            None,
            None,
            torch.from_numpy(scores),
            None,
            torch.from_numpy(features),
            torch.from_numpy(weight),
        )


@kernel
def _fill(
    kinds: Array,
    factors: Array,
    one_hot: Array,
    inputs: tuple[Array, ...],
    totals: Array,
    grads: tuple[Array, ...],
) -> None:
    """`inputs` are the scores, the features and the weight, and `grads` their gradients."""
    nets, batch, _ = one_hot.shape
    share = np.float32(1 / batch)
    for net in range(nets):
        total = 0.0
        for part in range(3):
            strength = factors[net, 1 + part] * (share if part == 0 else np.float32(1))
            total += _squared_norm(inputs[part][net], strength, grads[part][net])
        for image in range(batch):
            scores, targets, grad = inputs[0][net, :, image], one_hot[net, image], grads[0][net, :, image]
            if kinds[net] == _CROSS_ENTROPY:
                total += _cross_entropy(scores, targets, factors[net, 0], share, grad)
            elif kinds[net] == _MODIFIED_HUBER:
                total += _modified_huber(scores, targets, share, grad)
        totals[net] = total


@inlined
def _squared_norm(values: Array, strength: np.float32, grad: Array) -> Any:
    total = np.float64(0)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            grad[row, column] = (strength + strength) * values[row, column]
        if strength:
            squares = np.float32(0)
            for value in values[row]:
                squares += value * value
            total += squares
    return strength * total


@inlined
def _cross_entropy(
    scores: Array, targets: Array, smoothing: np.float32, share: np.float32, grad: Array
) -> Any:
    """Adds this image's share to the gradient, and returns its share of the loss. So does the next."""
    top, exponentials, loss = scores[0], np.float32(0), 0.0
    for score in scores:
        top = max(top, score)
    for score in scores:
        exponentials += np.exp(score - top)
    normaliser = np.log(exponentials)
    for index in range(len(scores)):
        target = targets[index] * (np.float32(1) - smoothing) + smoothing / np.float32(len(scores))
        log_probability = scores[index] - top - normaliser
        loss -= target * log_probability
        grad[index] += share * (np.exp(log_probability) - target)
    return share * loss


@inlined
def _modified_huber(scores: Array, targets: Array, share: np.float32, grad: Array) -> Any:
    zero, one, two, loss = np.float32(0), np.float32(1), np.float32(2), 0.0
    for index in range(len(scores)):
        sign = two * targets[index] - one
        shortfall = one - sign * scores[index]
        half_slope = min(max(shortfall, zero), two)
        loss += half_slope * (two * shortfall - half_slope)
        grad[index] -= share * two * half_slope * sign
    return share * loss
