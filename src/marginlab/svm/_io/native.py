"""Our model file: an .npz archive of plain arrays and a JSON header."""

import json
import math
import zlib
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from marginlab._errors import InputError
from marginlab.svm._base import Machine
from marginlab.svm._estimators import AMMClassifier, GAMMClassifier, MMClassifier, PegasosClassifier
from marginlab.svm._model import Coding, Model
from marginlab.svm._rows import Scaling
from marginlab.svm._tuned import TunedGAMMClassifier

FORMAT, TUNED_FORMAT, VERSION = "marginlab.svm", "marginlab.svm.tuned", 1

_ESTIMATORS: dict[str, Any] = {
    kind.__name__: kind for kind in (PegasosClassifier, MMClassifier, AMMClassifier, GAMMClassifier)
}
_SIGNS_OF_DAMAGE = (
    AttributeError,
    BadZipFile,
    EOFError,
    KeyError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
    zlib.error,
)


def recognises(start: bytes) -> bool:
    return start.startswith(b"PK\x03\x04")


def write(machine: Machine, file: BinaryIO) -> None:
    np.savez(file, **_arrays(machine))


def write_tuned(tuned: TunedGAMMClassifier, file: BinaryIO) -> None:
    """Each model's arrays are those of its own file, with its number in front of their names."""
    header = {
        "format": TUNED_FORMAT,
        "version": VERSION,
        "parameters": _storable(tuned.get_params() | {"fixed": tuned.fixed and _storable(dict(tuned.fixed))}),
        "best_params": _storable(tuned.best_params_),
        "trials": [_storable(trial) for trial in tuned.trials_],
        "models": len(tuned.estimators_),
        "feature_names": getattr(tuned, "feature_names_in_", None),
    }
    arrays: dict[str, Any] = {"header": _encoded(header)}
    for number, model in enumerate(tuned.estimators_):
        arrays |= {f"{number}.{name}": array for name, array in _arrays(model).items()}
    np.savez(file, **arrays)


def _storable(parameters: dict[str, Any]) -> dict[str, Any]:
    stored = dict(parameters)
    if isinstance(stored.get("class_weight"), dict):  # JSON would turn its keys into text
        stored["class_weight"] = list(stored["class_weight"].items())
    if isinstance(stored.get("random_state"), np.random.RandomState):
        stored["random_state"] = None
    return stored


def _restored(stored: dict[str, Any]) -> dict[str, Any]:
    weights = stored.get("class_weight")
    return stored | {"class_weight": dict(weights)} if isinstance(weights, list) else stored


def _encoded(header: dict[str, Any]) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(header, default=lambda value: value.tolist()).encode(), np.uint8)


def _arrays(machine: Machine) -> dict[str, Any]:
    model, coding = machine._model, machine._model.coding
    name = next(name for name, kind in _ESTIMATORS.items() if isinstance(machine, kind))
    parameters = _storable({key: getattr(machine, key) for key in _ESTIMATORS[name]().get_params()})
    scaling = {key: value for key, value in vars(coding.scaling).items() if value is not None}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": name,
        "parameters": parameters,
        "bias": coding.bias,
        "scaling": list(scaling),
        "unit": model.unit,
        "steps": model.steps,
        "clone_prob": model.clone_prob,
        "object_labels": coding.classes.dtype == object,
        "feature_names": getattr(machine, "feature_names_in_", None),
        "index_base": getattr(machine, "index_base_", None),
    }
    return {
        "header": _encoded(header),
        "classes": np.array(coding.classes.tolist()) if header["object_labels"] else coding.classes,
        "class_order": coding.class_order,
        "counts": model.counts,
        "planes": model.v,
        **scaling,
    }


def read(path: Path) -> Machine | TunedGAMMClassifier:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            # NumPy stops where an array should end, and so may never reach a checksum.
            if member := archive.zip.testzip():
                raise ValueError(f"{member} fails its checksum")
            header = json.loads(archive["header"].tobytes()) if "header" in archive else {}
            if not isinstance(header, dict) or header.get("format") not in (FORMAT, TUNED_FORMAT):
                raise InputError(f"{path}: this archive is not a marginlab SVM model.")
            if header["version"] != VERSION:
                raise InputError(
                    f"{path}: the model has format version {header['version']}, and this release reads "
                    f"version {VERSION}. Upgrade marginlab."
                )
            return _machine(dict(archive)) if header["format"] == FORMAT else _tuned(header, dict(archive))
    except InputError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise InputError(f"{path}: the model file is cut short or damaged ({error}).") from error


def _tuned(header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> TunedGAMMClassifier:
    models: list[Any] = [
        _machine({key.split(".")[1]: array for key, array in arrays.items() if key.startswith(f"{number}.")})
        for number in range(header["models"])
    ]
    if len({(model.n_features_in_, *model.classes_.tolist()) for model in models}) != 1:
        raise ValueError("its models do not fit together")
    parameters, names = header["parameters"], header["feature_names"]
    tuned = TunedGAMMClassifier(
        **parameters | {"fixed": parameters["fixed"] and _restored(parameters["fixed"])}
    )
    trials = [_restored(trial) for trial in header["trials"]]
    tuned._adopt(models, _restored(header["best_params"]), trials, names and np.array(names, object))
    return tuned


def _machine(arrays: dict[str, NDArray[Any]]) -> Machine:
    header = json.loads(arrays["header"].tobytes())
    machine = _ESTIMATORS[header["estimator"]](**_restored(header["parameters"]))
    machine._adopt(_model(header, arrays))
    if header["feature_names"] is not None:
        machine.feature_names_in_ = np.array(header["feature_names"], object)
    if header["index_base"] is not None:
        machine.index_base_ = header["index_base"]
    return machine


def _model(header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Model:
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
    coding = Coding(
        classes.astype(object) if header["object_labels"] else classes, order, len(v) - 1, scaling, bias
    )
    return Model.of(coding, v, counts, unit, int(header["steps"]), float(header["clone_prob"]))
