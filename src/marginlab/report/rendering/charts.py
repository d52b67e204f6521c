"""Figures of an experiment's means, and of its nets' bounds."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from marginlab.report.analysis.cells import CellResult
from marginlab.report.analysis.comparison import NO_SPREAD, Comparison
from marginlab.report.analysis.grids import SIZES, Grid, Place, Row
from marginlab.report.analysis.labels import key_title
from marginlab.report.analysis.results import Results
from marginlab.report.rendering.beside import file_part
from marginlab.report.rendering.document import Picture
from marginlab.report.rendering.lines import LineFigure, look
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.phrases import as_means, axis_title, fixed, listed, sentence_of
from marginlab.report.rendering.style import (
    COLOURS,
    add_legend,
    inches_of,
    literal,
    log_scale,
    make_taller,
    new_figure,
    panel_figure,
    widest,
)
from marginlab.study.settings.output import COMPLEMENTS, METRICS, Metric

_BOUNDS = {
    "capacity": "Capacity D²‖w‖²",
    "vc_error_bound": "VC bound on the error rate",
    "loo_error_bound": "Leave-one-out bound",
}
_COLLAPSE_FACTOR = 5
_WIDEST_LINEAR_RANGE = 25
_FEWEST_POINTS = 10


def means_chart(grid: Grid, results: Results, page: Page) -> Iterator[Picture]:
    if grid.rankings():
        swept = grid.axis and len(grid.columns) > 1
        yield _sweep(grid, results, page) if swept else _dots(grid, results, page)


def bounds_chart(grid: Grid, page: Page) -> Iterator[Picture]:
    if any(result.has("radius2") and not result.gap for result in grid.results):
        yield _bounds(grid, page)


def agreement_chart(results: Results, page: Page) -> Iterator[Picture]:
    """Every comparable result against its published figure. Accuracies are drawn as errors."""
    by_metric = defaultdict(list)
    for found in results.all_comparisons:
        if found.judged:
            by_metric[METRICS["error"] if found.metric.name in COMPLEMENTS else found.metric].append(found)
    for metric, comparisons in by_metric.items():
        if len(comparisons) >= _FEWEST_POINTS:
            yield _against_published(comparisons, metric, page)


def _against_published(comparisons: list[Comparison], metric: Metric, page: Page) -> Picture:
    points = defaultdict(list)
    for found in comparisons:
        assert found.ours
        means = (found.published.mean, found.ours.mean)
        points[found.verdict if found.verdict in ("agrees", "open") else "differs"].append(
            [100 - mean if found.metric.name == "accuracy" else mean for mean in means]
        )
    width = min(page.column, 3.6)
    figure, (axes,) = new_figure(width, 0.72 * width)
    styles = {
        "agrees": ("Agrees", {"color": COLOURS[0], "marker": "o"}),
        "open": ("Open", {"color": COLOURS[-1], "marker": "o", "mfc": "none"}),
        "differs": ("Differs", {"color": COLOURS[1], "marker": "s"}),
    }
    handles = {
        label: axes.plot(*zip(*points[verdict], strict=True), ls="", **style)[0]
        for verdict, (label, style) in styles.items()
        if verdict in points
    }
    values = [value for each in points.values() for point in each for value in point]
    low, high = min(values), max(values)
    is_log = metric.name == "error" and low > 0
    room = 0.05 * (high - low) or 1
    ends = (0.8 * low, 1.25 * high) if is_log else (low - room, high + room)
    axes.plot(ends, ends, color=COLOURS[-1], linewidth=0.6, zorder=1)
    quantity = f"test {metric.label}" + (", %" if metric.in_percent else "")
    xlabel, ylabel = (literal(f"{whose} {quantity}", page, 0.8 * width) for whose in ("Published", "Our"))
    axes.set(xlim=ends, ylim=ends, xlabel=xlabel, ylabel=ylabel)
    for side in "xy" if is_log else ():
        log_scale(axes, side, most_ticks=8)
    make_taller(figure, add_legend(figure, handles, page, width))
    caption = (
        "Each comparable result against the published one, marked by its verdict. "
        f"{'Above' if metric.higher_is_better else 'Below'} the line, ours is better."
    )
    name = "_agreement" if metric.name == "error" else f"_agreement.{file_part(metric)}"
    return Picture(name, caption, figure)


def _collapsed(grid: Grid) -> dict[Place, float]:
    """The means of the cells where α was swept so far that learning stops. They would flatten the rest."""
    errors = {key: found.mean for key, result in grid.cells.items() if (found := result.spread("error"))}
    limit = _COLLAPSE_FACTOR * max(statistics.median(errors.values()), 1)
    return {key: found.mean for key in errors if errors[key] > limit and (found := grid.cells[key].spread())}


def _sweep(grid: Grid, results: Results, page: Page) -> Picture:
    metric = grid.metric
    x = grid.numbers or {column: index for index, column in enumerate(grid.columns)}
    collapsed = _collapsed(grid) if grid.axis == "alpha" else {}
    points = defaultdict(list)
    for (row, column), result in grid.cells.items():
        if (row, column) not in collapsed and (found := result.spread()):
            points[row].append((x[column], found.mean, found.std or 0))
    lines = LineFigure(grid, [row for row in grid.rows if row in points], page, results.method_names)
    published = _published_points(grid, results, x)
    for axes, looks in lines.panels:
        for row, style in looks.items():
            style = style if grid.numbers else style | {"linestyle": ""}
            lines.handles[row] = axes.errorbar(*zip(*sorted(points[row]), strict=True), capsize=2, **style)
            if row in published:
                behind = (
                    {"linewidth": 3.5}
                    if grid.numbers
                    else {"linestyle": "", "marker": "_", "ms": 12, "mew": 3}
                )
                axes.plot(
                    *zip(*sorted(published[row]), strict=True),
                    color=style["color"],
                    alpha=0.3,
                    zorder=1,
                    **behind,
                )
    mark_settings([axes for axes, _ in lines.panels], grid, x, page)
    x_label = key_title(grid.axis)
    if grid.axis == "percent":
        x_label += ", %"
    lines.finish(x_label, axis_title(metric))
    notes = list(lines.notes)
    if published.keys() & points.keys():
        notes.append("the broad, pale strokes are the published means")
    if collapsed:
        unit = "%" if metric.in_percent else ""
        names = (
            f"{grid.label(row)} at {at} ({fixed(mean, metric.decimals)}{unit})"
            for (row, at), mean in collapsed.items()
        )
        notes.append(f"off the scale: {listed(names)}")
    caption = f"{grid.title}: test {metric.label}, {as_means(grid)}. {sentence_of(notes)}"
    return Picture(grid.name, caption.rstrip(), lines.figure)


def _published_points(
    grid: Grid, results: Results, x: dict[str, Any]
) -> dict[Row, list[tuple[float, float]]]:
    """For the cells that follow a paper's protocol."""
    points = defaultdict(list)
    for (row, column), result in grid.cells.items():
        found = results.comparison(result, grid.metric.name)
        if found and not set(found.differences) - {NO_SPREAD}:
            points[row].append((x[column], found.published.mean))
    return points


