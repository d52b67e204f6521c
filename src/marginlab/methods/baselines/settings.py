"""Defines the `baselines` section of `params.yaml`, and the settings that add `args` and `tune` to it."""

from typing import Annotated, Any

from pydantic import Field

from marginlab.methods.schema import NUMBER, Count, FoldsOrAuto, Presets, SwitchOrAuto

# What libraries call the seed, in the order in which they are tried.
SEED_ARGUMENTS = ("random_state", "random_seed", "seed")
AUTO_FOLDS = 3


class BaselineSettings(Presets):
    NEUTRAL = {"folds": 3, "tuning_rows": 5_000, "scale": False, "args": {}, "tune": None}
    AUTO = {"folds": "auto", "scale": "auto"}

    folds: FoldsOrAuto = 3
    """The number of cross-validation folds in each baseline's hyperparameter search. `auto` is 3, and skips
    the search if there are too few rows.
    """
    tuning_rows: Annotated[int, Field(ge=20), NUMBER] = 5_000
    """The hyperparameter search uses at most this many training rows."""
    scale: SwitchOrAuto = False
    """Standardise the features. `auto` does so for dense data other than images."""
    max_rows: Count = 200_000
    """With more training rows than this, a baseline is skipped and reported as not run."""


class WithArguments(BaselineSettings):
    args: dict[str, Any] | None = None
    tune: dict[str, list[Any]] | None = None


class ImportedSettings(WithArguments):
    # The features are not standardised, so that the user's class gets them as it would anywhere else.
    AUTO = {"folds": "auto"}
