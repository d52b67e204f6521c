"""Each machine's settings, and the `svm` section of `params.yaml`, which holds the keys of them all."""

from typing import Annotated, Literal

from marginlab.methods.schema import (
    SEVERAL,
    Count,
    CountOrAuto,
    FoldsOrAuto,
    NonNegative,
    Positive,
    Presets,
    Section,
    Share,
    ShareBelowOne,
    SwitchOrAuto,
)


class LinearSettings(Presets):
    NEUTRAL = {
        "alpha": [1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7],
        "folds": 5,
        "epochs": 15,
        "average": 0.0,
        "scale": False,
    }
    # Small data sets want the two larger values of λ.
    AUTO = {
        "alpha": [1.0, 1e-1, *NEUTRAL["alpha"]],
        "folds": "auto",
        "epochs": "auto",
        "average": 0.1,
        "scale": "auto",
    }

    alpha: Annotated[list[Positive], *SEVERAL] = [1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7]
    """λ, or the candidates for cross-validation on the training rows."""
    folds: FoldsOrAuto = 5
    """Folds of that cross-validation. `auto` holds out a quarter of the rows, up to five times."""
    epochs: CountOrAuto = 15
    """Shuffled passes over the training rows. `auto` is 15, or enough for 50,000 steps."""
    average: Share = 0.0
    """Share of the last steps whose iterates are averaged; 0 is the paper."""
    scale: SwitchOrAuto = False
    """Standardise the features. `auto` does so for dense rows."""


class MmSettings(LinearSettings):
    NEUTRAL = {**LinearSettings.NEUTRAL, "max_planes": 10}

    max_planes: Count | None = 10


class AmmSettings(MmSettings):
    NEUTRAL = {
        **LinearSettings.NEUTRAL,
        "max_planes": 500,
        "prune_every": 10_000,
        "prune_strength": 10.0,
        "assignment": "online",
        "reassign_every": 1,
    }
    AUTO = {**LinearSettings.AUTO, "prune_every": "auto"}

    # The paper's budget never binds.
    max_planes: Count | None = 500
    prune_every: CountOrAuto = 10_000
    """Steps between prunings, k. `auto` keeps the last pruning away from the end."""
    prune_strength: NonNegative | None = 10.0
    assignment: Literal["online", "batch"] = "online"
    """Variant of `amm` and `gamm`."""
    reassign_every: Count = 1
    """Batch variant: epochs between reassignments."""


class GammSettings(AmmSettings):
    NEUTRAL = {**AmmSettings.NEUTRAL, "prune_strength": 50.0, "clone_prob": 0.2, "clone_decay": 0.99}

    prune_strength: NonNegative | None = 50.0
    clone_prob: Share = 0.2
    """`gamm`: starting probability p of duplicating a plane."""
    clone_decay: ShareBelowOne = 0.99
    """`gamm`: decay β of that probability."""


class Fixed(Section):
    alpha: Positive | None = None
    epochs: Count | None = None


class TunedSettings(Presets):
    NEUTRAL = {"models": None}

    models: Count | None = None
    """`gamm-tuned`: models whose scores are averaged (5, or fewer if huge)."""
    fixed: Fixed = Fixed()
    """`gamm-tuned`: its `alpha` or `epochs`, which it then does not search for. It reads no other key
    here."""


class EnsembleSettings(Presets):
    NEUTRAL = {"effort": 1.0}

    effort: Positive = 1.0
    """`gamm-ensemble`: roughly multiplies its training time. It reads no other key here."""


class SvmSettings(EnsembleSettings, TunedSettings, GammSettings):
    max_planes: Count | None = None
    """Most planes in a class (500; `mm` has exactly 10)."""
    prune_strength: NonNegative | None = None
    """Pruning strength c (10 for `amm`, 50 for `gamm`)."""
    device: Literal["cpu", "cuda"] = "cpu"
    """`cuda` sends jobs on dense data to the GPUs, where there are any. Not part of a run's id."""
