"""The studies that the project ships."""

import subprocess
import sys

from marginlab.report.comparison import compare
from marginlab.report.results import load_results
from marginlab.study.loading import load_settings
from marginlab.study.outlook import outlook
from marginlab.study.planner import make_plan
from tests.support import MACHINES, ROOT, Folder, plan_of, run_here, settings_with


def shipped(study):
    return make_plan(load_settings(ROOT / "params.yaml", {"study": study}))


def test_the_runs_of_paper_cpu_count_toward_paper(here):
    assert set(shipped("paper-cpu").runs) < set(shipped("paper").runs)


def test_paper_covers_every_published_figure_at_the_papers_protocol(here):
    compared = [
        (r.cell.dataset, found) for r in load_results(shipped("paper")).cells if (found := compare(r))
    ]
    assert len(compared) == 2 * 16 * 8 + 14 * 2 + 5 * 4
    assert {dataset for dataset, found in compared if found.differences} == {"mnist8m"}


def test_planning_imports_neither_torch_nor_numba(here):
    program = (
        "import sys, pathlib, marginlab.study.driver as driver\n"
        "driver.make_plan(driver.load_settings(pathlib.Path(sys.argv[1]), {'study': 'paper'}))\n"
        "print({'torch', 'numba', 'sklearn', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program, ROOT / "params.yaml"], text=True) == "set()\n"
    )


def test_the_outlook_names_downloads_and_what_will_not_run(here):
    text = "\n".join(outlook(shipped("paper")))
    assert "0 of 4,172 runs done" in text
    assert "mnist8m: mnist8m.scale.xz" in text
    assert "Not run: rbf-svm on rcv1" in text
    assert not (here / "data").exists()


def test_the_outlook_counts_finished_runs(here):
    run_here(plan_of(settings_with(machines=MACHINES)))
    text = "\n".join(outlook(plan_of(settings_with(machines=MACHINES | {"repeats": 5}))))
    assert next(line for line in text.splitlines() if line.startswith("machines")).split()[1:3] == ["4", "6"]
    assert "Downloads: none." in text


def test_a_terminal_without_unicode_still_gets_the_headline(here):
    run_here(plan_of(settings_with(machines=MACHINES)))
    folder = Folder(here / "elsewhere", PYTHONIOENCODING="ascii")
    folder.path = here
    folder.run("marginlab", "report")
    assert "Report: reports/s/index.html" in folder.output
