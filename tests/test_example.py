"""The study in examples/, at a small size, and the tutorial that leads through it."""

import re
import shutil
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from marginlab.report.analysis.results import load_results
from marginlab.report.rendering.render import write_report
from marginlab.report.rendering.summary import write_summary
from tests.support import ROOT, means, plan_of, run_here

EXAMPLE = ROOT / "examples/digits"
TUTORIAL = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
*FUNCTIONS, NOTEBOOK = re.findall(r"```python\n(.*?)```", TUTORIAL, re.DOTALL)


def lines_of(text):
    return {line.strip() for line in text.splitlines()}


def test_the_tutorial_quotes_the_example_as_it_is():
    code, settings, paper = (
        (EXAMPLE / name).read_text(encoding="utf-8") for name in ("mine.py", "params.yaml", "paper.tex")
    )
    assert len(FUNCTIONS) == 2 and all(function in code for function in FUNCTIONS)
    assert lines_of("".join(re.findall(r"```yaml\n(.*?)```", TUTORIAL, re.DOTALL))) <= lines_of(settings)
    (latex,) = re.findall(r"```latex\n(.*?)```", TUTORIAL, re.DOTALL)
    assert all(line in paper for line in latex.splitlines())


@pytest.mark.slow
def test_the_example_runs_and_its_paper_fits_two_columns(here, monkeypatch, capsys):
    shutil.copytree(EXAMPLE, here, dirs_exist_ok=True)
    monkeypatch.syspath_prepend(here)
    settings = YAML(typ="safe").load(EXAMPLE / "params.yaml")
    experiments = settings["studies"]["digits"]["experiments"]
    for experiment in experiments.values():
        experiment |= {"repeats": 2, "baselines": {"folds": 2}}
        experiment["sweep"]["count"] = [30, 50]
        experiment["nets"] |= {"epochs": 10, "folds": 2}
    experiments["sizes"]["methods"][-1]["args"]["max_iter"] = 3
    plan = plan_of(settings)
    run_here(plan)
    del sys.modules["mine"]
    results = load_results(plan)
    write_summary(results)
    write_report(results)

    scores = means("reports/digits/summary.csv", "f1_macro")
    at_fifty = {method: score for (_, method, setting), score in scores.items() if setting == "50"}
    assert len(at_fifty) == 6 and min(at_fifty.values()) > 30
    exec(NOTEBOOK, {})
    assert f"{at_fifty['Spread (ours)']:.1f}" in capsys.readouterr().out

    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("the paper needs pdflatex and pdftotext")
    subprocess.run(["pdflatex", "-interaction=batchmode", "-halt-on-error", "paper"], check=True)
    assert "Overfull" not in (here / "paper.log").read_text(errors="replace")
    text = subprocess.run(["pdftotext", "paper.pdf", "-"], capture_output=True, check=True).stdout.decode()
    assert f"F1 is {at_fifty['Hinge (ours)']:.1f}" in " ".join(text.split())
