"""The runs and the report that the project ships, and the pages that are generated."""

import importlib
import re
import runpy
import shutil
import subprocess
import zipfile
from dataclasses import replace

import pytest

from marginlab.report.analysis.results import load_results
from marginlab.report.rendering.summary import write_summary
from marginlab.study.planning.identity import data_id
from marginlab.study.planning.planner import make_plan
from marginlab.study.settings.params_file import load_settings
from marginlab.study.store.archive_plan import archive_plan
from marginlab.study.store.export_file import opened_export
from marginlab.study.store.imports import import_runs
from marginlab.study.store.records import write_record
from tests.support import ROOT

PUBLISHED = ROOT / "reports/published"


def paper_on(pins):
    """Today's methods and data sources, on the copies of the files that the export was trained on."""
    data = {
        request: replace(
            task, id=data_id(task.source, task.parameters, [file.identity for file in task.files])
        )
        for request, task in pins.data.items()
    }
    settings = load_settings(ROOT / "params.yaml", {"study": "paper"})
    return make_plan(settings, pins=replace(pins, data=data, versions={}))


def test_no_shipped_run_is_orphaned(here):
    with opened_export(PUBLISHED / "runs.zip") as export:
        shipped = {record["id"] for record in export.records}
        assert len(shipped) >= 2_798
        assert not shipped - paper_on(export.pins).runs.keys()


def test_the_export_names_no_folder():
    with zipfile.ZipFile(PUBLISHED / "runs.zip") as archive:
        for name in ("export.json", "records.jsonl"):
            assert not re.search(rb'[" ]/\w+/', archive.read(name))


@pytest.mark.slow
def test_the_committed_summary_is_the_exports(here):
    import_runs(PUBLISHED / "runs.zip")
    with opened_export(PUBLISHED / "runs.zip") as export:
        write_summary(load_results(paper_on(export.pins)), here)
    assert (here / "summary.csv").read_bytes() == (PUBLISHED / "summary.csv").read_bytes()


@pytest.mark.slow
def test_the_setup_describes_the_shipped_runs_of_every_release(here):
    with opened_export(PUBLISHED / "runs.zip") as export:
        assert any(
            each["family"] == "nets" and "optimizer" not in each["settings"] for each in export.records
        )
        plan = archive_plan(paper_on(export.pins), export)
    assert {run.settings["optimizer"] for run in plan.runs.values() if run.family == "nets"} == {"adamw"}


def test_the_shipped_runs_tell_augmentation_and_the_margin_term_from_dropout(here):
    with opened_export(PUBLISHED / "runs.zip") as export:
        plan = paper_on(export.pins).of_experiment("mnist")
        for record in export.records:
            if record["id"] in {run for cell in plan.experiments[0].cells[:16] for run in cell.runs}:
                write_record(record)
    (contest,) = next(load_results(plan).grids()).contests()
    cells = {each.cell.method: each for each in contest.results}
    assert contest.beats(cells["ce+aug+lm-0.001"], cells["ce+do"])
    assert len(contest.level_with_best) <= 3


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_the_shipped_report_is_laid_out_like_a_paper():
    text = subprocess.check_output(["pdftotext", "-layout", PUBLISHED / "report.pdf", "-"], text=True)
    first, *others = text.split("\f")
    assert [page.split()[0] for page in others[:14]].count("Appendix") == 1
    assert all(
        words in first for words in ("claims about margin-bound nets", "claims about GAMM", "Figure 1")
    )
    assert re.search(r"Method +1% +5% +10% +20% +40% +60% +80% +100%\n", others[0])


def test_the_docs_quote_the_summaries():
    script = runpy.run_path(str(ROOT / "docs/quote_results.py"))
    for page in script["PAGES"]:
        text = page.read_text()
        assert "From the summaries" in text and script["with_quotes"](text) == text, "run: make paper"


@pytest.mark.slow
def test_the_api_reference_lists_every_public_name():
    modules = ("marginlab", "marginlab.datasets", "marginlab.nn", "marginlab.svm")
    public = {f"{module}.{name}" for module in modules for name in importlib.import_module(module).__all__}
    assert set(re.findall(r"^::: (.+)", (ROOT / "docs/api.md").read_text(), re.MULTILINE)) == public
