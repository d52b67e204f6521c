"""Training from a file."""

import gzip
import os
import threading
import tracemalloc

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file

from marginlab._errors import InputError
from marginlab.datasets import make_checkerboard
from marginlab.readers.libsvm.rows import read_libsvm
from marginlab.svm import AMMClassifier, GAMMClassifier, MMClassifier, PegasosClassifier, fit_file, load_model
from marginlab.svm._trainer import Trainer


def write(path, X, y):
    dump_svmlight_file(X, y, str(path), zero_based=False)
    return path


def test_a_small_file_is_fitted_in_memory(runs):
    data, model = read_libsvm(runs / "train.svm"), GAMMClassifier(random_state=0)
    np.testing.assert_array_equal(
        fit_file(clone(model), runs / "train.svm").coef_, model.fit(data.X, data.y).coef_
    )


@pytest.mark.parametrize(
    "model",
    [
        GAMMClassifier(prune_every=130, prune_strength=3),
        GAMMClassifier(prune_every=130, prune_strength=3, assignment="batch", reassign_every=2),
        GAMMClassifier(assignment="batch", class_weight={7: 0, 3: 2}),
        PegasosClassifier(class_weight="balanced"),
    ],
)
def test_unshuffled_blocks_give_the_model_of_the_whole(runs, model):
    data = read_libsvm(runs / "train.svm")
    model.set_params(alpha=0.01, epochs=3, shuffle=False, scale=False, random_state=0)
    streamed, whole = fit_file(clone(model), runs / "train.svm", block_bytes=1000), model.fit(data.X, data.y)
    np.testing.assert_array_equal(streamed.classes_, whole.classes_, strict=True)
    np.testing.assert_array_equal(streamed.decision_function(data.X), whole.decision_function(data.X))


def test_scaling_is_measured_on_the_whole_file(runs):
    X = read_libsvm(runs / "train.svm").X.toarray().astype(float)
    scaling = fit_file(GAMMClassifier(epochs=1), runs / "train.svm", block_bytes=1000)._model.coding.scaling
    np.testing.assert_allclose([scaling.mean, scaling.std], [X.mean(axis=0), X.std(axis=0)])


def test_every_epoch_visits_every_row_once_in_mixed_blocks(tmp_path, monkeypatch):
    path, seen, run_pass = (
        write(tmp_path / "data", np.arange(1.0, 1001)[:, None], np.arange(1000) // 500),
        [],
        Trainer.run_pass,
    )

    def recording(self, phase, rows, examples):
        np.testing.assert_array_equal(examples.target, rows[:, 0] > 500)
        seen.append(rows[:, 0])
        run_pass(self, phase, rows, examples)

    monkeypatch.setattr(Trainer, "run_pass", recording)
    fit_file(GAMMClassifier(epochs=3, scale=False, bias=500, random_state=0), path, block_bytes=3000)
    assert (np.sort(np.concatenate(seen).reshape(3, 1000)) == np.arange(1, 1001)).all()
    assert len(seen) >= 27 and all(0.4 < np.mean(block > 500) < 0.6 for block in seen)


@pytest.mark.parametrize("model", [GAMMClassifier(), MMClassifier(), AMMClassifier(assignment="batch")])
def test_a_compressed_file_sorted_by_label(model, tmp_path):
    X, y = make_checkerboard(6000, rows=2, columns=2, random_state=0)
    text = write(tmp_path / "data", X[y.argsort()], np.sort(y)).read_bytes()
    (tmp_path / "data").write_bytes(gzip.compress(text, 1))
    fit_file(model.set_params(alpha=1e-3, epochs=3, random_state=0), tmp_path / "data", block_bytes=10_000)
    assert model.score(*make_checkerboard(2000, rows=2, columns=2, random_state=1)) > 0.95


@pytest.mark.parametrize("block_bytes", [1, 200, 10**6])
def test_classes_columns_and_index_0_that_come_last(block_bytes, tmp_path):
    (tmp_path / "data").write_text("one 1:1\ntwo 2:1\none\n" * 20 + "eleven 0:1 5:1\n" * 10)
    model = fit_file(
        GAMMClassifier(random_state=0), tmp_path / "data", min_features=8, block_bytes=block_bytes
    )
    model.save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert (model.index_base_, model.n_features_in_) == (0, 8)
    unit = np.eye(8)
    assert model.predict([unit[1], unit[2], unit[0] + unit[5]]).tolist() == ["one", "two", "eleven"]


def test_memory_does_not_grow_with_the_file(tmp_path):
    random = np.random.default_rng(0)
    text = write(tmp_path / "data", random.random((3000, 20)).round(2), np.arange(3000) % 2).read_bytes()
    peaks = []
    for copies in (1, 1, 10):  # the first loads the kernels
        (tmp_path / "data").write_bytes(text * copies)
        tracemalloc.start()
        fit_file(PegasosClassifier(epochs=1, random_state=0), tmp_path / "data", block_bytes=100_000)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_a_pipe_is_read_once(runs, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(
        target=(tmp_path / "pipe").write_bytes, args=[(runs / "train.svm").read_bytes()], daemon=True
    ).start()
    models = [
        fit_file(GAMMClassifier(random_state=0), path, block_bytes=4000)
        for path in (tmp_path / "pipe", runs / "train.svm")
    ]
    np.testing.assert_array_equal(models[0].coef_, models[1].coef_)


@pytest.mark.parametrize("block_bytes", [20, 10**6])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1:1\n1:2\n", "no labels"),
        ("1 1:1\n1 1:2\n", "every label is 1"),
        ("1 1:1\n2.5 1:2\n", "label 2.5 is not a class"),
        ("1 1:1\n2 1:2\n" * 9 + "1 1:x\n", "line 19"),
    ],
)
def test_a_bad_file_leaves_the_estimator_unfitted(text, message, block_bytes, tmp_path):
    (tmp_path / "data").write_text(text)
    model = GAMMClassifier()
    with pytest.raises(InputError, match=message):
        fit_file(model, tmp_path / "data", block_bytes=block_bytes)
    assert not hasattr(model, "classes_")
