"""Probabilities from any classifier's scores: a softmax whose temperature is fitted on validation rows.

One temperature keeps the order of the classes, so the most probable class is always the prediction.
"""

import numpy as np

from marginlab.methods.work import ScoreKind

# A forest gives a class that no tree chose exactly 0, which no temperature could raise.
_LEAST_VOTE = 1e-3


def fit_temperature(scores: np.ndarray, kind: ScoreKind, y: np.ndarray, *, balanced: bool) -> float:
    """The one with the least log loss. With `balanced`, each class counts alike."""
    from scipy.optimize import minimize_scalar
    from scipy.special import logsumexp

    logits = _logits(scores, kind)
    weights = 1 / np.bincount(y)[y] if balanced else None
    # As in Platt's scaling, n rows without an error justify a confidence of (n + 1) / (n + 2), and not of 1.
    doubt, n_classes = 1 / (len(y) + 2), logits.shape[1]
    true = logits[np.arange(len(y)), y]
    target = (1 - doubt) * true + doubt * (logits.sum(axis=1) - true) / (n_classes - 1)

    def log_loss(log_temperature: float) -> float:
        temperature = np.exp(log_temperature)
        return np.average(logsumexp(logits / temperature, axis=1) - target / temperature, weights=weights)

    spread = np.log(logits.std() or 1)
    return float(np.exp(minimize_scalar(log_loss, bounds=(spread - 8, spread + 8), method="bounded").x))


def probabilities(scores: np.ndarray, kind: ScoreKind, temperature: float) -> np.ndarray:
    odds = np.exp(_logits(scores, kind) / temperature)
    return odds / odds.sum(axis=1, keepdims=True)


def _logits(scores: np.ndarray, kind: ScoreKind) -> np.ndarray:
    """The largest in each row is 0."""
    logits = np.asarray(scores, np.float64)
    if kind == "probabilities":
        logits = np.log(logits + _LEAST_VOTE)
    return logits - logits.max(axis=1, keepdims=True)
