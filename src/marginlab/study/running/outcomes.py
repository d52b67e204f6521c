"""Runs the hyperparameter search, the training and the test of a task's runs, by calling their methods.

`runs` stores the outcomes as records, and `verify` compares them with stored records.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from marginlab import methods
from marginlab._files import json_digest, write_json
from marginlab._threads import threads_limited_to
from marginlab.methods.work import Fit, Predictor, Trained, Tuning, Work, dense, percent
from marginlab.study.metrics import score_rows, tuning_scorer
from marginlab.study.planning.identity import require_unchanged
from marginlab.study.planning.own_code import code_hash
from marginlab.study.planning.plan import Run, TrainTask
from marginlab.study.running.job_data import LoadedData
from marginlab.study.store.dependencies import allow_watched_code
from marginlab.study.store.kept_models import MOST_BYTES
from marginlab.study.store.records import SCORES, VALIDATION_SCORES, WEIGHTS
from marginlab.study.store.scores import Scores, write_scores

_REGION_PIXELS = 240
_WORTH_CACHING_SECONDS = 1.0


@dataclass(frozen=True)
class Outcome:
    """The result of one run, before it is stored.

    `metrics` are averaged into `summary.csv`, and `chosen` holds the hyperparameters that the search chose.
    `files` maps each file's name to a function that writes it. `scores` are the `model`'s on the test rows,
    and `validation` those on any training rows that it held out.
    """

    metrics: dict[str, float | None]
    seconds: float
    diverged: bool = False
    tuning_seconds: float = 0.0
    chosen: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, Any] = field(default_factory=dict)
    details: Any = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)
    files: dict[str, Callable[[Path], None]] = field(default_factory=dict)
    model: Predictor | None = None
    is_worth_keeping: bool = False
    scores: Scores | None = None
    validation: Scores | None = None


def outcomes(
    task: TrainTask, wanted: list[Run], loaded: LoadedData, tuned: Mapping[str, Tuning] | None = None
) -> Iterator[tuple[Run, Outcome]]:
    """Train all of the task's runs, and yield the outcomes of the `wanted` ones.

    `tuned` holds what each run's search has chosen before, and replaces that search.
    """
    _require_planned_code(task.runs)
    # A head cannot be trained if its net has diverged, so it counts as diverged too.
    on_diverged_nets = [run for run in wanted if run.net and loaded.net_of(run)["status"] == "diverged"]
    yield from (
        (run, Outcome({"accuracy": None, "error": None}, 0.0, diverged=True)) for run in on_diverged_nets
    )
    for group in groups_of([run for run in task.runs if run not in on_diverged_nets], task, tuned):
        method = methods.get(group[0].method)
        fits, work = loaded.work_for(group)
        method.import_libraries()
        if metric := group[0].settings.get("tuning_metric"):
            work = replace(work, judge=tuning_scorer(metric, loaded.n_classes, len(loaded.test_part.y)))
        with threads_limited_to(loaded.threads):
            tunings = [tuned[run.id] for run in group] if tuned else _tunings(group, fits, work)
            for run, fit, tuning, trained in zip(
                group, fits, tunings, method.train(fits, tunings, work), strict=True
            ):
                if run in wanted:
                    yield (
                        run,
                        _outcome(run, fit, tuning, trained, work, loaded.n_classes, task),
                    )


def groups_of(
    runs: list[Run], task: TrainTask, tuned: Mapping[str, Tuning] | None = None
) -> Iterator[list[Run]]:
    """Group the runs that a method tunes and trains in one call: a stack, or repeats that share a search."""

    def key(run: Run) -> object:
        # Settings are compared as JSON. In Python 1 equals 1.0, but a classifier may take the first as a
        # count and the second as a fraction.
        cell = run.method, json_digest([run.settings, tuned and tuned[run.id].chosen]), run.split
        return task.stacked or (cell if methods.get(run.method).shares_tuning(run.settings) else run.id)

    return (list(group) for _, group in groupby(sorted(runs, key=lambda run: run.net or ""), key))


def _require_planned_code(runs: list[Run]) -> None:
    for name, version in {(run.method, run.version) for run in runs}:
        require_unchanged(version, methods.get(name).version, f"the version of {name}")
    for module, planned in {pair for run in runs for pair in run.own_code.items()}:
        require_unchanged(planned, code_hash(module), f"the code in {module}")
        allow_watched_code()


def _tunings(runs: list[Run], fits: list[Fit], work: Work) -> list[Tuning]:
    """Run the hyperparameter search. It is cached with the checkpoints, so a killed job need not redo it."""
    first, method = runs[0], methods.get(runs[0].method)
    shared = method.shares_tuning(first.settings)
    key = [first.method, first.settings, first.split] if shared else [run.id for run in runs]
    cache = work.checkpoints and work.checkpoints / f"tuned-{json_digest(key)[:12]}.json"
    with suppress(OSError, ValueError):
        if cache:
            tunings = [Tuning(**fields) for fields in json.loads(cache.read_bytes())]
            return tunings[:1] * len(runs) if shared else tunings
    steps = _StepCache(cache, work) if cache else None
    tunings = method.tune(fits, replace(work, keep=steps.keep) if steps else work)
    if steps and steps.earlier_seconds:
        tunings = [replace(each, seconds=each.seconds + steps.earlier_seconds) for each in tunings]
    if cache and tunings[0].seconds > _WORTH_CACHING_SECONDS:
        write_json(cache, list(map(asdict, tunings)))
    return tunings


class _StepCache:
    """Caches each finished step of one search. `earlier_seconds` is what the reused steps once took."""

    def __init__(self, tuning: Path, work: Work) -> None:
        self._folder, self._clock = tuning.with_suffix(""), work.clock
        self.earlier_seconds = 0.0

    def keep(self, name: str, step: Callable[[], Any]) -> Any:
        file = self._folder / f"{json_digest(name)[:12]}.json"
        with suppress(OSError, ValueError):
            result, seconds = json.loads(file.read_bytes())
            self.earlier_seconds += seconds
            return result
        start = self._clock()
        result = step()
        write_json(file, [result, self._clock() - start])
        return result


def _outcome(
    run: Run, fit: Fit, tuning: Tuning, trained: Trained, work: Work, n_classes: int, task: TrainTask
) -> Outcome:
    method, classifier = methods.get(run.method), trained.classifier
    metrics: dict[str, float | None] = {"accuracy": None, "error": None}
    files: dict[str, Callable[[Path], None]] = {}
    found = held_out = None
    if classifier:
        assert work.test
        found = score_rows(classifier, work.test.take(fit.test_rows), n_classes)
        hits = found.predicted == found.y_true
        metrics = {"accuracy": percent(hits), "error": percent(~hits)}
        trained = method.measure(trained, fit, work, found.scores[:, classifier.classes])
        if task.store_scores:
            files[SCORES] = partial(write_scores, found)
        if trained.validation_rows is not None:
            held_out = score_rows(classifier, work.train.take(trained.validation_rows), n_classes)
            files[VALIDATION_SCORES] = partial(write_scores, held_out)
        if run.settings.get("save_weights"):
            files[WEIGHTS] = classifier.save
        if run.seed == 0 and not task.stacked and work.train.X.shape[1:] == (2,):
            files["regions.npz"] = _decision_regions(classifier, work.train.X)
    details = (
        trained.details
        | tuning.details
        | ({} if tuning.score is None else {"validation_score": tuning.score})
    )
    return Outcome(
        metrics | trained.metrics,
        trained.seconds,
        not classifier,
        tuning.seconds,
        tuning.chosen,
        trained.curves,
        details,
        trained.libraries,
        files,
        classifier,
        bool(classifier and method.is_worth_saving(classifier, MOST_BYTES, has_tests=run.id in task.tests)),
        found,
        held_out,
    )


def _decision_regions(classifier: Predictor, X: Any) -> Callable[[Path], None]:
    """Predict on a grid over the two features, so that a report can plot the regions without the model."""
    X = dense(X)
    low, high = X.min(axis=0), X.max(axis=0)
    grid = np.stack(np.meshgrid(*np.linspace(low, high, _REGION_PIXELS).T), axis=-1).astype(np.float32)
    classes = classifier.decide(grid.reshape(-1, 2))[1].reshape(grid.shape[:2])

    def write(path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(file, classes=classes.astype(np.int16), low=low, high=high)

    return write
