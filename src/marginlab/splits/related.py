"""Rules that find rows which belong together, from their values alone.

Each compares the table with what chance would give, and looks at a sample first, so that clean tables pay
little.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import Any

import numpy as np

_NEIGHBOURS, _QUERIES, _SAMPLE_ROWS = 24, 200, 3_000
_ROWS_IN_FULL, _DIVISIONS, _CELL_ROWS = 10_000, 3, 600
_MOST_DIMENSIONS, _FEWEST_LEVELS, _IMAGE_SIDE = 128, 10, 8
# Fewer clumps or groups than this are the shape of the classes, and new data will fall into the same.
FEWEST_GROUPS, _GROUPS_PER_CLASS = 10, 4


def as_values(X: Any) -> np.ndarray:
    """Images shrunk, and wide sparse rows summed into fewer columns, as one dense matrix."""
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
    """The columns of measurements, standardised. Columns of few levels would make neighbours by
    themselves."""
    sample = np.sort(_sample(values), axis=0)
    is_measured = np.count_nonzero(np.diff(sample, axis=0), axis=0) >= _FEWEST_LEVELS
    sample = sample[:, is_measured].astype(np.float64)
    sample = sample.clip(sample[len(sample) // 100], sample[-1 - len(sample) // 100])
    points = ((values[:, is_measured] - sample.mean(axis=0)) / np.maximum(sample.std(axis=0), 1e-30)).clip(
        -8, 8
    )
    if points.shape[1] > _MOST_DIMENSIONS:
        mixing = np.random.default_rng(0).normal(size=(points.shape[1], _MOST_DIMENSIONS))
        points = points @ (mixing / np.sqrt(points.shape[1]))
    return points


def copies(values: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """A number for each set of equal rows, if there are far more than with each column shuffled within the
    classes."""
    found = _distinct(values)
    if (repeated := 1 - (found.max() + 1) / len(y)) <= 0.02:
        return None
    by_chance = 1 - (_distinct(_shuffled(_dummies_joined(values), y)).max() + 1) / len(y)
    return found if repeated > 0.02 + 5 * by_chance else None


def clumps(points: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """A number for each set of rows that are much nearer to each other than to any other row."""
    if points.shape[1] < 2 or len(y) < 2 * _NEIGHBOURS:
        return None
    if (share := _share_in_clumps(points)) < 0.25 or share < 0.2 + 2 * _share_in_clumps(_shuffled(points, y)):
        return None
    from joblib import cpu_count
    from threadpoolctl import threadpool_limits

    found = np.arange(len(y))
    # The products are small, and on a busy machine BLAS's own threads make them many times slower.
    with ThreadPoolExecutor(cpu_count()) as pool, threadpool_limits(1):
        for cells in _divisions(points, pool):
            links = pool.map(_links, (points[cell] for cell in cells), (found[cell] for cell in cells))
            firsts, seconds = found[
                np.hstack([cell[pairs] for cell, pairs in zip(cells, links, strict=True)])
            ]
            found = components(found.max() + 1, firsts, seconds)[found]
    return found if np.count_nonzero(np.bincount(found) > 1) >= fewest_groups(y) else None


def follow_each_other(points: np.ndarray, y: np.ndarray) -> bool:
    """Whether a row is much nearer to the next than to one some way on, in the file or within its class."""
    if len(y) < 50 or not points.shape[1]:
        return False
    points = _within_classes(points, y)
    for order in (np.arange(len(y)), np.argsort(y, kind="stable")):
        places = np.random.default_rng(0).permutation(len(y) - 1)[:_SAMPLE_ROWS]
        places = places[y[order[places]] == y[order[places + 1]]]
        if len(places) < 40:
            continue
        steps = points[order[places + 1]] - points[order[places]]
        # A table that is sorted by a feature drifts with it, but no faster over one row than over ten.
        is_free = np.minimum((steps > 0).mean(axis=0), (steps < 0).mean(axis=0)) > 0.01
        lags = np.maximum(10, np.bincount(y)[y[order[places]]] // (12 if is_free.all() else 200))
        others = np.where(places + lags < len(y), places + lags, places - lags)
        # Another class may spread further.
        if np.count_nonzero(alike := y[order[others]] == y[order[places]]) < 20:
            continue
        near, far = (
            np.square(each[:, is_free]).sum(axis=1)
            for each in (steps, points[order[others[alike]]] - points[order[places[alike]]])
        )
        usual = np.quantile(far, 0.25)
        beyond_chance = np.mean(near < usual) - 0.25 > 4.5 * np.sqrt(
            0.25 * 0.75 * (1 / len(near) + 0.5 / len(far))
        )
        if beyond_chance and np.quantile(near, 0.25) < usual / 2:
            return True
    return False


def spread_within(points: np.ndarray, y: np.ndarray, codes: np.ndarray) -> float:
    """The squared distance between rows of one code, over that between rows of successive codes.

    It is near 1 for a category or a measurement, and small where the codes name groups.
    """
    random, points = np.random.default_rng(0), _within_classes(points, y)
    order, sizes = np.lexsort((random.random(len(y)), codes)), np.bincount(codes)
    places = _sample(np.flatnonzero(np.diff(codes[order]) == 0))
    own = codes[order[places]]
    beside = np.where(own + 1 < len(sizes), own + 1, own - 1)
    strangers = np.cumsum(sizes)[beside] - 1 - random.integers(sizes[beside])
    within, between = (
        np.median(np.square(points[order[places]] - points[order[others]]).sum(axis=1))
        for others in (places + 1, strangers)
    )
    return float(within / between) if between else 1.0


def fewest_groups(y: np.ndarray) -> int:
    return max(FEWEST_GROUPS, _GROUPS_PER_CLASS * (int(y.max()) + 1))


def components(count: int, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(firsts), bool), (firsts, seconds)), shape=(count, count))
    return connected_components(links, directed=False)[1].astype(np.int64)


def _sample(values: np.ndarray) -> np.ndarray:
    return values[np.random.default_rng(0).permutation(len(values))[:_SAMPLE_ROWS]]


def _rows_of_each(codes: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")  # short ones sort faster
    return np.split(order, np.cumsum(np.bincount(codes))[:-1])


def _within_classes(points: np.ndarray, y: np.ndarray) -> np.ndarray:
    sums = np.array([np.bincount(y, column) for column in points.T]).reshape(-1, y.max() + 1).T
    return points - (sums / np.maximum(np.bincount(y), 1)[:, None])[y]


def _distinct(values: np.ndarray) -> np.ndarray:
    rows = np.ascontiguousarray(values + 0)  # so that -0.0 is 0.0
    return np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_inverse=True)[1]


def _shuffled(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    random, result = np.random.default_rng(0), np.empty_like(values)
    for rows in _rows_of_each(y):
        result[rows] = random.permuted(values[rows], axis=0)
    return result


def _dummies_joined(values: np.ndarray) -> np.ndarray:
    """Adjacent 0/1 columns that exclude each other are one category, and must be shuffled as one."""
    joined: list[np.ndarray] = []
    is_open = False
    for place, column in enumerate(values.T, 2):
        is_flag = bool(((column == 0) | (column == 1)).all())
        if is_flag and is_open and not (joined[-1] * column).any():
            joined[-1] = joined[-1] + place * column
        else:
            joined.append(column)
        is_open = is_flag
    return np.column_stack(joined)


def _circles(points: np.ndarray, queries: np.ndarray) -> np.ndarray:
    from marginlab.splits.circles import circles

    return circles(points, queries, _NEIGHBOURS + 2)


def _share_in_clumps(points: np.ndarray) -> float:
    """Of a sample, the rows whose farthest companion has the very same companions."""
    own = _circles(points, _sample(np.arange(len(points)))[:_QUERIES])
    if not len(with_others := own[own[:, 1] >= 0]):
        return 0
    farthest = with_others[np.arange(len(with_others)), (with_others >= 0).sum(axis=1) - 1]
    agree = (np.sort(_circles(points, farthest), axis=1) == np.sort(with_others, axis=1)).all(axis=1)
    return np.count_nonzero(agree) / len(own)


def _links(points: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The pairs of rows of which one counts the other among its companions, unless the other has different
    ones.

    One row speaks for each `known` clump.
    """
    if len(points) < 4:
        return np.empty((2, 0), np.int64)
    circles = np.full((len(points), min(_NEIGHBOURS + 2, len(points))), -1, np.int32)
    speakers = np.unique(known, return_index=True)[1]
    circles[speakers] = own = _circles(points, speakers)
    pairs = np.array([speakers.repeat((own >= 0).sum(axis=1)), own[own >= 0]])
    firsts, seconds = pairs[:, known[pairs[0]] != known[pairs[1]]]
    if len(unasked := np.flatnonzero(np.bincount(seconds[circles[seconds, 0] < 0]))):
        circles[unasked] = _circles(points, unasked)
    is_mutual = (circles[seconds] == firsts[:, None]).any(axis=1)
    return np.array([firsts, seconds])[:, is_mutual | (circles[seconds, 1] < 0)]


def _divisions(points: np.ndarray, pool: ThreadPoolExecutor) -> Iterator[list[np.ndarray]]:
    """Into cells that are small enough to compare in full. A clump that one division cuts, another keeps."""
    if len(points) <= _ROWS_IN_FULL:
        yield [np.arange(len(points))]
        return
    random, points = np.random.default_rng(0), points.astype(np.float32)
    parts = np.array_split(np.pad(points, ((0, 0), (0, 1)), constant_values=1), len(points) // _CELL_ROWS)
    for _ in range(_DIVISIONS):
        centres = points[random.choice(len(points), len(points) // _CELL_ROWS, replace=False)]
        terms = np.vstack([-2 * centres.T, np.square(centres).sum(axis=1)])
        nearest = np.concatenate(list(pool.map(_least_product, parts, repeat(terms))))
        yield _rows_of_each(nearest)


def _least_product(rows: np.ndarray, terms: np.ndarray) -> np.ndarray:
    return (rows @ terms).argmin(axis=1)
