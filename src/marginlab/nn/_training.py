"""The state of one stack's training, epoch by epoch."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marginlab._errors import InputError

from . import _validation
from ._batch_norm import join_lone_row, needs_two_rows
from ._batches import TrainingSet
from ._checkpoint import Checkpoint, Curves
from ._compiled_epochs import CompiledEpochs
from ._evaluate import accuracy, evaluate, no_metrics
from ._graph import CudaRecorder, Replayed
from ._inputs import check_rows, resize, seen_shape, to_tensor
from ._kept_weights import KeptWeights
from ._loss import StackLoss
from ._model import TrainedNetwork
from ._networks import ForeignNetwork, saved_arguments
from ._optimizer import CompiledAdamW, Optimizer, make_optimizer
from ._own_optimizer import OwnOptimizer
from ._own_state import state_of
from ._own_terms import OwnCode, transformed
from ._settings import Member, Recipe
from ._stack import Stack
from ._step import OwnStep, WholeModel
from ._validation import ValidationMetric

# Each net's loss on a batch of inputs, one-hot targets and dropout masks.
Losses = Callable[[Tensor, Tensor, Sequence[Tensor]], Tensor]


@dataclass(frozen=True)
class Result:
    """One trained net. Everything but `model` is ready for JSON, with None in place of NaN.

    Attributes:
        diverged: Its loss or its outputs stopped being finite. Every metric is then None.
        metrics: Accuracies and rates in percent, and the bounds as means over the classes.
        curves: "epoch" (from 1), "loss" and "accuracy", all of one length. The accuracy is None
            for an epoch after which it was not measured. With validation rows, also
            "validation_accuracy" and "validation_log_loss".
        details: Each class's bounds, and the tolerance and confidence behind them. With `patience`, also
            the "kept_epoch", and with your own optimiser or schedule, the largest "weight_decay" in use.
        model: Predicts, and saves itself.
        validation_rows: The rows of X that it held out, if any.
    """

    diverged: bool
    metrics: dict[str, float | None]
    curves: dict[str, list[Any]]
    details: dict[str, Any]
    model: TrainedNetwork
    validation_rows: np.ndarray | None = None


class Training:
    """The state of one call of `train_stack`."""

    def __init__(
        self,
        recipe: Recipe,
        members: Sequence[Member],
        X: np.ndarray,
        y: np.ndarray,
        X_test: np.ndarray,
        y_test: np.ndarray,
        device: torch.device,
        metric: ValidationMetric | None = None,
    ) -> None:
        classes = int(max(y.max(), y_test.max())) + 1
        self.recipe, self.members, self.X_test, self.y_test = recipe, members, X_test, y_test
        self.test_rows = [check_rows("test_rows", member.test_rows, len(X_test)) for member in members]
        training, self.validation_rows = _split(recipe, members, X, y)
        self.validation = [(X[rows], y[rows]) for rows in self.validation_rows]
        self.metric = metric or ValidationMetric()
        shape = seen_shape(X.shape[1:], recipe.image_size)
        self.stack = Stack(recipe, members, shape, classes, device)
        first = self.stack.networks[0]
        moments = {key: getattr(first, key) for key in ("mean", "std") if getattr(recipe, key) is None}
        self.data = TrainingSet(replace(recipe, **moments), training, X, y, classes, device)
        if not first.has_head and any(map(_penalises_z_or_w, members)):
            raise InputError(
                f"{recipe.network} does not end in an nn.Linear, so it has no z and no w for the margin term "
                "to penalise. Leave out +lm, or set alpha and beta to 0."
            )
        self.needs_two_rows = needs_two_rows(self.stack.networks[0], torch.zeros(2, *shape, device=device))
        if self.needs_two_rows and min(recipe.batch_size, self.data.rows.shape[1]) == 1:
            raise InputError(f"{recipe.network} has batch norm, which cannot train on batches of one row")
        if recipe.patience and not self.validation:
            raise InputError("patience needs a validation_share, on which to judge when to stop")
        facts = {"n_classes": classes, "n_features": first.head_weight().shape[1]}
        # The compiled batches and loss know only hard targets and normalised inputs.
        self.compiled = first.compiled and not (recipe.batch or recipe.step)
        self.loss = StackLoss(members, device, self.compiled, facts)
        self.transform, step = (
            OwnCode(role, path, args, members[0].seed, facts, device) if path else None
            for role, path, args in (
                ("batch", recipe.batch, recipe.batch_args),
                ("step", recipe.step, recipe.step_args),
            )
        )
        self.own_code = [*(term.own for term in self.loss.own_terms), *filter(None, [self.transform, step])]
        self.optimizer = self._make_optimizer(metric)
        self.loss_sums = torch.zeros(len(members), device=device)
        losses: Losses = partial(_stack_losses, self.stack, self.loss)
        if step:
            normalising = to_tensor(self.data.moments[0], device)
            model = WholeModel(first, normalising, recipe.image_size, members[0].dropout, recipe.precision)
            losses = OwnStep(step, model, self.loss)
        may_replay = device.type == "cuda" and not recipe.trains_alone and _replayable(self.stack, self.loss)
        self.step = _make_step(losses, self.optimizer, self.loss_sums, may_replay=may_replay)
        needs_torch = recipe.average or shape != X.shape[1:] or not self.data.has_papers_augmentation
        self.compiled_epochs = (
            CompiledEpochs(recipe, members, self.data, self.optimizer)
            if isinstance(self.optimizer, CompiledAdamW) and self.loss.is_built_in and not needs_torch
            else None
        )
        self.average, self.best = (
            KeptWeights(first) if wanted else None for wanted in (recipe.average, recipe.patience)
        )
        names = (
            "epoch",
            "loss",
            "accuracy",
            *((*_validation.CURVES, self.metric.curve) if self.validation else ()),
        )
        self.curves: Curves = [{name: [] for name in names} for _ in members]
        self.description = {
            "network": recipe.network,
            "network_args": saved_arguments(recipe.network, recipe.network_args),
            "input_shape": X.shape[1:],
            "n_classes": classes,
            "image_size": recipe.image_size and int(recipe.image_size),
        }

    def _make_optimizer(self, metric: ValidationMetric | None) -> Optimizer | OwnOptimizer:
        recipe = self.recipe
        own = [f"{code.role}.{at}" for code in self.own_code for at in range(len(code.parameters))]
        parameters = [
            *self.stack.parameters(),
            *((each, 1) for code in self.own_code for each in code.parameters),
        ]
        if not recipe.has_own_optimizer:
            return make_optimizer(recipe, parameters, self.compiled)
        steps = recipe.epochs * math.ceil(self.data.rows.shape[1] / recipe.batch_size)
        names = [*self.stack.parameter_names(), *own]
        optimizer = OwnOptimizer(recipe, parameters, names, steps, self.members[0].seed)
        # What a plateau watches.
        self.watched, is_rising = "loss", False
        if optimizer.plateau:
            if self.validation and (metric or optimizer.plateau.mode == "max"):
                self.watched, is_rising = self.metric.curve, self.metric.higher_is_better
            elif self.validation:
                self.watched = "validation_log_loss"
            optimizer.set_direction(higher_is_better=is_rising)
        return optimizer

    @property
    def epochs_done(self) -> int:
        return len(self.curves[0]["epoch"])

    def is_over(self) -> bool:
        patience = self.recipe.patience
        has_lost_patience = patience is not None and self._epochs_since_best() >= patience
        return self.epochs_done >= self.recipe.epochs or all(self.diverged()) or has_lost_patience

    def report_values(self, report: Callable[[int, int, dict[str, float]], None]) -> None:
        for index, curves in enumerate(self.curves):
            latest = {name: values[-1] for name, values in curves.items() if values[-1] is not None}
            report(index, latest.pop("epoch"), latest)

    def train_epoch(self, epoch: int) -> None:
        recipe = self.recipe
        self.optimizer.set_rate(_learning_rate(recipe, epoch))
        if isinstance(self.optimizer, OwnOptimizer):
            self.optimizer.start_epoch(epoch)
        loss_sums = self.compiled_epochs.train(epoch) if self.compiled_epochs else self._take_steps(epoch)
        losses = (loss_sums / self.data.rows.shape[1]).tolist()
        with self.average.in_place() if self.average else nullcontext():
            self._extend_curves(epoch + 1, losses)
            if self.best and not self._epochs_since_best():
                self.best.update()
        if isinstance(self.optimizer, OwnOptimizer):
            self.optimizer.end_epoch(self.curves[0][self.watched][-1])

    def _take_steps(self, epoch: int) -> Tensor:
        """Returns the sum of the rows' losses for each net."""
        recipe = self.recipe
        self.stack.start_epoch(epoch)
        self.loss_sums.zero_()
        for own in self.own_code:
            own.start_epoch(epoch)
        network = self.stack.networks[0]
        batches = self.data.batches(epoch, network.dropout_widths, self.compiled)
        for x, one_hot, *masks in join_lone_row(batches) if self.needs_two_rows else batches:
            # A user's step gets inputs of their own size, and its model resizes them.
            x = x if recipe.step else resize(x, recipe.image_size)
            if self.transform:
                x, one_hot, self.loss.is_soft = transformed(self.transform, x, one_hot)
            self.step(self.data.raw(x) if recipe.step else x, one_hot, *masks)
            if self.average:
                self.average.update(recipe.average)
        return self.loss_sums

    def _extend_curves(self, done: int, losses: list[float]) -> None:
        recipe = self.recipe
        measure = recipe.eval_every and done % recipe.eval_every == 0 and done < recipe.epochs
        for index, (curves, loss, rows) in enumerate(zip(self.curves, losses, self.test_rows, strict=True)):
            alive = math.isfinite(loss) and None not in curves["loss"][-1:]
            scores = self.model(index).scores(self.X_test[rows]) if alive and measure else None
            curves["epoch"].append(done)
            curves["loss"].append(loss if alive else None)
            curves["accuracy"].append(None if scores is None else accuracy(scores, self.y_test[rows]))
            if self.validation:
                model = self.model(index) if alive else None
                for name, value in _validation.measure(model, *self.validation[index], self.metric).items():
                    curves[name].append(value)

    def _epochs_since_best(self) -> int:
        if not self.epochs_done:
            return 0
        return self.epochs_done - 1 - _validation.best_epoch(self.curves[0], self.metric)

    def diverged(self) -> list[bool]:
        return [None in curves["loss"][-1:] for curves in self.curves]

    def model(self, index: int) -> TrainedNetwork:
        return TrainedNetwork(self.stack.networks[index], self.description, self.data.moments[index])

    def resume(self, path: Path, seconds: float) -> Checkpoint:
        arrays = [self.data.X, self.data.y, self.data.rows, self.X_test, self.y_test, *self.test_rows]
        arrays += [array for pair in self.validation for array in pair]
        objects: list[Any] = [state_of(own.function) for own in self.own_code]
        if isinstance(self.optimizer, OwnOptimizer):
            objects += map(state_of, [self.optimizer.optimizer, self.optimizer.schedule])
        parameters = list(self.optimizer.parameters)
        for network in self.stack.networks:
            if isinstance(network, ForeignNetwork) and network.factory:
                objects.append([network.model, network.factory])
                parameters += (each for each in network.parameters() if not each.requires_grad)
        code = [own.code() for own in self.own_code]
        code += [self.metric.name] if self.metric.curve not in _validation.CURVES[:1] else []
        saved = Checkpoint(
            path, seconds, self._state, self.recipe, self.members, arrays, code, objects, parameters
        )
        self.curves = saved.restore() or self.curves
        return saved

    def _state(self) -> dict[str, Tensor]:
        state = self.stack.state() | self.optimizer.state()
        own = [each for own in self.own_code for each in own.parameters]
        state |= {f"term.{at}": parameter.detach() for at, parameter in enumerate(own)}
        for name, kept in (("average", self.average), ("best", self.best)):
            state |= kept.state(name) if kept else {}
        return state

    def results(self) -> list[Result]:
        if kept := self.best or self.average:
            kept.put_in_place()
        results = []
        for index, (member, diverged) in enumerate(zip(self.members, self.diverged(), strict=True)):
            model, curves = self.model(index), self.curves[index]
            rows, test_rows = self.data.rows[index], self.test_rows[index]
            sets = self.data.X[rows], self.data.y[rows], self.X_test[test_rows], self.y_test[test_rows]
            outcome = None if diverged else evaluate(model, member.loss, *sets)
            metrics, details = outcome or (no_metrics(member.loss), {})
            curves["accuracy"][-1] = metrics["accuracy"]
            if self.best:
                details["kept_epoch"] = self.epochs_done - self._epochs_since_best()
            if isinstance(self.optimizer, OwnOptimizer):
                groups = self.optimizer.optimizer.param_groups
                details["weight_decay"] = max(float(group.get("weight_decay", 0)) for group in groups)
            held = self.validation_rows[index] if self.validation else None
            results.append(Result(outcome is None, metrics, curves, details, model, held))
        return results


