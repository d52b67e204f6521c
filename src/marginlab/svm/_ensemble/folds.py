"""The folds on which the ensemble's members are scored."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_FOLDS, _HELD_OUT_ROWS_WANTED, _MOST_SCORES_PER_FOLD = 4, 8_000, 2**20


class Fold(NamedTuple):
    training: NDArray[np.intp]
    held_out: NDArray[np.intp]


def make_folds(target: NDArray[np.int32], group: NDArray[np.intp], random: np.random.Generator) -> list[Fold]:
    """Stratified quarters that split no group: as many of the four as it takes to hold out enough rows.

    Classes and groups are numbered from 0. The result is empty if no row can be held out.
    """
    n_classes, sizes = int(target.max()) + 1, np.bincount(group)
    pair_group, pair_class = np.divmod(np.unique(group * n_classes + target), n_classes)
    # A group counts towards the most concentrated of its classes: the one that the fewest groups have.
    groups_with = np.bincount(pair_class)
    rarest = np.full(len(sizes), np.iinfo(np.intp).max)
    np.minimum.at(rarest, pair_group, groups_with[pair_class] * n_classes + pair_class)
    dealt = np.lexsort((random.random(len(sizes)), -sizes, rarest))
    quarter = np.empty(len(sizes), np.intp)
    quarter[dealt] = np.arange(len(sizes)) % _FOLDS
    quarter[rarest // n_classes == 1] = -1  # the only source of a class is always trained on

    folds = []
    for number in range(_FOLDS):
        inside = quarter[group] == number
        training, held_out = np.flatnonzero(~inside), np.flatnonzero(inside)
        if len(held_out) and np.bincount(target[training], minlength=n_classes).all():
            sample = random.permutation(held_out)[: max(1_000, _MOST_SCORES_PER_FOLD // n_classes)]
            folds.append(Fold(training, np.sort(sample)))
    return folds[: math.ceil(_FOLDS * _HELD_OUT_ROWS_WANTED / len(target))]
