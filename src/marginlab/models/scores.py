"""An accuracy, with what it takes to judge it."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.stats import binomtest

from marginlab.readers.request import listing, quote

_MOST_LINES = 30
# A class is rare if it has at most this share of the largest one's rows.
_RARE, _FEWEST_ROWS_TO_JUDGE = 0.25, 3


def describe_accuracy(predicted: np.ndarray, y: np.ndarray) -> str:
    """With Wilson's interval, which stays sound for few rows and near 100%."""
    n, share = len(y), float(np.mean(predicted == y))
    low, high = binomtest(round(share * n), n).proportion_ci(method="wilson")
    return (
        f"{share:.1%} of {n:,} rows (95% interval {low:.1%} to {high:.1%}; "
        f"the largest class holds {np.bincount(y).max() / n:.1%})"
    )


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


def doubts(predicted: np.ndarray, y: np.ndarray, classes: Sequence[str], *, balanced: bool) -> Iterator[str]:
    """Where the accuracy hides that a model is of little use. A balanced one is judged by its own aim."""
    found, rows = _found(predicted, y, len(classes))
    present, largest = rows > 0, int(rows.argmax())
    if present.sum() < 2:
        return
    if np.sum(found[present] / rows[present]) <= 1 if balanced else found.sum() <= rows[largest]:
        yield f"the model does no better than always answering the largest class, {quote(classes[largest])}."
    missed = (rows >= _FEWEST_ROWS_TO_JUDGE) & (rows <= _RARE * rows[largest]) & (2 * found < rows)
    if missed.any():
        names = listing(classes[index] for index in np.flatnonzero(missed).tolist())
        yield (
            f"the model finds only {found[missed].sum():,} of the {rows[missed].sum():,} held-out rows of "
            f"the rare class{'es' * bool(missed.sum() > 1)} {names}."
            + ("" if balanced else " With --balanced, each class has the same weight.")
        )


def _found(predicted: np.ndarray, y: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """For each class, the rows that were found and all its rows. A file may have other labels too."""
    found, rows = (np.bincount(labels, minlength=n_classes)[:n_classes] for labels in (y[predicted == y], y))
    return found, rows
