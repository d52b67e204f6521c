"""The default score is the one that new data gets, and a later file means what the training file meant."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from marginlab import Classifier
from marginlab.datasets import read
from marginlab.datasets.own import own_data
from marginlab.models.scores import accuracy_interval

pytestmark = pytest.mark.slow


@pytest.fixture
def inputs(shared):
    return shared / "inputs"


def score(text, lead="ccuracy"):
    """The figure, and the two ends of its interval."""
    found = re.search(lead + r": ([\d.]+)% of .*? interval ([\d.]+)% to ([\d.]+)%", text)
    return tuple(map(float, found.groups()))


@pytest.mark.parametrize(
    "name", ["twice", "oversampled", "patients", "record_numbers", "daily", "sorted_times"]
)
def test_the_score_is_near_that_on_fresh_rows(run, inputs, name):
    reported, low, high = score(run(f"fit {inputs}/leaks/{name}.csv --model m").stdout)
    fresh, *interval = score(run(f"predict {inputs}/leaks/{name}_new.csv --model m").stderr)
    assert abs(reported - fresh) < 15 and low <= interval[1] and interval[0] <= high


@pytest.mark.parametrize("name", ["leaks/replicate_ids.csv", "leaks/augmented", "visits.csv"])
def test_random_labels_score_near_chance(run, inputs, name):
    """The 50 leaves hold a pattern by chance: on their true groups, scikit-learn's SVC scores 60% too."""
    result = run(f"fit {inputs}/{name} --model m --method rbf-svm")
    assert score(result.stdout)[0] < 70 and result.stderr.count("Every split follows that") == 1
    assert score(run(f"fit {inputs}/{name} --model m --method rbf-svm --independent").stdout)[0] > 85


def test_a_subfolder_stays_on_one_side():
    random = np.random.default_rng(0)
    for patient in range(12):
        Path(folder := f"scans/{'ab'[patient % 2]}/p{patient}").mkdir(parents=True)
        for number in range(4):
            Image.fromarray(random.integers(0, 255, (12, 12), np.uint8)).save(f"{folder}/{number}.png")
    data = own_data(Path("scans"))
    assert set(np.bincount(data.test.groups)) == {0, 4} and not set(data.test.groups) & set(data.train.groups)


def test_a_named_time_holds_the_latest_rows_out():
    random = np.random.default_rng(0)
    step = random.permutation(200) / 7
    pd.DataFrame({"step": step, "label": random.integers(2, size=200)}).to_csv("t.csv", index=False)
    data = own_data(Path("t.csv"), time="step")
    assert data.train.X.max() < data.test.X.min()


@pytest.mark.parametrize(
    ("name", "column", "most"), [("refund", "refund", 90), ("label_dummies", "is_dent", 45)]
)
def test_columns_that_fix_the_label_get_a_second_score(run, inputs, name, column, most):
    first, second = run(f"fit {inputs}/leaks/{name}.csv --model m").stdout.splitlines()[1:3]
    assert (
        score(first)[0] == 100 and f"'{column}'" in second and score(second, "Without (?:it|them)")[0] < most
    )


def test_copies_in_a_test_file_get_a_second_score(run, inputs):
    train, fresh = (pd.read_csv(f"{inputs}/leaks/{name}.csv") for name in ("twice", "twice_new"))
    pd.concat([train[:100], fresh]).to_csv("test.csv", index=False)
    printed = run(f"fit {inputs}/leaks/twice.csv --test test.csv --model m").stdout
    assert re.search(r"100 of 700 test rows also occur.* Without them: [\d.]+% of 600 rows", printed)


@pytest.mark.parametrize("stem", ["thousands.csv", "percent.csv", "offset.csv"])
def test_a_later_notation_is_read_rightly(run, inputs, stem):
    run(f"fit {inputs}/later/{stem.replace('.', '_train.')} --model m")
    assert score(run(f"predict {inputs}/later/{stem.replace('.', '_new.')} --model m").stderr)[0] == 100


@pytest.mark.parametrize("stem", ["durations.parquet", "wavelengths.csv", "hash_rows.csv"])
def test_every_later_row_gets_its_right_label(run, inputs, stem):
    run(f"fit {inputs}/later/{stem.replace('.', '_train.')} --model m")
    predicted = run(f"predict {inputs}/later/{stem.replace('.', '_new.')} --model m").stdout
    assert predicted.split() == (inputs / "later" / re.sub(r"\..*", "_truth.txt", stem)).read_text().split()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("zone_dropped_new.csv", "'seen'.*--anyway"),
        ("body_stray_quote.csv", "line 12"),
        ("body_pounds.csv", "'weight'.*--anyway"),
        ("body_void.csv", "'weight'.*--anyway"),
        ("initials_new.csv", "'sex'.*--anyway"),
        ("base_new.svm", "count from 1.*--anyway"),
        ("unsaved_formulas_new.xlsx", "cell B2"),
    ],
)
def test_a_later_file_that_changed_is_refused(run, refused, inputs, name, cause):
    (train,) = (inputs / "later").glob(f"{name.split('_')[0]}*_train.*")
    run(f"fit {train} --model m --method linear-svm")
    assert re.search(cause, refused(f"predict {inputs}/later/{name} --model m"))
    if "anyway" in cause:
        assert run(f"predict {inputs}/later/{name} --model m --anyway").stdout


