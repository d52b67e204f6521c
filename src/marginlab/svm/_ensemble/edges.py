"""Where the classes change abruptly along a column, as they do at a limit that a rule has set."""

import numpy as np
from numpy.typing import NDArray

_MOST_COUNTS, _DEPTH = 2**17, 2
# In nats. So much is hardly ever gained by chance, so the held-out labels flatter no member.
_LEAST_GAIN = 12


def sharp_edges(column: NDArray[np.floating], target: NDArray[np.int32]) -> NDArray[np.float64]:
    """The values on both sides of the cuts that separate the classes best."""
    classes = int(target.max()) + 1
    sample = slice(None, None, -(-len(target) * classes // _MOST_COUNTS))
    values, places = np.unique(column[sample], return_inverse=True)
    counts = np.bincount(target[sample] * len(values) + places, minlength=classes * len(values))
    cuts = np.array(_cuts(counts.reshape(classes, -1), _DEPTH), np.intp)
    return values[np.concatenate([cuts, cuts + 1])].astype(np.float64)


def _cuts(counts: NDArray[np.intp], depth: int) -> list[int]:
    if not depth or counts.shape[1] < 2:
        return []
    below = counts.cumsum(axis=1, dtype=np.float32)
    costs = _entropy(below) + _entropy(below[:, -1:] - below)
    if costs[-1] - costs[at := int(costs.argmin())] < _LEAST_GAIN + len(counts):
        return []
    return [
        *_cuts(counts[:, : at + 1], depth - 1),
        at,
        *(at + 1 + cut for cut in _cuts(counts[:, at + 1 :], depth - 1)),
    ]


def _entropy(counts: NDArray[np.float32]) -> NDArray[np.float32]:
    total = counts.sum(axis=0)
    return total * np.log(total.clip(min=1)) - (counts * np.log(counts.clip(min=1))).sum(axis=0)
