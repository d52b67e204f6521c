"""Crossed sweeps."""

from pathlib import Path

import pytest

from marginlab.report.rendering.charts import means_chart
from marginlab.report.rendering.document import Bold
from marginlab.report.rendering.gains import gain_tables
from marginlab.report.rendering.heat_maps import sweep_heat_maps
from marginlab.report.rendering.macros import macros
from marginlab.report.rendering.opening import opening
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.summary import write_summary
from marginlab.report.rendering.tables import main_table
from tests.support import MACHINES, read_csv, settings_with


def errors(cell):
    """GAMM's tell its settings apart. clone_prob does not affect AMM."""
    error = 2000 / cell.rows + 100 * cell.values.get("noise", 0)
    error -= 10 * cell.values.get("svm.clone_prob", 0) * (cell.method == "gamm")
    spread = 0.5 + cell.values.get("svm.clone_prob", 0) / 100
    return [error - spread, error + spread] if cell.method == "gamm" else [error - 0.49, error + 0.49]


@pytest.fixture
def crossed(results_with):
    def make(sweep=None, **changes):
        sweep = sweep or {"svm.clone_prob": [0.1, 0.3], "count": [100, 200]}
        results = results_with(settings_with(e=MACHINES | {"sweep": sweep} | changes), errors)
        return results, next(results.grids())

    return make


def means(table):
    return [[text.split()[0] + "*" * isinstance(text, Bold) for text in row] for row in table.rows]


def test_two_keys_give_a_grid_with_the_size_across(crossed):
    table = main_table(crossed()[1])
    assert table.header == ["Method", "clone_prob", "100", "200"]
    assert means(table) == [
        ["AMM", "–", "20.00", "10.00"],
        ["GAMM", "0.1", "19.00", "9.00"],
        ["GAMM", "0.3", "17.00*", "7.00*"],
    ]


def test_the_heat_map_has_the_grids_numbers(crossed):
    (picture,) = sweep_heat_maps(crossed()[1], Page())
    (axes,) = picture.figure.axes
    assert axes.collections[0].get_array().tolist() == [[20, 10], [19, 9], [17, 7]]
    assert [text.get_text() for text in axes.texts][-2:] == ["17.00", "7.00"]
    assert axes.get_yticklabels()[2].get_text().split() == ["GAMM", "(clone_prob", "=", "0.3)"]


def test_each_key_is_a_column(crossed):
    write_summary(crossed()[0])
    for name in ("summary", "runs"):
        last = read_csv(f"reports/s/{name}.csv")[-1]
        assert (last["setting"], last["svm.clone_prob"], last["count"]) == (
            "svm.clone_prob=0.3, count=200",
            "0.3",
            "200",
        )
    points = [list(row.values())[1:] for row in read_csv("reports/s/curves.csv")]
    assert points[-1] == ["GAMM (clone_prob = 0.3)", "200", "7"] and len(points) == 6


def test_a_result_is_found_by_its_values_or_its_setting(crossed):
    text = macros(crossed()[0], Path("absent"))
    for key in ("0.3/200", "svm.clone_prob=0.3, count=200"):
        assert rf"\marginlabDefine{{board/gamm/{key}}}{{7.00~$\pm$~0.71}}{{7.00}}" in text


def test_the_answer_names_the_setting_and_warns_of_picking_it(crossed):
    in_short = opening(crossed()[0])
    (finding,) = in_short.points
    assert "With 200 examples, GAMM (clone_prob = 0.3) still leads by 3.00 points" in finding
    assert "flatters" in in_short.notes[-1]


def test_a_method_meets_each_setting_of_its_rival(crossed):
    _, grid = crossed(against="gamm")
    table, _ = gain_tables(grid)
    assert [row[:4] for row in means(table)[:2]] == [
        ["100", "AMM", "0.1", "−1.00"],
        ["100", "AMM", "0.3", "−3.00"],
    ]
    assert "Holm's correction" in table.caption


def test_a_third_key_adds_rows_and_results_compete_only_on_the_same_data(crossed):
    _, grid = crossed({"noise": [0, 0.2], "svm.clone_prob": [0.1, 0.3], "count": [100, 200]})
    table = main_table(grid)
    assert table.header == ["Method", "noise", "clone_prob", "100", "200"]
    assert [row for row in means(table) if row[-1].endswith("*")] == [
        ["GAMM", "0", "0.3", "17.00*", "7.00*"],
        ["GAMM", "0.2", "0.3", "37.00*", "27.00*"],
    ]
    assert len(table.rows) == 6


def test_too_many_lines_give_way_to_each_methods_best_setting(crossed):
    results, grid = crossed({"svm.clone_prob": [n / 20 for n in range(1, 12)], "count": [100, 200]})
    (picture,) = means_chart(grid, results, Page())
    names = [" ".join(text.get_text().split()) for text in picture.figure.legends[0].get_texts()]
    assert names == ["AMM", "GAMM (clone_prob = 0.55)"] and "at its best setting" in picture.caption
