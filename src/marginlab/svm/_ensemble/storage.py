"""A trained ensemble as the arrays of a model file."""

from pathlib import Path
from typing import Any

import numpy as np

from marginlab.svm._ensemble.encodings import ENCODINGS
from marginlab.svm._ensemble.predictor import EnsemblePredictor
from marginlab.svm._formats import archive, planes
from marginlab.svm._formats.archive import Arrays, Header
from marginlab.svm._rows import Matrix, canonical

FORMAT, VERSION = "marginlab.svm.ensemble", 1


def predictor_arrays(predictor: EnsemblePredictor, **notes: Any) -> Arrays:
    """Its arrays, with these further entries in their header."""
    header = {
        "format": FORMAT,
        "version": VERSION,
        "machines": [name for name, _ in predictor.machines],
        "all_columns": predictor.columns is None,
    }
    arrays: Arrays = {"header": archive.encoded(header | notes), "offsets": predictor.offsets}
    if predictor.columns is not None:
        arrays["columns"] = predictor.columns
    for name, encoding in predictor.encodings.items():
        arrays |= archive.prefixed(name, encoding.arrays())
    for number, (_, model) in enumerate(predictor.machines):
        arrays |= archive.prefixed(number, planes.model_arrays(model))
    return arrays


class StoredEnsemble:
    """The ensemble in a file. It predicts for checked float rows, without importing scikit-learn."""

    def __init__(self, header: Header, arrays: Arrays) -> None:
        self.n_features_in_ = int(header["n_features"])
        self.classes_ = arrays["classes"].astype(object) if header["object_labels"] else arrays["classes"]
        self.trained = archive.positions(arrays["trained"], len(self.classes_))
        self.predictor = _read_predictor(header, arrays, self.n_features_in_, len(self.trained))
        self._arrays = arrays

    @classmethod
    def load(cls, path: Path) -> "StoredEnsemble":
        return archive.read(path, {FORMAT: (VERSION, cls)})

    def save(self, path: Path) -> None:
        archive.write(path, self._arrays)

    def predict(self, X: Matrix) -> np.ndarray:
        return self.classes_[self.trained[self.predictor.best(canonical(X))]]

    def predict_proba(self, X: Matrix) -> np.ndarray:
        return np.exp(self.predictor.log_probabilities(canonical(X), self.trained, len(self.classes_)))


def _read_predictor(header: Header, arrays: Arrays, n_features: int, n_classes: int) -> EnsemblePredictor:
    columns = None if header["all_columns"] else archive.positions(arrays["columns"], n_features)
    encodings = {name: ENCODINGS[name](**archive.under(name, arrays)) for name in header["machines"]}
    parts = [(name, archive.under(number, arrays)) for number, name in enumerate(header["machines"])]
    machines = [(name, planes.read_model(archive.decoded(part["header"]), part)) for name, part in parts]
    predictor = EnsemblePredictor(columns, encodings, machines, arrays["offsets"])
    _check(predictor, n_features if columns is None else len(columns), n_classes)
    return predictor


def _check(predictor: EnsemblePredictor, n_columns: int, n_classes: int) -> None:
    """The kernels check no bounds, so each encoding must give exactly what its machines read."""
    if not (
        predictor.machines
        and predictor.offsets.shape == (n_classes,)
        and all(encoding.reads(n_columns) for encoding in predictor.encodings.values())
        and all(
            (model.coding.n_features, len(model.counts)) == (predictor.encodings[name].width, n_classes)
            for name, model in predictor.machines
        )
    ):
        raise ValueError("its arrays do not fit together")
    arrays = [array for encoding in predictor.encodings.values() for array in encoding.arrays().values()]
    if not all(np.isfinite(array).all() for array in (predictor.offsets, *arrays)):
        raise ValueError("it holds numbers that are not finite")
