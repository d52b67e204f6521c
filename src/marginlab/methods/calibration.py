"""Probability calibration by temperature scaling: a softmax whose temperature is fitted on validation rows.

It works on any classifier's scores. A single temperature keeps the order of the classes, so the most probable
class is the predicted one. The exception is a model with balanced class weights, whose logits also get an
offset for each class.

Model files store only the temperature and the offsets, so the first two constants below are part of their
format.
"""

from collections.abc import Sequence

import numpy as np

from marginlab.methods.work import ScoreKind

# This is added to probabilities before their log is taken. A random forest gives exactly 0 to a class that
# no tree chose, and no temperature could raise that.
_LEAST_PROBABILITY = 1e-3
# This much probability is spread evenly over the classes. Without it, one outlier with a huge wrong score
# would raise the temperature so far that every other prediction became underconfident.
_UNIFORM_MASS = 1e-4
# An L2 penalty of this strength keeps the offsets near the log of the class frequencies.
_OFFSET_PENALTY = 0.25


def fit_temperature(
    scores: np.ndarray, kind: ScoreKind, y: np.ndarray, weights: np.ndarray | None = None, *, balanced: bool
) -> float:
    """Return the temperature with the lowest log loss. With `balanced`, each class has the same weight."""
    from scipy.optimize import minimize_scalar

    logits = _logits(scores, kind)
    if balanced:
        weights = (1 if weights is None else weights) / np.bincount(y, weights)[y]
    # The labels are smoothed as in Platt scaling: n rows without an error justify a confidence of
    # (n + 1) / (n + 2), and not of 1.
    smoothing, others = 1 / (len(y) + 2), logits.shape[1] - 1

    def log_loss(log_temperature: float) -> float:
        logs = np.log(_smoothed_softmax(logits / np.exp(log_temperature)))
        true = logs[np.arange(len(y)), y]
        return -np.average(
            (1 - smoothing) * true + smoothing * (logs.sum(axis=1) - true) / others, weights=weights
        )

    # The loss is flat towards both ends, so a coarse grid finds the valley first.
    grid = np.log(np.median(-logits.min(axis=1)) or 1) + np.arange(-8, 7)
    best = min(grid, key=log_loss)
    return float(np.exp(minimize_scalar(log_loss, bounds=(best - 1, best + 1), options={"xatol": 1e-3}).x))


def fit_offsets(
    scores: np.ndarray,
    kind: ScoreKind,
    y: np.ndarray,
    temperature: float,
    frequencies: np.ndarray,
    weights: np.ndarray | None = None,
) -> tuple[float, ...]:
    """Return the logit offsets that undo balanced class weights, so that the probabilities fit the real data.

    They start from the log of the class `frequencies`, as Bayes' rule says, and are then fitted on the
    validation rows.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax, softmax

    weights = np.ones(len(y)) if weights is None else weights / weights.mean()
    logits = _logits(scores, kind) / temperature + np.log(frequencies)
    counts = np.bincount(y, weights, len(frequencies))

    def objective(changes: np.ndarray) -> tuple[float, np.ndarray]:
        predicted = softmax(logits + changes, axis=1)
        loss = -log_softmax(logits + changes, axis=1)[np.arange(len(y)), y] @ weights
        return (
            loss + _OFFSET_PENALTY * changes @ changes,
            weights @ predicted - counts + 2 * _OFFSET_PENALTY * changes,
        )

    return tuple(
        (
            np.log(frequencies)
            + minimize(objective, np.zeros(len(frequencies)), jac=True, method="L-BFGS-B").x
        ).tolist()
    )


def probabilities(
    scores: np.ndarray, kind: ScoreKind, temperature: float | None, offsets: Sequence[float] = ()
) -> np.ndarray:
    """Return the calibrated probabilities. A temperature of None means that the scores are probabilities."""
    from scipy.special import log_softmax, softmax

    if temperature is None:
        return softmax(np.log(scores.clip(min=1e-30)) + offsets, axis=1) if offsets else scores
    logits = _logits(scores, kind) / temperature
    return _smoothed_softmax(log_softmax(logits + offsets, axis=1) if offsets else logits)


def _smoothed_softmax(logits: np.ndarray) -> np.ndarray:
    """Return the softmax, mixed with a little of the uniform distribution."""
    odds = np.exp(logits)
    return odds * ((1 - _UNIFORM_MASS) / odds.sum(axis=1, keepdims=True)) + _UNIFORM_MASS / odds.shape[1]


def _logits(scores: np.ndarray, kind: ScoreKind) -> np.ndarray:
    """Return the scores as logits, shifted so that the largest in each row is 0."""
    logits = np.asarray(scores, np.float64)
    if kind == "probabilities":
        logits = np.log(logits + _LEAST_PROBABILITY)
    return logits - logits.max(axis=1, keepdims=True)
