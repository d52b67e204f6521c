"""Fit a table to a page: choose its font size, and where that is not enough, wrap or split it."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from marginlab.report.analysis.labels import without_latex
from marginlab.report.rendering.document import NOTE_MARKS, Bold, Table
from marginlab.report.rendering.page import POINTS_IN_AN_INCH, SMALLEST_TEXT, Page
from marginlab.report.rendering.tex_widths import width

_SMALLER_SIZES = (r"\small", r"\footnotesize", r"\scriptsize")
_LEAST_PROSE_EMS = 17
_SLACK = 0.98
_USUAL_PADDING = 3
_SPACE_EMS = 0.33
PLUS_MINUS = "\u00a0±\u00a0"


@dataclass(frozen=True)
class Size:
    """A LaTeX size command, its points, and the padding on each side of a column.

    A `stacked` cell has its ± on a second line.
    """

    command: str
    points: float
    padding: int
    stacked: bool = False

    @property
    def spaces(self) -> tuple[str, float]:
        """What stands on each side of a ±, and its width in ems. Small tables set it closer."""
        if not self.command:
            return "~", _SPACE_EMS
        return ("", 0) if self.padding < _USUAL_PADDING else (r"\,", _SPACE_EMS / 2)

    def lines(self, cell: str) -> list[str]:
        mean, sign, spread = cell.partition(PLUS_MINUS)
        return [mean, f"±{spread}"] if self.stacked and sign else [cell]


@dataclass(frozen=True)
class ColumnGroup:
    """Columns of the table that stand side by side. `wrapped` gives the points of those that wrap."""

    columns: list[int]
    wrapped: dict[int, float]
    points: float


@dataclass(frozen=True)
class Layout:
    """Several `blocks` stand below one another, and each repeats the columns that name a row."""

    size: Size
    header: list[list[str]]
    blocks: list[ColumnGroup]

    @property
    def inches(self) -> float:
        return max(block.points for block in self.blocks) / _SLACK / POINTS_IN_AN_INCH


def fit(table: Table, page: Page) -> Layout:
    """The largest size that fits a column, or else the whole text. The smallest is kept for the latter."""
    normal = Size("", page.font_size, 5)
    smaller = (
        Size(name, page.font_size - step, _USUAL_PADDING) for step, name in enumerate(_SMALLER_SIZES, 1)
    )
    sizes = [normal, *(size for size in smaller if size.points >= SMALLEST_TEXT)]
    everything = list(range(len(table.align)))
    headers = [[table.header], _on_two_lines(table, normal)]
    # Before a table is cut into blocks, it is set tighter, and then with each ± below its mean.
    in_one_piece = [replace(sizes[-1], padding=2), *(replace(size, stacked=True) for size in sizes[1:])]
    for inches, allowed in ((page.column, sizes[:3]), (page.text, sizes + in_one_piece)):
        room = inches * POINTS_IN_AN_INCH * _SLACK
        for size, header in itertools.product(allowed, headers):
            block = _block(table, everything, _natural_widths([*header, *table.rows], size), size, room)
            if block.points <= room + 1e-6:
                return Layout(size, header, [block])
    size, room = sizes[:3][-1], page.text * POINTS_IN_AN_INCH * _SLACK
    widths = _natural_widths([*headers[1], *table.rows], size)
    return Layout(size, headers[1], list(_split(table, widths, size, room)))


def lines_of(row: list[str], block: ColumnGroup, size: Size) -> int:
    """About how many lines a row takes."""
    needs = (1.2 * _cell_width(row[column], size) / room for column, room in block.wrapped.items())
    return max(math.ceil(max(needs, default=1)), *(len(size.lines(cell)) for cell in row))


def _cell_width(cell: str, size: Size) -> float:
    saved = 2 * (_SPACE_EMS - size.spaces[1]) * size.points
    return max(
        width(line, size.points, bold=isinstance(cell, Bold)) - saved * line.count(PLUS_MINUS)
        for line in size.lines(without_mark(cell))
    )


def without_mark(cell: str) -> str:
    """A note's mark after a number takes no room, so that the digits stay aligned."""
    return cell[:-1] if re.search(rf"±.*\d[{NOTE_MARKS}]$", cell) else str(cell)


def _natural_widths(rows: list[list[str]], size: Size) -> list[float]:
    return [max(_cell_width(cell, size) for cell in column) for column in zip(*rows, strict=True)]


def _on_two_lines(table: Table, size: Size) -> list[list[str]]:
    """Each heading that is wider than its column's entries breaks at the space that makes it narrowest."""
    halves = []
    for column, heading in enumerate(table.header):
        entries = max((_cell_width(row[column], size) for row in table.rows), default=0)
        words = heading.split(" ") if without_latex(heading) == heading else [heading]
        breaks = [(" ".join(words[:count]), " ".join(words[count:])) for count in range(len(words))]
        halves.append(min(breaks, key=lambda pair: max(entries, *(_cell_width(half, size) for half in pair))))
    return [list(line) for line in zip(*halves, strict=True) if any(line)] or [table.header]


def _block(table: Table, columns: list[int], widths: list[float], size: Size, room: float) -> ColumnGroup:
    """Prose gives up as much of its width as the other columns need, down to a readable line."""
    total = sum(widths[column] for column in columns) + 2 * size.padding * (len(columns) - 1)
    wrapped = {}
    for column in (column for column in columns if table.align[column] == "p"):
        narrower = max(widths[column] - (total - room), _LEAST_PROSE_EMS * size.points)
        if narrower < widths[column]:
            wrapped[column], total = narrower, total - widths[column] + narrower
    return ColumnGroup(columns, wrapped, total)


def _split(table: Table, natural: list[float], size: Size, room: float) -> Iterator[ColumnGroup]:
    gap = 2 * size.padding
    keys = list(range(max(1, len(table.align) - len(table.align.lstrip("lp")))))[: len(natural) - 1]
    # The names get at most half the room, and no other column more than what they leave.
    widths = _squeezed(natural[: len(keys)], room / 2 - gap * len(keys))
    left = room - sum(widths) - gap * len(keys)
    widths += [min(points, left) for points in natural[len(keys) :]]
    others = list(range(len(keys), len(widths)))
    # As few blocks as will do, with about as many columns in each.
    for count in range(1, len(others) + 1):
        groups = [others[len(others) * n // count : len(others) * (n + 1) // count] for n in range(count)]
        if all(sum(widths[column] + gap for column in group) - gap <= left + 1e-6 for group in groups):
            break
    for group in groups:
        columns = keys + group
        wrapped = {column: widths[column] for column in columns if widths[column] < natural[column]}
        yield ColumnGroup(columns, wrapped, sum(widths[column] + gap for column in columns) - gap)


def _squeezed(widths: list[float], room: float) -> list[float]:
    """The widest give way first, until all fit."""
    for count, narrowest in enumerate(sorted(widths)):
        if narrowest > (share := room / (len(widths) - count)):
            return [min(points, share) for points in widths]
        room -= narrowest
    return widths
