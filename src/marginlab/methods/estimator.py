"""A fitted estimator with scikit-learn's interface, as a `Predictor`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from marginlab.methods.work import ScoreKind, flat


@dataclass(frozen=True)
class FittedEstimator(ABC):
    estimator: Any

    @property
    def kind(self) -> ScoreKind:
        return "probabilities" if hasattr(self.estimator, "predict_proba") else "margins"

    @property
    def n_inputs(self) -> int:
        return int(self.estimator.n_features_in_)

    @property
    def classes(self) -> np.ndarray:
        return np.asarray(self.estimator.classes_)

    def scores(self, X: Any) -> np.ndarray:
        X = self.inputs(X)
        if self.kind == "probabilities":
            return self.estimator.predict_proba(X)
        if not hasattr(self.estimator, "decision_function"):
            return (self.estimator.predict(X)[:, None] == self.classes).astype(np.float32)
        scores = self.estimator.decision_function(X)
        # Of two classes an estimator gives only the difference.
        return np.column_stack([-scores, scores]) / 2 if scores.ndim == 1 else scores

    def decide(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        return self.scores(X), np.asarray(self.estimator.predict(self.inputs(X))).ravel()

    def inputs(self, X: Any) -> Any:
        return flat(X)

    @abstractmethod
    def save(self, path: Path) -> None: ...
