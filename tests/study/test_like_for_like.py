"""In a study, own code is seeded, tuned and stopped as a careful script would do it."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML
from sklearn.metrics import balanced_accuracy_score

from marginlab import methods
from marginlab.datasets.dataset import Part
from marginlab.methods.selection import best_candidate, mean_scores
from marginlab.methods.work import Fit, Work
from marginlab.models.choice import Choice
from marginlab.report.analysis.results import load_results
from marginlab.report.rendering.setup_settings import method_settings
from marginlab.report.rendering.summary import write_summary
from marginlab.study.planning import planner
from marginlab.study.store.forget import forget
from marginlab.study.store.records import VALIDATION_SCORES
from marginlab.study.store.scores import read_scores
from marginlab.study.store.states import run_states
from tests.support import BOARD, MACHINES, NETS, ROOT, plan_of, run_here, settings_with

MINE = """
import random
import numpy as np, torch
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

OFFSET = np.random.rand()

def calibrated():
    return CalibratedClassifierCV(GaussianNB(), cv=StratifiedKFold(3, shuffle=True))

class Noisy(GaussianNB):
    def fit(self, X, y):
        return super().fit(X + random.random() + torch.rand(()).item() + OFFSET, y)

    def predict_proba(self, X):
        return super().predict_proba(X + np.random.rand())

class Terse:
    def __init__(self, random_seed=None):
        self.given = {} if random_seed is None else {"random_seed": random_seed}

    def get_params(self, deep=True):
        return dict(self.given)

    def set_params(self, **changes):
        self.given.update(changes)

    def fit(self, X, y):
        self.forest = ExtraTreesClassifier(3, max_depth=3, random_state=self.given.get("random_seed", 0))
        self.classes_ = self.forest.fit(X, y).classes_

    def predict_proba(self, X):
        return self.forest.predict_proba(X)

    def predict(self, X):
        return self.forest.predict(X)

def terse():
    return Terse()

class Same(torch.optim.AdamW):
    pass

def false_alarms(y_true, scores):
    alarm = scores.argmax(axis=1) == 1
    return (alarm & (y_true == 0)).sum() / alarm.sum()
