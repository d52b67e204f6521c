"""Tune and train an estimator with scikit-learn's interface."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import ParameterGrid, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

from marginlab._errors import InputError
from marginlab._seeding import call_seeded, generators_state, seeded
from marginlab._threads import threads_limited_to
from marginlab._user_code import as_given
from marginlab.datasets.dataset import Part
from marginlab.methods.baselines._fitted import FittedBaseline, Inputs
from marginlab.methods.baselines.settings import AUTO_FOLDS, SEED_ARGUMENTS
from marginlab.methods.selection import best_candidate, mean_scores
from marginlab.methods.work import TUNING_SEED, Fit, Settings, Trained, Tuning, Work, dense, flat
from marginlab.splits.folds import can_cross_validate, grouped_folds, usable_folds
from marginlab.splits.subsets import training_rows

_NAMING_CLASSES = ("class_weight", "pos_label", "constant")
_TRIAL_ROWS, _SECOND_TRIAL_ROWS = 300, 5_000


class EstimatorFactory(Protocol):
    """The part of `Baseline` that is used here."""

    name: str

    @property
    def sees_labels(self) -> bool: ...
    @property
    def trusted(self) -> tuple[str, ...]: ...
    def build(self, arguments: Settings, X: Any, seed: int, threads: int | None) -> Any: ...
    def candidates(self, settings: Settings, X: Any) -> dict[str, list[Any]]: ...
    def takes_sparse(self, estimator: Any) -> bool: ...
    def metrics(self, estimator: Any) -> dict[str, float | None]: ...
    def libraries(self, estimator: Any) -> dict[str, str]: ...
    def faults(self, settings: Settings) -> Any: ...


def tune(method: EstimatorFactory, settings: Settings, work: Work) -> Tuning:
    """The first of the best candidates wins."""
    part = _prepared(method, settings, work.train)[0]
    start = work.clock()
    candidates = list(ParameterGrid(method.candidates(settings, part.X)))
    sample = _sample(part, settings["tuning_rows"])
    if len(candidates) == 1 or (settings["folds"] == "auto" and not can_cross_validate(sample.y)):
        return Tuning(candidates[0] if len(candidates) == 1 else {})
    count = usable_folds(
        method.name, AUTO_FOLDS if settings["folds"] == "auto" else settings["folds"], sample.y
    )
    if sample.groups is None:
        folds = list(StratifiedKFold(count, shuffle=True, random_state=TUNING_SEED).split(sample.X, sample.y))
    else:
        folds = grouped_folds(sample.y, sample.groups, count, TUNING_SEED)
    measure = balanced_accuracy_score if settings.get("balanced") else accuracy_score

    def held_out_score(candidate: Settings, kept: np.ndarray, held: np.ndarray) -> float:
        with method.faults(settings):
            estimator, labels = _fitted(
                method, settings, candidate, sample.take(kept), TUNING_SEED, replace(work, threads=1), part.X
            )
            fitted = FittedBaseline(
                estimator, Inputs(None, stay_sparse=True), part.X.shape[1], (), labels=labels
            )
            if work.judge:
                return work.judge(fitted, sample.take(held))
            return measure(
                sample.y[held], fitted.predict(sample.X[held]), sample_weight=sample.take(held).weights
            )

    trials, scores = [partial(held_out_score, each, *fold) for each in candidates for fold in folds], []
    at_once = count * effective_n_jobs(work.n_jobs)
    for first in range(0, len(trials), at_once):
        with _quietly(), threads_limited_to(1):
            scores += _each_seeded(trials[first : first + at_once], work)
        work.progress("tuning fit", len(scores), len(trials))
    best = best_candidate(means := mean_scores(np.reshape(scores, (len(candidates), -1))))
    score = means[best]
    return Tuning(candidates[best], work.clock() - start, score=score and score * (1 if work.judge else 100))


def _each_seeded(trials: Sequence[Callable[[], float]], work: Work) -> list[float]:
    """In threads, so that the job's limit on cores and its clock cover the search.

    Threads share the global random generators, so trials that turn out to draw from those take turns.
    """
    if effective_n_jobs(work.n_jobs) > 1:
        with seeded(TUNING_SEED):
            before = generators_state()
            scores = Parallel(work.n_jobs, backend="threading")(delayed(trial)() for trial in trials)
            if generators_state() == before:
                return scores
    return [call_seeded(TUNING_SEED, trial) for trial in trials]


def train(method: EstimatorFactory, fits: Sequence[Fit], chosen: Settings, work: Work) -> Iterator[Trained]:
    settings = fits[0].settings
    part, inputs = _prepared(method, settings, work.train)
    for fit in fits:
        faults = partial(_calling, method, settings, fit.seed)
        # Built once outside the clock, which would otherwise count a library's import.
        with seeded(fit.seed):
            method.build(_arguments(settings, chosen), part.X, fit.seed, work.threads)
        start = work.clock()
        with _quietly(), method.faults(settings):
            fitting = partial(_fitted, method, settings, chosen, part, fit.seed, work, part.X)
            estimator, labels = call_seeded(fit.seed, fitting)
        seconds = work.clock() - start
        if not hasattr(estimator, "classes_"):
            raise InputError(f"{method.name} must set classes_ in fit, as scikit-learn's classifiers do.")
        classifier = FittedBaseline(estimator, inputs, part.X.shape[1], method.trusted, faults, labels)
        details, libraries = {"parameters": _plain_parameters(estimator)}, method.libraries(estimator)
        yield Trained(classifier, seconds, method.metrics(estimator), details=details, libraries=libraries)


@contextmanager
def _calling(method: EstimatorFactory, settings: Settings, seed: int) -> Iterator[None]:
    """A classifier may draw random numbers as it predicts, too."""
    with seeded(seed), method.faults(settings):
        yield


def _plain_parameters(estimator: Any) -> Settings:
    """With the library's defaults, which a later version may change."""
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return {
        key: str(value) if isinstance(value, float) else value
        for key, value in parameters.items()
        if type(value) in (bool, int, float, str)
        and key.rpartition("__")[2] not in (*SEED_ARGUMENTS, "n_jobs")
    }


