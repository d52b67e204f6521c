"""Find the faults of a stack's settings and of its users' code in one step, before a long training does."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from marginlab._errors import InputError
from marginlab._user_code import defined_at, import_callable, is_import_path

from ._settings import Member, Recipe
from ._train import train_stack

_FEWEST_ROWS, _MOST_ROWS = 4, 32


def check_stack(
    recipe: Recipe,
    members: Sequence[Member],
    input_shape: Sequence[int],
    n_classes: int,
    *,
    saving: bool = False,
) -> None:
    """Train each member for one batch of random inputs on the CPU, and raise what `train_stack` would.

    Args:
        recipe: As for `train_stack`.
        members: Likewise. Their rows are ignored.
        input_shape: (C, H, W) for images, or (d,) for rows of numbers.
        n_classes: The number of classes.
        saving: Also find out whether the net can be saved.

    Raises:
        ValueError: A setting is at fault, or your own network, loss or penalty is. The message then has
            its file and line.
    """
    rows = int(np.clip(recipe.batch_size, _FEWEST_ROWS, _MOST_ROWS))
    rng, shape = np.random.default_rng(0), (rows, *input_shape)
    X = rng.integers(0, 256, shape, np.uint8) if len(shape) == 4 else rng.standard_normal(shape, np.float32)
    y = np.arange(rows) // 2 % n_classes
    # At this rate the net stays as it was built, so whatever is not finite comes from the code.
    brief = replace(
        recipe,
        epochs=1,
        batch_size=min(recipe.batch_size, _MOST_ROWS),
        learning_rate=1e-20,
        validation_share=0.0,
        patience=None,
    )
    for member in members:
        alone = replace(member, rows=None, test_rows=None, validation_rows=None)
        (result,) = train_stack(brief, [alone], X, y, X[:1], [n_classes - 1])
        if saving and not result.diverged:
            with tempfile.TemporaryDirectory(prefix="marginlab-") as scratch:
                result.model.save(Path(scratch, "net.npz"))
        own: tuple[tuple[str, str], ...] = (
            ("loss", member.loss),
            ("penalty", member.penalty or ""),
            ("batch", recipe.batch or ""),
        )
        own += (("step", recipe.step or ""),)
        if result.diverged and (
            terms := [
                f"the {role} {path}{defined_at(import_callable(path, role))}"
                for role, path in own
                if is_import_path(path)
            ]
        ):
            raise InputError(
                f"{' or '.join(terms)} gives a value or a gradient that is not "
                "finite, even for an untrained net. Look for a division by 0, or the root or logarithm of 0."
            )
