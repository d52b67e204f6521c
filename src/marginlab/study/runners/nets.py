"""Train one stack of nets."""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch

from marginlab.nn import Member, Recipe, train_stack
from marginlab.study.plan import Run
from marginlab.study.progress import duration, say
from marginlab.study.runners.common import Outcome, Work, dense

_SECONDS_BETWEEN_REPORTS = 30


def train(runs: list[Run], work: Work) -> Iterator[tuple[Run, Outcome]]:
    torch.set_num_threads(work.threads)
    recipe = Recipe(**_arguments_of(Recipe, runs[0]))
    if ":" in recipe.network:
        # The user's own network may lie beside params.yaml.
        sys.path.insert(0, str(Path.cwd()))
    members = []
    for run in runs:
        rows, test_rows = work.rows(run)
        members.append(Member(run.seed, rows=rows, test_rows=test_rows, **_arguments_of(Member, run)))
    if work.checkpoint:
        work.checkpoint.parent.mkdir(parents=True, exist_ok=True)
    train_part, test_part = work.dataset.train, work.test_part
    progress, start = _Progress(work.label, recipe.epochs), work.clock()
    results = train_stack(
        recipe,
        members,
        dense(train_part.X),
        train_part.y,
        dense(test_part.X),
        test_part.y,
        device=work.device,
        checkpoint=work.checkpoint,
        on_epoch=progress.report,
    )
    seconds = (work.clock() - start) / progress.share_seen() / len(runs)
    for run, result in zip(runs, results, strict=True):
        accuracy = None if result.diverged else result.metrics["accuracy"]
        metrics = {
            **result.metrics,
            "accuracy": accuracy,
            "error": None if accuracy is None else 100 - accuracy,
        }
        keep = run.settings["save_weights"] and not result.diverged
        files: dict[str, Callable[[Path], None]] = {"weights.npz": result.model.save} if keep else {}
        yield (
            run,
            Outcome(
                metrics, seconds, result.diverged, curves=result.curves, details=result.details, files=files
            ),
        )


def _arguments_of(kind: type, run: Run) -> dict[str, Any]:
    return {field.name: run.settings[field.name] for field in fields(kind) if field.name in run.settings}


class _Progress:
    """Counts from the first epoch seen, since a resumed stack does not start at zero."""

    def __init__(self, label: str, epochs: int) -> None:
        self._label, self._epochs = label, epochs
        self._first: tuple[int, float] | None = None
        self._reported = time.monotonic()

    def report(self, epoch: int) -> None:
        now = time.monotonic()
        self._first = first, since = self._first or (epoch, now)
        if now - self._reported > _SECONDS_BETWEEN_REPORTS and epoch > first:
            self._reported = now
            left = (now - since) / (epoch - first) * (self._epochs - epoch)
            say(f"{self._label}: epoch {epoch} of {self._epochs}, about {duration(left)} left")

    def share_seen(self) -> float:
        return 1 - (self._first[0] - 1) / self._epochs if self._first else 1
