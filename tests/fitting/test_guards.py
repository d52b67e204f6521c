"""`fit`'s guards, on generated tables that are like the real ones on which they once misfired."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from marginlab import Classifier
from marginlab.datasets import read
from marginlab.datasets.own import own_data
from marginlab.report.analysis.results import load_results
from marginlab.report.rendering.opening import opening
from marginlab.splits.neighbours import clusters
from marginlab.study import paths
from marginlab.study.running.data_jobs import make_split, prepare_data
from tests.support import plan_of, settings_with

QUICK = {"settings": {"effort": 0.1}}
pytestmark = pytest.mark.filterwarnings("ignore:the model")


def saved(frame, name="t.csv"):
    frame.to_csv(name, index=False)
    return Path(name)


def visits(patients, *, name="patient_id", spread=0.2, seed=0):
    """Six rows for each patient, in no order. The label is the patient's, and `lab0` says a little of it."""
    random = np.random.default_rng(seed)
    traits, who = random.normal(size=(patients, 4)), random.permutation(np.arange(patients).repeat(6))
    ill = traits[:, 0] + 1.5 * random.normal(size=patients) > 0
    table = pd.DataFrame((traits[who] + spread * random.normal(size=(len(who), 4))).round(3)).add_prefix(
        "lab"
    )
    return table.assign(**{name: 1000 * seed + who}, label=np.where(ill[who], "ill", "well"))


def sorted_by_site(rows=400):
    """Independent rows, listed site by site. The sites differ in what is measured, but the rule is one."""
    random = np.random.default_rng(0)
    y, site = random.integers(2, size=rows), np.arange(rows) * 25 // rows
    X = (
        6 * random.normal(size=(25, 4))[site] * [0, 1, 1, 1] / 2
        + random.normal(size=(rows, 4))
        + 3 * y[:, None]
    )
    return pd.DataFrame(X.round(3)).add_prefix("x").assign(label=y)


def test_a_sorted_table_is_no_series():
    ours, independent = (
        Classifier(independent=each, **QUICK).fit(sorted_by_site()) for each in (False, True)
    )
    notes = " ".join(ours.notes_)
    assert "25 runs" in notes and "time" not in notes and "latest" not in notes
    assert ours.held_out_accuracy_ == pytest.approx(independent.held_out_accuracy_, abs=0.05)


@pytest.mark.parametrize("name", ["id", "account_id", "Individual ID", "storeId", "subject"])
def test_a_recurring_id_gives_the_groups_in_any_order_however_unlike_its_rows(name):
    table = visits(40, name=name, spread=9).astype({name: str})
    table[name] = table[name].replace("7", "207a")
    data = own_data(saved(table))
    assert data.train.X.shape[1] == 4 and set(np.bincount(data.test.groups)) == {0, 6}


@pytest.mark.parametrize("name", ["valid", "index", "lipid"])
def test_other_names_do_not(name):
    assert own_data(saved(visits(40, name=name, spread=9))).train.groups is None


def test_a_column_of_any_name_gives_the_groups_if_its_rows_are_alike_but_a_measurement_never():
    assert "same 'prof'" in own_data(saved(visits(60, name="prof"))).finding
    skewed = visits(60, name="students").eval("students = students ** 3")
    for table in (visits(60, name="age"), skewed):
        data = own_data(saved(table))
        assert "with the same" not in data.finding and data.train.X.shape[1] >= 5


def test_a_column_that_is_constant_in_each_group_does_not_fix_the_label():
    table = visits(90)
    table["beauty"] = np.random.default_rng(0).normal(size=90).round(4)[table["patient_id"]]
    assert not own_data(saved(table)).telling
    assert own_data(saved(table.assign(refund=table["label"] == "ill"))).telling == ["refund"]


