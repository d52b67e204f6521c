"""Memory follows the sparse columns in use, and the size of a batch, without changing any result."""

import pickle
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from scipy import sparse

from marginlab import svm
from marginlab._errors import InputError
from marginlab.svm import _columns, _rows

HUGE = 10**8


@contextmanager
def at_most(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


def scattered(width, columns, seed=0):
    """Rows with values only in these columns, and three classes."""
    values = np.random.default_rng(seed).normal(size=(150, len(columns))).astype(np.float32)
    parts = values.ravel(), np.tile(np.int32(columns), 150), np.arange(151, dtype=np.int32) * len(columns)
    return sparse.csr_array(parts, (150, width)), (values[:, 0] > 0).astype(int) + (values[:, -1] > 0)


def write_libsvm(path, X, y):
    lines = (
        f"{label} " + " ".join(f"{j + 1}:{value}" for j, value in zip(row.indices, row.data, strict=True))
        for label, row in zip(y, (X[[i]] for i in range(len(y))), strict=True)
    )
    path.write_text("\n".join(lines) + "\n")


def everything(machine, width, folder):
    """What each entry point gives, on rows that also use columns which training never saw."""
    (X, y), (later, y_later) = (
        scattered(width, [3, 70, width - 1]),
        scattered(width, [1, 3, 99, width - 1], 1),
    )
    write_libsvm(folder / "rows.svm", X, y)
    (model,) = svm.fit_many([machine], X, y, rows=[np.arange(100)])
    model.save(folder / "model")
    model.save(folder / "text", format="budgetedsvm")
    models = [
        model,
        pickle.loads(pickle.dumps(model)),
        svm.load_model(folder / "text"),
        svm.load_model(folder / "model").partial_fit(later, y_later),
        svm.fit_file(type(machine)(**machine.get_params()), folder / "rows.svm", block_bytes=2_000),
        type(machine)(**machine.get_params())
        .partial_fit(X, y, classes=[0, 1, 2])
        .partial_fit(later, y_later),
    ]
    figures = [
        *vars(svm.bounds(model, later, y_later)).values(),
        *svm.select_alpha(machine, X, y).errors.values(),
    ]
    return models, [each.decision_function(later) for each in models], figures


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "machine",
    [
        svm.GAMMClassifier(alpha=1e-2, epochs=2, average=20, prune_every=90, random_state=0),
        svm.MMClassifier(alpha=1e-2, epochs=2, scale=True, random_state=0),
        svm.PegasosClassifier(alpha=1e-2, epochs=2, bias=0, random_state=0),
    ],
)
def test_dropping_unused_columns_changes_nothing(machine, tmp_path, monkeypatch):
    models, scores, figures = everything(machine, 2_000, tmp_path)
    text = (tmp_path / "text").read_text()
    monkeypatch.setattr(_columns, "_NARROW", HUGE)
    full_models, full_scores, full_figures = everything(machine, 2_000, tmp_path)
    np.testing.assert_array_equal(scores, full_scores)
    np.testing.assert_allclose(figures, full_figures, rtol=1e-12)
    assert text == (tmp_path / "text").read_text()
    for model, full in zip(models, full_models, strict=True):
        assert len(model._model.v) <= 6 < len(full._model.v) and model.n_features_in_ == 2_000
        np.testing.assert_array_equal(model.coef_, full.coef_)
        np.testing.assert_array_equal(model.intercept_, full.intercept_)


def test_a_machine_pays_only_for_the_columns_in_use(tmp_path):
    machine = svm.GAMMClassifier(alpha=1e-2, epochs=2, scale=True, random_state=0)
    everything(machine, 2_000, tmp_path)  # compiling takes memory too
    with at_most(50):
        assert {model.n_features_in_ for model in everything(machine, HUGE, tmp_path)[0]} == {HUGE}


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        svm.TunedGAMMClassifier(
            fixed={"epochs": 3, "scale": True, "alpha": 0.01}, n_models=2, random_state=0
        ),
        svm.GAMMEnsembleClassifier(effort=0.05, random_state=0),
    ],
)
def test_so_do_those_made_of_several(model, tmp_path):
    model.fit(*scattered(2_000, [3, 70]))
    X, y = scattered(HUGE, [3, 70, HUGE - 1])
    with at_most(50):
        model.fit(X, y).save(tmp_path / "model")
        assert svm.load_model(tmp_path / "model").score(X, y) > 0.8


@pytest.mark.parametrize("columns", [[3, 70], [70, 3, 99], [3, 70, 2_000], [-1, 3, 70]])
def test_a_file_with_impossible_columns_is_refused(columns, tmp_path):
    svm.GAMMClassifier(epochs=1, random_state=0).fit(*scattered(2_000, [3, 70, 99])).save(tmp_path / "a.npz")
    with np.load(tmp_path / "a.npz") as archive:
        np.savez(tmp_path / "b.npz", **dict(archive) | {"columns": np.array(columns)})
    with pytest.raises(InputError, match="damaged"):
        svm.load_model(tmp_path / "b.npz")


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        svm.PegasosClassifier(epochs=2, random_state=0),
        svm.TunedGAMMClassifier(
            fixed={"epochs": 1, "alpha": 0.01, "scale": True}, n_models=2, random_state=0
        ),
        svm.GAMMEnsembleClassifier(effort=0.01, random_state=0),
    ],
)
def test_prediction_works_in_batches(model, monkeypatch):
    X = np.random.default_rng(0).normal(size=(10_000, 2))
    whole = model.fit(X[:300], np.arange(300) % 100).decision_function(X)  # 8 MB
    monkeypatch.setattr(_rows, "_VALUES_PER_SLICE", 2**15)
    with at_most(3):
        predicted = model.predict(X)
    np.testing.assert_array_equal(predicted, whole.argmax(axis=1))
    with at_most(8 + 3):
        batched = model.decision_function(X)
    np.testing.assert_allclose(batched, whole, atol=1e-5)
