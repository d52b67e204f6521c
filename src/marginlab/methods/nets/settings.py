"""The `nets` section of `params.yaml`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from marginlab.methods.schema import (
    NUMBER,
    SEVERAL,
    Count,
    Natural,
    NonNegative,
    Positive,
    Real,
    Section,
    Share,
    ShareBelowOne,
    refuse,
    unknown,
)

NETWORKS = ("lenet", "vgg19", "mlp")
# A run's id holds the settings that differ from these. Never change one. A new option gets the value that
# keeps the old behaviour.
NEUTRAL: dict[str, Any] = {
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
}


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


class NetSettings(Section):
    network: str = "lenet"
    """`lenet`, `vgg19`, `mlp`, or your own as `module:factory`."""
    network_args: dict[str, JsonValue] = {}
    """Arguments of the network, such as `{hidden: [50]}` for `mlp`."""
    alpha: NonNegative = 0.001
    """Weight α of ‖w‖² in `lm`."""
    beta: NonNegative | None = None
    """Weight β of Σ‖z‖² in `lm`. Without it, α."""
    dropout: ShareBelowOne = 0.5
    """Rate in `do`."""
    elastic: Share = 0.0
    """`aug` also bends each image, by about this share of its side."""
    label_smoothing: ShareBelowOne = 0.0
    """`ce`: share of each target that is spread over all classes."""
    logit_penalty: NonNegative = 0.0
    """Weight of the batch's mean of ‖scores‖²."""
    epochs: Count = 201
    """Passes over the training rows."""
    batch_size: Count = 32
    """Rows in a step."""
    learning_rate: Positive = 0.001
    """AdamW's starting rate."""
    weight_decay: NonNegative = 0.1
    """AdamW's weight decay."""
    schedule: Literal["steps", "cosine"] = "steps"
    """`steps` cuts the learning rate by the next two keys. `cosine` lowers it smoothly toward 0."""
    decay_every: Count = 50
    """Epochs between cuts of the learning rate."""
    decay_factor: Positive = 0.1
    """Factor of each cut."""
    mean: Real | None = None
    """Mean for normalising inputs. Without it, the training rows' own."""
    std: Positive | None = None
    """Standard deviation for normalising inputs. Without it, the training rows' own."""
    eval_every: Natural = 0
    """Epochs between test scores in the learning curve; 0 scores the last epoch only."""
    tune: NetCandidates = NetCandidates()
    """Candidates for some of these keys. Each run cross-validates every combination on its training rows."""
    folds: Annotated[int, Field(ge=2), NUMBER] = 3
    """Folds of that cross-validation."""
    precision: Literal["full", "tf32"] = "full"
    """`tf32` is faster on recent GPUs and changes the results."""
    save_weights: bool = False
    """Keep each net as `weights.npz` beside its record."""
    stack: Count = 5
    """Most nets trained together in one job; on a CPU at most 10. Not part of a run's id."""

    @model_validator(mode="after")
    def _known_network(self) -> Self:
        if self.network not in NETWORKS and not re.fullmatch(r"\w+(\.\w+)*:[\w.]+", self.network):
            raise refuse(unknown("network", self.network, NETWORKS), "network")
        return self
