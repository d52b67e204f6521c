"""Decides which rows of a user's data must stay on one side of every split, to prevent group leakage.

It looks for a column of group ids, for duplicates and near-duplicates, and for runs of similar rows, with the
tests in `related`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from marginlab._words import count_of
from marginlab.splits import related
from marginlab.splits.neighbours import components

# A series is cut into this many periods. A held-out fifth of them is enough for a confidence interval.
_PERIODS = 25
# A column of any name holds group ids if `related.spread_ratio` is below this.
_SPREAD_LIMIT = 0.35
NAMING_THE_GROUPS = "for naming the groups"


@dataclass(frozen=True)
class Structure:
    """How the rows of a data set depend on each other.

    Attributes:
        groups: What every split keeps whole, as a number for each row. None for independent rows.
        finding: What was found, in words for the user.
        unused: The reason for each column that must not be a feature.
        individuals: The groups that stand for one thing each, such as a patient. A run or a period is none.
        times: For a time series, each row's time. Its `groups` are then periods, and higher ones are later.
    """

    groups: np.ndarray | None = None
    finding: str = ""
    unused: dict[str, str] = field(default_factory=dict)
    individuals: np.ndarray | None = None
    times: np.ndarray | None = None

    @classmethod
    def of_individuals(cls, groups: np.ndarray | None, finding: str = "", column: str = "") -> "Structure":
        return cls(groups, finding, {column: NAMING_THE_GROUPS} if column else {}, groups)

    @property
    def in_order(self) -> bool:
        return self.times is not None

    @property
    def overlapping_times(self) -> np.ndarray | None:
        """The times, if the periods can overlap in them, since each holds whole individuals."""
        return None if self.individuals is None else self.times

    def in_time(self, times: np.ndarray) -> "Structure":
        """Return the same individuals, in periods of these times."""
        return replace(self, groups=_periods(times, self.individuals), times=times)


def find_structure(
    values: np.ndarray,
    measured: np.ndarray,
    y: np.ndarray,
    *,
    copies: np.ndarray | None = None,
    ids: Mapping[str, np.ndarray] = {},
    codes: Mapping[str, np.ndarray] = {},
    names: Sequence[str] = (),
) -> Structure:
    """Find the groups of the rows.

    Args:
        values: The columns that are searched for exact duplicates.
        measured: The numeric columns, which are called `names`, and give the distances between rows.
        y: The labels.
        copies: Groups of duplicates that are already known.
        ids: The numbered values of the columns that have an id's name. The first gives the groups.
        codes: The same for other columns. One gives the groups only if its rows are much alike.
    """
    duplicates = merged(copies, related.duplicate_groups(values, y) if values.shape[1] else None)
    alike = (
        (name, own)
        for name, own in codes.items()
        if _are_alike(own, measured, [at for at, other in enumerate(names) if other != name], y)
    )
    if column := next(iter(ids.items()), None) or next(alike, None):
        groups = merged(column[1], duplicates)
        assert groups is not None
        finding = (
            f"rows with the same {column[0]!r} belong together, in {count_of(groups.max() + 1, 'group')}"
        )
        return Structure.of_individuals(groups, finding, column[0])
    points = related.as_points(measured)
    firsts = slice(None) if duplicates is None else np.unique(duplicates, return_index=True)[1]
    near = related.near_duplicate_groups(points[firsts], y[firsts])
    groups = duplicates if near is None else near if duplicates is None else near[duplicates]
    grouped = 0 if groups is None else np.count_nonzero(np.bincount(groups)[groups] > 1)
    if grouped < 0.8 * len(y) and related.is_autocorrelated(points, y):
        runs = _periods(np.arange(len(y)), duplicates, y if is_sorted_by_class(y) else None)
        finding = f"each row is like the next, so they stay together in {count_of(runs.max() + 1, 'run')}"
        return Structure(runs, finding, individuals=duplicates)
    if groups is None:
        return Structure()
    what = f"{grouped:,} of {len(y):,} rows have {'copies' if near is None else 'near-copies'}"
    return Structure.of_individuals(groups, f"{what}, which leaves {count_of(groups.max() + 1, 'group')}")


def is_sorted_by_class(y: np.ndarray) -> bool:
    """Return whether the rows are sorted by class, or are joined from a few files that each were."""
    return np.count_nonzero(np.diff(y)) < min(3 * (y.max() + 1), (len(y) - np.bincount(y).max()) / 4)


def merged(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    """Merge two groupings, so that rows share a group if they do so in either."""
    if first is None or second is None:
        return second if first is None else first
    offset = first.max() + 1
    joined = components(offset + second.max() + 1, first, offset + second)[first]
    return np.unique(joined, return_inverse=True)[1]


def _periods(times: np.ndarray, groups: np.ndarray | None, classes: np.ndarray | None = None) -> np.ndarray:
    """Cut the time line into periods with about equally many rows, and return each row's period.

    Rows with equal times share a period. So do the rows of a group, at their mean time. With `classes`, each
    class has its own time line.
    """
    quantiles = np.empty(len(times))
    for label in [0] if classes is None else np.unique(classes):
        rows = np.arange(len(times)) if classes is None else np.flatnonzero(classes == label)
        quantiles[rows] = np.searchsorted(np.sort(times[rows]), times[rows]) / len(rows)
    if groups is None:
        return np.unique(np.floor(quantiles * _PERIODS + 1e-9), return_inverse=True)[1]
    # Groups that all span the same time, as in a panel, are put in a random order.
    means = np.bincount(groups, quantiles) / np.bincount(groups)
    order = np.lexsort((np.random.default_rng(0).random(len(means)), means.round(9)))
    return _periods(np.argsort(order)[groups], None)


def _are_alike(codes: np.ndarray, measured: np.ndarray, others: list[int], y: np.ndarray) -> bool:
    """Return whether rows with the same code are alike, both in the `others` columns and in their labels.

    The labels tell groups from ordinary categories. The rows of a district are alike too, but their labels
    differ about as often as those of any rows.
    """
    count = int(codes.max()) + 1
    if count < related.fewest_groups(y):
        return False
    # The sample is about 3,000 rows of whole groups. Their codes are consecutive, as `spread_ratio` needs.
    rows = np.flatnonzero(codes < max(related.fewest_groups(y), 3_000 * count // len(y)))
    codes, y, points = codes[rows], y[rows], related.as_points(measured[rows][:, others])
    if points.shape[1] < 2 or len(rows) < 1.2 * (codes.max() + 1):
        return False
    order = np.argsort(codes, kind="stable")
    differing = (np.diff(y[order]) != 0)[np.diff(codes[order]) == 0]
    share_labels = differing.mean() < 0.6 * (1 - np.square(np.bincount(y) / len(y)).sum())
    return bool(share_labels and related.spread_ratio(points, y, codes) < _SPREAD_LIMIT)
