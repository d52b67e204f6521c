"""Rough time and memory of jobs, for `marginlab plan` and for cluster requests.

The rates are seconds on one core of a virtual AMD EPYC, on which `relative_speed` gives 1.
"""

import time
from collections.abc import Sequence

import numpy as np

from marginlab.methods.nets.names import TUNED_GAMM
from marginlab.study.planning.plan import DataTask, Needs, Run, TrainTask

_START_SECONDS = 4
_NET_SECONDS_PER_ROW = {"lenet": 1.1e-4, "vgg19": 5e-2, "mlp": 1e-5}
_OWN_NET_SECONDS_PER_ROW = 1e-2
# Weights, gradients, both moments and a checkpoint's copy.
_NET_MEGABYTES = {"lenet": 20, "vgg19": 1_400, "mlp": 20}
_OWN_NET_MEGABYTES = 1_000
_HEAD_FEATURES = 100
_PLANES_PER_CLASS = {"linear-svm": 1, "mm": 10, "amm": 10, "gamm": 60}
_STEP_SECONDS, _SECONDS_PER_WEIGHT = 1.3e-7, 2e-11
# One of gamm-tuned's fits on two million values, and its search as a number of those.
_TUNED_FIT_SECONDS, _TUNED_SEARCH_FITS = 0.9, 30
# Tuning and one fit, on 15,000 rows of 20 features.
_BASELINE_SECONDS = {
    "rbf-svm": (35, 10),
    "one-layer-net": (12, 8),
    "logitboost": (15, 2),
    "random-forest": (20, 8),
    "lvq": (2, 0.4),
}
# Not measured. It only sizes cluster requests, which grow on retry.
_ASSUMED_GPU_SPEEDUP = 30
_REFERENCE_PROBE_SECONDS = 0.0028


def preparing_needs(data: DataTask) -> Needs:
    return Needs(_START_SECONDS + data.shape.megabytes / 4, 1_000 + 4 * data.shape.megabytes)


def job_seconds(task: TrainTask, *, on_gpu: bool) -> float:
    faster = on_gpu and task.runs[0].family == "nets"
    return task.needs.seconds / (_ASSUMED_GPU_SPEEDUP if faster else 1)


def estimate_needs(runs: Sequence[Run], data: DataTask, rows: int) -> Needs:
    shape = data.shape
    megabytes = 2_000 + 4 * shape.megabytes
    if runs[0].family == "nets":
        network = runs[0].settings["network"]
        per_epoch = rows * _NET_SECONDS_PER_ROW.get(network, _OWN_NET_SECONDS_PER_ROW)
        # Each fold trains on all the others, so a candidate costs folds - 1 whole trainings.
        trials = len(runs[0].settings.get("candidates", ())) * (runs[0].settings.get("folds", 1) - 1)
        seconds = len(runs) * (1 + trials) * runs[0].settings["epochs"] * per_epoch
        megabytes += len(runs) * _NET_MEGABYTES.get(network, _OWN_NET_MEGABYTES)
        return Needs(_START_SECONDS + seconds, megabytes)
    values = _HEAD_FEATURES if runs[0].net else shape.nonzeros or shape.features
    seconds, tuned = 0.0, set()
    for run in runs:
        tuning, fit = _classical_seconds(run, rows, values, shape.classes)
        shared = (run.method, run.split, run.net) in tuned and run.method != TUNED_GAMM
        seconds += fit if shared else tuning + fit
        tuned.add((run.method, run.split, run.net))
    return Needs(_START_SECONDS + seconds, megabytes)


def _classical_seconds(run: Run, rows: int, values: int, classes: int) -> tuple[float, float]:
    if run.family == "baselines":
        tuning, fit = _BASELINE_SECONDS[run.method]
        width = max(1, values / 20) ** 0.5
        growth = (rows / 15_000) ** (2 if run.method == "rbf-svm" else 1)
        return tuning * width * min(rows, run.settings["tuning_rows"]) / 5_000, fit * width * growth
    if run.method == TUNED_GAMM:
        fit = _TUNED_FIT_SECONDS * max(rows * (values + 16) / 2e6, 0.05) ** 0.8
        return _TUNED_SEARCH_FITS * fit, (run.settings.get("models") or 5) * fit
    weights = _PLANES_PER_CLASS[run.method] * classes * (values + 1)
    fit = run.settings["epochs"] * rows * (_STEP_SECONDS + _SECONDS_PER_WEIGHT * weights)
    # Each fold trains on all the others, so a candidate costs folds - 1 whole fits.
    return fit * len(run.settings["alpha"]) * (run.settings.get("folds", 1) - 1), fit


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
