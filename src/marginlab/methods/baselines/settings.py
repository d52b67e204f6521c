"""The `baselines` section of `params.yaml`, and a baseline's settings, which add its entry's arguments."""

from typing import Annotated, Any

from pydantic import Field

from marginlab.methods.schema import NUMBER, Count, FoldsOrAuto, Presets, SwitchOrAuto

AUTO_FOLDS = 3


class BaselineSettings(Presets):
    NEUTRAL = {"folds": 3, "tuning_rows": 5_000, "scale": False, "args": {}, "tune": None}
    AUTO = {"folds": "auto", "scale": "auto"}

    folds: FoldsOrAuto = 3
    """Folds of the cross-validation that tunes each baseline. `auto` is 3, or no tuning on too few rows."""
    tuning_rows: Annotated[int, Field(ge=20), NUMBER] = 5_000
    """That cross-validation uses at most this many training rows."""
    scale: SwitchOrAuto = False
    """Standardise the features. `auto` does so for dense rows."""
    max_rows: Count = 200_000
    """On more training rows a baseline is reported as not run."""


class WithArguments(BaselineSettings):
    args: dict[str, Any] | None = None
    tune: dict[str, list[Any]] | None = None


class ImportedSettings(WithArguments):
    # Unscaled, as the user's class would get the rows anywhere else.
    AUTO = {"folds": "auto"}
