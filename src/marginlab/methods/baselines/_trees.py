"""Check the trees in a file. scikit-learn follows their indices unchecked, so a wrong one crashes Python."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.ensemble._gb import BaseGradientBoosting
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
from sklearn.tree._tree import TREE_LEAF, Tree


def check_trees(root: Any) -> None:
    """Raise a ValueError unless every path ends in a leaf, and reads only features that its owner has."""
    waiting: list[tuple[Any, int]] = [(root, 0)]
    seen: set[tuple[int, int]] = set()
    while waiting:
        part, width = waiting.pop()
        if (id(part), width) in seen:
            continue
        seen.add((id(part), width))
        if isinstance(part, Tree):
            _check_tree(part, width)
        elif isinstance(part, TreePredictor):
            _check_predictor(part.nodes, width)
        else:
            width = vars(part).get("n_features_in_", width) if hasattr(part, "__dict__") else width
            waiting += [(inner, width) for inner in _parts_of(part)]
            if isinstance(part, BaseGradientBoosting) and hasattr(part, "estimators_"):
                # It hands its rows straight to the trees, and has a column of scores for each in a stage.
                _require(part.estimators_.shape[1] == part.n_trees_per_iteration_)
                waiting += [(each.tree_, width) for each in part.estimators_.flat]


def _parts_of(part: Any) -> Iterable[Any]:
    if isinstance(part, dict):
        return part.values()
    if isinstance(part, list | tuple | set):
        return part
    if isinstance(part, np.ndarray):
        return part.flat if part.dtype == object else ()
    return vars(part).values() if hasattr(part, "__dict__") and not isinstance(part, type) else ()


def _check_tree(tree: Tree, width: int) -> None:
    _require(tree.node_count == tree.capacity)
    _check_nodes(
        tree.children_left != TREE_LEAF, tree.children_left, tree.children_right, tree.feature, width
    )


def _check_predictor(nodes: np.ndarray, width: int) -> None:
    # Boosting with categorical splits holds functions, so it is never saved.
    _require(not nodes["is_categorical"].any())
    _check_nodes(nodes["is_leaf"] == 0, nodes["left"], nodes["right"], nodes["feature_idx"], width)


def _check_nodes(
    splits: np.ndarray, left: np.ndarray, right: np.ndarray, feature: np.ndarray, width: int
) -> None:
    """A child comes after its parent, so no path can run in a circle."""
    parents = np.flatnonzero(splits)
    _require(len(splits) > 0 and ((feature[parents] >= 0) & (feature[parents] < width)).all())
    for children in (left[parents], right[parents]):
        _require(((children > parents) & (children < len(splits))).all())


def _require(holds: object) -> None:
    if not holds:
        raise ValueError("a tree in it points outside its nodes or features")
