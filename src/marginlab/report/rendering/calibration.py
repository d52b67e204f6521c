"""How well the nets' probabilities are calibrated, before and after temperature scaling."""

from collections.abc import Iterator

import numpy as np

from marginlab.report.analysis.cells import CellResult
from marginlab.report.analysis.further_tests import CALIBRATION_METRICS
from marginlab.report.analysis.grids import Grid
from marginlab.report.analysis.results import Results
from marginlab.report.rendering.document import Exhibit, Picture, Table
from marginlab.report.rendering.lines import looks_of
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.phrases import as_means, heading, metric_notes, plus_minus
from marginlab.report.rendering.style import COLOURS, add_legend, make_taller, panel_figure
from marginlab.report.rendering.tables import cell_table, legend_of_marks, marked_texts
from marginlab.study.built_in_metrics import CALIBRATION_BINS, confidence_bins, probabilities
from marginlab.study.settings.evaluations import PLAIN
from marginlab.study.store.scores import read_scores

# A bin with a smaller share of the predictions is mostly noise.
_LEAST_SHARE = 0.002


def calibration_parts(grid: Grid, results: Results, page: Page) -> Iterator[Exhibit]:
    names = [name for name, test in results.evaluations_of(grid).items() if test.kind == "temperature"]
    tested = results.tested_grids(grid)
    if names and any(result.has("temperature") for result in tested[names[0]].results):
        yield _table(tested[PLAIN], tested[names[0]])
        yield from _reliability(tested[PLAIN], tested[names[0]], results, page)


def _table(before: Grid, after: Grid) -> Table:
    metrics = list(map(before.output.metric, CALIBRATION_METRICS))
    texts = [marked_texts(grid, metric) for metric in metrics for grid in (before, after)]
    rows = {
        place: [*(each[place] for each in texts), plus_minus(result.spread("temperature"), 2)]
        for place, result in after.cells.items()
        if result.has("temperature")
    }
    header = [*(name for metric in metrics for name in (heading(metric), "scaled")), "Temperature"]
    caption = f"{after.title}: calibration before and after temperature scaling, {as_means(after)}."
    notes = dict.fromkeys(note for grid in (before, after) for note in metric_notes(grid, metrics))
    return cell_table(
        after, "calibration", caption + legend_of_marks(after, metrics), header, rows, list(notes)
    )


def _reliability(before: Grid, after: Grid, results: Results, page: Page) -> Iterator[Picture]:
    column, handles = after.columns[0], {}
    rows = [row for row in after.best_settings(after.rows) if after.cells[row, column].has("temperature")]
    figure, panels = panel_figure(page, 2, 1.5, 2.0, sharex=True, sharey=True)
    for axes, grid, title in zip(panels, (before, after), ("As trained", "After scaling"), strict=True):
        axes.plot([0, 100], [0, 100], color=COLOURS[-1], linewidth=0.6, zorder=1)
        for row, look in looks_of(rows, results.method_names).items():
            if len(points := _binned(grid.cells[row, column])):
                (handles[grid.label(row)],) = axes.plot(*points.T, **look)
        axes.set(title=title, xlabel="Confidence, %", xlim=(0, 102), ylim=(0, 102))
    panels[0].set_ylabel("Accuracy, %")
    if handles:
        make_taller(figure, add_legend(figure, handles, page, figure.get_figwidth()))
        where = f" ({after.column_label(column)})" if after.columns[1:] else ""
        caption = (
            f"{after.title}{where}: reliability diagrams of all the runs' predictions, in {CALIBRATION_BINS} "
            "bins. Below the line, a net is overconfident."
        )
        yield Picture(f"{after.name}.reliability", caption, figure)


def _binned(result: CellResult) -> np.ndarray:
    """Return each bin's mean confidence and accuracy, in percent."""
    stored = filter(None, map(read_scores, result.records))
    sums = [confidence_bins(each) for each in stored if probabilities(each) is not None]
    if not sums:
        return np.empty((0, 2))
    counts, *totals = np.sum(sums, axis=0)
    shown = counts >= _LEAST_SHARE * counts.sum()
    return 100 * np.column_stack(totals)[shown] / counts[shown, None]
