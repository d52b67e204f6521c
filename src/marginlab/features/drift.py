"""Compares a later table, such as one to test or predict on, with the training set.

A column whose meaning has evidently changed is refused: it is empty, none of its few categories is known, or
its numbers are the training set's in another unit. Any other distribution shift gets a warning.
"""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from marginlab.features import categories
from marginlab.readers import words
from marginlab.readers.request import listing, quote
from marginlab.readers.schema import Column, TableLayout
from marginlab.readers.tables.columns import Numbers, Texts, TypedColumns
from marginlab.readers.tables.ids import is_group_name

# A shorter file may well hold only unusual rows.
FEWEST_ROWS = 20
_MOSTLY, _SELDOM, _FEW_CATEGORIES = 0.5, 0.15, 12
# A value is out of range if it lies beyond the training range by more than this fraction of its width.
_RANGE_MARGIN = 0.1
# Values that are this many times smaller than the training median suggest another unit.
_UNIT_FACTOR = 10
_YEARS = (1800, 2200)
# Decimal prefixes and percentages, units of time, and pounds, inches, feet, miles and ounces.
_FACTORS = (10, 100, 1e3, 1e6, 7, 12, 24, 60, 365.25, 3_600, 86_400, 2.2046, 2.54, 3.281, 1.609, 28.35)
# As a factor and an offset. The last are degrees Fahrenheit and kelvins.
_CONVERSIONS = (*((factor, 0) for factor in _FACTORS), (1.8, 32), (1, 273.15))
# A conversion must restore the median to within this share of the spread, and the spread within this factor.
_MEDIAN_TOLERANCE, _SPREAD_TOLERANCE = 0.35, 1.6


class _Shift(NamedTuple):
    """`change` says what has evidently changed, if anything."""

    sentence: str
    change: Literal["unit", "content"] | None = None


def check_later(table: TypedColumns, layout: TableLayout) -> None:
    """Raise an error for a column whose meaning has changed, and warn of any other shift."""
    for column, found in zip(layout.columns, table.columns, strict=True):
        if found and not column.drifts and (shift := _shift(found, column, table)):
            if shift.change:
                table.request.doubt(shift.sentence, of_units=shift.change == "unit")
            else:
                table.request.warn(shift.sentence)


def mark_shifted_columns(layout: TableLayout, held_out: TypedColumns) -> TableLayout:
    """Return the layout with the columns marked in which even the held-out rows have shifted.

    The held-out score already reflects that shift, so `check_later` lets later rows differ in those columns
    too.
    """
    columns = (
        replace(
            column, drifts=bool(found and len(held_out) >= FEWEST_ROWS and _shift(found, column, held_out))
        )
        for column, found in zip(layout.columns, held_out.columns, strict=True)
    )
    return replace(layout, columns=tuple(columns))


def _shift(found: Numbers | Texts, column: Column, table: TypedColumns) -> _Shift | None:
    if column.kind == "unused" or (len(table) == 1 and _is_ordinary(found, column)):
        return None
    if isinstance(found, Numbers):
        empty = np.isnan(found.values)
    else:
        indices, empty = categories.indices(found, column, replace(table.request, notify=lambda _: None))
    if len(table) > 1 and empty.mean() > _MOSTLY and column.gaps is not None and column.gaps < _SELDOM:
        found_empty = f"{empty.mean():.0%} of the cells in {quote(column.name)} are empty"
        is_void = empty.all() and len(table) >= FEWEST_ROWS
        return _Shift(
            f"{found_empty}, against {column.gaps:.0%} in training.", "content" if is_void else None
        )
    if empty.all():
        return None
    if isinstance(found, Numbers):
        return _numeric_shift(found.values[~empty], column)
    return _unseen_categories(found, (indices < 0) & ~empty, empty, column)


def _is_ordinary(cell: Numbers | Texts, column: Column) -> bool:
    """Return whether a single row's cell needs no further check, which keeps predicting one row fast.

    A text needs none, since the encoding warns about an unseen category anyway.
    """
    return isinstance(cell, Texts) or bool(
        column.span and column.span[0] <= cell.values[0] <= column.span[1] and not column.tamed
    )


