"""`marginlab fit`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from marginlab._errors import InputError

_TEST_SHARE = 0.2
_METHOD = (
    "Any method of a study, such as gamm, random-forest or the net ce+aug+lm. By default gamm-tuned, or "
    "ce+lm for images."
)


def fit(
    data: Annotated[Path, typer.Argument(help="A labelled table or data file, or a folder of images.")],
    model: Annotated[Path, typer.Option(metavar="FILE", help="The model file to write.")],
    method: Annotated[str | None, typer.Option(metavar="NAME", help=_METHOD)] = None,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of labels, if it is not obvious.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column to leave out. May be repeated.")
    ] = None,
    test: Annotated[Path | None, typer.Option(help="Labelled data to score the model on.")] = None,
    test_share: Annotated[
        float | None,
        typer.Option(
            help="Without --test, the share to hold out; 0 for no score.", show_default=str(_TEST_SHARE)
        ),
    ] = None,
    alpha: Annotated[
        float | None, typer.Option(help="A machine's lambda, or the strength of +lm. By default it is tuned.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="By default, more for fewer rows.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="Fixes the splits and the training.")] = 0,
    device: Annotated[str, typer.Option(help="Where a net trains: cpu, cuda or cuda:N.")] = "cpu",
) -> None:
    """Train a classifier on your data, score it on held-out rows, and save it."""
    from marginlab.cli.fitting.fitting import fit_model
    from marginlab.cli.fitting.terminal import command_terminal
    from marginlab.methods.work import Options
    from marginlab.readers.request import Request

    with command_terminal() as terminal:
        if test and test_share is not None:
            raise InputError("give either --test or --test-share.")
        if alpha is not None and not 0 <= alpha < math.inf:
            raise InputError(f"--alpha must be a positive number, not {alpha:g}.")
        request = Request(data, terminal.say, label=label, ignore=tuple(ignore or ()))
        share = _TEST_SHARE if test_share is None else test_share
        name = method if method is None or ":" in method else method.lower()
        fit_model(
            request, model, test, share, name, Options(alpha, epochs, seed, device), terminal, typer.echo
        )
