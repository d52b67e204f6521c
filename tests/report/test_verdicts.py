"""The tests between methods, against other libraries, worked examples and simulations."""

import numpy as np
import pytest
from scipy import stats

from benchmarks import verdicts
from marginlab.report.analysis.estimates import difference
from marginlab.report.analysis.results import load_results
from marginlab.report.analysis.statistics import friedman, holm
from marginlab.report.rendering.findings import enough_labels
from marginlab.report.rendering.opening import opening
from marginlab.report.rendering.render import write_report
from marginlab.report.rendering.summary import write_summary
from marginlab.report.rendering.tables import bold_places
from marginlab.study.settings.output import METRICS
from marginlab.study.store.scores import Scores
from tests.support import BOARD, MACHINES, plan_of, read_csv, run_here, settings_with

ERROR = METRICS["error"]
FOLDED = {"datasets": ["digits"], "methods": ["amm", "gamm"], "folds": 5, "repeats": 2}


@pytest.mark.parametrize("design", [name for name in verdicts.DESIGNS if not name.startswith("16")])
def test_equal_classifiers_are_seldom_called_different_and_a_wide_gap_is_found(design):
    assert sum(verdicts.rates(design, seeded, 1, 100).in_either for seeded in (True, False)) / 2 <= 0.08
    # Two draws leave one degree of freedom, with which no test is sure to find anything.
    assert verdicts.rates(design, True, 0.3, 20).found >= (0.5 if design == "drawn anew, 2 seeds" else 0.9)


def test_sixteen_methods_with_two_seeds_lend_each_other_their_variance():
    design = "16 methods, no scores, 2 seeds"
    assert verdicts.rates(design, True, 1, 25).in_either <= 0.08
    assert verdicts.rates(design, True, 0, 10).found >= 0.9


def test_folds_get_the_corrected_resampled_t_test(results_with):
    gaps = np.array([1, 2, 0, 3, 1, 2, 2, -1, 1, 4.0])
    amm, gamm = results_with(settings_with(e=FOLDED), {"amm": 10 + gaps, "gamm": [10] * 10}).cells
    t = gaps.mean() / np.sqrt((1 / 10 + 1 / 4) * gaps.var(ddof=1))
    assert difference(amm, gamm, ERROR).p == pytest.approx(2 * stats.t.sf(t, 9))


def test_on_one_test_set_runs_without_spread_get_the_paired_test_over_its_rows(results_with):
    y = np.arange(200) % 2
    wrong = {name: np.random.default_rng(seed).random(200) < 0.2 for seed, name in enumerate(["amm", "gamm"])}

    def scores(run):
        said = y ^ wrong[run.method]
        return Scores(np.eye(2, dtype=np.float32)[said], y, said, "margins")

    errors = {name: [100 * each.mean()] * 2 for name, each in wrong.items()}
    ours = difference(*results_with(settings_with(e=MACHINES), errors, scores).cells, ERROR)
    theirs = stats.ttest_rel(100.0 * wrong["amm"], 100.0 * wrong["gamm"])
    assert (ours.p, ours.low, ours.high) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))


def test_friedmans_test_gives_demsars_figure():
    """Demšar (2006), section 3.2.2: the mean ranks of four methods on 14 data sets give χ² = 9.28, without
    a correction for ties.
    """
    centred = np.tile(np.array([3.143, 2.000, 2.893, 1.964]) - 2.5, (14, 1))
    # Departures that keep the means, and give each row the spread of ranks without ties.
    other = np.array([1, 1, -1, -1]) - centred[0] * (centred[0] @ [1, 1, -1, -1]) / (centred[0] @ centred[0])
    other *= np.sqrt((5 - centred[0] @ centred[0]) / (other @ other))
    ranks = 2.5 + centred + np.outer([1, -1] * 7, other)
    assert stats.chi2.isf(friedman(ranks), 3) == pytest.approx(9.28, abs=0.01)


