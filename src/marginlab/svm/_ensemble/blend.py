"""The members' weights: a softmax regression on their out-of-fold scores, which also calibrates the sum."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from marginlab.svm._layout import Floats

Doubles = NDArray[np.float64]

# Penalties, in nats over all rows: on uneven shares, on the weights' squares, and on the offsets' squares.
_UNEVEN, _LARGE, _OFFSET = 3.0, 0.01, 0.5


@dataclass(frozen=True)
class Blend:
    weights: Doubles  # per member, never negative: what its scores are multiplied by
    offsets: Doubles  # per class
    loss: float  # the mean log loss
    error: float

    @property
    def shares(self) -> Doubles:
        return self.weights / self.weights.sum()


def blend(scores: list[Floats], target: NDArray[np.int32], weight: Floats) -> Blend:
    """From each member's scores of the same held-out rows, classes by rows and on one scale."""
    (n_classes, n_rows), n_members = scores[0].shape, len(scores)
    if not n_rows:
        even = np.full(n_members, 1 / n_members)
        return Blend(even, np.zeros(n_classes), np.nan, np.nan)
    flat = np.array([(each - each.mean(axis=0)).ravel() for each in scores], np.float64)
    # As in Platt's scaling, the targets stop short of certainty by about one row's worth.
    doubt = 1 / (n_rows + 2)
    wanted = np.full((n_classes, n_rows), doubt / n_classes)
    wanted[target, np.arange(n_rows)] += 1 - doubt
    wanted *= weight
    wanted_by_member, wanted_by_class = flat @ wanted.ravel(), wanted.sum(axis=1)

    def logits(point: Doubles) -> Doubles:
        return (point[:n_members] @ flat).reshape(n_classes, n_rows) + point[n_members:, None]

    def objective(point: Doubles) -> tuple[float, Doubles]:
        w, offsets, odds = point[:n_members], point[n_members:], logits(point)
        top = odds.max(axis=0)
        odds = np.exp((odds - top).clip(min=-60).astype(np.float32))
        total = odds.sum(axis=0, dtype=np.float64)
        expected = odds * (weight / total)
        loss = weight @ (np.log(total) + top) - w @ wanted_by_member - offsets @ wanted_by_class
        uneven = w @ w / w.sum() ** 2
        penalty = _UNEVEN * uneven + _LARGE * w @ w + _OFFSET * offsets @ offsets
        by_member = 2 * _UNEVEN * (w / w.sum() - uneven) / w.sum() + 2 * _LARGE * w - wanted_by_member
        by_class = expected.sum(axis=1) - wanted_by_class + 2 * _OFFSET * offsets
        return loss + penalty, np.concatenate([flat @ expected.ravel() + by_member, by_class])

    found = optimize.minimize(
        objective,
        np.concatenate([np.full(n_members, 3 / n_members), np.zeros(n_classes)]),
        jac=True,
        method="L-BFGS-B",
        bounds=[(1e-6, None)] * n_members + [(None, None)] * n_classes,
        options={"maxiter": 50, "ftol": 1e-4 if n_members == 1 else 1e-5},
    )
    w, error = found.x[:n_members], np.average(logits(found.x).argmax(axis=0) != target, weights=weight)
    return Blend(w, found.x[n_members:], found.fun / weight.sum(), float(error))
