"""Whatever a user's code reads decides whether its runs still count, and no export names its folder."""

import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from marginlab.study.store import file_watcher
from marginlab.study.store.states import run_states
from tests.support import MACHINES, marginlab, plan_of, run_here, settings_with

MAKE = """
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from sklearn.neighbors import KNeighborsClassifier
import helper

def make():
    return KNeighborsClassifier(int({}))
"""
HELPER = """
from functools import cache
from pathlib import Path

AT_IMPORT = Path("../settings/first.txt").read_text()

@cache
def once():
    return Path("../settings/k.txt").read_text()
"""


@pytest.fixture
def study(here, monkeypatch):
    for name in ("study", "settings"):
        (here / "private" / name).mkdir(parents=True)
    monkeypatch.chdir(here / "private/study")
    for name in ("first", "k"):
        Path(f"../settings/{name}.txt").write_text("3")
    Path("helper.py").write_text(HELPER)

    def train(**modules):
        for name, reading in modules.items():
            Path(f"{name}.py").write_text(MAKE.format(reading))
        methods = [f"{name}:make" for name in modules]
        run_here(plan := plan_of(settings_with(e=MACHINES | {"methods": methods, "repeats": 1})))
        assert not run_states(plan).why_again
        return plan

    return train


def stale_after_changing(name, plan):
    Path(name).write_text("5")
    return [plan.runs[run].method for run in run_states(plan).why_again]


@pytest.mark.parametrize(
    "reading",
    [
        'ThreadPoolExecutor().submit(Path("../settings/k.txt").read_text).result()',
        'open("../settings/k.txt", "r+").read()',
    ],
)
def test_a_file_counts_however_it_is_read(study, reading):
    assert stale_after_changing("../settings/k.txt", study(mine=reading)) == ["mine:make"]


@pytest.mark.parametrize("name", ["first", "k"])
def test_a_file_that_a_helper_reads_only_once_counts_for_every_run(study, name):
    plan = study(one="helper.once()", two="helper.once()")
    assert stale_after_changing(f"../settings/{name}.txt", plan) == ["one:make", "two:make"]


def test_a_study_may_lie_in_a_folder_of_the_systems(study, here, monkeypatch):
    monkeypatch.setattr(file_watcher, "_SYSTEM", (*file_watcher._SYSTEM, str(here)))
    assert stale_after_changing("../settings/k.txt", study(mine="helper.once()")) == ["mine:make"]


def test_an_absent_file_counts_and_a_written_one_does_not(study):
    reading = '__import__("configparser").ConfigParser().read("a.ini") or Path("log.txt").write_text("x")'
    plan = study(mine=f'({reading}) + len(Path("log.txt").read_text())')
    assert stale_after_changing("log.txt", plan) == []
    assert stale_after_changing("a.ini", plan) == ["mine:make"]


def test_a_copy_of_the_project_depends_on_its_own_files(study, here, monkeypatch):
    plan = study(mine="helper.once()")
    sys.path.remove(str(Path.cwd()))
    monkeypatch.chdir(shutil.copytree(here / "private", here / "copy") / "study")
    assert stale_after_changing(here / "private/settings/k.txt", plan) == []
    assert stale_after_changing("../settings/k.txt", plan) == ["mine:make"]


def test_an_export_names_no_local_folder_and_its_runs_count(study, here, monkeypatch):
    study(mine=f"Path({str(here / 'private/settings/k.txt')!r}).read_text()")
    table = here / "private/settings/my table.csv"
    table.write_text("id,x,label\n" + "".join(f"{n},{n % 7 / 3},{'ab'[n % 2]}\n" for n in range(60)))
    entry = {"method": "mine:make", "depends_on": str(here / "private/settings/first.txt")}
    settings = settings_with({"board": {"path": str(table)}}, e=MACHINES | {"methods": [entry]})
    run_here(plan := plan_of(settings))
    assert str(table) in str(run_states(plan).finished)
    assert marginlab("export", here / "runs.zip").exit_code == 0
    with zipfile.ZipFile(here / "runs.zip") as archive:
        text = b"".join(map(archive.read, ("export.json", "records.jsonl"))).decode()
    assert "k.txt" in text and not [word for word in ("private", "settings/", here.name) if word in text]
    shutil.rmtree("results")
    shutil.rmtree(".marginlab/spare-runs", ignore_errors=True)
    assert marginlab("import", here / "runs.zip").exit_code == 0
    assert len(run_states(plan).finished) == 2
