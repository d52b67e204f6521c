"""The columns that a sparse matrix uses. A plane's weight for any other stays 0, so none is stored."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from marginlab.readers.libsvm.stored_rows import StoredRows, in_memory
from marginlab.svm._rows import Matrix, is_dense

Columns = NDArray[np.int64]  # ascending column numbers

# Up to this width, unused columns cost less than renumbering does.
_NARROW = 1_024


def used_columns(X: Matrix) -> Columns:
    """The columns in which a sparse matrix stores anything; the first, if it stores nothing."""
    if X.shape[1] > X.nnz:
        return np.unique(X.indices[: X.nnz] if X.nnz else [0]).astype(np.int64)
    used = np.zeros(X.shape[1], bool)
    used[X.indices[: X.nnz]] = True
    return np.flatnonzero(used)


def worth_narrowing(used: Columns, n_features: int) -> Columns | None:
    """`used`, or None for all columns if that would save little."""
    return used if n_features > max(_NARROW, 2 * len(used)) else None


def columns_to_keep(X: Matrix) -> Columns | None:
    return None if is_dense(X) or isinstance(X, StoredRows) else worth_narrowing(used_columns(X), X.shape[1])


def narrowed(X: Matrix, columns: Columns | None) -> Matrix:
    """X[:, columns], unless X is that already. SciPy's own indexing takes memory for every column."""
    if columns is None or X.shape[1] == len(columns):
        return X
    if not sparse.issparse(X := in_memory(X)):
        return X.take(columns, axis=1)
    indices = X.indices[: X.nnz]
    places = columns[:-1].searchsorted(indices)
    kept = np.flatnonzero(columns[places] == indices)
    parts = X.data[kept], places[kept].astype(np.int32), kept.searchsorted(X.indptr)
    return sparse.csr_array(parts, shape=(X.shape[0], len(columns)))
