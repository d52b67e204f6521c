"""What an author needs from a report: its setup, keys that keep their meaning, and tables that need no
editing.
"""

import json
import re
from pathlib import Path

import pytest

from marginlab.report.analysis.results import load_results
from marginlab.report.rendering.fonts import choose_fonts
from marginlab.report.rendering.render import write_report
from marginlab.report.rendering.summary import write_summary
from marginlab.report.rendering.tables import main_table
from marginlab.study import freshness
from marginlab.study.store.failures import note_failure
from tests.report.support import scores_of, train_and_report
from tests.support import BOARD, MACHINES, NETS, marginlab, plan_of, run_here, settings_with

ERRORS = {"amm": [10, 12], "gamm": [1, 2]}


def written(name):
    return Path("reports/s", name).read_text()


def test_the_setup_has_defaults_searches_and_edges_and_metrics_lead_with_validation(here):
    tuned = MACHINES | {"methods": ["gamm"], "svm": {"alpha": [1e-4, 10, 100]}}
    train_and_report(settings_with(e=tuned, f=NETS | {"methods": ["ce"]}))
    setup = written("tables/_setup.tex").replace("\\allowbreak{}", "").replace("\\_", "_")
    for fact in (
        "optimizer: adamw",
        "batch_size: 32",
        "epochs: 2",
        "clone_prob: 0.2",
        "alpha by accuracy",
        "Compute:",
    ):
        assert fact in setup
    assert "Chosen: 0.0001† (2)" in written("index.html")
    assert next(iter(json.loads(written("metrics.json"))["board"]["gamm"])).startswith("validation")


def test_a_short_key_never_comes_to_mean_another_metric(results_with):
    def keys(**changes):
        write_report(
            results_with(settings_with(e=MACHINES | changes), ERRORS, lambda run: scores_of("margins", 2))
        )
        return dict(
            re.findall(
                r"^\\marginlabDefine\{board/amm(\S*?)\}(.*)", written("tables/_macros.tex"), re.MULTILINE
            )
        )

    first = keys()
    assert first[""] == first["/error"] != first["/accuracy"]
    for later in (keys(metrics=["f1_macro"]) for _ in range(2)):
        assert "PackageError" in later[""] and "board/amm/error or board/amm/f1_macro" in later[""]
        assert later["/error"] == first[""]
    assert keys(metrics=["error", "f1_macro"])[""] == first[""]


def test_titles_a_transposed_table_and_decimals_that_suit_the_metric(results_with):
    boards = {"board": BOARD | {"title": "The board"}, "other": BOARD | {"seed": 1}}
    settings = settings_with(
        boards, e=MACHINES | {"datasets": list(boards), "transposed": True, "metrics": ["log_loss"]}
    )
    settings["studies"]["s"]["report"] = {"decimals": 1}
    results = results_with(settings, ERRORS, lambda run: scores_of("logits", 2, run.seed))
    table = main_table(next(results.grids()))
    assert table.header[1:] == ["AMM", "GAMM"] and [row[0] for row in table.rows] == ["The board", "other"]
    assert re.match(r"0\.\d{3}\b", table.rows[0][1])


def test_a_failed_run_is_shown_with_its_reason(results_with):
    plan = plan_of(settings := settings_with(e=MACHINES))
    note_failure(plan.experiments[0].cells[0].runs, "the disk was full")
    write_report(results_with(settings, ERRORS | {"amm": []}))
    assert "AMM & failed" in written("tables/e.tex") and "the disk was full" in written("index.html")


def test_a_font_is_found_for_a_name_or_its_characters_are_listed():
    assert not choose_fonts("serif", "Ærø λ").missing
    fonts = choose_fonts("sans", "東京\U00013000")
    assert fonts.missing or len(fonts.files) > 1


@pytest.mark.filterwarnings("ignore:The model predicts class")
def test_renamed_classes_write_the_report_again(here):
    def plan_with(names):
        Path("t.csv").write_text(
            "a,label\n" + "".join(f"{row * 0.37 % 1},{names[row % 2]}\n" for row in range(60))
        )
        return plan_of(settings_with({"board": {"path": "t.csv"}}, e=MACHINES))

    run_here(plan := plan_with(["cat", "dog"]))
    write_summary(results := load_results(plan))
    freshness.report(plan, results.records).stamp()
    renamed = plan_with(["cow", "pig"])
    assert renamed.runs.keys() == plan.runs.keys() and freshness.report(plan, results.records).is_current()
    assert not freshness.report(renamed, results.records).is_current()


@pytest.mark.parametrize("export", ["now.zip", Path(__file__).parents[1] / "study/export-format-1.zip"])
def test_diff_names_numbers_bold_cells_and_settings(here, export):
    run_here(plan_of(settings_with(machines=MACHINES)))
    marginlab("export", "now.zip")
    assert "Nothing differs" in marginlab("diff", "now.zip").output
    worse = {"method": "amm", "svm": {"alpha": 1_000, "max_planes": 1}}
    run_here(plan_of(settings_with(machines=MACHINES | {"methods": [worse, "gamm"]})))
    said = marginlab("diff", export).output
    assert "board/amm/error: " in said and re.search(r"board/amm: alpha.*0\.001.* → .*1000", said)
    assert ("board/gamm/error is now bold" in said) == (export == "now.zip")
