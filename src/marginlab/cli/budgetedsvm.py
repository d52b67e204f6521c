"""`marginlab budgetedsvm train|predict`: BudgetedSVM's two commands, with its flags and files."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from marginlab._errors import InputError, exit_on_user_error
from marginlab._files import writing

app = typer.Typer(no_args_is_help=True, help="Train and predict with BudgetedSVM's flags and files.")

_PEGASOS, _BATCH, _ONLINE = range(3)
_FLAGS = {
    "alpha": "-L",
    "epochs": "-e",
    "bias": "-b",
    "min_features": "-D",
    "max_planes": "-B",
    "prune_every": "-k",
    "prune_strength": "-c",
    "clone_prob": "-C",
    "clone_decay": "-y",
    "reassign_every": "-s",
}


def _whole_number(text: str) -> int:
    """BudgetedSVM takes 1e4 and 5.0 as well."""
    if not float(text).is_integer():
        raise typer.BadParameter(f"{text} is not a whole number.")
    return int(float(text))


def _whole(flag: str, help: str) -> Any:
    return typer.Option(flag, help=help, parser=_whole_number, metavar="N")


Data = Annotated[
    Path, typer.Argument(help="A LIBSVM file, plain or compressed.", exists=True, dir_okay=False)
]
NoEffect = Annotated[
    list[float] | None,
    typer.Option("-z", "-w", "-S", metavar="N", help="Storage hints: accepted, and without effect."),
]
KernelFlags = Annotated[list[float] | None, typer.Option("-K", "-g", "-d", "-i", "-m", hidden=True)]


@app.command()
def train(
    data: Data,
    model: Annotated[Path | None, typer.Argument(help="Defaults to DATA's name plus .model.")] = None,
    algorithm: Annotated[int, _whole("-A", "0 Pegasos, 1 batch AMM, 2 online AMM.")] = _ONLINE,
    alpha: Annotated[float, typer.Option("-L", help="The regularisation λ.")] = 1e-4,
    epochs: Annotated[int, _whole("-e", "Epochs.")] = 5,
    bias: Annotated[float, typer.Option("-b", help="The constant feature; 0 for none.")] = 1.0,
    min_features: Annotated[int, _whole("-D", "The least number of features.")] = 0,
    max_planes: Annotated[int, _whole("-B", "The most planes per class.")] = 50,
    prune_every: Annotated[int, _whole("-k", "Steps between prunings.")] = 10_000,
    prune_strength: Annotated[float, typer.Option("-c", help="Pruning strength.")] = 10.0,
    clone_prob: Annotated[float, typer.Option("-C", help="Duplication probability; above 0 is GAMM.")] = 0.0,
    clone_decay: Annotated[float, typer.Option("-y", help="Its decay.")] = 0.99,
    reassign_every: Annotated[int, _whole("-s", "Batch AMM: epochs between reassignments.")] = 1,
    shuffle: Annotated[int, _whole("-r", "1 shuffles, 0 keeps the file's order.")] = 1,
    seed: Annotated[int | None, typer.Option(min=0, max=2**32 - 1, help="Makes a run repeatable.")] = None,
    verbose: Annotated[int, _whole("-v", "1 prints a summary.")] = 0,
    storage: NoEffect = None,
    kernel: KernelFlags = None,
) -> None:
    """Train Pegasos, AMM or GAMM, and write BudgetedSVM's model file."""
    import numpy as np

    from marginlab.svm.support import MachineSettings, budgetedsvm, draw_seed, train_on_file

    with _plain_messages():
        if algorithm not in (_PEGASOS, _BATCH, _ONLINE):
            raise InputError(f"-A must be 0, 1 or 2, not {algorithm}. Kernel methods are not supported.")
        settings = MachineSettings(
            alpha, epochs, bool(shuffle), average=0, scale=False, bias=bias, device="cpu", grows=False
        )
        if algorithm != _PEGASOS:
            settings = replace(
                settings,
                grows=True,
                max_planes=max_planes,
                prune_every=prune_every,
                prune_strength=prune_strength,
                clone_prob=clone_prob,
                clone_decay=clone_decay,
                assignment="batch" if algorithm == _BATCH else "online",
                reassign_every=reassign_every,
            )
        # Without shuffling, BudgetedSVM fixes its seed too.
        random = np.random.RandomState(seed if shuffle else seed or 0)
        model = model or Path(f"{data.name}.model")
        _refuse_to_overwrite(model, data)
        budgetedsvm.check_labels_of(data)
        # Opened first, so that no training is spent on a model that cannot be saved.
        with writing(model) as file:
            planes, index_base = train_on_file(data, settings, draw_seed(random), min_features=min_features)
            budgetedsvm.write(planes, algorithm, index_base, file)
    if verbose:
        print(f"Trained {planes.counts.sum()} planes in {planes.steps} steps, and wrote {model}.")


@app.command()
def predict(
    data: Data,
    model: Annotated[Path, typer.Argument(help="BudgetedSVM's model file, or marginlab's.", dir_okay=False)],
    output: Annotated[Path, typer.Argument(help="Gets a label per row.")],
    margins: Annotated[int, _whole("-o", "1 adds a tab and the best score minus the second best.")] = 0,
    verbose: Annotated[int, _whole("-v", "1 prints the error rate.")] = 0,
    storage: NoEffect = None,
) -> None:
    """Predict each row's label."""
    from marginlab.svm.support import read_planes, write_predictions

    with _plain_messages():
        planes, index_base = read_planes(model)
        _refuse_to_overwrite(output, data, model)
        with writing(output) as file:
            error = write_predictions(planes, index_base, data, file, margins=bool(margins))
    if verbose:
        print("The rows have no labels." if error is None else f"*** Testing error rate: {error:.2f} percent")


def _refuse_to_overwrite(output: Path, *inputs: Path) -> None:
    if output.is_file() and any(map(output.samefile, inputs)):
        raise InputError(f"{output} is an input of this command, and would be overwritten.")


@contextmanager
def _plain_messages() -> Iterator[None]:
    """Errors and warnings as one line each, naming flags where the library names parameters."""
    with exit_on_user_error(), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(f"marginlab: {message}", file=sys.stderr)
        try:
            yield
        except MemoryError as error:
            raise InputError(
                f"out of memory. The model takes 4 bytes per feature and plane. {error}"
            ) from error
        except ValueError as error:
            name, must, rest = str(error).partition(" must be ")
            raise InputError(_FLAGS.get(name, name) + must + rest) from error
