"""Hold out some of a net's training rows, for a curve by which settings may be chosen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from marginlab._errors import InputError

from ._evaluate import accuracy
from ._model import TrainedNetwork
from ._random import Stream, generator

CURVES = ("validation_accuracy", "validation_log_loss")


@dataclass(frozen=True)
class ValidationMetric:
    """The score by which early stopping and a plateau judge each epoch.

    Attributes:
        name: Its curve is "validation_NAME".
        measure: Called with the net, and with the validation inputs and labels. NaN is worse than any score.
            It may be None for "accuracy" and "log_loss", which are always measured.
        higher_is_better: Its direction.
    """

    name: str = "accuracy"
    measure: Callable[[TrainedNetwork, np.ndarray, np.ndarray], float] | None = None
    higher_is_better: bool = True

    @property
    def curve(self) -> str:
        return f"validation_{self.name}"


def hold_out(rows: np.ndarray, y: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows to train on, and those held out in proportion to the classes.

    Their numbers depend on nothing but the number of rows, so that nets can still share a stack.
    """
    count = max(1, round(share * len(rows)))
    if len(rows) - count < 2:
        raise InputError(f"validation_share {share} leaves too few of the {len(rows)} rows to train on")
    order = generator(seed, Stream.VALIDATION).permutation(len(rows))
    order = order[np.argsort(y[rows[order]], kind="stable")]
    held = np.sort(order[((np.arange(count) + 0.5) * len(rows) / count).astype(int)])
    return np.delete(rows, held), rows[held]


def measure(
    model: TrainedNetwork | None, X: np.ndarray, y: np.ndarray, metric: ValidationMetric
) -> dict[str, float | None]:
    """One point of each curve, which is None for a net that has diverged."""
    point: dict[str, float | None] = dict.fromkeys((*CURVES, metric.curve))
    if model is None or not np.isfinite(scores := model.scores(X)).all():
        return point
    log_loss = F.cross_entropy(torch.from_numpy(scores).double(), torch.from_numpy(y)).item()
    point |= zip(CURVES, (accuracy(scores, y), log_loss), strict=True)
    if metric.measure and metric.curve not in CURVES and np.isfinite(value := metric.measure(model, X, y)):
        point[metric.curve] = float(value)
    return point


def best_epoch(curves: Mapping[str, list[float | None]], metric: ValidationMetric) -> int:
    """Its index. Few rows often tie on a metric, and their log loss then decides."""
    sign = 1 if metric.higher_is_better else -1
    merits = [
        (-np.inf if value is None else sign * value, -np.inf if loss is None else -loss)
        for value, loss in zip(curves[metric.curve], curves["validation_log_loss"], strict=True)
    ]
    return merits.index(max(merits))
