"""Train a stack of independent nets."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from numpy.typing import ArrayLike

from marginlab._errors import InputError
from marginlab._seeding import seeded

from ._device import arithmetic, memory_advice, resolve
from ._inputs import check_inputs, check_labels
from ._own_state import CannotKeep
from ._settings import Member, Recipe, check_number
from ._training import Result, Training
from ._validation import ValidationMetric


def train_stack(
    recipe: Recipe,
    members: Sequence[Member],
    X: ArrayLike,
    y: ArrayLike,
    X_test: ArrayLike,
    y_test: ArrayLike,
    *,
    device: str | torch.device = "cpu",
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_seconds: float = 60.0,
    on_epoch: Callable[[int], None] | None = None,
    on_values: Callable[[int, int, dict[str, float]], None] | None = None,
    metric: ValidationMetric | None = None,
) -> list[Result]:
    """Train one net for each member, all in one pass over the epochs, and evaluate them.

    Args:
        recipe: What the nets share.
        members: What differs between them.
        X: uint8 images (n, C, H, W), or rows of numbers (n, d).
        y: Class indices.
        X_test: Like `X`.
        y_test: Like `y`. The largest index in either decides the number of classes.
        device: "cpu", "cuda" or "cuda:N".
        checkpoint: A file to resume from and to save to. It is left in place at the end.
        checkpoint_seconds: The least time between two saves; 0 saves after every epoch.
        on_epoch: Called after each epoch with the number of epochs done.
        on_values: Called with a member's index, an epoch, and that epoch's values of the member's curves.
        metric: What early stopping and a plateau go by. By default early stopping goes by accuracy, and a
            plateau by the log loss, or by accuracy if its mode is "max".

    Returns:
        A result for each member, in their order.

    Raises:
        ValueError: A setting or an array is at fault.
        MemoryError: The stack does not fit on the device.
    """
    X, X_test = check_inputs("X", X), check_inputs("X_test", X_test)
    y, y_test = check_labels("y", y, len(X)), check_labels("y_test", y_test, len(X_test))
    if X.shape[1:] != X_test.shape[1:]:
        raise InputError(f"X holds inputs of shape {X.shape[1:]}, but X_test of shape {X_test.shape[1:]}")
    if y.min() == y.max():
        raise InputError("y must hold at least two classes")
    if not members:
        raise InputError("members is empty: a stack needs at least one net")
    check_number("checkpoint_seconds", checkpoint_seconds)
    device = resolve(device)
    if recipe.trains_alone and members[1:]:
        each = partial(train_stack, device=device, checkpoint_seconds=checkpoint_seconds, metric=metric)
        results = []
        for at, member in enumerate(members):
            file = checkpoint and f"{os.fspath(checkpoint)}.{at}"
            report = on_values and (lambda _, *point, at=at: on_values(at, *point))
            arrays = X, y, X_test, y_test
            results += each(recipe, [member], *arrays, checkpoint=file, on_epoch=on_epoch, on_values=report)
        return results

    with (
        memory_advice(len(members), device),
        arithmetic(device, recipe.precision),
        seeded(0),
        torch.enable_grad(),
    ):
        start = partial(Training, recipe, members, X, y, X_test, y_test, device, metric)
        run = start()
        try:
            saved = None if checkpoint is None else run.resume(Path(checkpoint), checkpoint_seconds)
        except CannotKeep:  # and the user's objects are half restored
            run, saved = start(), None
        while not run.is_over():
            run.train_epoch(run.epochs_done)
            # The last epoch's values are whole only once the nets have been evaluated.
            if on_values and not run.is_over():
                run.report_values(on_values)
            if saved is not None:
                saved.save_if_due(run.curves)
            if on_epoch is not None:
                on_epoch(run.epochs_done)
        results = run.results()
        if on_values:
            run.report_values(on_values)
        return results
