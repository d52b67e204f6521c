"""A user's classifiers give what scikit-learn gives, and no run of them goes stale."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import SVC

from marginlab import Classifier
from marginlab.nn._checkpoint import Checkpoint
from marginlab.report.analysis.results import load_results
from marginlab.study import paths
from marginlab.study.store import outdated
from marginlab.study.store.scores import read_scores
from marginlab.study.store.states import run_states
from tests.support import MACHINES, NETS, ROOT, Folder, marginlab, plan_of, run_here, settings_with

READER = """
import json, sys
from sklearn.neighbors import KNeighborsClassifier
sys.path.append("lib")

def make():
    import glob, helper
    glob.glob("extras/*")
    with open("k.json") as file:
        return KNeighborsClassifier(json.load(file) * helper.FACTOR)
"""


def write_tables(classes, first=1):
    random = np.random.default_rng(0)
    y = np.arange(300) % classes
    X = (random.normal(size=(300, 2)) + 1.5 * np.column_stack([y, y % 2])).astype(np.float32)
    for name, rows in (("train", slice(200)), ("test", slice(200, None))):
        lines = (f"{a},{b},{label + first}\n" for (a, b), label in zip(X[rows], y[rows], strict=True))
        Path(f"{name}.csv").write_text("a,b,label\n" + "".join(lines))
    return X[:200], y[:200] + first, X[200:]


def study(method, repeats=1):
    experiment = {"datasets": ["t"], "methods": [method], "repeats": repeats}
    return settings_with({"t": {"path": "train.csv", "test_path": "test.csv"}}, e=experiment)


@pytest.mark.parametrize(
    ("classes", "kind", "arguments"),
    [
        (3, SVC, {"decision_function_shape": "ovo"}),
        (2, LogisticRegression, {"class_weight": {1: 50}}),
        (2, LogisticRegression, {"C": float("inf")}),
    ],
)
def test_a_classifier_predicts_as_in_scikit_learn(here, classes, kind, arguments):
    X, y, X_test = write_tables(classes)
    name, expected = f"{kind.__module__}:{kind.__name__}", kind(**arguments).fit(X, y).predict(X_test)
    settings = study({"method": name})
    settings["studies"]["s"]["experiments"]["e"]["methods"][0]["args"] = arguments
    run_here(plan := plan_of(settings))
    (record,) = run_states(plan).finished.values()
    np.testing.assert_array_equal(read_scores(record).predicted + 1, expected)
    fitted = Classifier(name, settings=arguments, test_share=0).fit("train.csv")
    np.testing.assert_array_equal(fitted.predict("test.csv"), expected)


def thresholded():
    return FixedThresholdClassifier(LogisticRegression(), threshold=0.05)


def test_a_classifiers_own_threshold_decides_in_fit(here):
    X, y, X_test = write_tables(2)
    expected = thresholded().fit(X, y).predict(X_test)
    Classifier(f"{__name__}:thresholded").fit("train.csv").save("m")
    np.testing.assert_array_equal(Classifier.load("m").predict("test.csv"), expected)
    assert (expected != LogisticRegression().fit(X, y).predict(X_test)).sum() > 10


@pytest.mark.slow
def test_a_changed_file_or_helper_trains_again_but_a_comment_or_a_move_does_not(tmp_path, monkeypatch):
    folder = Folder(tmp_path / "a", study({"method": "mine:make", "depends_on": "compiled.bin"}))
    monkeypatch.chdir(folder.path)
    write_tables(2)
    Path("lib").mkdir()
    Path("extras").mkdir()
    files = {"mine.py": READER, "k.json": "1", "lib/helper.py": "FACTOR = 1\n", "compiled.bin": "1"}
    for name, text in files.items():
        Path(name).write_text(text)
    (first,) = folder.run("marginlab", "train")

    Path("lib/helper.py").write_text("FACTOR = 1  # a comment\n")
    folder.path = folder.path.rename(tmp_path / "b")
    assert "1 of 1 run done" in marginlab("plan").output
    for name, text in (("k.json", "99"), ("lib/helper.py", "FACTOR = 2\n"), ("compiled.bin", "2")):
        Path(name).write_text(text)
        assert f"{name}, which your code uses, has changed" in marginlab("plan").output
        Path(name).write_text(files[name])

    Path("extras/new").touch()
    assert "extras/*, which your code uses, has changed" in marginlab("plan").output
    Path("k.json").write_text("199")
    (second,) = folder.run("marginlab", "train")
    assert second["id"] == first["id"] and second["metrics"] != first["metrics"]
    assert len(list(paths.FORGOTTEN.glob("*/record.json"))) == 1


@pytest.mark.slow
def test_training_goes_on_after_an_own_method_is_replaced(tmp_path):
    methods = ["sklearn.naive_bayes:GaussianNB", "sklearn.tree:DecisionTreeClassifier"]
    folder = Folder(tmp_path, settings_with(e=MACHINES | {"methods": methods, "repeats": 1}))
    folder.run("marginlab", "train")
    folder.set(settings_with(e=MACHINES | {"methods": [methods[0], "amm"], "repeats": 1}))
    assert [record["method"] for record in folder.run("marginlab", "train")] == ["amm"]


def test_a_cell_never_mixes_versions_of_its_library(here, monkeypatch):
    write_tables(2)
    forest = {"method": "sklearn.ensemble:RandomForestClassifier", "args": {"n_estimators": 2}}
    run_here(plan_of(study(forest, 2)))
    monkeypatch.setattr(outdated, "_installed", lambda package: "99")
    assert len(run_states(plan_of(study(forest, 2))).finished) == 2
    states = run_states(plan_of(study(forest, 3)))
    assert not states.finished and "would mix scikit-learn" in states.notices[0]


def test_a_setting_that_changes_nothing_is_named(here):
    plan_of(settings_with(e=NETS | {"nets": NETS["nets"] | {"penalty_args": {"strength": 1}}}))
    said = marginlab("plan").output
    assert "nets.penalty_args changes nothing" in said and said.count("changes nothing") == 1


@pytest.mark.slow
def test_the_ideas_give_one_table_at_any_stack_and_after_a_kill(here, monkeypatch):
    def table(name, stack, kill=False):
        shutil.copytree(ROOT / "examples/ideas", here / name)
        monkeypatch.chdir(here / name)
        settings = YAML(typ="safe").load(paths.SETTINGS)
        experiment = settings["studies"]["ideas"]["experiments"]["digits"]
        experiment |= {"repeats": 1, "nets": experiment["nets"] | {"epochs": 4, "stack": stack}}
        plan = plan_of(settings)
        for task in plan.tasks.values() if kill else ():
            with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
                patch.setattr(Checkpoint, "save_if_due", save_and_die)
                run_here(plan, [task])
        run_here(plan)
        return {cell.cell.method: cell.by_seed("accuracy") for cell in load_results(plan).cells}

    def save_and_die(self, curves, save=Checkpoint.save_if_due):
        self._due = 0
        save(self, curves)
        if len(curves[0]["epoch"]) == 2:
            raise KeyboardInterrupt

    alone = table("a", 1)
    assert alone == table("b", 5) == table("c", 5, kill=True)
    assert len({str(each) for each in alone.values()}) == 7 and min(alone["SAM"].values()) > 70
    code = (ROOT / "examples/ideas/ideas.py").read_text()
    quoted = re.findall(r"```python\n(.*?)```", (ROOT / "docs/training-ideas.md").read_text(), re.DOTALL)
    assert all(len(part.splitlines()) < 15 for part in quoted if part.startswith("def "))
    assert len(code.splitlines()) < 70 and quoted and all(part in code for part in quoted)
