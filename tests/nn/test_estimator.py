import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from marginlab.nn import MarginNetClassifier, Member, Recipe, train_stack
from tests.nn.support import OWN, images, table

QUICK = {"network_args": {"hidden": [8]}, "epochs": 5, "learning_rate": 0.03, "random_state": 0}


@parametrize_with_checks([MarginNetClassifier(**QUICK)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_trains_the_net_that_train_stack_does():
    X, y, X_test, _ = data = table()
    net = MarginNetClassifier(loss="mh", alpha=0.01, dropout=0.1, **QUICK).fit(sparse.csr_array(X), y)
    recipe = Recipe("mlp", {"hidden": [8]}, epochs=5, learning_rate=0.03, decay_every=4)
    (result,) = train_stack(recipe, [Member(0, "mh", 0.01, 0.01, 0.1)], *data)
    np.testing.assert_array_equal(net.decision_function(X_test), result.model.scores(X_test))
    assert net.bounds_["radius2"] == result.metrics["radius2"]
    assert not hasattr(net, "predict_proba")


def test_a_grid_search_over_a_pipeline_finds_the_sane_penalty():
    X, y, X_test, y_test = table()
    X[::7, 0], names = np.nan, np.array(["ant", "bee", "cat"])
    pipeline = make_pipeline(SimpleImputer(), MarginNetClassifier(**QUICK))
    search = GridSearchCV(pipeline, {"marginnetclassifier__alpha": [100, 1e-3]}, cv=2).fit(X, names[y])
    assert search.best_params_ == {"marginnetclassifier__alpha": 1e-3}
    assert search.score(X_test, names[y_test]) > 0.8


def test_images_get_lenet():
    X, y, X_test, y_test = images()
    net = MarginNetClassifier(epochs=8, learning_rate=0.003, validation_share=0.2, random_state=0).fit(X, y)
    assert net.network_.features(X).shape == (72, 84)
    assert net.score(X_test, y_test) > 0.9
    assert len(net.curves_["validation_accuracy"]) == 8


def test_an_own_network_survives_pickling():
    X, y, X_test, _ = table()
    net = MarginNetClassifier(OWN, epochs=1).fit(X, y)
    copy = pickle.loads(pickle.dumps(net))
    np.testing.assert_array_equal(copy.predict_proba(X_test), net.predict_proba(X_test))


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match="the net diverged"):
        MarginNetClassifier(epochs=2, learning_rate=1e30).fit(*table()[:2])