def test_a_blank_row_gets_its_line_and_a_frame_in_other_units_is_refused(run, inputs):
    run(f"fit {inputs}/later/body_train.csv --model m")
    assert len(run(f"predict {inputs}/later/body_blank_row.csv --model m").stdout.splitlines()) == 10
    model, pounds = Classifier.load("m"), pd.read_csv(inputs / "later/body_pounds.csv")
    with pytest.raises(ValueError, match="'weight'"):
        model.predict(pounds)
    with pytest.warns(UserWarning, match="'weight'"):
        assert len(model.set_params(anyway=True).predict(pounds)) == 100


def test_ordinary_later_rows_are_predicted(run):
    """Release 0.2.0 predicted these too: they guard the new checks against false alarms."""

    def orders(rows, year):
        random = np.random.default_rng(year)
        days = pd.Timestamp(year, 1, 1) + pd.to_timedelta(random.integers(365, size=rows), "D")
        frame = pd.DataFrame({"day": days, "year": year - random.integers(2, size=rows)})
        frame["name"] = [f"customer {year}-{row}" for row in range(rows)]
        frame["shop"], frame["sum"] = random.choice([*"ABCD"], rows), random.normal(50, 9, rows).round(2)
        return frame.assign(label=frame["sum"] + random.normal(0, 5, rows) > 50)

    orders(300, 2020).to_csv("train.csv", index=False)
    run("fit train.csv --model m")
    for later in (new := orders(200, 2022), new[new.shop == "B"], new[:1]):
        later.to_csv("new.csv", index=False)
        assert len(run("predict new.csv --model m").stdout.splitlines()) == len(later)


@pytest.mark.parametrize(
    ("name", "least"),
    [
        *(
            (f"{stem}.csv", 90)
            for stem in ("two_digit_years", "clock_times", "units", "brackets", "detection_limit")
        ),
        ("wordy.csv", 80),
        ("minus_9999.csv --method linear-svm", 85),
        ("outlier.csv --method linear-svm", 90),
        ("outlier.csv --method ce", 90),
        ("merged_cells.xlsx", 90),
        ("overshoot.npz --method gamm", 90),
    ],
)
def test_ordinary_cells_are_read(run, inputs, name, least):
    assert score(run(f"fit {inputs}/cells/{name} --model m").stdout)[0] > least


@pytest.mark.parametrize(
    ("name", "cause", "remedy"),
    [
        ("three_sheets.xlsx", "'2022', '2023', '2024'.*--sheet", "--sheet 2023"),
        ("cp1250.csv", "--encoding", "--encoding cp1250"),
        ("unknown_labels.csv", "line 4: the label is '\\?'", None),
    ],
)
def test_ambiguous_files_are_refused(run, refused, inputs, name, cause, remedy):
    assert re.search(cause, refused(f"fit {inputs}/cells/{name} --model m"))
    if remedy:
        run(f"fit {inputs}/cells/{name} --model m {remedy}")


def test_labels_keep_their_spelling(inputs):
    assert len(read(inputs / "cells/case_classes.csv").classes) == 6
    assert "dobře" in read(inputs / "cells/cp1250.csv", encoding="cp1250").classes
    Path("t.csv").write_text("a,label\n" + "1,012.3\n2,045.6\n" * 3)
    assert read("t.csv").classes.tolist() == ["012.3", "045.6"]


def test_mixed_units_stay_text():
    Path("t.csv").write_text("a,label\n" + "".join(f"{n} kg,0\n{n} lb,1\n" for n in range(8)) * 3)
    assert "a=3 lb" in read("t.csv").feature_names


@pytest.mark.parametrize("method", [None, "linear-svm", "sklearn.linear_model:LogisticRegression"])
def test_balanced_probabilities_stay_true(method):
    random = np.random.default_rng(0)
    y = random.random(4_000) < 0.05
    X = random.normal(size=(len(y), 3)) + 1.2 * y[:, None] * [1, 0, 0]
    model = Classifier(method, balanced=True).fit(X[:2_000], y[:2_000])
    assert model.predict_proba(X[2_000:])[:, 1].mean() == pytest.approx(0.05, abs=0.02)
    assert model.predict(X[2_000:])[y[2_000:]].mean() > 0.5


def test_an_interval_counts_groups():
    hits = np.arange(40) % 4 > 0
    alone, tenfold = accuracy_interval(hits), accuracy_interval(hits.repeat(10), np.arange(40).repeat(10))
    assert tenfold == pytest.approx(alone, abs=0.025)


def test_no_shared_test_file_is_refused(shared):
    folders = [path.parent for path in shared.glob("*tables/*/train.csv.gz")]
    assert len(folders) == 28
    for folder in folders:
        assert len(own_data(folder / "train.csv.gz", folder / "test.csv.gz").test.y)


def test_a_series_does_not_lean_on_its_dates_or_on_a_stretch_of_one_class(run, inputs):
    """The last 211 days all have one class."""
    for seed in (1, 2):
        result = run(f"fit {inputs}/leaks/daily.csv --model m --seed {seed}")
        assert score(result.stdout)[0] < 62 and "earlier parts" in result.stderr
