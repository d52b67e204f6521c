"""Nets that choose their settings, a swept α, and rejecting outliers."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from marginlab._errors import InputError
from marginlab.datasets.dataset import load_split
from marginlab.methods.nets import _stacks as net_stacks
from marginlab.methods.nets._outliers import outlier_metrics
from marginlab.report.analysis.results import load_results
from marginlab.report.rendering.render import write_report
from marginlab.splits.folds import equal_folds
from marginlab.study import paths
from tests.support import BOARD, NETS, plan_of, read_csv, run_here, settings_with

MLP = {"network": "mlp", "network_args": {"hidden": [16]}, "epochs": 15, "learning_rate": 0.02}


def nets(methods, **changes):
    return NETS | {"methods": methods, "nets": MLP} | changes


def resolved(method, **settings):
    plan = plan_of(settings_with(e=nets([{"method": method, "nets": settings}])))
    return plan.experiments[0].cells[0].method, next(iter(plan.runs.values())).settings


def test_beta_follows_a_tuned_alpha_unless_it_is_given(here):
    name, settings = resolved("ce+lm", tune={"alpha": [1, 2]})
    assert name == "ce+lm (tuned)" and settings["alpha"] is None
    assert settings["candidates"] == [{"alpha": 1, "beta": 1}, {"alpha": 2, "beta": 2}]
    assert resolved("ce+lm", beta=0, tune={"alpha": [1, 2]})[1]["candidates"] == [{"alpha": 1}, {"alpha": 2}]


@pytest.mark.parametrize("method", ["ce", "mh+lm-0.5"])
def test_candidates_that_a_method_does_not_read_change_nothing(here, method):
    assert resolved(method, tune={"alpha": [1, 2], "dropout": [0.1, 0.2], "elastic": [0.1]}) == resolved(
        method
    )


@pytest.mark.slow
def test_the_choice_is_made_on_training_rows_and_then_trained(here, monkeypatch):
    calls, train_stack = [], net_stacks.train_stack

    def spy(recipe, members, X, y, X_test, y_test, **options):
        calls.extend((member, X_test is X) for member in members)
        return train_stack(recipe, members, X, y, X_test, y_test, **options)

    monkeypatch.setattr(net_stacks, "train_stack", spy)
    tuned = {"method": "ce+lm", "nets": {"tune": {"alpha": [5, 1e-4], "learning_rate": [1e30, 0.02]}}}
    experiment = nets([tuned, "ce+lm-0.0001"], split={"count": 200}, resample=True, against="ce+lm-0.0001")
    plan = plan_of(settings_with(e=experiment))
    run_here(plan)
    results = load_results(plan)
    searched, told = results.cells
    assert [record["chosen"] for record in searched.records] == [
        {"alpha": 1e-4, "beta": 1e-4, "learning_rate": 0.02}
    ] * 2
    assert searched.by_seed("accuracy") == told.by_seed("accuracy")
    assert searched.spread("tuning_seconds").mean > 0 == told.spread("tuning_seconds").mean

    budgets = {run.seed: set(load_split(paths.split(run.split))[0]) for run in searched.runs}
    trials = [member for member, on_training_part in calls if on_training_part]
    assert (len(trials), len(calls)) == (2 * 4 * 3, 2 * 4 * 3 + 4)
    for member in trials:
        assert set(member.rows) | set(member.test_rows) == budgets[member.seed]
        assert not set(member.rows) & set(member.test_rows)

    write_report(results)
    table = read_csv("reports/s/tables/e.tuning.csv")
    assert sorted((row["Score"] == "diverged", row["Chosen"]) for row in table) == [
        (False, "0"),
        (False, "2"),
        (True, "0"),
        (True, "0"),
    ]


def test_folds_are_equal_disjoint_and_stratified():
    y = np.repeat([0, 1, 2], [61, 30, 10])
    folds = equal_folds(y, 3, seed=0)
    assert [len(fold) for fold in folds] == [33] * 3 and len(set(np.concatenate(folds))) == 99
    assert np.ptp([np.bincount(y[fold]) for fold in folds], axis=0).max() <= 1


def test_a_swept_alpha_reaches_bare_lm_and_the_machines(here):
    plan = plan_of(settings_with(e=nets(["ce", "ce+lm", "ce+lm-1", "gamm"], sweep={"alpha": [0.1, 0.01]})))
    found = [(c.method, c.setting, plan.runs[c.runs[0]].settings["alpha"]) for c in plan.experiments[0].cells]
    assert found == [
        row
        for a in (0.1, 0.01)
        for row in (("ce", str(a), 0), ("ce+lm", str(a), a), ("ce+lm-1", str(a), 1), ("gamm", str(a), [a]))
    ]
    assert len(plan.runs) == 2 * 6


def test_outlier_metrics():
    random = np.random.default_rng(0)
    inside, outside = random.normal(1, 2, (400, 3)).round(1), random.normal(-1, 1, (300, 3)).round(1)
    metrics, is_inside = outlier_metrics(inside, outside, "mh"), np.arange(700) < 400
    scores = np.vstack([inside, outside])
    softmax = (np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)).max(axis=1)
    assert metrics["outlier_auroc_score"] == pytest.approx(100 * roc_auc_score(is_inside, scores.max(axis=1)))
    assert metrics["outlier_auroc_softmax"] == pytest.approx(
        100 * roc_auc_score(is_inside, softmax), abs=0.01
    )
    assert metrics["outliers_rejected_below_zero"] == pytest.approx(100 * (outside < 0).all(axis=1).mean())
    distinct = random.normal(size=(400, 3))
    assert outlier_metrics(distinct, distinct, "ce")["outliers_rejected_softmax"] == 5
    # Both probabilities round to 1.
    assert (
        outlier_metrics(np.array([[900.0, 0]]), np.array([[800.0, 0]]), "ce")["outlier_auroc_softmax"] == 100
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outliers": "digits"}, "'digits' are not inputs of the shape"),
        ({"outliers": "board"}, "the very data"),
        ({"outliers": "digit"}, "nearest valid one is 'digits'"),
        ({"against": "ce+lm"}, r"against: unknown method 'ce\+lm'.*'ce\+lm-0.001'"),
        ({"nets": {"tune": {"stack": [1]}}}, "unknown key 'stack'"),
        ({"nets": {"tune": {"label_smoothing": [0.5, 1]}}}, "less than 1"),
        ({"nets": {"tune": {key: list(range(40)) for key in ("alpha", "beta")}}}, "1,600 combinations"),
        ({"methods": [{"method": "gamm-tuned", "svm": {"alpha": 1}}]}, "chooses its own settings"),
    ],
)
def test_impossible_requests_are_refused(here, changes, message):
    with pytest.raises(InputError, match=message):
        plan_of(settings_with({"board": BOARD}, e=NETS | changes))
