"""Reports an accuracy with its confidence interval, each class's recall, and warnings if it is misleading."""

from collections.abc import Iterator, Sequence

import numpy as np

from marginlab._wilson import Z, wilson_interval
from marginlab._words import count_of
from marginlab.readers.request import listing, quote

_MOST_LINES = 30
# A class is rare if it has at most this fraction of the largest class's rows.
_RARE, _FEWEST_ROWS_TO_JUDGE = 0.25, 3


def describe_accuracy(
    predicted: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None, in_order: bool = False
) -> str:
    hits = predicted == y
    low, high = accuracy_interval(hits, groups, in_order)
    counted = "" if groups is None else f", counting {count_of(len(np.unique(groups)), 'group')}"
    return (
        f"{hits.mean():.1%} of {len(y):,} rows (95% interval {low:.1%} to {high:.1%}{counted}; "
        f"the largest class holds {np.bincount(y).max() / len(y):.1%})"
    )


def accuracy_interval(
    hits: np.ndarray, groups: np.ndarray | None = None, in_order: bool = False
) -> tuple[float, float]:
    """Return the accuracy's 95% Wilson interval, which stays valid for few rows and near 100%.

    Rows in groups count as their effective sample size, which is the number of independent rows that would be
    as precise (Korn and Graubard, 1998).
    """
    accuracy, sample_size = float(hits.mean()), float(len(hits))
    if groups is not None:
        from scipy.special import stdtrit

        groups = np.unique(groups, return_inverse=True)[1]
        if (n_groups := int(groups.max()) + 1) < 2:
            return 0.0, 1.0
        sums = np.bincount(groups, hits - accuracy)
        # Adjacent periods of a series are correlated, so their covariance adds to the variance.
        covariance = max(0.0, 2 * float(sums[1:] @ sums[:-1])) if in_order else 0
        variance = (sums @ sums + covariance) * n_groups / (n_groups - 1) / sample_size**2
        sample_size = min(sample_size, accuracy * (1 - accuracy) / variance) if variance > 1e-12 else n_groups
        sample_size *= (Z / stdtrit(n_groups - 1, 0.975)) ** 2
    low, high = wilson_interval(accuracy, max(1, round(sample_size)))
    return min(low, accuracy), max(high, accuracy)


def describe_classes(predicted: np.ndarray, y: np.ndarray, classes: Sequence[str]) -> list[str]:
    """Return lines with the balanced accuracy and each class's recall, or only the lowest of many recalls."""
    correct, rows = _class_counts(predicted, y, len(classes))
    if not len(shown := np.flatnonzero(rows)):
        return []
    recalls = correct / np.maximum(rows, 1)
    heading = f"Balanced accuracy: {recalls[shown].mean():.1%}, the mean of each class's recall"
    if len(shown) > _MOST_LINES:
        heading += f". The lowest {_MOST_LINES} of {len(shown):,}"
        shown = shown[np.argsort(recalls[shown], kind="stable")[:_MOST_LINES]]
    names = [quote(classes[index]) for index in shown.tolist()]
    width = max(map(len, names))
    lines = (
        f"  {name:<{width}}  {recalls[index]:>6.1%}  ({correct[index]:,} of {rows[index]:,})"
        for name, index in zip(names, shown, strict=True)
    )
    return [f"{heading}:", *lines]


def doubts(
    predicted: np.ndarray, y: np.ndarray, classes: Sequence[str], *, balanced: bool, ranks_well: bool = False
) -> Iterator[str]:
    """Yield a warning if the model is no better than the majority class, or misses most rows of a rare class.

    With `balanced`, the first is judged by the balanced accuracy, which such a model aims at. `ranks_well`
    says that the probabilities beat chance, so that another threshold may help.
    """
    correct, rows = _class_counts(predicted, y, len(classes))
    present, largest = rows > 0, int(rows.argmax())
    if present.sum() < 2:
        return
    is_no_better = (
        np.sum(correct[present] / rows[present]) <= 1 if balanced else correct.sum() <= rows[largest]
    )
    if is_no_better and not ranks_well:
        yield f"the model does no better than always answering the largest class, {quote(classes[largest])}."
    missed = (rows >= _FEWEST_ROWS_TO_JUDGE) & (rows <= _RARE * rows[largest]) & (2 * correct < rows)
    if missed.any():
        names = listing(classes[index] for index in np.flatnonzero(missed).tolist())
        warning = (
            f"the model finds only {correct[missed].sum():,} of the {rows[missed].sum():,} held-out rows of "
            f"the rare {'classes' if missed.sum() > 1 else 'class'} {names}."
        )
        if not balanced:
            warning += " With --balanced, each class has the same weight."
        if ranks_well and len(classes) == 2:
            warning += " A lower --threshold finds more of them."
        yield warning


def _class_counts(predicted: np.ndarray, y: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's correctly predicted rows and all its rows, as counts.

    Labels that the model does not know are left out.
    """
    correct, rows = (
        np.bincount(labels, minlength=n_classes)[:n_classes] for labels in (y[predicted == y], y)
    )
    return correct, rows
