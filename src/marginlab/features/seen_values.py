"""Finds a many-valued column, such as a country or a shop, whose values a model would learn by heart.

Such a column stays a feature, since only the user knows whether new data will bring new values of it.
"""

import numpy as np

from marginlab._errors import InputError
from marginlab.features import class_means
from marginlab.features.class_means import TargetEncoding
from marginlab.features.codes import as_matrix, is_measurement, recurs, value_codes
from marginlab.features.out_of_fold import Folds
from marginlab.readers.tables.cells import are_whole
from marginlab.readers.tables.columns import Numbers, Texts, TypedColumns
from marginlab.splits.folds import cross_validation_fold
from marginlab.splits.related import fewest_groups

_SAMPLE_ROWS, _MOST_TRIED, _FOLDS, _TREES = 3_000, 3, 4, 20
# The score leans on a column if new values of it cost this much accuracy, and twice its standard error.
_LEAST_DROP = 0.03
_LARGEST_SHARE = 0.2


def column_learnt_by_heart(
    table: TypedColumns, y: np.ndarray, groups: np.ndarray | None
) -> tuple[str, np.ndarray] | None:
    """Return the column's name and its numbered values, if a small forest does clearly worse on new values.

    `groups` are kept whole anyway, so what they already hide is not counted.
    """
    used = [
        each
        for each in table.columns
        if each and not each.excluded and not getattr(each, "numbers_the_rows", False)
    ]
    candidates = []
    for column in used:
        if isinstance(column, Numbers) and not (column.kind == "number" and are_whole(column.values)):
            continue
        codes = value_codes(column)
        # Each empty cell has a code of its own, so only the values that recur are counted.
        is_many_valued = np.count_nonzero(np.bincount(codes) > 1) >= fewest_groups(y) and recurs(codes)
        # Holding out a number that most rows have, as 0 is for many counts, would be no test of new values.
        is_even = isinstance(column, Texts) or np.bincount(codes).max() < _LARGEST_SHARE * len(y)
        if is_many_valued and is_even and (excess := _excess_agreement(codes, y, groups)) > _LEAST_DROP:
            candidates.append((is_measurement(column), -excess, column.name, codes))
    for is_quantity, _, name, codes in sorted(candidates, key=lambda each: each[:2])[:_MOST_TRIED]:
        if _leans_on(codes, [each for each in used if each.name != name or is_quantity], y, groups):
            return name, codes
    return None


def _excess_agreement(codes: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> float:
    """Return a lower bound on how much more often labels agree at one value than at adjacent ones."""
    random = np.random.default_rng(0)
    order = np.lexsort((random.random(len(y)), codes))
    first, second = order[:-1], order[1:]
    is_pair = (codes[first] == codes[second]) & (True if groups is None else groups[first] != groups[second])
    if not is_pair.any():
        return 0
    first, second, sizes = first[is_pair], second[is_pair], np.bincount(codes)
    adjacent = np.where(codes[first] + 1 < len(sizes), codes[first] + 1, codes[first] - 1)
    others = order[np.cumsum(sizes)[adjacent] - 1 - random.integers(sizes[adjacent])]
    excess = (y[first] == y[second]).astype(float) - (y[first] == y[others])
    return float(excess.mean() - 2 * excess.std() / np.sqrt(len(excess)))


def _leans_on(
    codes: np.ndarray, others: list[Numbers | Texts], y: np.ndarray, groups: np.ndarray | None
) -> bool:
    """Compare cross-validation with the column's target encoding, and without it on new values."""
    from sklearn.ensemble import ExtraTreesClassifier

    order = np.random.default_rng(0).permutation(codes.max() + 1)[codes]
    rows = np.argsort(order, kind="stable")[: max(_SAMPLE_ROWS, np.count_nonzero(order < 5 * _FOLDS))]
    rows = np.random.default_rng(0).permutation(rows)[: 2 * _SAMPLE_ROWS]
    numbers = as_matrix([each.take(rows) for each in others if isinstance(each, Numbers)], len(rows))
    texts = (each.codes[rows] for each in others if isinstance(each, Texts))
    X, y, codes = np.column_stack([np.zeros(len(rows)), numbers, *texts]), y[rows], codes[rows]

    def hits(kept_whole: np.ndarray | None, *, sees_values: bool) -> np.ndarray:
        right = np.zeros(len(y))
        for fold in range(_FOLDS):
            train, test = cross_validation_fold(y, kept_whole, False, [0], fold, _FOLDS)
            features = [X[train], X[test]]
            if sees_values and (folds := Folds.of(y[train], None)):
                arrays, out_of_fold = TargetEncoding(codes[train], folds).arrays_and_features()
                encoded = out_of_fold, class_means.features(Numbers("", "number", codes[test]), **arrays)
                features = [np.column_stack(pair) for pair in zip(features, encoded, strict=True)]
            forest = ExtraTreesClassifier(_TREES, min_samples_leaf=2, max_features=0.5, random_state=0)
            right[test] = forest.fit(features[0], y[train]).predict(features[1]) == y[test]
        return right

    try:
        seen = hits(None if groups is None else groups[rows], sees_values=True)
        drop = seen - hits(codes, sees_values=False)
    except InputError:  # The groups are too few for the folds.
        return False
    return bool(drop.mean() > max(_LEAST_DROP, 2 * drop.std() / np.sqrt(len(drop))))