def test_a_column_that_is_learnt_by_heart_stays_and_gets_a_second_score(here):
    table = visits(100, name="country", spread=2)
    table["country"] = table["country"].map("land {}".format)
    model, grouped = (Classifier(group=each, **QUICK).fit(table) for each in (None, "country"))
    second = re.search(r"values of 'country'.* For new values: ([\d.]+)%", " ".join(model.notes_))
    assert model.held_out_accuracy_ > 0.95 and "determine" not in " ".join(model.notes_)
    assert (
        float(second[1]) == pytest.approx(100 * grouped.held_out_accuracy_, abs=0.1) and float(second[1]) < 75
    )
    plan = plan_of(
        settings_with({"t": {"path": str(saved(table))}}, e={"datasets": ["t"], "methods": ["gamm"]})
    )
    assert "leans on having seen the values of 'country'" in " ".join(opening(load_results(plan)).paragraphs)
    table["country"] = np.random.default_rng(0).permutation(table["country"])
    assert not own_data(saved(table)).by_heart


@pytest.mark.parametrize("options", [{}, {"time": "day", "group": "patient_id"}, {"time": "day"}])
@pytest.mark.parametrize("is_panel", [False, True])
def test_time_and_groups_both_hold(options, is_panel):
    table = visits(150)
    days = np.random.default_rng(0).integers(700, size=len(table))
    table = table.sort_values("patient_id") if is_panel else table
    days = np.tile(np.arange(12), 75) * 9 if is_panel else days
    table["patient_id"] //= 2 if is_panel else 1
    # The features let the test see which patient and which day each row is of.
    table = table.assign(day=pd.Timestamp(2023, 1, 1) + pd.to_timedelta(days, "D"), when=days + 0.5)
    table = table.assign(who=table["patient_id"] + 0.5).sort_values("day")[
        ["patient_id", "day", "who", "when", "label"]
    ]
    data = own_data(saved(table), **options)
    (who, when), (later_who, later_when) = data.train.X.T[:2], data.test.X.T[:2]
    assert not set(who) & set(later_who) and when.max() < later_when.min()
    assert len(who) > len(table) / 3 and len(later_who) > len(table) / 12


def test_a_studys_folds_keep_both_too(here):
    table = visits(100)
    days = np.random.default_rng(0).integers(700, size=len(table))
    table = table.assign(day=pd.Timestamp(2023, 1, 1) + pd.to_timedelta(days, "D")).sort_values("day")
    experiment = {"datasets": ["t"], "methods": ["gamm"], "folds": 3}
    plan = plan_of(settings_with({"t": {"path": str(saved(table))}}, e=experiment))
    prepare_data(*plan.data.values())
    assert len(plan.splits) == 3
    for split in plan.splits.values():
        make_split(split)
        with np.load(paths.split(split.id)) as rows:
            train, test = table.iloc[rows["train"]], table.iloc[rows["rest"]]
        assert train["day"].max() < test["day"].min() and not set(train["patient_id"]) & set(
            test["patient_id"]
        )


def reviews(count, copies):
    random = np.random.default_rng(0)
    texts = [" ".join(f"word{each}" for each in random.integers(500, size=8)) for _ in range(count)]
    table = pd.DataFrame({"text": texts, "label": random.integers(2, size=count)})
    return pd.concat([table, table.sample(copies, random_state=0, replace=True)]).sample(
        frac=1, random_state=0
    )


def test_copies_of_a_text_stay_together_whatever_the_other_columns_hold():
    table = reviews(200, 150).assign(stars=np.random.default_rng(0).normal(size=350))
    data = own_data(saved(table))
    assert "which leaves 200 groups" in data.finding and not set(data.train.groups) & set(data.test.groups)
    table["text"] = [f"I agree with statement number {row % 5}" for row in range(350)]
    assert own_data(saved(table)).train.groups is None


@pytest.mark.parametrize("count", [60, 2_500])
def test_near_copies_are_clustered(count):
    random = np.random.default_rng(0)
    owners = np.arange(count).repeat(5)
    found = clusters(random.normal(size=(count, 8))[owners] + 0.01 * random.normal(size=(len(owners), 8)))
    assert len(set(zip(owners, found, strict=True))) == len(set(found)) == count


def test_a_model_file_holds_no_free_text_and_predicts_as_the_model_did():
    table = reviews(30, 400)
    model = Classifier(independent=True, **QUICK).fit(table)
    model.save("m")
    with zipfile.ZipFile("m") as archive:
        assert not any(re.search(rb"word\d+ word", archive.read(name)) for name in archive.namelist())
    assert len(model.model_.schema.layout.columns[0].categories) == 30
    np.testing.assert_array_equal(Classifier.load("m").predict_proba(table), model.predict_proba(table))


