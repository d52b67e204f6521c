"""One column's cells, and what they can be read as."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from marginlab._errors import InputError
from marginlab.readers import notation, words
from marginlab.readers.codes import are_codes, may_be_codes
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
USUAL_GAPS = ["", "?", "-", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None"]
_USUAL_GAPS = pa.array(USUAL_GAPS)
COULD_BE_THOUSANDS = re.compile(r"^\s*[+-]?[1-9]\d{0,2}[.,]\d{3}\s*$")
# Such as (2), 2- and <5. However many there are, they do not make a column text.
_QUALIFIED_NUMBER = re.compile(r"^[(<>≤≥~]|[-+]$")
_FIRST_CELLS = 100


class _Plain(NamedTuple):
    values: np.ndarray
    mark: Mark | None  # the one that is written, taken as the decimal mark
    proven: bool  # by the first cells


class Cells:
    """`array` holds text or numbers. What Arrow cannot cast at once is read one distinct text at a time."""

    def __init__(self, name: str, array: pa.Array, place: Place, request: Request, pointed: bool) -> None:
        """`pointed` says that an array of numbers comes from text that proved its decimal point."""
        self.name, self._array, self._place, self._request = name, array, place, request
        self._pointed = pointed
        self.declared: Declared = None

    @cached_property
    def distinct(self) -> tuple[list[str], np.ndarray]:
        """The different texts, and each row's index among them."""
        array = self._whole()
        texts = array if array.type == pa.string() else array.cast(pa.large_string())
        self._array = coded = texts.fill_null("").dictionary_encode()
        return coded.dictionary.to_pylist(), coded.indices.to_numpy()

    @cached_property
    def kind(self) -> Kind:
        """What most cells are. A stray word among numbers is a fault, and does not make the column text."""
        if self.declared is not None and self.declared != "string":
            return self.declared
        if self.declared is None and self._plain:
            return "number"
        counts = np.bincount(self.distinct[1]) * ~self._missing
        numeric = ~np.isnan(self._numbers).all(axis=0)
        if 2 * counts[numeric].sum() < counts.sum():
            return "date" if 2 * counts[~np.isnan(self._days).all(axis=0)].sum() >= counts.sum() else "text"
        written, others = [self._texts[at] for at in np.flatnonzero(numeric)], counts[~numeric & (counts > 0)]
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
        marked = self._whole().filter(pc.match_substring(self._whole(), mark))
        return not pc.all(pc.match_substring_regex(marked, COULD_BE_THOUSANDS.pattern)).as_py()

    @property
    def day_first(self) -> bool | None:
        """The order of day and month, if the cells prove just one."""
        return only(_proven(self._days, notation.DAY_FIRST))

    def has_commas(self) -> bool:
        return self._plain.mark == "," if self._plain else any("," in text for text in self._texts)

    def as_numbers(self, usual_mark: Mark | None) -> np.ndarray:
        """NaN where empty. `usual_mark` settles cells such as `1,234` if no other cell here does."""
        if (plain := self._plain) and (plain.mark in (None, usual_mark) or self.proves(plain.mark or ".")):
            values = plain.values
        else:
            if len(set(re.findall(notation.CURRENCY, "".join(self._texts)))) > 1:
                raise self._request.error(f"the column {quote(self.name)} mixes currencies. Convert them.")
            marks = _proven(self._numbers, notation.MARKS)
            mark = only(marks) if marks else usual_mark
            doubt = "a decimal mark or a thousands separator. Write it without the separator, or as 1.2340."
            values = self._values(self._numbers, mark and notation.MARKS.index(mark), "a number", doubt)
        if _overflows(values):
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
        if self._plain or not any(map(words.is_truth_word, self._texts)):
            return None
        values = np.array([words.TRUTH.get(text.casefold(), np.nan) for text in self._texts], float)
        return values[self.distinct[1]] if (np.isnan(values) == self._missing).all() else None

    def _is_wordy(self, counts: np.ndarray, total: int) -> bool:
        found = [at for at in np.flatnonzero(counts) if not _QUALIFIED_NUMBER.search(self._texts[at])]
        if len(found) < _FEWEST_WORDS or counts[found].sum() < _LEAST_SHARE_OF_WORDS * total:
            return False
        self._request.say(
            f"{quote(self.name)} is taken as text, for its {len(found):,} different words among the numbers, "
            f"such as {quote(self._texts[found[0]])}."
        )
        return True

    def _whole(self) -> pa.Array:
        return self._array.dictionary_decode() if pa.types.is_dictionary(self._array.type) else self._array

    @cached_property
    def _plain(self) -> _Plain | None:
        array = self._whole()
        if not (pa.types.is_string(array.type) or pa.types.is_large_string(array.type)):
            values = np.asarray(array.to_numpy(zero_copy_only=False), float)
            return _Plain(values, "." if self._pointed else None, True)
        content = bytes(array.buffers()[2] or b"")
        marks: list[Mark] = [mark for mark in notation.MARKS if mark.encode() in content]
        first = [text or "" for text in array[:_FIRST_CELLS].to_pylist()]
        if len(marks) > 1 or may_be_codes(first):
            return None
        numbers = cast_text(array, pa.float64(), marks == [","])
        if numbers is None or (not marks and is_padded(array)):
            return None
        values, mark = numbers.to_numpy(zero_copy_only=False), only(set(marks))
        proven = mark is not None and any(mark in t and not COULD_BE_THOUSANDS.match(t) for t in first)
        if proven and not _overflows(values):
            self._array = pa.array(values)  # the text is larger, and has no more to tell
        return _Plain(values, mark, proven)

    @cached_property
    def _texts(self) -> list[str]:
        return list(map(words.plain, self.distinct[0]))

    @cached_property
    def _missing(self) -> np.ndarray:
        return np.array([text.casefold() in words.MISSING for text in self._texts])

    @cached_property
    def _numbers(self) -> np.ndarray:
        return notation.numbers(self._texts)

    @cached_property
    def _days(self) -> np.ndarray:
        return notation.days(self._texts)

    def _values(self, readings: np.ndarray, choice: int | None, what: str, doubt: str) -> np.ndarray:
        codes, values = self.distinct[1], np.fmax(*readings)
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
        cell = quote(str(self._array[int(row)].as_py()))
        return self._request.error(f"{cell} in the column {quote(self.name)} {cause}", self._place(int(row)))


