"""Cells whose later seeds are still to come, and controls."""

import pytest

from marginlab.report.analysis.results import load_results
from marginlab.report.rendering.agreement import agreement_section
from marginlab.report.rendering.controls import control_sentences, control_tables
from marginlab.report.rendering.macros import macros
from marginlab.report.rendering.summary import write_summary
from marginlab.report.rendering.tables import main_table
from marginlab.study import paths
from marginlab.study.running import train_job
from marginlab.study.store.records import read_record, write_record
from tests.support import marginlab, plan_of, read_csv, run_here, settings_with

pytestmark = pytest.mark.slow
PAPERS = {"datasets": ["board"], "methods": ["amm"], "repeats": 4}
BOARD = {"source": "checkerboard", "pattern": "1x2"}


def study(partial=True, **choice):
    settings = settings_with({"board": BOARD}, e=PAPERS)
    settings["studies"]["s"]["report"] = {"partial": partial}
    return plan_of(settings | choice)


def shown(plan):
    results = load_results(plan)
    write_summary(results)
    table = main_table(next(results.grids()))
    return table.rows[0][1].replace("\u00a0", " "), read_csv("reports/s/summary.csv")[0]


def test_a_cell_shows_its_mean_and_n_and_is_judged_from_two_runs(here):
    run_here(study(repeats=1))
    text, row = shown(study())
    assert text == f"{float(row['mean']):.2f} (n = 1)" and (row["verdict"], row["p_value"]) == (
        "incomplete",
        "",
    )
    run_here(study(repeats=2))
    text, row = shown(plan := study())
    assert text == f"{float(row['mean']):.2f} ± {float(row['std']):.2f} (n = 2)"
    assert row["n"] == "2" and row["verdict"] != "incomplete" and row["p_value"]
    assert "(n~=~2)" in macros(load_results(plan), here / "absent")
    assert not (paths.REPORTS / "s/earlier").exists()
    assert shown(study(partial=False))[0] == "missing 2/4"
    run_here(study())
    assert "n =" not in shown(study())[0]


def test_a_diverged_run_leaves_the_cell_without_a_mean(here):
    run_here(plan := study(repeats=3))
    record = read_record(list(plan.runs)[2])
    del record["sha256"]
    write_record(record | {"status": "diverged"})
    text, row = shown(plan)
    assert (text, row["mean"]) == ("diverged 1/4", "")


def test_a_failed_run_leaves_the_cell_without_a_mean_here_and_in_an_export(here, monkeypatch):
    run_here(study(repeats=2))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(train_job, "train_and_store", lambda *_: 1 / 0)
        run_here(study(repeats=3))
    assert shown(study())[0] == "failed"
    assert marginlab("export", "runs.zip").exit_code == 0
    (here / "elsewhere").mkdir()
    with monkeypatch.context() as patch:
        patch.chdir(here / "elsewhere")
        plan = study()
        marginlab("import", here / "runs.zip")
        assert shown(plan)[0] == "failed"
    run_here(study(repeats=3))
    assert shown(study())[0].endswith("(n = 3)")


def test_a_control_stands_beside_the_paper_and_counts_toward_nothing(here):
    control = PAPERS | {"datasets": ["again"], "resample": True, "control": True}
    run_here(plan := plan_of(settings_with({"board": BOARD, "again": BOARD}, e=PAPERS, c=control)))
    results = load_results(plan)
    (section,) = agreement_section(results)
    assert section.tables[0].rows == [["e", "1", "1", "1", *section.tables[0].rows[0][4:]]]
    (sentence,) = control_sentences(list(results.grids())[1], results)
    main, redrawn = (result.spread() for result in results.cells)
    published = results.all_comparisons[0].published.mean
    assert f"lies {abs(redrawn.mean - published):.2f} points from" in sentence
    assert f"a median of {redrawn.std / main.std:.1f}," in sentence
    (table,) = control_tables(list(results.grids())[1], results)
    assert table.rows[0][-1].replace("−", "-").startswith(f"{redrawn.mean - main.mean:z.2f} (")