"""


@pytest.fixture(autouse=True)
def mine(here):
    (here / "mine.py").write_text(MINE)
    sys.path.insert(0, str(here))


def results_of(experiment, datasets=None):
    run_here(plan := plan_of(settings_with(datasets, e=experiment)))
    return load_results(plan)


def rare_class():
    X = np.random.default_rng(0).normal(size=(600, 3))
    Path("t.csv").write_text("a,b,label\n" + "".join(f"{a},{b},{int(a + c / 2 > 1.2)}\n" for a, b, c in X))
    return {"board": {"path": "t.csv"}}


@pytest.mark.parametrize("name", ["calibrated", "Noisy", "Terse", "terse"])
def test_a_runs_seed_decides_an_imported_classifier(name):
    def scores():
        (cell,) = results_of(MACHINES | {"methods": [f"mine:{name}"]}).cells
        found = [read_scores(record).scores.tolist() for record in cell.records]
        forget(cell.records)
        del sys.modules["mine"]
        return found

    first = scores()
    assert first == scores() and first[0] != first[1]


def test_tuning_in_threads_is_seeded_too():
    X = np.random.default_rng(0).normal(size=(200, 2))
    method, part = methods.get("mine:Noisy"), Part(X, (X[:, 0] > 0).astype(int))
    settings = Choice(given={"tune": {"var_smoothing": [1e-9, 1]}}).settings(method, pixels=False)
    assert len({method.tune([Fit(settings, 0)], Work(part, threads=n))[0].score for n in (1, 4, 4)}) == 1


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_candidate_that_cannot_be_scored_never_wins():
    tuned = {"method": "sklearn.linear_model:LogisticRegression", "tune": {"C": [1e-5, 1]}}
    experiment = MACHINES | {"methods": [tuned], "metrics": ["mine:false_alarms"], "repeats": 1}
    assert results_of(experiment, rare_class()).cells[0].records[0]["chosen"] == {"C": 1}
    means = mean_scores([[np.nan, 9, np.nan], [-3, -5, np.nan], [-2, -8, np.nan]])
    assert means == [None, -4, -5] and best_candidate(means) == 1


def test_a_subclass_of_adamw_is_adamw_and_the_setup_states_any_others_decay():
    entries = [{"method": "ce", "nets": {"optimizer": each}} for each in ("mine:Same", "torch.optim:RMSprop")]
    nets = NETS["nets"] | {"epochs": 5, "learning_rate": 0.03}
    cells = results_of(NETS | {"methods": ["ce", *entries], "repeats": 1, "nets": nets}).cells
    plain, same, _ = (cell.records[0]["metrics"]["weight_norm2"] for cell in cells)
    assert same == pytest.approx(plain, rel=0.005)
    assert [method_settings([cell])["weight_decay"] for cell in cells] == ["0.1", "0.1", "0"]


def test_early_stopping_and_the_validation_score_follow_the_first_metric():
    nets = {"network": "mlp", "epochs": 40, "validation_share": 0.3, "patience": 5, "learning_rate": 0.03}
    experiment = NETS | {"methods": ["ce"], "repeats": 1, "nets": nets, "metrics": ["balanced_accuracy"]}
    write_summary(results := results_of(experiment, rare_class()))
    (record,) = results.cells[0].records
    curve, held = record["curves"]["validation_balanced_accuracy"], read_scores(record, VALIDATION_SCORES)
    assert curve[record["details"]["kept_epoch"] - 1] == max(curve) > curve[-1]
    assert 100 * balanced_accuracy_score(held.y_true, held.predicted) == pytest.approx(max(curve))
    shown = json.loads(Path("reports/s/metrics.json").read_text())["board"]["ce"]
    assert next(iter(shown.items())) == ("validation_balanced_accuracy", round(max(curve), 4))


def test_only_the_runs_that_a_mend_could_have_changed_are_trained_again(monkeypatch):
    changes = {
        "plain": {},
        "stops": {"patience": 1, "validation_share": 0.2},
        "adam": {"optimizer": "torch.optim:Adam"},
        "decays": {"optimizer": "mine:Same", "weight_decay": 0.2},
        "averaged": {"average": 0.9},
        "same": {"optimizer": "mine:Same"},
    }
    entries = [{"method": "ce", "name": name, "nets": nets} for name, nets in changes.items()]
    entries += ["sklearn.naive_bayes:GaussianNB", "mine:Terse", {"method": "gamm", "svm": {"average": 0.1}}]
    settings = settings_with({"board": BOARD}, e=MACHINES | NETS | {"methods": entries, "repeats": 1})
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(planner, "with_mends", lambda method, settings: settings)
        run_here(plan_of(settings))
    states = run_states(plan := plan_of(settings))
    reasons = {plan.runs[run].place.split(" / ")[-1]: why for run, why in states.why_again.items()}
    assert list(reasons) == ["averaged", "same", "mine:Terse"] and len(states.finished) == 6
    assert "corrected for its start" in reasons["averaged"] and "weight decay" in reasons["same"]


@pytest.mark.slow
def test_the_fine_tuning_page(here):
    hub = pytest.importorskip("huggingface_hub")
    if not isinstance(hub.try_to_load_from_cache("timm/resnet18.a1_in1k", "model.safetensors"), str):
        pytest.skip("needs the weights of timm/resnet18.a1_in1k in Hugging Face's cache")
    code, text = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/fine-tuning.md").read_text(), re.DOTALL)
    (here / "mine.py").write_text(code)
    settings = YAML(typ="safe").load(text)
    experiment = settings["studies"]["fine-tuning"]["experiments"]["resnet"]
    experiment |= {"repeats": 1, "nets": experiment["nets"] | {"epochs": 3}}
    run_here(plan := plan_of(settings))
    plain, margin = (cell.records[0]["metrics"] for cell in load_results(plan).cells)
    assert min(plain["accuracy"], margin["accuracy"]) > 40 and margin["radius2"] < plain["radius2"]
