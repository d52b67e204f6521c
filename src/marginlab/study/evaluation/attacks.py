"""FGSM (Goodfellow et al., 2015) and PGD (Madry et al., 2018) in the L∞ norm, on a model's raw inputs.

Both climb the lead of the best wrong class over the true one. A softmax would saturate where the scores are
large, and its vanishing gradient would pass for robustness.
"""

from dataclasses import dataclass

import numpy as np

from marginlab.methods.work import Differentiable

# All of PGD's steps together can cross the ball a little more than once.
_PATH_IN_EPSILONS = 2.5


@dataclass(frozen=True)
class Attack:
    """`epsilon` broadcasts over an input. With no `steps` this is FGSM.

    Unless the attack is `exhaustive`, it leaves a row as soon as the model gets that wrong.
    """

    epsilon: np.ndarray
    steps: int
    exhaustive: bool

    def worst_scores(
        self, model: Differentiable, inputs: np.ndarray, columns: np.ndarray, seed: int
    ) -> np.ndarray:
        """Return each row's scores at the worst point that was found. `columns` are the true classes'.

        PGD also counts the input itself and FGSM's point, so it is never the weaker attack.
        """
        low, high = inputs - self.epsilon, inputs + self.epsilon
        if inputs.ndim == 4:
            low, high = low.clip(min=0), high.clip(max=1)
        search = _Search(model, columns, low, high, self.exhaustive)
        search.climb(inputs, self.epsilon, 1)
        if self.steps:
            offsets = 2 * np.random.default_rng(seed).random(inputs.shape, np.float32) - 1
            start = (inputs + offsets * self.epsilon).clip(low, high)
            search.climb(start, _PATH_IN_EPSILONS / self.steps * self.epsilon, self.steps)
        return search.scores


class _Search:
    """Keeps each row's worst scores so far. `low` and `high` are the corners of each row's ball."""

    def __init__(
        self, model: Differentiable, columns: np.ndarray, low: np.ndarray, high: np.ndarray, exhaustive: bool
    ) -> None:
        self._model, self._columns, self._low, self._high = model, columns, low, high
        self._enough = np.inf if exhaustive else 0
        self._leads = np.full(len(columns), -np.inf)
        self.scores = np.zeros((len(columns), len(model.classes)), np.float32)

    def climb(self, start: np.ndarray, step: np.ndarray, steps: int) -> None:
        rows = np.flatnonzero(self._leads <= self._enough)
        points = start[rows]
        for left in range(steps, -1, -1):
            if not len(rows):
                return
            scores, gradient = self._model.differentiate(points)
            direction = self._note(rows, scores)
            if left:
                points = (points + step * np.sign(gradient(direction))).clip(
                    self._low[rows], self._high[rows]
                )
                still_right = self._leads[rows] <= self._enough
                rows, points = rows[still_right], points[still_right]

    def _note(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return the weights of the scores whose sum is the lead of the best wrong class."""
        is_true = self._columns[rows, None] == np.arange(scores.shape[1])
        is_rival = np.where(is_true, -np.inf, scores).argmax(axis=1)[:, None] == np.arange(scores.shape[1])
        leads = scores[is_rival] - scores[is_true]
        worse = leads > self._leads[rows]
        self._leads[rows[worse]], self.scores[rows[worse]] = leads[worse], scores[worse]
        return is_rival.astype(np.float32) - is_true
