"""How much each test row, or group of them, moves a run's score. That is the luck of the test set."""

from dataclasses import dataclass, replace

import numpy as np

from marginlab.study.built_in_metrics import row_losses
from marginlab.study.metrics import Unavailable, measurer
from marginlab.study.settings.output import Metric
from marginlab.study.store.scores import Scores

_BLOCKS = 30


@dataclass(frozen=True)
class Scored:
    """`parts` add up to 0. Runs on the same test rows have them in the same order."""

    value: float
    parts: np.ndarray
    rows: int


def scored(metric: Metric, stored: Scores, *, over_largest_class: bool = False) -> Scored | None:
    """With `over_largest_class`, the metric less that of always answering the largest class."""
    found = _scored(metric, stored)
    if not (found and over_largest_class):
        return found
    shares = np.bincount(stored.y_true, minlength=stored.scores.shape[1]) / found.rows
    scores = np.tile(shares.astype(np.float32), (found.rows, 1))
    guess = _scored(
        metric, replace(stored, scores=scores, predicted=scores.argmax(axis=1), kind="probabilities")
    )
    return guess and Scored(found.value - guess.value, found.parts - guess.parts, found.rows)


def _scored(metric: Metric, stored: Scores) -> Scored | None:
    y = stored.y_true
    units = np.arange(len(y)) if stored.groups is None else np.unique(stored.groups, return_inverse=True)[1]
    if not units.any() or isinstance(of_rows := measurer(metric, stored), Unavailable):
        return None
    if isinstance(value := of_rows(np.ones(len(y), bool)), Unavailable):
        return None
    if (by_row := _by_row(metric.name, stored)) is not None:
        return Scored(value, np.bincount(units, by_row), len(y))
    # No mean over rows: a jackknife, in blocks that each hold every class if they can.
    shuffled = np.random.default_rng(0).permutation(units.max() + 1)
    classes = y[np.unique(units, return_index=True)[1]]
    block = (np.argsort(shuffled[np.argsort(classes[shuffled], kind="stable")]) % _BLOCKS)[units]
    without = (of_rows(block != each) for each in range(block.max() + 1))
    values = np.array([value if isinstance(each, Unavailable) else each for each in without])
    return Scored(value, (values.mean() - values) * (len(values) - 1) / len(values), len(y))


def _by_row(name: str, stored: Scores) -> np.ndarray | None:
    y, hits = stored.y_true, 100.0 * (stored.predicted == stored.y_true)
    if name in ("accuracy", "error"):
        return (hits - hits.mean()) / len(y) * (1 if name == "accuracy" else -1)
    if name == "balanced_accuracy":
        counts = np.bincount(y)
        return (hits - np.bincount(y, hits)[y] / counts[y]) / counts[y] / np.count_nonzero(counts)
    if name == "log_loss":
        losses = row_losses(stored)
        return (losses - losses.mean()) / len(y)
    return None
