"""Does the further tests of a task's finished runs, and stores their results. `runs` calls this."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from marginlab import methods
from marginlab._files import file_digest, json_digest
from marginlab._threads import threads_limited_to
from marginlab.datasets.dataset import Part, load_dataset
from marginlab.methods.work import Predictor, Tuning, percent
from marginlab.study import paths
from marginlab.study.evaluation import inputs
from marginlab.study.evaluation.corruptions import own_transform
from marginlab.study.evaluation.heads import HeadOnNet
from marginlab.study.evaluation.scoring import Subject, evaluate, fitted_temperature
from marginlab.study.planning.identity import require_unchanged
from marginlab.study.planning.own_code import code_hash
from marginlab.study.planning.plan import Evaluation, Run, TrainTask
from marginlab.study.running.job_data import LoadedData
from marginlab.study.running.outcomes import Outcome, outcomes
from marginlab.study.store import dependencies
from marginlab.study.store.backups import keep_backup
from marginlab.study.store.evaluations import RETRAINED, model_name, write_result
from marginlab.study.store.file_watcher import Accesses
from marginlab.study.store.kept_models import keep_if_small, kept_model
from marginlab.study.store.records import VALIDATION_SCORES, Record, survey
from marginlab.study.store.scores import Scores, read_scores

_TRIAL_ROWS = 8


@dataclass(frozen=True)
class _Waiting:
    """A run's model and the tests that it has yet to take. `model` is None if training it again diverged."""

    run: Run
    model: Predictor | None
    temperature: float | None
    retrained: str | None
    tests: list[Evaluation]


class Evaluator:
    """Collects a task's models, so that the inputs of each test are made only once for all of them."""

    def __init__(self, task: TrainTask, loaded: LoadedData) -> None:
        self._task, self._loaded = task, loaded
        self._waiting: list[_Waiting] = []
        self.count = self.retrained = 0

    def add_trained(self, run: Run, outcome: Outcome, *, is_kept: bool, retrained: str | None = None) -> None:
        """A model that was too large to keep is tested at once, so that only one such is held in memory."""
        tests = list(self._task.tests.get(run.id, ()))
        if tests and (outcome.model or retrained):
            self._waiting.append(_Waiting(run, outcome.model, _temperature(outcome), retrained, tests))
            if not is_kept:
                self.finish()

    def add_stored(self, runs: Sequence[Run]) -> None:
        """Load the models of finished runs. Those that were not kept are trained again, without a search."""
        records, lacking = survey(run.id for run in runs).finished, []
        for run in runs:
            tests = [test for test in self._task.tests[run.id] if test.id in self._task.untested[run.id]]
            record = records[run.id]
            if not (kept := kept_model(record, tests, self._loaded.net_of(run) if run.net else None)):
                lacking.append(run)
                continue
            dependencies.allow_watched_code()
            model = methods.get(run.method).load(kept.path, run.settings | record["chosen"])
            if result := kept.retrained:
                self._waiting.append(_Waiting(run, model, result["temperature"], result["test"], tests))
            else:
                validation = read_scores(record, VALIDATION_SCORES)
                temperature = fitted_temperature(validation) if validation else None
                self._waiting.append(_Waiting(run, model, temperature, None, tests))
        if lacking:
            self._train_again(lacking, records)

    def finish(self) -> None:
        """Do the tests of the models that have been added."""
        groups: dict[tuple[str, str | None], list[_Waiting]] = defaultdict(list)
        tests = {test.id: test for each in self._waiting for test in each.tests}
        for each in self._waiting:
            has_own_rows = each.run.encodes_itself or not self._loaded.dataset.test
            for test in each.tests:
                groups[test.id, each.run.split if has_own_rows else None].append(each)
        self._waiting = []
        with threads_limited_to(self._loaded.threads):
            for (name, _), group in groups.items():
                self._do(tests[name], group)

    def _train_again(self, runs: list[Run], records: dict[str, Record]) -> None:
        """The new model may differ in its last bits, so it takes all the tests, and the plain one too."""
        names = [run.id for run in runs]
        checkpoints = self._loaded.checkpoints and self._loaded.checkpoints / json_digest(names)[:12]
        loaded = replace(self._loaded, checkpoints=checkpoints, log=None)
        chosen = {name: Tuning(records[name]["chosen"]) for name in names}
        for run, outcome in outcomes(replace(self._task, runs=runs), runs, loaded, chosen):
            digest = hashlib.sha256(outcome.scores.scores.tobytes() if outcome.scores else b"")
            name, files = f"{RETRAINED}_{digest.hexdigest()[:12]}", {}
            path = paths.record(run.id).with_name(model_name(name))
            if outcome.is_worth_keeping and outcome.model and keep_if_small(outcome.model, path):
                files[path.name] = file_digest(path)
            about = {"files": files, "temperature": _temperature(outcome), "finished": time.time()}
            self._store(run, name, outcome.scores, about)
            self.retrained += 1
            self.add_trained(run, outcome, is_kept=bool(files), retrained=name)

    def _do(self, test: Evaluation, group: list[_Waiting]) -> None:
        for module, planned in test.own_code.items():
            require_unchanged(planned, code_hash(module), f"the code in {module}")
        dependencies.allow_watched_code()
        subjects = [Subject(self._whole(each), each.temperature) for each in group if each.model]
        rows, training_inputs = _inputs_of(test, group[0].run, self._loaded)
        with dependencies.watched(Accesses()) as accesses:
            found = evaluate(test, subjects, rows, training_inputs, self._loaded.n_classes)
            # A transform has read all its files once the first scores are there.
            found = iter(list(found)) if test.own_code else found
        used = dependencies.collect(test.own_code, accesses) if test.own_code else {}
        dependencies.remember(test.own_code, accesses)
        for done, each in enumerate(group, 1):
            about: dict[str, Any] = {
                "settings": test.settings,
                "retrained": each.retrained,
                "dependencies": used,
            }
            about |= {"temperature": each.temperature} if test.kind == "temperature" else {}
            self._store(each.run, test.id, next(found) if each.model else None, about)
            self.count += 1
            self._loaded.progress(f"{test.kind} test, model", done, len(group))

    def _whole(self, each: _Waiting) -> Predictor:
        assert each.model
        return HeadOnNet(self._loaded.load_net(each.run), each.model) if each.run.net else each.model

    def _store(self, run: Run, test: str, scores: Scores | None, about: dict[str, Any]) -> None:
        metrics: dict[str, float | None] = {"accuracy": None, "error": None}
        if scores:
            hits = scores.predicted == scores.y_true
            metrics = {"accuracy": percent(hits), "error": percent(~hits)}
        write_result(run.id, test, {"metrics": metrics} | about, scores if self._task.store_scores else None)
        keep_backup(run.id)


