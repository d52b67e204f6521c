"""The ensemble's model file."""

from typing import Any, BinaryIO

import numpy as np

from marginlab.svm._ensemble.encodings import ENCODINGS
from marginlab.svm._ensemble.estimator import GAMMEnsembleClassifier
from marginlab.svm._ensemble.predictor import Predictor
from marginlab.svm._ensemble.recipe import Outcome
from marginlab.svm._io import archive, native
from marginlab.svm._io.archive import Arrays, Header

FORMAT, VERSION = "marginlab.svm.ensemble", 1


def write(ensemble: GAMMEnsembleClassifier, file: BinaryIO) -> None:
    predictor, classes = ensemble._predictor, ensemble.classes_
    header = {
        "format": FORMAT,
        "version": VERSION,
        "parameters": archive.storable(ensemble.get_params()),
        "machines": [name for name, _ in predictor.machines],
        "members": ensemble.members_,
        "validation_error": ensemble.validation_error_,
        "n_features": ensemble.n_features_in_,
        "all_columns": predictor.columns is None,
        "object_labels": classes.dtype == object,
        "feature_names": getattr(ensemble, "feature_names_in_", None),
    }
    arrays: dict[str, Any] = {
        "header": archive.encoded(header),
        "classes": archive.plain_labels(classes),
        "trained": ensemble._trained,
        "offsets": predictor.offsets,
    }
    if predictor.columns is not None:
        arrays["columns"] = predictor.columns
    for name, encoding in predictor.encodings.items():
        arrays |= archive.prefixed(name, vars(encoding))
    for number, (_, model) in enumerate(predictor.machines):
        arrays |= archive.prefixed(number, native.model_arrays(model))
    np.savez(file, **arrays)


def read(header: Header, arrays: Arrays) -> GAMMEnsembleClassifier:
    n_features, classes = int(header["n_features"]), arrays["classes"]
    trained = archive.positions(arrays["trained"], len(classes))
    columns = None if header["all_columns"] else archive.positions(arrays["columns"], n_features)
    encodings = {name: ENCODINGS[name](**archive.under(name, arrays)) for name in header["machines"]}
    parts = [(name, archive.under(number, arrays)) for number, name in enumerate(header["machines"])]
    machines = [(name, native.read_model(archive.decoded(part["header"]), part)) for name, part in parts]
    predictor = Predictor(columns, encodings, machines, arrays["offsets"])
    _check(predictor, n_features if columns is None else len(columns), len(trained))

    ensemble = GAMMEnsembleClassifier(**archive.restored(header["parameters"]))
    outcome = Outcome(predictor, header["members"], header["validation_error"])
    ensemble._adopt(outcome, classes.astype(object) if header["object_labels"] else classes, trained)
    ensemble.n_features_in_ = n_features
    if header["feature_names"] is not None:
        ensemble.feature_names_in_ = np.array(header["feature_names"], object)
    return ensemble


def _check(predictor: Predictor, n_columns: int, n_classes: int) -> None:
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
    arrays = [array for encoding in predictor.encodings.values() for array in vars(encoding).values()]
    if not all(np.isfinite(array).all() for array in (predictor.offsets, *arrays)):
        raise ValueError("it holds numbers that are not finite")
