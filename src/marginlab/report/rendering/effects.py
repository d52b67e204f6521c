"""The table, figure and sentences on what each factor of an experiment adds."""

import math
from collections import defaultdict
from collections.abc import Iterator

from marginlab.report.analysis.baseline import Lead
from marginlab.report.analysis.effects import Change, Effects
from marginlab.report.analysis.grids import SIZES, Grid
from marginlab.report.analysis.labels import key_title
from marginlab.report.rendering.charts import mark_settings
from marginlab.report.rendering.document import Picture, Table
from marginlab.report.rendering.lines import look
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.phrases import (
    improvement,
    listed,
    points,
    size_label,
    with_interval,
)
from marginlab.report.rendering.style import (
    COLOURS,
    add_legend,
    literal,
    make_taller,
    new_figure,
    widest,
)
from marginlab.report.rendering.tables import column_heading

_MOST_ACROSS = 4
_MOST_NAMED = 3


def effects_table(grid: Grid, effects: Effects) -> Table:
    names = [change.name for change in effects.changes]
    columns = [grid.column_label(column) if column else "Effect" for column in effects.columns]
    body = [
        [with_interval(found[c].size if c in found else None, grid.metric.decimals) for c in effects.changes]
        for found in effects.columns.values()
    ]
    corner, down, across = column_heading(grid), columns, names
    if len(columns) <= max(_MOST_ACROSS, len(names)):
        corner, down, across, body = "Change", names, columns, [list(row) for row in zip(*body, strict=True)]
    rows = [[name, *row] for name, row in zip(down, body, strict=True)]
    return Table(f"{grid.name}.effects", _caption(grid), "l" + "r" * len(across), [corner, *across], rows)


def _caption(grid: Grid) -> str:
    return (
        f"{grid.title}: each factor's effect, as a mean over the other factors. It is the "
        f"{improvement(grid.metric)}, with a 95% interval."
    )


def effects_chart(grid: Grid, effects: Effects, page: Page) -> Picture:
    is_swept = grid.axis and len(effects.columns) > 1 and len(effects.changes) <= len(COLOURS)
    figure = (_against_the_sweep if is_swept else _listed_down)(grid, effects, page)
    return Picture(f"{grid.name}.effects", _caption(grid), figure)


def _half_width(lead: Lead) -> float:
    return 0 if math.isnan(lead.size.high) else lead.size.high - lead.size.mean


def _gain_title(grid: Grid) -> str:
    return f"Gain in {grid.metric.label}" + (", points" if grid.metric.in_percent else "")


def _against_the_sweep(grid: Grid, effects: Effects, page: Page) -> object:
    x = grid.numbers or {column: index for index, column in enumerate(grid.columns)}
    width, handles = min(page.column, 5), {}
    figure, (axes,) = new_figure(width, 2)
    for number, change in enumerate(effects.changes):
        found = [(x[column], own[change]) for column, own in effects.columns.items() if change in own]
        line = sorted((at, lead.size.mean, _half_width(lead)) for at, lead in found)
        style = look(number) | ({} if grid.numbers else {"linestyle": ""})
        handles[change.name] = axes.errorbar(*zip(*line, strict=True), capsize=2, **style)
    axes.axhline(0, color="black", linewidth=0.6)
    mark_settings([axes], grid, x, page)
    x_label = key_title(grid.axis) + (", %" if grid.axis == "percent" else "")
    axes.set(xlabel=literal(x_label, page, width - 0.6), ylabel=literal(_gain_title(grid), page, 1.8))
    make_taller(figure, add_legend(figure, handles, page, width))
    return figure


def _listed_down(grid: Grid, effects: Effects, page: Page) -> object:
    """A line of the figure for each change, with a point for each column."""
    labels = [literal(change.name, page, 0.45 * page.column) for change in effects.changes]
    width, count, handles = min(page.column, 3 + widest(labels)), len(effects.columns), {}
    line = max(0.08 + 0.12 * max(label.count("\n") + 1 for label in labels), 0.08 * count)
    figure, (axes,) = new_figure(width, 0.6 + line * len(labels))
    for number, (column, found) in enumerate(effects.columns.items()):
        y = [effects.changes.index(change) + 0.7 * ((number + 0.5) / count - 0.5) for change in found]
        means, errors = [lead.size.mean for lead in found.values()], list(map(_half_width, found.values()))
        drawn = axes.errorbar(means, y, xerr=errors, capsize=2, ls="", **look(number))
        if count > 1:
            handles[grid.column_label(column)] = drawn
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel=literal(_gain_title(grid), page, 1.7), ylim=(len(labels) - 0.4, -0.6))
    make_taller(figure, add_legend(figure, handles, page, width))
    return figure


def effects_sentence(grid: Grid, effects: Effects) -> str | None:
    """The ingredients that help in the first column, and for a sweep of sizes where each stops helping."""
    column, found = next(iter(_in_order(grid, effects).items()))
    helpful = sorted((c for c in found if found[c].is_win and c.is_switch), key=lambda c: -found[c].size.mean)
    if not helpful:
        return None
    first, *others = helpful = helpful[:_MOST_NAMED]
    sizes = [
        f"{first.name} adds {points(found[first].size, grid.metric)}",
        *(f"{change.name} {with_interval(found[change].size, grid.metric.decimals)}" for change in others),
    ]
    sentence = f"Averaged over the other factors{_where(grid, column)}, {listed(sizes)}"
    columns, ends = _in_order(grid, effects), defaultdict(list)
    for change in helpful if grid.axis in SIZES else ():
        wins = [at for at, own in columns.items() if change in own and own[change].is_win]
        if wins[-1] != list(columns)[-1]:
            ends[grid.cells[grid.rows[0], wins[-1]].rows].append(change.name)
    limits = [f"{rows:,} for {listed(names)}" for rows, names in ends.items()]
    if not limits:
        return f"{sentence}."
    return f"{sentence}; a gain is shown up to {listed(limits).replace(' for ', ' examples for ', 1)}."


def interaction_sentence(grid: Grid, effects: Effects) -> Iterator[str]:
    if found := effects.interaction:
        other = found.other
        without = f"without {other.level}" if other.is_switch else f"with {other.first}"
        yield (
            f"The factors interact, most strongly{_where(grid, found.column) or ' here'}: "
            f"{_subject(found.change)} adds {points(found.without, grid.metric)} {without}, but "
            f"{with_interval(found.beside, grid.metric.decimals)} with {other.level}."
        )


def _subject(change: Change) -> str:
    return change.level if change.is_switch else f"{change.level} in place of {change.first}"


def _in_order(grid: Grid, effects: Effects) -> dict[str, dict[Change, Lead]]:
    """Sizes may be listed in any order."""
    if grid.axis not in SIZES:
        return effects.columns
    return {column: effects.columns[column] for column in sorted(effects.columns, key=float)}


def _size(grid: Grid, column: str) -> str:
    return size_label(grid.cells[grid.rows[0], column])


def _where(grid: Grid, column: str) -> str:
    if not column or len(grid.columns) == 1:
        return ""
    if grid.axis in SIZES:
        return f" at {_size(grid, column)}"
    return (
        f" at {grid.axis} = {grid.column_label(column)}" if grid.axis else f" on {grid.column_label(column)}"
    )
