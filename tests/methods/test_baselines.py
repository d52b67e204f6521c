import numpy as np
from scipy.special import expit
from sklearn.tree import DecisionTreeRegressor

from marginlab import methods
from marginlab.datasets import make_checkerboard
from marginlab.methods.baselines._lvq import LVQ21, adapt


def test_the_boosting_is_friedmans_logitboost():
    """Each round fits the working response (y − p) / p(1 − p) by least squares, with weights p(1 − p)."""
    random = np.random.default_rng(0)
    X = random.integers(20, size=(400, 3)).astype(float)
    y = (X[:, 0] + 0.5 * X[:, 1] + random.normal(0, 3, 400) > 14).astype(int)
    score = np.full(len(y), np.log(y.mean() / (1 - y.mean())))
    for _ in range(5):
        p = expit(score)
        stump = DecisionTreeRegressor(max_depth=1, min_samples_leaf=20)
        score += stump.fit(X, (y - p) / (p * (1 - p)), sample_weight=p * (1 - p)).predict(X)
    ours = (
        methods.get("logitboost")
        .estimator(X, 0)
        .set_params(max_iter=5, max_leaf_nodes=2, learning_rate=1.0)
        .fit(X, y)
    )
    np.testing.assert_allclose(ours.decision_function(X), score, atol=1e-4)


def test_lvq_moves_two_prototypes_only_inside_the_window():
    def moved(x):
        centres = np.array([[0.0], [1.0]])
        adapt(centres, np.array([0, 1]), np.array([[x]]), np.array([1]), np.array([0]), 0.1, 0.3)
        return centres.ravel()

    np.testing.assert_allclose(moved(0.45), [-0.045, 0.945])
    np.testing.assert_array_equal(moved(0.2), [0, 1])


def test_lvq_learns_a_checkerboard():
    X, y = make_checkerboard(3_000, rows=2, columns=2, random_state=0)
    assert LVQ21(random_state=0).fit(X[:2_000], y[:2_000]).score(X[2_000:], y[2_000:]) > 0.95
