"""Estimates the time and memory of training tasks and of preparing data, from the plan alone.

The estimates decide the order of the tasks and what each job requests. `running.job_times` corrects the times
from finished runs. The rates here were measured on the *reference processor*, one core of a virtual AMD EPYC,
and `running.probes` compares other processors with it.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from marginlab import methods
from marginlab.datasets.catalogue import SOURCES, Shape
from marginlab.methods.abilities import Streams
from marginlab.methods.base import Cost
from marginlab.study.planning.plan import DataTask, Evaluation, Needs, Run, TrainTask

# Up to this size, rows on disk are read into memory even for a method that can stream them.
HELD_MEGABYTES = 32
# This much host memory is allowed for CUDA's libraries. The figure is not measured.
CUDA_MEGABYTES = 3_000

_HEAD_FEATURES = 100
_RECORD_SECONDS = 0.01
# An attack's step, with its gradient, takes about as long as this many plain scorings.
_SCORINGS_IN_A_STEP = 4
_READER = Needs(seconds=1, megabytes=100)
# Text is about twice the size of its values, and most of the time goes into unpacking it.
_READING_SECONDS_PER_MEGABYTE, _TEXT_SECONDS_PER_MEGABYTE = 0.02, 0.07
# This is the time of ResNet-18, which has 47 MB of weights, on an image of 224 pixels a side.
_SECONDS_PER_IMAGE = 0.06
# Rows that stay on disk still need memory for their labels, file offsets, folds and order in an epoch.
_BYTES_PER_STORED_ROW, _BYTES_PER_STREAMED_ROW = 60, 200
_STREAMING_MEGABYTES = 80
# Requests are generous, since too little memory kills a job. Lower bounds are cautious, since one that is too
# high refuses a job that would fit.
_REQUEST_FACTOR, _LOWER_BOUND_FACTOR, _SPARE_MEGABYTES = 1.5, 0.6, 300


def preparing_needs(data: DataTask) -> Needs:
    shape = data.shape
    if backbone := data.backbone:
        per_image = _SECONDS_PER_IMAGE * max(1, backbone.megabytes / 47) * (backbone.size / 224) ** 2
        arrays = backbone.megabytes + shape.megabytes + SOURCES[data.source].shape.megabytes
        return _needs(10 + per_image * sum(shape.rows), 600 + arrays, uncertain=1_000 + 3 * arrays)
    rate = _TEXT_SECONDS_PER_MEGABYTE if shape.nonzeros else _READING_SECONDS_PER_MEGABYTE
    seconds = _READER.seconds + rate * shape.megabytes
    if shape.streamed:
        return _needs(seconds, _READER.megabytes + 150 + _BYTES_PER_STORED_ROW * sum(shape.rows) / 1e6)
    # How many copies a reader makes depends on the format.
    return _needs(seconds, _READER.megabytes + shape.megabytes, uncertain=300 + 3 * shape.megabytes)


def task_seconds(task: TrainTask, *, on_gpu: bool) -> float:
    return task.needs.gpu_seconds if on_gpu else task.needs.seconds


def shape_for(run: Run, data: DataTask, rows: int) -> Shape:
    """Return the data's shape as the run sees it. Without a test set, it is tested on the unused rows."""
    available, test_rows = data.shape.rows
    shape = replace(data.shape, rows=(available, test_rows or available - rows))
    return replace(shape, features=_HEAD_FEATURES, nonzeros=None, streamed=False) if run.net else shape


def costs(
    runs: Sequence[Run], data: DataTask, rows: int, *, on_gpu: bool = False
) -> Iterator[tuple[Run, Cost]]:
    """Yield each run's cost. A hyperparameter search that repeats share is charged to the first of them."""
    tuned, shape = None, shape_for(runs[0], data, rows)
    for run in runs:
        method, problem = methods.get(run.method), (run.method, run.settings, run.split)
        if problem != tuned:
            cost = method.cost(run.settings, rows, shape)
            cost = (cost.on_gpu if on_gpu and cost.on_gpu else cost).among(len(runs))
        shares_tuning = method.shares_tuning(run.settings) and problem == tuned
        yield run, replace(cost, tuning_seconds=0) if shares_tuning else cost
        tuned = problem


def estimate_needs(runs: Sequence[Run], data: DataTask, rows: int, *, stacked: bool) -> Needs:
    each = [cost for _, cost in costs(runs, data, rows)]
    # A stack holds all its models in memory at once. Other runs train one after another.
    models = (sum if stacked else max)(cost.megabytes for cost in each)
    copies = max(cost.data_megabytes for cost in each)
    base = max(cost.start_megabytes for cost in each) + _data_megabytes(runs, data.shape, rows, stacked)
    if any(cost.guessed for cost in each):
        needs = _needs(_seconds(each), base, uncertain=models + 3 * copies)
    elif stacked:
        # Tuning makes further copies of the data.
        needs = _needs(_seconds(each), base + copies + models, uncertain=2 * copies)
        needs = replace(needs, model_megabytes=_LOWER_BOUND_FACTOR * models)
    else:
        # How large these models grow depends on the labels.
        needs = _needs(_seconds(each), base + copies, uncertain=models + 2 * copies)
    on_gpu = [cost.on_gpu.among(len(runs)) if cost.on_gpu else cost for cost in each]
    return replace(needs, gpu_seconds=_seconds(on_gpu))


def testing_seconds(cost: Cost, tests: Iterable[Evaluation]) -> float:
    """Estimate the time of one run's further tests."""
    return cost.scoring_seconds * sum(
        _SCORINGS_IN_A_STEP * (2 + test.settings.get("steps", 0)) if test.kind == "attack" else 1
        for test in tests
    )


def _seconds(costs: Sequence[Cost]) -> float:
    return sum(
        each.tuning_seconds + each.fit_seconds + each.scoring_seconds + _RECORD_SECONDS for each in costs
    )


def _data_megabytes(runs: Sequence[Run], shape: Shape, rows: int, stacked: bool) -> float:
    """Estimate the memory for the data itself, which is small if all the runs can stream it from disk."""
    if not shape.streamed:
        return shape.megabytes
    read = shape.rows[0] if stacked else rows
    megabytes = shape.megabytes * (read + shape.rows[1]) / sum(shape.rows)
    if all(isinstance(methods.get(run.method), Streams) for run in runs):
        megabytes = min(megabytes, _STREAMING_MEGABYTES) + _BYTES_PER_STREAMED_ROW * rows / 1e6
    return megabytes + _BYTES_PER_STORED_ROW * sum(shape.rows) / 1e6


def _needs(seconds: float, megabytes: float, uncertain: float = 0) -> Needs:
    """Add the safety margins. The `uncertain` megabytes count in the request, but not in the lower bound."""
    return Needs(
        seconds, _SPARE_MEGABYTES + _REQUEST_FACTOR * (megabytes + uncertain), _LOWER_BOUND_FACTOR * megabytes
    )
