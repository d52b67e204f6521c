"""Numbers as people write them: `1234.5`, `1,234.5`, `1.234,5`, `1 234,5`, `$5` and `12%`."""

import math
import re
from typing import Literal

from marginlab.readers.words import plain

Mark = Literal[".", ","]

CURRENCY = "[$€£¥₹]"
_AFFIXES = re.compile(rf"([+-]?)(?:{CURRENCY} ?(-?))?(.*?)(?: ?(?:{CURRENCY}|(%)))?")
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_LONGEST = 400
_THOUSANDS_MARKS: dict[Mark, str] = {".": ",", ",": "."}
_PATTERNS: dict[Mark, re.Pattern[str]] = {
    mark: re.compile(
        rf"[1-9]\d{{0,2}}([{other} '’]\d{{3}})+([{mark}]\d*)?|(\d+([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in _THOUSANDS_MARKS.items()
}


def readings(text: str) -> dict[Mark, float]:
    """The value under each decimal mark that makes the text a number. `1,234` has two different ones."""
    text = plain(text)
    if _INFINITY.fullmatch(text):
        return {".": math.inf, ",": math.inf}
    parts = _AFFIXES.fullmatch(text) if len(text) <= _LONGEST else None
    if parts is None or (parts[1] and parts[2]):
        return {}
    sign, digits = "-" if "-" in (parts[1], parts[2]) else "", parts[3]
    values = {}
    for mark, pattern in _PATTERNS.items():
        if pattern.fullmatch(digits):
            bare = re.sub(rf"[^\deE+\-{mark}]", "", digits).replace(",", ".")
            values[mark] = float(sign + bare) / (100 if parts[4] else 1)
    return values
