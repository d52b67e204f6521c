"""Numbers and dates as people write them. Arrow and pandas convert them once the decoration is off.

A text may have two readings, such as `1,234` or `01/02/2024`. So each function returns two rows of values,
with NaN where the text cannot be read that way.
"""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from marginlab.readers.schema import Mark
from marginlab.readers.words import normalised

CURRENCIES = "$€£¥₹"
MARKS: tuple[Mark, Mark] = (".", ",")
DAY_FIRST = (True, False)


def _number(mark: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{thousands} '’]\d{{3}})+([{mark}]\d*)?"
    digits = rf"{grouped}|(\d+([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"
    sign = f"[{CURRENCIES}]"
    return rf"^(([+-]?({sign} ?)?|{sign} ?-)({digits})( ?({sign}|%))?|[+-]?(?i:inf(inity)?))$"


_NUMBERS = (_number(".", ","), _number(",", "."))
_TIME = r"([ T]\d\d?:\d\d.{0,22})?$"
_MONTH_NAME = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}"
_NAMED = rf"(\d\d?[- ]{_MONTH_NAME}[- ]|{_MONTH_NAME} \d\d?,? )\d{{4}}"
# Not 1.2.10 or 01-02-03, which are more often versions and codes.
_BEFORE_A_SHORT_YEAR = rf"(\d\d?/\d\d?/|\d\d\.\d\d\.|\d\d?-{_MONTH_NAME}-)"
_DATE = (
    rf"^(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|{_NAMED}|{_BEFORE_A_SHORT_YEAR}\d\d){_TIME}"
)
# Given a thirteenth month, pandas would swap it with the day.
_CLEAR_DATE = rf"^(\d{{4}}[-/.](0?[1-9]|1[0-2])[-/.]\d\d?|{_NAMED}){_TIME}"
_VALUE = re.compile("|".join([*_NUMBERS, _DATE]), re.ASCII)


# Each notation, and the plainer one that it is brought into. Arrow's patterns, applied in this order.
_NUMBER_NOTATIONS = (
    (r"^[<>≤≥]=? ?", ""),  # a detection limit
    (r"^\(([^-+]+)\)$", r"-\1"),  # an accountant's minus
    (r"^([^-+]*\d[^-+]*?) ?-( ?[^-+\w])?$", r"-\1\2"),  # a trailing minus, as in 12,50-
)
_DATE_NOTATIONS = (
    (rf"^{_BEFORE_A_SHORT_YEAR}([0-3]\d)([ T]|$)", r"\120\2\3"),
    (rf"^{_BEFORE_A_SHORT_YEAR}([4-9]\d)([ T]|$)", r"\119\2\3"),
    (r"^(\d\d?)\.(\d\d?)\.(\d{4})", r"\3-\2-\1"),  # nobody writes the month first with points
    (r"(:\d\d[.,]\d{6})\d+", r"\1"),  # nanoseconds would narrow pandas' range of years
    (r" ?(?:UTC|GMT) ?([-+])(\d)(:\d\d)?$", r"\10\2\3"),  # pandas would reverse these signs, as POSIX does
    (r" ?(?:UTC|GMT) ?([-+])", r"\1"),
)
_FEW = 2
CLOCK = "hours:minutes"
ZONED = r"\d:\d\d.*(Z|UTC|GMT|[-+]\d\d?(:?\d\d)?)$"
_CLOCK = re.compile(r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([AaPp])\.?[Mm]\.?)?", re.ASCII)
_UNIT = r"^(?P<number>.*\d) ?(?P<unit>[\pL°][\pL°/²³]{0,9})$"


def is_value(text: str) -> bool:
    return len(text) < 400 and bool(_VALUE.match(normalised(text)))


def all_normalised(written: pa.Array) -> pa.Array:
    is_odd = pc.or_(pc.invert(pc.ascii_is_printable(written)), pc.match_substring(written, "  "))
    if not is_odd.true_count:
        return pc.ascii_trim_whitespace(written)
    mended = pa.array(map(normalised, written.filter(is_odd).to_pylist()), written.type)
    return pc.ascii_trim_whitespace(pc.replace_with_mask(written, is_odd, mended))


def numbers(texts: pa.Array) -> np.ndarray:
    """The values under each of MARKS as the decimal mark."""
    readings, texts = np.full((2, len(texts)), np.nan), _rewritten(texts, _NUMBER_NOTATIONS)
    either = _matching(texts, "|".join(_NUMBERS))
    for values, mark, pattern in zip(readings, MARKS, _NUMBERS, strict=True):
        if len(either) and len(at := either[_matching(texts.take(either), pattern)]):
            bare = pc.replace_substring_regex(texts.take(at), rf"[^\w+\-{mark}]", "")
            values[at] = pc.replace_substring(bare, ",", ".").cast(pa.float64()).to_numpy()
    readings[:, np.asarray(pc.ends_with(texts, "%"))] /= 100
    return readings


