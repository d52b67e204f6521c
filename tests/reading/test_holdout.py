import numpy as np
import pytest

from marginlab._errors import InputError
from marginlab.datasets.dataset import load_dataset, load_training_groups, save_dataset
from marginlab.datasets.labelled import Labelled
from marginlab.datasets.own import own_data
from marginlab.readers.request import Request
from tests.reading.samples import noise, npz


def study(path, test_path=None, seed=0, share=0.25, **options):
    dataset = own_data(path, test_path, test_share=share, seed=seed, **options)
    return dataset, dataset.classes, "\n".join(dataset.notices)


def table(labels):
    return "a,label\n" + "".join(f"{row}.5,{label}\n" for row, label in enumerate(labels))


def test_the_split_is_seeded_stratified_and_complete(write):
    path = write(table(["dog"] * 32 + ["cat"] * 8))
    (dataset, classes, notes), again, other = study(path), study(path)[0], study(path, seed=1)[0]
    assert classes == ["cat", "dog"] and np.bincount(dataset.test.y).tolist() == [2, 8]
    assert sorted([*dataset.train.X[:, 0], *dataset.test.X[:, 0]]) == [row + 0.5 for row in range(40)]
    assert np.array_equal(dataset.train.y, dataset.train.X[:, 0] < 32)
    assert np.array_equal(dataset.test.X, again.test.X) and not np.array_equal(dataset.test.X, other.test.X)
    assert "held out 10 of 40 rows" in notes and "too small" not in notes


def test_nothing_is_learned_from_held_out_rows(write):
    labels = [0, 1] * 10
    held = study(write(table(labels)))[0].test.X[:, 0].astype(int).tolist()
    kept = sorted(set(range(20)) - set(held))
    cells = dict.fromkeys(held, "1000,new") | {row: f"{row},old" for row in kept} | {kept[0]: ",old"}
    dataset, _, notes = study(
        write("a,b,label\n" + "".join(f"{cells[row]},{labels[row]}\n" for row in range(20)))
    )
    assert dataset.train.X[0].tolist() == [np.median(kept[1:]), 1]
    assert dataset.test.X.tolist() == [[1000, 0]] * len(held)
    assert "filled 1 empty cell" in notes and "'new' in 'b'" in notes


def test_a_class_too_small_stays_in_training_and_is_reported(write):
    dataset, _, notes = study(write(table(["common"] * 8 + ["rare"])), share=0.5)
    assert dataset.train.y.tolist() == [0, 0, 0, 0, 1]
    assert "the class 'rare' is too small" in notes


@pytest.mark.parametrize(
    ("train", "test"),
    [("a,label\n1,0\n2,1\n", "a,label\n2,1\n3,1\n"), ("0 1:1\n1 2:1\n", "1 1:0 2:1\n1 2:3\n")],
)
def test_test_rows_that_occur_in_training_are_counted(write, train, test):
    dataset, _, notes = study(write(train, "train"), write(test))
    assert dataset.test.y.tolist() == [1, 1]
    assert "1 of 2 test rows also occur" in notes


def test_a_few_repeated_rows_are_no_alarm(write):
    test = table("ab" * 5).replace(".5", ".25").replace("0.25", "0.5")
    notes = study(write(table("ab" * 5), "train"), write(test))[2]
    assert "1 of 10 test rows also occur" in notes and "warning" not in notes


def test_the_final_model_has_the_columns_that_were_scored(write):
    # Few of these names recur among the training rows, but enough do among all rows.
    text = "a,name,label\n" + "".join(f"{row / 7},n{row // 2},{row % 2}\n" for row in range(80))
    labelled = Labelled.load(Request(write(text), print))
    dataset, scored = labelled.split(None, 0.25, 0)
    part, final = labelled.encode(scored=scored)
    assert final.layout.feature_names() == scored.layout.feature_names() == ["a"]
    assert len(labelled.encode()[1].layout.feature_names()) == 41
    assert final.layout.columns[0].median == pytest.approx(np.median(part.X)) != np.median(dataset.train.X)


def visits(patients):
    rows = (
        f"{patient + visit / 10},P{patient},{patient % 2}\n" for patient in patients for visit in range(4)
    )
    return "a,patient,label\n" + "".join(rows)


def test_groups_stay_on_one_side_and_reach_the_prepared_file(write, tmp_path):
    dataset, _, notes = study(write(visits(range(16))), group="Patient")
    save_dataset(dataset, tmp_path / "prepared")
    train, test = (load_dataset(tmp_path / "prepared").train, dataset.test)
    assert train.X.shape == (48, 1) and np.bincount(test.y).tolist() == [8, 8]
    assert not set(train.X[:, 0].astype(int)) & set(test.X[:, 0].astype(int))
    assert train.groups.tolist() == train.X[:, 0].astype(int).tolist()
    assert np.array_equal(load_training_groups(tmp_path / "prepared")[0], train.groups)
    assert "16 groups" in notes and "warning" not in notes


def test_a_group_in_both_files_is_refused(write):
    with pytest.raises(InputError, match="the group 'P3' is in the training set too"):
        study(write(visits(range(4)), "train"), write(visits([3, 9])), group="patient")


def test_an_array_may_name_the_groups(write):
    content = npz(X=noise(8, 12, 12), y=[0, 1] * 4, who=list("ababcdcd"))
    dataset = study(write(content), share=0.5, group="who")[0]
    assert len(set(dataset.test.groups) - set(dataset.train.groups)) == 2
    test = write(npz(X=noise(2, 12, 12, seed=1), y=[0, 1]), "test")
    assert study(write(content), test, group="who")[0].train.groups.tolist() == [0, 1, 0, 1, 2, 3, 2, 3]


@pytest.mark.parametrize(
    ("content", "group", "cause"),
    [
        (visits(range(8)).replace("P5", ""), "patient", "line 22: this row has no group"),
        (visits(range(8)), "label", "is the label"),
        (visits(range(8)), "ward", "there is no column 'ward'"),
        (visits(range(2)), "patient", "8 rows in 2 groups are too few"),
        ("0 1:1\n1 1:2\n", "1", "not a table"),
    ],
    ids=range(5),
)
def test_groups_that_cannot_be_used(write, content, group, cause):
    with pytest.raises(InputError, match=cause):
        study(write(content), group=group)


def test_a_files_own_test_part_is_used(write):
    test = noise(1, 12, 12, seed=1)
    dataset, _, _ = study(write(npz(x_train=noise(2, 12, 12), y_train=[3, 5], x_test=test, y_test=[5])))
    assert np.array_equal(dataset.test.X, test[:, None]) and dataset.test.y.tolist() == [1]


@pytest.mark.parametrize(
    ("train", "test", "cause"),
    [
        (table("aaa"), None, "needs two classes"),
        (table("ab"), None, "too few"),
        (table(np.arange(30) / 7), None, "not measurements"),
        ("1:1\n1:2\n", None, "no labels"),
        (table("ab"), table("ac"), "test, line 3: the label 'c' is not among"),
        (table("ab"), "a\n1\n", "test: there are no labels"),
    ],
)
def test_what_cannot_be_studied(write, train, test, cause):
    with pytest.raises(InputError, match=cause):
        study(write(train), test and write(test, "test"))
