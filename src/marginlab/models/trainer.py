"""The steps of a fit: tune the hyperparameters, calibrate, score on held-out rows, and refit on all rows."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from marginlab import methods
from marginlab._errors import InputError
from marginlab._user_code import allow_own_code
from marginlab._words import count_of
from marginlab.backbones import SUGGESTION, Backbone
from marginlab.datasets.dataset import Dataset, Part
from marginlab.datasets.labelled import Labelled
from marginlab.features.leaks import leakage_notice, seen_values_notice, source_columns
from marginlab.features.sparse import select_features
from marginlab.methods.abilities import Calibrates, RunsOwnCode, Weighs, needs_trying
from marginlab.methods.calibration import fit_offsets, fit_temperature
from marginlab.methods.work import Fit, Tuning, Work
from marginlab.models.choice import Choice
from marginlab.models.held_out import HeldOut, HeldOutPredictions
from marginlab.models.listener import Listener
from marginlab.models.model import Model, used_features
from marginlab.models.scores import accuracy_interval, describe_accuracy
from marginlab.readers import words
from marginlab.readers.labels import class_array
from marginlab.readers.request import Request, listing
from marginlab.readers.schema import Schema, TableLayout
from marginlab.splits.folds import further_folds
from marginlab.splits.holdout import apart_in_time, held_out

# Calibration fits a single temperature, so more validation rows than these would be wasted.
_CALIBRATION_SHARE, _MOST_CALIBRATION_ROWS = 0.2, 5_000
_WIDEST_INTERVAL, _CLEARLY_RARER, _USUAL_TEST_SHARE = 0.25, 0.42, 0.2


@dataclass(frozen=True)
class Procedure:
    """The user's options for one fit. With a `test_share` of 0 and no other test rows, there is no score."""

    choice: Choice
    seed: int
    device: str
    calibrate: bool
    test_share: float
    test_path: Path | None
    backbone: Backbone | None
    threshold: float | None
    positive: str | None


@dataclass(frozen=True)
class Fitted:
    """The final model, a sentence that describes it, and the held-out results from before the refit."""

    model: Model
    description: str
    held_out: HeldOut | None


def fit_model(labelled: Labelled, procedure: Procedure, listener: Listener) -> Fitted:
    """Train a model and report its held-out scores to the listener. The model returned has seen all rows."""
    labelled, positive = labelled.renumbered(), _positive_class(labelled, procedure)
    test_share = procedure.test_share if _can_score(labelled, procedure) else 0
    dataset, schema = labelled.split(procedure.test_path, test_share, procedure.seed)
    train, test = dataset.train, dataset.test
    classes = f"{len(schema.classes):,} classes: {listing(schema.classes)}"
    listener.report(f"Read {_describe_size(len(labelled.y), train, procedure.backbone)} in {classes}.")
    if train.X.ndim == 4 and train.X.shape[1] == 3:
        listener.say(SUGGESTION)

    trainer = _Trainer.of(procedure, train, schema, labelled.request, listener)
    tuning = trainer.tune(train)
    temperature, offsets = trainer.calibrate(tuning, train, schema, dataset.in_order)
    threshold = None if procedure.threshold is None or positive is None else (positive, procedure.threshold)
    trainer = replace(
        trainer, decision_rule={"temperature": temperature, "offsets": offsets, "threshold": threshold}
    )
    model, held = trainer.train(tuning, train, schema), None
    if threshold and not model.has_probabilities:
        raise InputError("--threshold needs probabilities, which need calibration and enough rows.")
    if test is not None:
        request = replace(labelled.request, path=procedure.test_path or labelled.request.path)
        first = HeldOutPredictions.of(model, test, request)
        scored = _with_further_folds(first, labelled, dataset, trainer)
        held = HeldOut(
            model, test, scored, positive, dataset.in_order, replace(request, notify=print, embed=None)
        )
        listener.report(f"Held-out accuracy: {scored.describe(dataset.in_order)}.")
        if dataset.own_test:
            _score_without_duplicates(dataset.copied, test, first.predicted, listener)
        if dataset.telling:
            _score_without_leaking_columns(dataset, schema, trainer)
        if dataset.by_heart:
            _score_on_new_values(labelled, dataset.by_heart, trainer)
        for line in held.lines():
            listener.report(line)
        for doubt in held.doubts(balanced=procedure.choice.balanced):
            listener.say(f"warning: {doubt}")
    # The final model is refitted on all the rows, since a small data set cannot spare the held-out ones.
    if len(train.y) < len(labelled.y):
        del dataset, train  # The next encoding needs as much memory again.
        model = trainer.train(tuning, *labelled.encode(scored=schema))
    described = model.method.describe(trainer.fit.settings, tuning.chosen)
    return Fitted(
        replace(model, backbone=procedure.backbone),
        f"{described}, trained on all {len(labelled.y):,} rows",
        held,
    )


