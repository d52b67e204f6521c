"""GAMM that chooses its own settings."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

from marginlab._errors import InputError
from marginlab.datasets import make_checkerboard
from marginlab.svm import GAMMClassifier, TunedGAMMClassifier, _search, _tuned, load_model

BRIEF = {"epochs": 10}


@pytest.mark.slow
@parametrize_with_checks([TunedGAMMClassifier(fixed={"epochs": 5}, n_models=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_it_solves_the_board_that_the_papers_settings_do_not():
    train, test = (make_checkerboard(n, rows=5, columns=5, random_state=n) for n in (15_000, 5_000))
    assert TunedGAMMClassifier(random_state=0).fit(*train).score(*test) > 0.95
    assert GAMMClassifier(alpha=1e-5, average=0, random_state=0).fit(*train).score(*test) < 0.9


@pytest.mark.parametrize(("signal", "scale"), [(1e-3, True), (1e3, False)])
def test_it_scales_only_where_that_helps(signal, scale):
    X = np.random.default_rng(0).normal(size=(300, 80))
    y = X[:, 0] > 0
    X[:, 0] *= signal
    assert TunedGAMMClassifier(fixed=BRIEF, random_state=0).fit(X, y).best_params_["scale"] is scale


@pytest.mark.slow
@pytest.mark.parametrize("epochs", [624, 625, 626])
def test_no_pruning_falls_on_the_last_steps(epochs):
    # 625 epochs are 50,000 steps.
    X = np.random.RandomState(0).randn(80, 4)
    y = (X[:, :2] > 0).sum(axis=1)
    model = TunedGAMMClassifier(fixed={"epochs": epochs, "alpha": 1e-5, "prune_strength": 25}, random_state=0)
    assert model.fit(X, y).score(X, y) > 0.95


def test_scores_are_the_mean_of_different_models(board):
    X, y = board
    model = TunedGAMMClassifier(fixed=BRIEF, n_models=3, random_state=0).fit(X, y)
    scores = [each.decision_function(X) for each in model.estimators_]
    assert len({each.tobytes() for each in scores}) == 3
    np.testing.assert_allclose(model.decision_function(X), np.mean(scores, axis=0))
    assert model.n_planes_ == sum(len(each.coef_) for each in model.estimators_)


def test_threads_change_nothing_and_the_chosen_settings_repeat_the_fit(board):
    first = TunedGAMMClassifier(fixed=BRIEF, random_state=1).fit(*board)
    threaded = TunedGAMMClassifier(fixed=BRIEF, random_state=1, n_jobs=3).fit(*board)
    again = TunedGAMMClassifier(fixed=first.best_params_, random_state=1).fit(*board)
    assert threaded.trials_ == first.trials_ and len(first.trials_) > 15 and not again.trials_
    for other in (threaded, again):
        np.testing.assert_array_equal(other.decision_function(board[0]), first.decision_function(board[0]))


def test_fixed_settings_reach_every_trial_and_model(board):
    model = TunedGAMMClassifier(fixed=BRIEF | {"alpha": 0.002, "bias": 2.0}, random_state=0).fit(*board)
    used = [*model.trials_, *(each.get_params() for each in model.estimators_)]
    assert {(each["alpha"], each["bias"]) for each in used} == {(0.002, 2.0)}


def test_trials_are_scored_on_rows_that_they_did_not_see():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(400, 200)), random.integers(2, size=400)
    model = TunedGAMMClassifier(fixed=BRIEF, random_state=0).fit(X, y)
    assert min(trial["error"] for trial in model.trials_) > 0.35


def test_class_weights_count_in_the_held_out_error():
    X, y = np.zeros((400, 1)), np.arange(400) < 40
    for weights, error in ((None, 0.1), ("balanced", 0.5)):
        trials = TunedGAMMClassifier(fixed=BRIEF | {"class_weight": weights}, random_state=0).search(X, y)[1]
        assert min(trial["error"] for trial in trials) == pytest.approx(error, abs=0.03)


@pytest.mark.parametrize("sizes", [(1, 1), (1, 2), (3, 500, 1), (30_000, 9), (200_000, 50_000, 2)])
def test_folds_are_disjoint_and_train_on_every_class(sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    folds = _search.held_out_folds(y, 0)
    held = [row for _, rows in folds for row in rows.tolist()]
    assert len(held) == len(set(held)) >= min(2_000, len(y) - len(sizes))
    for kept, rows in folds:
        assert len(set(y[kept])) == len(sizes) and not np.isin(rows, kept).any()
        assert len(kept) + len(rows) <= 100_000 + len(sizes)


@pytest.mark.slow
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_one_row_a_class_and_huge_values(form):
    X = np.eye(3) * 1e25
    model = TunedGAMMClassifier(random_state=0).fit(form(X), list("abc"))
    assert model.predict(form(X)).tolist() == list("abc") and not model.trials_
    model = TunedGAMMClassifier(fixed=BRIEF, random_state=0).fit(form(np.tile(X, (5, 1))), list("abc") * 5)
    assert model.predict(form(X)).tolist() == list("abc")


def test_fewer_models_where_they_are_huge_unless_asked(board, monkeypatch):
    monkeypatch.setattr(_tuned, "MOST_WEIGHTS", 1)
    models = (TunedGAMMClassifier(fixed=BRIEF, n_models=count).fit(*board) for count in (None, 2))
    assert [len(model.estimators_) for model in models] == [1, 2]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_models": 0}, "n_models must be"),
        ({"fixed": {"lambda": 1}}, "keys are among alpha"),
        ({"fixed": [1]}, "must be a dict"),
        ({"fixed": {"alpha": -1}}, "alpha must be a number above 0"),
    ],
)
def test_bad_parameters_are_named_and_lose_nothing(board, parameters, message):
    model = TunedGAMMClassifier(fixed=BRIEF).fit(*board)
    before = model.predict(board[0])
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(np.eye(4), [0, 1, 0, 1])
    np.testing.assert_array_equal(model.predict(board[0]), before)


def test_a_loaded_model_is_the_saved_one(board, tmp_path):
    frame = pytest.importorskip("pandas").DataFrame(board[0], columns=["a", "b"])
    model = TunedGAMMClassifier(fixed=BRIEF | {"class_weight": {7: 2}}, n_models=11, random_state=0)
    model.fit(frame, board[1] * 7).save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert (loaded.get_params(), loaded.trials_) == (model.get_params(), model.trials_)
    np.testing.assert_array_equal(loaded.decision_function(frame), model.decision_function(frame))
    with pytest.raises(ValueError, match="same order"):
        loaded.predict(frame[["b", "a"]])


def test_version_1_stays_readable():
    model = load_model(Path(__file__).with_name("tuned_version_1.npz"))
    assert model.predict([[9, 9], [9, 11], [11, 9], [11, 11]]).tolist() == ["even", "odd", "odd", "even"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "Upgrade"),
        ({"models": 3}, "damaged"),
        ({"models": 0}, "damaged"),
        ({"trials": [1]}, "damaged"),
    ],
)
def test_a_later_or_damaged_file_is_refused(tmp_path, change, message):
    with np.load(Path(__file__).with_name("tuned_version_1.npz")) as archive:
        header = json.dumps(json.loads(archive["header"].tobytes()) | change).encode()
        np.savez(tmp_path / "m.npz", **dict(archive) | {"header": np.frombuffer(header, np.uint8)})
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "m.npz")
