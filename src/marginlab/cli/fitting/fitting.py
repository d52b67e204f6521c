"""Read, tune, score on held-out rows, train on all rows, and save."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from marginlab import methods
from marginlab._errors import InputError
from marginlab._words import count_of
from marginlab.cli.fitting import model_file
from marginlab.cli.fitting.accuracy import describe_accuracy
from marginlab.cli.fitting.model import Model, select_features, used_features
from marginlab.cli.fitting.terminal import Terminal
from marginlab.methods.work import Fit, Options, Tuning, Work
from marginlab.readers.dataset import Part
from marginlab.readers.holdout import Labelled
from marginlab.readers.request import Request, listing
from marginlab.readers.schema import Schema

_DEFAULT_FOR_IMAGES, _DEFAULT_FOR_ROWS = "ce+lm", "gamm-tuned"


def fit_model(
    request: Request,
    destination: Path,
    test_path: Path | None,
    test_share: float,
    name: str | None,
    options: Options,
    terminal: Terminal,
    report: Callable[[str], None],
) -> None:
    """With a `test_share` of 0 and no other test rows, there is no score."""
    method = None if name is None else methods.get(name)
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

    method = method or methods.get(_DEFAULT_FOR_IMAGES if train.X.ndim == 4 else _DEFAULT_FOR_ROWS)
    settings = method.fit_settings(options, train)
    with _work(train, options, terminal, "Choosing the settings") as work:
        (tuning,) = method.tune([Fit(settings, options.seed)], work)
    model = _train(method, tuning, train, schema, options, terminal)
    if test is not None:
        scores = model.scores(test.X, replace(request, path=test_path or request.path))
        report(f"Held-out accuracy: {describe_accuracy(scores.argmax(axis=1), test.y)}.")
    # A small data set cannot spare the held-out rows, once they have given their score.
    if len(train.y) < len(labelled.y):
        model = _train(method, tuning, *labelled.encode(scored=schema), options, terminal)
    model_file.save(model, destination)
    described = method.describe(settings, tuning.chosen)
    report(f"Wrote {destination}: {described}, trained on all {len(labelled.y):,} rows.")


def _can_score(labelled: Labelled, test_path: Path | None, test_share: float) -> bool:
    if test_path or labelled.source.test:
        return True
    if test_share and not labelled.can_hold_out(test_share):
        labelled.request.warn(f"{len(labelled.y):,} rows are too few to hold any out, so there is no score.")
        return False
    return test_share > 0


def _train(
    method: methods.Method, tuning: Tuning, part: Part, schema: Schema, options: Options, terminal: Terminal
) -> Model:
    fit = Fit(method.fit_settings(options, part), options.seed)
    with _work(part, options, terminal, f"Training on {len(part.y):,} rows") as work:
        (trained,) = method.train([fit], [tuning], work)
    if trained.classifier is None:
        raise InputError("the net diverged. Try a smaller --alpha, or another --method.")
    return Model(method.name, schema, used_features(part.X), trained.classifier)


@contextmanager
def _work(part: Part, options: Options, terminal: Terminal, task: str) -> Iterator[Work]:
    selected = replace(part, X=select_features(part.X, used_features(part.X)))
    with terminal.progress(task, announce=True) as advance:
        try:
            yield Work(selected, device=options.device, progress=advance)
        except ValueError as error:  # how estimators refuse values that overflow
            raise InputError(str(error).splitlines()[0]) from None


def _size(rows: int, part: Part) -> str:
    if part.X.ndim == 2:
        return f"{rows:,} rows of {count_of(part.X.shape[1], 'feature')}"
    channels, height, width = part.X.shape[1:]
    return f"{rows:,} {'grey' if channels == 1 else 'colour'} images of {width}x{height} pixels"
