"""`marginlab train` and `marginlab status`."""

import os
import signal
import time
from contextlib import chdir

import pytest

from tests.support import MACHINES, Folder, marginlab, settings_with

pytestmark = pytest.mark.slow

# It behaves until it has been tried, and then does `what` in its first real training.
OWN = """
import os, pathlib, signal, time
from sklearn.dummy import DummyClassifier

class Mine(DummyClassifier):
    def fit(self, X, y):
        if not os.system("test -e results/jobs/own-code*") and not os.path.exists("pid"):
            pathlib.Path("pid.new").write_text(str(os.getpid()))
            os.rename("pid.new", "pid")
            {what}
        return super().fit(X, y)
"""


def folder_with(tmp_path, what):
    (tmp_path / "mine.py").write_text(OWN.format(what=what))
    methods = [{"method": "mine:Mine", "name": "mine"}, "amm", "gamm"]
    return Folder(tmp_path, settings_with(machines=MACHINES | {"methods": methods}))


def status(folder):
    with chdir(folder.path):
        result = marginlab("status")
    assert result.exit_code == 0, result.output
    return result.output


def test_a_killed_worker_costs_only_the_task_that_it_was_training(tmp_path):
    folder = folder_with(tmp_path, "os.kill(os.getpid(), signal.SIGKILL)")
    trained = folder.run("marginlab", "train", "--cores", "1", fails=True)
    assert sorted(record["method"] for record in trained) == ["amm", "amm", "gamm", "gamm"]
    assert "4 done, 0 running, 2 failed, 0 left" in status(folder)
    assert "mine, 2 runs: its process was ended by SIGKILL" in status(folder)
    assert len(folder.run("marginlab", "train")) == 2
    assert "6 done, 0 running, 0 failed, 0 left" in status(folder)
    assert folder.snakemake() == []


def test_a_worker_ends_with_its_driver_and_status_follows(tmp_path):
    folder = folder_with(tmp_path, "time.sleep(600)")
    with folder.start("marginlab", "train", "--cores", "1") as driver:
        while not (tmp_path / "pid").exists():
            assert driver.poll() is None, driver.communicate()[0]
            time.sleep(0.05)
        folder.run("marginlab", "status")
        os.kill(driver.pid, signal.SIGKILL)
        # The worker shares the driver's output, which closes only once both have ended.
        driver.communicate(timeout=300)
    assert "0 done, 2 running, 0 failed, 4 left" in folder.output and "board: mine" in folder.output
    assert "0 running, 0 failed, 6 left" in status(folder)


KILL_AT_THE_START = """
import os, signal, sys
if sys.orig_argv[-3:-2] == ["train"] and "marginlab.worker" in sys.orig_argv:
    for number in range({kills}):
        if not os.path.exists(f"killed-{{number}}"):
            os.mkdir(f"killed-{{number}}")
            os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize(("kills", "trained"), [(1, 8), (2, 4)])
def test_a_worker_that_is_killed_as_it_starts_costs_at_most_one_task(
    tmp_path, patched_python, kills, trained
):
    settings = settings_with(machines=MACHINES | {"sweep": {"count": [50, 100]}})
    folder = Folder(tmp_path, settings, **patched_python(KILL_AT_THE_START.format(kills=kills)))
    assert len(folder.run("marginlab", "train", "--cores", "1", fails=trained < 8)) == trained
    assert len(list(tmp_path.glob("killed-*"))) == kills


def test_the_lists_of_failures_name_the_fold(tmp_path):
    # Of 1,797 rows in four folds, only the first fold trains on 1,347.
    (tmp_path / "mine.py").write_text(
        "from sklearn.dummy import DummyClassifier\n"
        "class Mine(DummyClassifier):\n"
        "    def fit(self, X, y):\n"
        "        assert len(y) != 1_347, 'no such column'\n"
        "        return super().fit(X, y)\n"
    )
    experiment = {"datasets": ["digits"], "methods": ["mine:Mine"], "folds": 4, "repeats": 1}
    folder = Folder(tmp_path, settings_with(e=experiment))
    folder.run("marginlab", "train", fails=True)
    assert "fold 1" in folder.output.partition("these were not trained")[2]
    assert "fold 1" in status(folder).partition("Failed:")[2]
