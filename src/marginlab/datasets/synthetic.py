"""The synthetic problems of the GAMM paper, and its label noise."""

import numpy as np

from marginlab.datasets.dataset import Dataset, Part


def make_checkerboard(
    n_samples: int, *, rows: int = 4, columns: int = 4, random_state: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Uniform points on a two-class checkerboard, with zero mean and unit variance on each axis.

    Returns `X`, float32 of shape (n_samples, 2), and `y` in {0, 1}.
    """
    if min(rows, columns) < 1:
        raise ValueError(f"a checkerboard needs at least one row and one column, not {rows}x{columns}")
    points = np.random.default_rng(random_state).random((n_samples, 2))
    y = np.floor(points * (columns, rows)).astype(np.int64).sum(axis=1) % 2
    return _standardised(points), y


def make_weights(
    n_samples: int, *, n_features: int = 20, n_weights: int = 50, random_state: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Uniform points, each in the class of the best-scoring of `n_weights` random planes.

    The points are labelled in the unit cube, and then standardised to zero mean and unit variance on each
    axis, as Figure 4 of the GAMM paper draws them.

    Returns `X`, float32 of shape (n_samples, n_features), and `y` in {0, 1}.
    """
    if min(n_features, n_weights) < 1:
        raise ValueError(f"n_features and n_weights must be at least 1, not {n_features} and {n_weights}")
    # Separate streams: more planes extend the same problem, on the same points.
    for_planes, for_classes, for_points = np.random.default_rng(random_state).spawn(3)
    planes = for_planes.random((n_weights, n_features + 1))
    planes /= np.linalg.norm(planes, axis=1, keepdims=True)
    classes = (for_classes.random(n_weights) < 0.5).astype(np.int64)
    points = for_points.random((n_samples, n_features))
    best = np.argmax(points @ planes[:, :-1].T + planes[:, -1], axis=1)
    return _standardised(points), classes[best]


def checkerboard(*, train: int, test: int, pattern: str, noise: float, seed: int) -> Dataset:
    """A share `noise` of the training labels is drawn at random, so half of that share is wrong."""
    rows, columns = map(int, pattern.split("x"))
    X, y = make_checkerboard(train + test, rows=rows, columns=columns, random_state=seed)
    y[:train] = noisy_labels(y[:train], 2, noise, seed)
    return _train_then_test(X, y, train)


def noisy_labels(y: np.ndarray, classes: int, share: float, seed: int) -> np.ndarray:
    """Return a copy in which this share of the labels is drawn uniformly from all the classes."""
    random, noisy = np.random.default_rng([seed, 1]), y.copy()
    redrawn = random.permutation(len(y))[: round(share * len(y))]
    noisy[redrawn] = random.integers(classes, size=len(redrawn))
    return noisy


def weights(*, train: int, test: int, features: int, weights: int, seed: int) -> Dataset:
    X, y = make_weights(train + test, n_features=features, n_weights=weights, random_state=seed)
    return _train_then_test(X, y, train)


def _standardised(points: np.ndarray) -> np.ndarray:
    """Use the uniform distribution's moments and not the sample's, so that all samples share one problem."""
    return ((points - 0.5) * np.sqrt(12)).astype(np.float32)


def _train_then_test(X: np.ndarray, y: np.ndarray, train: int) -> Dataset:
    return Dataset(Part(X[:train], y[:train]), Part(X[train:], y[train:]))
