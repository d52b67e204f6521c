"""Short measurements of this machine, for what no finished run can tell."""

import math
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from marginlab import methods
from marginlab._errors import InputError
from marginlab.datasets.catalogue import Shape
from marginlab.methods.work import Fit, Tuning, Work
from marginlab.readers.dataset import Part
from marginlab.study.planning import estimates
from marginlab.study.planning.own_code import allow_own_code
from marginlab.study.planning.plan import Run, TrainTask
from marginlab.study.running.calibration import Calibration, History

_REFERENCE_SECONDS = 0.0028
_SECONDS_OF_ONE, _SECONDS_OF_ALL = 1.0, 30.0
_ROWS, _ROWS_OF_A_CPU_STACK, _TEST_ROWS = 2_048, 128, 32


def processor_factor() -> float:
    """One core's time over the reference's, on arithmetic and on plain Python, since studies are both."""
    matrix = np.random.default_rng(0).random((400, 400), dtype=np.float32)
    words = list(map(str, matrix[:25].ravel().tolist()))
    with threadpool_limits(1):
        seconds = _least(lambda: np.tanh(matrix @ matrix)) * _least(lambda: sorted(map(float, words)))
    return math.sqrt(seconds) / _REFERENCE_SECONDS


def probe_unmeasured(calibration: Calibration, history: History, tasks: Sequence[TrainTask]) -> Iterator[str]:
    """Train for a moment what has only a guess for its time, the longest first. Yields what went wrong."""
    deadline, failed = time.monotonic() + _SECONDS_OF_ALL, set()
    for task in sorted(tasks, key=lambda task: -task.needs.seconds):
        for run, probe in calibration.unmeasured(task):
            if probe.kind in failed or time.monotonic() > deadline:
                continue
            rows = history.rows[run.id]
            shape = estimates.shape_for(run, history.plan.data[run.data], rows)
            alike = [
                each
                for each in task.runs
                if probe.width > 1 or (each.settings == run.settings and each.method == run.method)
            ]
            # A GPU's pace depends on how many it trains side by side, and a processor's hardly does.
            stack = alike if probe.device == "cuda" else alike[: min(probe.width, 2)]
            try:
                calibration.add(replace(probe, factor=measured_factor(stack, rows, shape, probe.device)))
            except (InputError, MemoryError, RuntimeError) as error:
                failed.add(probe.kind)
                yield f"The time of {run.method} is a guess, since it failed on generated rows: {error}"


def measured_factor(runs: Sequence[Run], rows: int, shape: Shape, device: str) -> float:
    """Measured over estimated seconds, for these runs together on a few generated rows."""
    method = methods.get(runs[0].method)
    rows = min(rows, _ROWS_OF_A_CPU_STACK if method.together == "stack" and device == "cpu" else _ROWS)
    train = _generated(rows, shape)
    work = Work(train, train.take(np.arange(min(rows, _TEST_ROWS))), 1, device)
    fits = [Fit(run.settings, run.seed) for run in runs]
    shape = replace(shape, rows=(rows, _TEST_ROWS), streamed=False)
    cost = method.cost(runs[0].settings, rows, shape).among(len(runs))
    allow_own_code()
    method.import_libraries()
    tunings: list[Tuning] = []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        seconds = _paced(lambda work: tunings.extend(method.tune(fits, work)), work)
        if not tunings:
            return seconds / cost.tuning_seconds / (len(runs) if method.together == "stack" else 1)
        if method.together == "stack":
            seconds = _paced(lambda work: list(method.train(fits, tunings, work)), work)
        else:
            seconds = sum(trained.seconds for trained in method.train(fits, tunings, work))
    return seconds / cost.fit_seconds / len(runs)


class _EnoughSeen(BaseException):
    """Not an Exception, which would be taken for a fault in the user's code."""


def _paced(step: Callable[[Work], object], work: Work) -> float:
    """The seconds that `step` takes, or would take at the pace that it has after its first report."""
    reports: list[tuple[int, int, float]] = []

    def note(what: str, done: int, total: int) -> None:
        if done:
            reports.append((done, total, work.clock()))
            if reports[-1][2] - reports[0][2] > _SECONDS_OF_ONE and reports[0][0] < done < total:
                raise _EnoughSeen

    start = work.clock()
    with suppress(_EnoughSeen):
        step(replace(work, progress=note))
    if not reports or reports[-1][0] <= reports[0][0]:
        return work.clock() - start
    (first, _, then), (last, total, now) = reports[0], reports[-1]
    return (now - then) / (last - first) * total


def _generated(rows: int, shape: Shape) -> Part:
    """Overlapping classes, since trees and support vectors would be too few or too many otherwise."""
    random = np.random.default_rng(0)
    y = np.arange(rows) % min(shape.classes, max(2, rows // 8))
    if shape.images:
        channels = 1 if math.isqrt(shape.features) ** 2 == shape.features else 3
        side = math.isqrt(shape.features // channels)
        return Part(random.integers(256, size=(rows, channels, side, side), dtype=np.uint8), y)
    if shape.nonzeros:
        from scipy import sparse

        density = min(1, shape.nonzeros / shape.features)
        return Part(sparse.random(rows, shape.features, density, "csr", np.float32, random), y)
    centres = random.normal(size=(shape.classes, shape.features)) * 2 / math.sqrt(shape.features)
    return Part((centres[y] + random.normal(size=(rows, shape.features))).astype(np.float32), y)


def _least(step: Callable[[], object]) -> float:
    times = []
    for _ in range(20):
        start = time.thread_time()
        step()
        times.append(time.thread_time() - start)
    return min(times)
