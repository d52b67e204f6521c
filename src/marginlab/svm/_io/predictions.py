"""BudgetedSVM's prediction file: a label per row, and optionally its margin."""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from marginlab.readers.libsvm.rows import stream_libsvm
from marginlab.svm._base import Machine
from marginlab.svm._rows import batches


def write_predictions(machine: Machine, data: Path, file: BinaryIO, *, margins: bool) -> float | None:
    """Predict a LIBSVM file a chunk at a time. Returns the percentage of errors, if its rows have labels."""
    model, n_errors, n_labelled = machine._model, 0, 0
    labels = model.coding.classes[model.coding.class_order]
    index_base = getattr(machine, "index_base_", None)
    for part in stream_libsvm(data, n_features=machine.n_features_in_, index_base=index_base):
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
