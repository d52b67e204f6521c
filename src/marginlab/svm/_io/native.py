"""The model files of the four machines and of tuned GAMM."""

import math
from typing import Any, BinaryIO

import numpy as np

from marginlab.svm._base import Machine
from marginlab.svm._estimators import AMMClassifier, GAMMClassifier, MMClassifier, PegasosClassifier
from marginlab.svm._io import archive
from marginlab.svm._io.archive import Arrays, Header, restored, storable
from marginlab.svm._model import Coding, Model
from marginlab.svm._rows import Scaling
from marginlab.svm._tuned import TunedGAMMClassifier

FORMAT, TUNED_FORMAT = "marginlab.svm", "marginlab.svm.tuned"
# Version 2 adds `columns`. A model without them is written as version 1, which earlier releases read.
VERSION = 2

_ESTIMATORS: dict[str, Any] = {
    kind.__name__: kind for kind in (PegasosClassifier, MMClassifier, AMMClassifier, GAMMClassifier)
}


def write(machine: Machine, file: BinaryIO) -> None:
    np.savez(file, **_arrays(machine))


def write_tuned(tuned: TunedGAMMClassifier, file: BinaryIO) -> None:
    """Each model's arrays are those of its own file, with its number in front of their names."""
    header = {
        "format": TUNED_FORMAT,
        "version": _version(tuned.estimators_[0]._model),
        "parameters": storable(tuned.get_params() | {"fixed": tuned.fixed and storable(dict(tuned.fixed))}),
        "best_params": storable(tuned.best_params_),
        "trials": [storable(trial) for trial in tuned.trials_],
        "models": len(tuned.estimators_),
        "feature_names": getattr(tuned, "feature_names_in_", None),
    }
    arrays: dict[str, Any] = {"header": archive.encoded(header)}
    for number, model in enumerate(tuned.estimators_):
        arrays |= archive.prefixed(number, _arrays(model))
    np.savez(file, **arrays)


def _version(model: Model) -> int:
    return 1 if model.coding.columns is None else VERSION


def _arrays(machine: Machine) -> dict[str, Any]:
    name = next(name for name, kind in _ESTIMATORS.items() if isinstance(machine, kind))
    return model_arrays(
        machine._model,
        format=FORMAT,
        version=_version(machine._model),
        estimator=name,
        parameters=storable({key: getattr(machine, key) for key in _ESTIMATORS[name]().get_params()}),
        feature_names=getattr(machine, "feature_names_in_", None),
        index_base=getattr(machine, "index_base_", None),
    )


def model_arrays(model: Model, **notes: Any) -> Arrays:
    """A model's arrays, with these further entries in its header."""
    coding = model.coding
    scaling = {key: value for key, value in vars(coding.scaling).items() if value is not None}
    header = notes | {
        "bias": coding.bias,
        "scaling": list(scaling),
        "unit": model.unit,
        "steps": model.steps,
        "clone_prob": model.clone_prob,
        "object_labels": coding.classes.dtype == object,
    }
    arrays = {
        "classes": archive.plain_labels(coding.classes),
        "class_order": coding.class_order,
        "counts": model.counts,
        "planes": model.v,
        **scaling,
    }
    if coding.columns is not None:
        header["n_features"], arrays["columns"] = coding.n_features, coding.columns
    return {"header": archive.encoded(header), **arrays}


def read_tuned(header: Header, arrays: Arrays) -> TunedGAMMClassifier:
    parts = [archive.under(number, arrays) for number in range(header["models"])]
    models: list[Any] = [read_machine(archive.decoded(part["header"]), part) for part in parts]
    if len({(model.n_features_in_, *model.classes_.tolist()) for model in models}) != 1:
        raise ValueError("its models do not fit together")
    parameters, names = header["parameters"], header["feature_names"]
    tuned = TunedGAMMClassifier(
        **parameters | {"fixed": parameters["fixed"] and restored(parameters["fixed"])}
    )
    trials = [restored(trial) for trial in header["trials"]]
    tuned._adopt(models, restored(header["best_params"]), trials, names and np.array(names, object))
    return tuned


def read_machine(header: Header, arrays: Arrays) -> Machine:
    machine = _ESTIMATORS[header["estimator"]](**restored(header["parameters"]))
    machine._adopt(read_model(header, arrays))
    if header["feature_names"] is not None:
        machine.feature_names_in_ = np.array(header["feature_names"], object)
    if header["index_base"] is not None:
        machine.index_base_ = header["index_base"]
    return machine


def read_model(header: Header, arrays: Arrays) -> Model:
    """Checked in full, since the kernels check no bounds."""
    v, classes = arrays["planes"], arrays["classes"]
    counts, order = (arrays[key].astype(np.intp, casting="same_kind") for key in ("counts", "class_order"))
    scaling = Scaling(**{key: arrays[key] for key in header["scaling"]})
    measured = [array for array in (scaling.mean, scaling.std) if array is not None]
    bias, unit = float(header["bias"]), float(header["unit"])
    if not (
        classes.shape == counts.shape == order.shape == (len(classes),)
        and len(classes) > 1
        and np.array_equal(np.sort(order), np.arange(len(order)))
        and counts.min() > 0
        and v.shape == (len(v), sum(counts.tolist()))
        and len(v) > 1
        and all(array.shape == (len(v) - 1,) for array in measured)
        and (scaling.mean is None or scaling.std is not None)
    ):
        raise ValueError("its arrays do not fit together")
    if not (
        all(np.isfinite(array).all() for array in (v, *measured)) and math.isfinite(bias * unit) and unit > 0
    ):
        raise ValueError("it holds numbers that are not finite")
    n_features, columns = len(v) - 1, None
    if "n_features" in header:
        n_features = int(header["n_features"])
        columns = archive.positions(arrays["columns"], n_features)
        if len(columns) != len(v) - 1:
            raise ValueError("its columns do not fit its planes")
    classes = classes.astype(object) if header["object_labels"] else classes
    coding = Coding(classes, order, n_features, scaling, bias, columns)
    return Model.of(coding, v, counts, unit, int(header["steps"]), float(header["clone_prob"]))
