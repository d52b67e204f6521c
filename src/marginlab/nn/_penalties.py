"""The built-in penalties. A new one is a class here and a line in `catalogue.PENALTIES`."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor

from marginlab._errors import InputError

from ._settings import check_number
from .catalogue import PENALTIES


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


class WeightNorm(Penalty):
    """‖w‖² without the bias, which widens the margin. `Member.alpha` is its strength."""

    def measure(self, batch: Batch) -> Tensor:
        return (batch.weight * batch.weight).sum((1, 2))


class FeatureNorm(Penalty):
    """Σ‖z‖², a sum over the batch, which shrinks the features' radius. `Member.beta` is its strength."""

    def measure(self, batch: Batch) -> Tensor:
        return (batch.features * batch.features).sum((1, 2))


class ScoreNorm(Penalty):
    """The mean of ‖scores‖² over the batch. `Member.logit_penalty` is its strength."""

    def measure(self, batch: Batch) -> Tensor:
        return (batch.scores * batch.scores).sum(2).mean(1)


def build(name: str, args: Mapping[str, Any]) -> Penalty:
    kind = globals()[PENALTIES[name]]
    known = list(inspect.signature(kind).parameters)
    if unknown := sorted(set(args) - set(known)):
        raise InputError(f"{name} has no penalty_args {unknown}; it takes {', '.join(known)}")
    return kind(**args)
