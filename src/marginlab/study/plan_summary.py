"""Writes the output of `marginlab plan`: the runs that are left, and the disk, memory and time they need."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from marginlab._words import count_of, duration, size
from marginlab.study.planning import estimates
from marginlab.study.planning.plan import Plan, TrainTask
from marginlab.study.running import host
from marginlab.study.running.checks import least_memory
from marginlab.study.running.forecast import Forecast, forecast, unprepared
from marginlab.study.store.kept_models import MOST_BYTES
from marginlab.study.store.states import run_states

_RECORD_MEGABYTES = 0.02
_BYTES_PER_SCORE = 2
_MOST_REFUSALS_SHOWN = 5


def plan_summary(plan: Plan, gpus: int = 0) -> Iterator[str]:
    states, chosen = run_states(plan), plan.chosen
    pending = plan.pending_tasks(states.finished, states.untested)
    predicted = forecast(plan, states, gpus)

    yield f"Study '{plan.study}': {len(states.finished):,} of {count_of(len(plan.runs), 'run')} done."
    if is_whole_study := len(chosen) == len(plan.runs):
        yield ""
    else:
        done = len(chosen.keys() & states.finished.keys())
        yield f"The chosen part: {done:,} of {count_of(len(chosen), 'run')} done.\n"
    width = max(len("Experiment"), *(len(experiment.name) for experiment in plan.experiments))
    heading = "On one core or GPU" if predicted.gpu_seconds else "On one core"
    yield f"{'Experiment':<{width}}  {'Done':>6}  {'To do':>6}  {heading}"
    left_out = []
    for experiment in plan.experiments:
        runs = {run for cell in experiment.cells for run in cell.runs if run in chosen}
        if runs or is_whole_study:
            left, seconds = (
                len(runs - states.finished.keys()),
                [predicted.run_seconds.get(run, 0) for run in runs],
            )
            counts = f"{len(runs) - left:>6,}  {left:>6,}"
            yield f"{experiment.name:<{width}}  {counts}  {duration(sum(seconds)):>{len(heading)}}"
            left_out += [cell for cell in experiment.cells if cell.not_run]
    yield ""
    yield from states.notices
    for cell in left_out:
        place = f"{cell.dataset} {cell.setting}".strip()
        yield f"Not run: {cell.method} on {place}, since {cell.not_run}."
    yield from _data_and_disk(plan, pending, gpus or predicted.cores)
    if not pending:
        yield "Time: nothing is left to train."
        return
    yield from _memory(plan, list(pending.values()), gpus)
    yield from _time(predicted, gpus)


def _data_and_disk(plan: Plan, pending: dict[str, TrainTask], jobs_at_once: int) -> Iterator[str]:
    to_prepare = unprepared(plan, pending)
    # The rows of a streamed set are on disk twice until it is prepared.
    megabytes = sum(data.shape.megabytes * (2 if data.shape.streamed else 1) for data in to_prepare)
    downloads = []
    for data in to_prepare:
        if names := [f.name for f in data.files if f.status == "download" and not Path(f.path).exists()]:
            downloads.append(f"  {data.source}: {', '.join(names)}")
            # A download is compressed, so it is at most about the size of its prepared form.
            megabytes += data.shape.megabytes
    yield "\n".join(["Downloads:", *downloads]) if downloads else "Downloads: none."
    checkpoints = []
    for task in pending.values():
        data = plan.data[task.runs[0].data]
        test_rows = data.shape.rows[1] or data.shape.rows[0]
        scores = _BYTES_PER_SCORE * test_rows * data.shape.classes / 1e6 if task.store_scores else 0
        costs = estimates.costs(task.runs, data, data.shape.rows[0])
        unfinished = [cost for run, cost in costs if run.id in task.unfinished]
        megabytes += sum(_RECORD_MEGABYTES + scores + cost.saved_megabytes for cost in unfinished)
        megabytes += sum(
            min(cost.megabytes, MOST_BYTES / 1e6) for cost in unfinished if not cost.saved_megabytes
        )
        megabytes += scores * sum(map(len, task.tests.values()))
        # A new checkpoint is written beside the old one.
        checkpoints.append(2 * sum(cost.checkpoint_megabytes for cost in unfinished))
    # A task's checkpoints are deleted when it is done, so only those of the running tasks count.
    checkpoint_megabytes = sum(sorted(checkpoints, reverse=True)[:jobs_at_once])
    share = f" ({size(checkpoint_megabytes)} of it for checkpoints)" if checkpoint_megabytes else ""
    free = shutil.disk_usage(".").free / 1e6
    yield f"Disk: up to {size(megabytes + checkpoint_megabytes)} more{share}, and {size(free)} are free."


def _memory(plan: Plan, tasks: list[TrainTask], gpus: int) -> Iterator[str]:
    limit, largest = host.limit_megabytes(), max(task.needs.megabytes for task in tasks)
    yield f"Memory: up to {size(largest)} for one training job, and {size(limit)} may be used here."
    needs = least_memory(plan, tasks, on_gpus=bool(gpus))
    too_large = sorted((what for what in needs if needs[what] > limit), key=needs.__getitem__, reverse=True)
    for what in too_large[:_MOST_REFUSALS_SHOWN]:
        yield f"  Will be refused here: {what} needs at least {size(needs[what])}."
    if len(too_large) > _MOST_REFUSALS_SHOWN:
        yield f"  So will {len(too_large) - _MOST_REFUSALS_SHOWN:,} more."


def _time(predicted: Forecast, gpus: int) -> Iterator[str]:
    hardware = count_of(predicted.cores, "core")
    if predicted.gpu_seconds:
        hardware += f" and {count_of(gpus, 'GPU')}"
    jobs = count_of(predicted.jobs, "job")
    yield f"Time: roughly {duration(predicted.elapsed_seconds)} on this computer's {hardware}, in {jobs}."
    on_gpus = f", {duration(predicted.gpu_seconds)} of it with a GPU" if predicted.gpu_seconds else ""
    yield f"  That is {duration(predicted.processor_seconds)} of processor time{on_gpus}."
    yield from (f"  {notice}" for notice in predicted.notices)
