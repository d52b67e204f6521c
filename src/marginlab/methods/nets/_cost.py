"""The time, memory and disk space of one net, on a core and on a GPU."""

import math
from dataclasses import replace
from typing import NamedTuple

from marginlab.datasets.catalogue import Shape
from marginlab.methods.base import Cost
from marginlab.methods.work import Settings
from marginlab.nn.catalogue import default_epochs, network_facts

_SETTING_UP_SECONDS, _STEP_SECONDS = 0.01, 1.5e-3
_AUGMENTING_SECONDS_PER_VALUE, _COMPILED_AUGMENTING_SECONDS_PER_VALUE = 2e-8, 2e-9
_OWN_TERM_SECONDS_PER_ROW = 1e-5

# These are assumed for a data-centre GPU, and none is measured. Finished runs correct them.
_GPU_OPERATIONS_PER_SECOND = {"full": 1e13, "tf32": 2.5e13, "bf16": 4e13}
_GPU_BYTES_PER_SECOND = 8e11
# A step that replays as a CUDA graph runs no Python. An eager one launches each kernel from there.
_REPLAYED_STEP_SECONDS, _EAGER_STEP_SECONDS, _OWN_TERM_STEP_SECONDS = 3e-4, 2e-3, 3e-4

# Scoring a row, against training on it.
_SCORING_SHARE = 0.5
_TUNED_TOGETHER = 10
# A checkpoint holds the weights and AdamW's two moments.
_COPIES_IN_A_CHECKPOINT = 3


class _Pace(NamedTuple):
    """Seconds on one device."""

    per_row: float  # in the network itself
    more_per_row: float  # in training, for augmentation and the user's terms
    per_step: float  # for each net
    shared_per_step: float  # for a whole stack


def net_cost(settings: Settings, rows: int, shape: Shape, own_code: list[str]) -> Cost:
    facts, values = network_facts(settings["network"]), shape.features
    if (side := settings["image_size"]) and shape.images:
        values = side**2 * (1 if math.isqrt(values) ** 2 == values else 3)
    arguments = (f"{key}={value}" for key, value in settings["network_args"].items())
    untimed = Cost(
        tuning_seconds=0,
        fit_seconds=0,
        megabytes=facts.megabytes,
        saved_megabytes=facts.weights_megabytes if settings["save_weights"] else 0,
        checkpoint_megabytes=_COPIES_IN_A_CHECKPOINT * facts.weights_megabytes * (1 + _tuning_fits(settings)),
        data_megabytes=4 * sum(shape.rows) * shape.features / 1e6 if shape.nonzeros else 0,
        start_seconds=5,
        start_megabytes=650,
        kind=" ".join([settings["network"], *own_code, *arguments]),
        guessed=bool(own_code) or facts.is_foreign,
    )
    on_cpu, on_gpu = (
        _timed(untimed, pace(settings, values, own_code), settings, rows, shape.rows[1])
        for pace in (_cpu_pace, _gpu_pace)
    )
    return replace(on_cpu, on_gpu=on_gpu)


def _cpu_pace(settings: Settings, values: int, own_code: list[str]) -> _Pace:
    facts = network_facts(settings["network"])
    per_row = facts.seconds_per_row * (values / facts.usual_values) ** facts.growth
    is_lenet = settings["network"] == "lenet"
    augmenting = _COMPILED_AUGMENTING_SECONDS_PER_VALUE if is_lenet else _AUGMENTING_SECONDS_PER_VALUE
    more = _OWN_TERM_SECONDS_PER_ROW * len(own_code) + (augmenting * values if settings["augment"] else 0)
    if is_lenet and not own_code and settings["optimizer"] == "adamw" and not settings.get("average"):
        return _Pace(per_row, more, 0, 0)  # its compiled loop does without autograd
    if _steps_alone(settings, own_code):
        return _Pace(per_row, more, _STEP_SECONDS, 0)
    return _Pace(per_row, more, 0, _STEP_SECONDS)


def _gpu_pace(settings: Settings, values: int, own_code: list[str]) -> _Pace:
    facts = network_facts(settings["network"])
    arithmetic = facts.operations_per_row / _GPU_OPERATIONS_PER_SECOND[settings["precision"]]
    size = (values / facts.usual_values) ** facts.growth
    per_row = size * (arithmetic + facts.bytes_per_row / _GPU_BYTES_PER_SECOND)
    update = facts.bytes_per_step / _GPU_BYTES_PER_SECOND
    if _steps_alone(settings, own_code):
        return _Pace(per_row, 0, update + _EAGER_STEP_SECONDS, 0)
    if own_code:
        return _Pace(per_row, 0, update + _OWN_TERM_STEP_SECONDS * len(own_code), _EAGER_STEP_SECONDS)
    return _Pace(per_row, 0, update, _REPLAYED_STEP_SECONDS)


def _steps_alone(settings: Settings, own_code: list[str]) -> bool:
    """Whether the net takes its steps by itself, even where it is listed in a stack."""
    is_own = any(settings.get(key) in own_code for key in ("batch", "step", "optimizer", "schedule"))
    is_own = is_own or network_facts(settings["network"]).is_foreign
    return is_own or bool(settings.get("average") or settings.get("patience"))


def _timed(cost: Cost, pace: _Pace, settings: Settings, rows: int, test_rows: int) -> Cost:
    epochs = default_epochs(rows) if settings["epochs"] == "auto" else settings["epochs"]
    steps = epochs * math.ceil(rows / settings["batch_size"])
    fit = _SETTING_UP_SECONDS + steps * pace.per_step
    fit += rows * (epochs * (pace.per_row + pace.more_per_row) + _SCORING_SHARE * pace.per_row)
    shared, scoring = steps * pace.shared_per_step, _SCORING_SHARE * pace.per_row * test_rows
    evaluations = 1 + (epochs // settings["eval_every"] if settings["eval_every"] else 0)
    # Each fold trains on all the others, so a candidate costs folds - 1 whole trainings.
    folds = settings.get("folds", 1)
    trials = len(settings.get("candidates", ())) * (1 if folds == "auto" else folds - 1)
    return replace(
        cost,
        tuning_seconds=trials * (fit + shared / _TUNED_TOGETHER),
        fit_seconds=fit + evaluations * scoring,
        stack_seconds=shared,
        scoring_seconds=scoring,
    )


def _tuning_fits(settings: Settings) -> int:
    folds = settings.get("folds", 1)
    return len(settings.get("candidates", ())) * (1 if folds == "auto" else folds)
