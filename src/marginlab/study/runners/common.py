"""What every runner receives and returns."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from marginlab._errors import InputError
from marginlab.readers.dataset import Dataset, Part
from marginlab.study.planning.plan import Run

WEIGHTS = "weights.npz"
_REGION_PIXELS = 240


@dataclass(frozen=True)
class Work:
    """`splits` holds the training rows and the rest, by split id. `checkpoints` is the job's folder."""

    label: str
    dataset: Dataset
    splits: dict[str, tuple[np.ndarray, np.ndarray]]
    threads: int
    gpu_name: str | None
    checkpoints: Path | None
    outliers: Any = None

    @property
    def device(self) -> str:
        return "cuda" if self.gpu_name else "cpu"

    def clock(self) -> float:
        """Processor time on the CPU, which other jobs do not inflate, and elapsed time on a GPU."""
        return time.perf_counter() if self.gpu_name else time.process_time()

    @property
    def test_part(self) -> Part:
        return self.dataset.test or self.dataset.train

    def rows(self, run: Run) -> tuple[np.ndarray | None, np.ndarray | None]:
        """The run's rows of the training part and of `test_part`. None is all."""
        train, rest = self.splits[run.split] if run.split else (None, None)
        return train, None if self.dataset.test else rest

    def parts(self, run: Run) -> tuple[Part, Part]:
        """The run's training and test rows."""
        train, test = self.rows(run)
        return self.dataset.train.take(train), self.test_part.take(test)


@dataclass(frozen=True)
class Outcome:
    """`metrics` are averaged into `summary.csv`. `files` maps names to functions that write them."""

    metrics: dict[str, float | None]
    seconds: float
    diverged: bool = False
    tuning_seconds: float = 0.0
    chosen: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, Any] = field(default_factory=dict)
    details: Any = field(default_factory=dict)
    files: dict[str, Callable[[Path], None]] = field(default_factory=dict)


def repeats_of_one_problem(runs: Iterable[Run]) -> Iterator[list[Run]]:
    """Runs that differ only in their seed, and so share one tuning."""
    for _, group in groupby(runs, key=lambda run: (run.method, run.settings, run.split)):
        yield list(group)


def usable_folds(run: Run, y: np.ndarray) -> int:
    """The folds asked for, or as many as a very small training set allows."""
    *_, second, largest = np.sort(np.bincount(y, minlength=2)).tolist()
    # A class of one row is absent from one fold's training rows.
    if second < 2:
        raise InputError(
            f"{run.method} cannot be tuned on these {len(y)} rows: cross-validation needs two classes with "
            "at least two rows each. Train on more rows."
        )
    return min(run.settings["folds"], largest)


def allow_own_code(network: str) -> None:
    """The user's own network may lie beside params.yaml."""
    if ":" in network and str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))


def dense(X: Any) -> np.ndarray:
    return X if isinstance(X, np.ndarray) else X.toarray()


def score(model: Any, test: Part) -> dict[str, float | None]:
    correct = int(np.sum(model.predict(test.X) == test.y))
    return {"accuracy": 100 * correct / len(test.y), "error": 100 * (len(test.y) - correct) / len(test.y)}


def decision_regions(model: Any, run: Run, train: Part) -> dict[str, Callable[[Path], None]]:
    """For the first repeat on two features, the predictions on a grid, so that reports need no model."""
    if run.seed != 0 or train.X.shape[1] != 2:
        return {}
    low, high = train.X.min(axis=0), train.X.max(axis=0)
    grid = np.stack(np.meshgrid(*np.linspace(low, high, _REGION_PIXELS).T), axis=-1).astype(np.float32)
    classes = model.predict(grid.reshape(-1, 2)).reshape(grid.shape[:2])

    def write(path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(file, classes=classes.astype(np.int16), low=low, high=high)

    return {"regions.npz": write}
