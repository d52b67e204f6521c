"""Detects target leakage: columns that give the label away, and so inflate a model's score.

It also tests whether a column's missing values are informative.
"""

import numpy as np

from marginlab.readers.request import listing, quote
from marginlab.readers.schema import TableLayout

_SAMPLE_ROWS, _FEWEST_ROWS, _MOST_CLASSES = 1_500, 20, 50
# A leak may get one in this many of the rows outside the largest class wrong.
_ROWS_PER_ERROR = 50
# The search stops once it has found this many more columns than there are classes.
_SPARE_COLUMNS = 3
# With fewer rows than this, a tree with a spare leaf could fit the labels by chance.
_ROWS_FOR_A_SPARE_LEAF = 200
# A column whose values recur less often than this could determine the label by chance.
_FEWEST_ROWS_PER_VALUE = 5


def missingness_predicts_class(empty: np.ndarray, y: np.ndarray | None) -> bool:
    """Return whether being empty explains over 5% of the label's entropy, and passes a G-test."""
    if y is None or not np.count_nonzero(empty):
        return False
    from scipy.special import chdtrc, entr

    def entropy(labels: np.ndarray) -> float:
        return len(labels) * entr(np.bincount(labels) / len(labels)).sum()

    explained = entropy(y) - entropy(y[empty]) - entropy(y[~empty])
    return bool(explained > entropy(y) / 20 and chdtrc(len(np.unique(y)) - 1, 2 * explained) < 1e-5)


def leaking_columns(
    X: np.ndarray, y: np.ndarray, layout: TableLayout, groups: np.ndarray | None
) -> list[str]:
    """Return the names of the few columns that determine the label almost without error, if there are any.

    `X` holds the features that `layout` describes. Only one row of each of the `groups` counts.
    """
    from sklearn.tree import DecisionTreeClassifier

    rows = np.random.default_rng(0).permutation(len(y))
    rows = (rows if groups is None else rows[np.sort(np.unique(groups[rows], return_index=True)[1])])[
        :_SAMPLE_ROWS
    ]
    X, y, sources = X[rows], np.unique(y[rows], return_inverse=True)[1], source_columns(layout)
    counts = np.bincount(y)
    if len(y) - counts.max() < _FEWEST_ROWS + len(counts) or len(counts) > _MOST_CLASSES:
        return []
    allowed_errors = (len(y) - counts.max()) // _ROWS_PER_ERROR
    found = {
        name
        for name in dict.fromkeys(sources)
        if _values_determine_label(X[:, sources == name], y, allowed_errors)
    }
    # A tree with about one leaf per class finds columns that leak together. It is refitted without the
    # columns that it used, until it can no longer predict the label.
    while len(rest := np.flatnonzero(~np.isin(sources, list(found)))) and len(found) <= _SPARE_COLUMNS + len(
        counts
    ):
        leaves = len(counts) + 1 if len(y) >= _ROWS_FOR_A_SPARE_LEAF else len(counts)
        tree = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(X[:, rest], y)
        if np.count_nonzero(tree.predict(X[:, rest]) != y) > allowed_errors:
            break
        found |= set(sources[rest[tree.feature_importances_ > 0]])
    # If the table has the label in one-hot form, the tree uses all but one of those columns. This adds it.
    if found:
        is_binary = ((X == 0) | (X == 1)).all(axis=0)
        found |= {
            sources[at]
            for at in np.flatnonzero(is_binary)
            if np.array_equal(X[:, at], y == y[X[:, at].argmax()])
        }
    return [column.name for column in layout.columns if column.name in found]


def seen_values_notice(name: str) -> str:
    return (
        f"The score leans on having seen the values of {quote(name)}. If new data will bring other values, "
        "name that column as the group."
    )


def leakage_notice(names: list[str]) -> str:
    """Return the sentence that tells the user about these leaking columns."""
    subject = (
        f"The columns {listing(names)} determine" if names[1:] else f"The column {listing(names)} determines"
    )
    return f"{subject} the label almost perfectly. Leave out what is not known at the time of prediction."


def source_columns(layout: TableLayout) -> np.ndarray:
    """Return the name of the column that each feature comes from."""
    plain = [column.name for column in layout.columns for _ in column.feature_names()]
    return np.array(
        plain + [layout.columns[block.at].name for block in layout.blocks for _ in block.names], object
    )


def _values_determine_label(features: np.ndarray, y: np.ndarray, allowed_errors: int) -> bool:
    """Return whether a column's values recur and each have one class, apart from a few rows."""
    values = np.unique(features[:, 0] if features.shape[1] == 1 else features, axis=0, return_inverse=True)[1]
    if _FEWEST_ROWS_PER_VALUE * (values.max() + 1) > len(y):
        return False
    counts = np.zeros((values.max() + 1, y.max() + 1), int)
    np.add.at(counts, (values, y), 1)
    return bool(len(y) - counts.max(axis=1).sum() <= allowed_errors)
