"""The CPU kernels against the plain NumPy algorithm."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from marginlab.svm import AMMClassifier, GAMMClassifier, _trainer
from marginlab.svm._random import clone_draws, permutation
from marginlab.svm._rows import is_dense
from tests.svm.reference import Reference, assert_same_planes
from tests.svm.strategies import estimators, problem, problems

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
many_examples = settings(max_examples=250, deadline=None, derandomize=True, database=None)


@pytest.mark.slow
@many_examples
@given(estimators(), problems(st.sampled_from([1.0, 0.3])), st.booleans())
def test_dense_kernel(estimator, data, weighted):
    X, y = data
    weight = np.resize([1, 0.5, 2], len(y)) if weighted else None
    assert_same_planes(estimator.fit(X, y, weight), Reference(estimator, X, y, weight))


@pytest.mark.slow
@many_examples
@given(estimators(), problems(st.sampled_from([0.4, 0.1])), st.booleans())
def test_sparse_kernel(estimator, data, weighted):
    X, y = data
    X = np.hstack([X, np.zeros_like(X), X[:, :1] * 0])
    weight = np.resize([1, 0.5, 2], len(y)) if weighted else None
    assert not is_dense(sparse.csr_array(X))
    assert_same_planes(estimator.fit(sparse.csr_array(X), y, weight), Reference(estimator, X, y, weight))


def test_hundreds_of_planes():
    X, y = problem(0, 300, 6, 4)
    model = GAMMClassifier(alpha=0.5, epochs=2, scale=False, clone_prob=1.0, clone_decay=1.0, random_state=0)
    model.set_params(prune_every=170, prune_strength=20).fit(X, y)
    assert model.n_planes_ > 200
    assert_same_planes(model, Reference(model, X, y))


def test_unshrunk_planes_are_the_papers():
    """Online AMM with w itself, shrunk at every step."""
    random = np.random.default_rng(0)
    X, y, alpha = random.normal(size=(200, 3)), np.arange(200) % 3, 0.05
    planes = [[np.zeros(4)] for _ in range(3)]
    for t, (x, label) in enumerate(zip(np.column_stack([X, np.ones(200)]), y, strict=True), 1):
        own = max(planes[label], key=x.dot)
        rival = max((w for c in range(3) if c != label for w in planes[c]), key=x.dot)
        a, r = own @ x, rival @ x
        for w in (w for family in planes for w in family):
            w *= t / (t + 1)
        u = x / (alpha * (t + 1))
        if 1 + r - a > 0:
            rival -= u
            if a > 0:
                own += u
            else:
                planes[label].append(u)
    model = AMMClassifier(alpha=alpha, epochs=1, shuffle=False, average=0, scale=False).fit(X, y)
    np.testing.assert_allclose(Reference(model, X, y).weights(), np.vstack(planes), atol=1e-12)
    np.testing.assert_allclose(model.coef_, np.vstack(planes)[:, :3], atol=1e-5)


def test_dense_and_sparse_rows_give_the_same_bits():
    X = sparse.random_array((400, 60), density=0.2, format="csr", rng=0)
    y = np.arange(400) % 3
    models = [
        GAMMClassifier(scale=False, prune_every=500, random_state=0).fit(rows, y) for rows in (X, X.toarray())
    ]
    np.testing.assert_array_equal(models[0].coef_, models[1].coef_)
    np.testing.assert_array_equal(models[0].decision_function(X), models[0].decision_function(X.toarray()))


def test_the_length_of_kernel_calls_changes_nothing(board, monkeypatch):
    whole = GAMMClassifier(random_state=0).fit(*board)
    monkeypatch.setattr(_trainer, "_WORK_PER_CALL", 1)
    np.testing.assert_array_equal(GAMMClassifier(random_state=0).fit(*board).coef_, whole.coef_)


def test_shuffles_are_uniform():
    orders = [tuple(permutation(3, 1, 3 * epoch)) for epoch in range(6000)]
    kinds, counts = np.unique(orders, axis=0, return_counts=True)
    assert (np.sort(kinds) == [0, 1, 2]).all() and len(kinds) == 6
    assert np.abs(counts - 1000).max() < 120  # four standard deviations


def test_duplication_draws_are_uniform():
    counts = np.histogram(clone_draws(100_000, 1, 0), bins=10, range=(0, 1))[0]
    assert counts.sum() == 100_000
    assert np.abs(counts - 10_000).max() < 380  # four standard deviations
