"""Small learnable data sets, and comparisons of results."""

import numpy as np
from torch import nn

from marginlab.nn import Member

MIXED = [
    Member(0),
    Member(1, "mh", augment=True),
    Member(2, alpha=1e-2, beta=1e-3, dropout=0.5, label_smoothing=0.1),
    Member(3, "mh", alpha=1e-3, beta=1e-2, dropout=0.2, augment=True, logit_penalty=0.01),
]


def images(train=72, test=30, shape=(1, 16, 16)):
    """X, y, X_test, y_test: noise, with a bright band whose place is the class."""
    y = np.arange(train + test) % 3
    X = np.random.default_rng(0).integers(0, 128, (len(y), *shape), dtype=np.uint8)
    for image, label in zip(X, y, strict=True):
        image[:, 5 * label : 5 * label + 4] += 127
    return X[:train], y[:train], X[train:], y[train:]


def table(train=72, test=30):
    """X, y, X_test, y_test: three overlapping clusters in columns of unlike scales."""
    y = np.arange(train + test) % 3
    X = (np.random.default_rng(0).normal(size=(len(y), 4)) + 3 * np.eye(4)[y]) * [1, 10, 100, 0.1] + 5
    return X[:train], y[:train], X[train:], y[train:]


def own_network(input_shape, n_classes, width=8):
    layers = nn.Linear(input_shape[0], width), nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout()
    return nn.Sequential(*layers, nn.Linear(width, n_classes))


def headless_network(input_shape, n_classes):
    return nn.Linear(input_shape[0], n_classes + 1)


def linear_network(input_shape, n_classes):
    return nn.Linear(input_shape[0], n_classes)


OWN = f"{__name__}:own_network"


def assert_same_bits(results, others, X):
    for result, other in zip(results, others, strict=True):
        np.testing.assert_array_equal(result.model.scores(X), other.model.scores(X))
        assert (result.curves["loss"], result.metrics) == (other.curves["loss"], other.metrics)


def assert_close(result, other, X):
    np.testing.assert_allclose(result.curves["loss"], other.curves["loss"], rtol=1e-4)
    np.testing.assert_allclose(result.model.scores(X), other.model.scores(X), atol=1e-4)
