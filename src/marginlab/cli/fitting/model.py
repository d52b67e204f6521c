"""A trained classifier, with all that is needed to read new data for it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from marginlab.methods.work import Classifier
from marginlab.readers.request import Request
from marginlab.readers.schema import Schema


@dataclass(frozen=True)
class Model:
    """`features` are the columns of sparse data that the classifier sees; None for dense data."""

    method: str
    schema: Schema
    features: np.ndarray | None
    classifier: Classifier

    def scores(self, X: Any, request: Request) -> np.ndarray:
        """A column for each of the schema's classes. The largest in a row is the prediction."""
        try:
            scores = self.classifier.scores(select_features(X, self.features))
        except ValueError as error:
            raise request.error(str(error)) from None
        if not np.isfinite(scores).all():
            raise request.error("the scores overflow, since some values are far larger than in training.")
        return scores


def used_features(X: Any) -> np.ndarray | None:
    """Hashed features have huge indices. A weight for every index would fill the memory."""
    return None if isinstance(X, np.ndarray) else np.union1d(X.indices, [0])


def select_features(X: Any, features: np.ndarray | None) -> Any:
    if features is None or len(features) == X.shape[1]:
        return X
    # X[:, features] would allocate an entry for every column.
    positions = np.searchsorted(features, X.indices).clip(max=len(features) - 1)
    kept = features[positions] == X.indices
    indptr = np.concatenate([[0], np.cumsum(kept)])[X.indptr]
    return type(X)((X.data[kept], positions[kept], indptr), shape=(X.shape[0], len(features)))