def _numeric_shift(values: np.ndarray, column: Column) -> _Shift | None:
    """Find numbers that lie far outside the training range, or are far smaller than usual."""
    if column.kind == "date" or not column.span:
        return None
    low, high = column.span
    if column.tamed:
        low, high = (
            max(low, 2 * column.tamed[0] - column.tamed[1]),
            min(high, 2 * column.tamed[1] - column.tamed[0]),
        )
    # A column of years is expected to leave its training range.
    if _YEARS[0] < min(low, values.min()) and max(high, values.max()) < _YEARS[1] and not (values % 1).any():
        return None
    allowance = _RANGE_MARGIN * (high - low)
    is_far = low < high and np.mean((values < low - allowance) | (values > high + allowance)) > _MOSTLY
    # Percentages written as fractions, or grams as kilograms, can stay in range but all lie near zero.
    largest, lowest = np.abs(values).max(), low if column.lowest is None else column.lowest
    is_small = np.ptp(values) > 0 and largest < lowest and _UNIT_FACTOR * largest < column.median
    if not (is_far or is_small):
        return None
    sentence = (
        f"the values in {quote(column.name)} lie around {np.median(values):g}, but from {low:g} to {high:g} "
        "in the training set. Check that the units are the same."
    )
    conversions = (each for a, b in _CONVERSIONS for each in (values * a + b, (values - b) / a))
    is_converted = len(values) >= FEWEST_ROWS and any(
        _is_like(each, column.median, lowest, high) for each in conversions
    )
    return _Shift(sentence, "unit" if is_converted else None)


def _is_like(values: np.ndarray, median: float, lowest: float, highest: float) -> bool:
    """Return whether the values have the training set's middle and spread.

    Being in range is not enough, since some conversion would bring nearly any values there. The spread is
    measured below the median, unless most values are the lowest.
    """
    low, middle, high = np.quantile(values, [0.025, 0.5, 1])
    spread, own = (median - lowest, middle - low) if median > lowest else (highest - median, high - middle)
    has_its_spread = spread / _SPREAD_TOLERANCE < own < spread * _SPREAD_TOLERANCE
    return bool(has_its_spread and abs(middle - median) < _MEDIAN_TOLERANCE * spread)


def _unseen_categories(cells: Texts, unknown: np.ndarray, empty: np.ndarray, column: Column) -> _Shift | None:
    """Find that most values are unseen categories, where few were to be expected."""
    none_known = (unknown | empty).all()
    if column.unknown is None:
        is_odd = column.insists and none_known
    else:
        is_odd = column.unknown < _SELDOM and (none_known or unknown.mean() > _MOSTLY)
    if not is_odd:
        return None
    name, unseen = quote(column.name), [cells.spellings[at] for at in np.unique(cells.codes[unknown])]
    examples = listing(unseen, 3)
    finding = (
        f"no value in {name} is known"
        if none_known
        else f"{unknown.mean():.0%} of the values in {name} are unknown"
    )
    known = "other texts" if words.is_hashed(column.categories[0]) else listing(column.categories, 3)
    is_few_valued = len(column.categories) <= _FEW_CATEGORIES and not is_group_name(column.name)
    is_changed = none_known or all(_is_abbreviated(text, column.categories) for text in unseen)
    is_sure = is_changed and is_few_valued and (len(empty) >= FEWEST_ROWS or len(cells.spellings) > 1)
    sentence = f"{finding}: found {examples}, but the training set has {known}."
    return _Shift(f"{sentence} Spell them alike.", "content") if is_sure else _Shift(sentence)


def _is_abbreviated(text: str, known: tuple[str, ...]) -> bool:
    """Return whether the text is the start of a known value, as M is of Male, or the other way round."""
    pairs = (sorted((words.tidy(text).casefold(), each.casefold()), key=len) for each in known)
    return any(short.isalpha() and long.startswith(short) for short, long in pairs)
