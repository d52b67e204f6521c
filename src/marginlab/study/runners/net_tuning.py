"""Choose each run's settings by cross-validation on its own training rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from marginlab.study.planning.plan import Run
from marginlab.study.runners.common import Work, usable_folds
from marginlab.study.runners.net_stacks import Net, train_nets

_SMALL_NETS_TOGETHER = 10


@dataclass(frozen=True)
class Tuning:
    """`accuracies` has each candidate's validation accuracy, or None where it diverged."""

    chosen: dict[str, Any] = field(default_factory=dict)
    accuracies: list[float | None] = field(default_factory=list)
    seconds: float = 0.0


def tune(runs: list[Run], work: Work) -> list[Tuning]:
    """The runs of one job have the same candidates. The first listed wins a tie."""
    candidates = runs[0].settings.get("candidates")
    if not candidates:
        return [Tuning() for _ in runs]
    train = work.dataset.train
    nets, places = [], []
    for position, run in enumerate(runs):
        rows = work.rows(run)[0]
        rows = np.arange(len(train.y)) if rows is None else rows
        for held in equal_folds(train.y[rows], usable_folds(run, train.y[rows]), run.seed):
            for number, candidate in enumerate(candidates):
                settings = run.settings | candidate | {"eval_every": 0}
                nets.append(Net(settings, run.seed, np.delete(rows, held), rows[held]))
                places.append((position, number))
    scores: list[list[list[float | None]]] = [[[] for _ in candidates] for _ in runs]
    seconds = [0.0] * len(runs)
    # The job's memory was planned for its own stack, but a small net takes next to none.
    width = max(len(runs), _SMALL_NETS_TOGETHER if runs[0].settings["network"] in ("lenet", "mlp") else 1)
    for index, result, spent in train_nets(nets, train, work, width=width, stage="tuning"):
        position, number = places[index]
        scores[position][number].append(result.metrics["accuracy"])
        seconds[position] += spent
    tunings = []
    for by_candidate, spent in zip(scores, seconds, strict=True):
        accuracies = [_mean(folds) for folds in by_candidate]
        best = int(np.argmax([-1 if accuracy is None else accuracy for accuracy in accuracies]))
        tunings.append(Tuning(candidates[best], accuracies, spent))
    return tunings


def equal_folds(y: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    """Stratified folds of one size, so that their nets can share a stack. Spare rows are in none."""
    shuffled = np.random.default_rng(seed).permutation(len(y))[: len(y) - len(y) % count]
    by_class = shuffled[np.argsort(y[shuffled], kind="stable")]
    return [np.sort(by_class[fold::count]) for fold in range(count)]


def _mean(accuracies: list[float | None]) -> float | None:
    known = [accuracy for accuracy in accuracies if accuracy is not None]
    # Rounded, so that equal counts of correct rows tie.
    return round(sum(known) / len(known), 9) if len(known) == len(accuracies) else None
