import os
import signal
import subprocess
import time

import pytest

from tests.support import MACHINES, NETS, Folder, settings_with, undisturbed_summary

pytestmark = pytest.mark.slow

SWEPT = MACHINES | {"sweep": {"pattern": ["2x2", "3x3"]}}


def wait_for(folder, pattern, process):
    while not any(folder.path.glob(pattern)):
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.005)


def test_the_same_command_finishes_after_kill_9(tmp_path):
    # The machines are the longer job and go first, so the nets are still to start at the last moment below.
    machines = SWEPT | {"svm": {"alpha": 0.001, "epochs": 2_000}}
    settings = settings_with(machines=machines, nets=NETS | {"nets": NETS["nets"] | {"stack": 2}})
    folder = Folder(tmp_path / "killed", settings)
    kept = []
    # Killing the driver alone leaves its jobs running beside the next driver.
    moments = (
        (".marginlab/tasks/plan.json", os.killpg),
        ("data/prepared/*", os.killpg),
        ("results/runs/*/record.json", os.killpg),
        (".marginlab/checkpoints/*", os.kill),
    )
    for pattern, kill in moments:
        assert not any(folder.path.glob(pattern)), "that moment has passed already"
        driver = folder.start("snakemake", "reports/s/summary.csv", "--cores", "1")
        wait_for(folder, pattern, driver)
        kill(driver.pid, signal.SIGKILL)
        assert driver.wait() == -signal.SIGKILL
        kept += folder.records()
    folder.snakemake()
    assert folder.summary() == undisturbed_summary(tmp_path / "undisturbed", settings)
    assert kept
    assert all(record in folder.records() for record in kept)


KILL_AFTER_PREPARING = """
import os, signal
def replace(source, target, replace=os.replace):
    replace(source, target)
    if str(target).startswith("data/prepared/"):
        os.killpg(0, signal.SIGKILL)
os.replace = replace
"""


def test_a_kill_just_after_a_prepared_file_appears_loses_no_job(tmp_path, patched_python):
    settings = settings_with(machines=MACHINES | {"split": {"count": 100}})
    killed = Folder(tmp_path, settings, **patched_python(KILL_AFTER_PREPARING))
    assert killed.start("snakemake", "runs", "--cores", "1").wait() == -signal.SIGKILL
    assert len(list(tmp_path.glob("data/prepared/*.npz"))) == 1
    assert len(list(tmp_path.glob(".snakemake/incomplete/*"))) == 1

    assert len(Folder(tmp_path).snakemake()) == 4
    assert not list(tmp_path.glob(".snakemake/incomplete/*"))


def test_a_second_driver_is_refused_and_an_edit_gets_a_notice(tmp_path):
    folder = Folder(tmp_path, settings_with(machines=MACHINES))
    first = folder.start("snakemake", "runs", "--cores", "1")
    wait_for(folder, ".marginlab/tasks/launch.json", first)
    os.killpg(first.pid, signal.SIGSTOP)
    try:
        assert folder.snakemake(fails=True) == []
        folder.set(settings_with(machines=MACHINES | {"repeats": 3}))
    finally:
        os.killpg(first.pid, signal.SIGCONT)
    assert "a study is already running" in folder.output
    output = first.communicate()[0]
    assert first.returncode == 0, output
    assert "params.yaml changed while the study ran" in output
    assert len(folder.records()) == 4


OWN_CLASSIFIER = """
from pathlib import Path
from sklearn.dummy import DummyClassifier

class Mine(DummyClassifier):
    def fit(self, X, y):
        if {condition}:
            raise RuntimeError("no such layer")
        return super().fit(X, y)
"""


def test_own_code_is_tried_before_any_training_and_a_later_failure_spares_the_rest(tmp_path):
    (tmp_path / "mine.py").write_text(OWN_CLASSIFIER.format(condition=True))
    methods = [{"method": "mine:Mine", "name": "mine"}, "amm", "gamm"]
    folder = Folder(tmp_path, settings_with(machines=MACHINES | {"methods": methods}))
    assert folder.snakemake(fails=True) == []
    assert "no such layer" in folder.output

    once_checked = "any(Path('results/jobs').glob('own-code*'))"
    (tmp_path / "mine.py").write_text(OWN_CLASSIFIER.format(condition=once_checked))
    assert len(folder.snakemake(fails=True)) == 4
    assert "no such layer" in folder.output
    assert "4 of 6 runs are finished and kept" in folder.output


def test_an_own_metric_is_tried_before_any_job(tmp_path):
    (tmp_path / "mine.py").write_text("def cost(y_true, scores):\n    return scores[:, 7].sum()\n")
    folder = Folder(tmp_path, settings_with(machines=MACHINES | {"metrics": ["mine:cost"]}))
    folder.snakemake(fails=True)
    assert "mine.py, line 2" in folder.output
    assert not (tmp_path / "data").exists()


def test_a_full_disk_is_named_and_loses_nothing(tmp_path):
    folder = Folder(tmp_path, settings_with(machines=MACHINES | {"repeats": 6}))
    results = tmp_path / "results"
    results.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=24k", "tmpfs", results], capture_output=True
    ).returncode:
        pytest.skip("needs the right to mount a small file system")
    try:
        kept = folder.snakemake(fails=True)
        assert 0 < len(kept) < 12
        assert "cannot write results/runs/" in folder.output
        assert "No space left on device" in folder.output
        assert "Traceback" not in folder.output
        assert not list(results.rglob("*.partial"))
        subprocess.run(["mount", "-o", "remount,size=1m", results], check=True)
        assert len(folder.snakemake()) == 12 - len(kept)
    finally:
        subprocess.run(["umount", results], check=True)


def test_a_misspelt_key_stops_before_any_job(tmp_path):
    folder = Folder(tmp_path, settings_with(machines=MACHINES | {"repaets": 2}))
    folder.snakemake(fails=True)
    assert "unknown key 'repaets'. The nearest valid one is 'repeats'." in folder.output
    assert "Traceback" not in folder.output
    assert not (tmp_path / "data").exists()
