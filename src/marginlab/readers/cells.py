"""One column's cells, and what they can be read as."""

import re
from functools import cached_property
from typing import Literal, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from marginlab._errors import InputError
from marginlab.readers import notation, words
from marginlab.readers.codes import are_codes
from marginlab.readers.plain import COULD_BE_THOUSANDS, Parts, PlainNumbers, plain_numbers
from marginlab.readers.request import Place, Request, quote
from marginlab.readers.schema import Kind, Mark

K = TypeVar("K")
# What the file, the user or the training set says of a column. A "string" may still spell numbers or dates.
Declared = Kind | Literal["string"] | None

_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103  # the least number that rounds to infinity
# Up to so many numbers among recurring words are a scale, such as 2, 3, 4 and "5 or more".
_MOST_STEPS_OF_A_SCALE = 12
# So many different words, in such a share of the cells, are no slips of the pen.
_FEWEST_WORDS, _LEAST_SHARE_OF_WORDS = 6, 0.05
# Such as (2), 2- and <5. However many there are, they do not make a column text.
_QUALIFIED_NUMBER = re.compile(r"^[(<>≤≥~]|[-+]$")


class Cells:
    """What is not all plain numbers is read one distinct text at a time."""

    def __init__(self, name: str, parts: Parts, place: Place, request: Request) -> None:
        self.name, self._parts, self._place, self._request = name, parts, place, request
        self.ends: tuple[float, float] | None = None  # the least and greatest number, once they are read
        self.declared: Declared = None
        self.excluded: str | None = None  # the reason, if the user left the column out
        self.kept = False  # even if it seems to identify the rows

    @cached_property
    def spellings(self) -> list[str]:
        """The different cells, as they are written."""
        return self._coded.dictionary.to_pylist()

    @cached_property
    def texts(self) -> pa.Array:
        """The spellings, each as `words.plain` gives it."""
        written = self._coded.dictionary
        is_odd = pc.or_(pc.invert(pc.ascii_is_printable(written)), pc.match_substring(written, "  "))
        mended = pa.array(map(words.plain, written.filter(is_odd).to_pylist()), written.type)
        return pc.ascii_trim_whitespace(pc.replace_with_mask(written, is_odd, mended))

    @property
    def codes(self) -> np.ndarray:
        """Each row's index among the spellings."""
        return self._coded.indices.to_numpy()

    @cached_property
    def kind(self) -> Kind:
        """What most cells are. A stray word among numbers is a fault, and does not make the column text."""
        if self.declared is not None and self.declared != "string":
            return self.declared
        if self.declared is None and self._plain:
            return "number"
        counts = np.bincount(self.codes) * ~self._missing
        numeric = ~np.isnan(self._numbers).all(axis=0)
        if 2 * counts[numeric].sum() < counts.sum():
            return "date" if 2 * counts[~np.isnan(self._days).all(axis=0)].sum() >= counts.sum() else "text"
        written, others = self.texts.filter(numeric).to_pylist(), counts[~numeric & (counts > 0)]
        is_scale = len(others) and others.min() > 1 and len(written) <= _MOST_STEPS_OF_A_SCALE
        if (is_scale and are_whole(self._numbers)) or are_codes(
            written, counts[numeric], self._numbers[0, numeric], bool(self.declared)
        ):
            return "text"
        return "text" if self._is_wordy(~numeric * counts, counts.sum()) else "number"

    def proves(self, mark: Mark) -> bool:
        """Whether some cell is a number only with this decimal mark."""
        if self.kind != "number":
            return False
        if self._plain is None:
            return mark in _proven(self._numbers, notation.MARKS)
        if self._plain.mark != mark or self._plain.proven:
            return self._plain.mark == mark
        marked = self.texts.filter(pc.match_substring(self.texts, mark))
        return not pc.all(pc.match_substring_regex(marked, COULD_BE_THOUSANDS.pattern)).as_py()

    @property
    def day_first(self) -> bool | None:
        """The order of day and month, if the cells prove just one."""
        return only(_proven(self._days, notation.DAY_FIRST))

    def has_commas(self) -> bool:
        return self._plain.mark == "," if self._plain else self._holds(",")

    def as_numbers(self, usual_mark: Mark | None) -> np.ndarray:
        """NaN where empty. `usual_mark` settles cells such as `1,234` if no other cell here does."""
        if (plain := self._plain) and (plain.mark in (None, usual_mark) or self.proves(plain.mark or ".")):
            values = plain.values()
        else:
            if sum(map(self._holds, notation.CURRENCIES)) > 1:
                raise self._request.error(f"the column {quote(self.name)} mixes currencies. Convert them.")
            marks = _proven(self._numbers, notation.MARKS)
            mark = only(marks) if marks else usual_mark
            doubt = "a decimal mark or a thousands separator. Write it without the separator, or as 1.2340."
            values = self._values(self._numbers, mark and notation.MARKS.index(mark), "a number", doubt)
        self.ends = self.ends or _ends(values)
        if _overflows(self.ends):
            row = np.argmax(np.abs(values) >= _FLOAT32_OVERFLOW)
            raise self._fault(row, "is infinite or too large for float32. Correct or empty the cell.")
        return values

    def as_days(self, usually_day_first: bool | None) -> np.ndarray:
        orders = _proven(self._days, notation.DAY_FIRST)
        day_first = only(orders) if orders else usually_day_first
        doubt = "the day or the month first. Write dates as 2024-01-31."
        return self._values(self._days, None if day_first is None else int(not day_first), "a date", doubt)

    def as_truth(self) -> np.ndarray | None:
        """1 and 0, if the cells are words such as yes and no."""
        texts = [] if self._plain else self.texts.to_pylist()
        if not any(map(words.is_truth_word, texts)):
            return None
        values = np.array([words.TRUTH.get(text.casefold(), np.nan) for text in texts], float)
        return values[self.codes] if (np.isnan(values) == self._missing).all() else None

    def _holds(self, sign: str) -> bool:
        return pc.any(pc.match_substring(self.texts, sign)).as_py()

    def _is_wordy(self, counts: np.ndarray, total: int) -> bool:
        found = [at for at in np.flatnonzero(counts) if not _QUALIFIED_NUMBER.search(str(self.texts[at]))]
        if len(found) < _FEWEST_WORDS or counts[found].sum() < _LEAST_SHARE_OF_WORDS * total:
            return False
        self._request.say(
            f"{quote(self.name)} is taken as text, for its {len(found):,} different words among the numbers, "
            f"such as {quote(str(self.texts[found[0]]))}."
        )
        return True

    @cached_property
    def _coded(self) -> pa.DictionaryArray:
        kind = pa.string() if sum(part.nbytes for part in self._parts) < 2**28 else pa.large_string()
        chunks = [chunk for part in self._parts for chunk in part.cast(kind).fill_null("").chunks]
        coded = pa.chunked_array(chunks).dictionary_encode().combine_chunks()
        self._parts = []  # they are larger, and have no more to tell
        return coded

    @cached_property
    def _plain(self) -> PlainNumbers | None:
        plain = plain_numbers(self._parts) if self._parts else None
        if plain and plain.proven and len(plain.parts) == 1 and not _overflows(_ends(plain.values())):
            self._parts = plain.parts  # the text is larger, and has no more to tell
        return plain

    @cached_property
    def _missing(self) -> np.ndarray:
        return np.asarray(pc.is_in(pc.ascii_lower(self.texts), pa.array(words.MISSING)))

    @cached_property
    def _numbers(self) -> np.ndarray:
        return notation.numbers(self.texts)

    @cached_property
    def _days(self) -> np.ndarray:
        return notation.days(self.texts)

    def _values(self, readings: np.ndarray, choice: int | None, what: str, doubt: str) -> np.ndarray:
        codes, values = self.codes, np.fmax(*readings)
        if (unreadable := np.isnan(values) & ~self._missing).any():
            row = np.argmax(unreadable[codes])
            units = ", delete the row if it holds units" if row == 0 else ""
            advice = f"Correct or empty the cell{units}, or leave the column out of training."
            if self._request.like is None:
                advice += " If it holds codes, name it with --categorical."
            raise self._fault(row, f"is not {what}. {advice}")
        if (doubtful := np.fmin(*readings) < values).any():
            if choice is None:
                raise self._fault(np.argmax(doubtful[codes]), f"is ambiguous: it may have {doubt}")
            values = np.where(doubtful, readings[choice], values)
        return values[codes]

    def _fault(self, row: int | np.integer, cause: str) -> InputError:
        cell = quote(self.spellings[self.codes[row]])
        return self._request.error(f"{cell} in the column {quote(self.name)} {cause}", self._place(int(row)))


def only(options: set[K]) -> K | None:
    return next(iter(options)) if len(options) == 1 else None


def are_whole(values: np.ndarray) -> bool:
    """NaN is passed over."""
    return not (np.floor(first := values.flat[0]) < first or (np.floor(values) < values).any())


def _ends(values: np.ndarray) -> tuple[float, float]:
    return float(np.fmin.reduce(values)), float(np.fmax.reduce(values))


def _overflows(ends: tuple[float, float]) -> bool:
    return any(abs(end) >= _FLOAT32_OVERFLOW for end in ends)


def _proven(readings: np.ndarray, options: tuple[K, K]) -> set[K]:
    unread = np.isnan(readings)
    return {option for option, sole in zip(options, ~unread & unread[::-1], strict=True) if sole.any()}
