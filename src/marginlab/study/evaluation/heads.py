"""A head together with its net, as one model of the raw inputs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from marginlab.methods.work import Gradient, ScoreKind
from marginlab.readers.libsvm.stored_rows import in_memory


@dataclass(frozen=True)
class HeadOnNet:
    net: Any
    head: Any

    @property
    def kind(self) -> ScoreKind:
        return self.head.kind

    @property
    def n_inputs(self) -> int:
        return self.net.n_inputs

    @property
    def classes(self) -> np.ndarray:
        return self.head.classes

    def scores(self, X: Any) -> np.ndarray:
        return self.decide(X)[0]

    def decide(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        return self.head.decide(self.net.features(in_memory(X)))

    def differentiate(self, inputs: np.ndarray) -> tuple[np.ndarray, Gradient]:
        features, through_the_net = self.net.differentiate(inputs, features=True)
        scores, through_the_head = self.head.differentiate(features)
        return scores, lambda weights: through_the_net(through_the_head(weights))

    def save(self, path: Path) -> None:
        """The net has a file of its own."""
        self.head.save(path)
