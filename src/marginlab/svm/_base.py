"""The scikit-learn interface that the four machines share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from marginlab._files import writing
from marginlab.readers.libsvm.stored_rows import StoredRows
from marginlab.svm._columns import narrowed, used_columns
from marginlab.svm._formats import archive, budgetedsvm, planes
from marginlab.svm._formats.archive import Arrays, Header
from marginlab.svm._job import draw_seed, new_job, row_weights
from marginlab.svm._layout import ONLINE, Floats
from marginlab.svm._model import PlaneModel
from marginlab.svm._rows import Matrix, canonical
from marginlab.svm._settings import MachineSettings
from marginlab.svm._trainer import Trainer, train

ClassWeight: TypeAlias = dict[Any, float] | str | None
Seed: TypeAlias = int | np.random.RandomState | None

FORMAT = "marginlab.svm"
MATRIX_FORM: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


def _trains_online(machine: "Machine") -> bool:
    if getattr(machine, "assignment", "online") == "batch":
        raise AttributeError('partial_fit needs assignment="online": the batch variant revisits its rows.')
    return True


@contextmanager
def unchanged_on_failure(estimator: BaseEstimator) -> Iterator[None]:
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


class PlaneClassifier(ClassifierMixin, BaseEstimator):
    """What single machines, tuned GAMM and the ensemble share: they take arrays and sparse matrices."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _prediction_data(self, X: Matrix) -> Matrix:
        check_is_fitted(self)
        if isinstance(X, StoredRows):
            return validate_data(self, X, reset=False, skip_check_array=True)
        return canonical(validate_data(self, X, reset=False, **MATRIX_FORM))


