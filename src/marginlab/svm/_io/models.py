"""Opening a model file of any format."""

import os
from pathlib import Path
from typing import Any

from marginlab._errors import InputError
from marginlab.svm import _base, _tuned
from marginlab.svm._base import Machine
from marginlab.svm._ensemble import storage
from marginlab.svm._ensemble.estimator import GAMMEnsembleClassifier
from marginlab.svm._estimators import AMMClassifier, GAMMClassifier, MMClassifier, PegasosClassifier
from marginlab.svm._formats import archive, budgetedsvm, planes
from marginlab.svm._formats.archive import Arrays, Header
from marginlab.svm._tuned import TunedGAMMClassifier

_MACHINES: dict[str, type[Machine]] = {
    kind.__name__: kind for kind in (PegasosClassifier, MMClassifier, AMMClassifier, GAMMClassifier)
}


def load_model(path: str | os.PathLike[str]) -> Machine | TunedGAMMClassifier | GAMMEnsembleClassifier:
    """The fitted classifier in a file written by `save` or by BudgetedSVM. No code in the file is run."""
    with Path(path).open("rb") as file:
        start = file.read(256)
    if not start:
        raise InputError(f"{os.fspath(path)}: the model file is empty.")
    if archive.recognises(start):
        formats: dict[str, Any] = {
            _base.FORMAT: (planes.VERSION, _machine),
            _tuned.FORMAT: (planes.VERSION, TunedGAMMClassifier._from_arrays),
            storage.FORMAT: (storage.VERSION, GAMMEnsembleClassifier._from_arrays),
        }
        return archive.read(Path(path), formats)
    if budgetedsvm.recognises(start):
        return _from_budgetedsvm(Path(path))
    raise InputError(f"{os.fspath(path)}: this is neither a marginlab SVM model nor a BudgetedSVM model.")


def _machine(header: Header, arrays: Arrays) -> Machine:
    return _MACHINES[header["estimator"]]._from_arrays(header, arrays)


def _from_budgetedsvm(path: Path) -> Machine:
    model, algorithm, index_base = budgetedsvm.read(path)
    settings: dict[str, Any] = {"average": 0, "scale": False, "bias": model.coding.bias}
    machine = (
        PegasosClassifier(**settings)
        if algorithm == budgetedsvm.PEGASOS
        else AMMClassifier(**settings, assignment="batch" if algorithm == budgetedsvm.BATCH else "online")
    )
    machine._adopt(model)
    machine.index_base_ = index_base
    return machine
