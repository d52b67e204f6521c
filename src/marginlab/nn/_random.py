"""Random streams that depend on a net's seed, their purpose and the epoch, and on nothing else.

No generator lives longer than an epoch, so a checkpoint needs no random state and an evaluation
cannot disturb one.
"""

from enum import IntEnum

import numpy as np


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
