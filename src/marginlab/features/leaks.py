"""Columns that would make a score look better than the model is."""

import numpy as np

from marginlab.readers.request import listing
from marginlab.readers.schema import TableLayout

_SAMPLE_ROWS, _FEWEST_ROWS, _MOST_CLASSES, _FEW = 1_500, 20, 50, 3


def gaps_tell_the_class(empty: np.ndarray, y: np.ndarray | None) -> bool:
    """Whether being empty explains a twentieth of the classes' entropy, beyond doubt by a G-test."""
    if y is None or not np.count_nonzero(empty):
        return False
    from scipy.special import chdtrc, entr

    def entropy(labels: np.ndarray) -> float:
        return len(labels) * entr(np.bincount(labels) / len(labels)).sum()

    explained = entropy(y) - entropy(y[empty]) - entropy(y[~empty])
    return bool(explained > entropy(y) / 20 and chdtrc(len(np.unique(y)) - 1, 2 * explained) < 1e-5)


def telling_columns(X: np.ndarray, y: np.ndarray, layout: TableLayout) -> list[str]:
    """The few columns that fix the label without error, if there are such. `X` holds the layout's
    features."""
    from sklearn.tree import DecisionTreeClassifier

    rows = np.random.default_rng(0).permutation(len(y))[:_SAMPLE_ROWS]
    X, y, owners = X[rows], np.unique(y[rows], return_inverse=True)[1], owners_of(layout)
    counts = np.bincount(y)
    if len(y) - counts.max() < _FEWEST_ROWS + len(counts) or len(counts) > _MOST_CLASSES:
        return []
    slack = (len(y) - counts.max()) // 50
    found = {name for name in dict.fromkeys(owners) if _values_fix(X[:, owners == name], y, slack)}
    # A tree with about a leaf for each class, and again without the columns that it used.
    while len(rest := np.flatnonzero(~np.isin(owners, list(found)))) and len(found) <= _FEW + len(counts):
        tree = DecisionTreeClassifier(max_leaf_nodes=len(counts) + (len(y) >= 200), random_state=0).fit(
            X[:, rest], y
        )
        if np.count_nonzero(tree.predict(X[:, rest]) != y) > slack:
            break
        found |= set(owners[rest[tree.feature_importances_ > 0]])
    # Of a label's own 0/1 columns, the tree needs all but one.
    if found:
        is_flag = ((X == 0) | (X == 1)).all(axis=0)
        found |= {
            owners[at]
            for at in np.flatnonzero(is_flag)
            if np.array_equal(X[:, at], y == y[X[:, at].argmax()])
        }
    return [column.name for column in layout.columns if column.name in found]


def telling_sentence(names: list[str]) -> str:
    subject = f"The columns {listing(names)} fix" if names[1:] else f"The column {listing(names)} fixes"
    return f"{subject} the label without error. What is known only after the label must be ignored."


def owners_of(layout: TableLayout) -> np.ndarray:
    """Each feature's column."""
    plain = [column.name for column in layout.columns for _ in column.feature_names()]
    return np.array(
        plain + [layout.columns[block.at].name for block in layout.blocks for _ in block.names], object
    )


def _values_fix(features: np.ndarray, y: np.ndarray, slack: int) -> bool:
    """Whether one column's recurring values each have one class."""
    values = np.unique(features @ np.arange(1, features.shape[1] + 1), return_inverse=True)[1]
    if 5 * (values.max() + 1) > len(y):
        return False
    counts = np.zeros((values.max() + 1, y.max() + 1), int)
    np.add.at(counts, (values, y), 1)
    return bool(len(y) - counts.max(axis=1).sum() <= slack)
