"""`marginlab predict`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from marginlab._errors import InputError

_TRUST = "Let the model import this network of yours. Without it, opening a model runs no code."


def predict(
    data: Annotated[Path, typer.Argument(help="Data like the training set, with or without labels.")],
    model: Annotated[Path, typer.Option(metavar="FILE", help="A file written by marginlab fit.")],
    scores: Annotated[bool, typer.Option("--scores", help="Print CSV with each class's score too.")] = False,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Print CSV with each class's calibrated probability too.")
    ] = False,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of a text file. By default it is detected.")
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Where the model's backbone is, if it has moved.")
    ] = None,
    trust: Annotated[list[str] | None, typer.Option(metavar="MODULE:NAME", help=_TRUST)] = None,
) -> None:
    """Print a label for each row or image."""
    from marginlab.cli.fitting.predicting import write_predictions
    from marginlab.cli.fitting.terminal import command_terminal

    with command_terminal() as terminal:
        if scores and probabilities:
            raise InputError("give either --scores or --probabilities.")
        try:
            write_predictions(
                data,
                model,
                "score" if scores else "probability" if probabilities else None,
                sys.stdout,
                terminal,
                encoding=encoding,
                backbone=backbone,
                trust=trust or (),
            )
        except BrokenPipeError:
            # The reader, such as `head`, has enough. Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
