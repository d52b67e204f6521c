"""Finds clusters of near-duplicates: rows that are much nearer to each other than to any other row.

A row's *circle* is the row itself and its nearest neighbours, up to the largest jump in their distances. If
there is no clear jump, the circle holds only the row.
"""

from collections.abc import Iterator

import numpy as np

_NEIGHBOURS, _QUERIES = 26, 200
# A jump is a distance that exceeds the one before it by this factor.
_LEAST_JUMP = 1.25
_MOST_ROWS_IN_ONE_CELL, _PARTITIONS, _CELL_ROWS = 10_000, 3, 600


def clustered_fraction(points: np.ndarray) -> float:
    """Estimate the fraction of the rows whose circle is also that of its farthest member."""
    own = _circles(points, np.random.default_rng(0).permutation(len(points))[:_QUERIES])
    if not len(with_others := own[own[:, 1] >= 0]):
        return 0
    farthest = with_others[np.arange(len(with_others)), (with_others >= 0).sum(axis=1) - 1]
    agree = (np.sort(_circles(points, farthest), axis=1) == np.sort(with_others, axis=1)).all(axis=1)
    return np.count_nonzero(agree) / len(own)


def clusters(points: np.ndarray) -> np.ndarray:
    """Return each row's cluster."""
    links = [cell[_links(points[cell])] for cell in _cells(points) if len(cell) > 3]
    return components(len(points), *np.hstack(links))


def components(count: int, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Return each of `count` nodes' connected component, given edges from `firsts` to `seconds`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(firsts), bool), (firsts, seconds)), shape=(count, count))
    return connected_components(links, directed=False)[1].astype(np.int64)


def _circles(points: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return the circle of each row in `queries`, sorted by distance and padded with -1."""
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(points)), algorithm="brute").fit(points)
    distances, rows = search.kneighbors(points[queries])
    jumps = np.diff(np.log(distances[:, 1:].clip(min=1e-4)))
    # Chance makes the largest jumps among the first few neighbours, so those count less.
    weighted = np.where(jumps > np.log(_LEAST_JUMP), jumps, 0) * np.sqrt(np.arange(1, jumps.shape[1] + 1))
    sizes = np.where(weighted.any(axis=1), weighted.argmax(axis=1) + 2, 1)
    return np.where(np.arange(rows.shape[1]) < sizes[:, None], rows, -1)


def _links(points: np.ndarray) -> np.ndarray:
    """Link each row to those members of its circle whose own circle includes it, or includes no other row."""
    circles = _circles(points, np.arange(len(points)))
    firsts, seconds = pairs = np.array([(circles >= 0).nonzero()[0], circles[circles >= 0]])
    return pairs[:, (circles[seconds] == firsts[:, None]).any(axis=1) | (circles[seconds, 1] < 0)]


def _cells(points: np.ndarray) -> Iterator[np.ndarray]:
    """Yield sets of rows that are small enough to compare all their pairs.

    Each row joins the nearest of some random centres. A cluster that one such partition cuts apart is likely
    to be whole in another.
    """
    from sklearn.metrics import pairwise_distances_argmin

    if len(points) <= _MOST_ROWS_IN_ONE_CELL:
        yield np.arange(len(points))
        return
    random = np.random.default_rng(0)
    for _ in range(_PARTITIONS):
        nearest = pairwise_distances_argmin(points, random.choice(points, len(points) // _CELL_ROWS, False))
        yield from np.split(np.argsort(nearest, kind="stable"), np.cumsum(np.bincount(nearest))[:-1])