def try_transforms(task: TrainTask, loaded: LoadedData) -> None:
    """Call each of the user's transforms on a few rows, so that a fault shows before any training."""
    tests = {test.id: test for own in task.tests.values() for test in own if test.kind == "transform"}
    for settings in (test.settings for test in tests.values()):
        transform = own_transform(settings["transform"], settings.get("args", {}))
        transform(inputs.as_raw(loaded.parts(task.runs[0])[1].X[:_TRIAL_ROWS]), 0)


def _temperature(outcome: Outcome) -> float | None:
    """It is fitted on the scores as they are stored, so that it is the same whenever the test is added."""
    return fitted_temperature(outcome.validation.as_stored()) if outcome.validation else None


def _inputs_of(test: Evaluation, run: Run, loaded: LoadedData) -> tuple[Part, Any]:
    """Return the rows to test on, and the training inputs whose spread is the unit of noise and ε."""
    if test.data:
        return _other_rows(test.data, run, loaded), None
    train, rows = loaded.parts(run)
    return rows, train.X if run.encodes_itself else loaded.dataset.train.X


def _other_rows(data: str, run: Run, loaded: LoadedData) -> Part:
    """Return another data set's test rows, as the run's model takes them."""
    ours, other = loaded.dataset, load_dataset(paths.prepared(data))
    rows = other.test or other.train
    if run.encodes_itself and other.columns:
        # That data set holds the same training columns as the run's own, with the other file as its test set.
        return replace(loaded, dataset=replace(ours, test=other.test, columns=other.columns)).parts(run)[1]
    names = {name: index for index, name in enumerate(_class_names(ours.classes, loaded.n_classes))}
    y = np.array([names[name] for name in _class_names(other.classes, int(rows.y.max()) + 1)])[rows.y]
    return replace(
        rows, X=inputs.resized(rows.X, ours.train.X.shape[1:]) if rows.X.ndim == 4 else rows.X, y=y
    )


def _class_names(names: list[str], count: int) -> Iterator[str]:
    return map(str, names or range(count))
