"""A row's circle: its nearest rows, up to the largest jump in their distances."""

import numpy as np

from marginlab._jit import inlined, kernel_decorator

_LEAST_JUMP, _LEAST_SQUARE, _BLOCK_ROWS, _HALVINGS = 1.25, 1e-8, 1_024, 10
# A float32 leaves these bits of a float64 free. A zero with a row in them would be a slow, denormal number.
_ROW_BITS, _NEARLY_ZERO = 2**29 - 1, 1e-30
_kernel = kernel_decorator()


def circles(points: np.ndarray, queries: np.ndarray, most: int) -> np.ndarray:
    """For each query, the rows of its circle from the nearest on, filled up with -1."""
    count = min(most, len(points))
    columns, asked = (np.ascontiguousarray(each, np.float32) for each in (points.T, points[queries]))
    found = np.full((len(queries), count), np.inf)
    _find_nearest(columns, asked, found, np.empty(_BLOCK_ROWS, np.float32), np.empty(_BLOCK_ROWS, np.int64))
    rows = np.full(found.shape, -1)
    _cut_at_jumps(found, rows)
    return rows


@_kernel
def _cut_at_jumps(found: np.ndarray, rows: np.ndarray) -> None:
    for query in range(len(found)):
        squares, size, largest = found[query], 1, 0.0
        for place in range(2, len(squares)):
            before, after = max(squares[place - 1], _LEAST_SQUARE), max(squares[place], _LEAST_SQUARE)
            if after > _LEAST_JUMP**2 * before:
                # By chance, jumps between the first few neighbours are the largest.
                weighed = np.log(after / before) * np.sqrt(place - 1)
                if weighed > largest:
                    size, largest = place, weighed
        for place in range(size):
            rows[query, place] = np.float64(squares[place]).view(np.int64) & _ROW_BITS


@_kernel
def _find_nearest(
    columns: np.ndarray, asked: np.ndarray, found: np.ndarray, scratch: np.ndarray, near: np.ndarray
) -> None:
    """Keeps each query's least squared distances in order, each with its row in its last bits.

    Every query passes over one block of rows while that is in the cache. Choices are made without branches,
    which would mostly be mispredicted.
    """
    for first in range(0, columns.shape[1], _BLOCK_ROWS):
        squares = scratch[: columns.shape[1] - first]
        for query in range(len(asked)):
            _fill_squares(columns, first, asked[query], squares)
            kept = found[query]
            limit = _limit(squares, len(kept)) if first == 0 else np.float32(kept[-1])
            if not _count_within(squares, limit):
                continue
            count = np.uint64(0)
            for row in range(len(squares)):
                near[count] = row
                count += np.uint64(squares[row] <= limit)
            for row in near[:count]:
                new = np.int64(np.float64(squares[row]).view(np.int64) | (first + row)).view(np.float64)
                for place in range(len(kept)):
                    kept[place], new = min(kept[place], new), max(kept[place], new)


@inlined
def _fill_squares(columns: np.ndarray, first: int, point: np.ndarray, squares: np.ndarray) -> None:
    for row in range(len(squares)):
        squares[row] = _NEARLY_ZERO
    for feature in range(len(columns)):
        values, own = columns[feature, first:], point[feature]
        for row in range(len(squares)):
            squares[row] += (values[row] - own) * (values[row] - own)


@inlined
def _limit(squares: np.ndarray, wanted: int) -> np.float32:
    """A value that the `wanted` least squares do not exceed, and few others. Counting beats sorting."""
    low, high, trial = np.float32(0), np.float32(np.inf), squares[0] + squares[-1]
    for _ in range(_HALVINGS):
        count = _count_within(squares, trial)
        if wanted <= count < wanted + 8:
            return trial
        low, high = (trial, high) if count < wanted else (low, trial)
        trial = min((low + high) * np.float32(0.5), trial * np.float32(4))
    return high


@inlined
def _count_within(squares: np.ndarray, limit: np.float32) -> np.int32:
    count = np.int32(0)
    for row in range(len(squares)):
        count = np.int32(count + (squares[row] <= limit))
    return count