class Machine(PlaneClassifier):
    """A classifier that gives each class the best score of its hyperplanes."""

    _grows: ClassVar[bool]
    _model: PlaneModel
    _trainer: Trainer | None
    feature_names_in_: NDArray[Any]
    index_base_: int

    def __init__(
        self,
        alpha: float,
        epochs: int,
        shuffle: bool,
        average: float,
        scale: bool | str,
        bias: float,
        class_weight: ClassWeight,
        device: str,
        random_state: Seed,
    ) -> None:
        self.alpha = alpha
        self.epochs = epochs
        self.shuffle = shuffle
        self.average = average
        self.scale = scale
        self.bias = bias
        self.class_weight = class_weight
        self.device = device
        self.random_state = random_state

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train from scratch on an array or a sparse matrix. A row's weight multiplies its updates."""
        with unchanged_on_failure(self):
            X, labels = self._training_data(X, y, reset=True)
            job = new_job(self._settings(), self._seed(), X, None, *self._weights(labels, sample_weight))
            if job.settings.device == "cpu":
                model = train(job)
            else:
                from marginlab.svm._gpu import train_together

                (model,) = train_together([job])
            self._adopt(model)
        self.__dict__.pop("index_base_", None)  # it described an earlier fit's file
        job.warn_if_constant(model)
        return self

    @available_if(_trains_online)
    def partial_fit(
        self,
        X: Matrix,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Make one more pass, over these rows.

        The first call needs `classes`, every label that will ever occur, and fixes the scaling. After `fit`
        or `load_model`, training resumes from the stored planes.
        """
        settings, fitted = self._cpu_settings("partial_fit"), self.__sklearn_is_fitted__()
        if isinstance(self.class_weight, str):
            raise ValueError(
                "partial_fit cannot balance classes from one batch. Give class_weight as a dict."
            )
        if fitted and not self._model.steps:
            raise ValueError(
                "A BudgetedSVM model does not record its step count, so it cannot be trained further."
            )
        with unchanged_on_failure(self):
            X, labels = self._training_data(X, y, reset=not fitted)
            weights = self._weights(labels, sample_weight, self._declared_classes(classes, labels))
            trainer = self._trainer if fitted else None
            seed = trainer.seed if trainer else self._seed()
            job = new_job(settings, seed, X, None, *weights, self._model.coding if fitted else None)
            goes_on_averaging = trainer is not None and trainer.settings.average == settings.average
            trainer = trainer or Trainer(self._model if fitted else job.start(), settings, seed)
            trainer.settings = settings
            if not (goes_on_averaging and isinstance(settings.average, Integral)):
                trainer.plan_average(len(job.examples.target))
        # A pass that fails leaves half-updated planes. The next call then resumes from the stored ones.
        self._trainer = None
        if trainer.coding.columns is not None:
            trainer.cover(used_columns(sparse.csr_array(X)))
        rows = narrowed(X if job.index is None else X[job.index], trainer.coding.columns)
        trainer.run_pass(ONLINE, trainer.coding.scaling.rows(rows), job.examples)
        self._adopt(trainer.model(), trainer)
        return self

    def decision_function(self, X: Matrix) -> NDArray[np.float64]:
        """Each class's score, in the order of `classes_`. With two, the second's minus the first's."""
        X = self._prediction_data(X)
        scores = self._model.sorted_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Matrix) -> NDArray[Any]:
        """The class with the best score. A tie goes to the class that came first in training."""
        X = self._prediction_data(X)
        return self._model.predict(X)

    def save(self, path: str | os.PathLike[str], *, format: str = "marginlab") -> None:
        """Write the model for `load_model`, or with `format="budgetedsvm"` for that tool."""
        check_is_fitted(self)
        if format == "marginlab":
            archive.write(path, self._arrays())
        elif format == "budgetedsvm":
            with writing(Path(path)) as file:
                budgetedsvm.write(self._model, self._algorithm(), getattr(self, "index_base_", None), file)
        else:
            raise ValueError(f'format must be "marginlab" or "budgetedsvm", not {format!r}.')

    @property
    def coef_(self) -> NDArray[np.float64]:
        """One row per plane, for the features as given (any scaling is folded in)."""
        check_is_fitted(self)
        return self._model.coding.spread(self._model.unscaled_planes()[0])

    @property
    def intercept_(self) -> NDArray[np.float64]:
        """Each plane's constant term."""
        check_is_fitted(self)
        return self._model.unscaled_planes()[1]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _algorithm(self) -> int:
        """BudgetedSVM's number for it."""
        return budgetedsvm.BATCH if self._settings().assignment == "batch" else budgetedsvm.ONLINE

    def _arrays(self) -> Arrays:
        # A user's subclass is saved as the machine that it extends.
        kind: Any = next(each for each in type(self).__mro__ if Machine in each.__bases__)
        return planes.model_arrays(
            self._model,
            format=FORMAT,
            version=planes.VERSION,
            estimator=kind.__name__,
            parameters=archive.storable({key: getattr(self, key) for key in kind().get_params()}),
            feature_names=getattr(self, "feature_names_in_", None),
            index_base=getattr(self, "index_base_", None),
        )

    @classmethod
    def _from_arrays(cls, header: Header, arrays: Arrays) -> Self:
        machine = cls(**archive.restored(header["parameters"]))
        machine._adopt(planes.read_model(header, arrays))
        if header["feature_names"] is not None:
            machine.feature_names_in_ = np.array(header["feature_names"], object)
        if header["index_base"] is not None:
            machine.index_base_ = header["index_base"]
        return machine

    def _settings(self) -> MachineSettings:
        parameters = {
            name: value for name, value in vars(self).items() if name in MachineSettings.__annotations__
        }
        return MachineSettings(grows=self._grows, **parameters)

    def _cpu_settings(self, caller: str) -> MachineSettings:
        settings = self._settings()
        if settings.device != "cpu":
            raise ValueError(f'{caller} runs on the CPU only. Set device="cpu".')
        return settings

    def _training_data(self, X: Matrix, y: ArrayLike, *, reset: bool) -> tuple[Matrix, NDArray[Any]]:
        if isinstance(X, StoredRows):  # checked when they were stored
            return X, np.asarray(y)
        X, labels = validate_data(self, X, y, reset=reset, **MATRIX_FORM)
        check_classification_targets(labels)
        return canonical(X), labels

    def _declared_classes(self, classes: ArrayLike | None, labels: NDArray[Any]) -> NDArray[Any]:
        if classes is None and not self.__sklearn_is_fitted__():
            raise ValueError("classes must be passed on the first call to partial_fit.")
        known = self.classes_ if classes is None else np.unique(classes)
        if self.__sklearn_is_fitted__() and not np.array_equal(known, self.classes_):
            raise ValueError(f"classes={known.tolist()} differs from the model's {self.classes_.tolist()}.")
        if unknown := set(np.unique(labels).tolist()) - set(known.tolist()):
            raise ValueError(
                f"y has labels {sorted(unknown)} that are not among the classes {known.tolist()}."
            )
        return known

    def _seed(self) -> int:
        return draw_seed(check_random_state(self.random_state))

    def _weights(
        self,
        labels: NDArray[Any],
        sample_weight: ArrayLike | None = None,
        classes: NDArray[Any] | None = None,
    ) -> tuple[NDArray[Any], NDArray[np.intp], Floats]:
        """The classes, each row's position among them, and its weight."""
        classes = np.unique(labels) if classes is None else classes
        positions = np.searchsorted(classes, labels)
        return classes, positions, row_weights(sample_weight, self.class_weight, classes, positions)

    def _adopt(self, model: PlaneModel, trainer: Trainer | None = None) -> None:
        self._model, self._trainer = model, trainer
        self.classes_ = model.coding.classes
        self.n_features_in_ = model.coding.n_features
        self.n_planes_ = int(model.counts.sum())
        self.plane_labels_ = np.repeat(self.classes_[model.coding.class_order], model.counts)
        self.n_steps_ = model.steps
