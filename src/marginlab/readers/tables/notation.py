"""Numbers and dates as people write them. Arrow and pandas convert them once the decoration is off.

A text may have two readings, such as `1,234` or `01/02/2024`. So each function returns two rows of values,
with NaN where the text cannot be read that way.
"""

import re
import warnings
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
_DATE = rf"^(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|{_NAMED}){_TIME}"
# Given a thirteenth month, pandas would swap it with the day.
_CLEAR_DATE = rf"^(\d{{4}}[-/.](0?[1-9]|1[0-2])[-/.]\d\d?|{_NAMED}){_TIME}"
_VALUE = re.compile("|".join([*_NUMBERS, _DATE]), re.ASCII)


def is_value(text: str) -> bool:
    return len(text) < 400 and bool(_VALUE.match(normalised(text)))


def all_normalised(written: pa.Array) -> pa.Array:
    is_odd = pc.or_(pc.invert(pc.ascii_is_printable(written)), pc.match_substring(written, "  "))
    mended = pa.array(map(normalised, written.filter(is_odd).to_pylist()), written.type)
    return pc.ascii_trim_whitespace(pc.replace_with_mask(written, is_odd, mended))


def numbers(texts: pa.Array) -> np.ndarray:
    """The values under each of MARKS as the decimal mark."""
    readings = np.full((2, len(texts)), np.nan)
    either = _matching(texts, "|".join(_NUMBERS))
    for values, mark, pattern in zip(readings, MARKS, _NUMBERS, strict=True):
        if len(either) and len(at := either[_matching(texts.take(either), pattern)]):
            bare = pc.replace_substring_regex(texts.take(at), rf"[^\w+\-{mark}]", "")
            values[at] = pc.replace_substring(bare, ",", ".").cast(pa.float64()).to_numpy()
    readings[:, np.asarray(pc.ends_with(texts, "%"))] /= 100
    return readings


def days(texts: pa.Array) -> np.ndarray:
    """Days since 1970, under each of DAY_FIRST."""
    readings = np.full((2, len(texts)), np.nan)
    dated = texts.take(at := _matching(texts, _DATE))
    # Arrow reads only ISO 8601, but ten times as fast. A long column in another form must fail early.
    with suppress(pa.ArrowInvalid):
        dated[:100].cast(pa.timestamp("us"))
        readings[:, at] = _since_1970(dated.cast(pa.timestamp("us")).to_numpy())
        return readings
    # Nobody writes the month first with points. Nanoseconds would narrow pandas' range of years.
    dated = pc.replace_substring_regex(dated, r"^(\d\d?)\.(\d\d?)\.(\d{4})", r"\3-\2-\1")
    dated = pc.replace_substring_regex(dated, r"(:\d\d[.,]\d{6})\d+", r"\1")
    day_first, month_first = (
        pc.replace_substring_regex(dated, r"^(\d\d?)[-/](\d\d?)[-/](\d{4})", order)
        for order in (r"\3-\2-\1", r"\3-\1-\2")
    )
    readings[:, at] = _days_of(day_first)
    if not month_first.equals(day_first):
        readings[1, at] = _days_of(month_first)
    return readings


def _matching(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.indices_nonzero(pc.match_substring_regex(texts, pattern)).to_numpy()


def _days_of(texts: pa.Array) -> np.ndarray:
    import pandas as pd

    clear = pc.if_else(pc.match_substring_regex(texts, _CLEAR_DATE), texts, None).to_pylist()
    # pandas warns of time zones that it does not know. Such a cell is no date, and is refused later.
    with warnings.catch_warnings(action="ignore"):
        moments = pd.to_datetime(clear, format="mixed", errors="coerce", utc=True, cache=False)
    return _since_1970(moments.tz_localize(None).to_numpy())


def _since_1970(moments: np.ndarray) -> np.ndarray:
    return (moments - np.datetime64(0, "s")) / np.timedelta64(1, "D")
