"""Heat maps: of a crossed sweep, and of confusion matrices."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from marginlab.report.analysis.confusion import Confusion
from marginlab.report.analysis.grids import Grid
from marginlab.report.analysis.labels import key_title, short_key
from marginlab.report.rendering.document import Picture, Table
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.phrases import fixed, measured, run_counts
from marginlab.report.rendering.style import inches_of, literal, new_figure, widest

# What a heat map's own cells may take of a page's height.
_MOST_INCHES = 5.6
# The weights of red, green and blue in a colour's lightness, and the lightness below which text is white.
_LUMA, _DARK = np.array([0.2126, 0.7152, 0.0722]), 0.6


def sweep_heat_maps(grid: Grid, page: Page) -> Iterator[Picture]:
    metric = grid.metric
    if not grid.row_keys or not grid.rankings():
        return
    spreads = [[grid.cells[row, column].spread() for column in grid.columns] for row in grid.rows]
    means = np.array([[found.mean if found else math.nan for found in row] for row in spreads])
    texts = [[fixed(mean, metric.decimals) for mean in row] for row in means]
    names, down = list(map(grid.label, grid.rows)), ""
    if len({row.method for row in grid.rows}) == 1 and len(grid.row_keys) == 1:
        names = [str(row.values[0] or "any") for row in grid.rows]
        down = short_key(grid.row_keys[0], grid.experiment.axes)
    columns = list(map(grid.column_label, grid.columns))
    # Darker is better, whichever way the metric runs.
    colours = "Blues" if metric.higher_is_better else "Blues_r"
    axes = _heat_map(means, texts, (names, columns), (down, key_title(grid.axis)), page, cmap=colours)
    for index in range(1, len(grid.rows)):
        if grid.rows[index].method != grid.rows[index - 1].method:
            axes.axhline(index, color="white", linewidth=3)
    caption = (
        f"{grid.title}: {measured(metric)}, as the mean of {run_counts(r for r in grid.results if r.runs)}. "
        f"Darker is better{', and a blank cell has no result' if np.isnan(means).any() else ''}."
    )
    yield Picture(f"{grid.name}.heatmap", caption, axes.figure)


def confusion_parts(grid: Grid, confusion: Confusion, name: str, page: Page) -> tuple[Picture, Table]:
    """The figure shows each class's shares, and the table holds the counts behind them."""
    (row, column), counts, classes = confusion
    result = grid.cells[row, column]
    totals = counts.sum(axis=1, keepdims=True)
    shares = 100 * counts / np.where(totals, totals, math.nan)
    texts = [[f"{share:.0f}" if share >= 0.5 else "" for share in line] for line in shares]
    titles = ("True class", "Predicted class")
    axes = _heat_map(
        shares, texts, (classes, classes), titles, page, square=True, cmap="Blues", vmin=0, vmax=100
    )
    where = f"on {result.dataset}, trained on {result.rows:,} examples"
    if grid.axis and grid.axis not in ("percent", "count"):
        where += f" at {short_key(grid.axis, grid.experiment.axes)} = {grid.column_label(column)}"
    about = f"{grid.title}: the confusion matrix of {grid.label(row)} {where}."
    pooled = f"over {run_counts([result])}"
    rows = [[label, *map(str, line)] for label, line in zip(classes, counts.tolist(), strict=True)]
    caption = f"{about} Test rows by true and predicted class, summed {pooled}."
    return (
        Picture(name, f"{about} Each row is in percent of that class's test rows, {pooled}.", axes.figure),
        Table(name, caption, "l" + "r" * len(classes), ["True class", *classes], rows, shown=False),
    )


def _heat_map(
    values: np.ndarray,
    texts: list[list[str]],
    names: tuple[list[str], list[str]],
    titles: tuple[str, str],
    page: Page,
    *,
    square: bool = False,
    **colours: Any,
) -> Any:
    """As wide as its numbers need. Where even the whole text is too narrow, a colour bar replaces them."""
    rows, columns = values.shape
    line = 1.25 * page.figure_font_size / 72
    across = [literal(name, page, 0.48 * page.column) for name in names[1]]
    # Names get more width where wrapping them would make the rows too high.
    for inches in (0.48 * page.column, 0.6 * page.text):
        down = [literal(name, page, inches) for name in names[0]]
        tallest = max(name.count("\n") + 1 for name in down)
        if rows * tallest * line <= _MOST_INCHES:
            break
    margin = widest(down) + inches_of(3, page)
    if titles[0]:
        margin += 1.5 * line
    least = widest(text for row in texts for text in row) + inches_of(1, page)
    numbered = margin + columns * least <= page.text and rows * line <= _MOST_INCHES
    room = page.column if numbered and margin + columns * least <= page.column else page.text
    bar = 0 if numbered else 0.7
    cell = min(
        (room - margin - bar) / columns, 0.45 if square else 0.9, 3.6 / columns if square and numbered else 9
    )
    cell = max(cell, least) if numbered else cell
    height = min(cell if square else (tallest + 0.5) * line, _MOST_INCHES / rows)
    upright = widest(across) + inches_of(0.8, page) <= cell
    below = 2.5 * line + (line * max(name.count("\n") + 1 for name in across) if upright else widest(across))
    _, (axes,) = new_figure(min(room, max(margin + columns * cell + bar, 2)), rows * height + below)
    mesh = axes.pcolormesh(np.ma.masked_invalid(values), **colours)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    if numbered:
        _number_cells(axes, texts, values, mesh.to_rgba(values))
    else:
        axes.figure.colorbar(mesh).outline.set_visible(False)
    for axis, labels, pitch in ((axes.xaxis, across, cell), (axes.yaxis, down, height)):
        step = math.ceil(0.85 * line * max(label.count("\n") + 1 for label in labels) / pitch)
        axis.set_ticks(np.arange(len(labels))[::step] + 0.5, labels[::step])
    axes.tick_params(length=0)
    axes.tick_params(axis="x", labelrotation=0 if upright else 90)
    axes.grid(False)
    axes.set(ylabel=literal(titles[0], page, 2), xlabel=literal(titles[1], page, max(columns * cell, 1.3)))
    return axes


def _number_cells(axes: Any, texts: list[list[str]], values: np.ndarray, colours: np.ndarray) -> None:
    for (row, column), value in np.ndenumerate(values):
        if (text := texts[row][column]) and np.isfinite(value):
            ink = "white" if colours[row, column, :3] @ _LUMA < _DARK else "0.15"
            axes.text(column + 0.5, row + 0.5, text, color=ink, ha="center", va="center", in_layout=False)
