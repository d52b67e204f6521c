"""Tune, train and score runs, through their methods' classes."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from marginlab import methods
from marginlab._files import json_digest, write_json
from marginlab._user_code import allow_own_code
from marginlab.methods.work import Fit, Predictor, Trained, Tuning, Work, dense, percent
from marginlab.study.metrics import judge_by, stored_form
from marginlab.study.planning.identity import require_unchanged
from marginlab.study.planning.own_code import code_hash
from marginlab.study.planning.plan import Run, TrainTask
from marginlab.study.running.job_data import JobData
from marginlab.study.store.records import SCORES, WEIGHTS
from marginlab.study.store.scores import write_scores

_REGION_PIXELS = 240
_WORTH_KEEPING_SECONDS = 1.0


@dataclass(frozen=True)
class Outcome:
    """`metrics` are averaged into `summary.csv`. `files` maps names to functions that write them."""

    metrics: dict[str, float | None]
    seconds: float
    diverged: bool = False
    tuning_seconds: float = 0.0
    chosen: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, Any] = field(default_factory=dict)
    details: Any = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)
    files: dict[str, Callable[[Path], None]] = field(default_factory=dict)


def outcomes(task: TrainTask, wanted: list[Run], job_data: JobData) -> Iterator[tuple[Run, Outcome]]:
    """Trains all of the task's runs, and scores the `wanted` ones."""
    _require_planned_code(task.runs)
    orphans = [run for run in wanted if run.net and job_data.net_of(run)["status"] == "diverged"]
    yield from ((run, Outcome({"accuracy": None, "error": None}, 0.0, diverged=True)) for run in orphans)
    for group in groups_of([run for run in task.runs if run not in orphans], task):
        method = methods.get(group[0].method)
        fits, work = job_data.work_for(group)
        method.import_libraries()
        if metric := group[0].settings.get("tuning_metric"):
            work = replace(work, judge=judge_by(metric, job_data.n_classes, len(job_data.test_part.y)))
        with threadpool_limits(job_data.threads):
            tunings = _tunings(group, fits, work)
            for run, fit, tuning, trained in zip(
                group, fits, tunings, method.train(fits, tunings, work), strict=True
            ):
                if run in wanted:
                    yield (
                        run,
                        _outcome(run, fit, tuning, trained, work, job_data.n_classes, task),
                    )


def groups_of(runs: list[Run], task: TrainTask) -> Iterator[list[Run]]:
    """The runs that one call tunes and trains."""

    def key(run: Run) -> object:
        # As JSON, since 1 equals 1.0, and a classifier may take one for a count and the other for a share.
        cell = run.method, json_digest(run.settings), run.split
        return task.stacked or (cell if methods.get(run.method).shares_tuning(run.settings) else run.id)

    return (list(group) for _, group in groupby(sorted(runs, key=lambda run: run.net or ""), key))


def _require_planned_code(runs: list[Run]) -> None:
    for name, version in {(run.method, run.version) for run in runs}:
        require_unchanged(version, methods.get(name).version, f"the version of {name}")
    for module, planned in {pair for run in runs for pair in run.own_code.items()}:
        require_unchanged(planned, code_hash(module), f"the code in {module}")
        allow_own_code()


def _tunings(runs: list[Run], fits: list[Fit], work: Work) -> list[Tuning]:
    """Kept with the job's checkpoints, so that a killed job does not tune again."""
    first, method = runs[0], methods.get(runs[0].method)
    shared = method.shares_tuning(first.settings)
    key = [first.method, first.settings, first.split] if shared else [run.id for run in runs]
    kept = work.checkpoints and work.checkpoints / f"tuned-{json_digest(key)[:12]}.json"
    with suppress(OSError, ValueError):
        if kept:
            tunings = [Tuning(**fields) for fields in json.loads(kept.read_bytes())]
            return tunings[:1] * len(runs) if shared else tunings
    steps = _KeptSteps(kept, work) if kept else None
    tunings = method.tune(fits, replace(work, keep=steps.keep) if steps else work)
    if steps and steps.earlier_seconds:
        tunings = [replace(each, seconds=each.seconds + steps.earlier_seconds) for each in tunings]
    if kept and tunings[0].seconds > _WORTH_KEEPING_SECONDS:
        write_json(kept, list(map(asdict, tunings)))
    return tunings


class _KeptSteps:
    """The finished steps of one tuning. `earlier_seconds` is what a killed job spent on those reused."""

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
    if classifier:
        assert work.test
        found = stored_form(classifier, work.test.take(fit.test_rows), n_classes)
        hits = found.predicted == found.y_true
        metrics = {"accuracy": percent(hits), "error": percent(~hits)}
        trained = method.measure(trained, fit, work, found.scores[:, classifier.classes])
        if task.store_scores:
            files[SCORES] = partial(write_scores, found)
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
    )


def _decision_regions(classifier: Predictor, X: Any) -> Callable[[Path], None]:
    """The predictions on a grid over two features, so that reports need no model."""
    X = dense(X)
    low, high = X.min(axis=0), X.max(axis=0)
    grid = np.stack(np.meshgrid(*np.linspace(low, high, _REGION_PIXELS).T), axis=-1).astype(np.float32)
    classes = classifier.decide(grid.reshape(-1, 2))[1].reshape(grid.shape[:2])

    def write(path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(file, classes=classes.astype(np.int16), low=low, high=high)

    return write
