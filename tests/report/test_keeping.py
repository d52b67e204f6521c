import shutil
import subprocess
import sys

import pytest

from marginlab._errors import InputError
from marginlab.report.rendering.summary import write_summary
from marginlab.study.earlier_reports import keep_fuller_report
from tests.report.support import scores_of
from tests.support import MACHINES, settings_with

SETTINGS = settings_with(e=MACHINES | {"methods": ["amm", {"method": "gamm", "name": "=ours"}]})
WHOLE = {"amm": [3, 4], "=ours": [1, 2]}


@pytest.mark.parametrize("left", [[], [1], [1, None]], ids=["no runs", "one missing", "one diverged"])
def test_a_fuller_report_is_kept_and_the_user_is_told_where(here, results_with, capsys, left):
    folder = here / "reports/s"
    write_summary(results_with(SETTINGS, WHOLE))
    (folder / "report.pdf").write_text("the finished report")
    before = (folder / "summary.csv").read_bytes()
    shutil.rmtree(here / "results")
    write_summary(results_with(SETTINGS, WHOLE | {"=ours": left}))
    said = capsys.readouterr().out
    assert "lacks 1 of the 2 results" in said and "kept in reports/s/earlier/1." in said
    assert (folder / "earlier/1/summary.csv").read_bytes() == before != (folder / "summary.csv").read_bytes()
    assert (folder / "earlier/1/report.pdf").read_text() == "the finished report"


def test_a_report_that_loses_nothing_is_simply_replaced(here, results_with, capsys):
    for errors in (WHOLE | {"amm": []}, WHOLE, WHOLE):
        write_summary(results_with(SETTINGS, errors))
    assert not capsys.readouterr().out and not (here / "reports/s/earlier").exists()


def test_each_fuller_report_is_kept_once(here, results_with):
    for errors in (WHOLE, WHOLE | {"amm": [5, 6]}):
        results = results_with(SETTINGS, errors)
        write_summary(results)
        assert keep_fuller_report(results.plan, ()) == keep_fuller_report(results.plan, ())
    assert sorted(path.name for path in (here / "reports/s/earlier").iterdir()) == ["1", "2"]
    assert not (here / "reports/s/earlier/2/earlier").exists()


def test_the_check_loads_no_plotting_library():
    code = "import sys, marginlab.study.earlier_reports; "
    code += "sys.exit(bool({'matplotlib', 'pandas'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_folder_with_the_users_own_figures_is_refused(here, results_with):
    (here / "paper/figures").mkdir(parents=True)
    (here / "paper/figures/drawing.pdf").touch()
    with pytest.raises(InputError, match="paper/figures is not a report's"):
        write_summary(results_with(SETTINGS, WHOLE), here / "paper")
    assert [path.name for path in (here / "paper").rglob("*")] == ["figures", "drawing.pdf"]


def test_a_metric_whose_scores_are_gone_is_a_loss(here, results_with):
    settings = settings_with(e=MACHINES | {"methods": ["amm"], "metrics": ["f1_macro"]})
    results = results_with(settings, WHOLE, lambda run: scores_of("margins"))
    write_summary(results)
    assert keep_fuller_report(results.plan, results.records) is None
    next(here.glob("results/runs/*/scores.npz")).unlink()
    assert "such as 'board, amm, f1_macro'" in keep_fuller_report(results.plan, results.records)
