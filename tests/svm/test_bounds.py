import math
from dataclasses import asdict

import numpy as np
import pytest
from scipy import sparse

from marginlab.readers.libsvm.rows import read_libsvm
from marginlab.svm import GAMMClassifier, bounds, load_model


def test_a_model_worked_out_by_hand(runs):
    """Planes ±(1, 2) on x = 1, -5 and -9, the last with the wrong label: margins 6, 6 and -14."""
    found = bounds(load_model(runs / "short_label.model"), [[1], [-5], [-9]], [1, -1, 1], delta=0.1)
    norm = math.sqrt(82 * 10)
    slack = (4 + 8 * norm) / math.sqrt(3) + (norm + 1) * math.sqrt(math.log(10) / 6)
    assert asdict(found) == pytest.approx(
        {
            "radius": math.sqrt(82),
            "weight_norm": norm,
            "plane_pairs": 2,
            "empirical_error": 1 / 3,
            "empirical_risk": 5,
            "risk_bound": 5 + slack,
            "regret_bound": math.nan,
        },
        nan_ok=True,
    )


def test_regret_on_the_unit_sphere_is_the_papers_formula(board):
    X, y = board[0] / np.linalg.norm(board[0], axis=1, keepdims=True), board[1]
    settings = {"alpha": 0.5, "epochs": 1, "prune_strength": 1, "clone_prob": 0.5, "clone_decay": 0.5}
    model = GAMMClassifier(**settings, scale=False, bias=0, random_state=0).fit(X, y)
    assert bounds(model, X, y).regret_bound == pytest.approx(54 + 81 / 600 * (8 + math.log(600) + 1))
    assert bounds(model.set_params(clone_decay=1), X, y).regret_bound == math.inf
    assert math.isnan(bounds(model.set_params(assignment="batch"), X, y).regret_bound)


def test_the_unit_of_the_features_does_not_matter(runs):
    data = read_libsvm(runs / "train.svm")
    found = []
    for k in (1, 4):
        model = GAMMClassifier(alpha=0.01 * k**2, bias=k, prune_strength=5 * k, prune_every=500, scale=False)
        model.set_params(random_state=0).fit(data.X * k, data.y)
        found.append(asdict(bounds(model, data.X * k, data.y)))
    assert found[1] == pytest.approx(found[0] | {"radius": 4 * found[0]["radius"]})


def test_sparse_rows_give_the_same_bounds():
    X, y = sparse.random_array((200, 30), density=0.2, format="csr", rng=0), np.arange(200) % 3
    model = GAMMClassifier(scale=True, random_state=0).fit(X, y)
    assert asdict(bounds(model, X, y)) == pytest.approx(asdict(bounds(model, X.toarray(), y)))


def test_bad_arguments(board):
    model = GAMMClassifier(random_state=0).fit(*board)
    with pytest.raises(ValueError, match="delta must"):
        bounds(model, *board, delta=1)
    with pytest.raises(ValueError, match=r"labels \[2\]"):
        bounds(model, board[0], board[1] + 1)
