"""A net's accuracy, rejections and bounds."""

from typing import Any

import numpy as np
import torch

from . import _bounds
from ._model import TrainedNetwork

Metrics = dict[str, float | None]


def accuracy(scores: np.ndarray, y: np.ndarray) -> float | None:
    """In percent; None for no points, or for scores that are not finite."""
    if len(y) == 0 or not np.isfinite(scores).all():
        return None
    return 100 * int((scores.argmax(axis=1) == y).sum()) / len(y)


def no_metrics(loss: str) -> Metrics:
    """The metrics of a diverged net: the usual names, without values."""
    rejection = ("rejection_rate", "accepted_accuracy") if loss == "mh" else ()
    return dict.fromkeys(("accuracy", "train_accuracy", *rejection, *_bounds.METRICS))


def evaluate(
    model: TrainedNetwork, loss: str, X: np.ndarray, y: np.ndarray, X_test: np.ndarray, y_test: np.ndarray
) -> tuple[Metrics, dict[str, Any]] | None:
    """The metrics and the per-class bounds, or None if the net's outputs are not finite."""
    # Only the features' norms are kept: VGG19's features of a full training set take 800 MB.
    parts = [(scores, features.square().sum(1)) for scores, features in model._outputs(X)]
    scores, norms2 = (torch.cat(part).cpu().numpy() for part in zip(*parts, strict=True))
    weight = model._network.head_weight().detach().cpu().numpy()
    test_scores = model.scores(X_test)
    if not all(np.isfinite(array).all() for array in (scores, norms2, weight, test_scores)):
        return None

    metrics = {"accuracy": accuracy(test_scores, y_test), "train_accuracy": accuracy(scores, y)}
    if loss == "mh":
        accepted = test_scores.max(axis=1) >= 0
        metrics["rejection_rate"] = 100 * int((~accepted).sum()) / len(y_test)
        metrics["accepted_accuracy"] = accuracy(test_scores[accepted], y_test[accepted])
    if not model._network.has_head:
        return metrics, {}
    means, details = _bounds.bounds(norms2, scores, y, weight, loss)
    return metrics | means, details
