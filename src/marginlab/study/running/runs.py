"""Trains one task's runs, and stores a record of each with its provenance. `train_job` calls this.

It also holds the brief trial of the user's code that comes before all training.
"""

import json
import os
import shutil
import statistics
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, replace

from marginlab import methods
from marginlab._files import file_digest, replacing, write_json
from marginlab._source import source_digest
from marginlab._words import count_of, duration
from marginlab.methods.abilities import RunsOwnCode
from marginlab.study import paths
from marginlab.study.planning.plan import Run, TrainTask
from marginlab.study.running import cuda, environment
from marginlab.study.running.data_jobs import missing_classes
from marginlab.study.running.evaluating import Evaluator, try_transforms
from marginlab.study.running.job_data import LoadedData, load_task_data
from marginlab.study.running.live_curves import LiveCurves
from marginlab.study.running.outcomes import Outcome, groups_of, outcomes
from marginlab.study.running.own_files import OwnFiles
from marginlab.study.store.backups import keep_backup
from marginlab.study.store.dependencies import Dependencies, allow_watched_code
from marginlab.study.store.evaluations import clear_results
from marginlab.study.store.failures import clear_failure
from marginlab.study.store.kept_models import keep_if_small
from marginlab.study.store.records import IMPORTED, WEIGHTS, Record, lacks, survey, write_record


def runs_to_train(task: TrainTask) -> list[Run]:
    """Return the runs without a record, and the nets whose missing weights a head needs."""
    finished = survey(run.id for run in task.runs).finished
    return [
        run
        for run in task.runs
        if run.id not in finished
        or (
            run.id in task.unfinished
            and run.settings.get("save_weights")
            and lacks(finished[run.id], WEIGHTS)
        )
    ]


def check_own_code(tasks: Iterable[TrainTask]) -> None:
    """Briefly try each distinct piece of the user's code, on the tasks' prepared data and splits."""
    allow_watched_code()
    tried: set[str] = set()
    for task in tasks:
        if untried := {repr((test, task.runs[0].data)) for test in task.transforms} - tried:
            tried |= untried
            try_transforms(task, load_task_data(task, 1, None, checkpoints=False))
        runs = [run for run in task.runs if task.unfinished and not run.net and run.needs_trying]
        distinct = {repr((run.method, run.settings, run.data)): run for run in reversed(runs)}
        if runs := [run for key, run in distinct.items() if key not in tried]:
            tried |= distinct.keys()
            loaded = load_task_data(task, 1, None, checkpoints=False)
            for group in groups_of(runs, task):
                method = methods.get(group[0].method)
                assert isinstance(method, RunsOwnCode)
                method.try_out(*loaded.work_for(group))


def train_and_store(task: TrainTask, wanted: list[Run], threads: int, use_gpu: bool) -> str:
    """Train the `wanted` runs, store each as soon as it ends, and do the further tests that any run lacks.

    Return a summary for the user.
    """
    started = time.time()
    own_files, curves = OwnFiles(task), LiveCurves(task)
    loaded = load_task_data(task, threads, cuda.gpu_name() if use_gpu else None)
    loaded = replace(loaded, on_progress=own_files.save, log=curves if task.log else None)
    evaluator, finished = Evaluator(task, loaded), [run for run in task.runs if run not in wanted]
    task = replace(task, runs=_stack_for(task, wanted) if task.stacked and wanted else wanted)
    context = {
        "stack": [run.id for run in task.runs] if task.stacked else None,
        "device": loaded.device,
        "gpu_id": os.environ.get("CUDA_VISIBLE_DEVICES") if use_gpu else None,
        "hardware": loaded.gpu_name or environment.processor(),
        "threads": threads,
        "commit": environment.commit(),
        "source": source_digest(),
        "job": task.id,
        "started": started,
    }
    versions = environment.library_versions()
    accuracies: dict[str, list[float | None]] = {}
    with curves, own_files.watching():
        for run, outcome in outcomes(task, wanted, loaded):
            ended = {"versions": versions | outcome.libraries, "finished": time.time()}
            record = _store(run, outcome, loaded, context | ended, own_files.dependencies_of(run))
            accuracies.setdefault(run.place, []).append(outcome.metrics.get("accuracy"))
            evaluator.add_trained(run, outcome, is_kept=WEIGHTS in record["files"])
        evaluator.add_stored([run for run in finished if run.id in task.untested])
    evaluator.finish()
    shutil.rmtree(paths.CHECKPOINTS / task.id, ignore_errors=True)
    counts = {"run": len(wanted), "retrained model": evaluator.retrained, "test": evaluator.count}
    done = " and ".join(count_of(count, noun) for noun, count in counts.items() if count)
    summary = f"{done or 'nothing left'} in {duration(time.time() - started)}"
    if not 0 < len(accuracies) <= 3:
        return summary
    return f"{summary}; accuracy {', '.join(map(_mean_accuracy, accuracies.values()))}"


def _stack_for(task: TrainTask, wanted: list[Run]) -> list[Run]:
    """Return the runs to train as one stack.

    These are the wanted runs, unless a killed job had begun a wider stack. That stack is then resumed, since
    its checkpoint fits no other.
    """
    file, names = paths.CHECKPOINTS / task.id / "stack.json", [run.id for run in wanted]
    with suppress(OSError, ValueError):
        if set(names) <= set(begun := json.loads(file.read_bytes())):
            names = begun
    write_json(file, names)
    return [run for run in task.runs if run.id in names]


def _store(
    run: Run, outcome: Outcome, loaded: LoadedData, context: dict[str, object], used: Dependencies
) -> Record:
    """Write a run's files and then its record, which marks the run as finished."""
    files = {}
    paths.record(run.id).with_name(IMPORTED).unlink(missing_ok=True)
    clear_results(run.id)
    for name, write in outcome.files.items():
        path = paths.record(run.id).with_name(name)
        with replacing(path) as temporary:
            write(temporary)
        files[name] = file_digest(path)
    path = paths.record(run.id).with_name(WEIGHTS)
    if (
        WEIGHTS not in files
        and outcome.is_worth_keeping
        and outcome.model
        and keep_if_small(outcome.model, path)
    ):
        files[WEIGHTS] = file_digest(path)
    result = {
        "status": "diverged" if outcome.diverged else "finished",
        "metrics": outcome.metrics,
        "chosen": outcome.chosen,
        "curves": outcome.curves,
        "details": outcome.details,
        "seconds": outcome.seconds,
        "tuning_seconds": outcome.tuning_seconds,
    }
    data = loaded.dataset
    notices = data.notices + missing_classes(data.train.y, loaded.rows(run)[0], data.classes)
    about = {
        "files": files,
        "origin": data.origin,
        "notices": notices,
        "context": context,
        "dependencies": used,
    }
    record = write_record(asdict(run) | result | about)
    clear_failure(run.id)
    keep_backup(run.id)
    return record


def _mean_accuracy(scores: list[float | None]) -> str:
    numbers = [score for score in scores if score is not None]
    return f"{statistics.fmean(numbers):.1f}%" if len(numbers) == len(scores) else "diverged"
