"""The estimators as scikit-learn users meet them."""

import pickle
import pkgutil
import signal
import subprocess
import sys
import threading
import tracemalloc

import joblib
import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from marginlab import svm
from marginlab.svm import AMMClassifier, GAMMClassifier, MMClassifier, PegasosClassifier, _trainer, fit_many

NOT_REPETITION = "As in SGDClassifier, one step of weight 2 is not two steps."


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [PegasosClassifier(), MMClassifier(), AMMClassifier(assignment="batch"), GAMMClassifier()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": NOT_REPETITION,
        "check_sample_weight_equivalence_on_sparse_data": NOT_REPETITION,
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [MMClassifier, AMMClassifier, GAMMClassifier])
def test_several_planes_solve_what_one_cannot(kind, board):
    assert kind(alpha=1e-3, random_state=0).fit(*board).score(*board) > 0.95
    assert PegasosClassifier(alpha=1e-3, random_state=0).fit(*board).score(*board) < 0.75


def test_grid_search_in_a_pipeline_with_string_labels(board):
    X, y = board[0], np.array(["white", "black"])[board[1]]
    pipeline = make_pipeline(StandardScaler(), GAMMClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"gammclassifier__max_planes": [1, 20]}, cv=2).fit(X, y)
    assert search.best_params_ == {"gammclassifier__max_planes": 20}
    assert np.mean(search.predict(X) == y) > 0.95


def test_the_binary_decision_is_signed(board):
    model = GAMMClassifier(random_state=0).fit(*board)
    np.testing.assert_array_equal(model.decision_function(board[0]) > 0, model.predict(board[0]) == 1)


def test_coefficients_reproduce_the_scores_on_raw_features(board):
    X, y = board[0] * [1, 50] + [3, 200], board[1] + (board[0][:, 0] > 1)
    model = GAMMClassifier(alpha=1e-2, bias=2, random_state=0).fit(X, y)
    scores = X @ model.coef_.T + model.intercept_
    best = np.column_stack([scores[:, model.plane_labels_ == label].max(axis=1) for label in model.classes_])
    np.testing.assert_allclose(model.decision_function(X), best, atol=1e-4)


def test_scaling_is_standardisation(board):
    X, y = board[0].astype(float) * [1, 1e6] + [1e9, 0], board[1]
    standard = StandardScaler().fit_transform(X)
    inside, outside = (GAMMClassifier(scale=scale, epochs=1, random_state=0) for scale in (True, False))
    expected = outside.fit(standard, y).decision_function(standard)
    np.testing.assert_allclose(inside.fit(X, y).decision_function(X), expected, atol=1e-4 * expected.max())


def test_the_seed_fixes_the_model(board):
    first, again, other = (GAMMClassifier(random_state=seed).fit(*board) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first.coef_, again.coef_)
    assert not np.array_equal(first.coef_, other.coef_)


def test_renaming_the_classes_changes_no_plane(board):
    X, y = board
    np.testing.assert_array_equal(
        *(GAMMClassifier(random_state=0).fit(X, labels).coef_ for labels in (y, -y))
    )


def test_a_thousand_classes():
    X, y = sparse.eye_array(1000, format="csr"), np.arange(1000)
    with pytest.warns(UserWarning, match="number of unique classes"):
        assert PegasosClassifier(bias=0, random_state=0).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("scale", ["auto", True])
def test_sparse_data_is_not_densified(scale):
    X, y = sparse.random_array((4000, 50_000), density=2e-4, format="csr", rng=0), np.arange(4000) % 2
    model = PegasosClassifier(scale=scale, epochs=1, random_state=0).fit(X, y)
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 4000 * 50_000 / 20


def test_untidy_sparse_matrices_are_read_right_and_left_alone():
    X = sparse.csr_array(([1.0, 2, 3, 4], [5, 0, 5, 1], [0, 3, 4]), shape=(2, 9))
    models = [PegasosClassifier(scale=False, random_state=0).fit(rows, [0, 1]) for rows in (X, X.toarray())]
    np.testing.assert_array_equal(models[0].coef_, models[1].coef_)
    assert X.indices.tolist() == [5, 0, 5, 1]
    X.indices[0] = 9
    with pytest.raises(ValueError, match="outside its 9 columns"):
        models[0].predict(X)


def test_rows_of_weight_zero_are_left_out(board):
    X, y = board
    weighted = GAMMClassifier(random_state=0).fit(X, y, sample_weight=np.arange(600) % 2)
    np.testing.assert_array_equal(weighted.coef_, GAMMClassifier(random_state=0).fit(X[1::2], y[1::2]).coef_)


