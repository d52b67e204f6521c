"""A report that reuses earlier work has the bytes of a fresh one, and redoes only what changed."""

import shutil
from pathlib import Path

import pytest

from marginlab.report.analysis import cells
from marginlab.report.rendering import figure_files
from marginlab.study import paths
from tests.report.support import train_and_report
from tests.support import MACHINES, settings_with

pytestmark = pytest.mark.slow

FOLDER = Path("reports/s")


@pytest.fixture
def work(monkeypatch):
    """The figures that are drawn, and the runs whose scores are read."""
    done = {"drawn": [], "read": []}
    save, read = figure_files.save_figure, cells.read_scores
    monkeypatch.setattr(
        figure_files,
        "save_figure",
        lambda figure, stem: (done["drawn"].append(stem.name), save(figure, stem))[1],
    )
    monkeypatch.setattr(cells, "read_scores", lambda run: (done["read"].append(run["method"]), read(run))[1])
    return done


def files():
    return {file: file.read_bytes() for file in FOLDER.rglob("*") if file.is_file()}


def test_only_what_changed_is_redone_and_no_byte_differs(here, work):
    shared = MACHINES | {"metrics": ["accuracy", "roc_auc"]}
    settings = settings_with(first=shared, second=shared | {"methods": ["mm", "linear-svm"]})
    study = settings["studies"]["s"]
    study["report"] = {"confusion": "none"}

    def report():
        for each in work.values():
            each.clear()
        train_and_report(settings)
        return {name.split(".")[0] for name in work["drawn"]}, set(work["read"])

    assert report() == ({"first", "second"}, {"amm", "gamm", "mm", "linear-svm"})
    study["title"], study["experiments"]["first"]["title"] = "A new title", "A new heading"
    assert report() == (set(), set())
    (FOLDER / "figures/first.png").unlink()
    assert report() == ({"first"}, set())
    study["experiments"]["second"]["repeats"] = 3
    assert report() == ({"second"}, {"mm", "linear-svm"})

    reused = files()
    for folder in (FOLDER, paths.STAMPS):
        shutil.rmtree(folder)
    assert report()[0] == {"first", "second"}
    assert files() == reused

    study["report"]["column_width"] = "3in"
    assert report() == ({"first", "second"}, set())


def test_damaged_scores_and_a_damaged_cache_are_noticed(here):
    settings = settings_with(e=MACHINES | {"metrics": ["roc_auc"]})
    results = train_and_report(settings)
    means = [result.spread().mean for result in results.cells]
    paths.stamp("s", "measured").write_text("[1, 2")
    assert [result.spread().mean for result in train_and_report(settings).cells] == means

    paths.record(results.cells[0].runs[0].id).with_name("scores.npz").write_bytes(b"cut")
    first, second = train_and_report(settings).cells
    assert first.unavailable("roc_auc") and second.spread().mean == means[1]
