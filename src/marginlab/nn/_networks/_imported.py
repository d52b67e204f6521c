"""A user's own network, named by import path."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any, Self

import torch
from torch import Tensor, nn

from marginlab._errors import InputError
from marginlab._seeding import seeded
from marginlab._user_code import blaming, fresh_callable

from .._attributes import moved
from .._head import FeatureTap
from ._base import Masks, Network, Shape


class ForeignNetwork(Network):
    """Wraps any module that gives scores. `name` is what messages call it.

    If it does not end in a linear layer, it has no z and no w, and both have a width of 0.
    """

    foreign = True

    def __init__(
        self,
        name: str,
        model: nn.Module,
        shape: Shape,
        classes: int,
        factory: Callable[..., Any] | None = None,
    ) -> None:
        super().__init__()
        self.name, self.model, self.factory, self._classes = name, model, factory, classes
        self._in_eval = [
            name
            for name, part in model.named_modules()
            if not part.training and (model.training or _is_frozen(part))
        ]
        has_linear = any(isinstance(layer, nn.Linear) for layer in model.modules())
        self._tap = FeatureTap(model) if has_linear else None
        # A trial pass finds the last layer, and gives lazy layers their shapes.
        trial = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
        with torch.no_grad(), blaming(f"the network {name} failed", factory):
            scores = model.eval()(trial)
        if not (isinstance(scores, Tensor) and scores.shape == (2, classes)):
            found = f"shape {tuple(scores.shape)}" if isinstance(scores, Tensor) else type(scores).__name__
            raise InputError(f"{name} must give scores of shape (batch, {classes}), not {found}")
        with torch.no_grad():
            if _are_probabilities(scores) or self._ends_in_a_sigmoid(scores):
                raise InputError(
                    f"{name} must end in its scores. Leave out the softmax, log-softmax or sigmoid, which "
                    "the loss applies."
                )
            self.has_head = self._ends_in_its_linear_layer(trial)
        if self._tap and not self.has_head:
            self._tap.close()
        self.train()

    def __getstate__(self) -> dict[str, Any]:
        # Only a checkpoint needs the factory, and pickle cannot name that of a module's fresh copy.
        return vars(self) | {"factory": None}

    def train(self, mode: bool = True) -> Self:
        """The parts that the user put in evaluation mode stay in it."""
        super().train(mode)
        for name in self._in_eval:
            self.model.get_submodule(name).eval()
        return self

    def forward(self, x: Tensor, masks: Masks = ()) -> tuple[Tensor, Tensor]:
        scores = self.model(x)
        return scores, self._tap.features if self._tap and self.has_head else scores.new_zeros(len(x), 0)

    def place(self, device: torch.device) -> Network:
        if device.type != "cpu":
            moved(self.model, device)
        return self

    def head_weight(self) -> Tensor:
        if self._tap and self.has_head:
            return self._tap.weight
        return next(self.parameters()).new_zeros(self._classes, 0)

    def set_dropout(self, probability: float) -> None:
        kinds = (nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d)
        layers = [layer for layer in self.model.modules() if isinstance(layer, kinds)]
        if probability and not layers:
            raise InputError(f"dropout is {probability}, but {self.name} has no nn.Dropout layer to set")
        for layer in layers:
            layer.p = probability

    def _last_linear(self) -> tuple[nn.Linear, Tensor] | None:
        """With its input, if it gave one number for each row and class."""
        seen = self._tap and self._tap._seen
        return seen if seen and seen[1].ndim == 2 and seen[0].out_features == self._classes else None

    def _ends_in_a_sigmoid(self, scores: Tensor) -> bool:
        if not (last := self._last_linear()) or len(last[1]) != len(scores):
            return False
        sigmoid = last[0](last[1]).sigmoid()
        return torch.allclose(scores, sigmoid) or torch.allclose(scores, sigmoid.log())

    def _ends_in_its_linear_layer(self, trial: Tensor) -> bool:
        """A hidden layer may happen to be as wide. But only the last one moves one class's score alone."""
        if not (last := self._last_linear()):
            return False
        with seeded(0):
            before = self.model(trial)
        nudge = torch.eye(self._classes)[0]
        with seeded(0), last[0].register_forward_hook(lambda _, __, output: output + nudge):
            after = self.model(trial)
        return torch.allclose(before[:, 1:], after[:, 1:], equal_nan=True)


def imported_network(path: str, args: Mapping[str, Any], shape: Shape, classes: int) -> ForeignNetwork:
    """Wraps what ``factory(input_shape, n_classes, **network_args)`` returns."""
    # What the module makes as it is imported is then the same for every run, and the factory gets the run's
    # seed.
    with seeded(0):
        factory = fresh_callable(path, "network")
    try:
        inspect.signature(factory).bind(shape, classes, **args)
    except TypeError as error:
        raise InputError(f"{path} must take (input_shape, n_classes, **network_args): {error}") from error
    with blaming(f"the network {path} failed", factory):
        model = factory(shape, classes, **args)
    if not isinstance(model, nn.Module):
        raise InputError(f"{path} must return a torch.nn.Module, not {type(model).__name__}")
    # It may hold layers that another module keeps. Some weights that are computed from others cannot be
    # copied.
    with suppress(RuntimeError, TypeError):
        model = deepcopy(model)
    network = ForeignNetwork(path, model, shape, classes, factory)
    if not any(each.requires_grad for each in model.parameters()):
        raise InputError(f"{path} has no parameters to train")
    return network


def _are_probabilities(scores: Tensor) -> bool:
    """Or their logarithms. A last layer that starts at zero gives neither."""
    totals = torch.ones(len(scores), dtype=scores.dtype)
    if scores.min() >= 0 and torch.allclose(scores.sum(1), totals):
        return True
    return torch.allclose(scores.exp().sum(1), totals) and not torch.equal(scores[0], scores[1])


def _is_frozen(part: nn.Module) -> bool:
    return bool(parameters := list(part.parameters())) and not any(each.requires_grad for each in parameters)
