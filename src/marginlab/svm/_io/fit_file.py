"""Fitting one of the classifiers on a LIBSVM file."""

import os
from typing import TypeVar

from marginlab.svm._base import Machine
from marginlab.svm._io.long_files import BLOCK_BYTES, train_on_file
from marginlab.svm._many import require_machine

M = TypeVar("M", bound=Machine)


def fit_file(
    estimator: M,
    path: str | os.PathLike[str],
    *,
    min_features: int = 0,
    index_base: int | None = None,
    block_bytes: int = BLOCK_BYTES,
) -> M:
    """Fit the estimator on a LIBSVM file, plain or compressed, in memory that does not grow with its length.

    The file is parsed once. If its rows take less than `block_bytes`, the model is that of `estimator.fit`.
    Otherwise they go to a temporary file (see TMPDIR), and each epoch trains on blocks of that size drawn
    from all over it. `min_features` is the least width of the model. Indices count from `index_base`, or
    else from 0 if the file uses 0, and otherwise from 1; the estimator records that as `index_base_`.
    """
    settings = require_machine(estimator)._cpu_settings("fit_file")
    model, estimator.index_base_ = train_on_file(
        path, settings, estimator._seed(), estimator.class_weight, min_features, index_base, block_bytes
    )
    estimator.__dict__.pop("feature_names_in_", None)
    estimator._adopt(model)
    return estimator
