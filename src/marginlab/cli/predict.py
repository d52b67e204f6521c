"""`marginlab predict`, which prints a saved model's predictions for a file."""

import csv
import sys
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from marginlab._errors import InputError
from marginlab._words import not_a_formula
from marginlab.cli.options import ENCODING, Anyway, Sheet

_TRUST = "Let the model import this network of yours. Without it, opening a model runs no code."


def predict(
    data: Annotated[Path, typer.Argument(help="Data like the training set, with or without labels.")],
    model: Annotated[Path, typer.Option(metavar="FILE", help="A file written by marginlab fit.")],
    scores: Annotated[bool, typer.Option("--scores", help="Print CSV with each class's score too.")] = False,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Print CSV with each class's calibrated probability too.")
    ] = False,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help=ENCODING)] = None,
    sheet: Sheet = None,
    anyway: Anyway = False,
    backbone: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Where the model's backbone is, if it has moved.")
    ] = None,
    trust: Annotated[list[str] | None, typer.Option(metavar="MODULE:NAME", help=_TRUST)] = None,
) -> None:
    """Print a label for each row or image."""
    from marginlab.cli.terminal import command_terminal, surviving_a_closed_pipe
    from marginlab.models import model_file
    from marginlab.models.predictions import ModelOutputs
    from marginlab.models.scores import describe_accuracy, describe_classes

    with command_terminal() as terminal:
        if scores and probabilities:
            raise InputError("give either --scores or --probabilities.")
        fitted = model_file.load(model, trust or (), backbone)
        if probabilities:
            fitted.require_probabilities()
        found = ModelOutputs.of(
            fitted, data, terminal, backbone=backbone, encoding=encoding, sheet=sheet, anyway=anyway
        )
        classes = fitted.schema.classes
        # All the rows are predicted first, so that nothing is printed if any of them fails.
        predicted = found.classes()
        labels = (classes[index] for index in predicted)
        with surviving_a_closed_pipe(sys.stdout):
            if scores or probabilities:
                texts = {"file": found.names, "prediction": labels} if found.names else {"prediction": labels}
                columns = [f"{'score' if scores else 'probability'}_{name}" for name in classes]
                _write_table(texts, columns, found.scores() if scores else found.probabilities())
            else:
                sys.stdout.writelines(f"{label}\n" for label in labels)
        if (y := found.y) is not None:
            lines = f"Accuracy: {describe_accuracy(predicted, y)}.", *describe_classes(predicted, y, classes)
            terminal.say("\n".join(lines))


def _write_table(texts: Mapping[str, Iterable[str]], columns: list[str], batches: Iterable[Any]) -> None:
    """Print CSV: the text columns in `texts`, and then `columns`, whose numbers come in batches of rows."""
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow([*texts, *columns])
    for *cells, row in zip(*texts.values(), chain.from_iterable(batches), strict=True):
        table.writerow([*map(not_a_formula, cells), *(f"{number:.6g}" for number in row.tolist())])
