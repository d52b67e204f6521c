"""Tables and figures in a two-column paper."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from marginlab.report.analysis.labels import with_latex
from marginlab.report.rendering.document import Bold, Table, Underlined
from marginlab.report.rendering.latex import table_tex, tabular_tex
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.tables import main_table
from marginlab.study.settings.output import ReportSettings
from tests.report.support import train_and_report
from tests.support import MACHINES, NETS, settings_with

TWO_COLUMNS = Page(3.25, 6.5)
needs_latex = pytest.mark.skipif(
    not all(map(shutil.which, ("pdflatex", "pdftotext", "pdftohtml"))), reason="needs pdflatex and poppler"
)


def numbers(columns, rows=3, name="ce+aug+lm-0.001", heading="Setting"):
    header = ["Method", *(f"{heading} {n}" for n in range(columns))]
    body = [[name, *(Bold(f"{row}.{n:02}\u00a0±\u00a00.88") for n in range(columns))] for row in range(rows)]
    return Table(f"t{columns}-{rows}-{len(name + heading)}", "A caption.", "l" + "r" * columns, header, body)


def typeset(folder, body, options="twocolumn", packages=""):
    """The text of the document, which must have no box that is too wide or too high."""
    (folder / "paper.tex").write_text(
        rf"\documentclass[{options}]{{article}}\usepackage{{booktabs,graphicx}}{packages}"
        r"\setlength{\textwidth}{6.6in}\setlength{\columnsep}{0.1in}"
        rf"\begin{{document}}Text.{body}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-interaction=batchmode", "-halt-on-error", "paper"], cwd=folder, check=True)
    assert not re.findall(r"Overfull.*|Float too large.*", (folder / "paper.log").read_text(errors="replace"))
    return subprocess.check_output(["pdftotext", "-layout", folder / "paper.pdf", "-"], text=True)


@pytest.mark.parametrize(
    ("given", "widths"),
    [
        ({}, (6.5, 6.5)),
        ({"column_width": 3.25}, (3.25, 6.5)),
        ({"column_width": "8.255cm", "text_width": "487.8225 pt"}, (3.25, 6.75)),
        ({"column_width": "5.5in"}, (5.5, 5.5)),
        ({"text_width": "88.9mm"}, (3.5, 3.5)),
    ],
)
def test_widths_as_typed(given, widths):
    dumped = ReportSettings.model_validate(given).model_dump()
    assert ReportSettings.model_validate(dumped).widths() == pytest.approx(widths)


def test_a_table_takes_a_column_then_the_page_and_is_then_split():
    shapes = [
        (tex.count(r"\begin{table}"), tex.count(r"\begin{table*}"), tex.count(r"\begin{tabular}"))
        for tex in (table_tex(numbers(*size), TWO_COLUMNS) for size in ((2,), (5,), (12,), (2, 70)))
    ]
    assert shapes == [(1, 0, 1), (0, 1, 1), (0, 1, 2), (3, 0, 3)]
    bare = tabular_tex(numbers(5), TWO_COLUMNS)
    assert r"\begin{tabular}" in bare and r"\caption" not in bare and r"\begin{table" not in bare


def test_a_wide_table_stays_in_one_piece_with_each_spread_below_its_mean():
    tex = table_tex(numbers(11, heading="S"), TWO_COLUMNS)
    assert tex.count(r"\toprule") == 1 and r"\textbf{0.10}\\$\pm$0.88" in tex


def test_decimals(results_with):
    settings = settings_with(e=MACHINES)
    settings["studies"]["s"]["report"] = {"decimals": 1}
    table = main_table(next(results_with(settings, {"amm": [1, 2.04], "gamm": [1, 2]}).grids()))
    assert [row[1] for row in table.rows] == ["1.5\u00a0±\u00a00.7"] * 2
    assert [type(row[1]) for row in table.rows] == [Underlined, Bold]


@pytest.mark.slow
@needs_latex
@pytest.mark.parametrize(
    ("size", "packages"), [(10, ""), (12, r"\usepackage[T1]{fontenc}\usepackage{lmodern}")]
)
def test_tables_of_any_shape_fit_and_lose_nothing(tmp_path, size, packages):
    if packages and subprocess.run(["kpsewhich", "lmodern.sty"], capture_output=True).returncode:
        pytest.skip("needs the LaTeX package lmodern")
    names = (
        "ce",
        "WMW_" * 30,
        "many words " * 20,
        "中" * 12,
        with_latex("x", r"$\alpha + \beta = \sum_i w_i$"),
    )
    tables = [numbers(columns, name=name) for name in names for columns in (1, 2, 3, 6, 7)]
    tables += [numbers(3, heading=name) for name in names[1:]] + [numbers(30, 60)]
    page = Page(3.25, 6.5, size)
    floats = (table_tex(table, page) + r"\clearpage" * (n % 10 == 0) for n, table in enumerate(tables))
    bare = rf"\par\noindent{tabular_tex(numbers(1), page)}"
    text = typeset(tmp_path, "".join(floats) + bare, f"twocolumn,{size}pt", packages)
    assert text.count("0.88") == 3 + sum(len(table.rows) * (len(table.header) - 1) for table in tables)


@pytest.mark.slow
@needs_latex
def test_a_whole_report_fits_two_columns_with_legible_figures(here):
    crossed = {"sweep": {"count": [50, 200], "nets.alpha": [0.001, 0.01]}, "against": "ce"}
    boards = {"datasets": ["checkerboard"], "sweep": {"pattern": ["2x2", "4x4"]}, "regions": "4x4"}
    settings = settings_with(
        nets=NETS | crossed | {"metrics": ["f1_macro", "log_loss", "ece"]},
        boards=MACHINES | boards | {"svm": {"alpha": 0.001, "epochs": 1}},
    )
    settings["studies"]["s"]["report"] = {"column_width": "3.25in", "font": "serif", "claims": True}
    train_and_report(settings)

    folder = here / "reports/s"
    floats = [file for file in sorted(folder.glob("*/*.tex")) if not file.name.endswith(".tabular.tex")]
    typeset(folder, "".join(rf"\input{{{file.relative_to(folder)}}}" for file in floats))
    assert {"nets.heatmap", "nets.confusion", "nets.curves", "boards.regions"} <= {
        file.stem for file in floats
    }
    for figure in folder.glob("figures/*.pdf"):
        command = ["pdftohtml", "-xml", "-i", "-stdout", "-zoom", "1", figure]
        (page,) = ElementTree.fromstring(subprocess.check_output(command)).iter("page")
        assert page.get("width") in ("233", "467") or "confusion" in figure.name or "heatmap" in figure.name
        fonts = list(page.iter("fontspec"))
        assert {font.get("size") for font in fonts} == {"8"} and "STIX" in fonts[0].get("family")
