"""The time and memory of machines. Both follow the planes, whose number is only known roughly beforehand."""

import math

from marginlab.datasets.catalogue import Shape
from marginlab.methods.base import Cost

_FIT_SECONDS, _STEP_SECONDS = 1.5e-3, 6e-8
# For each value of a row, and for each value and plane. Wide planes do not fit in the processor's cache.
_DENSE, _SPARSE, _WIDE = (5e-10, 3e-11), (4e-9, 7e-11), (5e-9, 2.5e-10)
_WIDE_FEATURES = 10_000
_READING_SECONDS, _READING_SECONDS_PER_VALUE = 1.6e-6, 6e-9
# A growing matrix of planes is copied into a wider one, and at the end into the model.
_COPIES_OF_THE_PLANES = 4


def duplicated_planes(steps: int) -> float:
    return max(20, 100 * math.log(max(steps, 1) / 5_000))


def training_seconds(steps: int, planes: float, shape: Shape) -> float:
    return _FIT_SECONDS + scoring_seconds(steps, planes, shape)


def scoring_seconds(rows: int, planes: float, shape: Shape) -> float:
    """Most of a training step is the scoring of its row."""
    values = shape.nonzeros or shape.features
    per_value, per_weight = (
        _DENSE if not shape.nonzeros else _WIDE if shape.features > _WIDE_FEATURES else _SPARSE
    )
    reading = _READING_SECONDS + _READING_SECONDS_PER_VALUE * values if shape.streamed else 0
    return rows * (_STEP_SECONDS + reading + (values + 1) * (per_value + per_weight * planes))


def machine_cost(
    tuning: float,
    fit: float,
    scoring: float,
    planes: float,
    rows: int,
    shape: Shape,
    *,
    streams: bool = False,
) -> Cost:
    # Only the columns in use get weights.
    width = min(shape.features, rows * (shape.nonzeros or shape.features))
    row_bytes = 8 * shape.nonzeros if shape.nonzeros else 4 * shape.features
    return Cost(
        tuning,
        fit,
        scoring_seconds=scoring,
        megabytes=_COPIES_OF_THE_PLANES * 4 * planes * width / 1e6,
        data_megabytes=0 if streams and shape.streamed else rows * row_bytes / 1e6,
        start_seconds=3,
        start_megabytes=300,
    )
