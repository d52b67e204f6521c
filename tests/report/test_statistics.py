from collections import defaultdict

import numpy as np
import pytest
from scipy import stats

from marginlab.report.analysis import claims
from marginlab.report.analysis.cells import weighted_sum
from marginlab.report.analysis.claims import judge
from marginlab.report.analysis.comparison import compare, margin_of, verdict
from marginlab.report.analysis.statistics import (
    Spread,
    holm,
    jackknife,
    rank_correlation,
    spread,
    t_interval,
    welch,
)
from marginlab.report.rendering.agreement import published_tables
from marginlab.report.rendering.claims import claims_section
from marginlab.report.rendering.correlations import bounds_section
from marginlab.report.rendering.gains import gain_tables
from marginlab.report.rendering.opening import opening
from marginlab.report.rendering.summary import write_summary
from marginlab.study.settings.output import METRICS
from tests.support import MACHINES, NETS, read_csv, settings_with

PAPER_4X4 = {"datasets": ["checkerboard"], "methods": ["amm", "gamm"], "repeats": 3}


def test_spread_is_the_sample_standard_deviation():
    assert spread([1.0, 2.0, 3.0]) == Spread(2, 1, 3)
    assert spread([4.0]) == Spread(4, None, 1)


def test_the_interval_is_scipys():
    values = np.random.default_rng(0).normal(1, 2, 7).tolist()
    ours, theirs = t_interval(values, 0.5), stats.ttest_1samp(values, 0.5)
    assert (ours.p, ours.low, ours.high) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))
    assert t_interval([1.0]) is None
    assert t_interval([0.0, 0.0]).p == 1


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_cells_that_share_a_seed_count_once(results_with):
    amm, gamm = results_with(settings_with(e=PAPER_4X4), {"amm": [1, 3, 9], "gamm": [3, 5, 7]}).cells
    assert weighted_sum([(0.5, amm), (0.5, gamm)], lambda cell: cell.by_seed("error")) == {0: 2, 1: 4, 2: 8}


@pytest.mark.parametrize(
    ("mean", "std", "metric", "expected"),
    [
        (10.5, 0.2, "error", "agrees"),
        (10, 3, "error", "open"),
        (11, 0.2, "error", "open"),
        (11.5, 0.2, "error", "worse"),
        (8.5, 0.2, "error", "better"),
        (20, 0.2, "accuracy", "better"),
    ],
)
def test_agreement_must_be_shown(mean, std, metric, expected):
    published, metric = Spread(10, 0.2, 5), METRICS[metric]
    assert verdict(Spread(mean, std, 5), published, metric, margin_of(published, metric)) == expected


def test_the_protocol_decides_what_is_comparable(results_with):
    errors = {"amm": [20, 35, 50], "gamm": [1, 2, 3]}
    amm, gamm = map(compare, results_with(settings_with(e=PAPER_4X4), errors).cells)
    assert (amm.verdict, amm.wide, gamm.verdict, gamm.wide) == ("open", True, "better", False)
    assert (gamm.published.mean, gamm.published.std) == (7.38, 1.53)
    averaged = compare(results_with(settings_with(e=PAPER_4X4 | {"svm": {"average": 0.1}}), errors).cells[1])
    assert (averaged.verdict, averaged.differences) == ("not comparable", ["average: 0.1"])


@pytest.mark.parametrize(
    ("gamm", "expected", "sure"),
    [
        (
            [9, 19.1, 28.9],
            "holds",
            "GAMM beats AMM by 1.00 points (0.75 to 1.25).",
        ),
        (
            [11, 21.1, 30.9],
            "fails",
            "GAMM is behind AMM by 1.00 points (0.75 to 1.25).",
        ),
        ([29, 19, 9], "undecided", "GAMM is not shown to differ from AMM (1.00; −48.68 to 50.68)."),
    ],
)
def test_claims_and_answers_pair_by_seed(results_with, gamm, expected, sure):
    results = results_with(settings_with(e=PAPER_4X4), {"amm": [10, 20, 30], "gamm": gamm})
    assert [(test.claim, outcome) for test, *_, outcome in judge(claims.tests_of(results))] == [
        ("gamm-beats-amm", expected)
    ]
    in_short = opening(results)
    assert sure in in_short.points[0] and "for its own test set only" in in_short.notes[-1]


def test_holms_correction_spans_all_claims(results_with):
    amm, _ = results_with(settings_with(e=PAPER_4X4), {"amm": [1, 1.3, 0.7], "gamm": []}).cells
    borderline = claims.Test("dropout", "", [(1, amm)], "error")
    assert judge([borderline])[0][-1] == "holds"
    assert judge([borderline] * 2)[0][-1] == "undecided"


