"""Pictures of the plane: decision regions, and the weights data."""

from collections.abc import Iterator

import numpy as np
from matplotlib.colors import to_rgba

from marginlab.datasets.synthetic import make_weights
from marginlab.report.analysis.labels import method_label
from marginlab.report.analysis.results import Grid
from marginlab.report.rendering.document import Picture
from marginlab.report.rendering.style import COLOURS, literal, new_figure
from marginlab.report.rendering.wording import column_label
from marginlab.study import paths

_WEIGHT_COUNTS = (10, 50, 200)


def decision_regions(grid: Grid) -> Iterator[Picture]:
    pattern = grid.experiment.regions
    drawn = [
        (method, record)
        for method in (grid.methods if pattern else ())
        for record in grid.cells[method, pattern or ""].records
        if "regions.npz" in record["files"]
    ]
    if not pattern or not drawn:
        return
    figure, all_axes = new_figure(1, len(drawn), min(2.9, 0.3 + 6.3 / len(drawn)))
    rows, columns = map(int, pattern.split("x"))
    for axes, (method, record) in zip(all_axes, drawn, strict=True):
        with np.load(paths.record(record["id"]).with_name("regions.npz")) as saved:
            classes, low, high = saved["classes"], saved["low"], saved["high"]
        x, y = (np.linspace(low[axis], high[axis], len(classes)) for axis in (0, 1))
        axes.contourf(
            x, y, classes, [-0.5, 0.5, 1.5], colors=[to_rgba(COLOURS[0], 0.8), to_rgba(COLOURS[4], 0.35)]
        )
        axes.vlines(np.linspace(x[0], x[-1], columns + 1), y[0], y[-1], "black", lw=0.6)
        axes.hlines(np.linspace(y[0], y[-1], rows + 1), x[0], x[-1], "black", lw=0.6)
        planes = record["metrics"].get("planes")
        title = f"{method_label(method)}: {record['metrics']['error']:.1f}% error"
        axes.set(title=literal(title + (f", {planes} planes" if planes else "")), aspect="equal")
        axes.set_axis_off()
    caption = (
        f"Decision regions on the {column_label('pattern', pattern)} checkerboard, from the first repeat. "
        "The lines are the true borders."
    )
    yield Picture(f"{grid.name}.regions", caption, figure)


def weights_data(name: str) -> Picture:
    figure, all_axes = new_figure(1, len(_WEIGHT_COUNTS), 2.35)
    for axes, count in zip(all_axes, _WEIGHT_COUNTS, strict=True):
        X, y = make_weights(1_500, n_features=2, n_weights=count, random_state=0)
        for label, colour, marker in ((0, COLOURS[0], "o"), (1, COLOURS[4], "^")):
            axes.plot(*X[y == label].T, ls="", color=colour, marker=marker, markersize=2, markeredgewidth=0)
        axes.set(
            title=f"{count} planes", aspect="equal", xlim=(0, 1), ylim=(0, 1), xticks=[0, 1], yticks=[0, 1]
        )
        axes.grid(False)
    caption = "The weights data in two dimensions. Each point takes the class of its best-scoring plane."
    return Picture(f"{name}.data", caption, figure)
