"""A user's losses and penalties, and the settings of real networks, in studies and under `fit`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import marginlab
from marginlab import methods
from marginlab._errors import InputError
from marginlab.datasets.dataset import Part
from marginlab.methods.nets import _stacks
from marginlab.methods.work import Fit, Work
from marginlab.models.choice import Choice
from marginlab.study.running.runs import check_own_code
from marginlab.study.store.scores import read_scores
from marginlab.study.store.states import run_states
from tests.nn.support import table
from tests.support import NETS, ROOT, plan_of, run_here, settings_with, write_settings

MLP = {"network": "mlp", "network_args": {"hidden": [16]}, "epochs": 4, "learning_rate": 0.02}
LOSSES = """import torch.nn.functional as F

def entropy(scores, targets, sign=1):
    return sign * F.cross_entropy(scores, targets)
"""
PENALTIES = """
def shrink(scores, targets, features, weight, strength, power=2):
    return strength * weight.abs().pow(power).sum()
"""
ENTROPY = {"method": "net", "nets": {"loss": "my_losses:entropy"}}
SHRINK = {"method": "ce", "nets": {"penalty": "my_penalties:shrink", "penalty_args": {"strength": 0.01}}}


@pytest.fixture(autouse=True)
def own_modules(here, monkeypatch):
    (here / "my_losses.py").write_text(LOSSES)
    (here / "my_penalties.py").write_text(PENALTIES)
    monkeypatch.syspath_prepend(here)
    yield
    for name in ("my_losses", "my_penalties"):
        sys.modules.pop(name, None)


def plan_with(*entries, **changes):
    return plan_of(settings_with(e=NETS | {"methods": entries, "nets": MLP, "repeats": 1} | changes))


def with_nets(entry, **settings):
    return entry | {"nets": entry["nets"] | settings}


def run_ids(plan):
    return {(cell.method, cell.setting): cell.runs[0] for cell in plan.experiments[0].cells}


def records(plan):
    run_here(plan)
    finished = run_states(plan).finished
    return {name: finished[run] for (name, _), run in run_ids(plan).items()}


def test_built_in_terms_written_again_give_the_built_in_results_under_their_own_names():
    own = with_nets(ENTROPY, logits=True) | {"method": "net+lm+do"}
    found = records(plan_with("ce+lm+do", own, "ce+lm-0.01/0", SHRINK, ENTROPY))
    assert list(found) == ["ce+lm-0.001+do", "entropy+lm-0.001+do", "ce+lm-0.01/0", "ce+shrink", "entropy"]
    scores = [read_scores(record) for record in found.values()]
    for built_in, again in (scores[:2], scores[2:4]):
        np.testing.assert_allclose(again.scores, built_in.scores, atol=2e-3)
    assert [each.kind for each in scores] == ["logits"] * 4 + ["margins"]


def test_a_net_with_a_built_in_loss_shares_that_methods_runs():
    named = run_ids(plan_with("ce+do", "mh+do"))
    swept = run_ids(plan_with("net+do", sweep={"nets.loss": ["ce", "mh"]}))
    assert list(swept.values()) == list(named.values())


def test_settings_that_a_net_does_not_read_leave_its_id_alone():
    unread = {"loss": "my_losses:entropy", "loss_args": {"sign": 2}, "logits": True, "momentum": 0.5}
    unread |= {"penalty_args": {"strength": 1}, "augmentation": "flip-crop"}
    assert run_ids(plan_with("ce", nets=MLP | unread)) == run_ids(plan_with("ce"))


def test_an_edit_renames_only_the_runs_that_use_its_module_and_a_comment_none(here):
    plan = plan_with("ce", ENTROPY, SHRINK)
    assert len(plan.tasks) == 3
    before = run_ids(plan)
    (here / "my_losses.py").write_text("# A remark.\n" + LOSSES)
    assert run_ids(plan_with("ce", ENTROPY, SHRINK)) == before
    (here / "my_losses.py").write_text(LOSSES.replace("sign=1", "sign=2"))
    after = run_ids(plan_with("ce", ENTROPY, SHRINK))
    assert [name for name, _ in before if before[name, ""] != after[name, ""]] == ["entropy"]


def test_a_swept_argument_reaches_only_the_nets_with_that_penalty():
    plan = plan_with("ce", SHRINK, sweep={"nets.penalty_args.strength": [0.1, 1]})
    arguments = [plan.runs[run].settings["penalty_args"] for run in run_ids(plan).values()]
    assert arguments == [{}, {"strength": 0.1}, {}, {"strength": 1}]
    assert len(plan.runs) == 3


def test_arguments_are_tuned_and_keep_the_others():
    tune = {"loss_args.sign": [-1, 1], "penalty_args": {"strength": [50, 1e-4]}}
    entry = with_nets(ENTROPY, penalty="my_penalties:shrink", penalty_args={"power": 1}, tune=tune)
    ((name, record),) = records(plan_with(entry)).items()
    assert name == "entropy+shrink (tuned)"
    assert record["chosen"] == {"loss_args": {"sign": 1}, "penalty_args": {"power": 1, "strength": 1e-4}}
    assert len(record["details"]["validation"]) == 4


def test_a_fault_in_any_candidate_is_found_before_training(here):
    sound = plan_with(SHRINK)
    run_here(sound)
    check_own_code(sound.pending_tasks(()).values())
    faulty = plan_with(with_nets(SHRINK, tune={"penalty_args": {"power": [2, "two"]}}))
    with pytest.raises(InputError, match=r"my_penalties:shrink failed \(.*my_penalties\.py, line 3\)"):
        check_own_code(faulty.pending_tasks(()).values())


@pytest.fixture
def calls(monkeypatch):
    """The arguments of each call of train_stack."""
    seen, train_stack = [], _stacks.train_stack
    monkeypatch.setattr(_stacks, "train_stack", lambda *a, **k: seen.append(a) or train_stack(*a, **k))
    return seen


def auto(method, given):
    return Choice(given=given).settings(method, pixels=False)


@pytest.mark.parametrize("search", [{}, {"folds": 3}], ids=["one share", "folds"])
def test_neither_tuning_nor_a_validation_curve_splits_a_group(calls, search):
    method, groups = methods.get("ce+lm"), np.arange(72) // 5
    train = Part(*table()[:2], groups)
    settings = auto(method, {"validation_share": 0.3, "epochs": 1} | search)
    fits, work = [Fit(settings, 0, np.arange(10, 72))], Work(train, threads=1)
    (trained,) = method.train(fits, method.tune(fits, work), work)
    *trials, final = (member for _, members, *_ in calls for member in members)
    assert len(trials) == 3 * search.get("folds", 1)
    for kept, held in [
        *((each.rows, each.test_rows) for each in trials),
        (final.rows, final.validation_rows),
    ]:
        assert sorted([*kept, *held]) == list(range(10, 72))
        assert not set(groups[kept]) & set(groups[held])
    assert len(trained.curves["validation_accuracy"]) == 1


def test_balanced_nets_are_tuned_by_balanced_accuracy():
    # With equal inputs a net gives one answer, which is right for one of the two classes.
    method, train = methods.get("ce+lm"), Part(np.zeros((50, 2), np.float32), np.arange(50) // 40)
    settings = auto(method, {"epochs": 1}) | {"balanced": True}
    (tuning,) = method.tune([Fit(settings, 0)], Work(train, threads=1))
    assert tuning.details["validation"] == [50] * 3


@pytest.mark.slow
def test_the_settings_of_real_networks_reach_the_training(calls):
    real = {"optimizer": "sgd", "momentum": 0.5, "augmentation": "flip-crop", "image_size": 8}
    real |= {"mean": [0.1], "std": [0.3], "validation_share": 0.2, "precision": "bf16"}
    plan = plan_with("ce+aug", datasets=["mnist-5k"], split={"count": 50}, nets=MLP | real, balanced=True)
    (record,) = records(plan).values()
    ((recipe, (member,), *_),) = calls
    assert {key: getattr(recipe, key) for key in real} == real
    assert member.balanced
    assert len(record["curves"]["validation_accuracy"]) == 4


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (ENTROPY | {"method": "ce+lm"}, r"has its loss in its name.*'net\+lm'"),
        (with_nets(ENTROPY, loss="hinge"), "unknown loss 'hinge'.*module:function"),
        (with_nets(ENTROPY, loss="absent:f"), "cannot find the module 'absent'"),
        (with_nets(SHRINK, penalty="score-norm"), "unknown penalty.*'score_norm'"),
        (with_nets(SHRINK, image_size=32), "image_size scales images"),
        (with_nets(SHRINK, std=[1, 0]), r"nets\.std: must be greater than 0, not \[1, 0\]"),
        (with_nets(SHRINK, mean="low"), r"nets\.mean: must be a valid number"),
        (with_nets(SHRINK, tune={"penalty_args": {key: list(range(99)) for key in "abcde"}}), "the limit is"),
    ],
)
def test_mistakes_are_named(entry, message):
    with pytest.raises(InputError, match=message):
        plan_with(entry)


def test_fit_trains_with_own_terms_and_its_model_opens_without_them(here):
    X, y, X_test, y_test = table()
    method, train = methods.get("net+do"), Part(X, y)
    settings = auto(method, ENTROPY["nets"] | SHRINK["nets"] | {"epochs": 20})
    fits, work = [Fit(settings, 0)], Work(train, threads=1)
    (trained,) = method.train(fits, method.tune(fits, work), work)
    assert method.describe(settings, {}) == "entropy+do+shrink"
    trained.classifier.save(here / "model")
    (here / "my_losses.py").unlink()
    del sys.modules["my_losses"]
    assert np.mean(method.load(here / "model").decide(X_test)[1] == y_test) > 0.8


def test_what_is_set_for_fit_wins_over_its_own_choices():
    method = methods.get("ce+lm")
    chosen = auto(method, {})
    assert (chosen["alpha"], chosen["epochs"], chosen["decay_every"]) == (None, "auto", "auto")
    asked = {"alpha": 0.5, "epochs": 7, "decay_every": 3}
    assert auto(method, asked).items() >= asked.items()
    tuned = auto(method, {"tune": {"weight_decay": [0, 1]}, "folds": 2})
    assert (len(tuned["candidates"]), tuned["folds"], chosen["folds"]) == (6, 2, "auto")


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("ce", ENTROPY["nets"], "use the method 'net'"),
        ("net", {"loss_args": {"sign": 1}}, "only a loss of your own takes arguments"),
        ("net", {"penalty_args": {"strength": 1}}, "but no penalty"),
        ("net", {"loss": "my_losses.entropy"}, "unknown loss"),
    ],
)
def test_fit_refuses_what_it_would_not_read(name, settings, message):
    with pytest.raises(InputError, match=message):
        list(Choice(given=settings).idle(methods.get(name)))


NEW_PENALTY = """
@dataclass(frozen=True)
class Offset(Penalty):
    target: float = 0.0

    def measure(self, batch):
        return (batch.weight - self.target).square().sum((1, 2))