@pytest.fixture
def states(run):
    """A panel of 40 states that differ much in density, and a model of it."""
    random = np.random.default_rng(0)
    state = np.arange(40).repeat(20)
    density = np.exp(2 * random.normal(size=40))[state] * (1 + 0.01 * (np.arange(800) % 20))
    density[state == 0] /= 1e3
    table = pd.DataFrame({"state": [f"state {each}" for each in state], "density": density})
    table["heat"], table["kind"] = random.normal(15, 6, 800).round(1), random.choice(["urban", "rural"], 800)
    saved(table.assign(label=table["heat"] + random.normal(0, 3, 800) > 15))
    run("fit t.csv --model m --method linear-svm --independent")
    return table


def test_only_a_changed_meaning_is_refused(run, refused, states):
    ordinary = (
        states[:20],
        states[:40].assign(state="a new state"),
        states.assign(heat=states["heat"] + 40),
        states.assign(heat=states["heat"].where(states.index % 5 == 0)),
    )
    for table in ordinary:
        result = run(f"predict {saved(table, 'new.csv')} --model m")
        assert len(result.stdout.split()) == len(table) and "warning" in result.stderr
    changed = {
        "heat": [states["heat"] * 1.8 + 32, states["heat"] * 10, np.nan],
        "kind": [states["kind"].map({"urban": "town", "rural": "land"})],
    }
    for name, values in [(key, each) for key in changed for each in changed[key]]:
        assert f"'{name}'" in refused(
            f"predict {saved(states.assign(**{name: values}), 'new.csv')} --model m"
        )


def test_python_refuses_a_changed_unit_unless_anyway():
    kilos = np.random.default_rng(0).normal(75, 15, 200).round(1)
    model = Classifier("linear-svm").fit(
        pd.DataFrame({"weight": [f"{each} kg" for each in kilos]}), kilos > 80
    )
    pounds = pd.DataFrame({"weight": [f"{each * 2.2:.1f} lb" for each in kilos[:3]]})
    with pytest.raises(ValueError, match="'lb', and in the training set in 'kg'"):
        model.predict(pounds)
    with pytest.warns(UserWarning, match="weight"):
        assert len(model.set_params(anyway=True).predict(pounds)) == 3


@pytest.mark.parametrize("labels", [(0, 1), (-1, 1), (False, True), ("No", "Yes")])
@pytest.mark.parametrize("share", [0.2, 0.8])
def test_a_threshold_is_about_1_true_or_yes_whatever_their_share(labels, share):
    random = np.random.default_rng(0)
    is_one = random.random(300) < share
    X = is_one[:, None] + random.normal(size=(300, 1))
    model = Classifier("linear-svm", threshold=0.6).fit(X, np.array(labels)[is_one.astype(int)])
    chosen = model.predict(X) == labels[1]
    assert chosen.any() and np.array_equal(chosen, model.predict_proba(X)[:, 1] >= 0.6)
    assert np.array_equal(chosen, model.decision_function(X) > 0)


def test_sample_weight_is_scikit_learns_name_for_the_weights():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 2)), np.arange(100) % 2
    models = [Classifier(**QUICK).fit(X, y, **{name: 1 + 9 * y}) for name in ("sample_weight", "weights")]
    np.testing.assert_array_equal(*(model.predict_proba(X) for model in models))
    assert models[0].predict(X).mean() > 0.9


def test_a_trailing_minus_and_letter_case_with_a_meaning():
    rows = [("12,50-", "AABB"), ("3,25", "aabb"), ("1.200,00-", "AaBb")] * 2
    Path("t.csv").write_text("sum;genes;label\n" + "".join(f"{a};{b};{b}\n" for a, b in rows))
    data = read("t.csv")
    assert data.X[:3, 0].tolist() == [-12.5, 3.25, -1200] and data.y.tolist() == [b for _, b in rows]
    assert np.array_equal(data.X[:3, 1:] @ data.X[:3, 1:].T, np.eye(3))
    assert np.array_equal(read("t.csv", like=data).X, data.X)
    Path("t.csv").write_text("a,label\n" + "1,Yes\n2,YES\n3,no\n" * 20 + "4,yEs\n")
    assert len(read("t.csv").classes) == 3
