"""How well a net tells inputs of its own classes from inputs of none."""

import numpy as np
from scipy.special import logsumexp
from sklearn.metrics import roc_auc_score

# Each threshold is set to reject this share of the true test inputs, the usual point of comparison.
FALSE_ALARMS = 0.05


def outlier_metrics(scores: np.ndarray, outlier_scores: np.ndarray, loss: str) -> dict[str, float]:
    """In percent, for two measures of confidence: the best score, and the largest softmax probability."""
    metrics = {}
    for name, confidence in (("score", _best_score), ("softmax", _softmax_odds)):
        inside, outside = confidence(scores), confidence(outlier_scores)
        metrics[f"outlier_auroc_{name}"] = 100 * _auroc(inside, outside)
        caught = outside < np.quantile(inside, FALSE_ALARMS)
        metrics[f"outliers_rejected_{name}"] = 100 * float(caught.mean())
    if loss == "mh":
        metrics["outliers_rejected_below_zero"] = 100 * float(np.mean(_best_score(outlier_scores) < 0))
    return metrics


def _best_score(scores: np.ndarray) -> np.ndarray:
    return scores.max(axis=1)


def _softmax_odds(scores: np.ndarray) -> np.ndarray:
    """ln(p/(1 − p)) ranks inputs as p does, but does not round a confident net's to one value."""
    ordered = np.sort(scores.astype(np.float64), axis=1)
    return ordered[:, -1] - logsumexp(ordered[:, :-1], axis=1)


def _auroc(inside: np.ndarray, outside: np.ndarray) -> float:
    is_inside = np.arange(len(inside) + len(outside)) < len(inside)
    return float(roc_auc_score(is_inside, np.concatenate([inside, outside])))
