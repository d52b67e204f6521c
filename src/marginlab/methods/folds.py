"""The rows that a tuning holds out."""

import numpy as np

from marginlab._errors import InputError


def can_cross_validate(y: np.ndarray) -> bool:
    """A class of one row is absent from one fold's training rows, so two others are needed."""
    return bool(np.sort(np.bincount(y, minlength=2))[-2] >= 2)


def usable_folds(method: str, asked: int, y: np.ndarray) -> int:
    """The folds asked for, or as many as a very small training set allows."""
    if not can_cross_validate(y):
        raise InputError(
            f"{method} cannot be tuned on these {len(y)} rows: cross-validation needs two classes with "
            "at least two rows each. Train on more rows."
        )
    return min(asked, int(np.bincount(y).max()))
