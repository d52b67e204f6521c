"""What only some methods can do. A method's class inherits from each of these that it has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from marginlab.methods.base import Method
from marginlab.methods.work import Fit, Settings, Work


class Stacks:
    """One call of `train` takes a whole task, of up to `Resolved.stack` runs, and trains them side by side.

    It is given all the data, and each fit names its own rows.
    """


class Streams:
    """It trains on `StoredRows`. For any other method they are read into memory."""


class LearnsFeatures:
    """Its predictor has `features(X)`, on which heads can train. It is scored on rejecting outliers too."""


class Attackable:
    """Its predictor is `Differentiable`, so FGSM and PGD can attack it."""


class Weighs:
    """It heeds the weights of a part's rows."""


class Calibrates:
    """Its scores are probabilities that it has calibrated itself."""


class RunsOwnCode(ABC):
    """Its settings may name the user's code, or pass the user's arguments to a library."""

    @abstractmethod
    def own_code(self, settings: Settings) -> list[str]:
        """The import paths that it calls, as `module:name`."""

    @abstractmethod
    def try_out(self, fits: Sequence[Fit], work: Work, *, saving: bool = False) -> None:
        """Run it for a moment, so that a fault shows before the long training. With `saving`, save it too."""

    def code_to_load(self, settings: Settings) -> dict[str, str]:
        """The settings that name code which `load` must import. `predict` has the user name it too."""
        return {}


def own_code(method: Method, settings: Settings) -> list[str]:
    return method.own_code(settings) if isinstance(method, RunsOwnCode) else []


def takes_arguments(method: Method) -> bool:
    """Whether its entry may have `args` and `tune`."""
    return "args" in method.presets.model_fields


def needs_trying(method: Method, settings: Settings) -> bool:
    """The user's code and arguments can fail in ways that planning cannot see."""
    return bool(
        own_code(method, settings)
        or settings.get("network") == "timm"
        or settings.get("args")
        or settings.get("tune")
        or settings.get("depends_on")
    )
