"""Test error on real data, at the λ that the `beyond` study chooses on the training rows."""

import numpy as np
import pytest

from marginlab.readers.libsvm.rows import read_libsvm
from marginlab.svm import GAMMClassifier, fit_many

PAPER = {"average": 0, "scale": False}
FILES = {
    "usps": ("usps.bz2", "usps.t.bz2"),
    "letter": ("letter.scale", "letter.scale.t"),
    "ijcnn1": ("ijcnn1.bz2", "ijcnn1.t.bz2"),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings", "limit"),
    [
        # The published mean plus two standard deviations.
        ("usps", PAPER | {"alpha": 1e-2}, 6.28 + 2 * 0.19),
        ("letter", PAPER | {"alpha": 1e-4}, 11.69 + 2 * 0.47),
        ("ijcnn1", PAPER | {"alpha": 1e-5}, 2.16 + 2 * 0.20),
        ("letter", {}, 5.0),
        ("ijcnn1", {}, 1.5),
    ],
)
def test_mean_error_of_ten_seeds(shared, name, settings, limit):
    train, test = (read_libsvm(shared / "data" / name / file) for file in FILES[name])
    models = fit_many([GAMMClassifier(**settings, random_state=seed) for seed in range(10)], train.X, train.y)
    X = test.X.toarray()
    assert 100 * np.mean([model.predict(X) != test.y for model in models]) <= limit
