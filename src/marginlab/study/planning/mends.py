"""Names the mended faults that could have changed a run. The planner adds them to the run's settings.

So a mend gives just those runs a new id, and their old records stay. The names are never changed.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from marginlab._user_code import is_import_path
from marginlab.methods.nets.settings import watches_validation

KEY = "mends"
# Each of their classifiers lists `random_state`, and draws from nothing else.
_ALWAYS_SEEDED = ("sklearn.", "lightgbm.", "lightgbm:", "xgboost.", "xgboost:")
_TORCH_OPTIMIZERS = ("torch.optim:", "torch.optim.")

Settings = dict[str, Any]


class Mend(NamedTuple):
    """`reason` is a clause to follow "since". `applies` gets a run's method and settings."""

    reason: str
    applies: Callable[[str, Settings], bool]


def _own(settings: Settings, key: str) -> bool:
    """Whether it names code other than torch's."""
    return is_import_path(name := settings.get(key)) and not str(name).startswith(_TORCH_OPTIMIZERS)


def _may_be_adamw(settings: Settings) -> bool:
    is_adamw = _own(settings, "optimizer") or str(settings.get("optimizer")).endswith(":AdamW")
    has_decay = "weight_decay" in (settings.get("optimizer_args") or {})
    return is_adamw and settings["weight_decay"] is None and not has_decay


def _watches_differently(settings: Settings) -> bool:
    if str(settings.get("schedule")).endswith(":ReduceLROnPlateau"):
        return bool(settings["validation_share"] or (settings["schedule_args"] or {}).get("mode") == "max")
    return bool(watches_validation(settings) and (settings.get("tuning_metric") or settings.get("balanced")))


MENDS = {
    "seeded-classifier": Mend(
        "a run's seed now decides all of an imported classifier's random numbers",
        lambda method, _: is_import_path(method) and not method.startswith(_ALWAYS_SEEDED),
    ),
    "seeded-network": Mend(
        "your network now gets seeded generators, and keeps its state when it is resumed",
        lambda _, settings: is_import_path(settings.get("network")),
    ),
    "adamw-decay": Mend(
        "a subclass of AdamW now gets the experiment's weight decay",
        lambda _, settings: _may_be_adamw(settings),
    ),
    "schedule-steps": Mend(
        "your schedule now steps after every batch if it takes total_steps, and follows the first metric if "
        "it is a plateau",
        lambda _, settings: _own(settings, "schedule"),
    ),
    "first-metric": Mend(
        "early stopping and a plateau now follow the first metric",
        lambda _, settings: _watches_differently(settings),
    ),
    "average-start": Mend(
        "the average of the weights is now corrected for its start",
        lambda _, settings: bool(settings.get("network") and settings.get("average")),
    ),
    "unscorable-candidate": Mend(
        "a candidate that your metric cannot score no longer wins the tuning",
        lambda _, settings: is_import_path(settings.get("tuning_metric", {}).get("name")),
    ),
}


def with_mends(method: str, settings: Settings) -> Settings:
    candidates = [settings | each for each in settings.get("candidates") or [{}]]
    names = [name for name, mend in MENDS.items() if any(mend.applies(method, each) for each in candidates)]
    return settings | {KEY: names} if names else settings


def new_mends(earlier: Settings, now: Settings) -> list[str]:
    """Return the reasons of the mends that an earlier run lacked."""
    return [MENDS[name].reason for name in now.get(KEY, ()) if name not in earlier.get(KEY, ())]