def test_class_weights_are_sample_weights(board):
    X, y = board[0][:400], np.arange(400) % 4 == 0
    expected = GAMMClassifier(random_state=0).fit(X, y, np.where(y, 2, 2 / 3)).coef_
    for weights in ("balanced", {True: 2, False: 2 / 3}):
        np.testing.assert_array_equal(
            GAMMClassifier(class_weight=weights, random_state=0).fit(X, y).coef_, expected
        )


@pytest.mark.parametrize("average", [0, 250])
def test_partial_fit_in_pieces_is_fit(board, average):
    X, y = board
    settings = {"average": average, "shuffle": False, "scale": False, "prune_every": 170, "prune_strength": 3}
    pieces = GAMMClassifier(**settings, random_state=0)
    for part in np.array_split(np.arange(600), 7):
        pieces = pickle.loads(pickle.dumps(pieces.partial_fit(X[part], y[part], classes=[0, 1])))
    np.testing.assert_array_equal(
        pieces.coef_, GAMMClassifier(**settings, epochs=1, random_state=0).fit(X, y).coef_
    )


def test_partial_fit_resumes_after_fit(board):
    settings = {"alpha": 0.01, "average": 0, "shuffle": False}
    resumed = AMMClassifier(**settings, epochs=1).fit(*board).partial_fit(*board)
    np.testing.assert_array_equal(resumed.coef_, AMMClassifier(**settings, epochs=2).fit(*board).coef_)


def test_partial_fit_learns_a_class_that_comes_late():
    model = GAMMClassifier(scale=False, random_state=0)
    for label in "abcabc":
        model.partial_fit(np.tile(np.eye(3)["abc".index(label)], (5, 1)), [label] * 5, classes=list("abc"))
    assert model.predict(np.eye(3)).tolist() == list("abc")
    with pytest.raises(ValueError, match=r"labels \['d'\]"):
        model.partial_fit(np.eye(3), list("abd"))


def test_a_memory_mapped_model_trains_on(board, tmp_path):
    model = GAMMClassifier(random_state=0).partial_fit(*board, classes=[0, 1])
    joblib.dump(model, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    np.testing.assert_array_equal(loaded.partial_fit(*board).coef_, model.partial_fit(*board).coef_)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("alpha", value) for value in (0, np.nan, "1e-4")],
        *[("average", value) for value in (-1, 1.5, True)],
        ("epochs", 2.5),
        ("scale", "yes"),
        ("device", "gpu"),
        ("max_planes", 0),
        ("clone_prob", 1.1),
        ("assignment", "offline"),
        ("class_weight", "auto"),
        ("class_weight", {0: -1}),
    ],
)
def test_bad_parameters_are_named(board, name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        GAMMClassifier(**{name: value}).fit(*board)


def test_a_failed_fit_keeps_the_earlier_model(board):
    model = GAMMClassifier(scale=False, random_state=0).fit(*board)
    before = model.predict(board[0])
    with pytest.raises(ValueError, match="features are too large"):
        model.fit(np.tile(board[0], 2) * 1e25, board[1])
    np.testing.assert_array_equal(model.predict(board[0]), before)


def test_a_constant_model_is_warned_of(board):
    with pytest.warns(ConvergenceWarning, match="predicts class 0 for every training row"):
        PegasosClassifier(alpha=10, random_state=0).fit(board[0], (np.arange(600) % 50 == 1).astype(int))


@pytest.mark.parametrize("threads", [False, True])
def test_ctrl_c_stops_a_fit(board, threads, monkeypatch):
    model, calls, advance = GAMMClassifier(epochs=10**6), [], _trainer.Trainer._advance

    def interrupt_third_call(*arguments):
        calls.append(None)
        if len(calls) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return advance(*arguments)

    monkeypatch.setattr(_trainer.Trainer, "_advance", interrupt_third_call)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            fit_many([model] * 4, *board, n_jobs=2) if threads else model.fit(*board)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert len(calls) < 10**5
    assert not hasattr(model, "classes_")


@pytest.mark.slow
def test_the_cpu_path_needs_no_torch_and_no_workflow():
    script = (
        "import sys; from marginlab import svm\n"
        "svm.GAMMClassifier().fit([[0], [1]], [0, 1])\n"
        "print({'torch', 'triton', 'snakemake', 'dvc', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_nothing_else_is_public():
    at_once = {name for name in vars(svm) if not name.startswith("_")} - {"support"}
    assert at_once == {"importlib", "TYPE_CHECKING", "Any"} and svm._MODULES.keys() == set(svm.__all__)
    assert dir(svm) == sorted(svm.__all__) and all(callable(getattr(svm, name)) for name in svm.__all__)
    modules = {module.name for module in pkgutil.iter_modules(svm.__path__)}
    assert {name for name in modules if not name.startswith("_")} == {"support"}
