"""Any optimiser and learning-rate schedule with torch's interface, for one net."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim import lr_scheduler

from marginlab._seeding import seed_generators
from marginlab._user_code import blaming, fresh_callable, is_import_path

from ._optimizer import Parameters
from ._random import Stream, torch_seed
from ._settings import Recipe


class OwnOptimizer:
    """`names` are those of the `parameters`, and `steps` is the number in the whole training."""

    def __init__(
        self, recipe: Recipe, parameters: Parameters, names: list[str], steps: int, seed: int
    ) -> None:
        self._seed = seed
        self.start_epoch(0)
        self.parameters = [parameter for parameter, _ in parameters]
        self._rate, self._failure = recipe.learning_rate, f"the optimizer {recipe.optimizer} failed"
        self.optimizer = _optimizer(recipe, parameters, names)
        self._first_rates = [group["lr"] for group in self.optimizer.param_groups]
        self._takes_closure = bool(inspect.signature(self.optimizer.step).parameters)
        self.schedule: Any = None
        self._each_step = False
        if is_import_path(recipe.schedule):
            self.schedule, self._each_step = _schedule(recipe, self.optimizer, steps)

    @property
    def plateau(self) -> Any:
        return self.schedule if isinstance(self.schedule, lr_scheduler.ReduceLROnPlateau) else None

    def set_direction(self, *, higher_is_better: bool) -> None:
        """Whatever `mode` a plateau was given, it must be that of the score which it watches."""
        self.plateau.mode = "max" if higher_is_better else "min"
        self.plateau.best = self.plateau.mode_worse = -math.inf if higher_is_better else math.inf

    def state(self) -> dict[str, Tensor]:
        """None that exists from the start."""
        return {}

    def start_epoch(self, epoch: int) -> None:
        seed_generators(torch_seed(self._seed, Stream.OWN_OPTIMIZER, epoch))

    def set_rate(self, learning_rate: float) -> None:
        for group, first in zip(self.optimizer.param_groups, self._first_rates, strict=True):
            if self.schedule is None:
                group["lr"] = first * (learning_rate / self._rate)

    def minimise(self, loss_of_batch: Callable[[], Tensor]) -> Tensor:
        """Some optimisers expect a backward pass before their step, and others begin with their closure.
        So the closure answers from that pass if nothing has moved since.
        """

        def backward() -> Tensor:
            with torch.enable_grad():
                loss = loss_of_batch()
                # Only now, since a user's step may have called backward for an attack.
                for parameter in self.parameters:
                    parameter.grad = None
                loss.sum().backward()
            return loss.detach()

        first = backward()
        before = [(each, each.detach().clone(), each.grad, _edits(each.grad)) for each in self.parameters]

        def closure() -> Tensor:
            is_same = before and all(
                each.grad is grad and _edits(grad) == edits and torch.equal(each, was)
                for each, was, grad, edits in before
            )
            before.clear()
            return (first if is_same else backward()).sum()

        with blaming(self._failure):
            if self._takes_closure:
                self.optimizer.step(closure)
            else:
                self.optimizer.step()
            if self._each_step:
                self.schedule.step()
        return first

    def end_epoch(self, watched: float | None) -> None:
        with blaming("the schedule failed"):
            if self.plateau:
                self.plateau.step(self.plateau.mode_worse if watched is None else watched)
            elif self.schedule is not None and not self._each_step:
                self.schedule.step()


def _edits(gradient: Tensor | None) -> int:
    return 0 if gradient is None else gradient._version


def _optimizer(recipe: Recipe, parameters: Parameters, names: list[str]) -> Any:
    arguments: dict[str, Any] = {"lr": recipe.learning_rate}
    arguments |= {} if recipe.weight_decay is None else {"weight_decay": recipe.weight_decay}
    if is_import_path(recipe.optimizer):
        kind = fresh_callable(recipe.optimizer, "optimizer")
    else:
        kind = torch.optim.SGD if recipe.optimizer == "sgd" else torch.optim.AdamW
        arguments |= {"momentum": recipe.momentum} if recipe.optimizer == "sgd" else {}
    tensors, takes = [each for each, _ in parameters], list(inspect.signature(kind).parameters)
    if "named_parameters" in takes:
        arguments["named_parameters"] = list(zip(names, tensors, strict=True))
    first = [] if takes[:1] == ["named_parameters"] else [tensors]
    with blaming(f"cannot make the optimizer {recipe.optimizer}", kind):
        optimizer = kind(*first, **arguments | dict(recipe.optimizer_args))
    for parameter, scale in parameters:
        if scale != 1:
            _give_own_group(optimizer, parameter, scale)
    return optimizer


def _give_own_group(optimizer: Any, parameter: Tensor, scale: float) -> None:
    for group in list(optimizer.param_groups):
        if len(others := [each for each in group["params"] if each is not parameter]) < len(group["params"]):
            own = group | {"params": [parameter], "lr": group["lr"] * scale}
            own |= {"weight_decay": group["weight_decay"] / scale} if "weight_decay" in group else {}
            group["params"] = others
            optimizer.param_groups.append(own)


def _schedule(recipe: Recipe, optimizer: Any, steps: int) -> tuple[Any, bool]:
    """And whether it steps after each batch, as one does that is told the number of steps."""
    kind, arguments = fresh_callable(recipe.schedule, "schedule"), dict(recipe.schedule_args)
    if "total_steps" in inspect.signature(kind).parameters and "epochs" not in arguments:
        arguments.setdefault("total_steps", steps if getattr(kind, "each_step", True) else recipe.epochs)
    with blaming(f"cannot make the schedule {recipe.schedule}", kind):
        schedule = kind(optimizer, **arguments)
    by_batch = isinstance(schedule, lr_scheduler.OneCycleLR | lr_scheduler.CyclicLR)
    return schedule, getattr(schedule, "each_step", by_batch or "total_steps" in arguments)
