"""What gives a run a new id, and what does not."""

import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from marginlab import methods
from marginlab._errors import InputError
from marginlab.methods.registry import registered
from marginlab.study.planning.own_code import code_hash
from marginlab.study.store.records import read_record
from marginlab.study.store.states import run_states
from tests.support import BOARD, MACHINES, NETS, ROOT, marginlab, plan_of, run_here, settings_with

MINE = '''"""Mine."""
from helper import WIDTH

def make(depth=3):
    """A tree."""
    from sklearn.tree import DecisionTreeClassifier
    print(f"{depth:>{WIDTH}}")
    return DecisionTreeClassifier(max_depth=depth)
'''
NEW_BASELINE = """
from marginlab.methods.baselines.baseline import Baseline
from marginlab.methods.registry import register

@register
class Neighbours(Baseline):
    name, label = "knn", "Nearest neighbours"

    def estimator(self, X, seed):
        from sklearn.neighbors import KNeighborsClassifier
        return KNeighborsClassifier()

    def grid(self, X):
        return {"n_neighbors": [1, 5]}
"""


def write_table(rows, separator=","):
    lines = [("a", "b", "label"), *((n, (n * 7) % 11, "xy"[n % 2]) for n in rows)]
    Path("table.csv").write_text("".join(separator.join(map(str, line)) + "\n" for line in lines))


@pytest.mark.slow
def test_a_comment_in_every_file_retrains_nothing_and_a_baseline_is_one_new_file(here):
    table = [(n * 37) % 101 for n in range(60)]
    write_table(table)
    experiment = NETS | {
        "datasets": ["board", "table"],
        "methods": ["ce", "gamm", "lvq"],
        "split": {"count": 30},
    }
    settings = settings_with({"board": BOARD, "table": {"path": "table.csv"}}, e=experiment)
    ids = list(plan_of(settings).runs)
    shutil.copytree(ROOT / "src", here / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for file in (here / "src").rglob("*.py"):
        file.write_text(file.read_text() + "# A comment.\n")
    (here / "src/marginlab/methods/baselines/knn.py").write_text(NEW_BASELINE)
    settings["studies"]["s"]["experiments"]["new"] = {"datasets": ["board"], "methods": ["knn"], "repeats": 1}
    program = (
        "import json, sys; from tests.support import plan_of, run_here\n"
        "plan = plan_of(json.loads(sys.argv[1])); print(*plan.runs)\n"
        "run_here(plan, [task for task in plan.tasks.values() if 'knn' in task.id])"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(here / "src"), str(ROOT)])}
    command = [sys.executable, "-c", program, json.dumps(settings)]
    *same, new = subprocess.check_output(command, env=environment, text=True).splitlines()[0].split()
    assert same == ids
    assert read_record(new)["metrics"]["accuracy"] > 90


def test_a_raised_version_retrains_only_its_method_and_all_say_why(here, monkeypatch):
    run_here(plan_of(settings_with(machines=MACHINES)))
    monkeypatch.setattr(type(methods.get("amm")), "version", 2)
    states = run_states(plan_of(settings_with(machines=MACHINES)))
    assert [record["method"] for record in states.finished.values()] == ["gamm"] * 2
    reason = "2 runs, since amm is now at version 2, and was at 1."
    assert states.notices == [f"To be trained again: {reason}"]
    assert f"To be trained again: {reason}" in marginlab("plan").output
    assert f"Not needed: {reason}" in marginlab("prune").output


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        (settings_with(machines=MACHINES | {"svm": {"alpha": 0.001, "epochs": 3}}), "epochs was 15 and is 3"),
        (
            settings_with(machines=MACHINES | {"split": {"count": 99}}),
            "the choice of training rows has changed",
        ),
        (
            settings_with({"board": BOARD | {"seed": 1}}, machines=MACHINES),
            "the data, or how it is read, has changed",
        ),
    ],
)
def test_other_reasons_to_train_again(here, settings, reason):
    run_here(plan_of(settings_with(machines=MACHINES)))
    assert run_states(plan_of(settings)).notices == [f"To be trained again: 4 runs, since {reason}."]


def test_the_default_of_every_option_is_neutral(here):
    """An option that is missing from its section's NEUTRAL would rename every run."""
    for name in (kind.examples()[0] for kind in registered()):
        experiment = {"datasets": ["mnist-5k"], "methods": [name], "split": {"count": 99}, "repeats": 1}
        (run,) = plan_of(settings_with(e=experiment)).runs.values()
        assert methods.get(name).presets.distinctive(run.settings) == {}, name


@pytest.mark.slow
def test_own_data_keeps_its_runs_while_the_same_arrays_come_out(here):
    def ids():
        return list(plan_of(settings_with({"board": {"path": "table.csv"}}, machines=MACHINES)).runs)

    rows = [(n * 37) % 101 for n in range(40)]
    write_table(rows)
    first = ids()
    write_table(rows, ";")
    assert ids() == first
    write_table([*rows[:-1], 500])
    assert not set(ids()) & set(first)


def test_own_code_is_hashed_by_its_syntax(here):
    Path("helper.py").write_text("WIDTH = 4\n")
    Path("mine.py").write_text(MINE)
    # The value is fixed, since it must be the same under every Python.
    assert code_hash("mine") == "6ff0a08d29dd730c"
    first = code_hash("mine")
    Path("mine.py").write_text(
        "# Tidied.\n" + ast.unparse(ast.parse(MINE.replace("A tree.", "Another text.")))
    )
    assert code_hash("mine") == first
    for file, old, new in (
        ("mine.py", "depth=3", "depth=3.0"),
        ("helper.py", "4", "0"),
        ("helper.py", "0", "None"),
    ):
        Path(file).write_text(Path(file).read_text().replace(old, new))
        assert first != (first := code_hash("mine"))


def test_installed_libraries_are_left_out_and_a_missing_module_is_named(here):
    assert code_hash("sklearn.linear_model") == code_hash("marginlab.svm") == ""
    with pytest.raises(InputError, match="cannot find the module 'mein'"):
        code_hash("mein")


@pytest.mark.parametrize(
    ("folder", "is_own"), [("apps/lib/site-packages", False), ("apps/dist-packages", False), ("ideas", True)]
)
def test_a_library_that_another_installation_adds_to_the_path_is_not_hashed(
    here, monkeypatch, folder, is_own
):
    (here / folder).mkdir(parents=True)
    (here / folder / "added_to_the_path.py").write_text("SIZE = 1")
    monkeypatch.syspath_prepend(here / folder)
    assert bool(code_hash("added_to_the_path")) == is_own