def test_lm_is_compared_with_the_same_net_without_it(results_with):
    methods = {
        "ce": [9, 9],
        "ce+lm-0.001": [6, 5],
        "ce+do": [4, 4],
        "ce+lm-0.001+do": [3, 4],
        "mh+lm-0.001": [0, 0],
    }
    nets = {"datasets": ["mnist-5k"], "methods": list(methods), "repeats": 2, "split": {"count": 100}}
    found = {
        test.claim: claims.values_of(test)
        for test in claims.tests_of(results_with(settings_with(e=nets), methods))
    }
    assert found == {"lm-helps": {0: 2, 1: 2}, "dropout": {0: 3, 1: 1}, "dropout-alone": {0: 5, 1: 5}}


def test_a_lead_of_a_few_test_rows_is_never_clear(results_with):
    (finding,) = opening(results_with(settings_with(e=MACHINES), {"amm": [2.5] * 2, "gamm": [2] * 2})).points
    assert "GAMM is not shown to differ from AMM (0.50; no spread)" in finding


def test_the_best_of_an_unfinished_field_is_qualified(results_with):
    (finding,) = opening(results_with(settings_with(e=MACHINES), {"amm": [None, 1], "gamm": [2, 3]})).points
    assert "among the methods that finished" in finding
    assert finding.endswith("The baseline, AMM, has no result (diverged 1/2).")


def test_the_lm_claim_covers_every_swept_data_set(results_with):
    nets = NETS | {"sweep": {"pattern": ["1x2", "4x4"]}}
    results = results_with(settings_with(e=nets), {"ce": [9, 9], "ce+lm-0.001": [5, 5]})
    for record in results.cells[-1].records:
        record["metrics"]["accuracy"] = 93
    assert [(test.claim, claims.values_of(test)) for test in claims.tests_of(results)] == [
        ("lm-helps", {0: 3, 1: 3})
    ]


def test_rank_correlation_is_scipys_and_can_ignore_differences_between_groups():
    x, y = np.random.default_rng(0).integers(6, size=(2, 40))
    assert rank_correlation(x, x + y, np.zeros(40)) == pytest.approx(stats.spearmanr(x, x + y).statistic)
    x, y, groups = np.array([[1, 2, 3, 7, 8, 9], [3, 2, 1, 9, 8, 7], [0, 0, 0, 1, 1, 1]])
    assert rank_correlation(x, y, groups) == pytest.approx(-1) and rank_correlation(x, y, 0 * groups) > 0.5
    assert np.isnan(rank_correlation(groups, y, groups))


def test_the_jackknife_of_a_mean_is_students_interval_over_the_clusters():
    values, clusters = np.random.default_rng(0).normal(size=18), np.repeat(np.arange(6), 3)
    ours, expected = (
        jackknife(lambda rows: values[rows].mean(), clusters),
        t_interval(values.reshape(6, 3).mean(1)),
    )
    assert vars(ours) == pytest.approx(vars(expected))


def test_bounds_are_ranked_across_and_within_methods(results_with):
    errors = {
        name: [start + seed for seed in range(5)] for name, start in (("ce", 0), ("mh", 10), ("mh+do", 20))
    }
    settings = settings_with(e=NETS | {"methods": list(errors), "repeats": 5})
    assert not list(bounds_section(results_with(settings, errors)))
    settings["studies"]["s"]["report"] = {"claims": True}
    results = results_with(settings, errors)
    for record in results.records.values():
        error = record["metrics"]["error"]
        record["metrics"] |= {"capacity": error - 2 * record["seed"], "radius2": -error, "vc_dimension": 85}
    ((table,),) = (section.tables for section in bounds_section(results))
    means = {row[1]: [text.split()[0] for text in row[3:]] for row in table.rows}
    assert means["Capacity D²‖w‖²"] == ["0.79", "−1.00"] and means["R²"] == ["−1.00"] * 2
    assert means["VC dimension h"] == means["VC bound"] == ["–"] * 2


def test_gains_over_named_methods_are_paired_and_corrected(results_with):
    errors = {"amm": [10, 20, 30, 40], "gamm": [9, 18, 27, 36], "mm": [10, 21, 29, 40]}
    experiment = MACHINES | {"methods": list(errors), "repeats": 4, "against": ["amm", "gamm"]}
    results = results_with(settings_with(e=experiment), errors)
    table, _ = gain_tables(next(results.grids()))
    p = stats.ttest_rel(errors["amm"], errors["gamm"]).pvalue
    # The baseline's family has two tests, where there are three pairs.
    assert table.rows[1] == ["GAMM", "2.50 (0.45 to 4.55)", f"{2 * p:.3f}", "–", "–"]
    assert table.rows[0][4] == table.rows[1][2]


