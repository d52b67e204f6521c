"""A model's labels, scores or probabilities for a user's file."""

import csv
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Literal, TextIO

import numpy as np

from marginlab._errors import InputError
from marginlab._words import not_a_formula
from marginlab.cli.fitting import model_file
from marginlab.cli.fitting.accuracy import describe_accuracy, describe_classes
from marginlab.cli.fitting.model import Model
from marginlab.cli.fitting.pretrained import through_same_backbone
from marginlab.cli.fitting.terminal import Terminal
from marginlab.readers.data import optional_labels
from marginlab.readers.formats import load
from marginlab.readers.request import Request


def write_predictions(
    data: Path,
    model_path: Path,
    numbers: Literal["score", "probability"] | None,
    output: TextIO,
    terminal: Terminal,
    *,
    encoding: str | None = None,
    backbone: str | None = None,
    trust: Collection[str] = (),
) -> None:
    """Nothing is written unless every row can be predicted. With `numbers`, a table is written."""
    with terminal.progress("Predicting") as advance:
        model = model_file.load(model_path, trust)
        if numbers == "probability" and not model.has_probabilities:
            raise InputError(f"{model_path} has no probabilities, since {_why_uncalibrated(model)}")
        request = Request(data, terminal.say, model.schema, encoding=encoding)
        if model.backbone:
            request = through_same_backbone(request, model.backbone, backbone, advance)
        elif backbone:
            raise InputError(f"{model_path} was not trained on a backbone's features. Leave out --backbone.")
        source = load(request)
        _, y = optional_labels(source, request)
        X = source.features.encode(model.schema.layout, request)
        predicted = model.predict(X, request)
    classes = model.schema.classes
    labels = (classes[index] for index in predicted)
    if numbers:
        # Computed again, since the scores of all the rows may not fit in memory.
        batches = model.scores(X, request) if numbers == "score" else model.probabilities(X, request)
        texts = {"file": source.names, "prediction": labels} if source.names else {"prediction": labels}
        _write_table(output, texts, [f"{numbers}_{name}" for name in classes], batches)
    else:
        output.writelines(f"{label}\n" for label in labels)
    output.flush()
    if y is not None:
        lines = f"Accuracy: {describe_accuracy(predicted, y)}.", *describe_classes(predicted, y, classes)
        terminal.say("\n".join(lines))


def _why_uncalibrated(model: Model) -> str:
    if model.version == 1:
        return "release 0.1.0 wrote it. Fit it again, or use --scores."
    return "it was fitted with --no-calibration, or on too few rows. Fit it again, or use --scores."


def _write_table(
    output: TextIO, texts: Mapping[str, Iterable[str]], columns: list[str], batches: Iterator[np.ndarray]
) -> None:
    table = csv.writer(output, lineterminator="\n")
    table.writerow([*texts, *columns])
    for *cells, row in zip(*texts.values(), chain.from_iterable(batches), strict=True):
        table.writerow([*map(not_a_formula, cells), *(f"{number:.6g}" for number in row.tolist())])
