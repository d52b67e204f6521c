"""The parts of a report, in plain text. Each output format escapes them in its own way."""

from dataclasses import dataclass, field
from typing import Any


class Bold(str):
    __slots__ = ()


@dataclass(frozen=True)
class Table:
    """`align` has a letter for each column: `l`, `r`, or `p` for prose that may wrap."""

    name: str
    caption: str
    align: str
    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    figure: Any


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: list[str] = field(default_factory=list)
    points: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    listing: str = ""
