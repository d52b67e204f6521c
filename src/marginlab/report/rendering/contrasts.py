"""Tables of paired differences: against a named method, heads against their nets, and rejecting outliers."""

from collections.abc import Iterator
from dataclasses import replace

from marginlab.report.analysis.cells import Result, lead
from marginlab.report.analysis.grids import Grid, Place, Row
from marginlab.report.analysis.results import Results
from marginlab.report.analysis.statistics import differences, holm, seed_interval, spread
from marginlab.report.rendering.document import Table
from marginlab.report.rendering.phrases import (
    NOTHING,
    improvement,
    p_value,
    percent_decimals,
    plus_minus,
    repeats_note,
    with_interval,
)
from marginlab.report.rendering.tables import cell_table, column_heading

_PAIRED = "with Student's 95% interval over runs paired by seed"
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
    if grid.experiment.against and complete:
        yield _against(replace(grid, tied=grid.experiment.against))
    if heads := {key: result for key, result in complete.items() if result.is_head}:
        yield _heads(grid, heads, results)
    if shown := {key: result for key, result in complete.items() if result.by_seed("outlier_auroc_score")}:
        yield _outliers(grid, shown)
        yield from _scores_against_softmax(grid, shown)


def _against(grid: Grid) -> Table:
    rivals = grid.experiment.against
    by_name = {
        (result.cell.method, result.cell.dataset, result.cell.setting): result for result in grid.results
    }
    pairs = {
        place: [(ours, by_name[rival, ours.cell.dataset, ours.cell.setting]) for rival in rivals]
        for place, ours in grid.cells.items()
        if (ours.cell.method,) != rivals
    }
    gains = {
        pair: gain
        for row in pairs.values()
        for pair in row
        if pair[0] is not pair[1] and (gain := seed_interval(lead(*pair, grid.metric)))
    }

    def test_of(pair: tuple[Result, Result]) -> frozenset[tuple[str, ...]]:
        """The same runs may meet in several cells, and that is one test."""
        return frozenset(tuple(result.cell.runs) for result in pair)

    tests = {test_of(pair): gain.p for pair, gain in gains.items()}
    adjusted = dict(zip(tests, holm(list(tests.values())), strict=True))

    def gain_and_p(pair: tuple[Result, Result]) -> list[str]:
        if pair not in gains:
            return [NOTHING] * 2
        return [with_interval(gains[pair], grid.metric.decimals), p_value(adjusted[test_of(pair)])]

    rows = {place: [text for pair in row for text in gain_and_p(pair)] for place, row in pairs.items()}
    caption = (
        f"{grid.title}: {improvement(grid.metric)}, {_PAIRED}. "
        f"p is two-sided, after Holm's correction over this table's {len(tests)} tests."
    )
    labels = {result.cell.method: result.label for result in grid.results}
    header = [name for rival in rivals for name in (f"Over {labels[rival]}", "p")]
    return cell_table(grid, "against", caption, header, rows)


def _heads(grid: Grid, heads: dict[Place, Result], results: Results) -> Table:
    rows, decimals = {}, percent_decimals(grid)
    for key, result in heads.items():
        nets = {run.seed: results.records.get(str(run.net)) for run in result.runs}
        own = {seed: net["metrics"]["accuracy"] for seed, net in nets.items() if net}
        rows[key] = [
            plus_minus(spread(list(own.values())) if own else None, decimals),
            plus_minus(result.spread("accuracy"), decimals),
            with_interval(seed_interval(differences(result.by_seed("accuracy"), own)), decimals),
        ]
    caption = (
        f"{grid.title}: test accuracy in percent of each net's own last layer, and of the head that takes "
        f"its place, trained on the features of the net's training examples. The gain is {_PAIRED}."
    )
    return cell_table(grid, "heads", caption, ["The net", "The head", "Gain"], rows)


def _outliers(grid: Grid, nets: dict[Place, Result]) -> Table:
    rows = {
        key: [plus_minus(result.spread(metric), percent_decimals(grid)) for metric in _OUTLIERS]
        for key, result in nets.items()
    }
    caption = (
        f"{grid.title}: telling outliers from test inputs by the best score, or by the largest softmax "
        "probability, in percent. “Caught” is the share of outliers under a threshold that loses 5% of the "
        f"test inputs. “Below 0” is mh's own rule, which needs no threshold. {repeats_note(grid)}"
    )
    return cell_table(grid, "outliers", caption, list(_OUTLIERS.values()), rows)


def _scores_against_softmax(grid: Grid, nets: dict[Place, Result]) -> Iterator[Table]:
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
                names = [
                    *[grid.column_label(column)] * several,
                    f"{grid.label(row)} over {grid.label(rival)}",
                ]
                rows.append(
                    names + [with_interval(seed_interval(gain), percent_decimals(grid)) for gain in gains]
                )
    if rows:
        caption = f"{grid.title}: what mh's best score gains over ce's softmax, in points, {_PAIRED}."
        header = [*[column_heading(grid)] * several, "Method", "AUROC", "Caught"]
        yield Table(f"{grid.name}.outlier-gains", caption, "l" * (1 + several) + "rr", header, rows)


def _alike(first: Row, second: Row) -> bool:
    return all(a == b or None in (a, b) for a, b in zip(first.values, second.values, strict=True))
