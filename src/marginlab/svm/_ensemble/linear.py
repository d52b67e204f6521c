"""One plane for each class, by penalised softmax regression. On ramps it is a sum of one curve for each
column.

Where labels are noisy, this smooth loss wastes less of the data than a margin does.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize

from marginlab.svm._layout import Floats

_MOST_ROWS, _STEPS = 20_000, 12
_PENALTIES = 2.0 ** np.arange(-4, 9)


class Regression:
    """Of centred rows. It searches along their principal axes, where a few steps suffice."""

    def __init__(self, rows: Floats, target: NDArray[np.int32], weight: Floats) -> None:
        sample = slice(None, None, -(-len(rows) // _MOST_ROWS))
        self._one_hot = np.eye(target.max() + 1, dtype=np.float32)[target]
        self._weight = weight[:, None]
        spreads, self._turn = linalg.eigh(rows[sample].T @ rows[sample], driver="evd")
        self._spreads = spreads.clip(min=0)[:, None] / len(rows[sample])
        self._rows = rows
        self.penalty = self._best_penalty(sample)

    def _best_penalty(self, sample: slice) -> float:
        """By generalised cross-validation of least squares, which needs no training."""
        wanted = self._one_hot[sample] - self._one_hot[sample].mean(axis=0)
        explained = ((self._turn.T @ (self._rows[sample].T @ wanted)) ** 2).sum(axis=1, keepdims=True)
        spreads, total = self._spreads * len(wanted), float((wanted**2).sum())
        curvature = total / wanted.size
        ridged = spreads + _PENALTIES / curvature
        left = total - (explained * (2 - spreads / ridged) / ridged).sum(axis=0)
        return float(_PENALTIES[np.argmin(left / (1 - (spreads / ridged).sum(axis=0) / len(wanted)) ** 2)])

    def planes(self, rows: NDArray[np.intp] | slice) -> Floats:
        """A column for each class, with its intercept last."""
        X, one_hot, weight = self._rows[rows], self._one_hot[rows].T, self._weight[rows].T
        shares = (one_hot * weight).sum(axis=1, keepdims=True) / weight.sum()
        curvature = len(X) * shares * (1 - shares) / 2
        step = 1 / np.sqrt(np.hstack([curvature * self._spreads.T + self.penalty, curvature]))

        def objective(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            planes = (point.reshape(step.shape) * step).astype(np.float32)
            w = planes[:, :-1]
            logits = w @ self._turn.T @ X.T + planes[:, -1:]
            logits -= logits.max(axis=0)
            total = (odds := np.exp(logits.clip(min=-30))).sum(axis=0)
            errors = (odds / total - one_hot) * weight
            loss = (weight * (np.log(total) - (one_hot * logits).sum(axis=0))).sum(dtype=np.float64)
            slope = np.hstack([errors @ X @ self._turn + self.penalty * w, errors.sum(axis=1, keepdims=True)])
            return loss + self.penalty / 2 * (w * w).sum(), (slope * step).ravel().astype(np.float64)

        start = np.hstack([np.zeros((len(shares), X.shape[1])), np.log(shares)]) / step
        found = optimize.minimize(
            objective, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": _STEPS, "ftol": 1e-3}
        )
        planes = (found.x.reshape(step.shape) * step).T
        return np.vstack([self._turn @ planes[:-1], planes[-1]]).astype(np.float32)
