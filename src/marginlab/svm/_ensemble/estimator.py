"""The ensemble's scikit-learn interface."""

import math
import os
import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from marginlab.svm._base import MATRIX_FORM, ClassWeight, PlaneClassifier, Seed, unchanged_on_failure
from marginlab.svm._ensemble.members import Workshop
from marginlab.svm._ensemble.recipe import BuiltEnsemble, EnsembleBuilder
from marginlab.svm._ensemble.storage import StoredEnsemble, predictor_arrays
from marginlab.svm._folds import group_numbers, make_folds
from marginlab.svm._formats import archive
from marginlab.svm._formats.archive import Arrays, Header
from marginlab.svm._job import require_two_classes, row_weights
from marginlab.svm._progress import FitCounter, Progress
from marginlab.svm._rows import Matrix, canonical

_HELD_OUT_ROWS_WANTED = 8_000
_LARGEST_VALUE = 1e100  # beyond it, a variance can overflow


class GAMMEnsembleClassifier(PlaneClassifier):
    """GAMMs on several encodings of the columns, blended by their out-of-fold scores.

    It needs no tuning and no scaling, and its probabilities are calibrated on the same held-out rows.

    Parameters
    ----------
    effort : float
        Roughly multiplies the training time. More gives longer training and more machines.
    class_weight : dict, "balanced" or None
        Multiplies the weight of each class's rows. The probabilities are then those of the weighted classes.
    n_jobs : int or None
        Threads; -1 for all cores. They change no result.
    random_state : int, RandomState or None
        Seeds the folds and the machines.

    Attributes
    ----------
    members_ : list of dict
        Each member tried: its `encoding`, `focus`, whether it is `linear`, `alpha`, out-of-fold `error`,
        `share` of the blend and number of `machines`.
    validation_error_ : float
        The blend's error on the out-of-fold scores to which it was fitted, as a share of the rows' weight.
        NaN if no row could be held out.
    n_planes_ : int
        The number of planes in all machines.
    classes_, n_features_in_, feature_names_in_
        As everywhere in scikit-learn.
    """

    n_features_in_: int
    feature_names_in_: NDArray[Any]

    def __init__(
        self,
        *,
        effort: float = 1.0,
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.effort = effort
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        progress: Progress = None,
    ) -> Self:
        """Train on an array or a sparse matrix. After an error or Ctrl-C the estimator is as it was.

        Rows with the same value in `groups`, such as one patient's, are held out together. `progress` is
        called with the number of fits done and an estimate of their total.
        """
        effort = self.effort
        if isinstance(effort, bool) or not isinstance(effort, Real) or not 0 < float(effort) < math.inf:
            raise ValueError(f"effort must be a number above 0, not {effort!r}.")
        with unchanged_on_failure(self):
            X, labels = validate_data(self, X, y, **MATRIX_FORM)
            check_classification_targets(labels)
            X, group = _in_range(canonical(X)), group_numbers(groups, len(labels))
            classes, positions = np.unique(labels, return_inverse=True)
            weight = row_weights(sample_weight, self.class_weight, classes, positions)
            if not weight.all():
                kept = np.flatnonzero(weight)
                X, positions, group, weight = X[kept], positions[kept], group[kept], weight[kept]
            trained, target = np.unique(positions, return_inverse=True)
            require_two_classes(classes[trained])

            random = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
            folds = make_folds(target, group, random, _HELD_OUT_ROWS_WANTED)
            if not folds:
                warnings.warn(
                    f"No {'row' if groups is None else 'group'} can be held out without losing a class, so "
                    "the members are not tuned and the probabilities are not calibrated.",
                    stacklevel=2,
                )
            weight = (weight / weight.mean(dtype=np.float64)).astype(np.float32)
            workshop = Workshop(
                target.astype(np.int32), weight, folds, random, self.n_jobs, FitCounter(progress)
            )
            self._adopt(EnsembleBuilder(workshop, float(effort)).train(X), classes, trained)
        return self

    def predict(self, X: Matrix) -> NDArray[Any]:
        """The most probable class."""
        X = self._prediction_data(X)
        return self.classes_[self._trained[self._predictor.best(X)]]

    def predict_log_proba(self, X: Matrix) -> NDArray[np.float64]:
        """The logarithms of `predict_proba`."""
        X = self._prediction_data(X)
        return self._predictor.log_probabilities(X, self._trained, len(self.classes_))

    def predict_proba(self, X: Matrix) -> NDArray[np.float64]:
        """Each class's probability, in the order of `classes_`."""
        logarithms = self.predict_log_proba(X)
        return np.exp(logarithms, out=logarithms)

    def decision_function(self, X: Matrix) -> NDArray[np.float64]:
        """Each class's log-probability. With two classes, the log-odds of the second."""
        scores = self.predict_log_proba(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the ensemble for `load_model`."""
        check_is_fitted(self)
        arrays = predictor_arrays(
            self._predictor,
            parameters=archive.storable(self.get_params()),
            members=self.members_,
            validation_error=self.validation_error_,
            n_features=self.n_features_in_,
            object_labels=self.classes_.dtype == object,
            feature_names=getattr(self, "feature_names_in_", None),
        )
        archive.write(
            path, arrays | {"classes": archive.plain_labels(self.classes_), "trained": self._trained}
        )

    @classmethod
    def _from_arrays(cls, header: Header, arrays: Arrays) -> Self:
        ensemble, stored = cls(**archive.restored(header["parameters"])), StoredEnsemble(header, arrays)
        ensemble.n_features_in_ = stored.n_features_in_
        if header["feature_names"] is not None:
            ensemble.feature_names_in_ = np.array(header["feature_names"], object)
        built = BuiltEnsemble(stored.predictor, header["members"], header["validation_error"])
        ensemble._adopt(built, stored.classes_, stored.trained)
        return ensemble

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_predictor")

    def _adopt(self, outcome: BuiltEnsemble, classes: NDArray[Any], trained: NDArray[np.intp]) -> None:
        """`trained` has the positions in `classes` that the predictor knows: those with any weight."""
        self._predictor, self.members_, self.validation_error_ = outcome
        self.classes_, self._trained = classes, trained
        self.n_planes_ = sum(int(model.counts.sum()) for _, model in outcome.predictor.machines)


def _in_range(X: Matrix) -> Matrix:
    values = X.data if sparse.issparse(X) else X
    if max(float(values.max(initial=0)), -float(values.min(initial=0))) > _LARGEST_VALUE:
        raise ValueError(f"The features are too large: some exceed {_LARGEST_VALUE:g}. Rescale them.")
    return X
