"""What the training loop asks of a penalty."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from .._settings import check_number


class Batch(NamedTuple):
    """One step's tensors, each with the stack as its first axis."""

    scores: Tensor  # (stack, batch, classes)
    one_hot: Tensor  # (stack, batch, classes)
    features: Tensor  # (stack, batch, n)
    weight: Tensor  # (stack, classes, n)


@dataclass(frozen=True)
class Penalty:
    """Adds `strength` times its `measure` to a net's loss. Its fields are its `penalty_args`."""

    strength: float = 1e-3

    def __post_init__(self) -> None:
        check_number("strength", self.strength)

    def measure(self, batch: Batch) -> Tensor:
        """One value for each net.

        It becomes part of a CUDA graph, so it must not branch on a tensor's value or draw random numbers.
        """
        raise NotImplementedError
