"""The paper's LeNet."""

import torch.nn.functional as F
from torch import Tensor, nn

from ._base import Masks, Shape, StackableNetwork, Weights, check_images, drop, linear
from ._conv_pool import conv_relu_pool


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
        x = F.pad(x.permute(0, 2, 3, 4, 1), (0, 0, 2, 2, 2, 2))
        x = conv_relu_pool(x, weights["conv1.weight"], weights["conv1.bias"])
        x = conv_relu_pool(x, weights["conv2.weight"], weights["conv2.bias"])
        x = x.flatten(1, 3).mT
        x = linear(weights, "fc1", drop(x, masks, 0)).relu()
        z = linear(weights, "fc2", drop(x, masks, 1)).relu()
        return linear(weights, "head", drop(z, masks, 2)), z
