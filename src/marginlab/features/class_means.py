"""A value as the classes' shares among the training rows that have it."""

import hashlib

import numpy as np

from marginlab.features.out_of_fold import FOLDS, Folds, informative
from marginlab.readers import words
from marginlab.readers.tables.columns import Numbers, Texts

# A value's shares are drawn towards the overall ones as by so many rows, whichever does best out of fold.
_PULLS = (0.5, 3, 15, 60)
_STEPS = 8


def keys_of(column: Numbers | Texts) -> np.ndarray:
    """A number for each cell. Texts are hashed, so that a model file holds none of them."""
    if isinstance(column, Numbers):
        return np.where(np.isnan(column.values), np.inf, column.values)
    present, rows = np.unique(column.codes, return_inverse=True)
    digests = (
        hashlib.blake2b(words.value_key(column.spellings[at]).encode(), digest_size=6) for at in present
    )
    return np.array([int.from_bytes(each.digest()) for each in digests], float)[rows]


class ClassMeans:
    """`out_of_fold` has each training row's shares, as the other folds give them."""

    def __init__(self, keys: np.ndarray, folds: Folds) -> None:
        self._folds, self._prior = folds, folds.prior
        self._keys, self._values = np.unique(keys, return_inverse=True)
        self._totals, self._others = self._counts(self._values)
        self._pull = min(_PULLS, key=lambda pull: folds.log_loss(_shares(self._others, self._prior, pull)))
        self.out_of_fold = _shares(self._others, self._prior, self._pull)

    def beyond_a_curve(self) -> tuple[float, float]:
        """For numbers: the evidence that single values say more than a few steps do, and the share of the log
        loss that this saves."""
        from sklearn.tree import DecisionTreeClassifier

        values, classes = np.nonzero(self._totals)
        steps = DecisionTreeClassifier(criterion="log_loss", max_leaf_nodes=_STEPS, random_state=0)
        steps.fit(values[:, None], classes, self._totals[values, classes])
        curve = _shares(self._counts(steps.apply(self._values[:, None]))[1], self._prior, 3)
        best = min((_shares(self._others, curve, pull) for pull in _PULLS), key=self._folds.log_loss)
        saved = 1 - self._folds.log_loss(best) / self._folds.log_loss(curve)
        return self._folds.evidence(best - curve, curve), saved

    def learnt(self) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The arrays for `features`, whose last row is for unknown values, and the training rows'
        features.
        """
        table = np.vstack([_shares(self._totals, self._prior, self._pull), self._prior])
        return {"keys": self._keys, "table": _as_features(table)}, _as_features(self.out_of_fold)

    def _counts(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The classes' counts for each value, and for each row those of its value in the other folds."""
        shape = FOLDS, values.max() + 1, len(self._prior)
        cells = np.ravel_multi_index((self._folds.fold, values, self._folds.y), shape)
        counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape).astype(np.float32)
        totals = counts.sum(axis=0)
        return totals, totals[values] - counts[self._folds.fold, values]


def features(column: Numbers | Texts, keys: np.ndarray, table: np.ndarray) -> np.ndarray:
    wanted = keys_of(column)
    places = keys.searchsorted(wanted).clip(max=len(keys) - 1)
    return table[np.where(keys[places] == wanted, places, -1)]


def _shares(counts: np.ndarray, expected: np.ndarray, pull: float) -> np.ndarray:
    return (counts + pull * expected) / (counts.sum(axis=1, keepdims=True) + pull)


def _as_features(shares: np.ndarray) -> np.ndarray:
    return informative(np.log((shares + 0.01) / (1.01 - shares)))
