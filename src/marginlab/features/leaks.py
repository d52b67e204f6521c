"""Columns that would make a score look better than the model is."""

import re
import shlex

import numpy as np

from marginlab.readers.request import Request, listing
from marginlab.readers.schema import TableLayout
from marginlab.readers.tables.cells import are_whole
from marginlab.readers.tables.columns import Numbers, Table
from marginlab.readers.tables.row_numbers import is_id_name

_FEWEST_GROUPS = 10
_GROUP_NAME = re.compile(
    r"(?i)(patient|subject|participant|person|speaker|writer|user|customer|session)[ _.-]?(id|no|nr|number)?"
)
# So many changes of class must be due by chance before their absence means anything.
_FEWEST_EXPECTED = 9
_SAMPLE_ROWS = 5_000


def gaps_tell_the_class(empty: np.ndarray, y: np.ndarray | None) -> bool:
    """Whether being empty explains a twentieth of the classes' entropy, beyond doubt by a G-test."""
    if y is None or not np.count_nonzero(empty):
        return False
    from scipy.special import chdtrc, entr

    def entropy(labels: np.ndarray) -> float:
        return len(labels) * entr(np.bincount(labels) / len(labels)).sum()

    explained = entropy(y) - entropy(y[empty]) - entropy(y[~empty])
    return bool(explained > entropy(y) / 20 and chdtrc(len(np.unique(y)) - 1, 2 * explained) < 1e-5)


def warn_of_leaks(table: Table, layout: TableLayout, y: np.ndarray | None) -> None:
    suspects = _Suspects(y)
    for found, column in zip(table.columns, layout.columns, strict=True):
        if isinstance(found, Numbers):
            if column.kind != "unused":
                suspects.examine(column.name, found.values, ordered=True, used=True)
        elif found:
            suspects.examine(column.name, found.codes, ordered=False, used=bool(column.categories))
    suspects.warn(table.request)


class _Suspects:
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
