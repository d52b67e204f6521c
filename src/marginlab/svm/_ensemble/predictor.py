"""A trained ensemble: all that prediction needs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from marginlab.svm._columns import Columns, narrowed
from marginlab.svm._ensemble.encodings import Encoding
from marginlab.svm._model import PlaneModel
from marginlab.svm._rows import Matrix, batches

_UNLIKELIEST = -1e4  # the logit of a class that had no weight in training


@dataclass(frozen=True)
class EnsemblePredictor:
    columns: Columns | None  # those of the input that the encodings read, or all
    encodings: dict[str, Encoding]
    machines: list[tuple[str, PlaneModel]]  # each with its encoding's name; its weight is part of its unit
    offsets: NDArray[np.float64]  # per class

    def logits(self, X: Matrix) -> Iterator[tuple[slice, NDArray[np.float64]]]:
        """Batches of rows, and their log-probabilities up to a constant for each row."""
        dense_widths = [each.width for each in self.encodings.values() if not each.keeps_sparse]
        for rows, part in batches(X, max([len(self.offsets), *dense_widths])):
            part, total = narrowed(part, self.columns), np.tile(self.offsets, (part.shape[0], 1))
            with np.errstate(over="ignore"):  # the encodings clip, or the machines refuse, what overflows
                encoded = {name: encoding(part) for name, encoding in self.encodings.items()}
            for name, model in self.machines:
                total += model.class_scores(encoded[name])
            yield rows, total

    def best(self, X: Matrix) -> NDArray[np.intp]:
        return np.concatenate([logits.argmax(axis=1) for _, logits in self.logits(X)])

    def log_probabilities(self, X: Matrix, trained: NDArray[np.intp], n_classes: int) -> NDArray[np.float64]:
        """A column for each of `n_classes`, among which `trained` has the places of its own."""
        from scipy import special

        result = np.full((X.shape[0], n_classes), _UNLIKELIEST)
        for rows, logits in self.logits(X):
            result[rows, trained] = special.log_softmax(logits, axis=1)
        return result
