"""Numbers the values of a table's columns, for the checks that ask which rows share one."""

import re
from collections.abc import Sequence

import numpy as np

from marginlab.readers import words
from marginlab.readers.tables.cells import are_whole
from marginlab.readers.tables.columns import Numbers, Texts
from marginlab.readers.tables.ids import LEAST_REPEATS

# Shorter texts, or texts that recur more often, may be equal by chance, as categories and stock phrases are.
_FEWEST_CHARACTERS, _MOST_COPIES, _LEAST_COPIED = 20, 20, 0.02
_QUANTITY = re.compile(
    r"(?i)(?<![a-z])(age|years?|months?|weeks?|days?|hours?|time|duration|height|weight|length|width|size|area"
    r"|distance|price|cost|income|salary|wage|amount|total|count|score|rate|dose|level|pop(ulation)?)(?![a-z])"
)


def value_codes(column: Numbers | Texts) -> np.ndarray:
    """Number the column's values in their sorted order. An empty cell is a value of its own."""
    if isinstance(column, Numbers):
        return np.unique(column.values, return_inverse=True, equal_nan=False)[1]
    keys = [None if words.is_missing(text) else words.value_key(text) for text in column.spellings]
    # Ids of digits keep the order of their numbers.
    ordered = sorted(set(filter(None, keys)), key=lambda key: (len(key) if key.isdecimal() else 0, key))
    ranks = {key: rank for rank, key in enumerate(ordered)}
    values = np.array([ranks.get(key or "", np.nan) for key in keys], float)[column.codes]
    return np.unique(values, return_inverse=True, equal_nan=False)[1]


def recurs(codes: np.ndarray) -> bool:
    return codes.max() + 1 < (1 - LEAST_REPEATS) * len(codes)


def is_measurement(column: Numbers | Texts) -> bool:
    """Return whether the column's values are evidently quantities, and so name no groups.

    Ids are whole numbers that spread evenly over their range, while quantities crowd somewhere in theirs.
    """
    if isinstance(column, Texts):
        return False
    values = column.values[~np.isnan(column.values)]
    if column.kind == "date" or column.unit or not len(values) or not are_whole(values) or values.min() < 0:
        return True
    if _QUANTITY.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name)):
        return True
    low, first, third, high = np.quantile(values, [0, 0.25, 0.75, 1])
    distinct = np.unique(values)
    # This is the Kolmogorov–Smirnov test at 1%. Ids may also come in blocks of consecutive numbers.
    distance = np.abs(distinct - np.linspace(low, high, len(distinct))).max()
    is_uneven = (
        distance > 1.63 * (high - low) / np.sqrt(len(distinct)) and np.mean(np.diff(distinct) == 1) < 0.5
    )
    return bool(is_uneven or third - first < (high - low) / 3)


def text_copies(column: Texts) -> np.ndarray | None:
    """Return each row's group of copies of one long text, or None if too few rows have a copy."""
    lengths = np.array(list(map(len, column.spellings)))[column.codes]
    if np.median(lengths[lengths > 0] if lengths.any() else 0) < _FEWEST_CHARACTERS:
        return None
    keys = [words.tidy(text).casefold() for text in column.spellings]
    ranks = {key: rank for rank, key in enumerate(dict.fromkeys(keys))}
    codes = np.array([ranks[key] for key in keys])[column.codes]
    counts = np.bincount(codes)[codes]
    # Most rows of a column of categories share their value with many others.
    if np.median(counts[lengths > 0]) > _MOST_COPIES / 2:
        return None
    is_copy = (counts <= _MOST_COPIES) & (lengths >= _FEWEST_CHARACTERS / 2)
    groups = np.unique(np.where(is_copy, codes, -1 - np.arange(len(codes))), return_inverse=True)[1]
    return groups if groups.max() + 1 < (1 - _LEAST_COPIED) * len(codes) else None


def as_matrix(columns: Sequence[Numbers], rows: int) -> np.ndarray:
    """Return the columns side by side, with each one's mean in its gaps."""
    matrix = np.empty((rows, len(columns)), order="F")
    for at, column in enumerate(columns):
        gaps = np.isnan(column.values)
        matrix[:, at] = np.where(gaps, 0 if gaps.all() else np.nanmean(column.values), column.values)
    return matrix
