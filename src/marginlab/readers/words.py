"""When two spellings mean the same label, category or column."""

import hashlib
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress

import numpy as np

UNKNOWN = -1
PLAIN_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
MISSING = {"", "-", "--", "–", "—", ".", "?", "\\n"}
MISSING |= {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "none", "null"}
TRUTH = dict.fromkeys(["yes", "y", "true", "t", "1"], 1) | dict.fromkeys(["no", "n", "false", "f", "0"], 0)

# No tidy text starts with a control character.
_HASHED = "\x01"
# A rarer spelling in mixed case is a slip of the pen.
_MIXED_CASE_SHARE = 0.05
_WHOLE_NUMBER = re.compile(r"([+-]?\d{1,100})(?:\.0*|,00?)?", re.ASCII)
_CODE = re.compile(r"0\d+(?:\.\d+)?|\d+\.\d*[1-9]0+", re.ASCII)
_PLAIN_WORDS = re.compile(r"[\w .'’&/-]+")
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u2060]")
_LAST_POINT = re.compile(r"(?<=[^\W\d])\.$")
# Not NFKC, which would also turn 10² into 102.
_USUAL_FORMS = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {0x2212: ord("-")}
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
# Accents, quotes, and what joins two words. A sign at either end, as in A-, has a meaning.
_ORNAMENTS = re.compile("[\u0300-\u036f'\"’]|(?<=[^\\W\\d])[ _-]+(?=\\w)")


def tidy(text: str) -> str:
    """Without stray spaces or invisible characters, and on one line."""
    if text.isascii() and text.isprintable() and "  " not in text:
        return text.strip()
    return unicodedata.normalize("NFC", _BLANKS.sub(" ", _INVISIBLE.sub("", text)).strip())


def normalised(text: str) -> str:
    """With full-width letters, digits and the typographic minus as their usual forms."""
    return tidy(text if text.isascii() else text.translate(_USUAL_FORMS))


def is_missing(text: str) -> bool:
    return tidy(text).casefold() in MISSING


def is_code(text: str) -> bool:
    """Whether it has zeros that a number would lose, as `007` and `1.10` do."""
    return bool(_CODE.fullmatch(text))


def is_truth_word(text: str) -> bool:
    return text.isalpha() and text.casefold() in TRUTH


def truth_of(text: str) -> int | None:
    """1 for a label such as 1, true or yes, and 0 for one such as 0, -1, false or no."""
    key = value_key(text).casefold()
    return 0 if key == "-1" else TRUTH.get(key)


def name_key(name: str) -> str:
    return normalised(name).casefold().replace("_", " ").strip("'")


def number_key(text: str) -> str | None:
    """One spelling for `+1`, `1.0` and `1e0`; None for anything but a number."""
    text = normalised(text)
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return str(int(whole[1]))
    if not PLAIN_NUMBER.fullmatch(text) or not abs(number := float(text)) < 2**53:
        return None
    return str(int(number)) if number.is_integer() else repr(number)


def value_key(text: str) -> str:
    """Letter case counts, but not between plain words in lower, upper and title case."""
    bare = _LAST_POINT.sub("", normalised(text))
    if is_code(bare):
        return bare
    # Symbols made of one letter, such as `a` and `A`, or `AA` and `Aa`, are no words.
    are_words = len(set(bare.casefold())) > 1 and _PLAIN_WORDS.fullmatch(bare)
    is_usual = bare in (bare.lower(), bare.upper(), bare.title(), bare.capitalize(), string.capwords(bare))
    return number_key(text) or (bare.casefold() if are_words and is_usual else bare)


def group_spellings(spellings: Sequence[str], counts: np.ndarray) -> dict[str, Counter[str]]:
    """How often each value is written in each way.

    Where the same letters are often in mixed case too, as `AaBb` is beside `AABB` and `aabb`, their case has
    a meaning, and each spelling is a value of its own.
    """
    groups: dict[str, Counter[str]] = {}
    for spelling, count in zip(spellings, counts.tolist(), strict=True):
        if count and (text := tidy(spelling)):
            shown = text if is_code(text) else number_key(text) or text
            groups.setdefault(value_key(text), Counter())[shown] += count
    for key, group in list(groups.items()):
        usual = groups.get(folded := key.casefold())
        if folded != key and usual and len(usual) > 1 and group.total() >= _MIXED_CASE_SHARE * usual.total():
            del groups[folded]
            groups |= {f"={text}": Counter({text: count}) for text, count in usual.items()}
    return groups


def usual_spelling(group: Counter[str]) -> str:
    return min(group, key=lambda text: (-group[text], text))


def positions(texts: Sequence[str], known: Sequence[str]) -> np.ndarray:
    """Each text's index among the known values, or UNKNOWN. Those may be as `hashed` gives them."""
    exact, by_key = _index(tuple(known))
    if known and is_hashed(known[0]):
        return np.array([by_key.get(_digest(value_key(text)), UNKNOWN) for text in texts], np.int64)
    return np.array([exact.get(tidy(text), by_key.get(value_key(text), UNKNOWN)) for text in texts], np.int64)


@lru_cache(1_024)  # a model is asked for one row after another
def _index(known: tuple[str, ...]) -> tuple[dict[str, int], dict[str, int]]:
    keys = (name.removeprefix(_HASHED) if is_hashed(name) else value_key(name) for name in known)
    return {name: at for at, name in enumerate(known)}, {key: at for at, key in enumerate(keys)}


def hashed(text: str) -> str:
    """What a model file holds in place of a value of free text."""
    return text if is_hashed(text) else _HASHED + _digest(value_key(text))


def is_hashed(text: str) -> bool:
    return text.startswith(_HASHED)


def _digest(key: str) -> str:
    return hashlib.blake2b(key.encode(), digest_size=8).hexdigest()


def respellings(texts: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """The texts of a later file that spell just one of the known values in another way, with that value."""
    if not (unknown := list(filter(tidy, compress(texts, positions(texts, known) == UNKNOWN)))):
        return {}
    truths = [
        [TRUTH.get(_likeness(text)) for text in side if not is_missing(text)] for side in (known, texts)
    ]
    is_flag = truths[0] in ([0, 1], [1, 0]) and None not in truths[1]

    def key(text: str) -> object:
        return TRUTH.get(_likeness(text), text) if is_flag else _likeness(text)

    alike: dict[object, list[str]] = {}
    for name in known:
        alike.setdefault(key(name), []).append(name)
    return {text: names[0] for text in unknown if len(names := alike.get(key(text), [])) == 1}


@lru_cache(16_384)
def _likeness(text: str) -> str:
    bare = _ORNAMENTS.sub("", unicodedata.normalize("NFD", value_key(text).casefold()))
    return number_key(re.sub(r",(?!\d{3}$)", ".", bare)) or bare
