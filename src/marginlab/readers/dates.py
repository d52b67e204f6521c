"""Dates, with or without a time, as days since 1970."""

import re
from datetime import UTC, datetime

from marginlab.readers.words import plain

_TIME = r"(?:[ T](\d\d?)(:\d\d.{0,20}))?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.](\d\d?)[-/.](\d\d?){_TIME}", re.ASCII)
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}){_TIME}", re.ASCII)
_MONTH_NAME = re.compile(rf"(\d\d?)[- ]([A-Za-z]{{3,9}})[- ](\d{{4}}){_TIME}", re.ASCII)
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)


def readings(text: str) -> dict[bool, float]:
    """The value if the day comes first (True) and if the month does (False), where each is a date."""
    text = plain(text)
    if match := _YEAR_FIRST.fullmatch(text):
        either = _days(*match.groups())
        values = {True: either, False: either}
    elif match := _MONTH_NAME.fullmatch(text):
        day, name, year, *time = match.groups()
        month = next((at for at, full in enumerate(_MONTHS, 1) if full.startswith(name.lower())), 0)
        either = _days(year, str(month), day, *time)
        values = {True: either, False: either}
    elif match := _YEAR_LAST.fullmatch(text):
        first, separator, second, year, *time = match.groups()
        # Nobody writes the month first with points.
        values = {True: _days(year, second, first, *time)}
        values[False] = values[True] if separator == "." else _days(year, first, second, *time)
    else:
        return {}
    return {day_first: days for day_first, days in values.items() if days is not None}


def _days(year: str, month: str, day: str, hour: str | None = None, rest: str | None = None) -> float | None:
    try:
        moment = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{hour or '':0>2}{rest or ':00'}")
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86_400
    except (ValueError, OverflowError):
        return None
