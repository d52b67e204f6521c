"""BudgetedSVM's prediction file: a label per row, and optionally its margin."""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from marginlab._errors import InputError
from marginlab.readers.libsvm.rows import stream_libsvm
from marginlab.svm._formats import archive, budgetedsvm
from marginlab.svm._model import PlaneModel
from marginlab.svm._rows import batches


def read_planes(path: Path) -> tuple[PlaneModel, int | None]:
    """One machine from a model file of any format, and the number of the first feature in its data files."""
    with path.open("rb") as file:
        start = file.read(256)
    if not archive.recognises(start) and budgetedsvm.recognises(start):
        model, _, index_base = budgetedsvm.read(path)
        return model, index_base
    # These import scikit-learn, which BudgetedSVM's own files do without.
    from marginlab.svm._base import Machine
    from marginlab.svm._io.models import load_model

    if not isinstance(machine := load_model(path), Machine):
        raise InputError(f"{path} holds several models. Use marginlab.svm.load_model and its predict.")
    return machine._model, getattr(machine, "index_base_", None)


def write_predictions(
    model: PlaneModel, index_base: int | None, data: Path, file: BinaryIO, *, margins: bool
) -> float | None:
    """Predict a LIBSVM file a chunk at a time. Returns the percentage of errors, if its rows have labels."""
    n_errors = n_labelled = 0
    labels = model.coding.classes[model.coding.class_order]
    for part in stream_libsvm(data, n_features=model.coding.n_features, index_base=index_base):
        for rows, X in batches(part.X, len(labels)):
            scores = model.class_scores(X)
            predicted = labels[scores.argmax(axis=1)]
            columns = [map(str, predicted.tolist())]
            if margins:
                second, best = np.partition(scores, -2)[:, -2:].T
                columns.append(map("{:f}".format, (best - second).tolist()))
            file.write("".join("\t".join(row) + "\n" for row in zip(*columns, strict=True)).encode())
            if part.y is not None:
                n_errors += int((predicted != part.y[rows]).sum())
                n_labelled += len(predicted)
    return 100 * n_errors / n_labelled if n_labelled else None
