import sys

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as sklearn_metrics

from marginlab._errors import InputError
from marginlab.report.analysis.confusion import confusions
from marginlab.report.rendering.document import Bold
from marginlab.report.rendering.gains import gain_tables
from marginlab.report.rendering.heat_maps import confusion_parts
from marginlab.report.rendering.opening import opening
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.summary import write_summary
from marginlab.report.rendering.tables import further_metric_tables, main_table
from marginlab.study.metrics import Unavailable, check_metrics, confusion_counts, measure
from marginlab.study.settings.output import METRICS
from marginlab.study.store.scores import Scores
from tests.report.support import scores_of
from tests.support import MACHINES, plan_of, read_csv, settings_with


@pytest.fixture
def own_metric(here, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield lambda body: (here / "scoring.py").write_text(f"def cost(y_true, scores):\n    {body}\n")
    sys.modules.pop("scoring", None)


def study(metrics, report=None, **changes):
    settings = settings_with(e=MACHINES | {"metrics": metrics, "repeats": 3} | changes)
    settings["studies"]["s"]["report"] = report or {}
    return settings


def gamm_is_skilled(run, kind="probabilities"):
    return scores_of(kind, 2, run.seed, skill=3 if run.method == "gamm" else 0.5)


# The errors say the opposite of the scores, so a test shows which of them it was that counted.
ERRORS = {"amm": [1, 2, 3], "gamm": [11, 12, 14]}


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kind", ["probabilities", "logits"])
def test_each_metric_is_scikit_learns(kind, classes):
    stored = scores_of(kind, classes)
    y, predicted = stored.y_true, stored.predicted
    shares = stored.scores if kind == "probabilities" else softmax(stored.scores.astype(float), axis=1)
    expected = {
        "balanced_accuracy": 100 * sklearn_metrics.balanced_accuracy_score(y, predicted),
        "f1_macro": 100 * sklearn_metrics.f1_score(y, predicted, average="macro"),
        "roc_auc": 100
        * sklearn_metrics.roc_auc_score(y, shares[:, 1] if classes == 2 else shares, multi_class="ovr"),
        "log_loss": sklearn_metrics.log_loss(y, shares),
    }
    assert {name: measure(METRICS[name], stored) for name in expected} == pytest.approx(expected)
    assert (confusion_counts(stored) == sklearn_metrics.confusion_matrix(y, predicted)).all()


def test_calibration_error_by_hand():
    top = np.array([0.9, 0.9, 0.62, 0.62, 1.0], np.float32)
    stored = Scores(np.c_[top, 1 - top], np.array([0, 1, 0, 0, 0]), np.zeros(5, int), "probabilities")
    assert measure(METRICS["ece"], stored) == pytest.approx(100 * (2 * 0.4 + 2 * 0.38) / 5)


def test_margins_give_an_auc_but_no_measure_of_probabilities():
    stored = scores_of("margins")
    expected = sklearn_metrics.roc_auc_score(np.eye(3)[stored.y_true], stored.scores)
    assert measure(METRICS["roc_auc"], stored) == pytest.approx(100 * expected)
    assert {measure(METRICS[name], stored) for name in ("log_loss", "ece")} == {Unavailable.NO_PROBABILITIES}


@pytest.mark.filterwarnings("error")
def test_classes_that_training_or_the_test_rows_lack():
    scores = np.array([[2, 0, -np.inf, 0], [0, 1, -np.inf, 2], [1, 0, -np.inf, 0]], np.float32)
    stored = Scores(scores, np.array([0, 1, 2]), scores.argmax(axis=1), "margins")
    assert measure(METRICS["balanced_accuracy"], stored) == pytest.approx(100 / 3)
    assert measure(METRICS["roc_auc"], stored) == pytest.approx(100 * (1 + 1 + 0.5) / 3)
    one_class = Scores(scores, np.zeros(3, int), stored.predicted, "margins")
    assert measure(METRICS["roc_auc"], one_class) is Unavailable.UNDEFINED


@pytest.mark.parametrize("first", ["f1_macro", "log_loss"])
def test_the_first_metric_heads_the_tables_and_the_tests(results_with, first):
    results = results_with(study([first, "error"], against="amm"), ERRORS, gamm_is_skilled)
    (grid,) = results.grids()
    main, (against, _) = main_table(grid), gain_tables(grid)
    assert [isinstance(row[1], Bold) for row in main.rows] == [False, True]
    assert float(against.rows[0][1].split()[0]) > 0
    unit = "in log loss" if first == "log_loss" else "points"
    assert f"GAMM beats AMM by {against.rows[0][1].split()[0]} {unit}" in opening(results).points[0]
    side_by_side, errors = further_metric_tables(grid)
    assert [[isinstance(text, Bold) for text in row[1:]] for row in side_by_side.rows] == [
        [False, True],
        [True, False],
    ]
    assert (errors.name, errors.shown) == ("e.error", False)


def test_the_summary_has_a_row_for_each_metric_and_says_where_one_is_unavailable(results_with):
    def scores(run):
        return None if (run.method, run.seed) == ("amm", 1) else gamm_is_skilled(run, "margins")

    results = results_with(study(["f1_macro", "log_loss"]), ERRORS, scores)
    write_summary(results)
    rows = read_csv("reports/s/summary.csv")
    assert [(row["metric"], bool(row["mean"]), row["verdict"] == "unavailable") for row in rows] == [
        *[("error", True, False), ("f1_macro", False, True), ("log_loss", False, True)],
        *[("error", True, False), ("f1_macro", True, False), ("log_loss", False, True)],
    ]
    each = [float(row["f1_macro"]) for row in read_csv("reports/s/runs.csv") if row["method"] == "gamm"]
    assert float(rows[4]["mean"]) == pytest.approx(np.mean(each), abs=1e-3) and min(each) > 90
    table = main_table(next(results.grids()))
    assert table.rows[0][1] == "unavailable" and "marginlab forget --without-scores" in table.notes[-1]
    in_short = opening(results)
    assert "marginlab forget --without-scores" in " ".join(in_short.notes)
    assert "among the methods that have this metric" in in_short.points[0]


@pytest.mark.parametrize(("better", "verb"), [(None, "beats"), ("lower", "beats"), ("higher", "is behind")])
def test_an_own_metric_has_a_direction(results_with, own_metric, better, verb):
    own_metric("return (scores.argmax(axis=1) != y_true).sum()")
    report = {"metrics": {"scoring:cost": {"better": better, "decimals": 1}}}
    results = results_with(study(["scoring:cost"], report), ERRORS, gamm_is_skilled)
    stored = [gamm_is_skilled(run) for run in results.cells[0].runs]
    assert results.cells[0].spread().mean == np.mean(
        [(each.predicted != each.y_true).sum() for each in stored]
    )
    in_short = opening(results)
    assert f"GAMM {verb} AMM" in in_short.points[0]
    assert not any("lower is taken to be better" in text for text in in_short.notes)


def test_a_hit_rate_is_found_to_be_better_when_higher(results_with, own_metric):
    own_metric("return (scores.argmax(axis=1) == y_true).mean()")
    assert (
        "GAMM beats AMM" in opening(results_with(study(["scoring:cost"]), ERRORS, gamm_is_skilled)).points[0]
    )


def test_a_metric_without_a_direction_is_named(results_with, own_metric):
    own_metric("return len(scores)")
    paragraphs = opening(results_with(study(["scoring:cost"]), ERRORS, gamm_is_skilled)).notes
    assert any("lower is taken to be better" in text for text in paragraphs)


def test_an_own_metric_may_ask_for_probabilities(results_with, own_metric):
    own_metric("return scores.sum() / len(scores)")
    settings = study(["scoring:cost"], {"metrics": {"scoring:cost": {"probabilities": True}}})
    results = results_with(
        settings, ERRORS, lambda run: scores_of("logits" if run.method == "amm" else "margins")
    )
    assert results.cells[0].spread().mean == pytest.approx(1)
    assert results.cells[1].unavailable("scoring:cost") is Unavailable.NO_PROBABILITIES


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return scores[:, 2].mean()", r"scoring.py, line 2\): IndexError"),
        ("return scores[:, 0]", r"line 1\) must return one number, not an array of shape \(200,\)"),
        ("scores.mean()", "must return one number, not None"),
    ],
)
def test_a_fault_in_an_own_metric_shows_before_training(own_metric, body, message):
    own_metric(body)
    with pytest.raises(InputError, match=message):
        check_metrics(plan_of(study(["scoring:cost"])))


