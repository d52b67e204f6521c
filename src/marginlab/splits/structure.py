"""The one step that decides which rows of a user's data stay on one side of every split."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from marginlab._words import count_of
from marginlab.splits import related

# Rows in order are cut into so many runs. A fifth of them is enough for an interval.
_RUNS = 25


@dataclass(frozen=True)
class Structure:
    """`groups` numbers the sets of rows. With `in_order`, they are runs of rows, and higher numbers are
    later.

    `finding` says what was found. `unused` has the reason for each column that must be no feature.
    """

    groups: np.ndarray | None = None
    in_order: bool = False
    finding: str = ""
    unused: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Candidate:
    """A column that may name groups. It does if `spread_within` is below `limit`, which its name decides."""

    name: str
    codes: np.ndarray
    limit: float
    is_id: bool = False


def find_structure(
    values: np.ndarray,
    measured: np.ndarray,
    y: np.ndarray,
    candidates: Sequence[Candidate] = (),
    names: Sequence[str] = (),
) -> Structure:
    """`values` has a column for everything in a row, and `measured` has those that are numbers, which have
    these `names`."""
    named = next((each for each in candidates if _names_groups(each, measured, y, names)), None)
    copied = related.copies(values, y) if values.shape[1] else None
    if named:
        whole = joined(named.codes, copied)
        finding = (
            f"rows with the same {named.name!r} belong together, in {count_of(whole.max() + 1, 'group')}"
        )
        return Structure(whole, finding=finding, unused={named.name: "for naming the groups"})
    points = related.as_points(measured)
    if copied is None:
        clumped = related.clumps(points, y)
    else:
        firsts = np.unique(copied, return_index=True)[1]
        clumped = related.clumps(points[firsts], y[firsts])
        clumped = None if clumped is None else clumped[copied]
    groups = copied if clumped is None else clumped
    accompanied = 0 if groups is None else np.count_nonzero(np.bincount(groups)[groups] > 1)
    if accompanied < 0.8 * len(y) and related.follow_each_other(points, y):
        runs = in_runs(np.arange(len(y)), y if is_sorted_by_class(y) else None, copied)
        return Structure(
            runs, True, "each row is like the next, so they are taken to be in the order of time"
        )
    if groups is None:
        return Structure()
    what = f"{accompanied:,} of {len(y):,} rows have {'copies' if clumped is None else 'near-copies'}"
    return Structure(groups, finding=f"{what}, which leaves {count_of(groups.max() + 1, 'group')}")


def in_runs(
    times: np.ndarray, classes: np.ndarray | None = None, groups: np.ndarray | None = None
) -> np.ndarray:
    """Each row's run. Equal times share one, and so does a group. With `classes`, each has its own time
    line."""
    places = np.empty(len(times))
    for label in [0] if classes is None else np.unique(classes):
        rows = np.arange(len(times)) if classes is None else np.flatnonzero(classes == label)
        places[rows] = np.searchsorted(np.sort(times[rows]), times[rows]) / len(rows)
    if groups is not None:
        places = (np.bincount(groups, places) / np.bincount(groups))[groups]
    return np.unique(np.floor(places * _RUNS + 1e-9), return_inverse=True)[1]


def is_sorted_by_class(y: np.ndarray) -> bool:
    """Or is joined from a few files that each were."""
    return np.count_nonzero(np.diff(y)) < min(3 * (y.max() + 1), (len(y) - np.bincount(y).max()) / 4)


def joined(first: np.ndarray, second: np.ndarray | None) -> np.ndarray:
    """The groups in which rows are together if they are so in either."""
    first = np.unique(first, return_inverse=True)[1]
    if second is None:
        return first
    offset = first.max() + 1
    return np.unique(
        related.components(offset + second.max() + 1, first, offset + second)[first], return_inverse=True
    )[1]


def _names_groups(candidate: Candidate, measured: np.ndarray, y: np.ndarray, names: Sequence[str]) -> bool:
    count = int(candidate.codes.max()) + 1
    if candidate.limit == np.inf:
        return count >= related.FEWEST_GROUPS // 2
    if count < related.fewest_groups(y):
        return False
    # An id that comes in blocks of one label would be learnt by heart, however unlike its rows are.
    changes = np.diff(candidate.codes) != 0
    if candidate.is_id and np.count_nonzero(changes) < 1.2 * count and not np.diff(y)[~changes].any():
        return True
    # Whole groups, of about 3,000 rows in all, and neighbours in the order of their codes.
    rows = np.flatnonzero(candidate.codes < max(related.fewest_groups(y), 3_000 * count // len(y)))
    codes, others = candidate.codes[rows], [at for at, name in enumerate(names) if name != candidate.name]
    points = related.as_points(measured[rows][:, others])
    if points.shape[1] < 2 or len(rows) < 1.2 * (codes.max() + 1):
        return False
    if not candidate.is_id and not _share_their_labels(codes, y[rows]):
        return False
    return related.spread_within(points, y[rows], codes) < candidate.limit


def _share_their_labels(codes: np.ndarray, y: np.ndarray) -> bool:
    """The rows of a district are alike too, but disagree on the label about as often as any rows do."""
    order = np.argsort(codes, kind="stable")
    differing = (np.diff(y[order]) != 0)[np.diff(codes[order]) == 0]
    return bool(differing.mean() < 0.6 * (1 - np.square(np.bincount(y) / len(y)).sum()))