def test_ranks_across_data_sets_are_scipys(here, results_with):
    names, boards = ["amm", "gamm", "mm"], {f"b{seed}": BOARD | {"seed": seed} for seed in range(8)}
    table = np.random.default_rng(0).integers(5, size=(8, 3)) + np.array([6.0, 0, 5])

    def errors(cell):
        return [table[int(cell.dataset[1]), names.index(cell.method)]] * 2

    results = results_with(
        settings_with(boards, e=MACHINES | {"datasets": list(boards), "methods": names}), errors
    )
    write_summary(results)
    write_report(results)
    rows = {row["method"]: row for row in read_csv("reports/s/ranks.csv")}
    assert [float(rows[name]["mean_rank"]) for name in names] == pytest.approx(
        stats.rankdata(table, axis=1).mean(0), abs=1e-3
    )
    assert float(rows["mm"]["friedman_p"]) == pytest.approx(
        stats.friedmanchisquare(*table.T).pvalue, rel=1e-3
    )
    pairs = results.ranks[0].pairs
    gaps = [table[:, pair.first] - table[:, pair.second] for pair in pairs]
    assert [pair.adjusted_p for pair in pairs] == pytest.approx(
        holm([stats.wilcoxon(gap[gap != 0]).pvalue for gap in gaps])
    )
    assert [(pair.wins, pair.ties) for pair in pairs] == [((gap < 0).sum(), (gap == 0).sum()) for gap in gaps]
    assert "GAMM is best, with a mean rank of 1.00" in opening(results).points[0]


@pytest.mark.slow
def test_random_labels_have_no_winner_and_no_advice(here, shared):
    experiment = {
        "datasets": ["n"],
        "methods": ["linear-svm", "gamm"],
        "sweep": {"count": [30, 60, 100]},
        "svm": {"scale": True},
    }
    run_here(
        plan := plan_of(settings_with({"n": {"path": str(shared / "inputs/noise_study.csv")}}, e=experiment))
    )
    points = opening(load_results(plan)).points
    assert [each.text for each in points] == [
        "No method is shown to beat always answering the largest class."
    ]
    assert not list(enough_labels(next(load_results(plan).grids())))


def test_folds_share_their_rows_among_methods_and_test_each_row_once(here):
    from marginlab.datasets.dataset import load_split
    from marginlab.study import paths

    run_here(plan := plan_of(settings_with(e=FOLDED | {"svm": {"alpha": 0.01, "epochs": 1}})))
    amm, gamm = ([plan.runs[run].split for run in cell.runs] for cell in plan.experiments[0].cells)
    tested = [load_split(paths.split(split))[1] for split in amm]
    assert amm == gamm and not np.array_equal(tested[0], tested[5])
    assert all(sorted(np.concatenate(tested[first : first + 5])) == list(range(1_797)) for first in (0, 5))
    with pytest.raises(ValueError, match="test"):
        plan_of(settings_with(e=MACHINES | {"folds": 5}))


def test_tuning_serves_the_first_metric_and_only_tuned_runs_change_with_it(here):
    X = np.random.default_rng(0).normal(size=(600, 2))
    (here / "t.csv").write_text("a,label\n" + "".join(f"{a},{a + b > 1.5}\n" for a, b in X))
    tuned = {
        "method": "sklearn.linear_model:LogisticRegression",
        "tune": {"class_weight": [None, "balanced"]},
    }
    chosen, untuned = [], []
    for metric in ("accuracy", "balanced_accuracy"):
        experiment = MACHINES | {"methods": [tuned, "amm"], "metrics": [metric], "repeats": 1}
        run_here(plan := plan_of(settings_with({"board": {"path": "t.csv"}}, e=experiment)))
        first, second = load_results(plan).cells
        chosen.append(first.records[0]["chosen"]["class_weight"])
        untuned.append(second.cell.runs)
    assert chosen == [None, "balanced"] and untuned[0] == untuned[1]


def test_a_poor_mean_is_not_bold_for_being_unsteady(results_with):
    errors = {"gamm": [1, 1.1, 0.9], "amm": [5, 5.2, 4.7], "mm": [0, 9, 30]}
    grid = next(
        results_with(settings_with(e=MACHINES | {"methods": list(errors), "repeats": 3}), errors).grids()
    )
    assert [row.method for row, _ in bold_places(grid, ERROR)] == ["gamm"]
