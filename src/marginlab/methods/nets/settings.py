"""Defines the `nets` section of `params.yaml`, and the hyperparameter grid under its key `tune`."""

import math
from collections.abc import Collection, Mapping
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    model_validator,
)

from marginlab._user_code import is_import_path
from marginlab.methods.schema import (
    ONE_ERROR,
    SEVERAL,
    STORABLE,
    Arguments,
    Count,
    CountOrAuto,
    FoldsOrAuto,
    Natural,
    NonNegative,
    Positive,
    Presets,
    Real,
    Section,
    Share,
    ShareBelowOne,
    refuse,
    unknown,
)
from marginlab.nn.catalogue import LOSSES, NETWORKS, OPTIMIZERS, PENALTIES, SCHEDULES

# The keys that may name a user's code, and those of its arguments.
OWN_CODE = ("network", "loss", "penalty", "batch", "optimizer", "schedule", "step")
ARGUMENTS = tuple(f"{key}_args" for key in OWN_CODE)
# The paper's value for LeNet comes first, and wins a tie.
_AUTO_ALPHAS = [1e-3, 1e-4, 1e-5]


def _built_in_or_own(what: str, names: Collection[str]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in names and not is_import_path(name):
            raise refuse(f"{unknown(what, name, names)} Name your own as module:function.")
        return name

    return AfterValidator(check)


_ArgumentCandidates = Annotated[dict[str, Annotated[list[JsonValue], *SEVERAL]], STORABLE]


class NetCandidates(Section):
    alpha: Annotated[list[NonNegative], *SEVERAL] | None = None
    """For `+lm` without a value. β equals α, unless β is given."""
    beta: Annotated[list[NonNegative], *SEVERAL] | None = None
    """For `+lm` without a value."""
    dropout: Annotated[list[ShareBelowOne], *SEVERAL] | None = None
    """For `+do`."""
    elastic: Annotated[list[Share], *SEVERAL] | None = None
    """For `+aug`."""
    label_smoothing: Annotated[list[ShareBelowOne], *SEVERAL] | None = None
    """For `ce`."""
    logit_penalty: Annotated[list[NonNegative], *SEVERAL] | None = None
    """For any net."""
    learning_rate: Annotated[list[Positive], *SEVERAL] | None = None
    """For any net."""
    weight_decay: Annotated[list[NonNegative], *SEVERAL] | None = None
    """For any net."""
    epochs: Annotated[list[Count], *SEVERAL] | None = None
    """For any net."""
    network_args: _ArgumentCandidates | None = None
    """For any net, such as `{hidden: [[32], [128, 64]]}`."""
    momentum: Annotated[list[ShareBelowOne], *SEVERAL] | None = None
    """For `optimizer: sgd`."""
    loss_args: _ArgumentCandidates | None = None
    """For your own loss, such as `{margin: [1, 2]}`."""
    penalty_args: _ArgumentCandidates | None = None
    """For a net with a `penalty`, such as `{strength: [0.01, 0.1]}`."""
    batch_args: _ArgumentCandidates | None = None
    """For a net with a `batch` transform."""
    step_args: _ArgumentCandidates | None = None
    """For a net with a `step` of your own."""
    optimizer_args: _ArgumentCandidates | None = None
    """For your own `optimizer`."""
    schedule_args: _ArgumentCandidates | None = None
    """For your own `schedule`."""
    average: Annotated[list[ShareBelowOne], *SEVERAL] | None = None
    """For any net."""
    patience: Annotated[list[Count], *SEVERAL] | None = None
    """For a net with a `validation_share`."""

    @model_validator(mode="before")
    @classmethod
    def _nest_arguments(cls, given: Any) -> Any:
        """Accept `loss_args.margin`, as a sweep spells it, for `loss_args: {margin: ...}`."""
        if not isinstance(given, dict):
            return given
        nested = dict(given)
        for key in given:
            owner, _, argument = str(key).partition(".")
            if owner in ARGUMENTS and argument and isinstance(others := nested.get(owner, {}), dict):
                nested[owner] = others | {argument: nested.pop(key)}
        return nested

    def grid(self) -> dict[str, list[Any]]:
        """Return each key's candidates. For a function's arguments, these are all their combinations."""
        grid = self.model_dump(exclude_none=True)
        for key in grid.keys() & ARGUMENTS:
            grid[key] = [dict(zip(grid[key], values, strict=True)) for values in product(*grid[key].values())]
        return grid

    def count(self) -> int:
        """Count the combinations without listing them."""
        lists = self.model_dump(exclude_none=True)
        arguments = [values for key in ARGUMENTS for values in lists.pop(key, {}).values()]
        return math.prod(map(len, [*lists.values(), *arguments]))


class NetSettings(Presets):
    NEUTRAL = {
        "network": "lenet",
        "network_args": {},
        "loss": "ce",
        "augment": False,
        "alpha": 0.0,
        "beta": 0.0,
        "dropout": 0.0,
        "elastic": 0.0,
        "label_smoothing": 0.0,
        "logit_penalty": 0.0,
        "epochs": 201,
        "batch_size": 32,
        "learning_rate": 0.001,
        "weight_decay": 0.1,
        "schedule": "steps",
        "decay_every": 50,
        "decay_factor": 0.1,
        "mean": None,
        "std": None,
        "eval_every": 0,
        "candidates": [],
        "folds": 3,
        "precision": "full",
        "save_weights": False,
        "loss_args": {},
        "logits": False,
        "penalty": None,
        "penalty_args": {},
        "optimizer": "adamw",
        "momentum": 0.9,
        "augmentation": "affine",
        "image_size": None,
        "validation_share": 0.0,
        "balanced": False,
        "batch": None,
        "batch_args": {},
        "optimizer_args": {},
        "schedule_args": {},
        "average": 0.0,
        "patience": None,
        "step": None,
        "step_args": {},
    }
    AUTO = {"network": "auto", "epochs": "auto", "decay_every": "auto", "folds": "auto"}

    network: Annotated[str, _built_in_or_own("network", (*NETWORKS, "auto"))] = "lenet"
    """A built-in network, which is `lenet`, `vgg19`, `mlp` or `timm`, or your own as `module:factory`.
    `auto` is `lenet` for images and `mlp` for tables.
    """
    network_args: Arguments = {}
    """Arguments of the network, such as `{hidden: [50]}` for `mlp`, or
    `{name: resnet18.a1_in1k, pretrained: true}` for `timm`.
    """
    loss: Annotated[str, _built_in_or_own("loss", LOSSES)] = "ce"
    """The loss of the method `net`: `ce`, `mh`, or your own as `module:function`."""
    loss_args: Arguments = {}
    """Arguments of your own loss, which follow the scores and the targets."""
    logits: bool = False
    """Declare that your own loss treats the scores as logits, so that metrics may use their softmax as
    probabilities.
    """
    penalty: Annotated[str, _built_in_or_own("penalty", PENALTIES)] | None = None
    """A term added to any net's loss: a built-in penalty, or your own as `module:function`."""
    penalty_args: Arguments = {}
    """Arguments of the penalty, such as `{strength: 0.1}`."""
    alpha: NonNegative = 0.001
    """In `+lm`, the weight α of ‖w‖², the penalty on the last layer's weights."""
    beta: NonNegative | None = None
    """In `+lm`, the weight β of Σ‖z‖², the penalty on the features. It defaults to α."""
    dropout: ShareBelowOne = 0.5
    """The dropout rate of `+do`."""
    augmentation: Literal["affine", "flip-crop"] = "affine"
    """The data augmentation of `+aug`. `affine` rotates, shifts and scales digits, and `flip-crop` suits
    photos.
    """
    elastic: Share = 0.0
    """Add elastic distortion to `affine`, by about this fraction of the image's side."""
    label_smoothing: ShareBelowOne = 0.0
    """For `ce`, the fraction of each target that is spread over all classes."""
    logit_penalty: NonNegative = 0.0
    """The weight of a penalty on the batch's mean of ‖scores‖²."""
    epochs: CountOrAuto = 201
    """The number of passes over the training rows. `auto` is 100,000 ÷ rows, kept between 10 and 200."""
    batch_size: Count = 32
    """The number of rows in a mini-batch."""
    batch: Annotated[str, _built_in_or_own("batch transform", ())] | None = None
    """Your own transform of each batch, such as mixup, as `module:function`."""
    batch_args: Arguments = {}
    """Arguments of that transform, which follow the inputs, the targets and the number of classes."""
    step: Annotated[str, _built_in_or_own("step", ())] | None = None
    """Your own training step, such as adversarial training, as `module:function`."""
    step_args: Arguments = {}
    """Arguments of that step, which follow the model, the inputs, the targets and the loss."""
    optimizer: Annotated[str, _built_in_or_own("optimizer", OPTIMIZERS)] = "adamw"
    """`adamw`, `sgd` with momentum, or any optimiser with torch's interface as `module:Class`."""
    optimizer_args: Arguments = {}
    """Arguments of your own optimiser, besides `learning_rate` and `weight_decay`."""
    momentum: ShareBelowOne = 0.9
    """The momentum of `sgd`."""
    learning_rate: Positive = 0.001
    """The initial learning rate."""
    weight_decay: NonNegative = 0.1
    """The optimiser's weight decay. `sgd` needs a far smaller one, such as 0.0005. Your own optimiser
    keeps its own default unless you set this, or it is a subclass of AdamW.
    """
    schedule: Annotated[str, _built_in_or_own("schedule", SCHEDULES)] = "steps"
    """The learning rate schedule. `steps` multiplies the rate by `decay_factor` at intervals, and `cosine`
    lowers it smoothly toward 0. You can also name any scheduler as `module:Class`.
    """
    schedule_args: Arguments = {}
    """Arguments of your own scheduler, which follow the optimiser."""
    decay_every: CountOrAuto = 50
    """For `steps`, the number of epochs between decays. `auto` decays once, after three quarters of the
    epochs.
    """
    decay_factor: Positive = 0.1
    """For `steps`, the factor by which each decay multiplies the learning rate."""
    mean: Annotated[Real | Annotated[list[Real], Field(min_length=1)] | None, ONE_ERROR] = None
    """The mean for normalising inputs, or a list with one for each channel. It defaults to a `timm`
    network's own, and otherwise to that of the training rows.
    """
    std: Annotated[Positive | Annotated[list[Positive], Field(min_length=1)] | None, ONE_ERROR] = None
    """The standard deviation for normalising inputs, given in the same way."""
    image_size: Count | None = None
    """Resize each image to this many pixels a side before the network sees it."""
    validation_share: ShareBelowOne = 0.0
    """The fraction of the training rows that each net holds out as a validation set, for a learning curve."""
    average: ShareBelowOne = 0.0
    """Evaluate an exponential moving average of the weights, with this decay at each step, such as 0.999."""
    patience: Count | None = None
    """Stop early after this many epochs without a better first metric on the validation rows, and keep the
    best weights.
    """
    eval_every: Natural = 0
    """The number of epochs between test scores in the learning curve. With 0, only the last epoch is scored.
    """
    tune: NetCandidates = NetCandidates()
    """A hyperparameter grid over some of these keys. Each run cross-validates every combination on its
    training rows.
    """
    folds: FoldsOrAuto = 3
    """The number of folds in that hyperparameter search. `auto` holds out a fifth of the rows once."""
    precision: Literal["full", "tf32", "bf16"] = "full"
    """`tf32` and `bf16` are faster on recent GPUs and change the results."""
    save_weights: bool = False
    """Save each net's weights as `weights.npz` beside its record."""
    stack: Count = 5
    """The largest number of nets that train together as one stack. On a CPU it is at most 10. Changing it
    repeats no run.
    """

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        settings = super().of(given)
        if settings.preset == "paper" or "alpha" in given or settings.tune.alpha:
            return settings
        return settings.model_copy(update={"tune": settings.tune.model_copy(update={"alpha": _AUTO_ALPHAS})})


def score_kind(settings: Mapping[str, Any]) -> Literal["logits", "margins"]:
    return "logits" if settings["loss"] == "ce" or settings.get("logits") else "margins"


def watches_validation(settings: Mapping[str, Any]) -> bool:
    """Whether a score on the validation rows may steer the net. A schedule of the user's may be a plateau."""
    schedule = settings.get("schedule")
    is_torchs = str(schedule).startswith("torch.") and not str(schedule).endswith(":ReduceLROnPlateau")
    is_steered = settings.get("patience") or (is_import_path(schedule) and not is_torchs)
    tunes_patience = any(each.get("patience") for each in settings.get("candidates", ()))
    return bool(settings.get("validation_share") and (is_steered or tunes_patience))
