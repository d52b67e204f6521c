"""The `baselines` section of `params.yaml`."""

from typing import Annotated, Any

from pydantic import Field

from marginlab.methods.schema import NUMBER, Count, Section

# A run's id holds the settings that differ from these. Never change one.
NEUTRAL: dict[str, Any] = {"folds": 3, "tuning_rows": 5_000, "scale": False, "args": {}, "tune": None}


class BaselineSettings(Section):
    folds: Annotated[int, Field(ge=2), NUMBER] = 3
    """Folds of the cross-validation that tunes each baseline."""
    tuning_rows: Annotated[int, Field(ge=20), NUMBER] = 5_000
    """That cross-validation uses at most this many training rows."""
    scale: bool = False
    """Standardise the features."""
    max_rows: Count = 200_000
    """On more training rows a baseline is reported as not run."""
