"""Saving and loading, in either format."""

import os
from pathlib import Path
from typing import Any

from marginlab._errors import InputError
from marginlab._files import writing
from marginlab.svm._base import Machine
from marginlab.svm._ensemble.estimator import GAMMEnsembleClassifier
from marginlab.svm._io import archive, budgetedsvm, ensemble, native
from marginlab.svm._tuned import TunedGAMMClassifier

_FORMATS = {"marginlab": native, "budgetedsvm": budgetedsvm}
_ARCHIVES: dict[str, Any] = {
    native.FORMAT: (native.VERSION, native.read_machine),
    native.TUNED_FORMAT: (native.VERSION, native.read_tuned),
    ensemble.FORMAT: (ensemble.VERSION, ensemble.read),
}


def save_model(machine: Machine, path: str | os.PathLike[str], format: str) -> None:
    if format not in _FORMATS:
        raise ValueError(f'format must be "marginlab" or "budgetedsvm", not {format!r}.')
    with writing(Path(path)) as file:
        _FORMATS[format].write(machine, file)


def save_tuned(tuned: TunedGAMMClassifier, path: str | os.PathLike[str]) -> None:
    with writing(Path(path)) as file:
        native.write_tuned(tuned, file)


def save_ensemble(model: GAMMEnsembleClassifier, path: str | os.PathLike[str]) -> None:
    with writing(Path(path)) as file:
        ensemble.write(model, file)


def load_model(path: str | os.PathLike[str]) -> Machine | TunedGAMMClassifier | GAMMEnsembleClassifier:
    """The fitted classifier in a file written by `save` or by BudgetedSVM. No code in the file is run."""
    with Path(path).open("rb") as file:
        start = file.read(256)
    if not start:
        raise InputError(f"{os.fspath(path)}: the model file is empty.")
    if archive.recognises(start):
        return archive.read(Path(path), _ARCHIVES)
    if budgetedsvm.recognises(start):
        return budgetedsvm.read(Path(path))
    raise InputError(f"{os.fspath(path)}: this is neither a marginlab SVM model nor a BudgetedSVM model.")
