"""Probabilities from any classifier's scores: a softmax whose temperature is fitted on validation rows.

One temperature keeps the order of the classes, so the most probable class is the prediction, unless the
classes are balanced. Model files store only the temperature and the offsets, so the first two constants are
part of their format.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax, softmax

from marginlab.methods.work import ScoreKind

# A forest gives a class that no tree chose exactly 0, which no temperature could raise.
_LEAST_VOTE = 1e-3
# This share is spread over all classes. Without it, one outlier with a huge wrong score would make the
# temperature so high that every other row came out doubtful.
_ALWAYS_IN_DOUBT = 1e-4
_PRIOR = 0.25


def fit_temperature(
    scores: np.ndarray, kind: ScoreKind, y: np.ndarray, weights: np.ndarray | None = None, *, balanced: bool
) -> float:
    """The one with the least log loss. With `balanced`, each class counts alike."""
    from scipy.optimize import minimize_scalar

    logits = _logits(scores, kind)
    if balanced:
        weights = (1 if weights is None else weights) / np.bincount(y, weights)[y]
    # As in Platt's scaling, n rows without an error justify a confidence of (n + 1) / (n + 2), and not of 1.
    doubt, others = 1 / (len(y) + 2), logits.shape[1] - 1

    def log_loss(log_temperature: float) -> float:
        logs = np.log(_softmax(logits / np.exp(log_temperature)))
        true = logs[np.arange(len(y)), y]
        return -np.average((1 - doubt) * true + doubt * (logs.sum(axis=1) - true) / others, weights=weights)

    # The loss is flat towards both ends, so a coarse grid finds the valley first.
    grid = np.log(np.median(-logits.min(axis=1)) or 1) + np.arange(-8, 7)
    best = min(grid, key=log_loss)
    return float(np.exp(minimize_scalar(log_loss, bounds=(best - 1, best + 1), options={"xatol": 1e-3}).x))


def fit_offsets(
    scores: np.ndarray,
    kind: ScoreKind,
    y: np.ndarray,
    temperature: float,
    shares: np.ndarray,
    weights: np.ndarray | None = None,
) -> tuple[float, ...]:
    """What turns a balanced model's probabilities into true ones: Bayes' rule, corrected on the validation
    rows."""
    from scipy.optimize import minimize

    weights = np.ones(len(y)) if weights is None else weights / weights.mean()
    logits = _logits(scores, kind) / temperature + np.log(shares)
    counts = np.bincount(y, weights, len(shares))

    def objective(changes: np.ndarray) -> tuple[float, np.ndarray]:
        odds = softmax(logits + changes, axis=1)
        loss = -log_softmax(logits + changes, axis=1)[np.arange(len(y)), y] @ weights
        return loss + _PRIOR * changes @ changes, weights @ odds - counts + 2 * _PRIOR * changes

    return tuple(
        (np.log(shares) + minimize(objective, np.zeros(len(shares)), jac=True, method="L-BFGS-B").x).tolist()
    )


def probabilities(
    scores: np.ndarray, kind: ScoreKind, temperature: float | None, offsets: Sequence[float] = ()
) -> np.ndarray:
    """Without a temperature, the scores are probabilities already."""
    if temperature is None:
        return softmax(np.log(scores.clip(min=1e-30)) + offsets, axis=1) if offsets else scores
    logits = _logits(scores, kind) / temperature
    return _softmax(log_softmax(logits + offsets, axis=1) if offsets else logits)


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits)
    return (
        odds * ((1 - _ALWAYS_IN_DOUBT) / odds.sum(axis=1, keepdims=True)) + _ALWAYS_IN_DOUBT / odds.shape[1]
    )


def _logits(scores: np.ndarray, kind: ScoreKind) -> np.ndarray:
    """The largest in each row is 0."""
    logits = np.asarray(scores, np.float64)
    if kind == "probabilities":
        logits = np.log(logits + _LEAST_VOTE)
    return logits - logits.max(axis=1, keepdims=True)
