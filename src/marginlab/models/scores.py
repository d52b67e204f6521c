"""An accuracy, with what it takes to judge it."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import stats

from marginlab._words import count_of
from marginlab.readers.request import listing, quote

_MOST_LINES = 30
# A class is rare if it has at most this share of the largest one's rows.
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
    """Wilson's interval, which stays sound for few rows and near 100%.

    Rows in groups count as the number of independent rows that would be as precise (Korn and Graubard, 1998).
    """
    share, count = float(hits.mean()), float(len(hits))
    if groups is not None:
        groups = np.unique(groups, return_inverse=True)[1]
        if (units := int(groups.max()) + 1) < 2:
            return 0.0, 1.0
        sums = np.bincount(groups, hits - share)
        # Neighbouring stretches of time are alike too.
        shared = max(0.0, 2 * float(sums[1:] @ sums[:-1])) if in_order else 0
        variance = (sums @ sums + shared) * units / (units - 1) / count**2
        count = min(count, share * (1 - share) / variance) if variance > 1e-12 else units
        count *= (stats.norm.ppf(0.975) / stats.t.ppf(0.975, units - 1)) ** 2
    trials = max(1, round(count))
    low, high = stats.binomtest(round(share * trials), trials).proportion_ci(method="wilson")
    return min(low, share), max(high, share)


def describe_classes(predicted: np.ndarray, y: np.ndarray, classes: Sequence[str]) -> list[str]:
    """The balanced accuracy, and a line for the recall of each class. Of very many, only the lowest."""
    found, rows = _found(predicted, y, len(classes))
    if not len(shown := np.flatnonzero(rows)):
        return []
    recalls = found / np.maximum(rows, 1)
    heading = f"Balanced accuracy: {recalls[shown].mean():.1%}, the mean of each class's recall"
    if len(shown) > _MOST_LINES:
        heading += f". The lowest {_MOST_LINES} of {len(shown):,}"
        shown = shown[np.argsort(recalls[shown], kind="stable")[:_MOST_LINES]]
    names = [quote(classes[index]) for index in shown.tolist()]
    width = max(map(len, names))
    lines = (
        f"  {name:<{width}}  {recalls[index]:>6.1%}  ({found[index]:,} of {rows[index]:,})"
        for name, index in zip(names, shown, strict=True)
    )
    return [f"{heading}:", *lines]


def doubts(
    predicted: np.ndarray, y: np.ndarray, classes: Sequence[str], *, balanced: bool, ranks_well: bool = False
) -> Iterator[str]:
    """Where the accuracy hides that a model is of little use. A balanced one is judged by its own aim."""
    found, rows = _found(predicted, y, len(classes))
    present, largest = rows > 0, int(rows.argmax())
    if present.sum() < 2:
        return
    is_no_better = np.sum(found[present] / rows[present]) <= 1 if balanced else found.sum() <= rows[largest]
    if is_no_better and not ranks_well:
        yield f"the model does no better than always answering the largest class, {quote(classes[largest])}."
    missed = (rows >= _FEWEST_ROWS_TO_JUDGE) & (rows <= _RARE * rows[largest]) & (2 * found < rows)
    if missed.any():
        names = listing(classes[index] for index in np.flatnonzero(missed).tolist())
        yield (
            f"the model finds only {found[missed].sum():,} of the {rows[missed].sum():,} held-out rows of "
            f"the rare class{'es' * bool(missed.sum() > 1)} {names}."
            + ("" if balanced else " With --balanced, each class has the same weight.")
            + " A lower --threshold finds more of them." * (ranks_well and len(classes) == 2)
        )


def _found(predicted: np.ndarray, y: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """For each class, the rows that were found and all its rows. A file may have other labels too."""
    found, rows = (np.bincount(labels, minlength=n_classes)[:n_classes] for labels in (y[predicted == y], y))
    return found, rows