def limits(texts: pa.Array) -> np.ndarray:
    """-1 for a text such as <0.5, 1 for >9, and otherwise 0."""
    signs = np.zeros(len(texts), np.int8)
    signs[_matching(texts, r"^[<≤].*\d")], signs[_matching(texts, r"^[>≥].*\d")] = -1, 1
    return signs


def without_units(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The texts with `72.5 kg` as `72.5` and `08:30` as `8.5`, and each one's unit, which may be empty."""
    if (is_span := pc.match_substring(texts, " days ")).true_count:
        seconds = pa.array(map(_seconds, texts.filter(is_span).to_pylist()), texts.type)
        texts = pc.replace_with_mask(texts, is_span, seconds)
    parts = pc.extract_regex(texts, _UNIT)
    number, unit = (pc.struct_field(parts, name) for name in ("number", "unit"))
    bare, units = (
        pc.coalesce(number.cast(texts.type), texts),
        unit.fill_null("").to_numpy(zero_copy_only=False, writable=True),
    )
    is_clock = pc.match_substring_regex(texts, f"^{_CLOCK.pattern}$")
    units[np.asarray(is_clock)] = CLOCK
    hours = pa.array(map(_hours, texts.filter(is_clock).to_pylist()), texts.type)
    return pc.replace_with_mask(bare, is_clock, hours), units


def _seconds(text: str) -> str:
    """Of a duration as pandas writes it."""
    if not (parts := re.fullmatch(r"(-?\d+) days \+?(\d\d):(\d\d):(\d\d(?:\.\d+)?)", text)):
        return text
    return f"{np.dot(list(map(float, parts.groups())), [86_400, 3_600, 60, 1]):.6f} s"


def _hours(clock: str) -> str:
    hours, minutes, seconds, half = _CLOCK.findall(clock)[0]
    hours = int(hours)
    if half:
        hours = hours % 12 + 12 if half in "Pp" else hours % 12
    return f"{hours + int(minutes) / 60 + float(seconds or 0) / 3_600:.9f}"


def _rewritten(texts: pa.Array, notations: Sequence[tuple[str, str]]) -> pa.Array:
    for pattern, plainer in notations:
        if len(texts) > _FEW or len(_matching(texts, pattern)):
            texts = pc.replace_substring_regex(texts, pattern, plainer)
    return texts


def days(texts: pa.Array) -> np.ndarray:
    """Days since 1970, under each of DAY_FIRST."""
    readings = np.full((2, len(texts)), np.nan)
    dated = texts.take(at := _matching(texts, _DATE))
    # Arrow reads only ISO 8601, but ten times as fast. A long column in another form must fail early.
    with suppress(pa.ArrowInvalid):
        dated[:100].cast(pa.timestamp("us"))
        readings[:, at] = _since_1970(dated.cast(pa.timestamp("us")).to_numpy())
        return readings
    dated = _rewritten(dated, _DATE_NOTATIONS)
    day_first, month_first = (
        pc.replace_substring_regex(dated, r"^(\d\d?)[-/](\d\d?)[-/](\d{4})", order)
        for order in (r"\3-\2-\1", r"\3-\1-\2")
    )
    readings[:, at] = _days_of(day_first)
    if not month_first.equals(day_first):
        readings[1, at] = _days_of(month_first)
    return readings


def _matching(texts: pa.Array, pattern: str) -> np.ndarray:
    if len(texts) <= _FEW:  # Arrow compiles a pattern anew at every call, and a model may be asked row by row
        return np.flatnonzero([bool(re.search(pattern, text, re.ASCII)) for text in texts.to_pylist()])
    return pc.indices_nonzero(pc.match_substring_regex(texts, pattern)).to_numpy()


def _days_of(texts: pa.Array) -> np.ndarray:
    import pandas as pd

    days = np.full(len(texts), np.nan)
    clear = texts.take(at := _matching(texts, _CLEAR_DATE)).to_pylist()
    # pandas warns of time zones that it does not know. Such a cell is no date, and is refused later.
    with warnings.catch_warnings(action="ignore"):
        moments = pd.to_datetime(clear, format="mixed", errors="coerce", utc=True, cache=False)
    days[at] = _since_1970(moments.tz_localize(None).to_numpy())
    return days


def _since_1970(moments: np.ndarray) -> np.ndarray:
    return (moments - np.datetime64(0, "s")) / np.timedelta64(1, "D")
