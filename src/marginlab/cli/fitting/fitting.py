"""Read, tune, calibrate, score on held-out rows, train on all rows, and save."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from marginlab import methods
from marginlab._errors import InputError
from marginlab._words import count_of
from marginlab.backbones import SUGGESTION, Backbone
from marginlab.cli.fitting import model_file
from marginlab.cli.fitting.accuracy import describe_accuracy, describe_classes, doubts
from marginlab.cli.fitting.calibration import fit_temperature
from marginlab.cli.fitting.choice import Choice
from marginlab.cli.fitting.model import Model, select_features, used_features
from marginlab.cli.fitting.pretrained import through_backbone
from marginlab.cli.fitting.terminal import Terminal
from marginlab.methods.work import Fit, Tuning, Work
from marginlab.readers.dataset import Part
from marginlab.readers.holdout import Labelled
from marginlab.readers.request import Request, listing
from marginlab.readers.schema import Schema
from marginlab.readers.splitting import stratified_split
from marginlab.study.planning.own_code import allow_own_code

# One temperature needs no more rows than these.
_CALIBRATION_SHARE, _MOST_CALIBRATION_ROWS = 0.2, 5_000


def fit_model(
    request: Request,
    destination: Path,
    test_path: Path | None,
    test_share: float,
    choice: Choice,
    terminal: Terminal,
    report: Callable[[str], None],
) -> None:
    """With a `test_share` of 0 and no other test rows, there is no score."""
    choice.check()
    model_file.check_destination(destination)
    with terminal.progress("Reading") as advance:
        backbone = None
        if choice.backbone:
            request, backbone = through_backbone(request, choice.backbone, choice.options.device, advance)
        labelled = Labelled.load(request)
        if _can_score(labelled, test_path, test_share, choice.options.seed):
            dataset, schema = labelled.split(test_path, test_share, choice.options.seed)
            train, test = dataset.train, dataset.test
        else:
            (train, schema), test = labelled.encode(), None
    classes = f"{len(schema.classes):,} classes: {listing(schema.classes)}"
    report(f"Read {_size(len(labelled.y), train, backbone)} in {classes}.")
    if train.X.ndim == 4 and train.X.shape[1] == 3:
        terminal.say(SUGGESTION)

    trainer = _Trainer(choice.method(pixels=train.X.ndim == 4), choice, request, terminal)
    tuning = trainer.tune(train)
    temperature = trainer.calibrate(tuning, train, schema)
    model = trainer.train(tuning, train, schema)
    if test is not None:
        predicted = model.predict(test.X, replace(request, path=test_path or request.path))
        report(f"Held-out accuracy: {describe_accuracy(predicted, test.y)}.")
        for line in describe_classes(predicted, test.y, schema.classes):
            report(line)
        for doubt in doubts(predicted, test.y, schema.classes, balanced=choice.balanced):
            terminal.say(f"warning: {doubt}")
    # A small data set cannot spare the held-out rows, once they have given their score.
    if len(train.y) < len(labelled.y):
        model = trainer.train(tuning, *labelled.encode(scored=schema))
    model_file.save(replace(model, temperature=temperature, backbone=backbone), destination)
    described = model.method.describe(choice.settings(model.method, train), tuning.chosen)
    report(f"Wrote {destination}: {described}, trained on all {len(labelled.y):,} rows.")


def _can_score(labelled: Labelled, test_path: Path | None, test_share: float, seed: int) -> bool:
    if test_path or labelled.source.test:
        return True
    if test_share and not labelled.can_hold_out(test_share, seed):
        what = f"{len(labelled.y):,} rows" if labelled.groups is None else "the groups"
        labelled.request.warn(f"{what} are too few to hold any out, so there is no score.")
        return False
    return test_share > 0


@dataclass(frozen=True)
class _Trainer:
    method: methods.Method
    choice: Choice
    request: Request
    terminal: Terminal

    def tune(self, part: Part) -> Tuning:
        fit = self._fit(part)
        if self.method.own_code(fit.settings):
            allow_own_code()
        self.choice.warn_of_idle_settings(self.method, part, self.terminal.say)
        with self._work(part, "Choosing the settings") as work:
            self.method.check_fit(fit, work)
            (tuning,) = self.method.tune([fit], work)
        return tuning

    def calibrate(self, tuning: Tuning, part: Part, schema: Schema) -> float | None:
        """The temperature that suits a model of these settings, on rows that it was not trained on."""
        if self.method.calibrated or not self.choice.calibrate:
            return None
        share = min(_CALIBRATION_SHARE, _MOST_CALIBRATION_ROWS / len(part.y))
        kept, held = map(part.take, stratified_split(part.y, share, self.choice.options.seed, part.groups))
        if not len(held.y):
            self.terminal.say("The rows are too few to calibrate on, so the model has no probabilities.")
            return None
        model = self.train(tuning, kept, schema, f"Calibrating on {count_of(len(held.y), 'row')}")
        scores = np.concatenate(list(model.scores(held.X, self.request)))
        return fit_temperature(scores, model.classifier.kind, held.y, balanced=self.choice.balanced)

    def train(self, tuning: Tuning, part: Part, schema: Schema, task: str | None = None) -> Model:
        fit = self._fit(part)
        with self._work(part, task or f"Training on {len(part.y):,} rows") as work:
            (trained,) = self.method.train([fit], [tuning], work)
        if trained.classifier is None:
            raise InputError("the net diverged. Try a smaller --alpha, or another --method.")
        own_code = self.method.code_to_load(fit.settings)
        return Model(self.method, schema, used_features(part.X), trained.classifier, own_code=own_code)

    def _fit(self, part: Part) -> Fit:
        return Fit(self.choice.settings(self.method, part), self.choice.options.seed)

    @contextmanager
    def _work(self, part: Part, task: str) -> Iterator[Work]:
        selected = replace(part, X=select_features(part.X, used_features(part.X)))
        with self.terminal.progress(task, announce=True) as advance:
            try:
                yield Work(selected, device=self.choice.options_for(self.method).device, progress=advance)
            except InputError:
                raise
            except ValueError as error:  # how estimators refuse values that overflow
                raise InputError(str(error).splitlines()[0]) from None


def _size(rows: int, part: Part, backbone: Backbone | None) -> str:
    if backbone:
        return f"{rows:,} images, as {backbone.features:,} features each,"
    if part.X.ndim == 2:
        return f"{rows:,} rows of {count_of(part.X.shape[1], 'feature')}"
    channels, height, width = part.X.shape[1:]
    return f"{rows:,} {'grey' if channels == 1 else 'colour'} images of {width}x{height} pixels"
