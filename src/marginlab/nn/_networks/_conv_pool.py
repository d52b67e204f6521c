"""Convolution, ReLU and 2×2 max-pooling as one matrix product, for a stack of small nets.

This serves CUDA, and a CPU wherever the kernels of `_compiled` do not.

Library convolutions vectorise over channels, and LeNet has only 1, 6 and 16 of them. Here the batch is
the innermost axis, and the four outputs that one pooling window compares are four rows of a product
with the 6×6 patch that they share. That needs a third of the memory traffic of a plain im2col. Every
operation is deterministic on CUDA, and none mixes the nets of a stack.
"""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ._base import product


def convolutions(x: Tensor, *weights: Tensor) -> Tensor:
    """LeNet's two layers, from images (stack, batch, C, H, W) to features (stack, batch, n).

    `weights` are the first layer's weight and bias and then the second's, each with the stack first.
    """
    if torch.is_autocast_enabled(x.device.type):  # the backward pass below needs one type throughout
        dtype = torch.get_autocast_dtype(x.device.type)
        x, weights = x.to(dtype), tuple(weight.to(dtype) for weight in weights)
    x = F.pad(x.permute(0, 2, 3, 4, 1), (0, 0, 2, 2, 2, 2))
    return _ConvReluPool.apply(_ConvReluPool.apply(x, *weights[:2]), *weights[2:]).flatten(1, 3).mT


class _ConvReluPool(torch.autograd.Function):
    """x is (stack, C, H, W, batch), weight (stack, out, C, 5, 5) and bias (stack, out). No padding."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        stack, channels, height, width, batch = ctx.x_shape = x.shape
        outputs = weight.shape[1]
        patches = _patches(x).reshape(stack, channels * 36, -1)
        # The kernel in each corner of a 6×6 patch.
        kernels = F.pad(weight, (1, 1, 1, 1)).unfold(3, 6, 1).unfold(4, 6, 1).permute(0, 3, 4, 1, 2, 5, 6)
        kernels = kernels.reshape(stack, 4 * outputs, -1)

        corners = torch.bmm(kernels, patches).view(stack, 4, outputs, -1)
        best = corners.amax(1)
        result = (best + bias[..., None]).relu_().view(stack, outputs, height // 2 - 2, width // 2 - 2, batch)
        ctx.save_for_backward(patches, kernels, corners, best, result)
        return result

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        patches, kernels, corners, best, result = ctx.saved_tensors
        stack, outputs = result.shape[:2]
        grad = torch.ops.aten.threshold_backward(grads[0], result, 0).flatten(2)
        grad_bias = grad.sum(2)
        # Tied corners, as on a blank background, share the gradient.
        winners = torch.eq(corners, best[:, None], out=torch.empty_like(corners))
        grad = winners.mul_(grad.div_(winners.sum(1))[:, None]).flatten(1, 2)

        shifted = product(grad, patches.mT).view(stack, 2, 2, outputs, -1, 6, 6).movedim(0, 2)
        grad_weight = shifted[0, 0, ..., 1:, 1:] + shifted[0, 1, ..., 1:, :5]
        grad_weight.add_(shifted[1, 0, ..., :5, 1:]).add_(shifted[1, 1, ..., :5, :5])
        if not ctx.needs_input_grad[0]:
            return None, grad_weight, grad_bias

        # Each pixel sums over its places in the patches. index_add would not be deterministic on CUDA.
        places, offsets = _places(ctx.x_shape[:-1], grad.device)
        grad_patches = torch.bmm(kernels.mT, grad).view(-1, ctx.x_shape[-1])
        grad_x = F.embedding_bag(places, grad_patches, offsets, mode="sum")
        return grad_x.view(ctx.x_shape), grad_weight, grad_bias


def _patches(x: Tensor) -> Tensor:
    """A view of (stack, C, H, W, batch) as (stack, C, 6, 6, windows down, windows across, batch)."""
    return x.unfold(2, 6, 2).unfold(3, 6, 2).permute(0, 1, 5, 6, 2, 3, 4)


@cache  # never evicted, because a CUDA graph may hold their addresses
def _places(shape: torch.Size, device: torch.device) -> tuple[Tensor, Tensor]:
    """The places in the patches, sorted by their pixel, and where each pixel's places begin."""
    numbers = torch.arange(shape.numel())
    ordered, places = _patches(numbers.view(*shape, 1)).flatten().sort(stable=True)
    return places.to(device), torch.searchsorted(ordered, numbers).to(device)
