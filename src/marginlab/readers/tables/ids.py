"""Columns that count or identify the rows or their groups, and say nothing of them."""

import re

import numpy as np

from marginlab.readers import words
from marginlab.readers.tables.cells import Cells, are_whole
from marginlab.readers.tables.codes import FEWEST_IDS
from marginlab.readers.tables.notation import is_value

# A column of ids recurs if more than this share of its cells repeat an earlier one.
LEAST_REPEATS = 0.1
# Fewer groups could not be split into training and test rows.
_FEWEST_GROUPS = 5
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?id)|.*[a-z](Id|ID)")
_COUNTER_NAME = re.compile(r"(?i)index|#|unnamed: 0|column 1|row[ _.]?names?")
_PERSON = re.compile(
    r"(?i)(patient|subject|participant|person|speaker|writer|user|customer|session)[ _.-]?(id|no|nr|number)?"
)
# From 1985 to 2039, in seconds, milliseconds, microseconds or nanoseconds.
_UNIX_TIMES = [(5e8 * unit, 2.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]
# So many repeats must be due by chance before their absence means anything.
_FEWEST_EXPECTED = 9


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name) or _COUNTER_NAME.fullmatch(name))


def names_people(name: str) -> bool:
    return bool(_PERSON.fullmatch(name))


def is_group_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name)) or names_people(name)


def names_groups(name: str, values: int) -> bool:
    """Whether a recurring column with this many different values gives the groups by its name alone."""
    return is_group_name(name) and values >= _FEWEST_GROUPS


def holds_ids(cells: Cells) -> bool:
    """Whether the column must be read as text, since its values name groups, or are ids such as 207a."""
    if not is_group_name(cells.name):
        return False
    count = len(cells.spellings)
    recurs = count < (1 - LEAST_REPEATS) * len(cells.codes)
    is_worded = any(not (words.is_missing(text) or is_value(text)) for text in cells.spellings)
    return (recurs and names_groups(cells.name, count)) or (
        is_worded and cells.kind == "number" and not cells.unit
    )


def are_unix_times(values: np.ndarray) -> bool:
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    return any(low < least and most < high for low, high in _UNIX_TIMES)


def numbers_the_rows(values: np.ndarray, has_id_name: bool) -> bool:
    """Whether the values count or identify the rows. In a file sorted by class, they would give it away."""
    first = values[:FEWEST_IDS]
    if len(first) < FEWEST_IDS or not are_whole(first) or len(np.unique(first)) < FEWEST_IDS // 2:
        return False
    if np.nanmax(values) - np.nanmin(values) < len(values) // 5 or not are_whole(values):
        return False
    filled = np.sort(values[~np.isnan(values)])
    count, steps = len(filled), np.diff(filled)
    repeats = np.count_nonzero(steps == 0)
    if count < 0.9 * len(values) or 4 * (count - repeats) < count:
        return False
    if has_id_name and repeats <= LEAST_REPEATS * count:
        return True
    if steps.max() > 2**53 or are_unix_times(filled):
        return False
    # Joined files start their count again.
    if count - repeats >= FEWEST_IDS and np.mean(np.diff(values) == 1) >= 0.9:
        return True
    # Measurements in so narrow a range would often coincide.
    places = (filled[-1] - filled[0]) / np.gcd.reduce(steps.astype(np.int64)) + 1
    expected = count * (count - 1) / (2 * places)
    return bool(expected >= _FEWEST_EXPECTED and repeats <= min(expected / _FEWEST_EXPECTED, 0.1 * count))
