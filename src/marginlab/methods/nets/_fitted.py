"""A trained net, as a `Predictor`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from marginlab.methods.work import Gradient, ScoreKind, dense
from marginlab.nn import TrainedNetwork

_DENSE_VALUES_AT_ONCE = 2**24


@dataclass(frozen=True)
class FittedNet:
    network: TrainedNetwork
    kind: ScoreKind

    @property
    def n_inputs(self) -> int:
        return math.prod(self.network.input_shape)

    @property
    def classes(self) -> np.ndarray:
        return np.arange(self.network.n_classes)

    def scores(self, X: Any) -> np.ndarray:
        return self._in_pieces(self.network.scores, X)

    def features(self, X: Any) -> np.ndarray:
        return self._in_pieces(self.network.features, X)

    def decide(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        scores = self.scores(X)
        return scores, scores.argmax(axis=1)

    def differentiate(self, inputs: np.ndarray, *, features: bool = False) -> tuple[np.ndarray, Gradient]:
        return self.network.differentiate(inputs, features=features)

    def save(self, path: Path) -> None:
        self.network.save(path)

    def _in_pieces(self, function: Callable[[np.ndarray], np.ndarray], X: Any) -> np.ndarray:
        """Sparse rows are made dense a few at a time."""
        if isinstance(X, np.ndarray):
            return function(X)
        step = 1 + _DENSE_VALUES_AT_ONCE // self.n_inputs
        return np.concatenate([function(dense(X[at : at + step])) for at in range(0, X.shape[0], step)])
