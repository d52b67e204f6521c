"""Our own model file."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from marginlab._errors import InputError
from marginlab.svm import AMMClassifier, GAMMClassifier, MMClassifier, PegasosClassifier, load_model


@pytest.fixture
def saved(board, tmp_path):
    GAMMClassifier(epochs=1, random_state=0).fit(*board).save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, header=None, **arrays):
    with np.load(path) as archive:
        text = json.dumps(json.loads(archive["header"].tobytes()) | (header or {}))
        arrays = dict(archive) | arrays | {"header": np.frombuffer(text.encode(), np.uint8)}
    with path.open("wb") as file:
        np.savez(file, **arrays)


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (GAMMClassifier(alpha=np.float32(0.01), class_weight={np.int64(7): 2}), np.array([7, -3])),
        (AMMClassifier(scale=False, assignment="batch"), np.array(["naïve", "a b"])),
        (MMClassifier(average=100, class_weight="balanced"), np.array(["x", "y"], object)),
        (PegasosClassifier(bias=0.0), np.array([True, False])),
    ],
)
def test_a_loaded_model_is_the_saved_one(board, model, labels, tmp_path):
    X = board[0] * [1, 30] + 7
    model.set_params(random_state=0).fit(X, labels[board[1]]).save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert (type(loaded), loaded.get_params()) == (type(model), model.get_params())
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)


def test_width_and_sparse_scaling_are_kept(tmp_path):
    X = sparse.csr_array(np.eye(4, 9) * [[1], [2], [3], [4]])
    model = GAMMClassifier(scale=True, random_state=np.random.RandomState(0)).fit(X, [0, 1, 2, 0])
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(
        load_model(tmp_path / "model").decision_function(X), model.decision_function(X)
    )
    with pytest.raises(ValueError, match="expecting 9 features"):
        load_model(tmp_path / "model").predict(np.eye(4))


def test_column_names_are_kept(board, tmp_path):
    frame = pytest.importorskip("pandas").DataFrame(board[0], columns=["a", "b"])
    GAMMClassifier(random_state=0).fit(frame, board[1]).save(tmp_path / "model")
    with pytest.raises(ValueError, match="same order"):
        load_model(tmp_path / "model").predict(frame[["b", "a"]])


def test_a_loaded_model_trains_on_as_the_saved_one_would(board, saved):
    expected = GAMMClassifier(epochs=1, random_state=0).fit(*board).partial_fit(*board)
    np.testing.assert_array_equal(load_model(saved).partial_fit(*board).coef_, expected.coef_)


def test_version_1_stays_readable():
    model = load_model(Path(__file__).with_name("version_1.npz"))
    assert model.predict([[9, 9], [9, 11], [11, 9], [11, 11]]).tolist() == ["even", "odd", "odd", "even"]


def test_a_later_version_is_refused(saved):
    rewrite(saved, {"version": 3})
    with pytest.raises(InputError, match=r"format version 3.*Upgrade"):
        load_model(saved)


@pytest.mark.parametrize(
    "arrays",
    [
        {"counts": np.array([1000, 1000])},
        {"class_order": np.array([0, 0])},
        {"mean": np.zeros(5)},
        {"std": np.array([1, np.nan])},
        {"classes": np.array([print, print], object)},
    ],
)
def test_inconsistent_or_pickled_arrays_are_refused(saved, arrays):
    rewrite(saved, **arrays)
    with pytest.raises(InputError, match="damaged"):
        load_model(saved)


def test_no_damage_goes_unnoticed(saved, board):
    intact, expected = saved.read_bytes(), load_model(saved).decision_function(board[0])
    for at in range(0, len(intact), 7):
        for damaged in (intact[:at], intact[:at] + bytes([intact[at] ^ 0x11]) + intact[at + 1 :]):
            saved.write_bytes(damaged)
            try:
                scores = load_model(saved).decision_function(board[0])
            except InputError as error:
                assert str(saved) in str(error)
            else:
                np.testing.assert_array_equal(scores, expected)


def test_other_files_are_refused(tmp_path):
    np.savez(tmp_path / "other.npz", a=1)
    (tmp_path / "data.svm").write_text("1 1:1\n")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=f"{path.name}: this .*marginlab SVM model"):
            load_model(path)


def test_saving_needs_a_fit_and_a_known_format(saved):
    with pytest.raises(NotFittedError):
        GAMMClassifier().save(saved)
    with pytest.raises(ValueError, match="format must be"):
        load_model(saved).save(saved, format="pickle")
