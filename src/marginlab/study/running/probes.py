"""Runs short benchmarks on this computer, for times that `marginlab plan` cannot get from finished runs."""

import math
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from marginlab import methods
from marginlab._errors import InputError
from marginlab._threads import threads_limited_to
from marginlab.datasets.catalogue import Shape
from marginlab.datasets.dataset import Part
from marginlab.methods.work import Fit, Work
from marginlab.study.planning import estimates
from marginlab.study.planning.plan import Run, TrainTask
from marginlab.study.running.job_times import JobTimes, kind_of
from marginlab.study.store.dependencies import allow_watched_code

# This is the reference processor's time on the benchmark in `processor_factor`.
_REFERENCE_SECONDS = 0.0028
_SECONDS_PER_PROBE, _SECONDS_FOR_ALL_PROBES = 1.0, 30.0
_ROWS, _ROWS_OF_A_STACK, _TEST_ROWS = 2_048, 128, 32


def processor_factor() -> float:
    """Return one core's time divided by the reference processor's.

    The benchmark has both matrix arithmetic and plain Python, as a study does.
    """
    matrix = np.random.default_rng(0).random((400, 400), dtype=np.float32)
    words = list(map(str, matrix[:25].ravel().tolist()))
    with threads_limited_to(1):
        seconds = _best_time(lambda: np.tanh(matrix @ matrix)) * _best_time(lambda: sorted(map(float, words)))
    return math.sqrt(seconds) / _REFERENCE_SECONDS


def probe_guesses(times: JobTimes, tasks: Sequence[TrainTask]) -> Iterator[str]:
    """Briefly train each kind of run whose time is only a guess, longest first, and update `times`.

    Yield a message for each probe that fails.
    """
    deadline = time.monotonic() + _SECONDS_FOR_ALL_PROBES
    for task in sorted(tasks, key=lambda task: -task.needs.seconds):
        for run, cost in times.costs(task.runs):
            if times.is_guess(run, cost) and time.monotonic() < deadline:
                rows = times.rows[run.id]
                shape = estimates.shape_for(run, times.plan.data[run.data], rows)
                try:
                    factor = measured_factor(run, rows, shape, stacked=task.stacked)
                except (InputError, MemoryError, RuntimeError) as error:
                    factor = 1
                    yield f"The time of {run.method} is a guess, since it failed on generated rows: {error}"
                times.probed[kind_of(run, cost)] = factor


def measured_factor(run: Run, rows: int, shape: Shape, *, stacked: bool) -> float:
    """Return the measured time divided by the estimated time, on a few synthetic rows."""
    method, rows = methods.get(run.method), min(rows, _ROWS_OF_A_STACK if stacked else _ROWS)
    train, fits = _synthetic_rows(rows, shape), [Fit(run.settings, run.seed)]
    work = Work(train, train.take(np.arange(min(rows, _TEST_ROWS))), 1)
    cost = method.cost(run.settings, rows, replace(shape, rows=(rows, _TEST_ROWS), streamed=False)).among(1)
    allow_watched_code()
    method.import_libraries()
    with threads_limited_to(1), warnings.catch_warnings(action="ignore"):
        if cost.tuning_seconds:
            return _extrapolated_seconds(lambda work: method.tune(fits, work), work) / cost.tuning_seconds
        tunings = method.tune(fits, work)
        return (
            _extrapolated_seconds(lambda work: list(method.train(fits, tunings, work)), work)
            / cost.fit_seconds
        )


class _StopProbe(BaseException):
    """Stops a probe early. It is not an `Exception`, which would be reported as a bug in the user's code."""


def _extrapolated_seconds(step: Callable[[Work], object], work: Work) -> float:
    """Return the time that `step` takes. A long one is stopped and extrapolated from its progress reports."""
    reports: list[tuple[int, int, float]] = []

    def note(what: str, done: int, total: int) -> None:
        if done:
            reports.append((done, total, work.clock()))
            if reports[-1][2] - reports[0][2] > _SECONDS_PER_PROBE and reports[0][0] < done < total:
                raise _StopProbe

    start = work.clock()
    with suppress(_StopProbe):
        step(replace(work, progress=note))
    if not reports or reports[-1][0] <= reports[0][0]:
        return work.clock() - start
    (first, _, then), (last, total, now) = reports[0], reports[-1]
    return (now - then) / (last - first) * total


def _synthetic_rows(rows: int, shape: Shape) -> Part:
    """Generate random data. Its classes overlap, so that trees and kernel SVMs grow to a realistic size."""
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


def _best_time(step: Callable[[], object]) -> float:
    times = []
    for _ in range(20):
        start = time.thread_time()
        step()
        times.append(time.thread_time() - start)
    return min(times)
