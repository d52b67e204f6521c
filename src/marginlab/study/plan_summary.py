"""What a study still needs, before anything is launched."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from marginlab import methods
from marginlab._words import count_of, duration, size
from marginlab.study import paths
from marginlab.study.planning import estimates
from marginlab.study.planning.plan import Plan, TrainTask
from marginlab.study.running.gpus import visible_gpus
from marginlab.study.store.stock import take_stock

_RECORD_MEGABYTES = 0.02
_BYTES_PER_SCORE = 2


def plan_summary(plan: Plan) -> Iterator[str]:
    found = take_stock(plan)
    pending = list(plan.pending_jobs(found.finished).values())
    speed = estimates.relative_speed()
    seconds: dict[str, float] = {}
    for job in pending:
        missing = [run.id for run in job.runs if run.id not in found.finished]
        # A stack of nets is replayed whole.
        shares = len(missing) if methods.get(job.runs[0].method).together == "stack" else len(job.runs)
        seconds |= dict.fromkeys(missing, job.needs.seconds / speed / shares)

    width = max(len("Experiment"), *(len(experiment.name) for experiment in plan.experiments))
    yield f"Study '{plan.study}': {len(found.finished):,} of {count_of(len(plan.runs), 'run')} done.\n"
    yield f"{'Experiment':<{width}}  {'Done':>6}  {'To do':>6}  On one core"
    for experiment in plan.experiments:
        runs = {run for cell in experiment.cells for run in cell.runs}
        left = [seconds[run] for run in runs if run in seconds]
        done = len(runs & found.finished.keys())
        yield f"{experiment.name:<{width}}  {done:>6,}  {len(left):>6,}  {duration(sum(left)):>11}"
    yield ""
    yield from found.notices
    for cell in (cell for experiment in plan.experiments for cell in experiment.cells if cell.not_run):
        place = f"{cell.dataset} {cell.setting}".strip()
        yield f"Not run: {cell.method} on {place}, since {cell.not_run}."
    yield from _data_and_disk(plan, pending)
    yield from _time(pending, sum(seconds.values()), speed)


def _data_and_disk(plan: Plan, pending: list[TrainTask]) -> Iterator[str]:
    needed = dict.fromkeys(data for job in pending for data in job.runs[0].datasets)
    unprepared = [plan.data[data] for data in needed if not paths.prepared(data).exists()]
    megabytes = sum(task.shape.megabytes for task in unprepared)
    downloads = []
    for task in unprepared:
        if names := [f.name for f in task.files if f.status == "download" and not Path(f.path).exists()]:
            downloads.append(f"  {task.source}: {', '.join(names)}")
            # A download is compressed, so it is at most about the size of its prepared form.
            megabytes += task.shape.megabytes
    yield "\n".join(["Downloads:", *downloads]) if downloads else "Downloads: none."
    for job, run in ((each, run) for each in pending for run in each.runs):
        shape = plan.data[run.data].shape
        scores = job.store_scores * _BYTES_PER_SCORE * (shape.rows[1] or shape.rows[0]) * shape.classes / 1e6
        weights = methods.get(run.method).cost(run.settings, shape.rows[0], shape).saved_megabytes
        megabytes += _RECORD_MEGABYTES + scores + weights
    yield f"Disk: up to {size(megabytes)} more, and {size(shutil.disk_usage('.').free / 1e6)} are free."


def _time(pending: list[TrainTask], core_seconds: float, speed: float) -> Iterator[str]:
    if not pending:
        yield "Time: nothing is left to train."
        return
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    longest = max(job.needs.seconds / job.threads for job in pending) / speed
    total = duration(max(core_seconds / cores, longest))
    jobs = count_of(len(pending), "job")
    yield f"Time: roughly {total} on this machine's {count_of(cores, 'core')}, in {jobs}."
    if (gpus := len(visible_gpus())) and any(job.wants_gpu for job in pending):
        yield f"The nets will use {count_of(gpus, 'GPU')}, which this estimate leaves out."
