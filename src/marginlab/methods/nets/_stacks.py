"""Train any nets on one data set, in as few stacks as their settings allow."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
import torch

from marginlab._errors import InputError
from marginlab._files import json_digest
from marginlab._user_code import as_given, storable
from marginlab.datasets.dataset import Part
from marginlab.methods.nets.settings import ARGUMENTS, OWN_CODE
from marginlab.methods.work import Fit, Work, dense
from marginlab.nn import Member, Recipe, Result, check_stack, train_stack
from marginlab.nn.catalogue import default_decay_every, default_epochs
from marginlab.splits.holdout import stratified_split

# The keys that reach a user's code.
_OWN_CODE = (*OWN_CODE, *ARGUMENTS)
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
        recipe = Recipe(**_arguments_of(Recipe, nets[stack[0]]))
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

        start = work.clock()
        results = train_stack(
            recipe, members, *arrays, device=work.device, checkpoint=checkpoint, on_epoch=count
        )
        # A resumed stack spent only a part of its time here.
        share = 1 - (seen[0] - 1) / recipe.epochs if seen else 1
        seconds = (work.clock() - start) / share / len(stack)
        yield from ((index, result, seconds) for index, result in zip(stack, results, strict=True))


def check_nets(nets: Sequence[Fit], work: Work) -> None:
    """One step for each way in which these nets, and their candidates, would call a user's code."""
    trials = {}
    for net in nets:
        for candidate in net.settings.get("candidates") or [{}]:
            settings = net.settings | candidate
            trials[json_digest([settings.get(key) for key in _OWN_CODE])] = _with_schedule(
                Fit(settings, 0), 1
            )
    classes = 1 + max(int(part.y.max()) for part in (work.train, work.test or work.train))
    for trial in trials.values():
        recipe, member = Recipe(**_arguments_of(Recipe, trial)), Member(0, **_arguments_of(Member, trial))
        check_stack(recipe, [member], work.train.X.shape[1:], classes)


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