def try_out(method: EstimatorFactory, settings: Settings, work: Work) -> Trained:
    """Build every candidate, and fit the first on a few rows."""
    try:
        return _try_on(_TRIAL_ROWS, method, settings, work)
    except InputError:
        # A sound classifier may need more rows, for its components, neighbours or folds.
        if len(work.train.y) <= _TRIAL_ROWS:
            raise
        return _try_on(_SECOND_TRIAL_ROWS, method, settings, work)


def _try_on(rows: int, method: EstimatorFactory, settings: Settings, work: Work) -> Trained:
    small = replace(work, train=_sample(replace(work.train, groups=None), rows))
    X = _prepared(method, settings, small.train)[0].X
    candidates = list(ParameterGrid(method.candidates(settings, X)))
    for candidate in candidates:
        method.build(_arguments(settings, candidate), X, 0, 1)
    (trained,) = train(method, [Fit(settings, 0)], candidates[0], small)
    assert trained.classifier
    trained.classifier.decide(small.train.X)
    return trained


def _prepared(method: EstimatorFactory, settings: Settings, part: Part) -> tuple[Part, Inputs]:
    X = flat(part.X)
    is_dense_rows = part.X.ndim == 2 and isinstance(part.X, np.ndarray)
    if is_dense_rows if settings["scale"] == "auto" else settings["scale"]:
        inputs = Inputs(StandardScaler().fit(dense(X)), stay_sparse=False)
    else:
        first = {key: values[0] for key, values in (settings.get("tune") or {}).items()}
        estimator = method.build(_arguments(settings, first), X, 0, 1)
        inputs = Inputs(None, method.takes_sparse(estimator))
    return replace(part, X=inputs(X)), inputs


def _sample(part: Part, most: int) -> Part:
    count = min(len(part.y), most)
    return part.take(
        training_rows(part.y, kind="stratified", count=count, seed=TUNING_SEED, groups=part.groups)
    )


def _arguments(settings: Settings, chosen: Settings) -> Settings:
    return as_given(settings.get("args", {}) | chosen)


def _fitted(
    method: EstimatorFactory, settings: Settings, chosen: Settings, part: Part, seed: int, work: Work, X: Any
) -> tuple[Any, np.ndarray | None]:
    """The estimator, which is built for the rows `X`, and the labels that it was given in place of
    indices.
    """
    arguments = _arguments(settings, chosen)
    names_classes = any(
        key.endswith(_NAMING_CLASSES) and value != "balanced" for key, value in arguments.items()
    )
    if work.labels is not None and (method.sees_labels or names_classes):
        estimator = method.build(
            {key: _with_labels(value, work.labels) for key, value in arguments.items()}, X, seed, work.threads
        )
        try:
            return _fit(estimator, replace(part, y=work.labels[part.y]), settings), work.labels
        except (ValueError, TypeError, IndexError):
            # Some libraries take only the classes 0, 1 and so on.
            if names_classes:
                raise
    return _fit(method.build(arguments, X, seed, work.threads), part, settings), None


def _with_labels(value: Any, labels: np.ndarray) -> Any:
    """Keys that spell labels become those, since `--set class_weight.1=5` cannot give a number."""
    spelt = {str(label): label for label in labels.tolist()}
    if isinstance(value, dict) and set(map(str, value)) <= spelt.keys():
        return {spelt[str(key)]: inner for key, inner in value.items()}
    return value


def _row_weights(part: Part, settings: Settings) -> np.ndarray:
    """With a mean of 1, so that their unit does not change the strength of a penalty."""
    weights = np.ones(len(part.y)) if part.weights is None else part.weights
    if settings.get("balanced"):
        weights = weights / np.bincount(part.y, weights)[part.y]
    return weights / weights.mean()


def _fit(estimator: Any, part: Part, settings: Settings) -> Any:
    weights = {}
    if settings.get("balanced") or part.weights is not None:
        name, last = estimator.steps[-1] if isinstance(estimator, Pipeline) else ("", estimator)
        if not has_fit_parameter(last, "sample_weight"):
            raise InputError(
                f"{type(last).__name__} takes no weights, so its rows or classes cannot be weighted."
            )
        keyword = f"{name}__sample_weight" if name else "sample_weight"
        weights = {keyword: _row_weights(part, settings)}
    estimator.fit(part.X, part.y, **weights)
    # A score for each pair of classes would pass for one for each class. Its predictions stay as they are.
    last = (
        estimator[-1] if isinstance(estimator, Pipeline) else getattr(estimator, "best_estimator_", estimator)
    )
    if getattr(last, "decision_function_shape", None) == "ovo":
        last.decision_function_shape = "ovr"
    return estimator


@contextmanager
def _quietly() -> Iterator[None]:
    """What a library prints goes to the job's log. An epoch limit is part of a baseline's definition."""
    with redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield
