"""The paper's LeNet."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ._base import Masks, Shape, StackableNetwork, Weights, check_images, drop, linear


class LeNet(StackableNetwork):
    """Two convolutions and three linear layers, with z ∈ R^84."""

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
        stack, batch = x.shape[:2]
        x = x.transpose(0, 1).flatten(1, 2).contiguous(memory_format=torch.channels_last)
        for layer, padding in (("conv1", 2), ("conv2", 0)):
            weight, bias = weights[f"{layer}.weight"].flatten(0, 1), weights[f"{layer}.bias"].flatten()
            x = F.max_pool2d(F.conv2d(x, weight, bias, padding=padding, groups=stack), 2).relu()
        x = x.reshape(batch, stack, -1).transpose(0, 1)
        x = linear(weights, "fc1", drop(x, masks, 0)).relu()
        z = linear(weights, "fc2", drop(x, masks, 1)).relu()
        return linear(weights, "head", drop(z, masks, 2)), z
