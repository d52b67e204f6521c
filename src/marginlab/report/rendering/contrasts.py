"""Tables of paired differences: heads against their nets, and rejecting outliers."""

from collections.abc import Iterator

from marginlab.report.analysis.cells import CellResult
from marginlab.report.analysis.estimates import gain
from marginlab.report.analysis.grids import Grid, Place, Row
from marginlab.report.analysis.results import Results
from marginlab.report.analysis.statistics import differences, seed_interval
from marginlab.report.rendering.document import Table
from marginlab.report.rendering.phrases import (
    as_means,
    percent_decimals,
    plus_minus,
    with_interval,
)
from marginlab.report.rendering.tables import cell_table, column_heading

_PAIRED = "with Student's 95% interval over runs paired by seed, which holds for these test inputs only"
_OUTLIERS = {
    "outlier_auroc_score": "AUROC, score",
    "outlier_auroc_softmax": "AUROC, softmax",
    "outliers_rejected_score": "Caught, score",
    "outliers_rejected_softmax": "Caught, softmax",
    "outliers_rejected_below_zero": "Caught, below 0",
    "rejection_rate": "Lost, below 0",
}


def contrast_tables(grid: Grid, results: Results) -> Iterator[Table]:
    complete = {key: result for key, result in grid.cells.items() if not result.gap}
    if heads := {key: result for key, result in complete.items() if result.is_head}:
        yield _heads(grid, heads, results)
    if shown := {key: result for key, result in complete.items() if result.by_seed("outlier_auroc_score")}:
        yield _outliers(grid, shown)
        yield from _scores_against_softmax(grid, shown)


def _heads(grid: Grid, heads: dict[Place, CellResult], results: Results) -> Table:
    rows, metric = {}, grid.metric
    for key, head in heads.items():
        net = next(each for each in results.cells if head.runs[0].net in each.cell.runs)
        shown = (
            metric if net.spread(metric.name) and head.spread(metric.name) else grid.output.metric("accuracy")
        )
        found = gain([(1, head), (-1, net)], shown)
        spreads = (plus_minus(each.spread(shown.name), shown.decimals) for each in (net, head))
        rows[key] = [shown.label, *spreads, with_interval(found, shown.decimals)]
    caption = (
        f"{grid.title}: each net's own last layer, and the head that takes its place, trained on the "
        f"features of the net's training examples. The gain has a 95% interval."
    )
    return cell_table(grid, "heads", caption, ["Test", "The net", "The head", "Gain"], rows)


def _outliers(grid: Grid, nets: dict[Place, CellResult]) -> Table:
    rows = {
        key: [plus_minus(result.spread(metric), percent_decimals(grid)) for metric in _OUTLIERS]
        for key, result in nets.items()
    }
    caption = (
        f"{grid.title}: telling outliers from test inputs by the best score, or by the largest softmax "
        f"probability, in percent, {as_means(grid)}."
    )
    notes = [
        "“Caught” is the share of outliers under a threshold that loses 5% of the test inputs.",
        "“Below 0” is mh's own rule, which needs no threshold.",
    ]
    return cell_table(grid, "outliers", caption, list(_OUTLIERS.values()), rows, notes)


def _scores_against_softmax(grid: Grid, nets: dict[Place, CellResult]) -> Iterator[Table]:
    """Nets that reject by the sign of their scores, against the others."""
    rejecting = {place: net for place, net in nets.items() if net.by_seed("outliers_rejected_below_zero")}
    several, rows = len(grid.columns) > 1, []
    for (row, column), ours in rejecting.items():
        for (rival, other_column), theirs in nets.items():
            if other_column == column and (rival, column) not in rejecting and _alike(row, rival):
                gains = (
                    differences(ours.by_seed(f"{name}_score"), theirs.by_seed(f"{name}_softmax"))
                    for name in ("outlier_auroc", "outliers_rejected")
                )
                pair = f"{grid.label(row)} over {grid.label(rival)}"
                names = [grid.column_label(column), pair] if several else [pair]
                rows.append(
                    names + [with_interval(seed_interval(each), percent_decimals(grid)) for each in gains]
                )
    if rows:
        caption = f"{grid.title}: what mh's best score gains over ce's softmax, in points, {_PAIRED}."
        corner = [column_heading(grid), "Method"] if several else ["Method"]
        header = [*corner, "AUROC", "Caught"]
        yield Table(f"{grid.name}.outlier-gains", caption, "l" * len(corner) + "rr", header, rows)


def _alike(first: Row, second: Row) -> bool:
    return all(a == b or None in (a, b) for a, b in zip(first.values, second.values, strict=True))
