"""How long the rest of a study takes on this machine: its training, and all that goes with it."""

from collections.abc import Mapping
from dataclasses import dataclass

from marginlab._errors import InputError
from marginlab.study import paths
from marginlab.study.planning import estimates
from marginlab.study.planning.plan import DataTask, Plan, TrainTask
from marginlab.study.running import cuda, environment, probes
from marginlab.study.running.calibration import Calibration, History
from marginlab.study.running.graph import make_graph
from marginlab.study.running.threads import usable_cores
from marginlab.study.store.records import Record

# Snakemake's start, what it spends on each job, and the summary and the report.
_WORKFLOW_SECONDS, _JOB_SECONDS, _SPLITTING_SECONDS = 3.0, 0.3, 0.5
_REPORT_SECONDS, _EXPERIMENT_SECONDS = 8.0, 2.0


@dataclass(frozen=True)
class Forecast:
    """`run_seconds` has each run's training, on a core or on a GPU.

    `elsewhere` names a GPU that this folder has used and this machine lacks, and its seconds for the runs
    that want one.
    """

    run_seconds: dict[str, float]
    jobs: int
    cores: int
    processor_seconds: float
    gpu_seconds: float
    elapsed_seconds: float
    calibrations: list[Calibration]
    elsewhere: tuple[str, float] | None
    notices: list[str]


def unprepared(plan: Plan, pending: Mapping[str, TrainTask]) -> list[DataTask]:
    needed = dict.fromkeys(data for task in pending.values() for data in task.runs[0].datasets)
    return [plan.data[data] for data in needed if not paths.prepared(data).exists()]


def forecast(plan: Plan, finished: Mapping[str, Record], gpus: int) -> Forecast:
    history, pending, factor = History(plan, finished), plan.pending_jobs(finished), probes.processor_factor()
    wanting = [task for task in pending.values() if task.wants_gpu]
    on_cpu = [task for task in pending.values() if not (gpus and task.wants_gpu)]
    cpu = Calibration(history, "cpu", environment.processor(), factor)
    notices = list(probes.probe_unmeasured(cpu, history, on_cpu))
    gpu = Calibration(history, "cuda", None)
    if gpus and wanting:
        try:
            gpu = Calibration(history, "cuda", cuda.gpu_name())
            notices += probes.probe_unmeasured(gpu, history, wanting)
        except InputError as error:
            notices.append(f"The GPU could not be probed: {error}")
    used = [cpu] * bool(on_cpu) + [gpu] * bool(gpus and wanting)

    graph, to_prepare = make_graph(plan, on_gpus=bool(gpus)), unprepared(plan, pending)
    run_seconds: dict[str, float] = {}
    busy, longest, jobs = {cpu: 0.0, gpu: 0.0}, 0.0, 0
    for job in graph.training.values():
        if tasks := [pending[task.id] for task in job.tasks if task.id in pending]:
            device = gpu if gpus and job.wants_gpu else cpu
            seconds = {run: each for task in tasks for run, each in device.run_seconds(task).items()}
            whole = factor * _JOB_SECONDS + max(map(device.start_seconds, tasks)) + sum(seconds.values())
            run_seconds |= seconds
            busy[device] += whole
            longest, jobs = max(longest, whole / (tasks[0].threads if device is cpu else 1)), jobs + 1
    preparing = [factor * _preparing_seconds(data, split=data.id in graph.splits) for data in to_prepare]
    alone = factor * (_WORKFLOW_SECONDS + _REPORT_SECONDS + _EXPERIMENT_SECONDS * len(plan.experiments))

    cores = usable_cores()
    # A job on a GPU keeps a core busy too.
    shared = busy[cpu] + busy[gpu] + sum(preparing)
    elapsed = alone + max(shared / cores, busy[gpu] / max(gpus, 1), longest, *preparing)
    elsewhere = None
    if gpu.hardware and wanting and not gpus:
        elsewhere = gpu.hardware, sum(map(gpu.task_seconds, wanting))
    return Forecast(run_seconds, jobs, cores, alone + shared, busy[gpu], elapsed, used, elsewhere, notices)


def _preparing_seconds(data: DataTask, *, split: bool) -> float:
    return _JOB_SECONDS + estimates.preparing_needs(data).seconds + _SPLITTING_SECONDS * split
