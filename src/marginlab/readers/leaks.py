"""Columns that would make a score look better than the model is."""

import re
import shlex

import numpy as np

from marginlab.readers.cells import are_whole
from marginlab.readers.codes import FEWEST_IDS
from marginlab.readers.request import Request, listing

_FEWEST_GROUPS = 10
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?id|index|#|unnamed: 0|column 1|row[ _.]?names?)|.*[a-z](Id|ID)")
_GROUP_NAME = re.compile(
    r"(?i)(patient|subject|participant|person|speaker|writer|user|customer|session)[ _.-]?(id|no|nr|number)?"
)
# From 1985 to 2039, in seconds, milliseconds, microseconds or nanoseconds.
_UNIX_TIMES = [(5e8 * unit, 2.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]
# So many repeats, or changes of class, must be due by chance before their absence means anything.
_FEWEST_EXPECTED = 9
_SAMPLE_ROWS = 5_000


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def numbers_the_rows(values: np.ndarray, ends: tuple[float, float], has_id_name: bool) -> bool:
    """Whether the values count or identify the rows. In a file sorted by class, they would give it away."""
    first = values[:FEWEST_IDS]
    if len(first) < FEWEST_IDS or not are_whole(first) or len(np.unique(first)) < FEWEST_IDS // 2:
        return False
    if ends[1] - ends[0] < len(values) // 5 or not are_whole(values):
        return False
    filled = np.sort(values[~np.isnan(values)])
    count, steps = len(filled), np.diff(filled)
    repeats = np.count_nonzero(steps == 0)
    if count < 0.9 * len(values) or 4 * (count - repeats) < count:
        return False
    if has_id_name and repeats <= 0.1 * count:
        return True
    if steps.max() > 2**53 or any(low < filled[0] and filled[-1] < high for low, high in _UNIX_TIMES):
        return False
    # Joined files start their count again.
    if count - repeats >= FEWEST_IDS and np.mean(np.diff(values) == 1) >= 0.9:
        return True
    # Measurements in so narrow a range would often coincide.
    places = (filled[-1] - filled[0]) / np.gcd.reduce(steps.astype(np.int64)) + 1
    expected = count * (count - 1) / (2 * places)
    return bool(expected >= _FEWEST_EXPECTED and repeats <= min(expected / _FEWEST_EXPECTED, 0.1 * count))


def gaps_tell_the_class(empty: np.ndarray, y: np.ndarray | None) -> bool:
    """Whether being empty explains a twentieth of the classes' entropy, beyond doubt by a G-test."""
    if y is None or not np.count_nonzero(empty):
        return False
    from scipy.special import chdtrc, entr

    def entropy(labels: np.ndarray) -> float:
        return len(labels) * entr(np.bincount(labels) / len(labels)).sum()

    explained = entropy(y) - entropy(y[empty]) - entropy(y[~empty])
    return bool(explained > entropy(y) / 20 and chdtrc(len(np.unique(y)) - 1, 2 * explained) < 1e-5)


class Suspects:
    """Sorts the rows by one column after another, and counts how often neighbours differ in class."""

    def __init__(self, y: np.ndarray | None) -> None:
        y = np.zeros(1, np.int64) if y is None else y
        # Shuffled, or in a file sorted by class any column's equal values would seem to share one.
        self._rows = np.random.default_rng(0).permutation(len(y))[:_SAMPLE_ROWS]
        self._y, shares = y[self._rows], np.bincount(y) / len(y)
        self._classes, self._chance = len(shares), 1 - shares @ shares
        self._telling: list[str] = []
        self._grouping: list[str] = []

    def examine(self, name: str, values: np.ndarray, *, ordered: bool, used: bool) -> None:
        """`values` are numbers if `ordered`, and otherwise the indices of texts."""
        if self._chance * len(self._y) < _FEWEST_EXPECTED:
            return
        sample = values[self._rows]
        order = sample.argsort()
        y = self._y[order]
        changes, expected = y[1:] != y[:-1], self._chance * len(y)
        is_named = is_id_name(name) or _GROUP_NAME.fullmatch(name)
        if (
            ordered
            and not is_named
            and np.count_nonzero(changes) < min(self._classes + expected / 50, expected / 4)
        ):
            self._telling.append(name)
        elif not ordered or are_whole(sample):
            same = np.diff(sample[order]) == 0
            expected = self._chance * np.count_nonzero(same)
            is_pure = expected >= _FEWEST_EXPECTED and np.count_nonzero(changes & same) <= expected / 20
            if (is_pure or is_named) and 1.5 * (distinct := len(np.unique(values))) <= len(values):
                if distinct >= (_FEWEST_GROUPS if is_named else max(_FEWEST_GROUPS, 2 * self._classes)):
                    self._grouping.append(name)
                elif is_pure and used:
                    self._telling.append(name)

    def warn(self, request: Request) -> None:
        if self._telling:
            request.warn(
                f"{listing(self._telling)} alone gives the label away. If it is not known before the label "
                "is, or only reflects the order of the rows, leave it out with --ignore."
            )
        if self._grouping and request.group is None:
            request.warn(
                f"rows with the same {listing(self._grouping)} seem to belong together. If they are one "
                "patient, device or the like, and new data will come from others, the score is too high: "
                f"keep each on one side of the split with --group {shlex.quote(self._grouping[0])}."
            )
