"""Computes metrics from a classifier's scores on held-out rows.

The report calls this on each run's stored test scores, and a hyperparameter search on its validation scores.
"""

import math
from collections.abc import Callable
from enum import Enum, auto
from typing import Any

import numpy as np

from marginlab._errors import InputError
from marginlab._seeding import seeded
from marginlab._user_code import blaming, defined_at, import_callable
from marginlab.datasets.dataset import Part
from marginlab.methods.work import Judge, Predictor, percent
from marginlab.study.built_in_metrics import BUILT_IN, probabilities
from marginlab.study.planning.plan import DataTask, Plan
from marginlab.study.settings.output import METRICS, Metric, ReportSettings
from marginlab.study.store.dependencies import allow_watched_code
from marginlab.study.store.scores import Scores

HOW_TO_GET_SCORES = "To get them, run “marginlab forget --without-scores”, and then run the study again."


class Unavailable(Enum):
    """The reason why a finished run has no value for a metric."""

    NO_SCORES = auto()
    NO_PROBABILITIES = auto()
    UNDEFINED = auto()
    NO_GRADIENT = auto()
    NO_VALIDATION_ROWS = auto()


def measure(metric: Metric, stored: Scores | None) -> float | Unavailable:
    found = measurer(metric, stored)
    return (
        found if isinstance(found, Unavailable) else found(np.ones(len(stored.y_true) if stored else 0, bool))
    )


def measurer(
    metric: Metric, stored: Scores | None
) -> Callable[[np.ndarray], float | Unavailable] | Unavailable:
    """Return the metric as a function of a mask of the rows, with the work on single rows already done."""
    if stored is None:
        return Unavailable.NO_SCORES
    scores = probabilities(stored) if metric.reads == "probabilities" else stored.scores
    if scores is None:
        return Unavailable.NO_PROBABILITIES
    if metric.reads != "predictions" and np.isnan(scores).any():
        return Unavailable.UNDEFINED
    built_in = BUILT_IN[metric.name](stored) if metric.name in METRICS else None

    def of_rows(kept: np.ndarray) -> float | Unavailable:
        if built_in:
            value = float(built_in(kept)) * (100 if metric.in_percent else 1)
        else:
            value = _call_own(metric.name, stored.y_true[kept], scores[kept])
        return value if math.isfinite(value) else Unavailable.UNDEFINED

    return of_rows


def confusion_counts(stored: Scores) -> np.ndarray:
    """Return the confusion matrix, with a row for each true class and a column for each predicted one."""
    classes = stored.scores.shape[1]
    pairs = stored.y_true.astype(np.int64) * classes + stored.predicted
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def class_names(data: DataTask, count: int) -> list[str]:
    """Return a name for each column of the scores. Classes are numbered if the data set has no names."""
    return list(map(str, data.classes if len(data.classes) == count else range(count)))


def check_metrics(plan: Plan) -> None:
    """Call each of the user's own metrics on random scores, so that a bug shows before any training."""
    trials = {
        (name, plan.runs[cell.runs[0]].data): cell.rows
        for experiment in plan.experiments
        for name in experiment.metrics
        if name not in METRICS
        for cell in experiment.cells
        if cell.runs
    }
    for (name, data), training_rows in trials.items():
        shape = plan.data[data].shape
        rows = max(shape.rows[1] or shape.rows[0] - training_rows, 1)
        scores = np.random.default_rng(0).dirichlet(np.ones(shape.classes), rows).astype(np.float32)
        _call_own(name, np.arange(rows) % shape.classes, scores)


def direction(path: str, classes: int, rows: int) -> str | None:
    """Find whether a user's metric is better `higher` or `lower`, by giving it right and wrong scores.

    Return None if the metric does not tell the two apart.
    """
    y = np.arange(max(rows, classes)) % classes
    noise = np.random.default_rng(0).dirichlet(np.ones(classes), len(y))
    right, wrong = (
        _call_own(path, y, (0.8 * np.eye(classes)[predicted] + 0.2 * noise).astype(np.float32))
        for predicted in (y, (y + 1) % classes)
    )
    return "higher" if right > wrong else "lower" if right < wrong else None


def score_rows(classifier: Predictor, test: Part, classes: int) -> Scores:
    scores, predicted = classifier.decide(test.X)
    scores = widened(scores, classifier, classes)
    return Scores(scores, test.y, predicted.astype(np.int64), classifier.kind, test.groups)


def widened(scores: np.ndarray, classifier: Predictor, classes: int) -> np.ndarray:
    """Give the scores a column for every class. A class unseen in training scores lowest."""
    lowest = 0 if classifier.kind == "probabilities" else np.finfo(np.float32).min
    wide = np.full((len(scores), classes), lowest, np.float32)
    wide[:, classifier.classes] = scores
    return wide


def tuning_scorer(wanted: dict[str, Any], classes: int, rows: int) -> Judge:
    """Return the scoring function of a search or of early stopping, given a run's `tuning_metric`.

    If the metric needs probabilities and the classifier has none, accuracy is used.
    """
    name, given = wanted["name"], {key: wanted[key] for key in ("better", "probabilities")}
    if name not in METRICS and not given["better"]:
        given["better"] = direction(name, classes, rows)
    metric = ReportSettings.model_validate({"metrics": {name: given}}).metric(name)

    def judge(classifier: Predictor, held_out: Part) -> float:
        found = score_rows(classifier, held_out, classes)
        value = measure(metric, found)
        if value is Unavailable.NO_PROBABILITIES:
            return percent(found.predicted == held_out.y) * (1 if metric.higher_is_better else -1)
        return math.nan if isinstance(value, Unavailable) else value

    return Judge(name, judge, metric.higher_is_better)


def _call_own(path: str, y_true: np.ndarray, scores: np.ndarray) -> float:
    allow_watched_code()
    function = import_callable(path, "metric")
    with seeded(0), blaming(f"the metric {path} failed", function):
        # The function gets copies, since the next metric reads the same arrays.
        value = function(y_true.astype(np.int64), scores.copy())
    if np.ndim(value) != 0 or not hasattr(value, "__float__"):
        found = f"an array of shape {np.shape(value)}" if np.ndim(value) else repr(value)
        raise InputError(f"the metric {path}{defined_at(function)} must return one number, not {found}")
    return float(value)
