"""Saving and loading, in either format."""

import os
from pathlib import Path

from marginlab._errors import InputError
from marginlab.svm._base import Machine
from marginlab.svm._io import budgetedsvm, native
from marginlab.svm._io.output import writing
from marginlab.svm._tuned import TunedGAMMClassifier

_FORMATS = {"marginlab": native, "budgetedsvm": budgetedsvm}


def save_model(machine: Machine, path: str | os.PathLike[str], format: str) -> None:
    if format not in _FORMATS:
        raise ValueError(f'format must be "marginlab" or "budgetedsvm", not {format!r}.')
    with writing(Path(path)) as file:
        _FORMATS[format].write(machine, file)


def save_tuned(tuned: TunedGAMMClassifier, path: str | os.PathLike[str]) -> None:
    with writing(Path(path)) as file:
        native.write_tuned(tuned, file)


def load_model(path: str | os.PathLike[str]) -> Machine | TunedGAMMClassifier:
    """The fitted classifier in a file written by `save` or by BudgetedSVM. No code in the file is run."""
    with Path(path).open("rb") as file:
        start = file.read(256)
    if not start:
        raise InputError(f"{os.fspath(path)}: the model file is empty.")
    for reader in _FORMATS.values():
        if reader.recognises(start):
            return reader.read(Path(path))
    raise InputError(f"{os.fspath(path)}: this is neither a marginlab SVM model nor a BudgetedSVM model.")
