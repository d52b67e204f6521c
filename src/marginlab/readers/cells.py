"""One column's cells, and what they can be read as."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from marginlab._errors import InputError
from marginlab.readers import dates, numbers, words
from marginlab.readers.numbers import Mark
from marginlab.readers.request import Place, Request, quote

K = TypeVar("K")

_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103  # the least number that rounds to infinity
# Up to so many numbers among recurring words are a scale, such as 2, 3, 4 and "5 or more".
_MOST_STEPS_OF_A_SCALE = 12
_USUAL_GAPS = pa.array(["", "?", "-", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None"], pa.large_string())
_COULD_BE_THOUSANDS = r"^\s*[+-]?[1-9]\d{0,2}[.,]\d{3}\s*$"


class Cells:
    """`array` holds text or numbers. Each distinct text is interpreted once."""

    def __init__(self, name: str, array: pa.Array, place: Place, request: Request) -> None:
        self.name, self._array, self._place, self._request = name, array, place, request
        self._is_text = pa.types.is_large_string(array.type)

    @cached_property
    def distinct(self) -> tuple[list[str], np.ndarray]:
        """The different texts, and each row's index among them."""
        coded = self._array.cast(pa.large_string()).fill_null("").dictionary_encode()
        return coded.dictionary.to_pylist(), coded.indices.to_numpy()

    @cached_property
    def kind(self) -> Literal["number", "date", "text"]:
        """What most cells are. A stray word among numbers is a fault, and does not make the column text."""
        if self._plain is not None:
            return "number"
        texts, codes = self.distinct
        counts = np.bincount(codes) * [not words.is_missing(text) for text in texts]
        numeric = np.array([bool(values) for values in self._number_readings])
        if 2 * counts[numeric].sum() >= counts.sum():
            others = counts[~numeric & (counts > 0)]
            is_scale = numeric.sum() <= _MOST_STEPS_OF_A_SCALE and len(others) and others.min() > 1
            return "text" if is_scale and self._are_whole(numeric) else "number"
        dated = np.array([bool(values) for values in self._date_readings])
        return "date" if 2 * counts[dated].sum() >= counts.sum() else "text"

    @cached_property
    def decimal_marks(self) -> set[Mark]:
        """The marks that some cell proves."""
        if not self._written_marks or self.kind != "number":
            return set()
        if self._plain is not None:
            marked = self._array.filter(pc.match_substring(self._array, self._written_marks[0]))
            doubtful = pc.all(pc.match_substring_regex(marked, _COULD_BE_THOUSANDS)).as_py()
            return set() if doubtful else set(self._written_marks)
        return _proven(self._number_readings)

    @cached_property
    def day_orders(self) -> set[bool]:
        """True if some cell proves that the day comes first, and False if one proves that the month does."""
        return _proven(self._date_readings)

    def has_commas(self) -> bool:
        return "," in self._written_marks

    def as_numbers(self, usual_mark: Mark | None) -> np.ndarray:
        """NaN where empty. `usual_mark` settles cells such as `1,234` if no other cell here does."""
        mark = only(self.decimal_marks) if self.decimal_marks else usual_mark
        if self._plain is not None and self._written_marks in ([], [mark]):
            values = self._plain
        else:
            if len(set(re.findall(numbers.CURRENCY, "".join(self.distinct[0])))) > 1:
                raise self._request.error(
                    f"the column {quote(self.name)} mixes currencies. Convert them to one."
                )
            advice = (
                "has a decimal mark or a thousands separator. Write it without the separator, or as 1.2340."
            )
            values = self._values(self._number_readings, mark, "a number", advice)
        for row in np.flatnonzero(np.abs(values) >= _FLOAT32_OVERFLOW)[:1]:
            raise self._fault(row, "is infinite or too large for float32. Correct or empty the cell.")
        return values

    def as_days(self, usually_day_first: bool | None) -> np.ndarray:
        day_first = only(self.day_orders) if self.day_orders else usually_day_first
        advice = "has the day or the month first. Write dates as 2024-01-31."
        return self._values(self._date_readings, day_first, "a date", advice)

    @cached_property
    def _written_marks(self) -> list[Mark]:
        marks: list[Mark] = [".", ","] if self._is_text else []
        return [mark for mark in marks if pc.any(pc.match_substring(self._array, mark)).as_py()]

    @cached_property
    def _plain(self) -> np.ndarray | None:
        """The values if Arrow can read every cell, which is many times faster. Any mark counts as decimal."""
        array = self._array
        if len(self._written_marks) > 1:
            return None
        if self._is_text:
            array = pc.ascii_trim_whitespace(array)
            array = pc.if_else(pc.is_in(array, _USUAL_GAPS), None, array)
        if self.has_commas():
            array = pc.replace_substring(array, ",", ".")
        try:
            return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None

    @cached_property
    def _number_readings(self) -> list[dict[Mark, float]]:
        return list(map(numbers.readings, self.distinct[0]))

    @cached_property
    def _date_readings(self) -> list[dict[bool, float]]:
        return list(map(dates.readings, self.distinct[0]))

    def _are_whole(self, chosen: np.ndarray) -> bool:
        values = (value for at in np.flatnonzero(chosen) for value in self._number_readings[at].values())
        return all(value.is_integer() for value in values)

    def _values(
        self, readings: Sequence[Mapping[K, float]], choice: K | None, what: str, doubt: str
    ) -> np.ndarray:
        texts, codes = self.distinct
        values = np.full(len(texts), np.nan)
        for code, (text, options) in enumerate(zip(texts, readings, strict=True)):
            if (value := only(set(options.values()))) is not None:
                values[code] = value
            elif options and choice is not None:
                values[code] = options[choice]
            elif options:
                raise self._fault(np.argmax(codes == code), f"is ambiguous: it is unclear whether it {doubt}")
            elif not words.is_missing(text):
                row = np.argmax(codes == code)
                advice = "Correct or empty the cell" + (
                    ", delete the row if it holds units" if row == 0 else ""
                )
                raise self._fault(row, f"is not {what}. {advice}, or leave the column out of training.")
        return values[codes]

    def _fault(self, row: int | np.integer, cause: str) -> InputError:
        cell = quote(str(self._array[int(row)].as_py()))
        return self._request.error(f"{cell} in the column {quote(self.name)} {cause}", self._place(int(row)))


def only(options: set[K]) -> K | None:
    return next(iter(options)) if len(options) == 1 else None


def _proven(readings: Sequence[Mapping[K, float]]) -> set[K]:
    return {next(iter(options)) for options in readings if len(options) == 1}
