"""A model's labels, or its scores, for a user's file."""

import csv
from pathlib import Path
from typing import TextIO

import numpy as np

from marginlab.cli.fitting import model_file
from marginlab.cli.fitting.accuracy import describe_accuracy
from marginlab.cli.fitting.terminal import Terminal
from marginlab.readers.data import optional_labels
from marginlab.readers.formats import load
from marginlab.readers.request import Request


def write_predictions(
    data: Path, model_path: Path, with_scores: bool, output: TextIO, terminal: Terminal
) -> None:
    """Nothing is written unless every row can be predicted."""
    with terminal.progress("Predicting"):
        model = model_file.load(model_path)
        request = Request(data, terminal.say, model.schema)
        source = load(request)
        _, y = optional_labels(source, request)
        scores = model.scores(source.features.encode(model.schema.layout, request), request)
    predicted = scores.argmax(axis=1)
    labels = [model.schema.classes[index] for index in predicted]
    if with_scores:
        _write_table(output, source.names, labels, model.schema.classes, scores)
    else:
        output.writelines(f"{label}\n" for label in labels)
    output.flush()
    if y is not None:
        terminal.say(f"Accuracy: {describe_accuracy(predicted, y)}.")


def _write_table(
    output: TextIO, files: list[str] | None, labels: list[str], classes: tuple[str, ...], scores: np.ndarray
) -> None:
    texts = {"file": files, "prediction": labels} if files else {"prediction": labels}
    table = csv.writer(output, lineterminator="\n")
    table.writerow([*texts, *(f"score_{name}" for name in classes)])
    for *cells, row in zip(*texts.values(), scores, strict=True):
        table.writerow([*cells, *(f"{score:.6g}" for score in row)])
