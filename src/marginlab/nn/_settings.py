"""What to train: the settings that a stack shares, and those of each net in it."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

from marginlab._errors import InputError

LOSSES = ("ce", "mh")
PRECISIONS = ("full", "tf32")
SCHEDULES = ("steps", "cosine")


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_number(name: str, value: Any, *, positive: bool = False) -> None:
    if not isinstance(value, Real) or not math.isfinite(value) or value < 0 or (positive and value == 0):
        raise InputError(f"{name} must be a number {'above' if positive else 'of at least'} 0, not {value!r}")


def _check_integer(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be an integer of at least {least}, not {value!r}")


@dataclass(frozen=True)
class Recipe:
    """What the nets of one stack share. The defaults are the paper's protocol for LeNet.

    Attributes:
        network: "lenet", "vgg19", "mlp", or "package.module:factory" for your own.
        network_args: Keyword arguments of the network, such as ``{"hidden": [50]}`` for "mlp".
        decay_every: The learning rate is multiplied by `decay_factor` after every so many epochs.
        mean, std: Normalisation, after pixels are scaled to [0, 1]. None takes it from each net's
            training rows, per channel or column.
        eval_every: Record the test accuracy every so many epochs; 0 is after the last only.
        precision: "full", or "tf32" to allow TensorFloat-32 products on CUDA.
        schedule: "steps" cuts the learning rate as above. "cosine" lowers it smoothly toward 0.
        elastic: Augmentation also bends each image, by about this share of its side.
    """

    network: str = "lenet"
    network_args: Mapping[str, Any] = field(default_factory=dict)
    epochs: int = 201
    batch_size: int = 32
    learning_rate: float = 1e-3
    weight_decay: float = 0.1
    decay_every: int = 50
    decay_factor: float = 0.1
    mean: float | None = None
    std: float | None = None
    eval_every: int = 0
    precision: str = "full"
    schedule: str = "steps"
    elastic: float = 0.0

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "decay_every"):
            _check_integer(name, getattr(self, name), 1)
        _check_integer("eval_every", self.eval_every, 0)
        check_number("learning_rate", self.learning_rate, positive=True)
        check_number("decay_factor", self.decay_factor, positive=True)
        check_number("weight_decay", self.weight_decay)
        check_number("elastic", self.elastic)
        check_choice("precision", self.precision, PRECISIONS)
        check_choice("schedule", self.schedule, SCHEDULES)
        if self.std is not None:
            check_number("std", self.std, positive=True)
        if self.mean is not None and not (isinstance(self.mean, Real) and math.isfinite(self.mean)):
            raise InputError(f"mean must be a number or None, not {self.mean!r}")
        try:
            json.dumps(dict(self.network_args))
        except (TypeError, ValueError) as error:
            raise InputError(f"network_args must be a mapping that JSON can hold: {error}") from None


@dataclass(frozen=True, eq=False)  # arrays have no single truth value
class Member:
    """One net of a stack.

    Attributes:
        seed: Decides its initial weights, order, augmentation and dropout.
        loss: "ce" (cross-entropy) or "mh" (modified Huber).
        alpha: Factor of ‖w‖².
        beta: Factor of the batch's sum of ‖z‖².
        dropout: Probability that a unit is dropped.
        augment: Rotate, shift and scale each image, and vary its brightness and contrast.
        rows: Its training rows in X, as many for every net of the stack. None is all.
        test_rows: Its rows in X_test. None is all.
        label_smoothing: For "ce", the share of each target that is spread evenly over all classes.
        logit_penalty: Factor of the batch's mean of ‖scores‖².
    """

    seed: int
    loss: str = "ce"
    alpha: float = 0.0
    beta: float = 0.0
    dropout: float = 0.0
    augment: bool = False
    rows: np.ndarray | None = None
    test_rows: np.ndarray | None = None
    label_smoothing: float = 0.0
    logit_penalty: float = 0.0

    def __post_init__(self) -> None:
        _check_integer("seed", self.seed, 0)
        check_choice("loss", self.loss, LOSSES)
        for name in ("alpha", "beta", "dropout", "label_smoothing", "logit_penalty"):
            check_number(name, getattr(self, name))
        for name in ("dropout", "label_smoothing"):
            if getattr(self, name) >= 1:
                raise InputError(f"{name} must be below 1, not {getattr(self, name)!r}")
        if self.label_smoothing and self.loss != "ce":
            raise InputError(f"label_smoothing needs the loss 'ce', not {self.loss!r}")
