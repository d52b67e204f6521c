"""One column's cells, and what they can be read as."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from marginlab._errors import InputError
from marginlab._words import count_of
from marginlab.readers import words
from marginlab.readers.request import Place, Request, listing, quote
from marginlab.readers.schema import Kind, Mark
from marginlab.readers.tables import notation
from marginlab.readers.tables.codes import are_codes, have_suffixes, may_be_codes

K = TypeVar("K")
# What the file, the user or the training set says of a column. A "string" may still spell numbers or dates.
Declared = Kind | Literal["string"] | None

_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103  # the least number that rounds to infinity
# Up to so many numbers among recurring words are a scale, such as 2, 3, 4 and "5 or more".
_MOST_STEPS_OF_A_SCALE = 12
# So many different codes, in such a share of the cells, are no slips of the pen.
_FEWEST_WORDS, _LEAST_SHARE_OF_WORDS = 6, 0.05
# Up to so many different words without digits, such as "refused", are ways to say that there is no value.
_MOST_WORDS_FOR_A_GAP = 20
# With fewer values, such as "36 months" and "60 months", a column with a unit is as well off as categories.
_FEWEST_MEASUREMENTS = 6
_COULD_BE_THOUSANDS = r"^\s*[+-]?[1-9]\d{0,2}[.,]\d{3}\s*$"
_USUAL_GAPS = pa.array(["", "?", "-", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None"])
_FIRST_CELLS, _SAMPLE_CELLS, _LONG = 100, 2_000, 20_000


class _Bare(NamedTuple):
    """A column that Arrow converts as it stands. `mark` is the one written, taken as decimal."""

    values: np.ndarray
    mark: Mark | None


class Cells:
    """What is not all bare numbers is read one distinct text at a time."""

    def __init__(
        self, name: str, cells: pa.ChunkedArray, declared: Declared, place: Place, request: Request
    ) -> None:
        self.name, self._cells, self._declared = name, cells, declared
        self._place, self._request = place, request

    @cached_property
    def spellings(self) -> list[str]:
        """The different cells, as they are written."""
        return self._coded.dictionary.to_pylist()

    @cached_property
    def texts(self) -> pa.Array:
        """The spellings, each as `words.normalised` gives it."""
        return notation.all_normalised(self._coded.dictionary)

    @property
    def codes(self) -> np.ndarray:
        """Each row's index among the spellings."""
        return self._coded.indices.to_numpy()

    @cached_property
    def kind(self) -> Kind:
        """What most cells are. A stray word among numbers is a gap, and a typo a fault."""
        if self._declared is not None and self._declared != "string":
            return self._declared
        if self._declared is None and self._bare:
            return "number"
        if len(self._cells) > _LONG and (plain := self._kind_of_a_sample()):
            return plain
        counts = np.bincount(self.codes) * ~self._missing
        numeric = ~np.isnan(self._numbers).all(axis=0)
        if np.count_nonzero(numeric) <= _MOST_STEPS_OF_A_SCALE:  # "<3" is then a step, and no limit
            numeric &= notation.limits(self.texts) == 0
        if 2 * counts[numeric].sum() < counts.sum():
            return "date" if 2 * counts[~np.isnan(self._days).all(axis=0)].sum() >= counts.sum() else "text"
        written, others = self.texts.filter(numeric).to_pylist(), counts[~numeric & (counts > 0)]
        is_scale = len(others) and others.min() > 1 and len(written) <= _MOST_STEPS_OF_A_SCALE
        if (is_scale and are_whole(self._numbers)) or are_codes(
            written, counts[numeric], self._numbers[0, numeric], bool(self._declared)
        ):
            return "text"
        if have_suffixes(written, self.texts.filter(~numeric & ~self._missing & ~self._words).to_pylist()):
            return "text"
        return "text" if self._is_wordy(~numeric * counts, counts.sum()) else "number"

    def _kind_of_a_sample(self) -> Kind | None:
        """Where its cells are filled and hold no number, so that the whole column need not be tried as
        numbers.
        """
        rows = np.arange(0, len(self._cells), len(self._cells) // _SAMPLE_CELLS)
        sample = Cells(self.name, self._cells.take(rows), self._declared, self._place, self._request)
        is_plain = np.isnan(sample._numbers).all() and sample._missing[sample.codes].mean() < 0.5
        return sample.kind if is_plain else None

    def proves(self, mark: Mark) -> bool:
        """Whether some cell is a number only with this decimal mark."""
        if self.kind != "number":
            return False
        if self._bare is None:
            return mark in _proven(self._numbers, notation.MARKS)
        return self._bare.mark == mark and self._bare_mark_is_proven

    @property
    def day_first(self) -> bool | None:
        """The order of day and month, if the cells prove just one."""
        return only(_proven(self._days, notation.DAY_FIRST))

    @cached_property
    def unit(self) -> str:
        """What stands beside the numbers, if anything."""
        signs = () if self._bare else ("%", *notation.CURRENCIES)
        return next(
            (sign for sign in signs if _holds(self.texts, sign)), "" if self._bare else self._measured[1]
        )

    @property
    def zoned(self) -> bool | None:
        """Whether the times name their zone. None if there are only days."""
        return (
            bool(pc.any(pc.match_substring_regex(self.texts, notation.ZONED)).as_py())
            if _holds(self.texts, ":")
            else None
        )

    def limits(self) -> np.ndarray | None:
        signs = None if self._bare else notation.limits(self.texts)
        return signs[self.codes] if signs is not None and signs.any() else None

    def starts_with_a_lone_word(self) -> bool:
        return not self._bare and bool(self._words[self.codes[0]]) and self.codes[0] not in self.codes[1:]

    def has_commas(self) -> bool:
        return self._bare.mark == "," if self._bare else _holds(self.texts, ",")

    def as_numbers(self, usual_mark: Mark | None) -> np.ndarray:
        """NaN where empty. `usual_mark` settles cells such as `1,234` if no other cell here does."""
        if (bare := self._bare) and (bare.mark in (None, usual_mark) or self._bare_mark_is_proven):
            values = bare.values
        else:
            if sum(_holds(self.texts, sign) for sign in notation.CURRENCIES) > 1:
                raise self._request.error(f"the column {quote(self.name)} mixes currencies. Convert them.")
            marks = _proven(self._numbers, notation.MARKS)
            mark = only(marks) if marks else usual_mark
            doubt = "a decimal mark or a thousands separator. Write it without the separator, or as 1.2340."
            values = self._values(self._numbers, mark and notation.MARKS.index(mark), "a number", doubt)
        if (overflows := np.abs(values) >= _FLOAT32_OVERFLOW).any():
            row = np.argmax(overflows)
            raise self._fault(row, "is infinite or too large for float32. Correct or empty the cell.")
        return values

    def as_days(self, usually_day_first: bool | None) -> np.ndarray:
        orders = _proven(self._days, notation.DAY_FIRST)
        day_first = only(orders) if orders else usually_day_first
        doubt = "the day or the month first. Write dates as 2024-01-31."
        return self._values(self._days, None if day_first is None else int(not day_first), "a date", doubt)

    def as_truth(self) -> np.ndarray | None:
        """1 and 0, if the cells are words such as yes and no."""
        texts = [] if self._bare else self.texts.to_pylist()
        if not any(map(words.is_truth_word, texts)):
            return None
        values = np.array([words.TRUTH.get(text.casefold(), np.nan) for text in texts], float)
        return values[self.codes] if (np.isnan(values) == self._missing).all() else None

    def _is_wordy(self, counts: np.ndarray, total: int) -> bool:
        are_gaps = np.count_nonzero(self._words) <= _MOST_WORDS_FOR_A_GAP
        found = np.flatnonzero(counts * ~self._words if are_gaps else counts)
        if len(found) < _FEWEST_WORDS or counts[found].sum() < _LEAST_SHARE_OF_WORDS * total:
            return False
        self._request.say(
            f"{quote(self.name)} is taken as text, for its {len(found):,} different words among the numbers, "
            f"such as {quote(str(self.texts[found[0]]))}."
        )
        return True

    @cached_property
    def _coded(self) -> pa.DictionaryArray:
        cells = self._cells if self._cells.type == pa.large_string() else self._cells.cast(pa.large_string())
        return (cells.fill_null("") if cells.null_count else cells).dictionary_encode().combine_chunks()

    @cached_property
    def _bare(self) -> _Bare | None:
        """None unless every cell is a bare number or a usual gap, and none looks like a code."""
        cells = self._cells
        if cells.type not in (pa.string(), pa.large_string()):
            return _Bare(cells.to_numpy().astype(np.float64, copy=False), None)
        first = [text or "" for text in cells[:_FIRST_CELLS].to_pylist()]
        # Arrow words an error for every cell that fails, so a long column of text must fail early.
        if may_be_codes(first) or (len(cells) > 10 * _FIRST_CELLS and not _converted(cells[:_FIRST_CELLS])):
            return None
        bare = _converted(cells)
        return None if bare and not bare.mark and _has_leading_zeros(cells) else bare

    @cached_property
    def _bare_mark_is_proven(self) -> bool:
        assert self._bare and self._bare.mark
        first = (text or "" for text in self._cells[:_FIRST_CELLS].to_pylist())
        if any(self._bare.mark in text and not re.match(_COULD_BE_THOUSANDS, text) for text in first):
            return True
        marked = self._cells.filter(pc.match_substring(self._cells, self._bare.mark))
        return not pc.all(pc.match_substring_regex(marked, _COULD_BE_THOUSANDS)).as_py()

    @cached_property
    def _missing(self) -> np.ndarray:
        return np.asarray(pc.is_in(pc.ascii_lower(self.texts), pa.array(words.MISSING)))

    @cached_property
    def _numbers(self) -> np.ndarray:
        return notation.numbers(self._measured[0])

    @cached_property
    def _measured(self) -> tuple[pa.Array, str]:
        """The texts without their unit, and that unit, if nearly all that have digits share one."""
        if len(self.texts) >= _FEWEST_MEASUREMENTS or self._declared == "number":
            bare, units = notation.without_units(self.texts)
            with_unit, with_digits = units != "", np.count_nonzero(~self._words & ~self._missing)
            if len(found := set(units[with_unit])) == 1 and with_unit.sum() >= 0.9 * with_digits:
                return bare, found.pop()
        return self.texts, ""

    @cached_property
    def _words(self) -> np.ndarray:
        return ~np.asarray(pc.match_substring_regex(self.texts, r"\d|^[-+]?(?i:inf)")) & ~self._missing

    @cached_property
    def _days(self) -> np.ndarray:
        return notation.days(self.texts)

    def _values(self, readings: np.ndarray, choice: int | None, what: str, doubt: str) -> np.ndarray:
        codes, values = self.codes, np.fmax(*readings)
        if (unreadable := np.isnan(values) & ~self._missing & ~self._words).any():
            row = np.argmax(unreadable[codes])
            advice = "Correct or empty the cell, or leave the column out of training."
            if self._request.like is None:
                advice += " If it holds codes, name it with --categorical."
            raise self._fault(row, f"is not {what}. {advice}")
        if self._words.any():
            found = listing(self.texts.filter(self._words).to_pylist(), 3)
            cells = count_of(int(self._words[codes].sum()), "cell")
            self._request.say(f"{found}, in {cells} of {quote(self.name)}, is read as a gap.")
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


def _converted(cells: pa.ChunkedArray) -> _Bare | None:
    has_point = "." in (cells[0].as_py() or "")
    for kind in (pa.int64(), pa.float64())[has_point:]:
        with suppress(pa.ArrowInvalid):
            if len(cells) > 10 * _FIRST_CELLS:
                cells[:_FIRST_CELLS].cast(kind)
            values = cells.cast(kind).to_numpy().astype(np.float64, copy=False)
            return _Bare(values, "." if has_point or (kind == pa.float64() and _holds(cells, ".")) else None)
    if len(marks := [mark for mark in notation.MARKS if _holds(cells, mark)]) > 1:
        return None
    cells = pc.ascii_trim_whitespace(cells)
    cells = pc.if_else(pc.is_in(cells, _USUAL_GAPS), None, cells)
    with suppress(pa.ArrowInvalid):
        pointed = pc.replace_substring(cells, ",", ".") if marks == [","] else cells
        return _Bare(pointed.cast(pa.float64()).to_numpy(), only(set(marks)))
    return None


def _holds(cells: pa.Array | pa.ChunkedArray, sign: str) -> bool:
    return any(pc.any(pc.match_substring(part, sign)).as_py() for part in (cells[:_FIRST_CELLS], cells))


def _has_leading_zeros(whole_numbers: pa.ChunkedArray) -> bool:
    suspects = whole_numbers.filter(pc.less(whole_numbers, "1"))
    return bool(pc.any(pc.match_substring_regex(suspects, r"^\s*0\S")).as_py())


def _proven(readings: np.ndarray, options: tuple[K, K]) -> set[K]:
    unread = np.isnan(readings)
    return {option for option, sole in zip(options, ~unread & unread[::-1], strict=True) if sole.any()}
