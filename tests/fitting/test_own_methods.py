"""`--set`, classifiers and nets by import path, and what their files may do."""

import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import sklearn

from marginlab import methods
from marginlab.models import model_file
from tests.reading.samples import zipped

MODULE = """
import pathlib
import sys
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

pathlib.Path("imported").touch()
calls = sys.modules[__name__].__dict__.setdefault("calls", [])  # each net has its own copy of the module

def scaled(C=1):
    return make_pipeline(StandardScaler(), LogisticRegression(C=C))

class Mine(LogisticRegression):
    pass

def hinge(scores, targets, margin):
    calls.append(("loss", margin))
    return torch.nn.functional.multi_margin_loss(scores, targets, margin=margin)

def small(scores, targets, features, weight, strength):
    calls.append(("penalty", strength))
    return strength * weight.square().sum()

def broken(scores, targets):
    return 1 / 0

def network(input_shape, n_classes):
    return torch.nn.Sequential(torch.nn.Linear(input_shape[0], 8), torch.nn.Linear(8, n_classes))
"""
FOREST = "--method random-forest --set n_estimators=3 --set tune.max_depth=3"
BOOSTING = "--method logitboost --set max_iter=3 --set tune.min_samples_leaf=5"


@pytest.fixture(autouse=True)
def _a_module_in_the_working_folder(_in_a_scratch_folder, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("ideas.py").write_text(MODULE)
    yield
    forget_the_module()


def forget_the_module():
    sys.modules.pop("ideas", None)
    Path("imported").unlink(missing_ok=True)


def members():
    with zipfile.ZipFile("m") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def accuracy(result, labels):
    return np.mean(np.array(result.stdout.splitlines()) == labels)


@pytest.mark.slow
def test_a_factory_is_tuned_and_not_needed_to_predict(run, pets):
    assert (
        "ideas:scaled with C = 10,"
        in run("fit pets.csv --model m --method ideas:scaled --set tune.C=[1e-9,10]").stdout
    )
    forget_the_module()
    assert accuracy(run("predict pets.csv --model m"), pets) == 1 and not Path("imported").exists()


@pytest.mark.parametrize(
    "name", ["RandomForestClassifier", "GradientBoostingClassifier", "BaggingClassifier"]
)
def test_scikit_learns_forests_are_saved(run, pets, name):
    run(f"fit pets.csv --model m --method sklearn.ensemble:{name} --set n_estimators=5")
    assert model_file.load(Path("m")).classifier.estimator.n_estimators == 5
    assert accuracy(run("predict pets.csv --model m"), pets) > 0.9


def test_what_cannot_be_saved_is_refused_before_training(refused, pets, monkeypatch):
    monkeypatch.setattr(type(methods.get("ideas:Mine")), "tune", lambda *_: pytest.fail("it was tuned"))
    assert "a model file cannot hold ideas.Mine" in refused("fit pets.csv --model m --method ideas:Mine")


@pytest.mark.slow
def test_an_own_loss_and_penalty_get_their_arguments(run, refused, pets):
    own = "--set loss=ideas:hinge --set loss_args.margin=2"
    own += " --set penalty=ideas:small --set penalty_args.strength=1e-4"
    run(f"fit pets.csv --model m --method net --epochs 30 {own}")
    assert set(sys.modules["ideas"].calls) == {("loss", 2), ("penalty", 1e-4)}
    assert "ideas.py, line" in refused("fit pets.csv --model n --method net --set loss=ideas:broken")
    forget_the_module()
    assert accuracy(run("predict pets.csv --model m"), pets) > 0.9
    assert not Path("imported").exists()


@pytest.mark.slow
def test_an_own_network_is_imported_only_if_the_user_names_it(run, refused, pets):
    run("fit pets.csv --model m --method ce --epochs 2 --set network=ideas:network")
    forget_the_module()
    for trust in ("", "--trust ideas:scaled"):
        assert "needs the code 'ideas:network'" in refused(f"predict pets.csv --model m {trust}")
    whole = members()
    for own_code in ({}, {"network": "ideas:scaled"}):
        description = json.loads(whole["model.json"]) | {"own_code": own_code}
        Path("edited").write_bytes(zipped(whole | {"model.json": json.dumps(description)}))
        refused("predict pets.csv --model edited --trust ideas:scaled")
    assert not Path("imported").exists()
    assert len(run("predict pets.csv --model m --trust ideas:network").stdout.split()) == 90


def test_a_file_that_names_an_own_class_imports_nothing(run, refused, pets):
    run("fit pets.csv --model m --method ideas:scaled")
    forget_the_module()
    with zipfile.ZipFile("m") as archive, zipfile.ZipFile(archive.extract("classifier.skops")) as inner:
        parts = {name: inner.read(name) for name in inner.namelist()}
    parts["schema.json"] = parts["schema.json"].replace(b"sklearn.linear_model._logistic", b"ideas")
    Path("classifier.skops").write_bytes(zipped(parts))
    stamp(sklearn.__version__)
    assert "cannot hold ideas.LogisticRegression" in refused("predict pets.csv --model m")
    assert not Path("imported").exists()


def stamp(version):
    """Put classifier.skops into the model, as if that version of scikit-learn had saved it."""
    with zipfile.ZipFile("classifier.skops", "a") as archive:
        archive.comment = version.encode()
    Path("m").write_bytes(zipped(members() | {"classifier.skops": Path("classifier.skops").read_bytes()}))


def test_another_version_of_scikit_learn_is_named(run, refused, pets):
    run(f"fit pets.csv --model m {FOREST}")
    assert "scikit-learn" not in run("predict pets.csv --model m").stderr
    Path("classifier.skops").write_bytes(members()["classifier.skops"])
    stamp("1.0.2")
    versions = f"saved with scikit-learn 1.0.2, and this is {sklearn.__version__}"
    assert run("predict pets.csv --model m").stderr.count(versions) == 1
    Path("classifier.skops").write_bytes(zipped({"schema.json": "{}"}))
    stamp("1.0.2")
    assert f"{versions}, which cannot open it" in refused("predict pets.csv --model m")


@pytest.mark.parametrize(
    ("method", "damage"),
    [
        (
            FOREST,
            [("left_child", 10**6), ("right_child", 0), ("right_child", -1), ("feature", 4), ("feature", -9)],
        ),
        (BOOSTING, [("left", 10**6), ("right", 0), ("feature_idx", 4), ("is_categorical", 1)]),
    ],
)
def test_a_damaged_tree_gives_a_message(run, refused, pets, method, damage):
    run(f"fit pets.csv --model m {method}")
    model = model_file.load(Path("m"))
    estimator = model.classifier.estimator
    nodes = (
        estimator[0].tree_.__getstate__()["nodes"] if method == FOREST else estimator._predictors[0][0].nodes
    )
    for field, value in damage:
        before, nodes[field][0] = nodes[field][0], value
        model_file.save(model, Path("m"))
        assert "damaged (a tree in it points outside" in refused("predict pets.csv --model m")
        nodes[field][0] = before


def test_settings_reach_the_method_or_draw_a_warning(run, pets):
    fitted = run("fit pets.csv --model m --method mm --epochs 2 --set svm.max_planes=2 --set clone_prob=0.5")
    assert model_file.load(Path("m")).classifier.estimator.n_planes_ == 6
    assert "clone_prob=0.5 changes nothing for mm" in fitted.stderr and "max_planes" not in fitted.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--set effort", "KEY=VALUE"),
        ("--set effort=[1", "not YAML"),
        ("--set effort=1 --set effort=2", "gives effort twice"),
        ("--set effort=-1", "--set effort: must be greater than 0"),
        ("--set network=mlp", "is for nets, not for gamm-ensemble"),
        ("--method gamm --set max_plane=3", "'max_planes'"),
        ("--method gamm-tuned --set max_planes=3", "chooses its own settings"),
        ("--method rbf-svm --set tune=3", "tune.NAME=VALUE"),
        ("--method rbf-svm --set gama=3", "'gamma'"),
        ("--method rbf-svm --set C=-1", "failed with the given arguments"),
        ("--method absent:Thing", "No module named 'absent'"),
        ("--method lvq --balanced", "takes no weights"),
    ],
)
def test_bad_settings(refused, pets, options, cause):
    assert cause in refused(f"fit pets.csv --model m {options}")
