"""The nets' learning curves, each in a band that spans its runs."""

import statistics
from collections.abc import Iterator

from marginlab.report.analysis.curves import CURVES, by_epoch, first_nets
from marginlab.report.analysis.grids import SIZES, Grid
from marginlab.report.analysis.labels import short_key
from marginlab.report.rendering.document import Picture
from marginlab.report.rendering.lines import LineFigure
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.phrases import run_counts, sentence_of
from marginlab.report.rendering.style import log_scale

# More points on a curve would not show.
_MOST_EPOCHS = 40


def learning_curves(grid: Grid, page: Page, order: list[str]) -> Iterator[Picture]:
    _, nets = first_nets(grid)
    scored = all(by_epoch(result, "accuracy", _MOST_EPOCHS) for result in nets.values())
    for name, curve in (("curves", "accuracy" if scored else "loss"), ("validation", "validation_accuracy")):
        yield from _banded(grid, name, curve, page, order)


def _banded(grid: Grid, name: str, curve: str, page: Page, order: list[str]) -> Iterator[Picture]:
    column, nets = first_nets(grid)
    curves = {row: found for row, result in nets.items() if (found := by_epoch(result, curve, _MOST_EPOCHS))}
    if not curves:
        return
    lines = LineFigure(grid, list(curves), page, order)
    for axes, looks in lines.panels:
        for row, style in looks.items():
            epochs, runs = list(curves[row]), curves[row].values()
            (lines.handles[row],) = axes.plot(
                epochs, list(map(statistics.fmean, runs)), markevery=max(1, len(epochs) // 6), **style
            )
            lows, highs = list(map(min, runs)), list(map(max, runs))
            axes.fill_between(epochs, lows, highs, color=style["color"], alpha=0.2, linewidth=0)
    first = lines.panels[0][0]
    first.locator_params(axis="x", integer=True, nbins=6)
    every = [value for each in curves.values() for runs in each.values() for value in runs]
    if curve == "loss" and max(every) > 10 * min(every) >= 0:
        log_scale(first, "y")
    label, unit = CURVES[curve]
    lines.finish("Epoch", f"{label.capitalize()}, {unit}" if unit else label.capitalize())
    shown = [nets[row] for row in curves]
    where = f"on {shown[0].rows:,} examples"
    if not grid.axis and len(grid.columns) > 1:
        where += f" of {column}"
    if grid.axis and grid.axis not in SIZES:
        key = "α" if grid.axis == "alpha" else short_key(grid.axis, grid.experiment.axes)
        where += f" at {key} = {grid.column_label(column)}"
    what = f"{label}, margin terms and penalties included," if curve == "loss" else label
    caption = f"{grid.title}: {what} {where}, as the mean of {run_counts(shown)}. "
    caption += sentence_of(["the bands span the runs", *lines.notes])
    yield Picture(f"{grid.name}.{name}", caption, lines.figure)
