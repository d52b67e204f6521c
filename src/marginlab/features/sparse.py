"""Sparse rows, at the training set's width."""

from typing import Any

import numpy as np

from marginlab.readers.libsvm.source import SparseRows
from marginlab.readers.schema import SparseLayout

_LAST_EXACT = 2**24


def learn(rows: SparseRows, y: np.ndarray | None) -> SparseLayout:
    _warn_of_blurred_values(rows)
    return SparseLayout(rows.X.shape[1], rows.index_base)


def encode(rows: SparseRows, layout: SparseLayout) -> Any:
    X = rows.X.copy() if rows.X.shape[1] != layout.n_features else rows.X
    if X.shape[1] > layout.n_features:
        last = layout.n_features - 1 + layout.index_base
        rows.request.warn(f"features above index {last} are dropped, since the training set has none.")
    X.resize((X.shape[0], layout.n_features))
    return X


def _warn_of_blurred_values(rows: SparseRows) -> None:
    """Sparse rows cannot be measured from a median, as a table's are, without filling them."""
    large = np.flatnonzero((rows.X.data > _LAST_EXACT) | (rows.X.data < -_LAST_EXACT))
    features, values = rows.X.indices[large], rows.X.data[large]
    for feature in np.unique(features)[:100]:
        own = values[features == feature]
        if len(own) >= 20 and own.max() / 100 - own.min() / 100 < abs(np.spacing(own[0])):
            rows.request.warn(
                f"feature {feature + rows.index_base} varies so little around {own[0]:.0f} that float32 "
                "blurs its values. Subtract that number from it."
            )
