import shutil
import subprocess
import sys

import pytest

from marginlab._errors import InputError
from marginlab.report.rendering.render import write_report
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


def report(results, folder=None):
    write_summary(results, folder)
    write_report(results, folder)


def test_a_users_own_files_outlive_the_report(here, results_with):
    own = [here / "reports/s" / name for name in ("figures/drawing.pdf", "tables/notation.tex")]
    report(results_with(SETTINGS, WHOLE))
    for file in own:
        file.write_text("mine")
    (here / "reports/s/tables/e.tex").write_text("edited by hand")
    report(results_with(settings_with(f=MACHINES | {"methods": ["mm"]}, e=MACHINES), lambda cell: [3, 4]))
    report(results_with(SETTINGS, WHOLE))
    assert [file.read_text() for file in own] == ["mine"] * 2 and not (
        here / "reports/s/tables/f.tex"
    ).exists()
    assert (here / "reports/s/earlier/edited-1/tables/e.tex").read_text() == "edited by hand"


def test_a_users_table_in_a_report_without_a_list_is_kept_when_a_later_report_takes_its_name(
    here, results_with
):
    results, folder = results_with(SETTINGS, WHOLE), here / "reports/s"
    write_summary(results)
    (folder / "tables/.written.json").unlink()
    (folder / "tables/f.tex").write_text("mine")
    report(results)
    report(results_with(settings_with(f=MACHINES | {"methods": ["mm"]}, e=MACHINES), lambda cell: [3, 4]))
    assert (folder / "earlier/edited-1/tables/f.tex").read_text() == "mine"


def test_a_manuscript_called_report_is_not_replaced(here, results_with):
    (here / "paper").mkdir()
    (here / "paper/report.tex").write_text("my manuscript")
    with pytest.raises(InputError, match=r"report\.tex is not a report's"):
        report(results_with(SETTINGS, WHOLE), here / "paper")
    assert (here / "paper/report.tex").read_text() == "my manuscript"


def test_a_cloned_pdf_outlives_a_report_without_latex_and_is_replaced_by_one_with_it(
    here, results_with, monkeypatch, capsys
):
    results, pdf = results_with(SETTINGS, WHOLE), here / "published/report.pdf"
    write_summary(results, pdf.parent)
    shutil.rmtree(pdf.parent / "tables")
    pdf.write_text("cloned")
    monkeypatch.setattr("marginlab.report.rendering.render.compile_pdf", lambda *_: False)
    report(results, pdf.parent)
    assert pdf.read_text() == "cloned" and "report.pdf is an earlier report's" in capsys.readouterr().out
    monkeypatch.setattr(
        "marginlab.report.rendering.render.compile_pdf", lambda stage, _: (stage / pdf.name).write_text("new")
    )
    report(results, pdf.parent)
    assert pdf.read_text() == "new"


def test_a_full_disk_leaves_the_old_tables(here, results_with, monkeypatch):
    report(results_with(SETTINGS, WHOLE))
    before = {file: file.read_bytes() for file in here.glob("reports/s/tables/*")}

    def fail(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", fail)
    with pytest.raises(OSError, match="No space"):
        write_report(results_with(SETTINGS, WHOLE | {"amm": [7, 8]}))
    assert {file: file.read_bytes() for file in here.glob("reports/s/tables/*")} == before


def test_a_renamed_method_is_no_loss(here, results_with, capsys):
    write_summary(results_with(SETTINGS, WHOLE))
    write_summary(results_with(settings_with(e=MACHINES), {"amm": [3, 4], "gamm": [1, 2]}))
    assert not capsys.readouterr().out and not (here / "reports/s/earlier").exists()


def test_a_metric_whose_scores_are_gone_is_a_loss(here, results_with):
    settings = settings_with(e=MACHINES | {"methods": ["amm"], "metrics": ["f1_macro"]})
    results = results_with(settings, WHOLE, lambda run: scores_of("margins"))
    write_summary(results)
    assert keep_fuller_report(results.plan, results.records) is None
    next(here.glob("results/runs/*/scores.npz")).unlink()
    assert "such as 'board, amm, f1_macro'" in keep_fuller_report(results.plan, results.records)