@pytest.mark.parametrize(("whose", "methods"), [("best", ["gamm"]), ("all", ["amm", "gamm"]), ("none", [])])
def test_confusion_matrices_sum_a_cells_runs(results_with, whose, methods):
    results = results_with(study(["f1_macro"], {"confusion": whose}), ERRORS, gamm_is_skilled)
    (grid,) = results.grids()
    found = list(confusions(grid))
    assert [confusion.place[0].method for confusion in found] == methods
    for confusion in found[-1:]:
        stored = map(gamm_is_skilled, results.cells[1].runs)
        expected = sum(sklearn_metrics.confusion_matrix(each.y_true, each.predicted) for each in stored)
        picture, table = confusion_parts(grid, confusion, "c", Page())
        assert [list(map(int, row[1:])) for row in table.rows] == expected.tolist()
        shares = picture.figure.axes[0].collections[0].get_array()
        assert np.allclose(shares, 100 * expected / expected.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(
    ("metrics", "report", "message"),
    [
        (["f1"], {}, "unknown metric 'f1'.*module:function"),
        (["ece"], {"metrics": {"ece": {"better": "higher"}}}, "'ece' is built in"),
        (["ece"], {"column_width": 240}, "A bare number is in inches"),
        (["ece"], {"column_width": "wide"}, "expected a length"),
        (["ece"], {"column_width": "12cm", "text_width": "4in"}, "narrower than its column"),
    ],
)
def test_bad_settings_are_refused(here, metrics, report, message):
    with pytest.raises(InputError, match=message):
        plan_of(study(metrics, report))


def test_a_sure_mistake_costs_what_it_costs_in_double_precision():
    shares, y = np.array([[1.0, 0.0], [0.3, 0.7]]), np.array([1, 1])
    stored = Scores(shares.astype(np.float32), y, shares.argmax(axis=1), "probabilities")
    assert measure(METRICS["log_loss"], stored) == pytest.approx(
        sklearn_metrics.log_loss(y, shares, labels=[0, 1])
    )


def test_scores_that_are_not_numbers_give_no_value():
    stored = Scores(np.full((2, 2), np.nan, np.float32), np.arange(2), np.zeros(2, int), "probabilities")
    assert {measure(METRICS[name], stored) for name in ("log_loss", "ece", "roc_auc")} == {
        Unavailable.UNDEFINED
    }
