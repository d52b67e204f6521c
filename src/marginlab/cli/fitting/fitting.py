"""Read, tune, score on held-out rows, train on all rows, and save."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from marginlab.cli.fitting import model_file
from marginlab.cli.fitting.accuracy import describe_accuracy
from marginlab.cli.fitting.learner import Learner, Options, check_method, learner_for
from marginlab.cli.fitting.model import Model, select_features, used_features
from marginlab.cli.fitting.terminal import Terminal
from marginlab.readers.dataset import Part
from marginlab.readers.holdout import Labelled, stratified_split
from marginlab.readers.request import Request, counted, listing
from marginlab.readers.schema import Schema
from marginlab.methods.nets.names import TUNED_GAMM

_DEFAULT_FOR_IMAGES, _DEFAULT_FOR_ROWS = "ce+lm", TUNED_GAMM


def fit_model(
    request: Request,
    destination: Path,
    test_path: Path | None,
    test_share: float,
    options: Options,
    terminal: Terminal,
    report: Callable[[str], None],
) -> None:
    """With a `test_share` of 0 and no other test rows, there is no score."""
    if options.method is not None:
        check_method(options.method)
    model_file.check_destination(destination)
    with terminal.progress("Reading"):
        labelled = Labelled.load(request)
        if _can_score(labelled, test_path, test_share):
            dataset, schema = labelled.split(test_path, test_share, options.seed)
            train, test = dataset.train, dataset.test
        else:
            (train, schema), test = labelled.encode(), None
    classes = f"{len(schema.classes):,} classes: {listing(schema.classes)}"
    report(f"Read {_size(len(labelled.y), train)} in {classes}.")

    method = options.method or (_DEFAULT_FOR_IMAGES if train.X.ndim == 4 else _DEFAULT_FOR_ROWS)
    learner = learner_for(method, options, terminal)
    chosen = learner.tune(Part(select_features(train.X, used_features(train.X)), train.y))
    model = _train(learner, method, chosen, train, schema)
    if test is not None:
        scores = model.scores(test.X, replace(request, path=test_path or request.path))
        report(f"Held-out accuracy: {describe_accuracy(scores.argmax(axis=1), test.y)}.")
    # A small data set cannot spare the held-out rows, once they have given their score.
    if len(train.y) < len(labelled.y):
        model = _train(learner, method, chosen, *labelled.encode())
    model_file.save(model, destination)
    report(f"Wrote {destination}: {learner.describe(chosen)}, trained on all {len(labelled.y):,} rows.")


def _can_score(labelled: Labelled, test_path: Path | None, test_share: float) -> bool:
    if test_path or labelled.source.test:
        return True
    if test_share and not len(stratified_split(labelled.y, test_share, seed=0)[1]):
        labelled.request.warn(f"{len(labelled.y):,} rows are too few to hold any out, so there is no score.")
        return False
    return test_share > 0


def _train(learner: Learner, method: str, chosen: Any, part: Part, schema: Schema) -> Model:
    features = used_features(part.X)
    selected = Part(select_features(part.X, features), part.y)
    return Model(
        method, schema, features, learner.train(selected, chosen, f"Training on {len(part.y):,} rows")
    )


def _size(rows: int, part: Part) -> str:
    if part.X.ndim == 2:
        return f"{rows:,} rows of {counted(part.X.shape[1], 'feature')}"
    channels, height, width = part.X.shape[1:]
    return f"{rows:,} {'grey' if channels == 1 else 'colour'} images of {width}x{height} pixels"