def _split(
    recipe: Recipe, members: Sequence[Member], X: np.ndarray, y: np.ndarray
) -> tuple[Sequence[Member], list[np.ndarray]]:
    """The members with the rows that they train on, and each one's validation rows, if any."""
    if not recipe.validation_share and all(member.validation_rows is None for member in members):
        return members, []
    training, validation = [], []
    for member in members:
        rows = check_rows("rows", member.rows, len(X))
        if member.validation_rows is not None:
            held = check_rows("validation_rows", member.validation_rows, len(X))
            if np.isin(held, rows).any():
                raise InputError("validation_rows must lie outside the net's training rows")
        elif recipe.validation_share:
            rows, held = _validation.hold_out(rows, y, recipe.validation_share, member.seed)
        else:
            raise InputError("give validation_rows to every net of a stack, or to none")
        training.append(replace(member, rows=rows))
        validation.append(held)
    return training, validation


def _learning_rate(recipe: Recipe, epoch: int) -> float:
    if recipe.schedule == "cosine":
        return recipe.learning_rate * (1 + math.cos(math.pi * epoch / recipe.epochs)) / 2
    return recipe.learning_rate * recipe.decay_factor ** (epoch // recipe.decay_every)


def _penalises_z_or_w(member: Member) -> bool:
    return bool(member.alpha or member.beta or member.penalty in ("weight_norm", "feature_norm"))


def _stack_losses(
    stack: Stack, loss: StackLoss, x: Tensor, one_hot: Tensor, masks: Sequence[Tensor]
) -> Tensor:
    scores, features, weight = stack(x, masks)
    return loss(scores, one_hot, features, weight)


def _make_step(
    losses_of: Losses, optimizer: Optimizer | OwnOptimizer, loss_sums: Tensor, *, may_replay: bool
) -> Callable[..., None]:
    def step(x: Tensor, one_hot: Tensor, *masks: Tensor) -> None:
        if isinstance(optimizer, OwnOptimizer):
            losses = optimizer.minimise(partial(losses_of, x, one_hot, masks))
        else:
            # The nets share no parameter, so the gradient of the sum is each net's own.
            losses = losses_of(x, one_hot, masks)
            optimizer.step(torch.autograd.grad(losses.sum(), optimizer.parameters, allow_unused=True))
        loss_sums.add_(losses.detach() * x.shape[1])

    return Replayed(step, CudaRecorder()) if may_replay else step


def _replayable(stack: Stack, loss: StackLoss) -> bool:
    # A graph runs no Python, so it would freeze the branches, counters and random draws of a user's code.
    return not stack.networks[0].foreign and not loss.own_terms
