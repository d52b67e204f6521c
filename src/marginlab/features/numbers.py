"""A column of numbers or dates as one float32 feature."""

import numpy as np

from marginlab.features.calendar import YEAR
from marginlab.features.leaks import gaps_tell_the_class
from marginlab.readers.schema import Column
from marginlab.readers.tables.columns import Numbers

# Values that float32 rounds to fewer steps than this, from quartile to quartile, are blurred.
_FEWEST_STEPS = 10_000
_SAMPLE_VALUES, _SPOILT = 1_000, 5


def learn(column: Numbers, y: np.ndarray | None = None, *, tame: bool = True) -> Column | str:
    """How to encode the column, or the reason to leave it out."""
    empty = np.isnan(column.values)
    if not len(filled := column.values[~empty] if empty.any() else column.values):
        return "for having no values"
    span, sample = (
        (float(filled.min()), float(filled.max())),
        np.sort(filled[:: len(filled) // _SAMPLE_VALUES + 1]),
    )
    middle = sample[(len(sample) - 1) // 2] + sample[len(sample) // 2]
    median = float(middle / 2 if len(sample) == len(filled) else np.median(filled))
    few = max(len(sample) // 40, int(len(sample) >= 20))
    usual = float(sample[few]), float(sample[-1 - few])
    # Days since 1970, or microseconds, would dwarf all else for a classifier that does not scale its inputs.
    in_years = tame and column.kind == "date"
    is_duration = tame and column.unit in ("ns", "us", "ms", "s")
    return Column(
        column.name,
        column.kind,
        median,
        day_first=column.day_first,
        offset=median if in_years or _is_blurred(filled, median) else 0.0,
        step=YEAR if in_years else (is_duration and usual[1] - usual[0]) or 1.0,
        marks_gaps=gaps_tell_the_class(empty, y),
        span=span,
        unit=column.unit,
        zoned=column.zoned,
        marks_limits=column.limits is not None and bool(column.limits.any()),
        tamed=usual if tame and _is_spoilt(filled, usual, span) else None,
        lowest=usual[0],
        gaps=1 - len(filled) / len(empty),
    )


def encode(values: np.ndarray, column: Column) -> tuple[np.ndarray, np.ndarray]:
    """The feature, and whether each cell is empty."""
    empty = np.isnan(values)
    if np.count_nonzero(empty):
        values = np.where(empty, column.median, values)
    if column.tamed:
        values = _tamed(values, *column.tamed)
    return (values - column.offset) / column.step if column.offset or column.step != 1 else values, empty


def _tamed(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Values outside keep their order, but lie less than the range's own width away from it."""
    inside = values.clip(low, high)
    beyond = np.log1p(np.abs(values - inside) / (high - low))
    return inside + np.sign(values - inside) * (high - low) * beyond / (1 + beyond)


def _is_spoilt(values: np.ndarray, usual: tuple[float, float], span: tuple[float, float]) -> bool:
    """Whether a few extreme cells decide the standard deviation, so that scaling would flatten all the
    others."""
    width = usual[1] - usual[0]
    return 0 < _SPOILT * width < span[1] - span[0] and values.std() > _SPOILT * _tamed(values, *usual).std()


def _is_blurred(values: np.ndarray, median: float) -> bool:
    sample = np.sort(values[:: len(values) // _SAMPLE_VALUES + 1])
    spread = sample[3 * len(sample) // 4] - sample[len(sample) // 4] or sample[-1] - sample[0]
    if abs(median) * 2**-23 * _FEWEST_STEPS <= spread:
        return False
    distinct = np.unique(values)
    return len(np.unique(distinct.astype(np.float32))) < len(
        np.unique((distinct - median).astype(np.float32))
    )
