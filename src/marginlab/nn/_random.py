"""Random streams that depend on a net's seed, their purpose and the epoch, and on nothing else.

No generator lives longer than an epoch, so a checkpoint needs no random state and an evaluation
cannot disturb one.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import numpy as np
import torch


class Stream(IntEnum):
    WEIGHTS = 0
    ORDER = 1
    AUGMENTATION = 2
    DROPOUT = 3
    OWN_CODE = 4
    VALIDATION = 5
    OWN_WEIGHTS = 6
    OWN_OPTIMIZER = 7


def generator(seed: int, stream: Stream, epoch: int = 0) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(int(seed), spawn_key=(int(stream), epoch)))


def torch_seed(seed: int, stream: Stream, epoch: int = 0) -> int:
    return int(generator(seed, stream, epoch).integers(2**62))


def seed_global_generators(seed: int, *, on_cuda: bool) -> None:
    """All that a user's code may draw from."""
    torch.default_generator.manual_seed(seed)
    if on_cuda:
        torch.cuda.manual_seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    random.seed(seed)


@contextmanager
def keeping_global_generators() -> Iterator[None]:
    """Python's and NumPy's, which are seeded for a user's code."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
