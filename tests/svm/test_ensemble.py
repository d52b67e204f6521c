"""The ensemble as its users meet it."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse, special
from sklearn.datasets import make_blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from marginlab._errors import InputError
from marginlab.datasets import make_checkerboard
from marginlab.svm import GAMMEnsembleClassifier, TunedGAMMClassifier, load_model
from marginlab.svm._folds import make_folds

NOT_REPETITION = "As in SGDClassifier, one step of weight 2 is not two steps."


def brief(**parameters):
    return GAMMEnsembleClassifier(**{"effort": 0.05, "random_state": 0} | parameters)


def noisy(n_rows, seed):
    """Rows, labels drawn from known probabilities, and those probabilities."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 4))
    truth = special.softmax(np.column_stack([2 * X[:, 0], np.abs(X[:, 1]), np.full(n_rows, -0.5)]), axis=1)
    return X, (random.random((n_rows, 1)) > truth.cumsum(axis=1)).sum(axis=1), truth


def texts(n_rows, seed):
    """Wide sparse rows, each with five of its class's 20 words and ten of 3,000 others."""
    random, y = np.random.default_rng(seed), np.arange(n_rows) % 3
    words = np.hstack(
        [random.integers(20, size=(n_rows, 5)) + 20 * y[:, None], random.integers(60, 3_060, (n_rows, 10))]
    )
    return sparse.csr_array(
        (np.ones(words.size), words.ravel(), np.arange(n_rows + 1) * 15), (n_rows, 3_060)
    ), y


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:No row can be held out")
@parametrize_with_checks(
    [GAMMEnsembleClassifier(effort=0.02)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": NOT_REPETITION,
        "check_sample_weight_equivalence_on_sparse_data": NOT_REPETITION,
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_needs_no_scaling_or_choice_of_columns():
    def disguised(seed):
        X, y = make_checkerboard(2_000, rows=3, columns=3, random_state=seed)
        useless = np.random.default_rng(seed).normal(size=(len(y), 5))
        return np.column_stack(
            [np.exp(5 * X[:, 0]), X[:, 1].astype(float) + 1e9, useless, np.ones(len(y))]
        ), y

    model = GAMMEnsembleClassifier(random_state=0).fit(*disguised(0))
    assert model.score(*disguised(1)) > 0.95
    assert sum(member["share"] for member in model.members_) == pytest.approx(1)
    assert max(model.members_, key=lambda member: member["share"])["focus"] == "columns"


@pytest.mark.slow
@pytest.mark.parametrize("n_rows", [1_500, 5_000])
def test_probabilities_are_calibrated_and_truer_than_a_forests(n_rows):
    """The larger set also gets machines on all rows, which no held-out row has scored."""
    model = GAMMEnsembleClassifier(random_state=0).fit(*noisy(n_rows, 0)[:2])
    X, y, truth = noisy(5_000, 1)
    found = model.predict_proba(X)
    forest = RandomForestClassifier(50, random_state=0).fit(*noisy(n_rows, 0)[:2])
    assert np.abs(found - truth).mean() < np.abs(forest.predict_proba(X) - truth).mean()
    assert found.max(axis=1).mean() == pytest.approx(model.score(X, y), abs=0.03)
    assert model.validation_error_ == pytest.approx(1 - model.score(X, y), abs=0.03)


def test_threads_change_nothing(board):
    one, two = (brief(n_jobs=n_jobs).fit(*board).predict_proba(board[0]) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_a_narrow_sparse_matrix_is_the_same_table(board):
    X = np.column_stack([board[0], np.eye(12)[np.arange(600) % 12]])
    dense, stored = (brief().fit(form(X), board[1]) for form in (np.asarray, sparse.csr_array))
    np.testing.assert_array_equal(dense.predict_proba(sparse.csr_array(X)), stored.predict_proba(X))


def test_wide_sparse_rows_stay_sparse():
    model, (X, y) = brief().fit(*texts(600, 0)), texts(300, 1)
    assert {member["encoding"] for member in model.members_} == {"terms", "scaled"}
    assert model.score(X, y) > 0.97
    np.testing.assert_allclose(model.predict_proba(X.toarray()), model.predict_proba(X))


def test_machines_too_large_to_keep_are_trained_again_on_all_rows(monkeypatch):
    monkeypatch.setattr("marginlab.svm._ensemble.members._MOST_WEIGHTS_KEPT", 1)
    monkeypatch.setattr("marginlab.svm._ensemble.recipe.MOST_WEIGHTS", 1)
    model = brief().fit(*noisy(600, 0)[:2])
    assert sum(member["machines"] for member in model.members_) == 1
    assert model.score(*noisy(1_000, 1)[:2]) > 0.6


def test_weights_move_the_decisions():
    X, y, _ = noisy(1_000, 0)
    plain, balanced = (brief(class_weight=weight).fit(X, y).predict(X) for weight in (None, "balanced"))
    assert np.mean(balanced[y == 2] == 2) > np.mean(plain[y == 2] == 2) + 0.3
    by_class, by_row = brief(class_weight={2: 4}).fit(X, y), brief().fit(X, y, np.where(y == 2, 4, 1))
    np.testing.assert_array_equal(by_class.predict_proba(X), by_row.predict_proba(X))


def test_rows_without_weight_are_left_out():
    X, y, _ = noisy(400, 0)
    found = brief().fit(X, y, y != 1).predict_proba(X)
    np.testing.assert_array_equal(found[:, [0, 2]], brief().fit(X[y != 1], y[y != 1]).predict_proba(X))
    assert not found[:, 1].any()


def test_groups_keep_repeated_subjects_from_flattering_the_model():
    X, subject = make_blobs(600, n_features=20, centers=60, cluster_std=0.1, random_state=0)
    y, names = subject % 2, np.array([f"patient {number}" for number in subject], object)
    assert brief().fit(X, y).validation_error_ < 0.05
    tuned = TunedGAMMClassifier(fixed={"epochs": 5}, random_state=0)
    assert min(trial["error"] for trial in tuned.search(X, y, groups=names)[1]) > 0.25
    model = brief().fit(X, y, groups=names)
    assert model.validation_error_ > 0.25
    assert model.predict_proba(make_blobs(200, n_features=20, centers=200, random_state=1)[0]).std() < 0.2


def test_folds_split_no_group_and_train_on_every_class():
    random = np.random.default_rng(0)
    group, target = random.integers(30, size=400), random.integers(3, size=400).astype(np.int32)
    target[0] = 3
    folds = make_folds(target, group, random, rows_wanted=400)
    assert sorted(np.concatenate([fold.held_out for fold in folds])) == list(
        np.flatnonzero(group != group[0])
    )
    for training, held_out in folds:
        assert not set(group[training]) & set(group[held_out])
        assert set(target[training]) == {0, 1, 2, 3}


def test_it_says_when_nothing_can_be_held_out():
    X, y = make_blobs(60, centers=3, random_state=1)
    with pytest.warns(UserWarning, match="No group can be held out.*not calibrated"):
        model = brief().fit(X, y, groups=y)
    assert model.score(X, y) == 1 and np.isnan(model.validation_error_)


def test_constant_columns_give_the_classes_shares():
    found = brief().fit(np.ones((200, 3)), np.arange(200) % 4 == 0).predict_proba([[1, 1, 1], [5, 0, 1e300]])
    np.testing.assert_allclose(found, [[0.75, 0.25]] * 2, atol=0.03)


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"effort": 0}, {}, "effort must be a number above 0"),
        ({"effort": "high"}, {}, "effort must be a number above 0"),
        ({}, {"groups": [1, 2]}, "groups has shape"),
        ({}, {"groups": np.full(600, np.nan)}, "groups contains NaN"),
        ({}, {"X": np.full((600, 5), 1e200)}, "too large"),
        ({}, {"y": np.zeros(600)}, "at least two classes"),
    ],
)
def test_bad_input_is_refused_and_loses_nothing(board, parameters, arguments, message):
    model = brief().fit(*board)
    before = model.predict_proba(board[0])
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(**{"X": board[0], "y": board[1]} | arguments)
    np.testing.assert_array_equal(model.predict_proba(board[0]), before)


