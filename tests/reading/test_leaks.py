"""Columns that would make a score look better than the model is."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from marginlab.datasets.own import own_data
from tests.reading.samples import noted, npz, read_quietly, refusal

ROWS = 200
SORTED = np.arange(ROWS) // 100


def drawn(seed=0):
    return np.random.default_rng(seed)


@pytest.fixture
def read_with(write):
    def read_with(values, name="c", labels=SORTED, header=True, **options):
        frame = pd.DataFrame({name: values, "a": drawn(9).normal(size=len(values)), "label": labels})
        return read_quietly(write(frame.to_csv(index=False, header=header)), label=3, **options)

    return read_with


@pytest.fixture
def studied(write):
    def studied(values, name="c", labels=SORTED, **options):
        frame = pd.DataFrame({name: values, "a": drawn(9).normal(size=len(values)), "label": labels})
        return own_data(write(frame.to_csv(index=False)), **options)

    return studied


def warnings_of(data):
    return " ".join(note for note in data.notes if note.startswith("warning"))


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(
    "values",
    [
        np.arange(ROWS),
        np.arange(ROWS, 0, -1.0),
        1000 + 10 * np.arange(ROWS),
        4 * 10**9 + np.arange(ROWS),
        drawn().permutation(ROWS),
        np.sort(drawn().choice(1000, ROWS, replace=False)),
        np.r_[np.arange(ROWS - 3), 5, 6, 7],
        np.r_[np.arange(120), np.arange(80)],
        np.r_[np.nan, np.arange(ROWS - 1)],
        [f"{row:05}" for row in range(ROWS)],
        [f"case {row}" for row in range(ROWS)],
    ],
    ids=[
        "up",
        "down",
        "tens",
        "large",
        "shuffled",
        "filtered",
        "repeats",
        "joined",
        "a gap",
        "padded",
        "words",
    ],
)
def test_columns_that_count_or_identify_rows_are_left_out(read_with, values, header):
    data = read_with(values, header=header)
    assert data.X.shape == (ROWS, 1) and any("left out" in note for note in data.notes)


def test_a_lone_counter_is_kept_with_a_warning(write):
    rows = "".join(f"{row},{row % 2}\n" for row in range(40))
    data = read_quietly(write("year,label\n" + rows))
    assert data.X.shape == (40, 1) and "'year' seems to number the rows" in warnings_of(data)
    assert "no column to learn from" in refusal(write("id,label\n" + rows))


@pytest.mark.parametrize(("name", "keep"), [("year", "Year"), ("year", [1]), ("id", "id")])
def test_a_measurement_in_steps_of_one_can_be_kept(read_with, name, keep):
    years, labels = 1800 + np.arange(ROWS), drawn().integers(0, 2, ROWS)
    assert noted(read_with(years, name, labels), "name it with --keep")
    data = read_with(years, name, labels, keep=keep)
    assert data.X[:, 0].tolist() == years.tolist() and not noted(data, "left out")


def test_a_kept_column_is_still_watched_and_must_exist(read_with, studied):
    assert studied(np.arange(ROWS), keep=["c"]).telling == ["c"]
    with pytest.raises(ValueError, match="there is no column 'year'"):
        read_with(np.arange(ROWS), keep="year")
    with pytest.raises(ValueError, match="'c' cannot be kept, and also be ignored"):
        read_with(np.arange(ROWS), keep="c", ignore="c")


def test_an_arrays_row_numbers_are_left_out(write):
    assert read_quietly(write(npz(X=np.c_[np.arange(ROWS), drawn().random(ROWS)], y=SORTED))).X.shape[1] == 1


@pytest.mark.parametrize(
    "values",
    [
        drawn().integers(0, 10**6, ROWS),
        np.sort(drawn().integers(0, 300, ROWS)),
        drawn().integers(18, 90, ROWS),
        np.arange(ROWS) % 24,
        np.linspace(0, 1, ROWS),
        1_700_000_000 + np.arange(ROWS),
    ],
    ids=["incomes", "sorted counts", "ages", "hours", "a grid", "times"],
)
def test_measurements_are_kept_without_alarm(read_with, values):
    data = read_with(values, labels=drawn(1).integers(0, 2, ROWS))
    assert data.feature_names == ["c", "a"] and not warnings_of(data)


@pytest.mark.parametrize(
    "values",
    [
        SORTED + drawn().random(ROWS) / 2,
        np.where(SORTED, "paid", "open"),
        np.r_[1, 1, SORTED[2:]],
    ],
    ids=["a number", "a word", "nearly a copy"],
)
def test_a_column_that_gives_the_label_away_is_named(studied, values):
    assert studied(values).telling == ["c"] and not studied(values, ignore=["c"]).telling


def test_a_date_that_only_follows_the_classes_is_left_out(studied):
    assert studied(np.datetime64("2020-01-01") + np.arange(ROWS)).train.X.shape[1] == 1


@pytest.mark.parametrize(
    ("name", "spell", "labels"),
    [
        ("mouse_id", "P{}".format, drawn().integers(0, 2, 40).repeat(5)),
        ("mouse_id", int, drawn().integers(0, 2, 40).repeat(5)),
        ("Subject", int, drawn().integers(0, 2, ROWS)),
    ],
    ids=["words", "numbers", "by name"],
)
def test_rows_that_belong_together_stay_together(read_with, studied, name, spell, labels):
    values = [spell(row // 5) for row in range(ROWS)]
    # The other columns may still tell the groups apart.
    for data in (studied(values, name, labels), studied(values, name, labels, ignore=[name])):
        assert data.train.X.shape[1] == 1 and set(np.bincount(data.test.groups)) == {0, 5}
    grouped = read_with(values, name, labels, group=name)
    assert grouped.feature_names == ["a"] and not warnings_of(grouped)
    assert grouped.groups.tolist() == [row // 5 for row in range(ROWS)]


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_tables_sorted_by_class_draw_no_false_alarm(write, name):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame.sort_values("target")
    data = read_quietly(write(frame.to_csv(index=False)))
    assert np.array_equal(data.X, frame.drop(columns="target").to_numpy(np.float32)) and not warnings_of(data)
