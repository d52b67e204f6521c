"""The parts of a report, in plain text. Each output format escapes them in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self


class Bold(str):
    __slots__ = ()


class Underlined(str):
    __slots__ = ()


class Titled(str):
    """A point whose first words are a heading."""

    heading: str
    text: str

    def __new__(cls, heading: str, text: str) -> Self:
        point = super().__new__(cls, f"{heading}. {text}")
        point.heading, point.text = heading, text
        return point


# What a table's notes refer to. After a number, one hangs into the space between the columns.
NOTE_MARKS = "†‡§¶"


@dataclass(frozen=True)
class Table:
    """`align` has a letter for each column: `l`, `r`, or `p` for prose that may wrap.

    The caption has at most two sentences, and `notes` below the table explain its symbols and gaps.
    A table that is not `shown` gets its files, but stays out of the report's own pages.
    """

    name: str
    caption: str
    align: str
    header: list[str]
    rows: list[list[str]]
    shown: bool = True
    grouped: bool = False
    notes: Sequence[str] = ()

    def starts_a_group(self, index: int) -> bool:
        """In a `grouped` table, the first column names its group once, below a rule."""
        return (
            self.grouped and index > 0 and self.rows[index][0] != self.rows[index - 1][0] and self._has_groups
        )

    def printed_rows(self) -> list[list[str]]:
        rows = enumerate(self.rows)
        return [
            ["", *row[1:]] if self._has_groups and at and not self.starts_a_group(at) else row
            for at, row in rows
        ]

    @cached_property
    def _has_groups(self) -> bool:
        return self.grouped and len({row[0] for row in self.rows}) < len(self.rows)


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    figure: Any

    @property
    def inches(self) -> float:
        return self.figure.get_figwidth()


Exhibit = Table | Picture


@dataclass(frozen=True)
class Chapter:
    """`notes` are paragraphs that follow the points."""

    title: str
    paragraphs: list[str] = field(default_factory=list)
    points: list[str] = field(default_factory=list)
    exhibits: list[Exhibit] = field(default_factory=list)
    listing: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def tables(self) -> list[Table]:
        return [each for each in self.exhibits if isinstance(each, Table)]

    @property
    def pictures(self) -> list[Picture]:
        return [each for each in self.exhibits if isinstance(each, Picture)]

    @property
    def shown(self) -> list[Exhibit]:
        return [each for each in self.exhibits if isinstance(each, Picture) or each.shown]

    @property
    def is_empty(self) -> bool:
        return not (self.paragraphs or self.points or self.notes or self.shown)
