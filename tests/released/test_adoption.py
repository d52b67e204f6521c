"""What release 0.1.0 stored is used without training, and is left as it was."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from marginlab import methods
from marginlab._files import json_digest
from marginlab.datasets.dataset import load_dataset, save_dataset
from marginlab.study import paths
from marginlab.study.planning.planner import make_plan
from marginlab.study.settings.params_file import load_settings
from marginlab.study.store import release_0_1
from marginlab.study.store.records import stored_records, write_record
from marginlab.study.store.states import run_states
from tests.support import Folder, marginlab, read_csv, unpack_released_study

RUNS = 19


def current_plan():
    return make_plan(load_settings(paths.SETTINGS))


def states():
    return run_states(current_plan())


def stored_files(folder=Path()):
    return {file: file.read_bytes() for file in folder.glob("results/runs/*/*")}


def numbers(summary):
    keys = ("experiment", "dataset", "method", "setting", "metric", "mean", "std", "n")
    return [[row[key] for key in keys] for row in read_csv(summary)]


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """With its own data read once, which takes a process."""
    folder = tmp_path_factory.mktemp("released")
    unpack_released_study(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        current_plan()
    return folder


@pytest.fixture
def old(unpacked, here):
    shutil.copytree(unpacked, here, dirs_exist_ok=True)
    return here


@pytest.mark.slow
def test_its_folder_runs_with_nothing_trained_and_the_same_numbers(tmp_path):
    unpack_released_study(tmp_path)
    before, summary = stored_files(tmp_path), numbers(tmp_path / "reports/own/summary.csv")
    folder = Folder(tmp_path)
    written = folder.run("snakemake", "--cores", "2")
    assert len(written) == RUNS and all("adopted_from" in record for record in written)
    assert (tmp_path / "reports/own/index.html").exists()
    assert numbers(tmp_path / "reports/own/summary.csv") == summary
    assert before.items() <= stored_files(tmp_path).items()


def test_runs_are_adopted_once_and_an_own_network_with_a_notice(old):
    first = states()
    assert len(first.finished) == RUNS
    assert first.notices[0].startswith(f"Adopted {RUNS} runs")
    assert [notice.split(" is taken")[0] for notice in first.notices[1:]] == ["For 2 of them, mine:network"]
    again = states()
    assert (again.finished, again.notices) == (first.finished, [])


def test_own_data_whose_prepared_file_is_gone_is_adopted_with_a_notice(old):
    shutil.rmtree(paths.PREPARED)
    found = states()
    assert len(found.finished) == RUNS
    assert any("For 12 of them, the data prepared from table.csv is gone" in line for line in found.notices)


def test_own_data_that_reads_differently_now_is_trained_again_and_all_say_why(old):
    (file,) = paths.PREPARED.glob("own_*.npz")
    dataset = load_dataset(file)
    save_dataset(replace(dataset, train=replace(dataset.train, X=dataset.train.X + 1)), file)
    assert len(states().finished) == RUNS - 12
    reason = "12 runs, since this release reads other values from your data"
    assert reason in marginlab("plan").output
    assert reason in marginlab("prune", "--delete").output
    assert file.exists() and len(list(paths.RUNS.glob("own_*"))) == 12


def test_a_network_edited_after_adoption_is_not_adopted_again(old):
    states()
    Path("mine.py").write_text(Path("mine.py").read_text().replace("Tanh", "ReLU"))
    found = states()
    assert len(found.finished) == RUNS - 2
    assert found.notices == ["To be trained again: 2 runs, since your code in mine has changed."]


def test_a_raised_version_stops_only_its_own_adoption(old, monkeypatch):
    monkeypatch.setattr(type(methods.get("amm")), "version", 2)
    found = states()
    assert len(found.finished) == RUNS - 2
    assert "To be trained again: 2 runs, since amm is now at version 2, and was at 1." in found.notices


def test_a_run_that_is_deleted_or_forgotten_is_not_adopted_again(old):
    deleted, forgotten, *_ = (name for name in states().finished if "_amm_" in name)
    shutil.rmtree(paths.RUNS / deleted)
    assert marginlab("forget", forgotten).exit_code == 0
    assert current_plan().runs.keys() - states().finished.keys() == {deleted, forgotten}


def test_prune_spares_runs_that_no_plan_has_asked_for_yet(old):
    whole = paths.SETTINGS.read_text()
    paths.SETTINGS.write_text(whole[: whole.index("      table:")] + whole[whole.index("      board:") :])
    assert "Keeping 12 other runs" in marginlab("prune", "--delete").output
    paths.SETTINGS.write_text(whole)
    found = states()
    assert len(found.finished) == RUNS and not any("is gone" in notice for notice in found.notices)
    marginlab("prune", "--delete")
    assert {json.loads(file.read_text())["format"] for file in paths.RUNS.glob("*/record.json")} == {2}
    assert len(states().finished) == RUNS


@pytest.mark.parametrize(
    ("study", "released", "now"),
    [("paper", "6450d42b74adaa9e", "1e750ec04169aec5"), ("beyond", "14fa69fcfb52f837", "a8d0e4d166af22ab")],
)
def test_the_ids_of_its_studies_stay_as_they_are(here, study, released, now):
    """A failure means that stored runs would be orphaned. Give a new option a neutral value."""
    plan = make_plan(load_settings(Path(__file__).with_name("params-0.1.0.yaml"), {"study": study}))
    old_ids = {}
    # Release 0.2.0 computed these digests. mnist8m is left out, since it now has other test rows.
    runs = [run for run in plan.runs.values() if not run.data.startswith("mnist8m")]
    for run in sorted(runs, key=lambda run: bool(run.net)):
        old_ids[run.id] = release_0_1.old_run_id(plan, run, old_ids.get(run.net))
    assert json_digest(sorted(old_ids.values()))[:16] == released
    assert json_digest(sorted(old_ids))[:16] == now


@pytest.mark.parametrize("command", [("prune", "--delete"), ("forget", "--without-scores")])
def test_runs_of_an_earlier_network_never_pass_for_those_of_the_last(old, command):
    plan, earlier = current_plan(), "0" * 16
    for run in (run for run in plan.runs.values() if run.own_code):
        last = next(
            each for each in stored_records().values() if each["settings"].get("network") == "mine:network"
        )
        changes = {"id": release_0_1.old_run_id(plan, run, code=earlier), "code": earlier}
        changes["context"] = last["context"] | {"finished": 0}
        write_record({key: value for key, value in last.items() if key != "sha256"} | changes)
    assert len(states().finished) == RUNS
    assert marginlab(*command).exit_code == 0
    Path("mine.py").write_text(Path("mine.py").read_text().replace("Tanh", "ReLU"))
    assert not any(record["own_code"] for record in states().finished.values())
