"""LeNet's two convolutions with their ReLU and pooling, as one compiled operation.

One image at a time passes through both layers, so its maps stay in the first-level cache. A vector's
lanes are channels.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from . import _backward, _forward
from ._arrays import empty, in_lanes, zeros
from ._layout import EDGES, FIRST, PIXEL, SECOND, Layers, Trace, frame, windows_of

_KERNEL_TO_POINTS = np.kron(_forward.KERNEL_TO_POINTS, _forward.KERNEL_TO_POINTS).astype(np.float32)


def convolutions(x: Tensor, *weights: Tensor) -> Tensor:
    """As `_conv_pool.convolutions`, but x gets no gradient."""
    return _Convolutions.apply(x, *weights).mT


class _Convolutions(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, *weights: Tensor) -> Tensor:
        nets, batch, channels, height, width = x.shape
        first, first_bias, second, second_bias = (weight.detach().numpy() for weight in weights)
        taps = second.transpose(0, 4, 3, 2, 1).reshape(nets, 25, -1)
        second = torch.bmm(
            torch.from_numpy(_KERNEL_TO_POINTS).expand(nets, -1, -1), torch.from_numpy(taps)
        ).numpy()
        layers = Layers(
            in_lanes(first.transpose(0, 2, 3, 4, 1), PIXEL),
            in_lanes(first_bias, PIXEL),
            second,
            in_lanes(second_bias, SECOND),
        )
        windows, hidden = windows_of(height, width), (nets, batch, height // 2, width // 2, PIXEL)
        outputs = nets, batch, len(windows.second), SECOND
        trace = Trace(
            twins=np.empty((nets, batch, len(windows.first)), np.uint32),
            hidden=empty(*hidden),
            first_winners=np.empty(hidden, np.uint8),
            outputs=empty(*outputs),
            second_winners=np.empty(outputs, np.uint8),
        )
        down = (height // 2 - 4) // 2
        room = _forward.Room(
            padded=zeros(channels, *frame(height, width)),
            ink=zeros(3, *frame(height, width)),
            listed=np.empty(EDGES + len(windows.first), np.uint32),
            lines=empty(height // 2, 6, PIXEL),
            points=empty(down, 6, 6, PIXEL),
            products=empty(down, 6, SECOND),
            halves=empty(down, 2, 6, SECOND),
        )
        images, features = x.contiguous().numpy(), empty(nets, SECOND, len(windows.second), batch)
        _forward.forward(images, layers, windows, trace, features, room)
        ctx.save_for_backward(weights[2])
        ctx.arrays = images, windows, trace, room.padded
        return torch.from_numpy(features).flatten(1, 2)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grad: Tensor) -> tuple[Tensor | None, ...]:
        images, windows, trace, padded = ctx.arrays
        nets, batch, channels = images.shape[:3]
        second = zeros(nets, _backward.LEAD + SECOND * 36, PIXEL)
        kernels = second[:, _backward.LEAD :].reshape(nets, SECOND, 6, 6, PIXEL)
        kernels[:, :, :5, :5, :FIRST] = ctx.saved_tensors[0].detach().numpy().transpose(0, 1, 3, 4, 2)
        grads = Layers(
            zeros(nets, FIRST, channels, 5, PIXEL),
            zeros(nets, PIXEL),
            zeros(nets, SECOND, 5, 5, PIXEL),
            zeros(nets, SECOND),
        )
        lists = SECOND, _backward.GROUP * len(windows.second)
        room = _backward.Room(
            padded=padded,
            listed=np.empty(len(windows.first), np.uint32),
            active=np.empty(len(windows.first), np.uint32),
            grad_outputs=empty(*trace.outputs.shape[1:]),
            grad_hidden=zeros(*trace.hidden.shape[2:]),
            grad_twins=empty(*trace.hidden.shape[2:]),
            places=np.empty(lists, np.uint32),
            factors=empty(*lists),
            counts=np.zeros(SECOND, np.uint32),
            shifts=np.empty(trace.outputs.shape[2:], np.uint32),
        )
        grad_features = grad[0].contiguous().numpy().reshape(nets, SECOND, -1, batch)
        _backward.backward(images, second, windows, trace, grad_features, grads, room)
        found = (
            grads.first[..., :5],
            grads.first_bias[:, :FIRST],
            grads.second[..., :FIRST].transpose(0, 1, 4, 2, 3),
            grads.second_bias,
        )
        return None, *(torch.from_numpy(np.ascontiguousarray(array)) for array in found)
