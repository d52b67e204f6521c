"""What `fit` asks of a family of methods, and the choice of one by name."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from marginlab._errors import InputError
from marginlab.cli.fitting.terminal import Terminal
from marginlab.readers.dataset import Part
from marginlab.methods.nets.names import MACHINES, TUNED_GAMM, family_of


@dataclass(frozen=True)
class Options:
    """None leaves a choice to the data."""

    method: str | None = None
    alpha: float | None = None
    epochs: int | None = None
    seed: int = 0
    device: str = "cpu"


class Classifier(Protocol):
    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of input values and of classes."""

    def scores(self, X: Any) -> np.ndarray:
        """A column for each class."""

    def save(self, path: Path) -> None: ...


class Learner(Protocol):
    def tune(self, part: Part) -> Any:
        """What the other two take as `chosen`: as given, or else the best on a share of these rows."""

    def train(self, part: Part, chosen: Any, task: str, /) -> Classifier: ...

    def describe(self, chosen: Any, /) -> str: ...


def check_method(method: str) -> None:
    if family_of(method) not in ("svm", "nets"):
        raise InputError(
            f"--method must be one of {', '.join(MACHINES)}, or a net: ce or mh, followed by any of "
            f"+aug, +lm and +do. It cannot be {method!r}."
        )


def learner_for(method: str, options: Options, terminal: Terminal) -> Learner:
    # Each family takes seconds to import.
    if method in MACHINES:
        from marginlab.cli.fitting.machines import MachineLearner, TunedLearner

        return (
            TunedLearner(options, terminal)
            if method == TUNED_GAMM
            else MachineLearner(method, options, terminal)
        )
    from marginlab.cli.fitting.nets import NetLearner

    return NetLearner(method, options, terminal)


def load_classifier(method: str, path: Path) -> Classifier:
    if method in MACHINES:
        from marginlab.cli.fitting.machines import Machine

        return Machine.load(path)
    from marginlab.cli.fitting.nets import Net

    return Net.load(path)
