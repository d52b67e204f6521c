"""Which candidate of a hyperparameter search wins, for every family of methods."""

import numpy as np
from numpy.typing import ArrayLike


def mean_scores(by_fold: ArrayLike) -> list[float | None]:
    """For a table of candidates × folds, in which NaN marks a candidate that could not be scored.

    Such a candidate has no mean. A fold that no candidate can be scored on says nothing, and is left out.
    """
    scores = np.asarray(by_fold, float)
    scores = scores[:, ~np.isnan(scores).all(axis=0)]
    return [float(row.mean()) if row.size and not np.isnan(row).any() else None for row in scores]


def best_candidate(means: list[float | None]) -> int:
    """The first listed wins a tie. One without a mean wins only if none has one."""
    return int(np.argmax([-np.inf if mean is None else mean for mean in means]))
