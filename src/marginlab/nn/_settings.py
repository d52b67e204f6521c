"""What to train: the settings that a stack shares, and those of each net in it."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

from marginlab._errors import InputError
from marginlab._user_code import is_import_path

from .catalogue import AUGMENTATIONS, LOSSES, OPTIMIZERS, PENALTIES, PRECISIONS, SCHEDULES


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_number(name: str, value: Any, *, positive: bool = False) -> None:
    if not isinstance(value, Real) or not math.isfinite(value) or value < 0 or (positive and value == 0):
        raise InputError(f"{name} must be a number {'above' if positive else 'of at least'} 0, not {value!r}")


def _check_integer(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be an integer of at least {least}, not {value!r}")


def _check_below_one(name: str, value: Any) -> None:
    check_number(name, value)
    if value >= 1:
        raise InputError(f"{name} must be below 1, not {value!r}")


def _check_arguments(name: str, arguments: Any) -> None:
    try:
        json.dumps(dict(arguments))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a mapping that JSON can hold: {error}") from None


def _check_function(name: str, value: Any, built_in: Sequence[str]) -> None:
    if value not in built_in and not is_import_path(value):
        choices = ", ".join(map(repr, built_in))
        raise InputError(f"{name} must be one of {choices}, or your own as 'module:function', not {value!r}")


def _each_channel(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) and value else [value]


@dataclass(frozen=True)
class Recipe:
    """What the nets of one stack share. The defaults are the paper's protocol for LeNet.

    Attributes:
        network: "lenet", "vgg19", "mlp", "timm", or "package.module:factory" for your own.
        network_args: Keyword arguments of the network, such as ``{"hidden": [50]}`` for "mlp".
        decay_every: The learning rate is multiplied by `decay_factor` after every so many epochs.
        mean, std: Normalisation, after pixels are scaled to [0, 1]: one number, or a list with one for
            each channel or column. None takes a timm network's own, or else the training rows'.
        eval_every: Record the test accuracy every so many epochs; 0 is after the last only.
        precision: "full", or "tf32" or "bf16" to allow products in TensorFloat-32 or bfloat16.
        schedule: "steps" cuts the learning rate as above. "cosine" lowers it smoothly toward 0.
        elastic: Augmentation also bends each image, by about this share of its side.
        optimizer: "adamw", or "sgd" with `momentum`, whose weight decay is added to the gradient.
        augmentation: What members with `augment` get. "affine" is the paper's, for digits. "flip-crop",
            for photos, mirrors half the images and shifts each by up to an eighth of its side.
        image_size: The network sees each image scaled to this many pixels a side.
        validation_share: This share of each net's training rows is held out, and scored after every epoch.
        optimizer_args, schedule_args: For an `optimizer` or a `schedule` named as "module:Class". Such an
            optimiser gets `weight_decay` unless that is None.
        batch: A transform of each batch, called as ``function(inputs, targets, n_classes, **batch_args)``.
        average: The net that is scored is a moving average of the weights, which decays by this at each step.
        patience: Stop after so many epochs without a better validation score, and keep the best weights.
        step: Called as ``function(model, inputs, targets, loss, **step_args)``. It returns what to minimise.
    """

    network: str = "lenet"
    network_args: Mapping[str, Any] = field(default_factory=dict)
    epochs: int = 201
    batch_size: int = 32
    learning_rate: float = 1e-3
    weight_decay: float | None = 0.1
    decay_every: int = 50
    decay_factor: float = 0.1
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    eval_every: int = 0
    precision: str = "full"
    schedule: str = "steps"
    elastic: float = 0.0
    optimizer: str = "adamw"
    momentum: float = 0.9
    augmentation: str = "affine"
    image_size: int | None = None
    validation_share: float = 0.0
    optimizer_args: Mapping[str, Any] = field(default_factory=dict)
    schedule_args: Mapping[str, Any] = field(default_factory=dict)
    batch: str | None = None
    batch_args: Mapping[str, Any] = field(default_factory=dict)
    average: float = 0.0
    patience: int | None = None
    step: str | None = None
    step_args: Mapping[str, Any] = field(default_factory=dict)

    @property
    def has_own_optimizer(self) -> bool:
        return is_import_path(self.optimizer) or is_import_path(self.schedule)

    @property
    def trains_alone(self) -> bool:
        """These ideas concern one net as a whole, so such nets take turns."""
        return bool(self.has_own_optimizer or self.batch or self.step or self.average or self.patience)

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "decay_every"):
            _check_integer(name, getattr(self, name), 1)
        _check_integer("eval_every", self.eval_every, 0)
        check_number("learning_rate", self.learning_rate, positive=True)
        check_number("decay_factor", self.decay_factor, positive=True)
        check_number("weight_decay", self.weight_decay or 0)
        _check_below_one("average", self.average)
        _check_integer("patience", 1 if self.patience is None else self.patience, 1)
        check_number("elastic", self.elastic)
        check_choice("precision", self.precision, PRECISIONS)
        _check_function("schedule", self.schedule, SCHEDULES)
        _check_function("optimizer", self.optimizer, OPTIMIZERS)
        check_choice("augmentation", self.augmentation, AUGMENTATIONS)
        _check_below_one("momentum", self.momentum)
        _check_below_one("validation_share", self.validation_share)
        for name in ("network_args", "optimizer_args", "schedule_args", "batch_args", "step_args"):
            _check_arguments(name, getattr(self, name))
        for name in ("optimizer", "schedule", "batch", "step"):
            if getattr(self, f"{name}_args") and not is_import_path(getattr(self, name)):
                raise InputError(f"{name}_args are for a {name} that you name as 'module:name'")
        if self.image_size is not None:
            _check_integer("image_size", self.image_size, 1)
        if self.elastic and self.augmentation != "affine":
            raise InputError(f"elastic needs the augmentation 'affine', not {self.augmentation!r}")
        for std in _each_channel(self.std):
            check_number("std", std, positive=True)
        if not all(isinstance(mean, Real) and math.isfinite(mean) for mean in _each_channel(self.mean)):
            raise InputError(f"mean must be a number, a list of numbers or None, not {self.mean!r}")


@dataclass(frozen=True, eq=False)  # arrays have no single truth value
class Member:
    """One net of a stack.

    Attributes:
        seed: Decides its initial weights, order, augmentation and dropout.
        loss: "ce" (cross-entropy), "mh" (modified Huber), or "package.module:function" for your own. That
            is called as ``function(scores, targets, **loss_args)`` on each batch, and returns a scalar.
        alpha: Factor of ‖w‖².
        beta: Factor of the batch's sum of ‖z‖².
        dropout: Probability that a unit is dropped.
        augment: Change each image at random, as the recipe's `augmentation` says.
        rows: Its training rows in X, as many for every net of the stack. None is all.
        test_rows: Its rows in X_test. None is all.
        label_smoothing: For "ce", the share of each target that is spread evenly over all classes.
        logit_penalty: Factor of the batch's mean of ‖scores‖².
        penalty: A term to add to the loss: a built-in penalty's name, or "package.module:function". That is
            called as ``function(scores, targets, features, weight, **penalty_args)``, and returns a scalar.
        balanced: Each epoch draws equally many rows from every class.
        validation_rows: Rows of X outside `rows` for its validation curve, in place of a `validation_share`.
        sets_dropout: Even a `dropout` of 0 replaces the rates in a network of your own.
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
    loss_args: Mapping[str, Any] = field(default_factory=dict)
    penalty: str | None = None
    penalty_args: Mapping[str, Any] = field(default_factory=dict)
    balanced: bool = False
    validation_rows: np.ndarray | None = None
    sets_dropout: bool = False

    def __post_init__(self) -> None:
        _check_integer("seed", self.seed, 0)
        _check_function("loss", self.loss, LOSSES)
        if self.penalty is not None:
            _check_function("penalty", self.penalty, list(PENALTIES))
        for name in ("alpha", "beta", "logit_penalty"):
            check_number(name, getattr(self, name))
        for name in ("dropout", "label_smoothing"):
            _check_below_one(name, getattr(self, name))
        for name in ("loss_args", "penalty_args"):
            _check_arguments(name, getattr(self, name))
        if self.loss_args and self.loss in LOSSES:
            raise InputError(f"loss_args are for a loss of your own, and {self.loss!r} takes none")
        if self.penalty_args and self.penalty is None:
            raise InputError("penalty_args are given, but no penalty")
        if self.label_smoothing and self.loss != "ce":
            raise InputError(f"label_smoothing needs the loss 'ce', not {self.loss!r}")
