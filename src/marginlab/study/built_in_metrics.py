"""The formulas of the built-in metrics.

A jackknife needs a metric on many subsets of the same rows. So each function here does the work on single
rows once, and returns the metric as a function of a mask of the rows to count.
"""

import math
from collections.abc import Callable

import numpy as np

from marginlab.study.store.scores import Scores

CALIBRATION_BINS = 15

OfRows = Callable[[np.ndarray], float]


def probabilities(stored: Scores) -> np.ndarray | None:
    """Return the class probabilities, or None for margins, which no fixed formula turns into them."""
    return (
        stored.softmax
        if stored.kind == "logits"
        else stored.scores
        if stored.kind == "probabilities"
        else None
    )


def confidence_bins(stored: Scores) -> np.ndarray:
    """Return each bin's number of rows, their summed confidence in the top class, and how many are right."""
    bins, confidence, right = _confidence(stored)
    return np.array([np.bincount(bins, each, CALIBRATION_BINS) for each in (None, confidence, right)])


def row_losses(stored: Scores) -> np.ndarray:
    """Return each row's log loss, with the probabilities clipped as scikit-learn clips them in float64."""
    shares, least = np.asarray(probabilities(stored), np.float64), np.finfo(np.float64).eps
    true = shares[np.arange(len(shares)), stored.y_true] / shares.sum(axis=1)
    return -np.log(true.clip(least, 1 - least))


def _mean_of(values: np.ndarray) -> OfRows:
    return lambda kept: values[kept].mean()


def _balanced_accuracy(stored: Scores) -> OfRows:
    def of_rows(kept: np.ndarray) -> float:
        rows, correct, _ = _class_counts(stored, kept)
        return np.mean(correct[rows > 0] / rows[rows > 0])

    return of_rows


def _f1_macro(stored: Scores) -> OfRows:
    def of_rows(kept: np.ndarray) -> float:
        rows, correct, predicted = _class_counts(stored, kept)
        total = rows + predicted
        return np.mean(2 * correct[total > 0] / total[total > 0])

    return of_rows


def _class_counts(stored: Scores, kept: np.ndarray) -> list[np.ndarray]:
    """Count each class's true rows, its correctly predicted rows, and the rows predicted to be of it."""
    y, predicted = stored.y_true[kept], stored.predicted[kept]
    return [np.bincount(each, minlength=stored.scores.shape[1]) for each in (y, y[y == predicted], predicted)]


def _roc_auc(stored: Scores) -> OfRows:
    """Average the one-vs-rest AUC over the test rows' classes. It needs only a ranking, so margins do."""
    y, shares = stored.y_true, probabilities(stored)
    # A class that was absent from training may score minus infinity.
    raw = np.nan_to_num(stored.scores).astype(np.float64)
    if raw.shape[1] == 2:
        aucs = [_auc(y == 1, raw[:, 1] if stored.kind == "probabilities" else raw[:, 1] - raw[:, 0])]
    else:
        aucs = [_auc(y == label, (raw if shares is None else shares)[:, label]) for label in np.unique(y)]

    def of_rows(kept: np.ndarray) -> float:
        defined = [value for auc in aucs if not math.isnan(value := auc(kept))]
        return float(np.mean(defined)) if defined else math.nan

    return of_rows


def _auc(is_positive: np.ndarray, scores: np.ndarray) -> OfRows:
    """The share of the pairs of a positive and a negative row that are in order. A tie counts half."""
    order = scores.argsort()
    positives, negatives = order[is_positive[order]], order[~is_positive[order]]
    below, up_to = (scores[negatives].searchsorted(scores[positives], side) for side in ("left", "right"))

    def of_rows(kept: np.ndarray) -> float:
        counts, counted = np.append(0, kept[negatives].cumsum()), kept[positives]
        pairs = counts[-1] * np.count_nonzero(counted)
        return (counts[below] + counts[up_to])[counted].sum() / 2 / pairs if pairs else math.nan

    return of_rows


def _confidence(stored: Scores) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's bin, its confidence in the top class, and whether that class is right."""
    shares = probabilities(stored)
    assert shares is not None
    top = shares.argmax(axis=1)
    confidence = shares[np.arange(len(top)), top].astype(np.float64)
    bins = np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], confidence)
    return bins, confidence, top == stored.y_true


def _calibration_error(stored: Scores) -> OfRows:
    """The expected calibration error (ECE) of the top class, in bins of equal width."""
    bins, confidence, right = _confidence(stored)
    excess = confidence - right
    return lambda kept: np.abs(np.bincount(bins, excess * kept)).sum() / np.count_nonzero(kept)


BUILT_IN: dict[str, Callable[[Scores], OfRows]] = {
    "accuracy": lambda stored: _mean_of(stored.predicted == stored.y_true),
    "error": lambda stored: _mean_of(stored.predicted != stored.y_true),
    "balanced_accuracy": _balanced_accuracy,
    "f1_macro": _f1_macro,
    "roc_auc": _roc_auc,
    "log_loss": lambda stored: _mean_of(row_losses(stored)),
    "ece": _calibration_error,
}
