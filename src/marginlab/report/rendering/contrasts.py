"""Tables of paired differences: against a named method, heads against their nets, and rejecting outliers."""

from collections.abc import Iterator

from marginlab.report.analysis.claims import paired
from marginlab.report.analysis.labels import method_label
from marginlab.report.analysis.results import Grid, Result, Results
from marginlab.report.analysis.statistics import differences, holm, seed_interval, spread
from marginlab.report.rendering.document import Table
from marginlab.report.rendering.tables import cell_table
from marginlab.report.rendering.wording import NOTHING, p_value, plus_minus, repeats_note, with_interval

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
        yield _against(grid)
    if heads := {key: result for key, result in complete.items() if result.is_head}:
        yield _heads(grid, heads, results)
    if shown := {key: result for key, result in complete.items() if result.by_seed("outlier_auroc_score")}:
        yield _outliers(grid, shown)
        yield from _mh_against_softmax(grid, shown)


def _against(grid: Grid) -> Table:
    rivals = grid.experiment.against
    gains = {
        (method, rival, column): seed_interval(paired(result, grid.cells[rival, column], "accuracy"))
        for (method, column), result in grid.cells.items()
        for rival in rivals
        if method != rival
    }
    # Two rivals meet twice, and that is one test.
    tests = {(frozenset(pair), column): gain.p for (*pair, column), gain in gains.items() if gain}
    adjusted = dict(zip(tests, holm(list(tests.values())), strict=True))

    def gain_and_p(method: str, rival: str, column: str) -> list[str]:
        if gain := gains.get((method, rival, column)):
            return [with_interval(gain), p_value(adjusted[frozenset((method, rival)), column])]
        return [NOTHING] * 2

    rows = {
        (method, column): [text for rival in rivals for text in gain_and_p(method, rival, column)]
        for method, column in grid.cells
        if (method,) != rivals
    }
    caption = (
        f"{grid.title}: accuracy gained, in points, {_PAIRED}. "
        f"p is two-sided, after Holm's correction over this table's {len(tests)} tests."
    )
    header = [name for rival in rivals for name in (f"Over {method_label(rival)}", "p")]
    return cell_table(grid, "against", caption, header, rows)


def _heads(grid: Grid, heads: dict[tuple[str, str], Result], results: Results) -> Table:
    rows = {}
    for key, result in heads.items():
        nets = {run.seed: results.records.get(str(run.net)) for run in result.runs}
        own = {seed: net["metrics"]["accuracy"] for seed, net in nets.items() if net}
        rows[key] = [
            plus_minus(spread(list(own.values())) if own else None),
            plus_minus(result.spread("accuracy")),
            with_interval(seed_interval(differences(result.by_seed("accuracy"), own))),
        ]
    caption = (
        f"{grid.title}: test accuracy in percent of each net's own last layer, and of the head that takes "
        f"its place, trained on the features of the net's training examples. The gain is {_PAIRED}."
    )
    return cell_table(grid, "heads", caption, ["The net", "The head", "Gain"], rows)


def _outliers(grid: Grid, nets: dict[tuple[str, str], Result]) -> Table:
    rows = {key: [plus_minus(result.spread(metric)) for metric in _OUTLIERS] for key, result in nets.items()}
    caption = (
        f"{grid.title}: telling outliers from test inputs by the best score, or by the largest softmax "
        "probability, in percent. “Caught” is the share of outliers under a threshold that loses 5% of the "
        f"test inputs. “Below 0” is mh's own rule, which needs no threshold. {repeats_note(grid)}"
    )
    return cell_table(grid, "outliers", caption, list(_OUTLIERS.values()), rows)


def _mh_against_softmax(grid: Grid, nets: dict[tuple[str, str], Result]) -> Iterator[Table]:
    mh = {key: result for key, result in nets.items() if result.runs[0].settings["loss"] == "mh"}
    rows = {}
    for (method, column), ours in mh.items():
        for (rival, other_column), theirs in nets.items():
            if other_column == column and (rival, column) not in mh:
                gains = (
                    differences(ours.by_seed(f"{name}_score"), theirs.by_seed(f"{name}_softmax"))
                    for name in ("outlier_auroc", "outliers_rejected")
                )
                rows[f"{method} over {rival}", column] = [
                    with_interval(seed_interval(gain)) for gain in gains
                ]
    if rows:
        caption = f"{grid.title}: what mh's best score gains over ce's softmax, in points, {_PAIRED}."
        yield cell_table(grid, "outlier-gains", caption, ["AUROC", "Caught"], rows)
