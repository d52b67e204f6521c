"""`marginlab predict`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer


def predict(
    data: Annotated[Path, typer.Argument(help="Data like the training set, with or without labels.")],
    model: Annotated[Path, typer.Option(metavar="FILE", help="A file written by marginlab fit.")],
    scores: Annotated[bool, typer.Option("--scores", help="Print CSV with each class's score too.")] = False,
) -> None:
    """Print a label for each row or image."""
    from marginlab.cli.fitting.predicting import write_predictions
    from marginlab.cli.fitting.terminal import command_terminal

    with command_terminal() as terminal:
        try:
            write_predictions(data, model, scores, sys.stdout, terminal)
        except BrokenPipeError:
            # The reader, such as `head`, has enough. Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
