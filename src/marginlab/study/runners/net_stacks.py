"""Train any nets on a job's data, in as few stacks as their settings allow."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from marginlab._files import json_digest
from marginlab._words import duration, say
from marginlab.nn import Member, Recipe, Result, train_stack
from marginlab.readers.dataset import Part
from marginlab.study.runners.common import Work, dense

_SECONDS_BETWEEN_REPORTS = 30


@dataclass(frozen=True)
class Net:
    """`rows` index the job's training part, and `scored_rows` the part that it is scored on. None is all."""

    settings: dict[str, Any]
    seed: int
    rows: np.ndarray | None
    scored_rows: np.ndarray | None


def train_nets(
    nets: Sequence[Net], scored: Part, work: Work, *, width: int, stage: str = ""
) -> Iterator[tuple[int, Result, float]]:
    """Each net's position, result and seconds. `stage` keeps one call's checkpoints from another's."""
    groups = defaultdict(list)
    for index, net in enumerate(nets):
        groups[json_digest(_arguments_of(Recipe, net)), net.rows is None or len(net.rows)].append(index)
    stacks = [
        group[start : start + width] for group in groups.values() for start in range(0, len(group), width)
    ]
    if work.checkpoints:
        work.checkpoints.mkdir(parents=True, exist_ok=True)
    train = work.dataset.train
    arrays = dense(train.X), train.y, dense(scored.X), scored.y
    progress = _Progress(", ".join(filter(None, (work.label, stage))), len(stacks))
    for number, stack in enumerate(stacks, 1):
        recipe = Recipe(**_arguments_of(Recipe, nets[stack[0]]))
        members = [
            Member(net.seed, rows=net.rows, test_rows=net.scored_rows, **_arguments_of(Member, net))
            for net in map(nets.__getitem__, stack)
        ]
        checkpoint = work.checkpoints and work.checkpoints / f"{stage or 'state'}-{number}.npz"
        progress.begin(number, recipe.epochs)
        start = work.clock()
        results = train_stack(
            recipe, members, *arrays, device=work.device, checkpoint=checkpoint, on_epoch=progress.report
        )
        seconds = (work.clock() - start) / progress.share_seen() / len(stack)
        yield from ((index, result, seconds) for index, result in zip(stack, results, strict=True))


def _arguments_of(kind: type, net: Net) -> dict[str, Any]:
    return {field.name: net.settings[field.name] for field in fields(kind) if field.name in net.settings}


class _Progress:
    """Counts from the first epoch seen, since a resumed stack does not start at zero."""

    def __init__(self, label: str, stacks: int) -> None:
        self._label, self._stacks = label, stacks
        self._reported = time.monotonic()

    def begin(self, stack: int, epochs: int) -> None:
        self._stack, self._epochs = stack, epochs
        self._first: tuple[int, float] | None = None

    def report(self, epoch: int) -> None:
        now = time.monotonic()
        self._first = first, since = self._first or (epoch, now)
        if now - self._reported > _SECONDS_BETWEEN_REPORTS and epoch > first:
            self._reported = now
            left = (now - since) / (epoch - first) * (self._epochs * (self._stacks - self._stack + 1) - epoch)
            stack = f"stack {self._stack} of {self._stacks}, " * (self._stacks > 1)
            say(f"{self._label}: {stack}epoch {epoch} of {self._epochs}, about {duration(left)} left")

    def share_seen(self) -> float:
        return 1 - (self._first[0] - 1) / self._epochs if self._first else 1
