"""Rough time and memory of jobs, for `marginlab plan` and for cluster requests.

The rates are seconds on one core of a virtual AMD EPYC, on which `relative_speed` gives 1.
"""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from marginlab import methods
from marginlab.study.planning.plan import DataTask, Needs, Run, TrainTask

_START_SECONDS = 4
_HEAD_FEATURES = 100
# Not measured. It only sizes cluster requests, which grow on retry.
_ASSUMED_GPU_SPEEDUP = 30
_REFERENCE_PROBE_SECONDS = 0.0028


def preparing_needs(data: DataTask) -> Needs:
    return Needs(_START_SECONDS + data.shape.megabytes / 4, 1_000 + 4 * data.shape.megabytes)


def job_seconds(task: TrainTask, *, on_gpu: bool) -> float:
    faster = on_gpu and methods.get(task.runs[0].method).together == "stack"
    return task.needs.seconds / (_ASSUMED_GPU_SPEEDUP if faster else 1)


def estimate_needs(runs: Sequence[Run], data: DataTask, rows: int) -> Needs:
    shape = replace(data.shape, features=_HEAD_FEATURES, nonzeros=None) if runs[0].net else data.shape
    seconds, megabytes, tuned = float(_START_SECONDS), 2_000 + 4 * data.shape.megabytes, None
    for run in runs:
        method = methods.get(run.method)
        cost, problem = method.cost(run.settings, rows, shape), (run.method, run.settings, run.split)
        shares_tuning = method.together == "repeats" and problem == tuned
        seconds += cost.fit_seconds + (0 if shares_tuning else cost.tuning_seconds)
        megabytes += cost.megabytes
        tuned = problem
    return Needs(seconds, megabytes)


def relative_speed() -> float:
    """This machine's speed on one core against the reference, from a fraction of a second of arithmetic."""
    from threadpoolctl import threadpool_limits

    matrix = np.random.default_rng(0).random((400, 400), dtype=np.float32)
    best = float("inf")
    with threadpool_limits(1):
        for _ in range(30):
            start = time.perf_counter()
            np.tanh(matrix @ matrix).sum()
            best = min(best, time.perf_counter() - start)
    return _REFERENCE_PROBE_SECONDS / best
