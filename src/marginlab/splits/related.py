"""Statistical tests that find dependent rows from their values: duplicates, near-duplicates and runs.

Such rows would leak between the training and the test set of a random split. Each test compares the table
with what chance would give. It looks at a sample first, so that a table of independent rows costs little
time.
"""

from typing import Any

import numpy as np

from marginlab.splits import neighbours

_FEWEST_ROWS, _SAMPLE_ROWS = 50, 3_000
_MOST_DIMENSIONS, _FEWEST_DISTINCT_VALUES, _IMAGE_SIDE = 128, 10, 8
# A few clusters or groups are just the shape of the classes. New data will fall into the same ones, so
# they cause no leakage.
_FEWEST_GROUPS, _GROUPS_PER_CLASS = 10, 4


def as_values(X: Any) -> np.ndarray:
    """Return the data as one dense matrix.

    Images are downscaled, and wide sparse rows are reduced to fewer columns by feature hashing.
    """
    if not isinstance(X, np.ndarray):
        used, columns = np.unique(X.indices, return_inverse=True)
        signs: Any = np.float32(1)
        if len(used) > _MOST_DIMENSIONS:
            random = np.random.default_rng(0)
            signs = random.choice(np.array([-1, 1], np.float32), len(used))[columns]
            columns = random.integers(_MOST_DIMENSIONS, size=len(used))[columns]
        width = max(1, min(len(used), _MOST_DIMENSIONS))
        return type(X)((X.data * signs, columns, X.indptr), shape=(X.shape[0], width)).toarray()
    if X.ndim == 2:
        return X
    for axis in (2, 3):
        starts = np.unique(np.arange(_IMAGE_SIDE) * X.shape[axis] // _IMAGE_SIDE)
        X = np.concatenate(
            [
                np.add.reduceat(part, starts, axis, np.float32)
                for part in np.array_split(X, len(X) // 1_000 + 1)
            ]
        )
    return X.reshape(len(X), -1)


def as_points(values: np.ndarray) -> np.ndarray:
    """Return the continuous columns, standardised and clipped, as points between which to measure distances.

    Columns with few distinct values are left out, since they would make unrelated rows look like neighbours.
    Very wide data is reduced by a random projection.
    """
    sample = np.sort(_sample(values), axis=0)
    is_continuous = np.count_nonzero(np.diff(sample, axis=0), axis=0) >= _FEWEST_DISTINCT_VALUES
    sample = sample[:, is_continuous].astype(np.float64)
    sample = sample.clip(sample[len(sample) // 100], sample[-1 - len(sample) // 100])
    points = ((values[:, is_continuous] - sample.mean(axis=0)) / np.maximum(sample.std(axis=0), 1e-30)).clip(
        -8, 8
    )
    if points.shape[1] > _MOST_DIMENSIONS:
        projection = np.random.default_rng(0).normal(size=(points.shape[1], _MOST_DIMENSIONS))
        points = points @ (projection / np.sqrt(points.shape[1]))
    return points


def duplicate_groups(values: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """Return each row's group of exact duplicates, or None if duplicates are not unusually common.

    They are unusually common if there are far more of them than after shuffling each column within the
    classes.
    """
    found = _distinct_row_ids(values)
    if (repeated := 1 - (found.max() + 1) / len(y)) <= 0.02:
        return None
    shuffled = _shuffled_within_classes(_merge_one_hot(values), y)
    by_chance = 1 - (_distinct_row_ids(shuffled).max() + 1) / len(y)
    return found if repeated > 0.02 + 5 * by_chance else None


def near_duplicate_groups(points: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """Return each row's cluster of near-duplicates, or None if there are too few such clusters.

    Near-duplicates are rows that are much nearer to each other than to any other row.
    """
    if points.shape[1] < 2 or len(y) < _FEWEST_ROWS:
        return None
    clustered = neighbours.clustered_fraction(points)
    if clustered < 0.25 or clustered < 0.2 + 2 * neighbours.clustered_fraction(
        _shuffled_within_classes(points, y)
    ):
        return None
    found = neighbours.clusters(points)
    return found if np.count_nonzero(np.bincount(found) > 1) >= fewest_groups(y) else None


def is_autocorrelated(points: np.ndarray, y: np.ndarray) -> bool:
    """Return whether the rows are autocorrelated, as those of a series or of a clustered file are.

    They are if a row is much nearer to the next row than to one further on. Both the file's order and the
    order within each class are tried.
    """
    if len(y) < _FEWEST_ROWS or not points.shape[1]:
        return False
    points = _centred_by_class(points, y)
    for order in (np.arange(len(y)), np.argsort(y, kind="stable")):
        positions = np.random.default_rng(0).permutation(len(y) - 1)[:_SAMPLE_ROWS]
        positions = positions[y[order[positions]] == y[order[positions + 1]]]
        if len(positions) < 40:
            continue
        steps = points[order[positions + 1]] - points[order[positions]]
        # A table that is only sorted by a feature is no series. So the sorted features are left out, and
        # the lag is kept short, since features that correlate with them drift slowly too.
        is_unsorted = np.minimum((steps > 0).mean(axis=0), (steps < 0).mean(axis=0)) > 0.01
        lags = np.maximum(10, np.bincount(y)[y[order[positions]]] // (12 if is_unsorted.all() else 200))
        others = np.where(positions + lags < len(y), positions + lags, positions - lags)
        # Only rows of one class are compared, since another class may have a larger variance.
        if np.count_nonzero(same_class := y[order[others]] == y[order[positions]]) < 20:
            continue
        near, far = (
            np.square(each[:, is_unsorted]).sum(axis=1)
            for each in (steps, points[order[others[same_class]]] - points[order[positions[same_class]]])
        )
        # Among independent rows, a quarter of the near distances would lie below the far ones' quartile.
        quartile = np.quantile(far, 0.25)
        beyond_chance = np.mean(near < quartile) - 0.25 > 4.5 * np.sqrt(
            0.25 * 0.75 * (1 / len(near) + 0.5 / len(far))
        )
        if beyond_chance and np.quantile(near, 0.25) < quartile / 2:
            return True
    return False


def spread_ratio(points: np.ndarray, y: np.ndarray, codes: np.ndarray) -> float:
    """Return the median squared distance between rows with one code, divided by that for adjacent codes.

    The ratio is near 1 if the codes are a category or a measurement, and small if they identify groups.
    """
    random, points = np.random.default_rng(0), _centred_by_class(points, y)
    order, sizes = np.lexsort((random.random(len(y)), codes)), np.bincount(codes)
    positions = _sample(np.flatnonzero(np.diff(codes[order]) == 0))
    own_codes = codes[order[positions]]
    adjacent_codes = np.where(own_codes + 1 < len(sizes), own_codes + 1, own_codes - 1)
    other_code_positions = np.cumsum(sizes)[adjacent_codes] - 1 - random.integers(sizes[adjacent_codes])
    within, between = (
        np.median(np.square(points[order[positions]] - points[order[others]]).sum(axis=1))
        for others in (positions + 1, other_code_positions)
    )
    return float(within / between) if between else 1.0


def fewest_groups(y: np.ndarray) -> int:
    """Return how many groups there must be before they are treated as groups."""
    return max(_FEWEST_GROUPS, _GROUPS_PER_CLASS * (int(y.max()) + 1))


def _sample(values: np.ndarray) -> np.ndarray:
    return values[np.random.default_rng(0).permutation(len(values))[:_SAMPLE_ROWS]]


def _rows_of_each(codes: np.ndarray) -> list[np.ndarray]:
    """Return the row indices for each code."""
    # Narrow integers sort faster.
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes))[:-1])


def _centred_by_class(points: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Subtract from each point the mean of its class."""
    sums = np.array([np.bincount(y, column) for column in points.T]).reshape(-1, y.max() + 1).T
    return points - (sums / np.maximum(np.bincount(y), 1)[:, None])[y]


def _distinct_row_ids(values: np.ndarray) -> np.ndarray:
    """Return a number for each row, which equal rows share."""
    rows = np.ascontiguousarray(values + 0)  # Adding 0 turns -0.0 into 0.0.
    return np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_inverse=True)[1]


def _shuffled_within_classes(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Shuffle each column on its own, within each class."""
    random, result = np.random.default_rng(0), np.empty_like(values)
    for rows in _rows_of_each(y):
        result[rows] = random.permuted(values[rows], axis=0)
    return result


def _merge_one_hot(values: np.ndarray) -> np.ndarray:
    """Merge adjacent one-hot columns into one column, since a category must be shuffled as a whole."""
    joined: list[np.ndarray] = []
    follows_binary = False
    for place, column in enumerate(values.T, 2):
        is_binary = bool(((column == 0) | (column == 1)).all())
        if is_binary and follows_binary and not (joined[-1] * column).any():
            joined[-1] = joined[-1] + place * column
        else:
            joined.append(column)
        follows_binary = is_binary
    return np.column_stack(joined)
