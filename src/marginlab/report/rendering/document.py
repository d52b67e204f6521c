"""The parts of a report, in plain text. Each output format escapes them in its own way."""

from dataclasses import dataclass, field
from typing import Any


class Bold(str):
    __slots__ = ()


@dataclass(frozen=True)
class Table:
    """`align` has a letter for each column: `l`, `r`, or `p` for prose that may wrap.

    A table that is not `shown` gets its files, but stays out of the report's own pages.
    """

    name: str
    caption: str
    align: str
    header: list[str]
    rows: list[list[str]]
    shown: bool = True


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    figure: Any

    @property
    def inches(self) -> float:
        return self.figure.get_figwidth()


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: list[str] = field(default_factory=list)
    points: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    listing: str = ""
