"""A column of numbers or dates as one float32 feature."""

import numpy as np

from marginlab.features.leaks import gaps_tell_the_class
from marginlab.readers.request import Request, quote
from marginlab.readers.schema import Column
from marginlab.readers.tables.columns import Numbers
from marginlab.readers.tables.sentinels import warn_of_sentinels

# Values that float32 rounds to fewer steps than this, from quartile to quartile, are blurred.
_FEWEST_STEPS = 10_000
_SAMPLE_VALUES = 1_000
# How many times the training values' range a later file's must lie away from them to be suspect.
_FAR_FOR_A_LATER_FILE = 10


def learn(column: Numbers, y: np.ndarray | None = None) -> Column | str:
    """How to encode the column, or the reason to leave it out."""
    empty = np.isnan(column.values)
    if not len(filled := column.values[~empty] if empty.any() else column.values):
        return "for having no values"
    median = float(np.median(filled))
    return Column(
        column.name,
        column.kind,
        median,
        day_first=column.day_first,
        offset=median if _is_blurred(filled, median) else 0.0,
        marks_gaps=gaps_tell_the_class(empty, y),
        span=(float(filled.min()), float(filled.max())),
    )


def encode(values: np.ndarray, column: Column, request: Request) -> tuple[np.ndarray, np.ndarray]:
    """The feature, and whether each cell is empty."""
    empty = np.isnan(values)
    if request.like and column.span and column.kind == "number" and not empty.all():
        _warn_of_other_units(values[~empty], column.name, column.span, request)
    if np.count_nonzero(empty):
        values = np.where(empty, column.median, values)
    return values - column.offset if column.offset else values, empty


def _is_blurred(values: np.ndarray, median: float) -> bool:
    sample = np.sort(values[:: len(values) // _SAMPLE_VALUES + 1])
    spread = sample[3 * len(sample) // 4] - sample[len(sample) // 4] or sample[-1] - sample[0]
    if abs(median) * 2**-23 * _FEWEST_STEPS <= spread:
        return False
    distinct = np.unique(values)
    return len(np.unique(distinct.astype(np.float32))) < len(
        np.unique((distinct - median).astype(np.float32))
    )


def _warn_of_other_units(values: np.ndarray, name: str, span: tuple[float, float], request: Request) -> None:
    (low, high), usual = span, np.median(values[:: len(values) // _SAMPLE_VALUES + 1])
    is_far = max(low - usual, usual - high) > _FAR_FOR_A_LATER_FILE * (high - low) > 0
    # Percentages written as shares, or grams as kilograms, huddle near zero instead.
    is_small = len(values) > 1 and 0 < _FAR_FOR_A_LATER_FILE * np.abs(values).max() < low
    if is_far or is_small:
        request.warn(
            f"the values in {quote(name)} lie around {usual:g}, but from {low:g} to {high:g} in the training "
            "set. Check that the units are the same."
        )
    else:
        warn_of_sentinels(name, values, request, span)
