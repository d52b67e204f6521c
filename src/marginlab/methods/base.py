"""What every method does. Studies and `Classifier` call it in the same way."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from marginlab.datasets.catalogue import Shape
from marginlab.methods.schema import Presets
from marginlab.methods.work import Fit, Predictor, Settings, Trained, Tuning, Work


@dataclass(frozen=True)
class Resolved:
    """A method's entry as a study runs it.

    `method` is its one spelling, and `title` its name in tables. `settings` decide the result, and the other
    fields only steer how it is run.
    """

    method: str
    title: str
    settings: Settings
    stack: int | None = None
    wants_gpu: bool = False
    max_rows: int | None = None


@dataclass(frozen=True)
class Cost:
    """What one run is expected to take, in seconds of the reference core and in megabytes.

    Attributes:
        megabytes: The memory of its model in training.
        saved_megabytes: The size of the model that it stores.
        checkpoint_megabytes: The size of its checkpoints, which are deleted once its task is done.
        stack_seconds: Time that the runs of a stack share.
        scoring_seconds: Time after the fit's own clock has stopped.
        data_megabytes: The copies of the data that it makes.
        start_seconds: The time for a process to load its libraries, and `start_megabytes` their memory.
        kind: Finished runs correct the times of others of the same kind, which by default is their method.
        guessed: A guessed cost is measured by a short probe, and never has a job refused.
        on_gpu: The same run's cost on a GPU, where that is known to differ.
    """

    tuning_seconds: float
    fit_seconds: float
    megabytes: float = 0
    saved_megabytes: float = 0
    stack_seconds: float = 0
    scoring_seconds: float = 0
    data_megabytes: float = 0
    start_seconds: float = 2
    start_megabytes: float = 200
    kind: str = ""
    guessed: bool = False
    checkpoint_megabytes: float = 0
    on_gpu: "Cost | None" = None

    def among(self, runs: int) -> "Cost":
        """With its share of a stack of so many."""
        return replace(self, fit_seconds=self.fit_seconds + self.stack_seconds / runs, stack_seconds=0)


class Method(ABC):
    """A new method gives the five attributes that have no value here, and the four abstract functions.

    Subclass this or one of its families, add any of `abilities`, and add `@register`.
    """

    name: str
    """As `params.yaml` and `--method` spell it."""
    label: str
    """As tables and figures print it."""
    version: ClassVar[int]
    """Raise it when the same settings give another experiment, and not for a change in the last bits."""
    section: ClassVar[str]
    """The key in `params.yaml` under which its settings are written."""
    presets: ClassVar[type[Presets]]
    """The model of those settings."""
    deterministic: ClassVar[bool] = False

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def cost(self, settings: Settings, rows: int, shape: Shape) -> Cost: ...

    @abstractmethod
    def tune(self, fits: Sequence[Fit], work: Work) -> list[Tuning]:
        """Choose each fit's open settings on its training rows."""

    @abstractmethod
    def train(self, fits: Sequence[Fit], tunings: Sequence[Tuning], work: Work) -> Iterator[Trained]:
        """A model for each fit, in their order."""

    @abstractmethod
    def load(self, path: Path, settings: Settings | None = None) -> Predictor:
        """What its predictor saved. Only with a run's `settings` may the user's code be imported."""

    @classmethod
    def answers_to(cls, name: str) -> bool:
        return name == cls.name

    @classmethod
    def examples(cls) -> Sequence[str]:
        """Names to suggest after a typo. The contract test runs each."""
        return [cls.name]

    def refusal(self, key: str) -> str | None:
        """Why its own entry may not set this key of its section."""
        return None

    def resolve(self, given: Settings, swept_alpha: float | None = None) -> Resolved:
        """From what the user wrote in its section to just the settings that decide its result."""
        return Resolved(self.name, self.name, self.presets.of(given).values())

    def for_inputs(self, settings: Settings, *, images: bool) -> Settings:
        """Its settings for images or for rows. Raises an InputError if it cannot train on them."""
        return settings

    def search_space(self, settings: Settings) -> dict[str, list[Any] | str]:
        """The candidates for each key that it tunes, or words for those that follow the data."""
        return {}

    def shown_settings(self, settings: Settings) -> Settings:
        """Those that it reads, for a report's account of the setup."""
        return settings

    def may_give_probabilities(self, settings: Settings) -> bool:
        return False

    def shares_tuning(self, settings: Settings) -> bool:
        """Whether one call of `tune` and of `train` serves all the repeats of a cell."""
        return False

    def task_key(self, settings: Settings, seed: int) -> Hashable:
        """Runs of one section on one training set share a task if these are equal."""
        return self.name

    def import_libraries(self) -> None:
        """A thread pool can be limited only once its library is loaded."""
        import sklearn  # noqa: F401

    def measure(self, trained: Trained, fit: Fit, work: Work, scores: np.ndarray) -> Trained:
        """Add what a study records of a model beside its accuracy. `scores` are those of its test rows."""
        return trained

    def is_worth_saving(self, classifier: Predictor, most_bytes: int, *, has_tests: bool) -> bool:
        """Whether a study should write the model's file, to keep it if it is under `most_bytes`."""
        return True

    def describe(self, settings: Settings, chosen: Settings) -> str:
        choices = ", ".join(f"{key} = {value}" for key, value in chosen.items())
        return f"{self.name} with {choices}" if choices else self.name
