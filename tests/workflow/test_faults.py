import os
import signal
import subprocess
import time
from base64 import urlsafe_b64encode

import pytest

from tests.support import MACHINES, NETS, Folder, settings_with

SWEPT = MACHINES | {"sweep": {"pattern": ["2x2", "3x3"]}}


def wait_for(folder, pattern, process):
    while not any(folder.path.glob(pattern)):
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.005)


def test_the_same_command_finishes_after_kill_9(tmp_path):
    # Two jobs of nets, so that one is still to start at the last moment below.
    settings = settings_with(machines=SWEPT, nets=NETS | {"nets": NETS["nets"] | {"stack": 2}})
    undisturbed = Folder(tmp_path / "undisturbed", settings)
    undisturbed.snakemake()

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
        driver = folder.start("snakemake", "reports/s/summary.csv", "--cores", "1")
        wait_for(folder, pattern, driver)
        kill(driver.pid, signal.SIGKILL)
        assert driver.wait() == -signal.SIGKILL
        kept += folder.records()
    folder.snakemake()
    assert folder.summary() == undisturbed.summary()
    assert kept
    assert all(record in folder.records() for record in kept)


def test_a_data_file_that_was_cut_off_is_made_again_and_trained_on(tmp_path):
    folder = Folder(tmp_path, settings_with(machines=MACHINES | {"split": {"count": 100}}))
    folder.snakemake(target="data")
    # What Snakemake's own notes say after a kill just as the file appeared.
    (prepared,) = (str(file.relative_to(tmp_path)) for file in tmp_path.glob("data/prepared/*"))
    (tmp_path / ".snakemake/incomplete" / urlsafe_b64encode(prepared.encode()).decode()).write_text("{}")
    assert len(folder.snakemake()) == 4
    assert not list(tmp_path.glob(".snakemake/incomplete/*"))


def test_a_second_driver_is_refused(tmp_path):
    folder = Folder(tmp_path, settings_with(machines=MACHINES))
    first = folder.start("snakemake", "runs", "--cores", "1")
    wait_for(folder, ".marginlab/tasks/launch.json", first)
    os.killpg(first.pid, signal.SIGSTOP)
    try:
        assert folder.snakemake(fails=True) == []
    finally:
        os.killpg(first.pid, signal.SIGCONT)
    assert "a study is already running" in folder.output
    output = first.communicate()[0]
    assert first.returncode == 0, output
    assert len(folder.records()) == 4


def test_a_failing_job_names_its_cause_and_spares_the_others(tmp_path):
    (tmp_path / "mine.py").write_text("def net(*args, **kwargs):\n    raise RuntimeError('no such layer')\n")
    folder = Folder(tmp_path, settings_with(nets=NETS | {"nets": {"network": "mine:net"}}, machines=MACHINES))
    assert len(folder.snakemake(fails=True)) == 4
    assert "no such layer" in folder.output
    assert "4 of 8 runs are finished and kept" in folder.output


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
