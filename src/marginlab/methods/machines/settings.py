"""The `svm` section of `params.yaml`."""

from typing import Annotated, Any, Literal

from pydantic import Field

from marginlab.methods.schema import (
    NUMBER,
    SEVERAL,
    Count,
    NonNegative,
    Positive,
    Section,
    Share,
    ShareBelowOne,
)

# A run's id holds the settings that differ from these. Never change one. A new option gets the value that
# keeps the old behaviour.
NEUTRAL: dict[str, Any] = {
    "alpha": [1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7],
    "folds": 5,
    "epochs": 15,
    "average": 0.0,
    "scale": False,
    "prune_every": 10_000,
    "clone_prob": 0.2,
    "clone_decay": 0.99,
    "assignment": "online",
    "reassign_every": 1,
    "models": None,
    "effort": 1.0,
}


class SvmSettings(Section):
    alpha: Annotated[list[Positive], *SEVERAL] = [1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7]
    """λ, or the candidates for cross-validation on the training rows."""
    folds: Annotated[int, Field(ge=2), NUMBER] = 5
    """Folds of that cross-validation."""
    epochs: Count = 15
    """Shuffled passes over the training rows."""
    average: Share = 0.0
    """Share of the last steps whose iterates are averaged; 0 is the paper."""
    scale: bool = False
    """Standardise the features."""
    max_planes: Count | None = None
    """Most planes in a class (500; `mm` has exactly 10)."""
    prune_every: Count = 10_000
    """Steps between prunings, k."""
    prune_strength: NonNegative | None = None
    """Pruning strength c (10 for `amm`, 50 for `gamm`)."""
    clone_prob: Share = 0.2
    """`gamm`: starting probability p of duplicating a plane."""
    clone_decay: ShareBelowOne = 0.99
    """`gamm`: decay β of that probability."""
    assignment: Literal["online", "batch"] = "online"
    """Variant of `amm` and `gamm`."""
    reassign_every: Count = 1
    """Batch variant: epochs between reassignments."""
    models: Count | None = None
    """`gamm-tuned`: models whose scores are averaged (5, or fewer if huge). It reads no other key here."""
    effort: Positive = 1.0
    """`gamm-ensemble`: roughly multiplies its training time. It reads no other key here."""
    device: Literal["cpu", "cuda"] = "cpu"
    """`cuda` sends jobs on dense data to the GPUs, where there are any. Not part of a run's id."""
