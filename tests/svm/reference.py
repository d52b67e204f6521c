"""The papers' algorithm in plain NumPy, one step at a time, to check the compiled back ends against.

A plane is kept as λ(t + 1)w, which is exact on whole numbers, so that ties come out as they should.
`test_reference.py` checks that against the papers' shrinking form. Only the random draws are shared with the
package.
"""

from dataclasses import dataclass

import numpy as np

from marginlab.svm import AMMClassifier, GAMMClassifier, MMClassifier
from marginlab.svm._random import clone_draws, permutation

UNUSED = {"prune_every": 0, "clone_prob": 0, "assignment": "online"}


@dataclass(eq=False)
class Plane:
    v: np.ndarray
    history: list  # v before each averaged step


class Reference:
    def __init__(self, estimator, X, y, sample_weight=None):
        vars(self).update(UNUSED | estimator.get_params())
        self.grows, self.seed = isinstance(estimator, AMMClassifier | GAMMClassifier), estimator._seed()
        self.X, self.y = np.column_stack([X, np.full(len(X), self.bias)]).astype(float), list(y)
        self.weight = np.ones(len(y)) if sample_weight is None else sample_weight
        self.classes = {label: [self.zero_plane()] for label in self.y}
        if isinstance(estimator, MMClassifier) and self.max_planes > 1:
            self.start_from_rows()
        self.t, self.assigned, self.window = 0, {}, []

        total = len(y) * (self.epochs + (self.assignment == "batch"))
        by_share = isinstance(self.average, float)
        self.average_after = total - round(self.average * total) if by_share else self.average or total
        if self.assignment == "online":
            for _ in range(self.epochs):
                self.epoch(prunes=True, keeps_assignments=False)
        else:
            self.epoch(prunes=False, keeps_assignments=False)
            for epoch in range(1, self.epochs + 1):
                self.epoch(prunes=True, keeps_assignments=True)
                if epoch % self.reassign_every == 0:
                    self.assigned = {i: best(self.classes[y[i]], self.X[i]) for i in range(len(y))}

    def zero_plane(self):
        return Plane(np.zeros(self.X.shape[1]), [])

    def start_from_rows(self):
        random = np.random.RandomState(self.seed % 2**32)
        for label in self.classes:
            rows = random.permutation([i for i, other in enumerate(self.y) if other == label])
            planes = [Plane(self.X[i].copy(), []) for i in rows] + [
                self.zero_plane() for _ in range(self.max_planes)
            ]
            self.classes[label] = planes[: self.max_planes]

    def epoch(self, prunes, keeps_assignments):
        for i in permutation(len(self.y), self.seed, self.t) if self.shuffle else range(len(self.y)):
            self.t += 1
            if self.t > self.average_after:
                self.window.append(self.t)
                for plane in self.planes():
                    plane.history.append(plane.v.copy())
            self.step(i, keeps_assignments)
            if prunes and self.prune_every and self.t % self.prune_every == 0:
                self.prune()

    def step(self, i, keeps_assignments):
        x, family = self.X[i], self.classes[self.y[i]]
        own, rival = best(family, x), best([plane for plane in self.planes() if plane not in family], x)
        reserve_wins = self.grows and own.v @ x <= 0
        if not keeps_assignments:
            self.assigned[i] = own
        elif self.assigned[i] in family:
            own = self.assigned[i]
        if own.v @ x - rival.v @ x >= self.alpha * self.t:
            return
        has_room, u = self.grows and len(family) < self.max_planes, self.weight[i] * x
        if has_room and own.v @ x > 0 and clone_draws(1, self.seed, self.t - 1)[0] < self.clone_prob:
            family.append(Plane(own.v.copy(), list(own.history)))
            self.clone_prob *= self.clone_decay
        rival.v -= u
        if keeps_assignments or not reserve_wins:
            own.v += u
        if reserve_wins and has_room:
            family.append(Plane(u, []))

    def prune(self):
        doomed, removed = [], 0
        for plane in sorted(self.planes(), key=lambda plane: plane.v @ plane.v):
            removed += plane.v @ plane.v
            if removed <= (self.prune_strength * (self.t + 1) / self.t) ** 2:
                doomed.append(plane)
        for family in self.classes.values():
            for plane in list(family):
                if plane in doomed and len(family) > 1:
                    family.remove(plane)

    def planes(self):
        return [plane for family in self.classes.values() for plane in family]

    def labels(self):
        return [label for label, family in self.classes.items() for _ in family]

    def weights(self):
        """A row w per plane, the constant feature's weight last."""
        if not self.window:
            return np.array([plane.v for plane in self.planes()]) / (self.alpha * (self.t + 1))
        totals = [sum(plane.history, np.zeros_like(plane.v)) for plane in self.planes()]
        return np.array(totals) / (self.alpha * sum(self.window))


def best(planes, x):
    return max(planes, key=lambda plane: plane.v @ x)


def assert_same_planes(fitted, reference):
    assert fitted.plane_labels_.tolist() == reference.labels()
    expected = reference.weights()
    expected[:, -1] *= reference.bias
    found = np.column_stack([fitted.coef_, fitted.intercept_])
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6 * np.abs(expected).max() + 1e-12)
