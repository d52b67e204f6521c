"""Data sets from the LIBSVM collection."""

from pathlib import Path
from typing import Any

import numpy as np

from marginlab._errors import InputError
from marginlab.readers.dataset import Dataset, Part

_ROUND_DIGITS = (0, 3, 6, 8, 9)


def libsvm_pair(train_file: Path, test_file: Path) -> Dataset:
    train = _labelled(train_file)
    test = _labelled(test_file, index_base=train.index_base)
    # Either file may never use the last features.
    width = max(train.X.shape[1], test.X.shape[1])
    classes = np.unique(np.concatenate([train.y, test.y]))
    dense = train.X.nnz > 0.25 * train.X.shape[0] * width
    train_part, test_part = (
        Part(_widen(part.X, width, dense), np.searchsorted(classes, part.y)) for part in (train, test)
    )
    return Dataset(train_part, test_part)


def mnist8m(file: Path) -> Dataset:
    """Round digits against the rest. With no test file, the last 100,000 rows of 8,100,000 serve."""
    rows = _labelled(file, n_features=784)
    y = np.isin(rows.y, _ROUND_DIGITS).astype(np.int64)
    train = len(y) - len(y) // 81
    if train == len(y):
        raise InputError(f"{file} has only {len(y)} rows, too few to hold one in 81 out.")
    return Dataset(Part(rows.X[:train], y[:train]), Part(rows.X[train:], y[train:]))


def _labelled(file: Path, **options: int) -> Any:
    from marginlab.readers.libsvm_rows import read_libsvm

    rows = read_libsvm(file, **options)
    if rows.y is None:
        raise InputError(f"{file} has no labels.")
    return rows


def _widen(X: Any, width: int, dense: bool) -> Any:
    X = X.astype(np.float32, copy=False)
    X.resize((X.shape[0], width))
    return X.toarray() if dense else X
