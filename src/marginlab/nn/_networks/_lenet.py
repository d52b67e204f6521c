"""The paper's LeNet."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from . import _conv_pool
from ._base import Masks, Shape, StackableNetwork, Weights, check_images, drop, linear

_CONVOLUTIONS = "conv1.weight", "conv1.bias", "conv2.weight", "conv2.bias"
_CLASSIFIER = "fc1.weight", "fc1.bias", "fc2.weight", "head.weight", "head.bias"


class LeNet(StackableNetwork):
    """Two convolutions and three linear layers, with z ∈ R^84."""

    compiled = True

    def __init__(self, shape: Shape, classes: int) -> None:
        super().__init__()
        check_images("lenet", shape, smallest=12)
        channels, height, width = shape
        flat = 16 * ((height // 2 - 4) // 2) * ((width // 2 - 4) // 2)
        self.conv1 = nn.Conv2d(channels, 6, 5, padding=2)
        self.conv2 = nn.Conv2d(6, 16, 5)
        self.fc1 = nn.Linear(flat, 120)
        self.fc2 = nn.Linear(120, 84, bias=False)
        self.head = nn.Linear(84, classes)
        self.dropout_widths = (flat, 120, 84)

    def forward_stack(self, weights: Weights, x: Tensor, masks: Masks) -> tuple[Tensor, Tensor]:
        convolve, classify = _conv_pool.convolutions, classifier
        if self.compiled and x.is_cpu and x.dtype == torch.float32 and not x.requires_grad:
            from .. import _compiled  # loads numba, which other networks need not wait for

            convolve, classify = _compiled.convolutions, _compiled.classifier
        x = convolve(x, *(weights[name] for name in _CONVOLUTIONS))
        return classify(x, masks, *(weights[name] for name in _CLASSIFIER))

    def plain_forward(self, x: Tensor, masks: Masks = ()) -> tuple[Tensor, Tensor]:
        for layer in (self.conv1, self.conv2):
            x = F.max_pool2d(layer(x), 2).relu()
        x = self.fc1(drop(x.flatten(1), masks, 0)).relu()
        z = self.fc2(drop(x, masks, 1)).relu()
        return self.head(drop(z, masks, 2)), z


def classifier(x: Tensor, masks: Masks, *weights: Tensor) -> tuple[Tensor, Tensor]:
    """Scores and z of a stack's features (stack, batch, n), with `weights` in the order of `_CLASSIFIER`."""
    named = dict(zip(_CLASSIFIER, weights, strict=True))
    x = linear(named, "fc1", drop(x, masks, 0)).relu()
    z = linear(named, "fc2", drop(x, masks, 1)).relu()
    return linear(named, "head", drop(z, masks, 2)), z
