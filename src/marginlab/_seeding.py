"""Seeds every global random generator that a user's code may draw from, without importing torch for it."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


def seed_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed(seed)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """The caller's generators come back afterwards."""
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            devices = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
            undo.enter_context(torch.random.fork_rng(devices=devices))
        seed_generators(seed)
        yield


def call_seeded(seed: int, function: Callable[[], T]) -> T:
    """A function that turns out to import torch is called again, since torch could not be seeded before."""
    had_torch = "torch" in sys.modules
    with seeded(seed):
        result = function()
    return result if had_torch or "torch" not in sys.modules else call_seeded(seed, function)


def generators_state() -> Any:
    """Differs once any of them has been drawn from."""
    _, keys, *position = np.random.get_state()  # noqa: NPY002
    torch = sys.modules.get("torch")
    return random.getstate(), np.array(keys).tobytes(), position, torch and torch.get_rng_state().tolist()
