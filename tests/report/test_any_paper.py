"""An experiment's `published` table."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from scipy import stats

from marginlab._errors import InputError
from marginlab.report.analysis.results import load_results
from marginlab.report.rendering.agreement import (
    different_table,
    published_sources,
    published_tables,
)
from marginlab.report.rendering.charts import agreement_chart, means_chart
from marginlab.report.rendering.controls import control_tables
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.render import write_report
from marginlab.report.rendering.summary import write_summary
from marginlab.study import freshness, paths
from marginlab.study.planning.planner import make_plan
from marginlab.study.settings.params_file import load_settings
from tests.report.support import scores_of
from tests.support import BOARD, MACHINES, NETS, ROOT, plan_of, read_csv, run_here, settings_with

HEADER = "dataset,method,setting,metric,mean,std,n,margin\n"
CLEAN = HEADER + "board,linear-svm,0.1,error,10.5,0.25,5,\nboard,gamm,0.2,error,4.125,,1,1.5\n"
SWEPT = MACHINES | {"methods": ["linear-svm", "gamm"], "repeats": 3, "sweep": {"noise": [0.1, 0.2]}}
ERRORS = {"linear-svm": [10.4, 10.5, 10.6], "gamm": [7.9, 8, 8.1]}


def study(text, experiment=SWEPT, name="theirs.csv"):
    Path(name).write_text(text, "utf-8")
    return settings_with({"board": BOARD | {"title": "A board"}}, e=experiment | {"published": name})


def figures(text, experiment=SWEPT):
    (planned,) = plan_of(study(text, experiment)).experiments
    return {(cell.method, cell.setting): cell.published for cell in planned.cells if cell.published}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        CLEAN.replace(",0.1,", ",0.10,").replace(",0.2,", ",noise=2e-1,"),
        CLEAN.replace("linear-svm", "Linear SVM").replace("gamm", " GAMM").replace("board", "A board"),
        CLEAN.replace("error,10.5,0.25", "Accuracy,89.5%,0.25").replace(",,1,", ",–,,"),
        "Table 2\n" + CLEAN.replace(HEADER, HEADER.title()).replace("\n", ",page\n"),
    ],
)
def test_the_table_as_people_save_it(here, text):
    assert figures(text) == {
        ("linear-svm", "0.1"): (("error", 10.5, 0.25, 5, None),),
        ("gamm", "0.2"): (("error", 4.125, None, 1, 1.5),),
    }


@pytest.mark.parametrize("typed", ['"count=50, noise=0.1"', '"noise=0,10, count=50"', "50/0.10"])
def test_a_crossed_setting(here, typed):
    crossed = SWEPT | {"sweep": {"count": [50, 100], "noise": [0.1, 0.2]}}
    assert list(figures(f"{HEADER}board,gamm,{typed},error,5,1,3,", crossed)) == [
        ("gamm", "count=50, noise=0.1")
    ]


def test_a_net_by_its_typed_name_but_never_a_variant_of_it(here):
    nets = NETS | {"methods": ["ce+lm", {"method": "ce", "name": "wide", "nets": {"epochs": 3}}]}
    nets |= {"sweep": {"percent": [10, 50]}}
    ((method, setting),) = figures(HEADER + "board,ce+lm,10%,error,5,1,3,", nets)
    assert method.startswith("ce+lm") and setting == "10"
    with pytest.raises(InputError, match="unknown method 'ce'"):
        figures(HEADER + "board,ce,10,error,5,1,3,", nets)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("board,gammm,0.1,error,5,1,3,", "line 4: unknown method 'gammm'. The nearest valid one is 'gamm'"),
        ("boards,gamm,0.1,error,5,1,3,", "The nearest valid one is 'board'"),
        ("board,gamm,0.3,error,5,1,3,", "unknown setting '0.3'. The valid ones are 0.1, 0.2"),
        ("board,gamm,0.1,eror,5,1,3,", "The nearest valid one is 'error'"),
        ("board,gamm,0.1,AUC,95,1,3,", "does not measure roc_auc"),
        ("board,gamm,0.1,log_loss,0.5,0.1,3,", "not in percent, so it needs the column margin"),
        ("board,gamm,0.2,accuracy,95,1,3,", "already in line 3"),
        ("board,gamm,0.1,accuracy,0.95,0.01,3,", "Write 95 for 0.95"),
        ("board,gamm,0.1,error,105,1,3,", "from 0 to 100"),
        ("board,gamm,0.1,error,,1,3,", "the mean is empty"),
        ("board,gamm,0.1,error,5,small,3,", "line 4: 'small' in the column 'std' is not a number"),
        ("board,gamm,0.1,error,5,-1,3,", "cannot be negative"),
        ("board,gamm,0.1,error,5,1,,", "needs an n of at least 2"),
        ("board,gamm,0.1,error,5,1,2.5,", "cannot be 2.5"),
        ("board,gamm,0.1,error,5,1,3,0", "margin must be above 0"),
    ],
)
def test_a_faulty_row_is_refused_by_the_plan(here, row, message):
    with pytest.raises(InputError, match=re.escape(message)):
        figures(CLEAN + row, SWEPT | {"metrics": ["error", "log_loss"]})


@pytest.mark.parametrize(
    ("old", "new", "message"), [("margin", "margins", "unknown column"), ("std", "sd", "no column 'std'")]
)
def test_a_misnamed_column_is_refused(here, old, new, message):
    with pytest.raises(InputError, match=message):
        figures(CLEAN.replace(old, new))


def test_the_verdicts_reach_the_summary_and_the_table(results_with):
    results = results_with(study(CLEAN), ERRORS)
    write_summary(results)
    linear, *others, gamm = read_csv("reports/s/summary.csv")
    assert [row["verdict"] for row in (linear, *others, gamm)] == ["agrees", "", "", "worse"]
    assert (linear["margin"], gamm["margin"], gamm["difference"]) == ("1.05", "1.5", "3.875")
    exact = stats.ttest_1samp(ERRORS["gamm"], 4.125).confidence_interval()
    assert float(gamm["difference_low"]) == pytest.approx(exact.low - 4.125, rel=1e-5)
    (table,) = published_tables(next(results.grids()), results)
    assert [row[4] for row in table.rows] == ["agrees", "worse"]
    (picture,) = means_chart(next(results.grids()), results, Page.of(results.output))
    assert "published means" in picture.caption
    assert list(published_sources(results)) == ["The published figures for “e” are those in theirs.csv."]


def test_each_metric_has_its_own_verdict_table_and_figure(results_with):
    counts = list(range(50, 150, 10))
    forest = {"datasets": ["board"], "methods": ["random-forest"], "repeats": 3, "sweep": {"count": counts}}
    rows = (
        f"board,random-forest,{n},{rest}\n"
        for n in counts
        for rest in ("log loss,9.125,0.1,5,0.05", "accuracy,100,,,")
    )
    settings = study(HEADER + "".join(rows), forest | {"metrics": ["log_loss", "accuracy"]})
    results = results_with(
        settings, {"random-forest": [5, 6, 7]}, lambda run: scores_of("probabilities", 2, run.seed)
    )
    loss, accuracy = published_tables(next(results.grids()), results)
    assert (loss.name, accuracy.name) == ("e.published", "e.published.accuracy")
    assert loss.rows[0][3].startswith("9.125") and loss.rows[0][4::2] == ["better", "0.050"]
    assert accuracy.rows[0][4::2] == ["worse", "0.25"]
    assert "in percent" not in next(different_table(results)).caption
    pictures = agreement_chart(results, Page.of(results.output))
    assert [picture.name for picture in pictures] == ["_agreement.log_loss", "_agreement"]


def test_a_control_gets_no_verdict(results_with):
    results = results_with(study(CLEAN, SWEPT | {"control": True}), ERRORS)
    (table,) = control_tables(next(results.grids()), results)
    assert len(table.rows) == 2 and {each.verdict for each in results.all_comparisons} == {"control"}


def test_an_edit_outdates_the_report_and_no_run(results_with):
    results = results_with(study(CLEAN), ERRORS)
    products = (freshness.summary, freshness.report)
    for product in products:
        product(results.plan, results.records).stamp()
    resaved, edited = (plan_of(study(text)) for text in (CLEAN + "\n", CLEAN.replace("10.5", "10.6")))
    assert [product(resaved, results.records).is_current() for product in products] == [True, True]
    assert [product(edited, results.records).is_current() for product in products] == [False, False]
    without = plan_of(settings_with(e=SWEPT))
    assert edited.runs.keys() == without.runs.keys() and not edited.pending_tasks(results.records)


@pytest.mark.slow
def test_names_stay_text(results_with, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: None)
    name = r"=<b>\x&1"
    named = MACHINES | {"methods": [{"method": "gamm", "name": name}]}
    settings = study(f"{HEADER}board,'{name},,error,5,1,3,", named, "<i>_%.csv")
    results = results_with(settings, {name: [20, 21]})
    write_summary(results)
    write_report(results)
    page, table, rows = (
        Path("reports/s", file).read_text("utf-8")
        for file in ("index.html", "tables/e.published.tex", "tables/e.published.csv")
    )
    assert "&lt;b&gt;" in page and name not in page and "<i>_%" not in page
    assert r"\textbackslash{}x\&1" in table and f"'{name}" in rows


@pytest.mark.slow
def test_the_how_to(here):
    page = (ROOT / "docs/published.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    subprocess.run([sys.executable, "-c", blocks["sh"].split('"')[1]], check=True)
    Path("aeberhard.csv").write_text(blocks["csv"])
    paths.SETTINGS.write_text(blocks["yaml"])
    plan = make_plan(load_settings(paths.SETTINGS))
    run_here(plan)
    write_summary(load_results(plan))
    rows = [row for row in read_csv("reports/wine/summary.csv") if row["verdict"]]
    shown = ["| {method} | {mean} | {published_mean} | {verdict} |".format(**row) for row in rows]
    assert shown == re.findall(r"^\| [LQ]DA .*$", page, re.MULTILINE)
