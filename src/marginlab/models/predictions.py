"""A model's predictions for new data."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from marginlab.datasets.labelled import encode
from marginlab.models.backbone import through_same_backbone
from marginlab.models.listener import Listener
from marginlab.models.model import Model
from marginlab.readers.formats import load
from marginlab.readers.labels import optional_labels
from marginlab.readers.memory import from_memory
from marginlab.readers.request import Request
from marginlab.readers.source import FileContents


@dataclass(frozen=True)
class ModelOutputs:
    """New data that is encoded for a model, from which classes, scores or probabilities can be computed.

    `y` has the data's own labels, if any, and `names` has the file names of an image folder. Classes are
    given as indices. Scores are computed on demand and in batches, since those of all the rows may not fit in
    memory.
    """

    model: Model
    X: Any
    request: Request
    y: np.ndarray | None
    names: list[str] | None

    @classmethod
    def of(
        cls, model: Model, X: Any, listener: Listener, *, backbone: str | None, **reading: Any
    ) -> "ModelOutputs":
        """Read and encode `X`. `reading` has further fields of the `Request`."""
        request = Request(name_of(X), listener.say, model.schema, every_row=True, **reading)
        with listener.progress("Reading") as advance:
            if model.backbone:
                request = through_same_backbone(request, model.backbone, backbone, advance)
            source = read_source(X, request)
            y = optional_labels(source.labels, request)[1]
            return cls(model, encode(source.rows, model.schema.layout), request, y, source.names)

    def classes(self) -> np.ndarray:
        return self.model.predict(self.X, self.request)

    def scores(self) -> Iterator[np.ndarray]:
        return self.model.scores(self.X, self.request)

    def decisions(self) -> np.ndarray:
        """Return the scores as scikit-learn's `decision_function` has them. A threshold moves their zero."""
        threshold = self.model.threshold
        scores = np.concatenate(list(self.probabilities() if threshold else self.scores())).astype(np.float64)
        if threshold or self.model.classifier.kind == "probabilities":
            scores = np.log(scores.clip(min=np.finfo(np.float64).tiny))
        if threshold:
            scores[:, threshold[0]] -= np.log(threshold[1] / (1 - threshold[1]))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def probabilities(self) -> Iterator[np.ndarray]:
        self.model.require_probabilities()
        return self.model.probabilities(self.X, self.request)


def name_of(X: Any) -> Path:
    """Return the name that messages use for the data: its path, or "X" if it is in memory."""
    return Path(X if isinstance(X, str | os.PathLike) else "X")


def read_source(X: Any, request: Request, *, labelled: bool = True) -> FileContents:
    return load(request) if isinstance(X, str | os.PathLike) else from_memory(X, request, labelled=labelled)
