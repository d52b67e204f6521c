"""Which results a table makes bold, and which it underlines."""

import pytest

from marginlab.report.rendering.document import Bold, Underlined
from marginlab.report.rendering.render import write_report
from marginlab.report.rendering.tables import main_table
from marginlab.study import paths
from tests.support import MACHINES, settings_with

CLOSE = {"gamm": [1, 2, 3], "amm": [3, 1, 3.5], "mm": [20, 21.2, 21.9]}


@pytest.fixture
def results_of(results_with):
    def make(errors):
        methods = [{"method": name, "repeats": len(values)} for name, values in errors.items()]
        return results_with(settings_with(e=MACHINES | {"methods": methods}), errors)

    return make


@pytest.mark.parametrize(
    ("errors", "marks"),
    [
        pytest.param(CLOSE, [Bold, Underlined, str], id="close and beaten"),
        pytest.param({"gamm": [1, 3], "amm": [3, 1]}, [Bold, Bold], id="a tie"),
        pytest.param({"gamm": [1, 1], "amm": [30, 30]}, [Bold, str], id="no spread to test with"),
        pytest.param({"gamm": [1], "amm": [2, 3]}, [Bold, str], id="the best has one run"),
        pytest.param({"gamm": [1, 2], "amm": [0, None]}, [str, str], id="no rival"),
    ],
)
def test_the_best_is_bold_and_those_tested_and_not_worse_are_underlined(results_of, errors, marks):
    table = main_table(next(results_of(errors).grids()))
    assert [type(row[1]) for row in table.rows] == marks
    assert ("Bold: best" in table.caption) == (Bold in marks)


def test_a_poor_mean_is_not_bold_for_having_few_runs(results_of):
    errors = {
        "gamm": [13, 15, 14, 12, 16, 14, 13, 15],
        "amm": [29, 41],
        "mm": [35],
        "linear-svm": [44, 47, 43, 45, 46, 44, 48, 45],
    }
    table = main_table(next(results_of(errors).grids()))
    best, two_runs, one_run, beaten = (type(row[1]) for row in table.rows)
    assert (best, one_run, beaten) == (Bold, str, str) and two_runs is not Bold


def test_every_format_shows_both_marks(here, results_of, monkeypatch):
    monkeypatch.setattr("marginlab.report.rendering.render.compile_pdf", lambda *_: False)
    write_report(results_of(CLOSE))
    expected = {
        "reports/s/tables/e.tex": (r"\textbf{2.00~$\pm$~1.00}", r"\underline{2.50~$\pm$~1.32}"),
        "reports/s/tables/e.md": ("**2.00 ± 1.00**", "<ins>2.50 ± 1.32</ins>"),
        "reports/s/index.html": ("<b>2.00 ± 1.00</b>", "<u>2.50 ± 1.32</u>", "Bold: best; underlined: not"),
        paths.headline("s"): ("* 2.00 ± 1.00", "_ 2.50 ± 1.32", "(* best; _ not significantly worse)"),
    }
    for file, parts in expected.items():
        text = (here / file).read_text().replace("\u00a0", " ")
        assert [part for part in parts if part not in text] == []
