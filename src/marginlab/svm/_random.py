"""Random numbers as a function of a seed and the step (SplitMix64).

With no generator state to carry, a fit draws the same numbers however it is cut up and wherever it runs.
"""

import numpy as np
from numpy.typing import NDArray

from marginlab._jit import inlined
from marginlab.svm._jit import kernel


@inlined
def _bits(seed: int, counter: int) -> np.uint64:
    z = np.uint64(seed) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inlined
def clone_draw(seed: int, step: int) -> float:
    """The uniform number that decides whether a plane is duplicated at this step."""
    return np.int64(_bits(seed, 2 * step) >> np.uint64(11)) * 2.0**-53


@kernel
def _fill_clone_draws(draws: NDArray[np.float64], seed: int, steps_done: int) -> None:
    for i in range(len(draws)):
        draws[i] = clone_draw(seed, steps_done + i + 1)


def clone_draws(n: int, seed: int, steps_done: int) -> NDArray[np.float64]:
    """`clone_draw` for each of the next n steps."""
    draws = np.empty(n)
    _fill_clone_draws(draws, seed, steps_done)
    return draws


@kernel
def _fill_permutation(order: NDArray[np.int32], seed: int, steps_done: int) -> None:
    for i in range(len(order)):
        high = _bits(seed, 2 * (steps_done + i) + 1) >> np.uint64(32)
        j = (high * np.uint64(i + 1)) >> np.uint64(32)
        order[i] = order[j]
        order[j] = i


def permutation(n: int, seed: int, steps_done: int) -> NDArray[np.int32]:
    """The order in which the next n steps visit n rows."""
    order = np.empty(n, np.int32)
    _fill_permutation(order, seed, steps_done)
    return order
