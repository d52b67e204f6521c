"""Many fits at once, and the choice of λ."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_score
from sklearn.svm import SVC

from marginlab.svm import AMMClassifier, GAMMClassifier, PegasosClassifier, fit_many, select_alpha


def test_each_fit_is_what_it_would_be_alone(board):
    X, y = board
    machines = [GAMMClassifier(random_state=0), GAMMClassifier(random_state=1), AMMClassifier(random_state=2)]
    fitted = fit_many(machines, X, y, rows=[None, np.arange(100, 400), X[:, 0] > -1], n_jobs=2)
    assert not any(hasattr(machine, "classes_") for machine in machines)
    for model, machine, rows in zip(
        fitted, machines, [slice(None), slice(100, 400), X[:, 0] > -1], strict=True
    ):
        np.testing.assert_array_equal(model.coef_, clone(machine).fit(X[rows], y[rows]).coef_)


def test_fits_on_the_same_rows_keep_their_own_scaling(board):
    X, y = board[0] + 5, board[1]
    machines = [GAMMClassifier(scale=scale, random_state=0) for scale in (True, False, True)]
    for model, machine in zip(fit_many(machines, X, y), machines, strict=True):
        np.testing.assert_array_equal(model.coef_, machine.fit(X, y).coef_)


@pytest.mark.parametrize(
    ("rows", "message"), [([], "0 entries for 1"), ([[600]], "X has 600 rows"), ([[0.5]], "row numbers")]
)
def test_bad_rows_are_refused(board, rows, message):
    with pytest.raises(ValueError, match=message):
        fit_many([GAMMClassifier()], *board, rows=rows)


def test_other_estimators_are_refused(board):
    with pytest.raises(TypeError, match="not SVC"):
        fit_many([SVC()], *board)


def test_errors_are_those_of_cross_validation(board):
    machine, folds = AMMClassifier(shuffle=False), KFold(3)
    selection = select_alpha(machine, *board, alphas=[1, 1e-3], cv=folds)
    expected = {
        a: 1 - cross_val_score(machine.set_params(alpha=a), *board, cv=folds).mean() for a in (1, 1e-3)
    }
    assert selection.errors == pytest.approx(expected)
    assert selection.alpha == 1e-3


def test_the_number_of_threads_changes_nothing(board):
    one, two = (select_alpha(GAMMClassifier(random_state=0), *board, repeats=2, n_jobs=n) for n in (1, 2))
    assert one == two


def test_a_tie_goes_to_the_largest_alpha():
    X, y = np.resize([[-1.0], [1.0]], (30, 1)), np.arange(30) % 2
    assert select_alpha(PegasosClassifier(random_state=0), X, y, alphas=[1e-3, 1e-1, 1e-2]).alpha == 1e-1
