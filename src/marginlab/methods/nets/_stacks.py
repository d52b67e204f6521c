"""Train any nets on one data set, in as few stacks as their settings allow."""

import inspect
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
import torch

from marginlab._errors import InputError
from marginlab._files import json_digest
from marginlab._user_code import as_given, import_callable, storable
from marginlab.datasets.dataset import Part
from marginlab.methods.nets._fitted import FittedNet
from marginlab.methods.nets.settings import ARGUMENTS, OWN_CODE, NetSettings, score_kind, watches_validation
from marginlab.methods.work import Fit, Judge, Predictor, Work, dense, percent
from marginlab.nn import Member, Recipe, Result, ValidationMetric, check_stack, train_stack
from marginlab.nn.catalogue import default_decay_every, default_epochs
from marginlab.splits.holdout import stratified_split

# The keys that reach a user's code.
_OWN_CODE = (*OWN_CODE, *ARGUMENTS, "save_weights")
_MOST_DENSE_CELLS = 500_000_000


def train_nets(
    nets: Sequence[Fit], scored: Part, work: Work, *, width: int, stage: str = ""
) -> Iterator[tuple[int, Result, float]]:
    """Each net's position, result and seconds. `stage` keeps one call's checkpoints from another's."""
    if work.threads:
        torch.set_num_threads(work.threads)
    nets = [_with_schedule(net, len(work.train.y if net.rows is None else net.rows)) for net in nets]
    nets = [_with_grouped_validation(net, work.train) for net in nets]
    groups = defaultdict(list)
    for index, net in enumerate(nets):
        groups[json_digest(storable(_arguments_of(Recipe, net))), net.rows is None or len(net.rows)].append(
            index
        )
    if any(Recipe(**_arguments_of(Recipe, nets[group[0]])).trains_alone for group in groups.values()):
        width = 1
    stacks = [
        group[start : start + width] for group in groups.values() for start in range(0, len(group), width)
    ]
    if work.checkpoints:
        work.checkpoints.mkdir(parents=True, exist_ok=True)
    arrays = _dense_rows(work.train.X), work.train.y, _dense_rows(scored.X), scored.y
    for number, stack in enumerate(stacks):
        recipe = _recipe(nets[stack[0]])
        members = [
            Member(net.seed, rows=net.rows, test_rows=net.test_rows, **_arguments_of(Member, net))
            for net in map(nets.__getitem__, stack)
        ]
        checkpoint = work.checkpoints and work.checkpoints / f"{stage or 'state'}-{number + 1}.npz"
        seen: list[int] = []

        def count(
            epoch: int, seen: list[int] = seen, before: int = number, epochs: int = recipe.epochs
        ) -> None:
            seen.append(epoch)
            work.progress(f"{stage} epoch".strip(), before * epochs + epoch, len(stacks) * epochs)

        log, start = _TimedLog(work, stack), work.clock()
        results = train_stack(
            recipe,
            members,
            *arrays,
            device=work.device,
            checkpoint=checkpoint,
            on_epoch=count,
            on_values=log if work.log else None,
            metric=_validation_metric(nets[stack[0]], work),
        )
        # A resumed stack spent only a part of its time here.
        share = 1 - (seen[0] - 1) / recipe.epochs if seen else 1
        seconds = (work.clock() - start - log.seconds) / share / len(stack)
        yield from ((index, result, seconds) for index, result in zip(stack, results, strict=True))


class _TimedLog:
    """The time that logging takes is no part of a run's."""

    def __init__(self, work: Work, positions: list[int]) -> None:
        self._work, self._positions, self.seconds = work, positions, 0.0

    def __call__(self, member: int, epoch: int, values: dict[str, float]) -> None:
        assert self._work.log
        start = self._work.clock()
        self._work.log(self._positions[member], epoch, values)
        self.seconds += self._work.clock() - start


