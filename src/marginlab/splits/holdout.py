"""Train-test splits. The rows of one group, such as one patient's visits, stay on one side."""

import numpy as np

from marginlab._errors import InputError


def stratified_split(
    y: np.ndarray, share: float, seed: int, groups: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the training rows and the held-out rows of a stratified random split.

    Each class gives as near to `share` of its rows as it can, but its last row or group always stays in
    training.
    """
    if not 0 < share < 1:
        raise InputError(f"the test share must lie between 0 and 1, not {share:g}.")
    unit_of_row, strata, sizes = units_of(y, groups)
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    ranked = shuffled[np.argsort(strata[shuffled], kind="stable")]
    held = np.zeros(len(strata), bool)
    for members in np.split(ranked, np.cumsum(np.bincount(strata))[:-1]):
        wanted = int(share * sizes[members].sum() + 0.5)
        held[members[: min(nearest_prefix(sizes[members], wanted), len(members) - 1)]] = True
    # Groups that mix classes can take every row of a class out of training. One such group is put back.
    for missing_class in np.setdiff1d(y, y[~held[unit_of_row]]):
        held[unit_of_row[np.argmax(y == missing_class)]] = False
    return np.flatnonzero(~held[unit_of_row]), np.flatnonzero(held[unit_of_row])


def held_out(
    y: np.ndarray, share: float, seed: int, groups: np.ndarray | None, in_order: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the training rows and the held-out rows.

    A time series holds out its latest periods. Any other data gets a stratified random split.
    """
    if groups is None or not in_order or not 0 < share < 1:
        return stratified_split(y, share, seed, groups)
    periods, sizes = np.unique(groups, return_counts=True)
    count = min(max(1, nearest_prefix(sizes[::-1], int(share * len(y) + 0.5))), len(periods) - 1)
    held = groups > periods[-1 - count]
    # The model must see every class, so a class that appears only late is trained on in its first period.
    for missing_class in np.setdiff1d(y, y[~held]):
        held[(y == missing_class) & (groups == groups[y == missing_class].min())] = False
    return np.flatnonzero(~held), np.flatnonzero(held)


def apart_in_time(
    train: np.ndarray, test: np.ndarray, y: np.ndarray, times: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Leave out the training rows after one moment and the test rows before it, if there are `times`.

    Whole groups can overlap in time. The moment is the one that keeps the largest product of the two sizes. A
    class that would vanish from training keeps its rows.
    """
    if times is None or not (len(train) and len(test)):
        return train, test
    moments = np.sort(times[test])
    sizes = np.searchsorted(np.sort(times[train]), moments) * (len(test) - np.searchsorted(moments, moments))
    moment = moments[sizes.argmax()]
    is_early = times[train] < moment
    return train[is_early | ~np.isin(y[train], y[train[is_early]])], test[times[test] >= moment]


def units_of(y: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's unit, each unit's class, and each unit's number of rows.

    A unit is what a split keeps whole: a group, or a single row if there are no groups. A group with several
    classes is stratified by the one that is rarest in the data set.
    """
    if groups is None:
        return np.arange(len(y)), y, np.ones(len(y), np.int64)
    _, unit_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rarest_first = np.lexsort((y, np.bincount(y)[y], unit_of_row))
    return unit_of_row, y[rarest_first[np.cumsum(sizes) - sizes]], sizes


def nearest_prefix(sizes: np.ndarray, rows: int) -> int:
    """Return how many of the first units have a total size that is nearest to `rows`."""
    return int(np.count_nonzero(np.cumsum(sizes) - sizes / 2 <= rows))