@pytest.mark.parametrize(
    "change", [{"label_smoothing": 0.1}, {"schedule": "cosine"}, {"tune": {"weight_decay": [0.1, 1]}}]
)
def test_a_net_with_a_setting_that_the_paper_lacks_is_not_comparable(results_with, change):
    methods = ["ce", {"method": "ce", "name": "other", "nets": change}]
    experiment = {
        "datasets": ["mnist"],
        "methods": methods,
        "repeats": 2,
        "split": {"kind": "first", "percent": 1},
    }
    settings = settings_with(e=experiment | {"nets": {"mean": 0.1307, "std": 0.3081}})
    results = results_with(settings, dict.fromkeys(("ce", "other"), (8.4, 8.6)))
    assert [compare(result).verdict for result in results.cells] == ["agrees", "not comparable"]


def test_a_tuned_lm_is_paired_with_the_plain_net(results_with):
    experiment = NETS | {"nets": NETS["nets"] | {"tune": {"alpha": [1, 2]}}}
    results = results_with(settings_with(e=experiment), {"ce": [5, 7], "ce+lm (tuned)": [4, 4]})
    found = claims.gains(results.cells, METRICS["error"])["lm over no lm"]
    assert (found.mean, found.p) == pytest.approx((2, stats.ttest_1samp([1, 3], 0).pvalue))


@pytest.mark.parametrize(("alphas", "judged"), [([1], True), ([1, 2], False)])
def test_steadiness_is_judged_only_at_one_strength_of_lm(results_with, alphas, judged):
    experiment = NETS | {"repeats": 3, "nets": NETS["nets"] | {"tune": {"alpha": alphas}}}
    results = results_with(settings_with(e=experiment), defaultdict(lambda: [5, 6, 7]))
    for record in results.records.values():
        record["metrics"] |= dict.fromkeys(("support_radius2", "weight_norm2"), 1 + record["seed"])
    tested = {test.claim for test in claims.tests_of(results)}
    assert tested == {"lm-helps"} | ({"lm-near-1", "lm-steadies"} if judged else set())


def test_welchs_test_is_scipys():
    first, second = np.random.default_rng(0).normal(size=5), np.random.default_rng(1).normal(1, 3, size=10)
    ours = welch(spread(first.tolist()), spread(second.tolist()))
    theirs = stats.ttest_ind(first, second, equal_var=False)
    assert (ours.p, ours.low, ours.high) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))
    assert welch(Spread(1, None, 1), Spread(2, 1, 5)) is None
    assert welch(Spread(1, 0, 3), Spread(2, 1, 5)).p == pytest.approx(2 * stats.t.sf(5**0.5, 4))


def test_the_verdict_reaches_the_summary_the_table_and_the_opening(results_with):
    errors = {"amm": [30, 35, 40], "gamm": [4.3, 4.4, 4.5]}
    results = results_with(settings_with(e=PAPER_4X4), errors)
    write_summary(results)
    amm, gamm = read_csv("reports/s/summary.csv")
    assert list(gamm)[10:] == [
        "verdict",
        "difference",
        "difference_low",
        "difference_high",
        "p_value",
        "margin",
    ]
    p = stats.ttest_ind_from_stats(4.4, 0.1, 3, 7.38, 1.53, 10, equal_var=False).pvalue
    assert (gamm["verdict"], amm["verdict"]) == ("better", "open")
    assert [float(gamm[key]) for key in ("difference", "p_value")] == pytest.approx([-2.98, p], rel=1e-4)
    (table,) = published_tables(next(results.grids()), results)
    assert table.rows[1][3] == "better"
    (counts,) = (paragraph for paragraph in opening(results).notes if "a published one" in paragraph)
    assert "0 shown to agree, 1 better, 0 worse and 1 open" in counts


def test_a_result_off_the_papers_protocol_is_not_tested(results_with):
    settings = settings_with(e=PAPER_4X4 | {"svm": {"average": 0.1}})
    results = results_with(settings, {"amm": [1, 2, 3], "gamm": [1, 2, 3]})
    assert [comparison.difference() for comparison in results.all_comparisons] == [None, None]


@pytest.mark.parametrize(
    ("name", "study", "shown"),
    [
        ("paper", {"title": "My paper"}, False),
        ("s", {"report": {"claims": True}}, True),
        ("quick", {"title": "Large-margin learning, a quick study"}, False),
    ],
)
def test_the_claims_are_tested_only_on_request(results_with, name, study, shown):
    settings = {"study": name, "studies": {name: study | {"experiments": {"e": PAPER_4X4}}}}
    results = results_with(settings, {"amm": [10, 20, 30], "gamm": [1, 2, 3]})
    assert bool(list(claims_section(results))) == shown
