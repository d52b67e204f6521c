"""A column of numbers or dates as one float32 feature."""

import re
from collections.abc import Sequence

import numpy as np

from marginlab._words import count_of
from marginlab.readers import leaks
from marginlab.readers.request import Request, quote
from marginlab.readers.schema import Column, Kind

# Values that float32 rounds to fewer steps than this, from quartile to quartile, are blurred.
_FEWEST_STEPS = 10_000
_SAMPLE_VALUES = 1_000
# How many times the range of the other values a value must lie away from them to be suspect.
_FAR_FOR_NINES, _FAR_FOR_A_LATER_FILE = 3, 10
# -99, 9999, -999.25 as in well logs, the limits of integer types, and the fill values of netCDF and the like.
_SENTINEL = re.compile(r"-?(9{2,}[87]?(\.9+|\.25)?|8{3,}|7{3,}|3276[78]|65535|214748364[78]|[\d.]+e\+[23]\d)")


def learn(name: str, kind: Kind, values: np.ndarray, y: np.ndarray | None = None) -> Column:
    """From the training rows' values and classes. A column without values gets no `span`."""
    empty = np.isnan(values)
    filled = values[~empty] if np.count_nonzero(empty) else values
    if not len(filled):
        return Column(name, kind)
    sample = np.sort(filled[:: len(filled) // _SAMPLE_VALUES + 1])
    median = _median(filled, sample)
    offset = median if _is_blurred(filled, sample, median) else 0.0
    span = float(filled.min()), float(filled.max())
    return Column(
        name, kind, median, offset=offset, marks_gaps=leaks.gaps_tell_the_class(empty, y), span=span
    )


def encode(values: np.ndarray, column: Column, request: Request) -> tuple[np.ndarray, np.ndarray]:
    """The feature, and whether each cell is empty."""
    empty = np.isnan(values)
    if request.like and column.span and column.kind == "number" and not empty.all():
        _warn_of_other_units(values[~empty], column.name, column.span, request)
    if np.count_nonzero(empty):
        values = np.where(empty, column.median, values)
    return values - column.offset if column.offset else values, empty


def warn_of_sentinels(
    name: str, values: np.ndarray, ends: Sequence[float], request: Request, known: Sequence[float] = ()
) -> None:
    """`ends` are the least and greatest of the values, and `known` are ordinary values from elsewhere."""
    suspects = sorted(end for end in set(ends) - set(known) if _SENTINEL.fullmatch(f"{end:.15g}"))

    def span_of_the_rest(part: np.ndarray) -> tuple[float, float]:
        rest = np.append(part[(part != suspects[0]) & (part != suspects[-1])], known)
        return np.fmin.reduce(rest, initial=np.inf), np.fmax.reduce(rest, initial=-np.inf)

    def is_near(value: float, low: float, high: float) -> bool:
        return max(low - value, value - high) <= _FAR_FOR_NINES * (high - low)

    # What is near to some of the values is near to all.
    for value in (end for end in suspects if not is_near(end, *span_of_the_rest(values[:_SAMPLE_VALUES]))):
        low, high = span_of_the_rest(values)
        if low < high and not is_near(value, low, high):
            cells = count_of(int(np.sum(values == value)), "cell")
            request.warn(
                f"{value:.15g} stands in {cells} of {quote(name)}, whose other values lie from {low:g} to "
                f"{high:g}. If it means unknown, empty those cells."
            )


def _median(values: np.ndarray, sample: np.ndarray) -> float:
    """Exact, but it searches only around the middle of the sorted `sample`, unless that misleads."""
    first, second = (len(values) - 1) // 2, len(values) // 2
    if len(sample) == len(values):
        return float(sample[first] + sample[second]) / 2
    is_above = values >= sample[9 * len(sample) // 20]
    near = values.compress(is_above & (values <= sample[11 * len(sample) // 20]))
    below = len(values) - np.count_nonzero(is_above)
    if not below <= first <= second < below + len(near):
        return float(np.median(values))
    near.partition(second - below)
    return float(near[: first - below + 1].max() + near[second - below]) / 2


def _is_blurred(values: np.ndarray, sample: np.ndarray, median: float) -> bool:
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
        warn_of_sentinels(name, values, (values.min(), values.max()), request, span)
