import numpy as np
import pytest
from scipy import stats

from marginlab.report import claims
from marginlab.report.comparison import compare, verdict
from marginlab.report.findings import answers, judge
from marginlab.report.statistics import Spread, holm, mean_by_seed, spread, t_interval
from tests.support import MACHINES, NETS, settings_with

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


def test_cells_that_share_a_seed_count_once():
    assert mean_by_seed([{0: 1, 1: 3, 2: 9}, {0: 3, 1: 5}]) == {0: 2, 1: 4}


@pytest.mark.parametrize(
    ("mean", "metric", "expected"),
    [
        (19.9, "error", "agrees"),
        (20.1, "error", "worse"),
        (20.1, "accuracy", "better"),
        (-0.1, "error", "better"),
    ],
)
def test_agreement_is_within_twice_the_joint_spread(mean, metric, expected):
    assert verdict(Spread(mean, 3, 5), Spread(10, 4, 5), metric) == expected


def test_the_protocol_decides_what_is_comparable(results_with):
    errors = {"amm": [20, 35, 50], "gamm": [1, 2, 3]}
    amm, gamm = map(compare, results_with(settings_with(e=PAPER_4X4), errors).cells)
    assert (amm.verdict, amm.wide, gamm.verdict, gamm.wide) == ("agrees", True, "better", False)
    assert (gamm.published.mean, gamm.published.std) == (7.38, 1.53)
    averaged = compare(results_with(settings_with(e=PAPER_4X4 | {"svm": {"average": 0.1}}), errors).cells[1])
    assert (averaged.verdict, averaged.differences) == ("not comparable", ["average: 0.1"])


@pytest.mark.parametrize(
    ("gamm", "expected", "sure"),
    [
        ([9, 19.1, 28.9], "holds", "The lead is clear."),
        ([11, 21.1, 30.9], "fails", "The lead is clear."),
        ([29, 19, 9], "undecided", "The lead over AMM could be chance."),
    ],
)
def test_claims_and_answers_pair_by_seed(results_with, gamm, expected, sure):
    results = results_with(settings_with(e=PAPER_4X4), {"amm": [10, 20, 30], "gamm": gamm})
    assert [(test.claim, outcome) for test, *_, outcome in judge(claims.tests_of(results))] == [
        ("gamm-beats-amm", expected)
    ]
    (answer,) = answers(next(results.grids()))
    assert answer.endswith(sure)
    assert "1.00 points ahead" in answer


def test_holms_correction_spans_all_claims():
    borderline = claims.Test("dropout", "", {0: 1.0, 1: 1.3, 2: 0.7})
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
        test.claim: test.values for test in claims.tests_of(results_with(settings_with(e=nets), methods))
    }
    assert found == {"lm-helps": {0: 2, 1: 2}, "dropout": {0: 3, 1: 1}}


def test_a_lead_of_a_few_test_rows_is_never_clear(results_with):
    (answer,) = answers(
        next(results_with(settings_with(e=MACHINES), {"amm": [2.5] * 2, "gamm": [2] * 2}).grids())
    )
    assert answer.endswith("could be chance.")


def test_the_best_of_an_unfinished_field_is_qualified(results_with):
    (answer,) = answers(
        next(results_with(settings_with(e=MACHINES), {"amm": [None, 1], "gamm": [2, 3]}).grids())
    )
    assert "among the methods that finished" in answer


def test_the_lm_claim_covers_every_swept_data_set(results_with):
    nets = NETS | {"sweep": {"pattern": ["1x2", "4x4"]}}
    results = results_with(settings_with(e=nets), {"ce": [9, 9], "ce+lm-0.001": [5, 5]})
    for record in results.cells[-1].records:
        record["metrics"]["accuracy"] = 93
    assert [(test.claim, test.values) for test in claims.tests_of(results)] == [("lm-helps", {0: 3, 1: 3})]
