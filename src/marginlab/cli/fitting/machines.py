"""The linear SVM and the multi-hyperplane machines, as `fit` trains them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from marginlab import svm
from marginlab._errors import InputError
from marginlab.cli.fitting.learner import Options
from marginlab.cli.fitting.terminal import Terminal
from marginlab.readers.dataset import Part
from marginlab.readers.holdout import stratified_split
from marginlab.methods.nets.names import TUNED_GAMM
from marginlab.svm.support import spaced_prunings

_ESTIMATORS: dict[str, Any] = {
    "linear-svm": svm.PegasosClassifier,
    "mm": svm.MMClassifier,
    "amm": svm.AMMClassifier,
    "gamm": svm.GAMMClassifier,
}
# The paper's grid, and two larger values for small data sets. The earlier wins a tie.
_ALPHAS = (1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)
_UNTUNED_ALPHA = 1e-2
# The paper's 15 epochs are too few steps for SGD on a small data set.
_FEWEST_EPOCHS, _FEWEST_STEPS = 15, 50_000
_VALIDATION_SHARE, _VALIDATION_ROWS_WANTED, _MOST_SPLITS = 0.25, 2_000, 5


@dataclass(frozen=True)
class Machine:
    estimator: Any

    @classmethod
    def load(cls, path: Path) -> "Machine":
        return cls(svm.load_model(path))

    @property
    def shape(self) -> tuple[int, int]:
        return self.estimator.n_features_in_, len(self.estimator.classes_)

    def scores(self, X: Any) -> np.ndarray:
        scores = self.estimator.decision_function(_flat(X))
        # Of two classes the estimator gives only the difference.
        return np.column_stack([-scores, scores]) / 2 if scores.ndim == 1 else scores

    def save(self, path: Path) -> None:
        self.estimator.save(path)


class MachineLearner:
    def __init__(self, method: str, options: Options, terminal: Terminal) -> None:
        _check_options(method, options)
        self._method, self._options, self._terminal = method, options, terminal

    def tune(self, part: Part) -> float:
        if self._options.alpha is not None:
            return self._options.alpha
        count = min(_MOST_SPLITS, math.ceil(_VALIDATION_ROWS_WANTED / (_VALIDATION_SHARE * len(part.y))))
        splits = [stratified_split(part.y, _VALIDATION_SHARE, self._options.seed + i) for i in range(count)]
        if not len(splits[0][1]):
            return _UNTUNED_ALPHA
        X, estimator, errors = _flat(part.X), self._estimator(part, len(splits[0][0])), dict[float, float]()
        with self._terminal.progress("Choosing lambda", len(_ALPHAS)) as advance, _as_input_error():
            for alpha in _ALPHAS:
                errors |= svm.select_alpha(estimator, X, part.y, alphas=[alpha], cv=splits).errors
                advance()
        return min(_ALPHAS, key=errors.__getitem__)

    def train(self, part: Part, alpha: float, task: str) -> Machine:
        with self._terminal.progress(task, 1), _as_input_error():
            return Machine(
                self._estimator(part, len(part.y)).set_params(alpha=alpha).fit(_flat(part.X), part.y)
            )

    def describe(self, alpha: float) -> str:
        return f"{self._method} with lambda = {alpha:g}"

    def _estimator(self, part: Part, rows: int) -> Any:
        """For training on `rows` of these rows."""
        epochs = self._options.epochs or max(_FEWEST_EPOCHS, math.ceil(_FEWEST_STEPS / len(part.y)))
        # Pixels share one scale. Standardising would blow up those that are nearly always black.
        scale = "auto" if part.X.ndim == 2 else False
        pruning = {"prune_every": spaced_prunings(epochs * rows)} if self._method in ("amm", "gamm") else {}
        return _ESTIMATORS[self._method](
            epochs=epochs, scale=scale, random_state=self._options.seed, **pruning
        )


class TunedLearner:
    def __init__(self, options: Options, terminal: Terminal) -> None:
        _check_options(TUNED_GAMM, options)
        self._options, self._terminal = options, terminal

    def tune(self, part: Part) -> dict[str, Any]:
        given = {"alpha": self._options.alpha, "epochs": self._options.epochs}
        estimator = self._estimator({key: value for key, value in given.items() if value is not None})
        with self._terminal.progress("Choosing the settings", 1), _as_input_error():
            return estimator._search(_flat(part.X), part.y)[0]

    def train(self, part: Part, chosen: dict[str, Any], task: str) -> Machine:
        with self._terminal.progress(task, 1), _as_input_error():
            return Machine(self._estimator(chosen).fit(_flat(part.X), part.y))

    def describe(self, chosen: dict[str, Any]) -> str:
        return f"{TUNED_GAMM} with lambda = {chosen['alpha']:g}"

    def _estimator(self, fixed: dict[str, Any]) -> svm.TunedGAMMClassifier:
        return svm.TunedGAMMClassifier(fixed=fixed, n_jobs=-1, random_state=self._options.seed)


def _check_options(method: str, options: Options) -> None:
    if options.alpha == 0:
        raise InputError(f"--alpha must be above 0 for {method}.")
    if options.device != "cpu":
        raise InputError(f"--device is for nets. One {method} model trains on the CPU.")


def _flat(X: Any) -> Any:
    return X if X.ndim == 2 else X.reshape(len(X), -1) / np.float32(255)


@contextmanager
def _as_input_error() -> Iterator[None]:
    """The estimators refuse values that overflow with scikit-learn's usual ValueError."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error).splitlines()[0]) from None