def _positive_class(labelled: Labelled, procedure: Procedure) -> int | None:
    """Return the positive class's index: the one that the user named, or else 1, true or yes.

    A threshold needs one of those. For the metrics alone, a clearly rarer class will do. The result is None
    unless there are exactly two classes.
    """
    classes = labelled.classes
    if procedure.threshold is not None and not 0 < procedure.threshold < 1:
        raise InputError(f"--threshold must lie between 0 and 1, not {procedure.threshold:g}.")
    if len(classes) != 2:
        if procedure.threshold is not None or procedure.positive is not None:
            raise InputError(
                f"--threshold and --positive are for two classes, and there are {len(classes):,}."
            )
        return None
    if procedure.positive is None:
        truths = [words.truth_of(name) for name in classes]
        if truths in ([0, 1], [1, 0]):
            return truths.index(1)
        if procedure.threshold is not None:
            raise InputError(
                f"--threshold is about which class? Name one of {listing(classes)} with --positive."
            )
        # If the classes are about equally frequent, the second is taken, so that the folds of a
        # cross-validation agree on it.
        return int(labelled.y.mean() < 1 - _CLEARLY_RARER)
    if (found := int(words.positions([procedure.positive], classes)[0])) == words.UNKNOWN:
        raise InputError(
            f"--positive must be one of {listing(classes)}, not {listing([procedure.positive])}."
        )
    return found


def _with_further_folds(
    first: HeldOutPredictions, labelled: Labelled, dataset: Dataset, trainer: "_Trainer"
) -> HeldOutPredictions:
    """Add the predictions of more folds, if the held-out groups are too few for a reliable score.

    That is so if the confidence interval is wide, or if the held-out end of a series lacks a class.
    """
    if first.groups is None or labelled.groups is None or dataset.own_test:
        return first
    low, high = accuracy_interval(first.predicted == first.y, first.groups, dataset.in_order)
    lacks_a_class = dataset.in_order and len(np.unique(first.y)) < len(labelled.classes)
    if high - low <= _WIDEST_INTERVAL and not lacks_a_class:
        return first
    y, groups, procedure, parts = labelled.y, labelled.groups, trainer.procedure, [first]
    held = held_out(y, procedure.test_share, procedure.seed, groups, dataset.in_order)[1]
    for fold in further_folds(y, groups, held, procedure.seed, dataset.in_order):
        kept, tested = apart_in_time(*fold, y, labelled.structure.overlapping_times)
        whole, schema = labelled.encode(kept)
        with suppress(InputError):  # A fold may have too few groups to tune on.
            parts.append(trainer.score(whole.take(kept), whole.take(tested), schema))
    if parts[1:]:
        more = count_of(len(parts) - 1, "earlier part" if dataset.in_order else "more part")
        labelled.request.notify(
            f"One part gives no steady score, so it also counts {more}, each held out in turn."
        )
    return HeldOutPredictions.joined(parts)


