"""Any classifier by its import path, and arguments for the built-in baselines."""

import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from marginlab._errors import InputError
from marginlab.datasets.dataset import load_dataset
from marginlab.study import paths
from marginlab.study.running.data_jobs import prepare_data
from marginlab.study.running.outcomes import groups_of
from marginlab.study.running.runs import check_own_code
from marginlab.study.store.scores import read_scores
from marginlab.study.store.states import run_states
from tests.support import marginlab, plan_of, run_here, settings_with

OURS = """
import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def trees(count=5):
    return make_pipeline(StandardScaler(), ExtraTreesClassifier(count))


class Quadrants:
    def fit(self, X, y):
        self.classes_ = np.unique(y)

    def predict(self, X):
        return (X[:, 0] * X[:, 1] < 0).astype(int)


class Broken(Quadrants):
    def predict(self, X):
        return 1 / 0
"""


@pytest.fixture
def study(here, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "our_classifiers", raising=False)
    Path("our_classifiers.py").write_text(OURS)
    return lambda *methods: plan_of(
        settings_with(e={"datasets": ["board"], "methods": methods, "repeats": 2})
    )


def records(plan):
    run_here(plan)
    return list(run_states(plan).finished.values())


def test_a_library_class_gives_what_it_gives_alone(study):
    plan = study({"method": "sklearn.linear_model:LogisticRegression", "args": {"C": 0.1}})
    found = read_scores(records(plan)[0])
    data = load_dataset(paths.prepared(*plan.data))
    alone = LogisticRegression(C=0.1).fit(data.train.X, data.train.y)
    assert found.kind == "probabilities"
    np.testing.assert_allclose(found.scores, alone.predict_proba(data.test.X), rtol=1e-6)


def test_a_factorys_pipeline_is_tuned_and_gets_our_seeds(study):
    tune = {"count": [1, 9], "extratreesclassifier__max_depth": [1, None]}
    first, second = records(study({"method": "our_classifiers:trees", "tune": tune}))
    assert first["chosen"] == {"count": 9, "extratreesclassifier__max_depth": None}
    assert not np.array_equal(read_scores(first).scores, read_scores(second).scores)
    assert marginlab("verify", "--sample", "1").output.endswith("identical.\n")


def test_a_class_with_only_fit_and_predict(study):
    assert [record["metrics"]["accuracy"] for record in records(study("our_classifiers:Quadrants"))] == [
        100,
        100,
    ]


@pytest.mark.slow
def test_lightgbm_is_quiet_and_its_version_is_recorded(study, capsys):
    lightgbm = pytest.importorskip("lightgbm")
    first, _ = records(study({"method": "lightgbm:LGBMClassifier", "args": {"n_estimators": 20}}))
    assert first["metrics"]["accuracy"] > 90
    assert first["context"]["versions"]["lightgbm"] == lightgbm.__version__
    assert "[LightGBM]" not in capsys.readouterr().out


def test_a_built_in_takes_arguments_and_a_grid(study):
    fixed = {"method": "rbf-svm", "name": "fixed", "repeats": 1, "args": {"C": 2}}
    own_grid = {"method": "rbf-svm", "repeats": 1, "tune": {"gamma": [1e-9, 1]}}
    first, second = records(study(fixed, own_grid))
    assert (list(first["chosen"]), second["chosen"]) == (["gamma"], {"gamma": 1})


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("our_classifiers:Broken", r"our_classifiers.py, line 22\): ZeroDivisionError"),
        ("our_classifiers:tree", "cannot import the classifier"),
        ({"method": "our_classifiers:trees", "tune": {"size": [1, 2]}}, "unexpected keyword argument 'size'"),
        ({"method": "lvq", "args": {"epoch": 2}}, "The nearest valid one is 'epochs'"),
        ({"method": "rbf-svm", "args": {"C": -1}}, "rbf-svm failed with the given arguments"),
    ],
)
def test_a_fault_shows_before_any_training(study, entry, message):
    plan = study(entry)
    prepare_data(*plan.data.values())
    with pytest.raises(InputError, match=message):
        check_own_code(plan.pending_tasks(()).values())


def test_editing_a_module_renames_only_the_runs_that_use_it(study):
    before = study("our_classifiers:trees", "lvq").runs
    Path("our_classifiers.py").write_text(OURS.replace("count=5", "count=6"))
    assert {
        before[name].method for name in before.keys() - study("our_classifiers:trees", "lvq").runs.keys()
    } == {"our_classifiers:trees"}


@pytest.mark.slow
def test_a_classifier_that_needs_many_rows_passes_the_check(here):
    entry = {"method": "sklearn.neighbors:KNeighborsClassifier", "args": {"n_neighbors": 350}}
    board = {"board": {"source": "checkerboard", "train": 400, "test": 50}}
    plan = plan_of(settings_with(board, e={"datasets": ["board"], "methods": [entry], "repeats": 1}))
    prepare_data(*plan.data.values())
    check_own_code(plan.pending_tasks(()).values())
    assert len(records(plan)) == 1


def test_a_count_of_one_is_not_trained_as_a_share_of_one(study):
    tree = {"method": "sklearn.tree:DecisionTreeClassifier", "repeats": 1}
    plan = study(*(tree | {"name": f"f{most}", "args": {"max_features": most}} for most in (1, 1.0)))
    assert len(list(groups_of(list(plan.runs.values()), next(iter(plan.tasks.values()))))) == 2
