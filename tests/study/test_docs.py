"""The manual's examples run, and its reference is current."""

import re
import shutil
import subprocess

import numpy as np
import pytest

from marginlab.report.analysis.results import load_results
from marginlab.report.rendering.render import write_report
from marginlab.study import paths
from marginlab.study.planning.planner import make_plan
from marginlab.study.settings.params_file import load_settings
from marginlab.study.settings.reference import with_reference
from tests.support import ROOT, Folder, plan_of, run_here, settings_with


def example(page, language, number=0):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[number]


def test_the_reference_matches_the_schema():
    page = (ROOT / "docs/settings.md").read_text()
    assert with_reference(page) == page, "run: python -m marginlab.study.settings.reference docs/settings.md"


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


@pytest.mark.slow
@pytest.mark.parametrize(("number", "cells"), [(0, 6), (1, 3), (2, 2), (3, 4)])
def test_the_settings_examples(here, number, cells):
    paths.SETTINGS.write_text(example("settings.md", "yaml", number))
    plan = make_plan(load_settings(paths.SETTINGS))
    run_here(plan)
    assert [result.spread().n for result in load_results(plan).cells] == [3] * cells


@pytest.mark.slow
def test_the_example_of_further_tests(here):
    (here / "mine.py").write_text(example("tests.md", "python"))
    fog = '          foggy: {transform: "mine:fog", args: {density: 0.5}}\n'
    paths.SETTINGS.write_text(example("tests.md", "yaml").replace("repeats: 3", "repeats: 1") + fog)
    plan = make_plan(load_settings(paths.SETTINGS))
    run_here(plan)
    for tests in load_results(plan).under_tests.values():
        accuracy = {name: found.mean for name, view in tests.items() if (found := view.spread("accuracy"))}
        assert accuracy["plain"] > max(
            accuracy[name] for name in ("heavy noise", "turned", "attacked", "foggy")
        )


@pytest.mark.slow
def test_the_own_data_example_answers_the_question(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 2))
    rows = (f"{a:.3f};{1000 * b:.1f};{'same' if a * b > 0 else 'other'}\n".replace(".", ",") for a, b in X)
    folder = Folder(tmp_path)
    (tmp_path / "plants.csv").write_text("Width;Height;Class\n" + "".join(rows), encoding="utf-16")
    init, rest = example("own-data.md", "sh").split("\n", 1)
    folder.run("sh", "-ec", init)
    settings = tmp_path / "my-study/params.yaml"
    settings.write_text(settings.read_text().replace("repeats: 2", "repeats: 1"))
    folder.run("sh", "-ec", rest)
    report = tmp_path / "my-study/reports/own"
    opening = (report / "index.html").read_text().split("</section>")[0]
    assert re.search(r"With \d+ examples, [\w +]+ has the best mean, \d+\.\d+% error", opening)
    header, *_, largest = (
        line.split(",") for line in (report / "tables/sizes.gains.csv").read_text().splitlines()
    )
    # No single plane separates these classes.
    assert float(largest[header.index("GAMM over Linear SVM")].split()[0]) > 20


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext"
)
@pytest.mark.slow
def test_the_macros_example(here):
    boards = {
        "datasets": ["checkerboard"],
        "methods": ["amm", "gamm"],
        "repeats": 2,
        "sweep": {"pattern": ["4x4"]},
    }
    plan = plan_of(settings_with(e=boards | {"svm": {"alpha": 1e-4, "epochs": 1}}))
    run_here(plan)
    results = load_results(plan)
    write_report(results)
    body = example("your-paper.md", "latex")
    (here / "reports/s/p.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-interaction=batchmode", "-halt-on-error", "p"], cwd="reports/s", check=True)
    text = subprocess.check_output(["pdftotext", "reports/s/p.pdf", "-"], text=True)
    assert f"against {results.cells[0].spread().mean:.2f}% for AMM" in text
