"""Predicts for `marginlab plan` how long the rest of a study takes on this computer, with all overheads."""

from collections.abc import Mapping
from dataclasses import dataclass

from marginlab._words import count_of
from marginlab.study import paths
from marginlab.study.planning import estimates
from marginlab.study.planning.plan import DataTask, Plan, TrainTask
from marginlab.study.running import environment, probes
from marginlab.study.running.graph import make_graph
from marginlab.study.running.host import usable_cores
from marginlab.study.running.job_times import JobTimes
from marginlab.study.store.states import RunStates

# These are the overheads of starting Snakemake, of each job, of splitting a data set, and of the report.
_WORKFLOW_SECONDS, _JOB_SECONDS, _SPLITTING_SECONDS = 3.0, 0.3, 0.5
_REPORT_SECONDS, _EXPERIMENT_SECONDS = 8.0, 2.0


@dataclass(frozen=True)
class Forecast:
    """The predicted times.

    `run_seconds` has each run's training time, on one core or on a GPU. `notices` tell the user what the
    prediction is based on.
    """

    run_seconds: dict[str, float]
    jobs: int
    cores: int
    processor_seconds: float
    gpu_seconds: float
    elapsed_seconds: float
    notices: list[str]


def unprepared(plan: Plan, pending: Mapping[str, TrainTask]) -> list[DataTask]:
    needed = dict.fromkeys(data for task in pending.values() for data in task.datasets)
    return [plan.data[data] for data in needed if not paths.prepared(data).exists()]


def forecast(plan: Plan, states: RunStates, gpus: int) -> Forecast:
    pending, factor = plan.pending_tasks(states.finished, states.untested), probes.processor_factor()
    times = JobTimes(plan, states.finished, environment.processor(), factor, states.without_models)
    notices = list(
        probes.probe_guesses(times, [task for task in pending.values() if not (gpus and task.wants_gpu)])
    )
    graph, to_prepare = make_graph(plan, on_gpus=bool(gpus)), unprepared(plan, pending)
    run_seconds: dict[str, float] = {}
    busy, longest, jobs = {"cpu": 0.0, "cuda": 0.0}, 0.0, 0
    for job in graph.training.values():
        if tasks := [pending[task.id] for task in job.tasks if task.id in pending]:
            on_gpu = bool(gpus) and job.wants_gpu
            seconds = {
                run: each for task in tasks for run, each in times.run_seconds(task, on_gpu=on_gpu).items()
            }
            loading = max(cost.start_seconds for task in tasks for _, cost in times.costs(task.runs))
            job_seconds = factor * (_JOB_SECONDS + loading) + sum(seconds.values())
            run_seconds |= seconds
            busy["cuda" if on_gpu else "cpu"] += job_seconds
            longest, jobs = max(longest, job_seconds / (1 if on_gpu else tasks[0].threads)), jobs + 1
    to_split = {job.data for job in graph.splits.values()}
    preparing = [factor * _preparing_seconds(data, split=data.id in to_split) for data in to_prepare]
    serial = factor * (_WORKFLOW_SECONDS + _REPORT_SECONDS + _EXPERIMENT_SECONDS * len(plan.experiments))

    cores = usable_cores()
    # A job on a GPU keeps a core busy too.
    parallel = sum(busy.values()) + sum(preparing)
    elapsed = serial + max(parallel / cores, busy["cuda"] / max(gpus, 1), longest, *preparing)
    bases = [_basis(times, device) for device in busy if busy[device]]
    return Forecast(run_seconds, jobs, cores, serial + parallel, busy["cuda"], elapsed, bases + notices)


def _basis(times: JobTimes, device: str) -> str:
    if count := times.n_runs[device]:
        return f"Calibrated by {count_of(count, 'finished run')} on {times.hardware[device]}."
    if device == "cuda":
        return "The GPU's speed is assumed, not measured."
    return f"Calibrated by a short probe on {times.hardware[device]}."


def _preparing_seconds(data: DataTask, *, split: bool) -> float:
    return _JOB_SECONDS + estimates.preparing_needs(data).seconds + (_SPLITTING_SECONDS if split else 0)
