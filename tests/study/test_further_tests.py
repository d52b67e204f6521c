"""An experiment's `tests`: what is trained for them, stored, exported and reported."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from marginlab._errors import InputError
from marginlab.datasets.dataset import load_dataset
from marginlab.methods.machines.machine import PaperMachine
from marginlab.methods.nets.net import Net
from marginlab.report.analysis.results import load_results
from marginlab.report.analysis.rows import summary_rows
from marginlab.study import paths
from marginlab.study.planning.planner import make_plan
from marginlab.study.running import evaluating
from marginlab.study.running.progress import study_progress
from marginlab.study.running.runs import check_own_code
from marginlab.study.settings.params_file import load_settings
from marginlab.study.store import kept_models
from marginlab.study.store.states import run_states
from tests.support import BOARD, marginlab, means, plan_of, read_csv, run_here, settings_with

FIVE = {
    "noisy": {"corrupt": "noise", "strength": 0.3},
    "noisier": {"corrupt": "noise", "strength": 1},
    "pgd": {"attack": "pgd", "epsilon": 0.2, "steps": 5},
    "other": {"dataset": "other"},
    "scaled": {"temperature": True},
}
EXPERIMENT = {
    "datasets": ["board"],
    "methods": ["ce", "mh", "gamm"],
    "repeats": 2,
    "nets": {
        "network": "mlp",
        "epochs": 8,
        "validation_share": 0.2,
        "folds": 2,
        "tune": {"learning_rate": [0.01, 0.003]},
    },
    "svm": {"alpha": [0.01, 0.001]},
}


def study(tests, **changes):
    datasets = {"board": BOARD, "other": BOARD | {"seed": 9, "test": 150}}
    return settings_with(datasets, e=EXPERIMENT | {"tests": tests} | changes)


def complete(settings):
    plan = plan_of(settings)
    run_here(plan, list(study_progress(plan, on_gpus=False).pending.values()))
    assert not study_progress(plan, on_gpus=False).pending
    return plan


def summary(plan):
    return {(row["method"], row["metric"]): row for row in summary_rows(load_results(plan)).rows}


def records():
    return {file: file.read_bytes() for file in paths.RUNS.glob("*/record.json")}


@pytest.fixture
def calls(monkeypatch):
    """Counts the runs that are tuned and trained."""
    counts = {"tune": 0, "train": 0}
    for kind in (Net, PaperMachine):
        for name, original in {"tune": kind.tune, "train": kind.train}.items():

            def counted(self, fits, *others, name=name, original=original):
                counts[name] += len(fits)
                return original(self, fits, *others)

            monkeypatch.setattr(kind, name, counted)
    return counts


def test_tests_train_no_model_and_a_later_one_gives_what_it_would_have(here, calls):
    plan = complete(study(FIVE))
    assert calls == {"tune": 6, "train": 6} and plan.runs.keys() == plan_of(study({})).runs.keys()
    at_once, before = summary(plan), records()

    sixth = {"fgsm": {"attack": "fgsm", "epsilon": 0.2}}
    assert "To be tested: 6 tests of 6 finished runs." in run_states(plan_of(study(FIVE | sixth))).notices
    assert ("gamm", "accuracy@fgsm") in summary(complete(study(FIVE | sixth)))

    for file in paths.RUNS.glob("*/test-*"):
        file.unlink()
    assert summary(complete(study(FIVE))) == at_once
    assert calls == {"tune": 6, "train": 6} and records() == before


def test_a_model_that_was_not_kept_is_trained_once_more_without_a_search(here, calls, monkeypatch):
    with monkeypatch.context() as large:
        large.setattr(kept_models, "MOST_BYTES", 0)
        complete(study({}))
    before = records()
    plan_of(study(FIVE))
    assert "trained once more for a test, without a search: 6 runs" in marginlab("plan").output

    # Other bits are imitated by another seed.
    outcomes = evaluating.outcomes

    def of_another_seed(task, runs, *others):
        moved = [evaluating.replace(run, seed=run.seed + 7) for run in runs]
        found = outcomes(evaluating.replace(task, runs=moved), moved, *others)
        return ((evaluating.replace(run, seed=run.seed - 7), outcome) for run, outcome in found)

    monkeypatch.setattr(evaluating, "outcomes", of_another_seed)
    complete(study(FIVE))
    rows = summary(complete(study(FIVE | {"none": {"corrupt": "noise", "strength": 0}})))
    assert calls == {"tune": 6, "train": 12} and records() == before
    for method in ("ce (tuned)", "gamm"):
        assert rows[method, "error@none"]["mean"] == rows[method, "error@plain"]["mean"]
        assert rows[method, "error@plain"]["mean"] != rows[method, "error"]["mean"]


def test_strength_0_is_the_plain_test_and_what_a_method_cannot_take_is_unavailable(here):
    tests = {
        "noise": {"corrupt": "noise", "strength": 0},
        "pgd": {"attack": "pgd", "epsilon": 0},
        "scaled": {"temperature": True},
    }
    rows = summary(
        complete(study(tests, methods=["mh", "gamm", "lvq"], nets={"network": "mlp", "epochs": 3}))
    )
    for method in ("mh", "gamm", "lvq"):
        assert rows[method, "error@noise"]["mean"] == rows[method, "error"]["mean"]
        assert rows[method, "error@scaled"]["verdict"] == "unavailable"
    assert rows["gamm", "error@pgd"]["mean"] == rows["gamm", "error"]["mean"]
    assert rows["lvq", "error@pgd"]["verdict"] == "unavailable"


def test_the_temperature_follows_the_validation_rows_and_not_the_test_rows(here):
    temperatures = []
    for test_rows in (200, 50):
        settings = study({"scaled": {"temperature": True}}, methods=["mh"], repeats=1)
        settings["datasets"]["board"]["test"] = test_rows
        results = load_results(complete(settings))
        temperatures.append(results.under_tests[results.cells[0]]["scaled"].spread("temperature").mean)
    assert temperatures[0] == temperatures[1] != 1


def test_a_head_is_tested_through_its_net(here):
    head = {"method": "linear-svm", "head_on": "ce", "name": "head"}
    tests = {"tiny": {"corrupt": "noise", "strength": 1e-7}, "pgd": FIVE["pgd"]}
    nets = {"network": "mlp", "epochs": 20, "learning_rate": 0.01}
    rows = summary(complete(study(tests, methods=["ce", head], nets=nets)))
    assert rows["head", "error@tiny"]["mean"] == rows["head", "error"]["mean"] < 10
    assert rows["head", "error@pgd"]["mean"] == pytest.approx(rows["ce", "error@pgd"]["mean"], abs=5)
    assert rows["head", "error@pgd"]["mean"] > rows["head", "error"]["mean"] + 10


def test_a_transform_is_tried_first_and_done_again_when_what_it_reads_changes(here):
    Path("mine.py").write_text(
        "def mirror(inputs, axis):\n    inputs[:, axis] *= float(open('sign').read())\n    return inputs\n"
        "def broken(inputs):\n    return inputs[0]\n"
    )
    Path("sign").write_text("1")
    settings = study({"t": {"transform": "mine:mirror", "args": {"axis": 0}}}, methods=["gamm"])
    rows = summary(complete(settings))
    assert rows["gamm", "error@t"]["mean"] == rows["gamm", "error"]["mean"] < 10
    Path("sign").write_text("-1")
    del sys.modules["mine"]
    assert summary(complete(settings))["gamm", "error@t"]["mean"] > 90

    broken = study_progress(plan_of(study({"t": {"transform": "mine:broken"}})), on_gpus=False)
    assert all(broken.graph.check.listing in job.inputs for job in broken.graph.training.values())
    with pytest.raises(InputError, match=r"mine.py, line 4\) must return an array of the inputs' shape"):
        check_own_code(broken.pending.values())


@pytest.mark.parametrize("changes", [{}, {"split": {"count": 60}}, {"folds": 2}])
def test_another_table_is_read_as_a_later_file_is(here, changes):
    random = np.random.default_rng(0)
    colours, sizes = random.choice(["red", "green", "blue"], 200), random.normal(size=200)
    rows = [
        (c, f"{s:.3f}" if n % 9 else "", "no" if c == "red" else "yes")
        for n, (c, s) in enumerate(zip(colours, sizes, strict=True))
    ]
    Path("a.csv").write_text("colour,size,label\n" + "".join(f"{c},{s},{y}\n" for c, s, y in rows[:150]))
    # Its columns have another order, it lacks one colour, and each label is the wrong one.
    later = [(c, s, "yes" if y == "no" else "no") for c, s, y in rows[150:] if c != "blue"]
    Path("b.csv").write_text("label;size;colour\n" + "".join(f"{y};{s};{c}\n" for c, s, y in later))
    experiment = {"datasets": ["a"], "methods": ["linear-svm"], "repeats": 1, "svm": {"alpha": 0.01}}
    datasets = {"a": {"path": "a.csv"}, "b": {"path": "b.csv"}}
    found = summary(
        complete(settings_with(datasets, e=experiment | changes | {"tests": {"b": {"dataset": "b"}}}))
    )
    assert (found["linear-svm", "error"]["mean"], found["linear-svm", "error@b"]["mean"]) == (0, 100)


def test_images_of_another_size_are_scaled_and_their_classes_matched_by_name(here):
    digits = load_dataset(paths.prepared(next(iter(complete(IMAGES).data)))).train
    rows = np.flatnonzero(np.isin(digits.y, (3, 7)))[::10]
    np.savez("large.npz", X=digits.X[rows].repeat(2, 2).repeat(2, 3).repeat(3, 1), y=digits.y[rows])
    settings = settings_with(
        {"large": {"path": "large.npz"}},
        e=IMAGES["studies"]["s"]["experiments"]["e"] | {"tests": {"large": {"dataset": "large"}}},
    )
    assert summary(complete(settings))["linear-svm", "accuracy@large"]["mean"] > 70


IMAGES = settings_with(
    e={
        "datasets": ["mnist-5k"],
        "methods": ["linear-svm"],
        "repeats": 1,
        "split": {"count": 300},
        "svm": {"alpha": 0.01},
    }
)


@pytest.mark.parametrize(
    ("dataset", "test", "message"),
    [
        ("digits", "{corrupt: fog, strength: 1}", "unknown value 'fog'"),
        ("digits", "{corrupt: noise}", "needs the key 'strength'"),
        ("digits", "{attack: pgd, strength: 1}", "takes epsilon and steps"),
        ("digits", "{attack: pgd, epsilon: -1}", "greater than or equal to 0"),
        ("digits", "{attack: fgsm, epsilon: 1, temperature: true}", "exactly one of"),
        ("digits", "{temperature: false}", "write true"),
        ("digits", "{dataset: digit}", "nearest valid one is 'digits'"),
        ("digits", "{corrupt: blur, strength: 1}", "needs images"),
        ("digits", "{dataset: digits}", "its rows are training rows"),
        ("digits", "{dataset: usps}", "256 features"),
        ("digits", "{transform: 'absent:fog'}", "cannot find the module 'absent'"),
        ("mnist", "{dataset: mnist-5k}", "its rows are training rows"),
        ("mnist", "{dataset: fashion-mnist}", "other classes"),
        ("mnist", "{dataset: usps}", "the other is a table"),
        ("mnist", "{attack: pgd, epsilon: 8}", "8/255"),
    ],
)
def test_a_mistake_is_found_by_planning_with_its_line(here, dataset, test, message):
    paths.SETTINGS.write_text(
        f"study: s\nstudies:\n  s:\n    experiments:\n      e:\n        datasets: [{dataset}]\n"
        f"        methods: [gamm]\n        split: {{count: 50}}\n        tests:\n          t: {test}\n"
    )
    with pytest.raises(
        InputError, match=rf"^params.yaml, line 10: studies.s.experiments.e.tests.t.*{message}"
    ):
        make_plan(load_settings(paths.SETTINGS))


@pytest.mark.slow
def test_the_report_shows_the_tests_and_an_export_gives_the_same(here):
    complete(study(FIVE, repeats=3))
    assert marginlab("report").exit_code == 0
    folder = Path("reports/s")
    table, found = read_csv(folder / "tables/e.tests.csv"), means(folder / "summary.csv", "ece")
    assert list(table[0]) == ["Method", "Plain", *FIVE] and table[2]["scaled"] == "unavailable" and not found
    pgd = next(row for row in read_csv(folder / "summary.csv") if row["metric"] == "error@pgd")
    assert table[0]["pgd"].startswith(f"{float(pgd['mean']):.2f}")
    assert [row["Method"] for row in read_csv(folder / "tables/e.tests.gains.csv")] == ["mh (tuned)", "GAMM"]
    assert read_csv(folder / "tables/e.calibration.csv")[1]["Calibration error, %"] == "unavailable"
    assert "error@noisy" in {row["metric"] for row in read_csv(folder / "comparisons.csv")}
    assert not read_csv(folder / "ranks.csv")
    assert all((folder / f"figures/e.{name}.pdf").exists() for name in ("tests", "reliability"))
    assert "nets.validation_share" in (folder / "index.html").read_text()
    assert r"\marginlabGain{board/gamm/accuracy@pgd}" in (folder / "tables/_macros.tex").read_text()

    expected = (folder / "summary.csv").read_bytes()
    assert marginlab("export", "runs.zip", "--scores").exit_code == 0
    for name in ("results", "reports", ".marginlab"):
        shutil.rmtree(name)
    assert marginlab("import", "runs.zip").exit_code == 0
    plan = make_plan(load_settings(paths.SETTINGS))
    assert not study_progress(plan, on_gpus=False).pending
    shutil.rmtree("results")
    assert marginlab("report", "--from", "runs.zip", "--output", "again").exit_code == 0
    assert Path("again/summary.csv").read_bytes() == expected


def test_label_noise_reaches_only_the_rows_that_are_trained_on(here):
    experiment = {"datasets": ["digits"], "methods": ["linear-svm"], "repeats": 1, "svm": {"alpha": 0.1}}
    plain = plan_of(settings_with(e=experiment | {"split": {"count": 900}}))
    plan = complete(settings_with(e=experiment | {"split": {"count": 900}, "sweep": {"noise": [0, 0.4, 1]}}))
    clean, some, random = (cell.spread("accuracy").mean for cell in load_results(plan).cells)
    # With noise on the test labels too, no model could pass 64%.
    assert clean > some > 70 and random < 25 and plain.runs.keys() < plan.runs.keys()
    noisy = load_dataset(paths.prepared(list(plan.data)[1]))
    assert np.mean(noisy.noisy_y != noisy.train.y) == pytest.approx(0.4 * 0.9, abs=0.02)
