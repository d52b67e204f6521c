"""Gives sparse (LIBSVM) rows the training set's number of features, and checks later files against it."""

from typing import Any

import numpy as np

from marginlab.features.drift import FEWEST_ROWS
from marginlab.readers.libsvm.source import SparseRows
from marginlab.readers.schema import SparseLayout

# float32 holds every integer up to this one exactly.
_LAST_EXACT = 2**24
_SAMPLE_ROWS, _NEARLY_ALL, _MOST_COMMON = 1_000, 0.9, 100


def learn(rows: SparseRows, y: np.ndarray | None) -> SparseLayout:
    """Record the number of features, the index base, and some features that nearly every row has."""
    _warn_of_lost_precision(rows)
    features, counts = np.unique(rows.X[:: len(rows) // _SAMPLE_ROWS + 1].indices, return_counts=True)
    common = features[counts > _NEARLY_ALL * len(range(0, len(rows), len(rows) // _SAMPLE_ROWS + 1))]
    return SparseLayout(rows.X.shape[1], rows.index_base, common=tuple(common[:_MOST_COMMON].tolist()))


def encode(rows: SparseRows, layout: SparseLayout) -> Any:
    if rows.request.like and len(rows) >= FEWEST_ROWS:
        _check_later(rows, layout)
    X = rows.X.copy() if rows.X.shape[1] != layout.n_features else rows.X
    if X.shape[1] > layout.n_features:
        last = layout.n_features - 1 + layout.index_base
        rows.request.warn(f"features above index {last} are dropped, since the training set has none.")
    X.resize((X.shape[0], layout.n_features))
    return X


def _check_later(rows: SparseRows, layout: SparseLayout) -> None:
    """Report a later file whose indices seem to start at 1, not 0, or that lacks a common feature."""
    indices = rows.X.indices
    if layout.index_base == 0 and len(indices) and indices.min() > 0 and indices.max() == layout.n_features:
        rows.request.doubt(
            "its indices seem to count from 1, and the training set's count from 0. Write them alike."
        )
    counts = np.bincount(
        np.searchsorted(layout.common, indices[np.isin(indices, layout.common)]), minlength=len(layout.common)
    )
    if len(absent := np.flatnonzero(2 * counts < len(rows))):
        absent = absent[counts[absent].argsort(kind="stable")]
        feature = layout.common[absent[0]] + layout.index_base
        tell = rows.request.warn if counts[absent[0]] else rows.request.doubt
        tell(f"most rows lack feature {feature}, which nearly all training rows have.")


def _warn_of_lost_precision(rows: SparseRows) -> None:
    """Warn about large values whose differences float32 loses.

    A table's column would be centred on its median, but that would make sparse rows dense.
    """
    large = np.flatnonzero((rows.X.data > _LAST_EXACT) | (rows.X.data < -_LAST_EXACT))
    features, values = rows.X.indices[large], rows.X.data[large]
    for feature in np.unique(features)[:100]:
        own = values[features == feature]
        if len(own) >= 20 and own.max() / 100 - own.min() / 100 < abs(np.spacing(own[0])):
            rows.request.warn(
                f"feature {feature + rows.index_base} varies so little around {own[0]:.0f} that float32 "
                "blurs its values. Subtract that number from it."
            )


def select_features(X: Any, features: np.ndarray | None) -> Any:
    """Return the columns of a CSR matrix that the sorted `features` name, or all of `X` for None."""
    if features is None or len(features) == X.shape[1]:
        return X
    # X[:, features] would allocate an entry for every column.
    positions = np.searchsorted(features, X.indices).clip(max=len(features) - 1)
    kept = features[positions] == X.indices
    indptr = np.concatenate([[0], np.cumsum(kept)])[X.indptr]
    return type(X)((X.data[kept], positions[kept], indptr), shape=(X.shape[0], len(features)))
