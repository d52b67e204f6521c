"""The weekday, season and hour of a date."""

from collections.abc import Callable
from functools import partial

import numpy as np

YEAR = 365.2425
_WEEKDAYS = (
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
)  # from 1 January 1970


def _is_weekday(number: int, days: np.ndarray) -> np.ndarray:
    return np.floor(days) % 7 == number


def _wave(period: float, phase: float, days: np.ndarray) -> np.ndarray:
    return np.cos(2 * np.pi * (days / period - phase))


_FEATURES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    **{name: partial(_is_weekday, number) for number, name in enumerate(_WEEKDAYS)},
    "day of the year": lambda days: days / YEAR % 1,
    "winter": partial(_wave, YEAR, 0),
    "spring": partial(_wave, YEAR, 0.25),
    "hour": lambda days: days % 1,
    "night": partial(_wave, 1, 0),
    "morning": partial(_wave, 1, 0.25),
}


def useful_names(days: np.ndarray, *, seasons: bool) -> tuple[str, ...]:
    """Only of cycles that come round. The others would repeat the date itself."""
    if not len(days := days[~np.isnan(days)]):
        return ()
    span = np.ptp(days)
    return (
        *_WEEKDAYS * bool(span > 7 and np.ptp(np.floor(days) % 7)),
        *("day of the year", "winter", "spring") * bool(seasons and span > YEAR and np.ptp(days % YEAR) > 7),
        *("hour", "night", "morning") * bool(span > 1 and np.ptp(days % 1)),
    )


def features(days: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    return np.nan_to_num(np.column_stack([_FEATURES[name](days) for name in names]).astype(np.float32))
