"""The labels and folds from which features are learnt, so that no row's features know its own label."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from marginlab.splits.folds import cross_validation_fold

FOLDS, _MOST_CLASSES = 5, 30


@dataclass(frozen=True)
class Folds:
    """`y` numbers the classes from the commonest. Beyond thirty, the rarest count as one."""

    y: np.ndarray
    fold: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, groups: np.ndarray | None) -> Self | None:
        """None if the rows are too few."""
        numbers = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        if numbers.max() + 1 < FOLDS or y.min() == y.max():
            return None
        fold = np.zeros(len(y), np.intp)
        for number in range(1, FOLDS):
            fold[cross_validation_fold(y, groups, False, [0], number, FOLDS)[1]] = number
        rank = np.argsort(np.argsort(-np.bincount(y), kind="stable"))
        return cls(rank[y].clip(max=_MOST_CLASSES - 1), fold, numbers)

    @property
    def prior(self) -> np.ndarray:
        return np.bincount(self.y) / len(self.y)

    def evidence(self, scores: np.ndarray, known: np.ndarray) -> float:
        """By how many standard errors the scores point to the true class, beyond the `known`
        probabilities.
        """
        scores = scores - scores.mean(axis=0)
        lead = scores[np.arange(len(self.y)), self.y] - (known * scores).sum(axis=1)
        by_group = np.bincount(self.groups, lead)
        return float(by_group.sum() / (np.sqrt(by_group @ by_group) + 1e-12))

    def log_loss(self, shares: np.ndarray) -> float:
        return float(-np.log(shares[np.arange(len(self.y)), self.y]).mean())


def informative(by_class: np.ndarray) -> np.ndarray:
    """Of two classes, one says all."""
    return by_class[..., int(by_class.shape[-1] == 2) :].astype(np.float32)