def _score_without_duplicates(
    copied: np.ndarray, test: Part, predicted: np.ndarray, listener: Listener
) -> None:
    """Report the test rows that duplicate training rows, and the accuracy on the others."""
    found = f"{copied.sum():,} of {count_of(len(copied), 'test row')} also occur among the training rows"
    if copied.all():
        listener.report(f"{found}, so the score says nothing of new rows.")
    elif copied.any():
        fresh = test.take(np.flatnonzero(~copied))
        listener.report(
            f"{found}. Without them: {describe_accuracy(predicted[~copied], fresh.y, fresh.groups)}."
        )


def _score_without_leaking_columns(dataset: Dataset, schema: Schema, trainer: "_Trainer") -> None:
    """Report the columns that seem to leak the label, and the accuracy of a model without them.

    They stay in the real model, since only the user knows whether they will be available at prediction time.
    """
    assert dataset.test and isinstance(schema.layout, TableLayout)
    others, found = (
        ~np.isin(source_columns(schema.layout), dataset.telling),
        leakage_notice(dataset.telling),
    )
    if others.any():
        train, test = (
            replace(part, X=np.ascontiguousarray(part.X[:, others])) for part in (dataset.train, dataset.test)
        )
        score = trainer.score(train, test, schema).describe(dataset.in_order)
        found += f" Without {'them' if dataset.telling[1:] else 'it'}: {score}."
    trainer.listener.report(found)


def _score_on_new_values(labelled: Labelled, name: str, trainer: "_Trainer") -> None:
    """Report a column that the model learns by heart, and the accuracy with that column as the groups."""
    grouped, procedure, found = labelled.grouped_by(name), trainer.procedure, seen_values_notice(name)
    procedure = replace(procedure, test_share=procedure.test_share or _USUAL_TEST_SHARE, test_path=None)
    trainer = replace(trainer, procedure=procedure)
    with suppress(InputError):  # The column may be the only one, or have too few values to split.
        dataset, schema = grouped.split(None, procedure.test_share, procedure.seed)
        assert dataset.test
        first = trainer.score(dataset.train, dataset.test, schema)
        score = _with_further_folds(first, grouped, dataset, trainer).describe(dataset.in_order)
        found += f" For new values: {score}."
    trainer.listener.report(found)


def _can_score(labelled: Labelled, procedure: Procedure) -> bool:
    """Return whether there will be test rows, and warn if the data is too small to hold any out."""
    if procedure.test_path or labelled.source.test:
        return True
    if procedure.test_share and not labelled.can_hold_out(procedure.test_share, procedure.seed):
        what = f"{len(labelled.y):,} rows" if labelled.groups is None else "the groups"
        labelled.request.warn(f"{what} are too few to hold any out, so there is no score.")
        return False
    return procedure.test_share > 0