def mark_settings(panels: list[Any], grid: Grid, x: dict[str, Any], page: Page) -> None:
    """A tick at each swept value that there is room to name. The panels share their ticks."""
    axes = panels[0]
    inches = axes.figure.get_figwidth() / axes.get_gridspec().ncols - 0.7
    low, high = min(x.values()), max(x.values())
    is_log = bool(grid.numbers) and low > 0
    is_log = is_log and (grid.axis in (*SIZES, "alpha") or high > _WIDEST_LINEAR_RANGE * low)
    if is_log:
        log_scale(axes, "x")
    if not grid.numbers:
        labels = [literal(grid.column_label(column), page, 1.2) for column in x]
        crowded = (widest(labels) + inches_of(1, page)) * len(labels) > inches
        axes.set_xticks(list(x.values()), labels)
        for panel in panels:
            panel.tick_params(axis="x", labelrotation=90 if crowded else 0)
        axes.set_xlim(low - 0.5, high + 0.5)
    elif is_log or len(x) <= 10:
        scale = math.log if is_log else float
        at = {
            column: 0.9 * inches * (scale(x[column]) - scale(low)) / (scale(high) - scale(low) or 1)
            for column in x
        }
        first, *others = sorted(x, key=at.__getitem__, reverse=True)
        named = [first]
        for column in others:
            if at[named[-1]] - at[column] >= inches_of((len(column) + len(named[-1])) / 2 + 1, page):
                named.append(column)
        axes.set_xticks([x[column] for column in named], named)


