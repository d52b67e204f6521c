"""Which rows to hold out. Rows of one group, such as one patient's visits, stay on one side."""

import numpy as np

from marginlab._errors import InputError


def stratified_split(
    y: np.ndarray, share: float, seed: int, groups: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The kept and the held-out rows. Each class gives the nearest count, but never its last row or group."""
    if not 0 < share < 1:
        raise InputError(f"the test share must lie between 0 and 1, not {share:g}.")
    unit_of_row, strata, sizes = units_of(y, groups)
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    ranked = shuffled[np.argsort(strata[shuffled], kind="stable")]
    held = np.zeros(len(strata), bool)
    for members in np.split(ranked, np.cumsum(np.bincount(strata))[:-1]):
        wanted = int(share * sizes[members].sum() + 0.5)
        held[members[: min(nearest_prefix(sizes[members], wanted), len(members) - 1)]] = True
    # Groups of several classes can take all of a common class with them.
    for lost in np.setdiff1d(y, y[~held[unit_of_row]]):
        held[unit_of_row[np.argmax(y == lost)]] = False
    return np.flatnonzero(~held[unit_of_row]), np.flatnonzero(held[unit_of_row])


def held_out(
    y: np.ndarray, share: float, seed: int, groups: np.ndarray | None, in_order: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The kept and the held-out rows: the latest runs of rows that are in order, and otherwise a stratified
    draw."""
    if groups is None or not in_order or not 0 < share < 1:
        return stratified_split(y, share, seed, groups)
    runs, sizes = np.unique(groups, return_counts=True)
    count = min(max(1, nearest_prefix(sizes[::-1], int(share * len(y) + 0.5))), len(runs) - 1)
    held = groups > runs[-1 - count]
    # A model must know every class, so one that appears only late gives its first run to the training.
    for lost in np.setdiff1d(y, y[~held]):
        held[(y == lost) & (groups == groups[y == lost].min())] = False
    return np.flatnonzero(~held), np.flatnonzero(held)


def units_of(y: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What is drawn whole: each row's unit, and each unit's rarest class and number of rows."""
    if groups is None:
        return np.arange(len(y)), y, np.ones(len(y), np.int64)
    _, unit_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rarest_first = np.lexsort((y, np.bincount(y)[y], unit_of_row))
    return unit_of_row, y[rarest_first[np.cumsum(sizes) - sizes]], sizes


def nearest_prefix(sizes: np.ndarray, rows: int) -> int:
    """How many of the units, taken in order, come nearest to so many rows."""
    return int(np.count_nonzero(np.cumsum(sizes) - sizes / 2 <= rows))
