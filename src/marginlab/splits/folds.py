"""Folds for cross-validation."""

import warnings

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


def grouped_folds(
    y: np.ndarray, groups: np.ndarray, n_folds: int, seed: int, repeats: int = 1
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Pairs of training and validation rows, for scikit-learn's `cv`. Few groups give fewer folds."""
    from sklearn.model_selection import StratifiedGroupKFold

    n_folds = min(n_folds, len(np.unique(groups)), np.bincount(y).max())
    splitters = (
        [StratifiedGroupKFold(n_folds, shuffle=True, random_state=(seed + i) % 2**32) for i in range(repeats)]
        if n_folds > 1
        else []
    )
    # It warns of a class with fewer rows than folds, which the caller cannot help.
    with warnings.catch_warnings(action="ignore"):
        folds = [fold for splitter in splitters for fold in splitter.split(y, y, groups)]
    if not (usable := [(train, rest) for train, rest in folds if len(rest) and len(np.unique(y[train])) > 1]):
        raise InputError(
            f"the {len(y):,} training rows hold too few groups for cross-validation. Use more rows."
        )
    return usable


def equal_folds(y: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    """Stratified folds of one size, so that their nets can share a stack. Spare rows are in none."""
    shuffled = np.random.default_rng(seed).permutation(len(y))[: len(y) - len(y) % count]
    by_class = shuffled[np.argsort(y[shuffled], kind="stable")]
    return [np.sort(by_class[fold::count]) for fold in range(count)]