def _dots(grid: Grid, results: Results, page: Page) -> Picture:
    columns = [
        column for column in grid.columns if any(grid.cells[row, column].spread() for row in grid.rows)
    ]
    labels = [literal(grid.label(row), page, 0.45 * page.column) for row in grid.rows]
    margin = 0.2 + widest(labels)
    height = 0.55 + len(labels) * (0.08 + 0.12 * max(label.count("\n") + 1 for label in labels))
    figure, all_axes = panel_figure(page, len(columns), 1.5, height, margin=margin, sharey=True)
    handles = {}
    for axes, column in zip(all_axes, columns, strict=True):
        for position, row in enumerate(grid.rows):
            result = grid.cells[row, column]
            comparison = results.comparison(result, grid.metric.name)
            alike = not (comparison and set(comparison.differences) - {NO_SPREAD})
            series = (
                ("Ours", result.spread(), -0.15 if comparison else 0, {"color": COLOURS[0], "marker": "o"}),
                (
                    "Published" if alike else "Published, with other settings or data",
                    comparison and comparison.published,
                    0.15,
                    {"color": COLOURS[1 if alike else -1], "marker": "s", "mfc": "white"},
                ),
            )
            for label, found, offset, style in series:
                if found:
                    handles[label] = axes.errorbar(
                        found.mean, position + offset, xerr=found.std or 0, capsize=2, ls="", **style
                    )
        axes.set_yticks(range(len(labels)), labels)
        axes.set(xlabel=literal(axis_title(grid.metric), page, 1.7), ylim=(len(labels) - 0.4, -0.6))
        axes.locator_params(axis="x", nbins=4)
        if not grid.axis:
            axes.set_title(literal(grid.column_label(column), page, 1.5))
    if len(handles) > 1:
        make_taller(figure, add_legend(figure, handles, page, figure.get_figwidth()))
    return Picture(grid.name, f"{grid.title}: test {grid.metric.label}, {as_means(grid)}.", figure)


def _loss_and_margin(net: CellResult) -> str:
    settings = net.runs[0].settings
    # A tuned strength is None.
    has_margin = settings["alpha"] != 0 or settings["beta"] != 0
    return settings["loss"] + "+lm" if has_margin else settings["loss"]


def _bounds(grid: Grid, page: Page) -> Picture:
    nets = [result for result in grid.cells.values() if result.has("radius2")]
    by_method = len({net.cell.method for net in nets}) <= len(COLOURS)
    groups: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for net in nets:
        groups[net.label if by_method else _loss_and_margin(net)] += [
            record["metrics"] for record in net.records
        ]
    figure, all_axes = panel_figure(page, len(_BOUNDS), 1.5, 1.7, sharey=True)
    handles = {}
    for axes, (bound, label) in zip(all_axes, _BOUNDS.items(), strict=True):
        for name, style in zip(groups, map(look, itertools.count()), strict=False):
            if points := [(run[bound], run["error"]) for run in groups[name] if run.get(bound)]:
                (handles[name],) = axes.plot(
                    *zip(*points, strict=True), ls="", alpha=0.75, markersize=3, **style
                )
        if not axes.has_data():
            axes.text(0.5, 0.5, "vacuous in every run", ha="center", transform=axes.transAxes)
            axes.set_xticks([])
        elif axes.dataLim.x1 > 10 * axes.dataLim.x0:
            log_scale(axes, "x", most_ticks=4)
        else:
            axes.locator_params(axis="x", nbins=3)
        axes.set(xlabel=label, ylabel="Test error, %" if axes.get_subplotspec().is_first_col() else "")
    make_taller(figure, add_legend(figure, handles, page, figure.get_figwidth()))
    caption = (
        f"{grid.title}: bounds against test error, a point for each run, by "
        f"{'method' if by_method else 'loss and margin term'}. A bound above 1 on the error rate is vacuous."
    )
    return Picture(f"{grid.name}.bounds", caption, figure)
