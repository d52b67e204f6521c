"""Kohonen's LVQ2.1. Maintained libraries offer only its later relatives, such as GLVQ."""

from typing import Self

import numba
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin


class LVQ21(ClassifierMixin, BaseEstimator):
    """Nearest-prototype classifier. `prototypes` of each class start at its k-means centres."""

    def __init__(
        self,
        prototypes: int = 25,
        learning_rate: float = 0.03,
        window: float = 0.3,
        epochs: int = 10,
        random_state: int | None = None,
    ) -> None:
        self.prototypes = prototypes
        self.learning_rate = learning_rate
        self.window = window
        self.epochs = epochs
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        X = np.ascontiguousarray(X, dtype=np.float64)
        self.classes_, labels = np.unique(y, return_inverse=True)
        centres = []
        for label in range(len(self.classes_)):
            rows = X[labels == label]
            clusters = KMeans(min(self.prototypes, len(rows)), n_init=1, random_state=self.random_state)
            centres.append(clusters.fit(rows).cluster_centers_)
        self.centres_ = np.concatenate(centres)
        self.owners_ = np.repeat(np.arange(len(centres)), [len(of_class) for of_class in centres])
        random = np.random.default_rng(self.random_state)
        order = np.concatenate([random.permutation(len(X)) for _ in range(self.epochs)])
        adapt(self.centres_, self.owners_, X, labels, order, self.learning_rate, self.window)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Minus the distance to each class's nearest prototype. With two, the second's minus the first's."""
        X = np.asarray(X, dtype=np.float64)
        of_class = (self.centres_[self.owners_ == label] for label in range(len(self.classes_)))
        scores = np.column_stack([-pairwise_distances(X, centres).min(axis=1) for centres in of_class])
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: np.ndarray) -> np.ndarray:
        nearest = pairwise_distances_argmin(np.asarray(X, dtype=np.float64), self.centres_)
        return self.classes_[self.owners_[nearest]]


@numba.njit(cache=True)
def adapt(
    centres: np.ndarray,
    owners: np.ndarray,
    X: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
    learning_rate: float,
    window: float,
) -> None:
    """Where exactly one of a row's two nearest prototypes is of its class, and the row lies in the window
    around their midplane, pull that one in and push the other away. The rate falls linearly to zero."""
    least_squared_ratio = ((1 - window) / (1 + window)) ** 2
    for step, row in enumerate(order):
        x = X[row]
        first = second = 0
        nearest = runner_up = np.inf
        for index in range(len(centres)):
            distance = 0.0
            for feature in range(len(x)):
                distance += (x[feature] - centres[index, feature]) ** 2
            if distance < nearest:
                first, nearest, second, runner_up = index, distance, first, nearest
            elif distance < runner_up:
                second, runner_up = index, distance
        first_is_right = owners[first] == labels[row]
        if first_is_right == (owners[second] == labels[row]) or nearest <= least_squared_ratio * runner_up:
            continue
        rate = learning_rate * (1 - step / len(order)) * (1 if first_is_right else -1)
        for feature in range(len(x)):
            centres[first, feature] += rate * (x[feature] - centres[first, feature])
            centres[second, feature] -= rate * (x[feature] - centres[second, feature])
