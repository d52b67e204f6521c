"""Figures of an experiment's numbers."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, NullFormatter

from marginlab.report.analysis.comparison import compare
from marginlab.report.analysis.labels import method_label
from marginlab.report.analysis.results import Grid, Result
from marginlab.report.rendering.document import Picture
from marginlab.report.rendering.style import COLOURS, literal, looks, new_figure
from marginlab.report.rendering.wording import AXES, column_label, listed, repeats_note, run_counts

_BOUNDS = {
    "capacity": "Capacity D²‖w‖²",
    "vc_error_bound": "VC bound on the error rate",
    "loo_error_bound": "Leave-one-out bound",
}
_COLLAPSE_FACTOR = 5


def charts(grid: Grid) -> Iterator[Picture]:
    complete = [result for result in grid.cells.values() if not result.gap]
    if not complete:
        return
    yield _sweep(grid) if grid.experiment.axis and len(grid.columns) > 1 else _dots(grid)
    if any(result.is_net for result in complete):
        yield _bounds(grid)
        yield _learning_curves(grid)


def _panels(grid: Grid) -> dict[str, list[str]]:
    """Sixteen lines cannot be told apart, so many nets get a panel for each loss and augmentation."""
    first = {method: grid.cells[method, grid.columns[0]] for method in grid.methods}
    if len(first) <= len(COLOURS) or not all(result.is_net for result in first.values()):
        return {"": grid.methods}
    panels = defaultdict(list)
    for method, result in first.items():
        settings = result.runs[0].settings
        panels[settings["loss"] + "+aug" * settings["augment"]].append(method)
    return panels


def _collapsed(grid: Grid) -> dict[tuple[str, str], float]:
    """The means of the cells where α was swept so far that learning stops. They would flatten the rest."""
    errors = {key: found.mean for key, result in grid.cells.items() if (found := result.spread("error"))}
    limit = _COLLAPSE_FACTOR * max(statistics.median(errors.values()), 1)
    return {key: found.mean for key in errors if errors[key] > limit and (found := grid.cells[key].spread())}


def _panel_figure(grid: Grid) -> tuple[Any, list[tuple[Any, list[str]]]]:
    panels = _panels(grid)
    columns = min(2, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure, axes = new_figure(rows, columns, 0.6 + 2.1 * rows, sharex=True, sharey=True)
    for unused in axes[len(panels) :]:
        unused.set_visible(False)
    return figure, list(zip(axes, panels.values(), strict=False))


def _finish(figure: Any, panels: list[tuple[Any, list[str]]], x_label: str, y_label: str) -> None:
    for axes, _ in panels:
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.label_outer()
        if len(panels) > 1 and axes.has_data():
            axes.legend(fontsize=6.5, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), columnspacing=1)
    if len(panels) == 1:
        figure.legend(loc="outside right center")


def _sweep(grid: Grid) -> Picture:
    axis, metric = grid.experiment.axis or "", grid.experiment.metric
    x = list(range(len(grid.columns))) if axis == "pattern" else [float(column) for column in grid.columns]
    # The paper's noise figure has ±2σ bars.
    sigmas = 2 if axis == "noise" else 1
    collapsed = _collapsed(grid) if axis == "alpha" else {}
    figure, panels = _panel_figure(grid)
    for axes, methods in panels:
        for method in methods:
            spreads = [
                (at, grid.cells[method, column].spread())
                for at, column in zip(x, grid.columns, strict=True)
                if (method, column) not in collapsed
            ]
            points = sorted((at, found.mean, sigmas * (found.std or 0)) for at, found in spreads if found)
            if points:
                label = literal(method_label(method))
                axes.errorbar(
                    *zip(*points, strict=True),
                    label=label,
                    capsize=2,
                    ls="" if axis == "pattern" else "-",
                    **looks(methods)[method],
                )
        if axis in ("percent", "count", "alpha"):
            axes.set_xscale("log")
            axes.minorticks_off()
        if axis in ("percent", "count", "pattern") or len(x) <= 10:
            axes.set_xticks(
                x, [column_label("pattern" if axis == "pattern" else None, c) for c in grid.columns]
            )
    _finish(figure, panels, AXES[axis] + ", %" * (axis == "percent"), f"Test {metric}, %")
    notes = " The bars span two standard deviations each way." * (sigmas == 2)
    if collapsed:
        names = (f"{method_label(method)} at {at} ({mean:.2f}%)" for (method, at), mean in collapsed.items())
        notes += f" Off the scale: {listed(names)}."
    return Picture(grid.name, f"{grid.title}: test {metric}. {repeats_note(grid)}{notes}", figure)


def _dots(grid: Grid) -> Picture:
    across = min(3, len(grid.columns))
    down = math.ceil(len(grid.columns) / across)
    figure, all_axes = new_figure(down, across, down * (0.9 + 0.2 * len(grid.methods)), sharey=True)
    handles = {}
    for axes, column in zip(all_axes, grid.columns, strict=False):
        for row, method in enumerate(grid.methods):
            result = grid.cells[method, column]
            comparison = compare(result)
            alike = not (comparison and comparison.differences)
            series = (
                ("Ours", result.spread(), -0.15 if comparison else 0, {"color": COLOURS[0], "marker": "o"}),
                (
                    "Published" if alike else "Published, with other settings or data",
                    comparison and comparison.published,
                    0.15,
                    {"color": COLOURS[1 if alike else -1], "marker": "s", "mfc": "white"},
                ),
            )
            for label, found, offset, look in series:
                if found:
                    handles[label] = axes.errorbar(
                        found.mean, row + offset, xerr=found.std or 0, capsize=2, ls="", **look
                    )
        axes.set_yticks(range(len(grid.methods)), [literal(method_label(method)) for method in grid.methods])
        axes.set(xlabel=f"Test {grid.experiment.metric}, %", ylim=(len(grid.methods) - 0.4, -0.6))
        if not grid.experiment.axis:
            axes.set_title(literal(column))
    for unused in all_axes[len(grid.columns) :]:
        unused.set_visible(False)
    if len(handles) > 1:
        figure.legend(handles.values(), handles.keys(), loc="outside upper center", ncols=3)
    return Picture(grid.name, f"{grid.title}: test {grid.experiment.metric}. {repeats_note(grid)}", figure)


def _loss_and_margin(net: Result) -> str:
    settings = net.runs[0].settings
    # A tuned strength is None.
    return settings["loss"] + "+lm" * (settings["alpha"] != 0 or settings["beta"] != 0)


def _bounds(grid: Grid) -> Picture:
    nets = [result for result in grid.cells.values() if result.is_net]
    by_method = len({net.cell.method for net in nets}) <= len(COLOURS)
    groups: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for net in nets:
        name = literal(net.cell.method) if by_method else _loss_and_margin(net)
        groups[name] += [record["metrics"] for record in net.records]
    figure, all_axes = new_figure(1, len(_BOUNDS), 2.4, sharey=True)
    handles = {}
    for axes, (bound, label) in zip(all_axes, _BOUNDS.items(), strict=True):
        for name, look in looks(list(groups)).items():
            if points := [(run[bound], run["error"]) for run in groups[name] if run[bound]]:
                (handles[name],) = axes.plot(
                    *zip(*points, strict=True), ls="", alpha=0.75, markersize=3, **look
                )
        if not axes.has_data():
            axes.text(0.5, 0.5, "vacuous in every run", ha="center", transform=axes.transAxes)
            axes.set_xticks([])
        elif axes.dataLim.x1 > 10 * axes.dataLim.x0:
            axes.set_xscale("log")
            axes.xaxis.set(major_locator=LogLocator(numticks=5), minor_formatter=NullFormatter())
        else:
            axes.locator_params(axis="x", nbins=3)
        axes.set_xlabel(label)
    all_axes[0].set_ylabel("Test error, %")
    figure.legend(handles.values(), handles.keys(), loc="outside upper center", ncols=4)
    caption = (
        f"{grid.title}: bounds against test error, a point for each run, "
        f"by {'method' if by_method else 'loss and margin term'}. "
        "A bound above 1 on the error rate is vacuous."
    )
    return Picture(f"{grid.name}.bounds", caption, figure)


def _learning_curves(grid: Grid) -> Picture:
    nets = {key: result for key, result in grid.cells.items() if result.is_net and not result.gap}
    column = next(iter(nets))[1]
    scored = all(result.runs[0].settings["eval_every"] for result in nets.values())
    curve, label = ("accuracy", "Test accuracy, %") if scored else ("loss", "Training loss")
    figure, panels = _panel_figure(grid)
    for axes, methods in panels:
        for method in methods:
            if result := nets.get((method, column)):
                mean = np.array([record["curves"][curve] for record in result.records], dtype=float).mean(
                    axis=0
                )
                known = np.flatnonzero(np.isfinite(mean))
                name = literal(method_label(method))
                axes.plot(
                    known + 1,
                    mean[known],
                    label=name,
                    markevery=max(1, len(known) // 8),
                    **looks(methods)[method],
                )
        if not scored:
            axes.set_yscale("log", nonpositive="mask")
    _finish(figure, panels, "Epoch", label)
    shown = [result for (_, at), result in nets.items() if at == column]
    where = f"on {shown[0].rows:,} examples" + f" at α = {column}" * (grid.experiment.axis == "alpha")
    what = "test accuracy" if scored else "training loss, margin terms included,"
    caption = f"{grid.title}: {what} {where}, as the mean of {run_counts(shown)}."
    return Picture(f"{grid.name}.curves", caption, figure)
