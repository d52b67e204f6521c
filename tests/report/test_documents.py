import shutil
import subprocess

import pytest

from marginlab.report.rendering.latex import table_tex
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.render import write_report
from marginlab.report.rendering.summary import write_summary
from marginlab.report.rendering.table_files import table_markdown
from marginlab.report.rendering.tables import main_table
from tests.support import BOARD, MACHINES, read_csv, settings_with

NAMES = [
    "loss_name",
    "train_%",
    "R&D #1",
    "=1+1",
    "<b>$x^2$</b>",
    "[a]\\b{c}~d--e",
    "_naïve|é",
    "Spread (ours)",
]
needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext"
)


def pdf_text(path):
    return subprocess.check_output(["pdftotext", "-layout", path, "-"], text=True)


def test_a_table_in_latex_and_markdown(results_with):
    results = results_with(settings_with(e=MACHINES | {"title": "Boards"}), {"amm": [10, 12], "gamm": [1, 2]})
    table = main_table(next(results.grids()))
    assert table_tex(table, Page()).splitlines() == [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}[!htbp]",
        r"\centering",
        r"\caption{Boards: test error in percent, as mean $\pm$ standard deviation of 2 seeds. "
        r"Bold: best; underlined: not significantly worse.}\label{tab:e}",
        r"\smallskip",
        r"\setlength{\tabcolsep}{5pt}",
        r"\begin{tabular}{@{}lr@{}}",
        r"\toprule",
        r"Method & board \\",
        r"\midrule",
        r"AMM & 11.00~$\pm$~1.41 \\",
        r"GAMM & \textbf{1.50~$\pm$~0.71} \\",
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    assert table_markdown(table).endswith("| AMM | 11.00 ± 1.41 |\n| GAMM | **1.50 ± 0.71** |\n")


@pytest.mark.slow
def test_missing_and_diverged_runs_are_marked_and_never_averaged(here, results_with):
    settings = settings_with(e=MACHINES | {"methods": ["linear-svm", "amm", "gamm"], "repeats": 3})
    results = results_with(settings, {"linear-svm": [1, None, 1], "amm": [1], "gamm": [5, 6, 7]})
    write_summary(results)
    write_report(results)
    summary = [(row["mean"], row["n"], row["verdict"]) for row in read_csv("reports/s/summary.csv")]
    assert summary == [("", "2", "diverged"), ("", "1", "incomplete"), ("6", "3", "not comparable")]
    assert [row["board"] for row in read_csv("reports/s/tables/e.csv")] == [
        "diverged 1/3",
        "missing 2/3",
        "6.00 ± 1.00",
    ]
    assert "incomplete: 2 of 9 runs" in (here / "reports/s/index.html").read_text()


def test_a_report_before_any_run(here, results_with):
    write_report(results_with(settings_with(e=MACHINES), {"amm": [], "gamm": []}))
    assert "AMM & not run" in (here / "reports/s/tables/e.tex").read_text()
    page = (here / "reports/s/index.html").read_text()
    assert "e (board): 2 cells, 4 runs." in page and 'AMM</td><td class="r">' not in page


@pytest.fixture
def named_report(here, results_with):
    methods = [{"method": "gamm", "name": name, "svm": {"epochs": n}} for n, name in enumerate(NAMES, 1)]
    methods[-1]["latex"] = r"$\beta_{\mathrm{max}}$"
    experiment = MACHINES | {
        "datasets": ["R&D_%"],
        "methods": methods,
        "title": "50% 中",
        "against": NAMES[-1],
    }
    errors = {name: [n, n + 1] for n, name in enumerate(NAMES, 1)}
    results = results_with(settings_with({"R&D_%": BOARD}, e=experiment), errors)
    write_summary(results)
    write_report(results)
    return here / "reports/s"


@pytest.mark.slow
def test_names_stay_text_in_html_and_spreadsheets(named_report):
    page = (named_report / "index.html").read_text()
    assert "&lt;b&gt;$x^2$&lt;/b&gt;" in page
    assert "<b>$x" not in page
    expected = [f"'{name}" if name == "=1+1" else name for name in NAMES]
    assert [row["method"] for row in read_csv(named_report / "summary.csv")] == expected
    assert [row["Method"] for row in read_csv(named_report / "tables/e.csv")] == expected
    with_label = {file.suffix for file in named_report.glob("tables/*") if "mathrm" in file.read_text()}
    assert with_label == {".tex"} and "Over Spread (ours)<" in page


@pytest.mark.slow
@needs_latex
def test_names_reach_the_pdf_as_typed_unless_they_have_a_latex_label(named_report):
    table, against = pdf_text(named_report / "report.pdf").split("Table 1")[1].split("Table 2")
    for name in (*NAMES[:-1], "R&D_%", "50% [U+4E2D]", "βmax"):
        assert name in table
    assert "Over βmax" in against


@pytest.mark.slow
@needs_latex
def test_tables_and_macros_compile_in_a_bare_document(named_report):
    keys = {
        r"R(26)D_(25)/loss_name": "1.50",
        r"R&D_\%/train_\%": "2.50",
        r"R\&D\_\%/R\&D \#1": "3.50",
        r"R&D_\%/=1+1": "4.50",
        r"R&D_\%/<b>$x^2$</b>": "5.50",
        r"R(26)D_(25)/(5B)a(5D)(5C)b(7B)c(7D)(7E)d--e": "6.50",
        r"R&D_\%/_naïve|é": "7.50",
        r"R&D_\%/Spread (ours)": "8.50",
        r"\data/Spread(20)(28)ours(29)": "8.50",
    }
    inputs = "".join(rf"\input{{tables/{file.name}}}" for file in sorted(named_report.glob("tables/*.tex")))
    found = " ".join(rf"\resultmean{{{key}}}" for key in keys)
    (named_report / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\def\data{R(26)D_(25)}\begin{document}"
        r"\input{tables/_macros}\section{\result{R&D_\%/Spread (ours)}}"
        rf"{found} in \resultsRuns{{}} runs.\clearpage{inputs}\end{{document}}"
    )
    subprocess.run(
        ["pdflatex", "-interaction=batchmode", "-halt-on-error", "paper"], cwd=named_report, check=True
    )
    assert f"1 8.50 ± 0.71 {' '.join(keys.values())} in 16 runs." in " ".join(
        pdf_text(named_report / "paper.pdf").split()
    )
