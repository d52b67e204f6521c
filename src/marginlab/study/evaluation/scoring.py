"""Scores models on the inputs of one evaluation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from marginlab.datasets.dataset import Part
from marginlab.methods import calibration
from marginlab.methods.work import Differentiable, Predictor
from marginlab.study.evaluation import inputs
from marginlab.study.evaluation.attacks import Attack
from marginlab.study.evaluation.corruptions import Change, corruption, own_transform
from marginlab.study.metrics import score_rows, widened
from marginlab.study.planning.plan import Evaluation
from marginlab.study.store.scores import Scores

# An attack keeps a network's activations for its gradient, so its batches are small.
_ATTACKED_VALUES = 2**17


@dataclass(frozen=True)
class Subject:
    """A trained model, with its temperature if it has validation rows to fit one on."""

    model: Predictor
    temperature: float | None = None


def fitted_temperature(validation: Scores) -> float:
    return calibration.fit_temperature(validation.scores, validation.kind, validation.y_true, balanced=False)


def evaluate(
    evaluation: Evaluation, subjects: Sequence[Subject], test: Part, training_inputs: Any, classes: int
) -> Iterator[Scores]:
    """Yield each subject's scores. Changed inputs are made only once for all, a batch at a time."""
    settings = evaluation.settings
    if evaluation.kind == "temperature":
        return (_calibrated(score_rows(each.model, test, classes), each.temperature) for each in subjects)
    if evaluation.kind == "dataset" or evaluation.strength == 0:
        return (score_rows(each.model, test, classes) for each in subjects)
    if evaluation.kind == "attack":
        epsilon = settings["epsilon"] * inputs.units(training_inputs)
        attack = Attack(epsilon, settings.get("steps", 0), settings.get("exhaustive", False))
        return (_attacked(attack, cast(Differentiable, each.model), test, classes) for each in subjects)
    if evaluation.kind == "corrupt":
        change = corruption(settings["corrupt"], settings["strength"], inputs.units(training_inputs))
    else:
        change = own_transform(settings["transform"], settings.get("args", {}))
    return _changed(change, [each.model for each in subjects], test, classes)


def _calibrated(plain: Scores, temperature: float | None) -> Scores:
    shares = calibration.probabilities(plain.scores, plain.kind, temperature)
    return replace(plain, scores=shares.astype(np.float32), kind="probabilities")


def _changed(change: Change, models: Sequence[Predictor], test: Part, classes: int) -> Iterator[Scores]:
    pieces: list[list[Scores]] = [[] for _ in models]
    for number, rows in enumerate(inputs.batches(test.X)):
        batch = Part(inputs.as_stored(change(inputs.as_raw(test.X[rows]), number)), test.y[rows])
        for model, own in zip(models, pieces, strict=True):
            own.append(score_rows(model, batch, classes))
    for own in pieces:
        scores, predicted = ([getattr(piece, key) for piece in own] for key in ("scores", "predicted"))
        yield Scores(np.concatenate(scores), test.y, np.concatenate(predicted), own[0].kind, test.groups)


def _attacked(attack: Attack, model: Differentiable, test: Part, classes: int) -> Scores:
    # A row of a class that the model never saw is wrong whatever the attack does.
    columns = np.searchsorted(model.classes, test.y).clip(max=len(model.classes) - 1)
    scores = np.concatenate(
        [
            attack.worst_scores(model, inputs.as_raw(test.X[rows]), columns[rows], number)
            for number, rows in enumerate(inputs.batches(test.X, _ATTACKED_VALUES))
        ]
    )
    predicted = model.classes[scores.argmax(axis=1)].astype(np.int64)
    return Scores(widened(scores, model, classes), test.y, predicted, model.kind, test.groups)