def judge_of(net: Fit, work: Work) -> Judge | None:
    """None stands for accuracy. Where classes are balanced, each counts the same on held-out rows too."""
    if work.judge or not net.settings.get("balanced"):
        return work.judge
    return Judge("balanced_accuracy", _balanced_accuracy)


def _balanced_accuracy(model: Predictor, held_out: Part) -> float:
    hits = model.decide(held_out.X)[1] == held_out.y
    return float(np.mean([percent(hits[held_out.y == each]) for each in np.unique(held_out.y)]))


def _validation_metric(net: Fit, work: Work) -> ValidationMetric:
    if not (watches_validation(net.settings) and (judge := judge_of(net, work))):
        return ValidationMetric()
    kind = score_kind(net.settings)
    return ValidationMetric(
        judge.name,
        lambda model, X, y: judge.measure(FittedNet(model, kind), Part(X, y)),
        judge.higher_is_better,
    )


def _recipe(net: Fit) -> Recipe:
    """A variant of AdamW would be compared unfairly with it, if it had another weight decay."""
    recipe = Recipe(**_arguments_of(Recipe, net))
    if recipe.weight_decay is None:
        kind = import_callable(recipe.optimizer, "optimizer")
        if inspect.isclass(kind) and issubclass(kind, torch.optim.AdamW):
            takes = inspect.signature(kind).parameters.values()
            if any(each.name == "weight_decay" or each.kind == each.VAR_KEYWORD for each in takes):
                return replace(recipe, weight_decay=NetSettings().weight_decay)
    return recipe


def check_nets(nets: Sequence[Fit], work: Work, *, saving: bool = False) -> None:
    """One step for each way in which these nets, and their candidates, would call a user's code."""
    trials = {}
    for net in nets:
        for candidate in net.settings.get("candidates") or [{}]:
            settings = net.settings | candidate
            trials[
                json_digest(
                    [settings.get(key) for key in _OWN_CODE] + [bool(settings["alpha"] or settings["beta"])]
                )
            ] = _with_schedule(Fit(settings, 0), 1)
    classes = 1 + max(int(part.y.max()) for part in (work.train, work.test or work.train))
    for trial in trials.values():
        member, is_saved = (
            Member(0, **_arguments_of(Member, trial)),
            saving or trial.settings.get("save_weights"),
        )
        check_stack(_recipe(trial), [member], work.train.X.shape[1:], classes, saving=bool(is_saved))


def _with_schedule(net: Fit, rows: int) -> Fit:
    """`epochs` and `decay_every` of "auto" follow the number of rows."""
    epochs = default_epochs(rows) if net.settings["epochs"] == "auto" else net.settings["epochs"]
    settings = net.settings | {"epochs": epochs}
    if settings.get("decay_every") == "auto":
        settings["decay_every"] = default_decay_every(epochs)
    return replace(net, settings=settings)


def _with_grouped_validation(net: Fit, train: Part) -> Fit:
    """The net would draw single rows for its validation curve, and so split the groups."""
    if train.groups is None or not (share := net.settings.get("validation_share")):
        return net
    rows = np.arange(len(train.y)) if net.rows is None else net.rows
    kept, held = stratified_split(train.y[rows], share, net.seed, train.groups[rows])
    if not len(held):
        raise InputError(f"validation_share {share:g} holds out no whole group of these {len(rows):,} rows.")
    return replace(net, settings=net.settings | {"validation_rows": rows[held]}, rows=rows[kept])


def _arguments_of(kind: type, net: Fit) -> dict[str, Any]:
    return {
        field.name: as_given(net.settings[field.name]) for field in fields(kind) if field.name in net.settings
    }


def _dense_rows(X: Any) -> np.ndarray:
    if not isinstance(X, np.ndarray) and math.prod(X.shape) > _MOST_DENSE_CELLS:
        raise InputError(
            f"a net needs dense rows, and {X.shape[0]:,} of {X.shape[1]:,} features are above the limit of "
            f"{_MOST_DENSE_CELLS:,} cells. Use linear-svm or gamm, which keep them sparse."
        )
    return dense(X)
