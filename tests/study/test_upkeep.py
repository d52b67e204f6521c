"""Records, `marginlab verify` and `marginlab prune`."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from marginlab._errors import InputError
from marginlab.cli import app
from marginlab.nn import load_network, train_stack
from marginlab.study import paths
from marginlab.study.locks import lock_folder
from marginlab.study.store.records import read_record, survey, write_record
from tests.support import BOARD, MACHINES, NETS, plan_of, run_here, settings_with


def marginlab(*arguments):
    return CliRunner().invoke(app, arguments)


def rewrite(run_id, **changes):
    """A record that is whole, but says something else."""
    write_record({key: value for key, value in read_record(run_id).items() if key != "sha256"} | changes)


@pytest.fixture
def plan(here):
    plan = plan_of(settings_with(machines=MACHINES))
    run_here(plan)
    return plan


def test_a_record_of_format_1_opens(here):
    stored = Path(__file__).with_name("record-format-1.json")
    run_id = json.loads(stored.read_text())["id"]
    paths.record(run_id).parent.mkdir(parents=True)
    shutil.copy(stored, paths.record(run_id))
    assert read_record(run_id) == json.loads(stored.read_text())


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_text(""),
        lambda path: path.write_text("[]"),
        lambda path: path.write_bytes(b"\xff" * 10),
        lambda path: path.write_text(path.read_text().replace('"accuracy": ', '"accuracy": 1')),
        lambda path: path.with_name("regions.npz").unlink(),
        lambda path: path.with_name("regions.npz").write_bytes(b"PK"),
    ],
)
def test_damage_is_found(plan, damage):
    run_id = next(iter(plan.runs))
    damage(paths.record(run_id))
    assert list(survey(plan.runs).damaged) == [run_id]
    result = marginlab("verify", "--sample", "0")
    assert result.exit_code == 1
    assert f"{run_id}/record.json is damaged" in result.output


def test_a_later_format_is_refused_and_kept(plan):
    run_id = next(iter(plan.runs))
    rewrite(run_id, format=3)
    with pytest.raises(InputError, match="Upgrade marginlab"):
        survey(plan.runs)
    plan_of(settings_with(nets=NETS))
    marginlab("prune", "--delete")
    assert [path.name for path in paths.RUNS.iterdir()] == [run_id]


@pytest.mark.slow
def test_verify_replays_each_family_to_the_same_bits(here):
    lvq = {"datasets": ["board"], "methods": ["lvq"], "repeats": 1}
    nets = NETS | {"nets": NETS["nets"] | {"save_weights": True}}
    plan = plan_of(settings_with(machines=MACHINES, nets=nets, lvq=lvq))
    run_here(plan)
    net = next(run for run in plan.runs.values() if run.family == "nets")
    assert load_network(paths.record(net.id).with_name("weights.npz")).predict([[1.0, 1.0]]).shape == (1,)
    shutil.rmtree("data")
    result = marginlab("verify")
    assert result.exit_code == 0, result.output
    assert result.output.count("identical") == 3


@pytest.mark.parametrize(
    ("hardware", "change", "code"), [(None, 0.5, 1), ("abacus", 0.5, 0), ("abacus", -38, 1)]
)
def test_other_hardware_excuses_only_what_the_seeds_differ_by(plan, hardware, change, code):
    for run_id in plan.runs:
        record = read_record(run_id)
        context = record["context"] | ({"hardware": hardware} if hardware else {})
        rewrite(run_id, metrics={"accuracy": record["metrics"]["accuracy"] + change}, context=context)
    result = marginlab("verify")
    assert (result.exit_code, "DIFFERS" in result.output) == (code, True)
    assert ("hardware was abacus" in result.output) == bool(hardware)


def test_prune_lists_and_deletes_only_when_told(plan):
    settings = settings_with(machines=MACHINES | {"repeats": 1, "methods": ["amm"]})
    settings["studies"]["other"] = {"experiments": {"e": MACHINES | {"methods": ["gamm"]}}}
    plan_of(settings)
    unneeded = next(run.id for run in plan.runs.values() if (run.method, run.seed) == ("amm", 1))
    assert marginlab("prune").stdout.split() == [str(paths.RUNS / unneeded)]
    with lock_folder():
        assert "already running" in marginlab("prune", "--delete").output
    assert len(survey(plan.runs).finished) == 4
    marginlab("prune", "--delete")
    assert set(survey(plan.runs).finished) == set(plan.runs) - {unneeded}


def test_prune_spares_runs_that_it_cannot_judge(plan):
    first, *_ = plan.runs
    rewrite(first, origin=[{"file": "f", "sha256": "0", "status": "differs"}])
    datasets = {"board": BOARD, "gone": {"path": "gone.csv"}}
    plan_of(settings_with(nets=NETS))
    assert first not in marginlab("prune").stdout
    settings = settings_with(datasets, nets=NETS)
    settings["studies"]["other"] = {"experiments": {"e": MACHINES | {"datasets": ["board", "gone"]}}}
    plan_of(settings)
    assert "cannot be planned" in marginlab("prune", "--delete").output
    assert len(survey(plan.runs).finished) == 4


def test_an_interrupted_stack_resumes_from_its_checkpoint_to_the_same_bits(here, monkeypatch):
    plan = plan_of(settings_with(nets=NETS | {"nets": {"network": "mlp", "epochs": 4}}))
    run_here(plan)
    undisturbed = [(record["metrics"], record["curves"]) for record in survey(plan.runs).finished.values()]
    shutil.rmtree(paths.RUNS)
    seen = []

    def stop_once(epoch):
        seen.append(epoch)
        if seen == [1, 2]:
            raise KeyboardInterrupt

    monkeypatch.setattr(
        "marginlab.methods.nets._stacks.train_stack",
        lambda *data, **options: train_stack(
            *data, **options | {"checkpoint_seconds": 0, "on_epoch": stop_once}
        ),
    )
    with pytest.raises(KeyboardInterrupt):
        run_here(plan)
    run_here(plan)
    assert seen == [1, 2, 3, 4]
    assert [
        (record["metrics"], record["curves"]) for record in survey(plan.runs).finished.values()
    ] == undisturbed
