"""No finished run is repeated, and no table is stale. Everything is counted in runs trained."""

import json
import shutil

import numpy as np
import pytest

from tests.support import BOARD, MACHINES, NETS, ROOT, Folder, settings_with

pytestmark = pytest.mark.slow


def trained(records):
    return sorted((record["method"], record["seed"]) for record in records)


def test_settings_decide_what_is_trained(tmp_path):
    settings = settings_with(machines=MACHINES)
    machines = settings["studies"]["s"]["experiments"]["machines"]
    folder = Folder(tmp_path, settings)
    assert len(folder.snakemake()) == 4
    first = folder.summary()

    machines["svm"]["clone_prob"] = 0.9
    folder.set(settings)
    assert trained(folder.snakemake()) == [("gamm", 0), ("gamm", 1)]
    assert folder.summary() != first

    del machines["svm"]["clone_prob"]
    folder.set(settings)
    assert folder.snakemake() == []
    assert folder.summary() == first

    machines["repeats"] = 3
    folder.set(settings)
    assert trained(folder.snakemake()) == [("amm", 2), ("gamm", 2)]


def test_code_decides_what_is_trained(tmp_path):
    checkout = tmp_path / "checkout"
    for name in ("src", "workflow", "profiles"):
        shutil.copytree(ROOT / name, checkout / name)
    shutil.copy(ROOT / "Snakefile", checkout)
    folder = Folder(checkout, settings_with(machines=MACHINES, nets=NETS), PYTHONPATH=str(checkout / "src"))
    assert len(folder.snakemake(target="all")) == 8

    def edit(name, old, new):
        file = checkout / "src/marginlab" / name
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new, 1))

    assert folder.snakemake(target="all") == []
    assert "is up to date" in folder.output

    edit("report/rendering/findings.py", '"In short"', '"In brief"')
    assert folder.snakemake(target="all") == []
    assert "In brief" in (checkout / "reports/s/index.html").read_text()

    edit("svm/_bounds.py", "\nimport", "\n# changed\nimport")
    assert folder.snakemake() == []


def test_a_changed_data_file_retrains_all_that_use_it_and_a_damaged_record_only_itself(tmp_path):
    def write_table(seed):
        X = np.random.default_rng(seed).normal(size=(80, 2))
        rows = (f"{a:.3f},{b:.3f},{'yes' if a > b else 'no'}\n" for a, b in X)
        (tmp_path / "table.csv").write_text("a,b,label\n" + "".join(rows))

    datasets = {"board": BOARD, "mine": {"path": "table.csv"}}
    folder = Folder(tmp_path, settings_with(datasets, machines=MACHINES | {"datasets": ["board", "mine"]}))
    write_table(0)
    assert len(folder.snakemake()) == 8
    write_table(1)
    again = folder.snakemake()
    assert len(again) == 4
    assert all(record["data"].startswith("own") for record in again)

    summary, record = folder.summary(), tmp_path / "results/runs" / again[0]["id"] / "record.json"
    record.write_text(record.read_text()[:200])
    assert [record["id"] for record in folder.snakemake()] == [again[0]["id"]]
    assert f"{again[0]['id']}/record.json is damaged" in folder.output
    assert folder.summary() == summary


def test_snakemake_and_dvc_share_their_work(tmp_path):
    settings = settings_with(machines=MACHINES)
    settings["studies"]["other"] = {"experiments": {"e": dict(MACHINES, methods=["linear-svm"])}}
    folder = Folder(tmp_path / "study", settings, CORES="1")
    folder.use_dvc()
    folder.run("dvc", "remote", "add", "--default", "store", tmp_path / "store")
    assert len(folder.run("dvc", "repro")) == 4
    logs = [log.read_text() for log in folder.path.glob(".snakemake/log/*")]
    assert all("Provided cores: 1 " in log for log in logs) and len(logs) == 3
    folder.commit()
    assert folder.snakemake(target="all") == []
    folder.run("git", "status", "--porcelain")
    assert folder.output == ""
    folder.run("dvc", "status", "--json")
    assert json.loads(folder.output) == {"data": ["always changed"]}
    folder.run("dvc", "push")

    folder.run("git", "clone", "--quiet", ".", tmp_path / "clone")
    clone = Folder(tmp_path / "clone")
    assert len(clone.run("dvc", "pull")) == 4
    assert clone.snakemake() == []
    assert clone.summary() == folder.summary()

    unrecorded = folder.snakemake("--config", "study=other", target="runs")
    change = "+studies.s.experiments.machines.svm.average=0.5"
    assert len(folder.run("dvc", "exp", "run", "--set-param", change)) == 4
    assert len(folder.records()) == 10
    assert len(unrecorded) == 2
    assert all(record in folder.records() for record in unrecorded)
    folder.run("dvc", "metrics", "diff")
    assert "board.gamm.error" in folder.output
    folder.run("dvc", "plots", "show", "--json")
    (plot,) = json.loads(folder.output)["data"]["reports/s/curves.csv"]
    assert {point["series"] for point in plot["content"]["data"]["values"]} == {"AMM", "GAMM"}