@dataclass(frozen=True)
class _Trainer:
    """Tunes, calibrates and trains one method with one set of options, on whichever rows it is given."""

    method: methods.Method
    fit: Fit
    device: str
    procedure: Procedure
    request: Request
    listener: Listener
    labels: np.ndarray
    # After calibration, this has the temperature, offsets and threshold that every further model gets.
    decision_rule: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, procedure: Procedure, part: Part, schema: Schema, request: Request, listener: Listener
    ) -> "_Trainer":
        pixels = part.X.ndim == 4
        method = procedure.choice.method(pixels=pixels)
        for sentence in procedure.choice.idle(method):
            listener.say(f"warning: {sentence}")
        if part.weights is not None and not isinstance(method, Weighs):
            raise InputError(f"{method.name} takes no weights. The default method and the baselines do.")
        device = procedure.device if procedure.choice.resolve(method).wants_gpu else "cpu"
        if device != procedure.device and not procedure.backbone:
            raise InputError(f"--device is for nets. One {method.name} model trains on the CPU.")
        fit = Fit(procedure.choice.settings(method, pixels=pixels), procedure.seed)
        return cls(method, fit, device, procedure, request, listener, class_array(schema.classes))

    def tune(self, part: Part) -> Tuning:
        with self._work(part, "Choosing the settings") as work:
            if isinstance(self.method, RunsOwnCode) and needs_trying(self.method, self.fit.settings):
                allow_own_code()
                self.method.try_out([self.fit], work, saving=True)
            (tuning,) = self.method.tune([self.fit], work)
        return tuning

    def calibrate(
        self, tuning: Tuning, part: Part, schema: Schema, in_order: bool
    ) -> tuple[float | None, tuple[float, ...]]:
        """Return the temperature and the offsets for a model with these hyperparameters.

        They are fitted on a validation split of `part`, with an extra model that is trained on the rest.
        """
        balanced, frequencies = self.procedure.choice.balanced, np.bincount(part.y, part.weights)
        frequencies = frequencies / frequencies.sum()
        if isinstance(self.method, Calibrates) or not self.procedure.calibrate:
            return None, (tuple(np.log(frequencies).tolist()) if balanced else ())
        share = min(_CALIBRATION_SHARE, _MOST_CALIBRATION_ROWS / len(part.y))
        training, validation = map(
            part.take, held_out(part.y, share, self.procedure.seed, part.groups, in_order)
        )
        if not len(validation.y):
            self.listener.say("The rows are too few to calibrate on, so the model has no probabilities.")
            return None, ()
        model = self.train(tuning, training, schema, f"Calibrating on {count_of(len(validation.y), 'row')}")
        scores, kind = np.concatenate(list(model.scores(validation.X, self.request))), model.classifier.kind
        temperature = fit_temperature(scores, kind, validation.y, validation.weights, balanced=balanced)
        offsets = (
            fit_offsets(scores, kind, validation.y, temperature, frequencies, validation.weights)
            if balanced
            else ()
        )
        return temperature, offsets

    def train(self, tuning: Tuning, part: Part, schema: Schema, task: str | None = None) -> Model:
        with self._work(part, task or f"Training on {len(part.y):,} rows") as work:
            (trained,) = self.method.train([self.fit], [tuning], work)
        if trained.classifier is None:
            raise InputError("the net diverged. Try a smaller --alpha, or another --method.")
        own_code = self.method.code_to_load(self.fit.settings) if isinstance(self.method, RunsOwnCode) else {}
        return Model(
            self.method,
            schema,
            used_features(part.X),
            trained.classifier,
            own_code=own_code,
            **self.decision_rule,
        )

    def score(self, part: Part, test: Part, schema: Schema) -> HeldOutPredictions:
        """Tune and train a throwaway model on `part`, and return its predictions for `test`.

        Its warnings are suppressed, since they are not about the model that the user gets.
        """
        with warnings.catch_warnings(action="ignore"):
            return HeldOutPredictions.of(self.train(self.tune(part), part, schema), test, self.request)

    @contextmanager
    def _work(self, part: Part, task: str) -> Iterator[Work]:
        """Yield the `Work` for a method, show its progress, and turn a ValueError into an InputError."""
        selected = replace(part, X=select_features(part.X, used_features(part.X)))
        with self.listener.progress(task, announce=True) as advance:
            try:
                yield Work(selected, device=self.device, progress=advance, labels=self.labels)
            except InputError:
                raise
            except ValueError as error:  # Estimators raise this for values that overflow.
                raise InputError(str(error).splitlines()[0]) from None


def _describe_size(rows: int, part: Part, backbone: Backbone | None) -> str:
    if backbone:
        return f"{rows:,} images, as {backbone.features:,} features each,"
    if part.X.ndim == 2:
        return f"{rows:,} rows of {count_of(part.X.shape[1], 'feature')}"
    channels, height, width = part.X.shape[1:]
    return f"{rows:,} {'grey' if channels == 1 else 'colour'} images of {width}x{height} pixels"
