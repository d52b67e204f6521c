"""No finished run is repeated, and no table is stale. Everything is counted in runs trained."""

import json
import re
import shutil
import sys
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest

from marginlab.report.analysis.results import load_results
from marginlab.report.rendering.summary import write_summary
from marginlab.study import freshness
from marginlab.study.store.states import run_states
from tests.support import BOARD, MACHINES, ROOT, Folder, plan_of, run_here, settings_with

pytestmark = pytest.mark.slow
Start = namedtuple("Start", "records notices summary was_current")


def trained(records):
    return sorted((record["method"], record["seed"]) for record in records)


def run_study(settings):
    """The records that a start of the study writes, its notices, and its summary. No Snakemake is needed."""
    plan = plan_of(settings)
    before = run_states(plan)
    run_here(plan)
    results = load_results(plan)
    was_current = freshness.summary(plan, results.records).is_current()
    write_summary(results)
    new = [record for name, record in results.records.items() if record != before.finished.get(name)]
    return Start(new, before.notices, Path("reports/s/summary.csv").read_bytes(), was_current)


def test_settings_decide_what_is_trained(here):
    settings = settings_with(machines=MACHINES)
    machines = settings["studies"]["s"]["experiments"]["machines"]
    first = run_study(settings)
    assert len(first.records) == 4
    assert run_study(settings) == ([], [], first.summary, True)

    machines["svm"]["clone_prob"] = 0.9
    changed = run_study(settings)
    assert trained(changed.records) == [("gamm", 0), ("gamm", 1)]
    assert changed.summary != first.summary and not changed.was_current

    del machines["svm"]["clone_prob"]
    assert run_study(settings) == ([], [], first.summary, False)

    machines["repeats"] = 3
    assert trained(run_study(settings).records) == [("amm", 2), ("gamm", 2)]


def test_code_decides_what_is_trained(tmp_path):
    checkout = tmp_path / "checkout"
    for name in ("src", "workflow", "profiles"):
        shutil.copytree(ROOT / name, checkout / name)
    shutil.copy(ROOT / "Snakefile", checkout)
    folder = Folder(checkout, settings_with(machines=MACHINES), PYTHONPATH=str(checkout / "src"))
    assert len(folder.snakemake(target="all")) == 4

    def edit(name, old, new):
        file = checkout / "src/marginlab" / name
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new, 1))

    assert folder.snakemake(target="all") == []
    assert "is up to date" in folder.output

    edit("report/rendering/opening.py", '"In short"', '"In brief"')
    edit("svm/_bounds.py", "\nimport", "\n# changed\nimport")
    assert folder.snakemake(target="all") == []
    assert "In brief" in (checkout / "reports/s/index.html").read_text()


def test_a_changed_data_file_retrains_all_that_use_it_and_a_damaged_record_only_itself(here):
    def write_table(seed):
        X = np.random.default_rng(seed).normal(size=(80, 2))
        rows = (f"{a:.3f},{b:.3f},{'yes' if a > b else 'no'}\n" for a, b in X)
        (here / "table.csv").write_text("a,b,label\n" + "".join(rows))

    datasets = {"board": BOARD, "mine": {"path": "table.csv"}}
    settings = settings_with(datasets, machines=MACHINES | {"datasets": ["board", "mine"]})
    write_table(0)
    assert len(run_study(settings).records) == 8
    write_table(1)
    again = run_study(settings)
    assert len(again.records) == 4
    assert all(record["data"].startswith("own") for record in again.records)

    record = here / "results/runs" / (name := again.records[0]["id"]) / "record.json"
    record.write_text(record.read_text()[:200])
    mended = run_study(settings)
    assert [record["id"] for record in mended.records] == [name]
    assert any(f"{name}/record.json is damaged" in notice for notice in mended.notices)
    assert mended.summary == again.summary


def test_snakemake_and_dvc_share_their_work_and_a_clone_needs_no_raw_file(tmp_path):
    (tmp_path / "t.csv").write_text(
        "a,label\n" + "".join(f"{row * 37 % 101 / 7},{row * 37 % 101 > 50}\n" for row in range(100))
    )
    machines = MACHINES | {"methods": {"amm": {}, "gamm": {"svm": {"clone_prob": 0.2}}}}
    settings = settings_with(
        {"board": BOARD, "mine": {"path": "../../t.csv"}}, e=machines | {"datasets": ["board", "mine"]}
    )
    settings["studies"]["other"] = {"experiments": {"e": dict(MACHINES, methods=["linear-svm"])}}
    folder = Folder(tmp_path / "a/study", settings, CORES="1")
    folder.use_dvc()
    folder.run("dvc", "remote", "add", "--default", "store", tmp_path / "store")
    assert len(folder.run("dvc", "repro")) == 8
    logs = [log.read_text() for log in folder.path.glob(".snakemake/log/*")]
    assert all("Provided cores: 1 " in log for log in logs) and len(logs) == 3
    folder.commit()
    assert folder.snakemake(target="all") == []
    folder.run("git", "status", "--porcelain")
    assert folder.output == ""
    folder.run("dvc", "status", "--json")
    assert json.loads(folder.output) == {"data": ["always changed"]}
    folder.run("dvc", "push")

    folder.run("git", "clone", "--quiet", ".", tmp_path / "b/far/clone")
    clone = Folder(tmp_path / "b/far/clone")
    assert len(clone.run("dvc", "pull")) == 8
    clone.run(sys.executable, "-c", "import marginlab; assert marginlab.load_study().runs.error.count() == 8")
    clone.run("marginlab", "report")
    assert clone.summary() == folder.summary()
    shutil.copy(tmp_path / "t.csv", tmp_path / "b")
    assert clone.snakemake() == []
    assert clone.summary() == folder.summary()

    unrecorded = folder.run("marginlab", "train", "--study", "other")
    change = "studies.s.experiments.e.methods.gamm.svm.clone_prob=0.5"
    folder.run("dvc", "exp", "run", "--temp", "--name", "trial", "--set-param", change)
    folder.run("dvc", "exp", "apply", "trial")
    folder.run("dvc", "params", "diff")
    assert re.search(r"methods.gamm.svm.clone_prob +0.2 +0.5", folder.output)
    assert "8 of 8 runs done" in (folder.run("marginlab", "plan"), folder.output)[1]
    assert len(unrecorded) == 2 and all(record in folder.records() for record in unrecorded)

    assert (
        len(folder.run("dvc", "exp", "run", "--set-param", "+studies.s.experiments.e.svm.average=0.5")) == 8
    )
    assert len(folder.records()) == 8 + 2 + 4 + 8 and all(record in folder.records() for record in unrecorded)
    folder.run("dvc", "metrics", "diff")
    assert "board.gamm.error" in folder.output
    folder.run("dvc", "plots", "show", "--json")
    (plot,) = json.loads(folder.output)["data"]["reports/s/curves.csv"]
    assert {point["series"] for point in plot["content"]["data"]["values"]} == {"AMM", "GAMM"}

    files = [f"reports/s/{name}" for name in ("report.pdf", "tables/e.tex")]
    for file in files:
        (folder.path / file).unlink()
        assert folder.snakemake(target=file) == [] and (folder.path / file).exists()
