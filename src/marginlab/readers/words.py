"""When two spellings mean the same label, category or column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

PLAIN_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_WHOLE_NUMBER = re.compile(r"([+-]?\d{1,100})(?:\.0*|,00?)?", re.ASCII)
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u2060]")
_LAST_POINT = re.compile(r"(?<=[^\W\d])\.$")
# Not NFKC, which would also turn 10² into 102.
_USUAL_FORMS = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {0x2212: ord("-")}
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_MISSING = {
    "",
    "-",
    "--",
    "–",
    "—",
    ".",
    "?",
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "<na>",
    "nan",
    "-nan",
    "none",
    "null",
    "\\n",
}


def tidy(text: str) -> str:
    """Without stray spaces or invisible characters, and on one line."""
    return unicodedata.normalize("NFC", _BLANKS.sub(" ", _INVISIBLE.sub("", text)).strip())


def plain(text: str) -> str:
    """With full-width letters, digits and the typographic minus as their usual forms."""
    return tidy(text).translate(_USUAL_FORMS)


def is_missing(text: str) -> bool:
    return tidy(text).casefold() in _MISSING


def name_key(name: str) -> str:
    return plain(name).casefold().replace("_", " ")


def number_key(text: str) -> str | None:
    """One spelling for `+1`, `1.0` and `1e0`; None for anything but a number."""
    text = plain(text)
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return str(int(whole[1]))
    if not PLAIN_NUMBER.fullmatch(text) or not abs(number := float(text)) < 2**53:
        return None
    return str(int(number)) if number.is_integer() else repr(number)


def value_key(text: str) -> str:
    """Letter case counts only in symbols made of one letter, such as `a` and `A`, or `AA` and `Aa`."""
    bare = _LAST_POINT.sub("", plain(text))
    return number_key(text) or (bare.casefold() if len(set(bare.casefold())) > 1 else bare)


def group_spellings(spellings: Sequence[str], counts: np.ndarray) -> dict[str, Counter[str]]:
    """How often each value, by its key, is written in each way."""
    groups: dict[str, Counter[str]] = {}
    for spelling, count in zip(spellings, counts.tolist(), strict=True):
        if count and (text := tidy(spelling)):
            padded = re.fullmatch(r"0\d+", text)  # a code such as 007 keeps its zeros
            shown = text if padded else number_key(text) or text
            groups.setdefault(value_key(text), Counter())[shown] += count
    return groups


def usual_spelling(group: Counter[str]) -> str:
    return min(group, key=lambda text: (-group[text], text))