def only(options: set[K]) -> K | None:
    return next(iter(options)) if len(options) == 1 else None


def are_whole(values: np.ndarray) -> bool:
    """NaN is passed over."""
    return not (np.floor(first := values.flat[0]) < first or (np.floor(values) < values).any())


def _proven(readings: np.ndarray, options: tuple[K, K]) -> set[K]:
    unread = np.isnan(readings)
    return {option for option, sole in zip(options, ~unread & unread[::-1], strict=True) if sole.any()}


def _overflows(values: np.ndarray) -> bool:
    return np.fmax.reduce(values) >= _FLOAT32_OVERFLOW or np.fmin.reduce(values) <= -_FLOAT32_OVERFLOW


def cast_text(array: pa.Array, kind: pa.DataType, commas: bool = False) -> pa.Array | None:
    def cleaned(part: pa.Array) -> pa.Array:
        part = pc.ascii_trim_whitespace(part)
        part = pc.if_else(pc.is_in(part, _USUAL_GAPS), None, part)
        return pc.replace_substring(part, ",", ".") if commas else part

    for prepare in (lambda part: part, cleaned):
        with suppress(pa.ArrowInvalid):
            # Arrow words an error for every cell that fails, so a long column of text must fail early.
            if len(array) > 10 * _FIRST_CELLS:
                prepare(array[: 10 * _FIRST_CELLS]).cast(kind)
            return prepare(array).cast(kind)
    return None


def is_padded(whole_numbers: pa.Array) -> bool:
    trimmed = pc.ascii_trim_whitespace(whole_numbers)
    return (pc.max(pc.binary_length(trimmed.filter(pc.starts_with(trimmed, "0")))).as_py() or 0) > 1
