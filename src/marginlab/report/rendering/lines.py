"""Figures with a line for each row of a grid: their panels, colours and legends."""

from collections import defaultdict
from typing import Any

from marginlab.report.analysis.grids import Grid, Row
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.style import COLOURS, MARKERS, add_legend, literal, make_taller, panel_figure

_DASHES = ("-", "--", ":", "-.")
_MOST_LINES = 10


class LineFigure:
    """`order` is every method of the study, so that each can keep its colour from figure to figure."""

    def __init__(self, grid: Grid, rows: list[Row], page: Page, order: list[str]) -> None:
        self._grid, self._page = grid, page
        fewer = grid.best_settings(rows) if len(rows) > _MOST_LINES else rows
        self.notes = ["each method is shown at its best setting"] if len(fewer) < len(rows) else []
        groups = _groups(grid, fewer)
        height = 1.9 if len(groups) > 1 or page.column < 4 else 2.4
        self.figure, axes = panel_figure(
            page, len(groups), 2.6, height, most_across=2, sharex=True, sharey=True
        )
        self.panels = [
            (each, looks_of(group, order if len(groups) == 1 else []))
            for each, group in zip(axes, groups, strict=True)
        ]
        self.handles: dict[Row, Any] = {}

    def finish(self, x_label: str, y_label: str) -> None:
        """Label the axes, and give each panel a legend of its `handles`."""
        figure, alone = self.figure, len(self.panels) == 1
        down, across = self.panels[0][0].get_gridspec().get_geometry()
        margin = 0 if alone else 0.6
        width, heights = (figure.get_figwidth() - margin) / across, []
        for number, (axes, looks) in enumerate(self.panels):
            is_lowest = number + across >= len(self.panels)
            axes.set_xlabel(literal(x_label, self._page, width - 0.6) if is_lowest else "")
            axes.set_ylabel("" if number % across else literal(y_label, self._page, 1.8))
            axes.tick_params(labelbottom=is_lowest)
            handles = {self._grid.label(row): self.handles[row] for row in looks if row in self.handles}
            heights.append(add_legend(figure if alone else axes, handles, self._page, width))
        make_taller(figure, down * max(heights))


def _groups(grid: Grid, rows: list[Row]) -> list[list[Row]]:
    """Sixteen lines cannot be told apart, so many nets get a panel for each loss and augmentation."""
    if len(rows) <= (_MOST_LINES if grid.row_keys else len(COLOURS)):
        return [rows]
    kinds = defaultdict(list)
    for row in rows:
        result = grid.cells[row, grid.columns[0]]
        settings = result.runs[0].settings if result.runs else {}
        kinds[settings.get("loss"), settings.get("augment")].append(row)
    if len(kinds) > 4 or min(map(len, kinds.values())) < 2 or max(map(len, kinds.values())) > len(COLOURS):
        count = min(-(-len(rows) // len(COLOURS)), 6)
        return [rows[len(rows) * part // count : len(rows) * (part + 1) // count] for part in range(count)]
    return list(kinds.values())


def looks_of(rows: list[Row], order: list[str]) -> dict[Row, dict[str, Any]]:
    """A colour for each method, and a dash for each of its settings."""
    methods = list(dict.fromkeys(row.method for row in rows))
    if len(methods) == 1 < len(rows) or len(methods) > len(COLOURS):
        return {row: look(index) for index, row in enumerate(rows)}
    if len({order.index(method) % len(COLOURS) for method in methods if method in order}) < len(methods):
        order = methods
    looks = {}
    for row in rows:
        index, variant = (
            order.index(row.method),
            [each for each in rows if each.method == row.method].index(row),
        )
        looks[row] = look(index % len(COLOURS)) | {"linestyle": _DASHES[variant % len(_DASHES)]}
        if variant >= len(_DASHES):
            looks[row]["markerfacecolor"] = "white"
    return looks


def look(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}
