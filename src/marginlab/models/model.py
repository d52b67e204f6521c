"""A trained classifier, together with its preprocessing and its calibration."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from marginlab import methods
from marginlab._errors import InputError
from marginlab.backbones import Backbone
from marginlab.features.sparse import select_features
from marginlab.methods import calibration
from marginlab.methods.abilities import Calibrates
from marginlab.methods.baselines.imported import ImportedClassifier
from marginlab.methods.work import Predictor
from marginlab.readers.labels import LabelType
from marginlab.readers.request import Request
from marginlab.readers.schema import Schema

_VALUES_AT_ONCE = 2**21


@dataclass(frozen=True)
class Model:
    """Everything that a model file stores.

    - `schema` has the class names, and says how to encode new data.
    - `features` has the columns of sparse data that the classifier sees, and is None for dense data.
    - `temperature` and `offsets` calibrate the scores (see `calibration`).
    - `own_code` has the settings that name the user's code, which must be imported to load the classifier.
    - `label_type` is the type of the labels, if they were given in Python.
    - `threshold` has the positive class's index, and the probability from which that class is predicted.
    """

    method: methods.Method
    schema: Schema
    features: np.ndarray | None
    classifier: Predictor
    temperature: float | None = None
    backbone: Backbone | None = None
    own_code: dict[str, str] = field(default_factory=dict)
    label_type: LabelType | None = None
    offsets: tuple[float, ...] = ()
    threshold: tuple[int, float] | None = None

    @property
    def has_probabilities(self) -> bool:
        return self.temperature is not None or isinstance(self.method, Calibrates)

    def require_probabilities(self) -> None:
        if not self.has_probabilities:
            raise InputError(
                "the model has no probabilities, since it was fitted by release 0.1.0, with "
                "--no-calibration, or on too few rows. Fit it again, or use --scores."
            )

    def scores(self, X: Any, request: Request) -> Iterator[np.ndarray]:
        """Yield the scores in batches of rows, with a column for each class."""
        for rows in self._batches(X):
            try:
                scores = self.classifier.scores(rows)
            except ValueError as error:
                raise request.error(str(error)) from None
            if not np.isfinite(scores).all():
                raise request.error("the scores overflow, since some values are far larger than in training.")
            yield scores

    def probabilities(self, X: Any, request: Request) -> Iterator[np.ndarray]:
        for scores in self.scores(X, request):
            yield calibration.probabilities(scores, self.classifier.kind, self.temperature, self.offsets)

    def predict(self, X: Any, request: Request) -> np.ndarray:
        """Return each row's class index.

        Unless the model has a threshold, a user's classifier makes its own decision, since it may have a
        threshold of its own.
        """
        if self.threshold:
            positive, threshold = self.threshold
            probabilities = np.concatenate([each[:, positive] for each in self.probabilities(X, request)])
            return np.where(probabilities >= threshold, positive, 1 - positive)
        if isinstance(self.method, ImportedClassifier):
            return np.concatenate([self.classifier.decide(rows)[1] for rows in self._batches(X)])
        return np.concatenate([scores.argmax(axis=1) for scores in self.scores(X, request)])

    def _batches(self, X: Any) -> Iterator[Any]:
        width = math.prod(X.shape[1:]) if isinstance(X, np.ndarray) else 1
        step = 1 + _VALUES_AT_ONCE // max(width, len(self.schema.classes))
        return (
            select_features(X[first : first + step], self.features) for first in range(0, X.shape[0], step)
        )


def used_features(X: Any) -> np.ndarray | None:
    """Return the columns that sparse rows use, or None for dense data.

    Hashed features have huge indices, and a weight for every possible index would fill the memory.
    """
    return None if isinstance(X, np.ndarray) else np.union1d(X.indices, [0])
