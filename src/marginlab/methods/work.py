"""What a method is given to train on, and what it gives back. Studies and `fit` use the same."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np

from marginlab._errors import InputError
from marginlab.datasets.dataset import Part

# Fixed, so that a tuning that repeats share does not depend on which of them are trained.
TUNING_SEED = 2**31 - 1

Settings = dict[str, Any]
# A softmax turns logits into probabilities. Nothing turns margins into them.
ScoreKind = Literal["probabilities", "logits", "margins"]
# Called with what is counted, such as "epoch", the number done and the total.
Progress = Callable[[str, int, int], None]
# Runs a named step of a tuning, unless a killed job had finished it. Its result must fit in JSON.
Keep = Callable[[str, Callable[[], Any]], Any]
# Called with a weight for each score. It returns the gradient of their weighted sum in the inputs.
Gradient = Callable[[np.ndarray], np.ndarray]
# Called with a fit's position, an epoch, and that epoch's values of its curves.
Log = Callable[[int, int, dict[str, float]], None]


@dataclass(frozen=True)
class Judge:
    """The metric by which a model is chosen on held-out rows. `measure` is NaN where it is undefined."""

    name: str
    measure: Callable[["Predictor", Part], float]
    higher_is_better: bool = True

    def __call__(self, model: "Predictor", held_out: Part) -> float:
        """Higher is always better."""
        return self.measure(model, held_out) * (1 if self.higher_is_better else -1)


@dataclass(frozen=True)
class Fit:
    """One training. Only the fits of a stack have rows: of `Work.train` and `Work.test`. None is all."""

    settings: Settings
    seed: int
    rows: np.ndarray | None = None
    test_rows: np.ndarray | None = None


@dataclass(frozen=True)
class Work:
    """The data and the means for some fits. With `threads` None they may use every core. Without a `judge`,
    tuning and early stopping go by accuracy. `labels` has the user's own for each class.
    """

    train: Part
    test: Part | None = None
    threads: int | None = None
    device: str = "cpu"
    checkpoints: Path | None = None
    outliers: Any = None
    progress: Progress = lambda what, done, total: None
    keep: Keep = lambda name, step: step()
    judge: Judge | None = None
    labels: np.ndarray | None = None
    log: Log | None = None

    @property
    def n_jobs(self) -> int:
        return self.threads or -1

    def clock(self) -> float:
        """Processor time on the CPU, which other jobs do not inflate, and elapsed time on a GPU."""
        return time.process_time() if self.device == "cpu" else time.perf_counter()


@dataclass(frozen=True)
class Tuning:
    """`details` go into the run's record. All of it must fit in JSON. `score` is the choice's on held-out
    rows: its accuracy in percent, or what the judge gave it.
    """

    chosen: Settings = field(default_factory=dict)
    seconds: float = 0.0
    details: dict[str, Any] = field(default_factory=dict)
    score: float | None = None


class OtherVersion(InputError):
    """A saved classifier is whole, but needs another version of a library."""


class Predictor(Protocol):
    """A trained model. It takes inputs as a `Part` holds them."""

    @property
    def kind(self) -> ScoreKind: ...

    @property
    def n_inputs(self) -> int: ...

    @property
    def classes(self) -> np.ndarray:
        """The class of each column of `scores`. Those that it never saw may be absent."""

    def scores(self, X: Any) -> np.ndarray: ...

    def decide(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The scores and the predicted classes, which at a tie need not be their argmax."""

    def save(self, path: Path) -> None: ...


class Differentiable(Predictor, Protocol):
    def differentiate(self, inputs: np.ndarray) -> tuple[np.ndarray, Gradient]:
        """The scores of dense float32 inputs, whose pixels run from 0 to 1, and their gradient."""


@dataclass(frozen=True)
class Trained:
    """`classifier` is None if training diverged. `libraries` has the versions of a user's libraries.

    `validation_rows` are those of `Work.train` that it held out.
    """

    classifier: Predictor | None
    seconds: float
    metrics: dict[str, float | None] = field(default_factory=dict)
    curves: dict[str, Any] = field(default_factory=dict)
    details: Any = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)
    validation_rows: np.ndarray | None = None


def dense(X: Any) -> np.ndarray:
    return X if isinstance(X, np.ndarray) else X.toarray()


def flat(X: Any) -> Any:
    """Rows stay as they are, and images become rows of values from 0 to 1."""
    return X if X.ndim == 2 else X.reshape(len(X), -1) / np.float32(255)


def percent(hits: np.ndarray) -> float:
    return 100 * int(hits.sum()) / len(hits)
