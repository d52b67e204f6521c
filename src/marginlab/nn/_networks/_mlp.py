"""A multilayer perceptron for rows of numbers."""

import math
from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from marginlab._errors import InputError

from ._base import Masks, Shape, StackableNetwork, Weights, drop, linear


class MLP(StackableNetwork):
    """Linear, ReLU and dropout for each hidden width; z is the last of these before its dropout."""

    def __init__(self, shape: Shape, classes: int, hidden: Sequence[int] = (128, 64)) -> None:
        super().__init__()
        widths = tuple(hidden) if isinstance(hidden, Sequence) else ()
        if not widths or not all(isinstance(width, int) and width > 0 for width in widths):
            raise InputError(f"hidden must be a list of positive integers, such as [50], not {hidden!r}")
        self.hidden = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise((math.prod(shape), *widths)))
        self.head = nn.Linear(widths[-1], classes)
        self.dropout_widths = widths

    def forward_stack(self, weights: Weights, x: Tensor, masks: Masks) -> tuple[Tensor, Tensor]:
        x = x.flatten(2)
        for index in range(len(self.hidden)):
            z = linear(weights, f"hidden.{index}", x).relu()
            x = drop(z, masks, index)
        return linear(weights, "head", x), z
