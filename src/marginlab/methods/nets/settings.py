"""The `nets` section of `params.yaml`."""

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
OWN_CODE = ("network", "loss", "penalty", "batch", "optimizer", "schedule")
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
    """For a bare `+lm`. β follows it, unless β is given."""
    beta: Annotated[list[NonNegative], *SEVERAL] | None = None
    """For a bare `+lm`."""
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
        """`loss_args.margin`, as a sweep spells it, is `loss_args: {margin: ...}`."""
        if not isinstance(given, dict):
            return given
        nested = dict(given)
        for key in given:
            owner, _, argument = str(key).partition(".")
            if owner in ARGUMENTS and argument and isinstance(others := nested.get(owner, {}), dict):
                nested[owner] = others | {argument: nested.pop(key)}
        return nested

    def grid(self) -> dict[str, list[Any]]:
        """Each key's candidates. Those of a function's arguments are all their combinations."""
        grid = self.model_dump(exclude_none=True)
        for key in grid.keys() & ARGUMENTS:
            grid[key] = [dict(zip(grid[key], values, strict=True)) for values in product(*grid[key].values())]
        return grid

    def count(self) -> int:
        """How many combinations there are, without listing them."""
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
    }
    AUTO = {"network": "auto", "epochs": "auto", "decay_every": "auto", "folds": "auto"}

    network: Annotated[str, _built_in_or_own("network", (*NETWORKS, "auto"))] = "lenet"
    """A built-in network, such as `lenet`, `vgg19` or `mlp`, or your own as `module:factory`.
    `auto` is `lenet` for images and `mlp` for rows."""
    network_args: Arguments = {}
    """Arguments of the network, such as `{hidden: [50]}` for `mlp`."""
    loss: Annotated[str, _built_in_or_own("loss", LOSSES)] = "ce"
    """The loss of the method `net`: `ce`, `mh`, or your own as `module:function`."""
    loss_args: Arguments = {}
    """Arguments of your own loss, after the scores and the targets."""
    logits: bool = False
    """Your own loss trains the scores as logits, so that metrics may take their softmax as probabilities."""
    penalty: Annotated[str, _built_in_or_own("penalty", PENALTIES)] | None = None
    """A term added to any net's loss: a built-in penalty, or your own as `module:function`."""
    penalty_args: Arguments = {}
    """Arguments of the penalty, such as `{strength: 0.1}`."""
    alpha: NonNegative = 0.001
    """Weight α of ‖w‖² in `lm`."""
    beta: NonNegative | None = None
    """Weight β of Σ‖z‖² in `lm`. Without it, α."""
    dropout: ShareBelowOne = 0.5
    """Rate in `do`."""
    augmentation: Literal["affine", "flip-crop"] = "affine"
    """What `aug` does. `affine` rotates, shifts and scales digits, and `flip-crop` suits photos."""
    elastic: Share = 0.0
    """`affine` also bends each image, by about this share of its side."""
    label_smoothing: ShareBelowOne = 0.0
    """`ce`: share of each target that is spread over all classes."""
    logit_penalty: NonNegative = 0.0
    """Weight of the batch's mean of ‖scores‖²."""
    epochs: CountOrAuto = 201
    """Passes over the training rows. `auto` is 100,000 ÷ rows, from 10 to 200."""
    batch_size: Count = 32
    """Rows in a step."""
    batch: Annotated[str, _built_in_or_own("batch transform", ())] | None = None
    """Your own transform of each batch, such as mixup, as `module:function`."""
    batch_args: Arguments = {}
    """Its arguments, after the inputs, the targets and the number of classes."""
    optimizer: Annotated[str, _built_in_or_own("optimizer", OPTIMIZERS)] = "adamw"
    """`adamw`, `sgd` with momentum, or any with torch's interface as `module:Class`."""
    optimizer_args: Arguments = {}
    """Arguments of such a class, beside `learning_rate` and any `weight_decay` that you give."""
    momentum: ShareBelowOne = 0.9
    """Momentum of `sgd`."""
    learning_rate: Positive = 0.001
    """The optimiser's starting rate."""
    weight_decay: NonNegative = 0.1
    """The optimiser's weight decay. `sgd` wants a far smaller one, such as 0.0005."""
    schedule: Annotated[str, _built_in_or_own("schedule", SCHEDULES)] = "steps"
    """`steps` cuts the learning rate by `decay_factor`, and `cosine` lowers it smoothly toward 0. Or any
    scheduler as `module:Class`.
    """
    schedule_args: Arguments = {}
    """Arguments of such a class, after the optimiser."""
    decay_every: CountOrAuto = 50
    """Epochs between cuts of the learning rate. `auto` cuts it once, after three quarters."""
    decay_factor: Positive = 0.1
    """Factor of each cut."""
    mean: Annotated[Real | Annotated[list[Real], Field(min_length=1)] | None, ONE_ERROR] = None
    """Mean for normalising inputs, or a list with one for each channel. Without it, the training rows'."""
    std: Annotated[Positive | Annotated[list[Positive], Field(min_length=1)] | None, ONE_ERROR] = None
    """Standard deviation for normalising inputs, given in the same way."""
    image_size: Count | None = None
    """The network sees each image scaled to this many pixels a side."""
    validation_share: ShareBelowOne = 0.0
    """Share of the training rows that each net holds out for a validation curve."""
    average: ShareBelowOne = 0.0
    """Score a moving average of the weights, which decays by this at each step, such as 0.999."""
    patience: Count | None = None
    """Stop after so many epochs without a better validation score, and keep the best weights."""
    eval_every: Natural = 0
    """Epochs between test scores in the learning curve; 0 scores the last epoch only."""
    tune: NetCandidates = NetCandidates()
    """Candidates for some of these keys. Each run cross-validates every combination on its training rows."""
    folds: FoldsOrAuto = 3
    """Folds of that cross-validation. `auto` holds out a fifth of the rows once."""
    precision: Literal["full", "tf32", "bf16"] = "full"
    """`tf32` and `bf16` are faster on recent GPUs and change the results."""
    save_weights: bool = False
    """Keep each net as `weights.npz` beside its record."""
    stack: Count = 5
    """Most nets trained together in one job; on a CPU at most 10. Not part of a run's id."""

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        settings = super().of(given)
        if settings.preset == "paper" or "alpha" in given or settings.tune.alpha:
            return settings
        return settings.model_copy(update={"tune": settings.tune.model_copy(update={"alpha": _AUTO_ALPHAS})})


def score_kind(settings: Mapping[str, Any]) -> Literal["logits", "margins"]:
    return "logits" if settings["loss"] == "ce" or settings.get("logits") else "margins"
