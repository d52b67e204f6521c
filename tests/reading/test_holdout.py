import numpy as np
import pytest

from marginlab._errors import InputError
from marginlab.readers import read_for_study
from tests.reading.samples import noise, npz


def study(path, test_path=None, seed=0, share=0.25):
    notes = []
    dataset, classes = read_for_study(
        path, test_path, label=None, test_share=share, seed=seed, notify=notes.append
    )
    return dataset, classes, "\n".join(notes)


def table(labels):
    return "a,label\n" + "".join(f"{row},{label}\n" for row, label in enumerate(labels))


def test_the_split_is_seeded_stratified_and_complete(write):
    path = write(table(["dog"] * 32 + ["cat"] * 8))
    (dataset, classes, notes), again, other = study(path), study(path)[0], study(path, seed=1)[0]
    assert classes == ["cat", "dog"] and np.bincount(dataset.test.y).tolist() == [2, 8]
    assert sorted([*dataset.train.X[:, 0], *dataset.test.X[:, 0]]) == list(range(40))
    assert np.array_equal(dataset.train.y, dataset.train.X[:, 0] < 32)
    assert np.array_equal(dataset.test.X, again.test.X) and not np.array_equal(dataset.test.X, other.test.X)
    assert "warning" not in notes


def test_nothing_is_learned_from_held_out_rows(write):
    labels = [0, 1] * 10
    held = study(write(table(labels)))[0].test.X[:, 0].tolist()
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
