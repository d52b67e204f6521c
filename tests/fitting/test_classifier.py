"""`marginlab.Classifier`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import cross_val_score

from marginlab import Classifier

QUICK = {"method": "gamm", "alpha": 0.01, "epochs": 20}


def test_a_frame_its_file_and_the_command_give_one_model(run, pets):
    run("fit pets.csv --model m --method gamm --alpha 0.01 --epochs 20")
    frame = pd.read_csv("pets.csv")
    X, expected = frame.drop(columns="label"), Classifier.load("m").predict_proba("pets.csv")
    for data in (("pets.csv",), (frame,), (X, frame["label"])):
        model = Classifier(**QUICK).fit(*data)
        np.testing.assert_array_equal(model.predict_proba(X), expected)
        assert model.predict(X).tolist() == pets and model.held_out_accuracy_ == 1
    model.save("saved")
    assert run("predict pets.csv --model saved").stdout.split() == pets


@pytest.mark.parametrize("classes", [[False, True], [-1, 7], [1.0, 2.0], ["1", "2"], ["YES", "yes"]])
def test_labels_come_back_as_they_were_given(classes):
    y = np.array(classes * 20)
    X = np.random.default_rng(0).normal(size=(40, 2)) + 9 * (y == y[0])[:, None]
    Classifier(**QUICK).fit(X, y).save("m")
    predicted = Classifier.load("m").predict(X)
    assert predicted.dtype.kind == y.dtype.kind and predicted.tolist() == y.tolist()


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array, pd.DataFrame, np.ndarray.tolist])
def test_scikit_learn_can_cross_validate_it(kind):
    y = np.arange(60) % 3
    X = np.random.default_rng(0).normal(size=(60, 3)) + 9 * np.eye(3)[y]
    assert cross_val_score(Classifier(**QUICK), kind(X), y, cv=2).min() > 0.9


def test_it_saves_over_no_other_file_and_counts_its_labels(pets):
    before, model = Path("pets.csv").read_bytes(), Classifier(**QUICK).fit("pets.csv")
    with pytest.raises(ValueError, match="is not a marginlab model"):
        model.save("pets.csv")
    assert Path("pets.csv").read_bytes() == before
    with pytest.raises(ValueError, match="4 rows, but y has 2"):
        model.fit(np.eye(4), [0, 1])