"""
NEW_NETWORK = """
from torch import nn
from ._base import Network

class Tiny(Network):
    def __init__(self, shape, classes, width=3):
        super().__init__()
        self.body, self.head = nn.Linear(shape[0], width), nn.Linear(width, classes)

    def forward(self, x, masks=()):
        z = self.body(x).tanh()
        return self.head(z), z
"""
STUDY = """
from marginlab.study import paths
from marginlab.study.planning.planner import make_plan
from marginlab.study.settings.params_file import load_settings
from tests.support import run_here
run_here(make_plan(load_settings(paths.SETTINGS)))
"""


@pytest.mark.slow
def test_a_built_in_penalty_or_network_is_one_class_and_one_line(here):
    nn = shutil.copytree(Path(marginlab.__file__).parent, here / "copy/marginlab") / "nn"
    with (nn / "_penalties.py").open("a") as penalties:
        penalties.write(NEW_PENALTY)
    (nn / "_networks/_tiny.py").write_text(NEW_NETWORK)
    catalogue = (nn / "catalogue.py").read_text(encoding="utf-8")
    catalogue = catalogue.replace("PENALTIES = {", 'PENALTIES = {\n"offset": "Offset",')
    catalogue = catalogue.replace("NETWORKS = {", 'NETWORKS = {\n"tiny": NetworkFacts("_tiny:Tiny"),')
    (nn / "catalogue.py").write_text(catalogue, encoding="utf-8")

    nets = {"network": "tiny", "network_args": {"width": 5}, "epochs": 20, "learning_rate": 0.05}
    nets |= {"penalty": "offset", "penalty_args": {"strength": 10, "target": 2}, "weight_decay": 0}
    write_settings(settings_with(e=NETS | {"methods": ["ce"], "repeats": 1, "nets": nets}))
    environment = os.environ | {"PYTHONPATH": f"{here / 'copy'}{os.pathsep}{ROOT}"}
    subprocess.run([sys.executable, "-c", STUDY], env=environment, check=True)
    (record,) = here.glob("results/runs/*/record.json")
    assert json.loads(record.read_text())["metrics"]["weight_norm2"] == pytest.approx(2 * 5 * 2**2, rel=0.02)
