"""A row's circle: its nearest rows, up to the largest jump in their distances."""

import numpy as np

from marginlab._jit import kernel_decorator

_LEAST_JUMP, _BLOCK_ROWS = 1.25, 1_024
# A float32 leaves these bits of a float64 free. A zero with a row in them would be a slow, denormal number.
_ROW_BITS, _NEARLY_ZERO = 2**29 - 1, 1e-30
_kernel = kernel_decorator()


def circles(points: np.ndarray, queries: np.ndarray, most: int) -> np.ndarray:
    """For each query, the rows of its circle from the nearest on, filled up with -1."""
    count = min(most, len(points))
    columns, asked = (np.ascontiguousarray(each, np.float32) for each in (points.T, points[queries]))
    found, scratch = np.full((len(queries), count), np.inf), np.empty(_BLOCK_ROWS, np.float32)
    _find_nearest(columns, asked, found, scratch)
    squares = found[:, 1:].astype(np.float32).clip(min=1e-8)
    jumps = np.log(squares[:, 1:] / squares[:, :-1]) / 2
    # By chance, jumps between the first few neighbours are the largest.
    weighed = jumps * (jumps > np.log(_LEAST_JUMP)) * np.sqrt(np.arange(1, count - 1, dtype=np.float32))
    sizes = np.where(weighed.any(axis=1), weighed.argmax(axis=1) + 2, 1)
    return np.where(np.arange(count) < sizes[:, None], found.view(np.int64) & _ROW_BITS, -1)


@_kernel
def _find_nearest(columns: np.ndarray, asked: np.ndarray, found: np.ndarray, scratch: np.ndarray) -> None:
    """Keeps each query's least squared distances in order, each with its row in its last bits.

    Every query passes over one block of rows while that is in the cache.
    """
    for first in range(0, columns.shape[1], _BLOCK_ROWS):
        block = scratch[: columns.shape[1] - first]
        for query in range(len(asked)):
            for row in range(len(block)):
                block[row] = _NEARLY_ZERO
            for feature in range(len(columns)):
                values, own = columns[feature, first:], asked[query, feature]
                for row in range(len(block)):
                    block[row] += (values[row] - own) * (values[row] - own)
            kept = found[query]
            for row in range(len(block)):
                if block[row] < kept[-1]:
                    bits = np.float64(block[row]).view(np.int64) | (first + row)
                    new = np.int64(bits).view(np.float64)
                    # Without branches, which would mostly be mispredicted.
                    for place in range(len(kept)):
                        kept[place], new = min(kept[place], new), max(kept[place], new)
