"""torchvision's VGG19, folded for small images."""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from . import _winograd
from ._base import Masks, Network, Shape, check_images, drop

_BLOCKS = ((64, 2), (128, 2), (256, 4), (512, 4), (512, 4))  # channels, convolutions
_COPIES = 49


class FoldedVGG19(Network):
    """VGG19 without batch norm, with z ∈ R^4096.

    On images under 64 pixels the convolutions end in a 1×1 map, which torchvision's adaptive pool
    copies 49 times. The 49 weights that meet one value get the same gradient, so `fc1` holds only
    their sum, and steps 49 times as far. That is the same training with 39M parameters for 140M.
    """

    dropout_widths = (4096, 4096)

    def __init__(self, shape: Shape, classes: int) -> None:
        super().__init__()
        check_images("vgg19", shape, smallest=32, largest=63)
        self.rate_scales = {"fc1.weight": _COPIES}
        self.convs = nn.ModuleList()
        channels = shape[0]
        with torch.device("meta"):  # skips the default initialisation
            for width, count in _BLOCKS:
                for _ in range(count):
                    self.convs.append(nn.Conv2d(channels, width, 3, padding=1))
                    channels = width
            self.fc1 = nn.Linear(channels, 4096)
            self.fc2 = nn.Linear(4096, 4096)
            self.head = nn.Linear(4096, classes)
        self.to_empty(device="cpu")
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
            elif isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, std=0.01 * math.sqrt(_COPIES if layer is self.fc1 else 1))
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(parameter)
            elif parameter.ndim == 4:
                parameter.data = _winograd.lay_out(parameter.data)

    def place(self, device: torch.device) -> Network:
        self.to(device)
        for layer in self.convs:
            weight: Any = layer.weight
            weight.saved_axes = _winograd.STORED_AXES  # checkpoints keep one order on every device
            if device.type != "cpu":  # or cuDNN would copy each weight and its gradient in every step
                weight.data = weight.data.contiguous(memory_format=torch.channels_last)
        return self

    def forward(self, x: Tensor, masks: Masks = ()) -> tuple[Tensor, Tensor]:
        return self._layers(x, masks, _convolve)

    def plain_forward(self, x: Tensor, masks: Masks = ()) -> tuple[Tensor, Tensor]:
        return self._layers(x, masks, lambda layer, x: layer(x))

    def _layers(self, x: Tensor, masks: Masks, convolve: Callable[..., Tensor]) -> tuple[Tensor, Tensor]:
        convs = iter(self.convs)
        for _, count in _BLOCKS:
            for _ in range(count):
                x = convolve(next(convs), x).relu_()
            x = F.max_pool2d(x, 2)
        x = self.fc1(x.flatten(1)).relu_()
        z = self.fc2(drop(x, masks, 0)).relu_()
        return self.head(drop(z, masks, 1)), z


def _convolve(layer: Any, x: Tensor) -> Tensor:
    if x.is_cpu and x.shape[2] * x.shape[3] <= _winograd.LARGEST_MAP:
        return _winograd.conv3x3(x, layer.weight, layer.bias)
    return layer(x.contiguous(memory_format=torch.channels_last))
