"""What release 0.1.0 stored is used without training, and is left as it was."""

import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from marginlab import methods
from marginlab._files import json_digest
from marginlab.datasets.dataset import load_dataset, save_dataset
from marginlab.study import paths
from marginlab.study.planning import mends
from marginlab.study.planning.planner import make_plan
from marginlab.study.settings.params_file import load_settings
from marginlab.study.store import release_0_1
from marginlab.study.store.records import stored_records
from marginlab.study.store.states import run_states
from tests.support import Folder, marginlab, read_csv, unpack_released_study, write_settings

# The archives hold 31 runs. Those of an own network, and on a fraction of a table with text, cannot be
# adopted.
RUNS = 17


def current_plan():
    return make_plan(load_settings(paths.SETTINGS))


def states():
    return run_states(current_plan())


def stored_files(folder=Path()):
    return {file: file.read_bytes() for file in folder.glob("results/runs/*/*")}


def numbers(summary):
    keys = ("experiment", "dataset", "method", "setting", "metric", "mean", "std", "n")
    return [[row[key] for key in keys] for row in read_csv(summary)]


def unpack_both(folder):
    """One study of the two archives' experiments."""
    unpack_released_study(folder)
    settings = yaml.safe_load((folder / "params.yaml").read_text())
    with zipfile.ZipFile(Path(__file__).with_name("numbers-0.1.0.zip")) as archive:
        archive.extractall(folder)
    settings["datasets"]["numbers"] = {"path": "numbers.csv"}
    experiments = settings["studies"]["own"]["experiments"]
    experiments["numbers"] = json.loads(json.dumps(experiments["table"])) | {"datasets": ["numbers"]}
    write_settings(settings, folder / "params.yaml")


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """With its own data read once."""
    folder = tmp_path_factory.mktemp("released")
    unpack_both(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        current_plan()
    return folder


@pytest.fixture
def old(unpacked, here):
    shutil.copytree(unpacked, here, dirs_exist_ok=True)
    return here


@pytest.mark.slow
def test_its_folder_runs_and_keeps_the_numbers_that_were_right(tmp_path):
    unpack_released_study(tmp_path)
    before, summary = stored_files(tmp_path), numbers(tmp_path / "reports/own/summary.csv")
    written = Folder(tmp_path).run("snakemake", "--cores", "2")
    assert len(written) == 19 and (tmp_path / "reports/own/index.html").exists()
    assert all(("adopted_from" in record) == record["data"].startswith("checkerboard") for record in written)
    now = numbers(tmp_path / "reports/own/summary.csv")
    assert [row for row in now if row[0] != "table"] == [row for row in summary if row[0] != "table"]
    assert before.items() <= stored_files(tmp_path).items()


def test_runs_are_adopted_once_and_only_if_they_can_be_checked(old):
    first = states()
    assert len(first.finished) == RUNS and not any(record["own_code"] for record in first.finished.values())
    adopted, encoding, network = first.notices
    assert adopted.startswith(f"Adopted {RUNS} runs")
    assert "12 runs, since each run now learns gaps and categories from its own" in encoding
    assert "2 runs, since release 0.1.0 did not note which version of your network" in network
    again = states()
    assert (again.finished, again.notices) == (first.finished, first.notices[1:])
    for record in again.finished.values():
        assert record["metrics"] == stored_records()[record["adopted_from"]]["metrics"]


def test_own_data_whose_prepared_file_is_gone_is_trained_again(old):
    shutil.rmtree(paths.PREPARED)
    found = states()
    assert len(found.finished) == RUNS - 10
    assert any(
        "10 runs, since the data that release 0.1.0 prepared is gone" in line for line in found.notices
    )


def test_own_data_that_reads_differently_now_is_trained_again_and_all_say_why(old):
    (file,) = (
        each for each in paths.PREPARED.glob("own_*.npz") if load_dataset(each).train.X.shape == (90, 3)
    )
    dataset = load_dataset(file)
    save_dataset(replace(dataset, train=replace(dataset.train, X=dataset.train.X + 1)), file)
    assert len(states().finished) == RUNS - 10
    reason = "10 runs, since this release reads other values from your data"
    assert reason in marginlab("plan").output
    assert reason in marginlab("prune", "--delete").output
    assert file.exists() and len(list(paths.RUNS.glob("own_*"))) == 24


def test_a_raised_version_stops_only_its_own_adoption(old, monkeypatch):
    monkeypatch.setattr(type(methods.get("amm")), "version", 2)
    found = states()
    assert len(found.finished) == RUNS - 2
    assert "To be trained again: 2 runs, since amm is now at version 2, and was at 1." in found.notices


def test_a_run_that_a_mend_could_have_changed_is_not_adopted(old, monkeypatch):
    mend = mends.Mend("amm was mended", lambda method, _: method == "amm")
    monkeypatch.setitem(mends.MENDS, "amm", mend)
    found = states()
    assert len(found.finished) == RUNS - 2
    assert "To be trained again: 2 runs, since amm was mended." in found.notices


def test_a_run_that_is_deleted_or_forgotten_is_not_adopted_again(old):
    deleted, forgotten, *_ = (name for name in states().finished if "_amm_" in name)
    shutil.rmtree(paths.RUNS / deleted)
    assert marginlab("forget", forgotten).exit_code == 0
    left = states().finished
    assert len(left) == RUNS - 2 and not {deleted, forgotten} & left.keys()


def test_prune_spares_runs_that_no_plan_has_asked_for_yet(old):
    whole = paths.SETTINGS.read_text()
    paths.SETTINGS.write_text(whole[: whole.index("      numbers:")])
    assert "Keeping 24 other runs" in marginlab("prune", "--delete").output
    paths.SETTINGS.write_text(whole)
    found = states()
    assert len(found.finished) == RUNS and not any("is gone" in notice for notice in found.notices)
    marginlab("prune", "--delete")
    assert [record["format"] for record in stored_records().values()].count(1) == 14
    assert len(states().finished) == RUNS


@pytest.mark.parametrize(
    ("study", "released", "now", "on_weights_data"),
    [
        ("paper", "6450d42b74adaa9e", "56861beda52011a4", "c3d1eee2fb3a5fe7"),
        ("beyond", "14fa69fcfb52f837", "a8d0e4d166af22ab", None),
    ],
)
def test_the_ids_of_its_studies_stay_as_they_are(here, study, released, now, on_weights_data):
    """A failure means that stored runs would be orphaned. Give a new option a neutral value."""
    plan = make_plan(load_settings(Path(__file__).with_name("params-0.1.0.yaml"), {"study": study}))
    old_ids = {}
    # Release 0.2.0 computed these digests. mnist8m is left out, since it now has other test rows.
    runs = [run for run in plan.runs.values() if not run.data.startswith("mnist8m")]
    for run in sorted(runs, key=lambda run: bool(run.net)):
        old_ids[run.id] = release_0_1.old_run_id(plan, run, old_ids.get(run.net))
    assert json_digest(sorted(old_ids.values()))[:16] == released
    # The weights generator is at version 2. Every other run has the id that release 0.3.0 gave it.
    weights = {run.id for run in runs if run.data.startswith("weights")}
    assert json_digest(sorted(old_ids.keys() - weights))[:16] == now
    assert (json_digest(sorted(weights))[:16] if weights else None) == on_weights_data