@pytest.mark.parametrize("data", [noisy(400, 0)[:2], texts(300, 0)], ids=["table", "texts"])
def test_a_loaded_model_is_the_saved_one(data, tmp_path):
    X, y = data[0], np.array(["b", "naïve", "a"], object)[data[1]]
    model = brief(class_weight={"a": 2}).fit(X, y)
    model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert (loaded.get_params(), loaded.members_) == (model.get_params(), model.members_)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)


@pytest.mark.parametrize("kind", ["table", "texts"])
def test_version_1_stays_readable(kind):
    """Between them, the two files hold every encoding."""
    stored = Path(__file__).with_name(f"ensemble_{kind}_version_1.npz")
    X = noisy(2, 7)[0] if kind == "table" else texts(2, 7)[0]
    expected = {
        "table": [[0.33582, 0.40739, 0.25679], [0.32249, 0.42103, 0.25648]],
        "texts": [[0.56085, 0.20881, 0.23034], [0.12894, 0.67522, 0.19583]],
    }
    np.testing.assert_allclose(load_model(stored).predict_proba(X), expected[kind], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("header", lambda header: header | {"version": 2}, "format version 2.*Upgrade"),
        ("header", lambda header: header | {"machines": []}, "damaged"),
        ("header", lambda header: header | {"n_features": 5}, "damaged"),
        ("ramps.source", lambda source: source + 4, "damaged"),
        ("landmarks.points", lambda points: points[1:], "damaged"),
        ("standard.slope", lambda slope: slope * np.nan, "damaged"),
        ("offsets", lambda offsets: offsets[1:], "damaged"),
        ("trained", lambda trained: trained + 1, "damaged"),
    ],
)
def test_a_later_or_inconsistent_file_is_refused(name, change, message, tmp_path):
    with np.load(Path(__file__).with_name("ensemble_table_version_1.npz")) as archive:
        arrays = dict(archive) | {"header": json.loads(archive["header"].tobytes())}
    arrays[name] = change(arrays[name])
    arrays["header"] = np.frombuffer(json.dumps(arrays["header"]).encode(), np.uint8)
    np.savez(tmp_path / "model.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "model.npz")
