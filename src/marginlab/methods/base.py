"""All that studies, `fit`, `plan` and the report may ask of a method."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from marginlab._errors import InputError
from marginlab.datasets.catalogue import Shape
from marginlab.methods.work import Classifier, Fit, Options, Settings, Trained, Tuning, Work
from marginlab.readers.dataset import Part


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

    `stack_seconds` are shared by the runs of a stack. `scoring_seconds` come after the fit's own clock stops.
    `megabytes` is its model in training, and `data_megabytes` the copies of the data that it makes. `start_`
    is for a process and its libraries. Finished runs correct the times of others of their `kind`, by default
    of their method. A cost that is `guessed` gets a probe, and never has a job refused.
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

    def among(self, runs: int) -> "Cost":
        """With its share of a stack of so many."""
        return replace(self, fit_seconds=self.fit_seconds + self.stack_seconds / runs, stack_seconds=0)


class Method(ABC):
    """Subclass this or one of its families, and add `@register`."""

    name: str
    """As `params.yaml` and `--method` spell it."""
    label: str
    """As tables and figures print it."""
    version: ClassVar[int] = 1
    """Raise it when the same settings give another experiment, and not for a change in the last bits."""
    section: ClassVar[str]
    """The key in `params.yaml` that holds its settings."""
    neutral: ClassVar[Mapping[str, Any]]
    """The frozen values that a run's id leaves out."""
    together: ClassVar[Literal["stack", "repeats", "alone"]] = "repeats"
    """What one call of `tune` or `train` takes: a whole job, the repeats of one cell, or one run."""
    streams: ClassVar[bool] = False
    """Whether it trains on `StoredRows`. For any other method they are read into memory."""
    takes_arguments: ClassVar[bool] = False
    """Whether its entry may have `args` and `tune`."""
    headline: ClassVar[Literal["accuracy", "error"]] = "error"
    has_features: ClassVar[bool] = False
    """Whether it learns features, on which heads can train and by which it can reject outliers."""
    deterministic: ClassVar[bool] = False
    follows_paper: ClassVar[bool] = False
    role: ClassVar[Literal["proposal", "predecessor", "yardstick"] | None] = None
    """Its part in the GAMM paper's claims."""
    builds_on: ClassVar[tuple[str, ...]] = ()
    """The methods over which the report measures its gain."""
    size_metric: ClassVar[str | None] = None
    """The metric that says how large a model is."""

    def __init__(self, name: str) -> None:
        self.name = name

    @classmethod
    def answers_to(cls, name: str) -> bool:
        return name == cls.name

    @classmethod
    def examples(cls) -> Sequence[str]:
        """Names to suggest after a typo. The contract test runs each."""
        return [cls.name]

    # Planning

    def refusal(self, key: str) -> str | None:
        """Why its own entry may not set this key of its section."""
        return None

    @abstractmethod
    def resolve(self, given: Settings, swept_alpha: float | None) -> Resolved:
        """From all the keys of its section to only those that decide its result."""

    def distinctive(self, settings: Settings) -> Settings:
        neutral = self.neutral
        return {key: value for key, value in settings.items() if key not in neutral or value != neutral[key]}

    def own_code(self, settings: Settings) -> list[str]:
        """The import paths that it calls, as `module:name`."""
        return []

    def check_data(self, settings: Settings, shape: Shape) -> None:  # noqa: B027
        """Raise an InputError if it cannot train on such data."""

    def job_key(self, settings: Settings, seed: int) -> Hashable:
        """Runs of one section on one training set share a job if these are equal."""
        return self.name

    @abstractmethod
    def cost(self, settings: Settings, rows: int, shape: Shape) -> Cost: ...

    # Training

    def import_libraries(self) -> None:
        """A thread pool can be limited only once its library is loaded."""
        import sklearn  # noqa: F401

    def check_own_code(self, fits: Sequence[Fit], work: Work) -> None:  # noqa: B027
        """Try the user's code for a moment, so that a fault in it shows before the long jobs."""

    @abstractmethod
    def tune(self, fits: Sequence[Fit], work: Work) -> list[Tuning]:
        """Choose each fit's open settings on its training rows."""

    @abstractmethod
    def train(self, fits: Sequence[Fit], tunings: Sequence[Tuning], work: Work) -> Iterator[Trained]:
        """A model for each fit, in their order."""

    def measure(self, trained: Trained, fit: Fit, work: Work, scores: np.ndarray) -> Trained:
        """Add what a study records of a model beside its accuracy. `scores` are those of its test rows."""
        return trained

    # `fit` and `predict`

    calibrated: ClassVar[bool] = False
    """Whether its scores are probabilities that it has calibrated itself."""
    classifier_file: ClassVar[str] = "classifier.npz"
    """What a model file calls the file that its classifier saves."""

    @abstractmethod
    def fit_settings(self, options: Options, part: Part) -> Settings:
        """Its defaults under `marginlab fit`, for the same `tune` and `train`."""

    def describe(self, settings: Settings, chosen: Settings) -> str:
        choices = ", ".join(f"{key} = {value}" for key, value in chosen.items())
        return f"{self.name} with {choices}" if choices else self.name

    def check_fit(self, fit: Fit, work: Work) -> None:
        """Refuse before training what would fail, or could not be saved."""
        if self.own_code(fit.settings):
            self.check_own_code([fit], work)

    def code_to_load(self, settings: Settings) -> dict[str, str]:
        """The settings that name code which `load` must import. `predict` has the user name it too."""
        return {}

    @abstractmethod
    def load(self, path: Path, settings: Settings | None = None) -> Classifier:
        """What its classifier saved. Only with a run's `settings` may the user's code be imported."""

    def _refuse_device(self, options: Options) -> None:
        if options.device != "cpu":
            raise InputError(f"--device is for nets. One {self.name} model trains on the CPU.")

    # The report

    def published_as(self, name: str) -> str:
        """The row of the papers' tables that a run of this name is set beside."""
        return name

    def departures(self, settings: Settings, source: str) -> list[str]:
        """Where these settings leave the paper's protocol for that data set."""
        return []


def changed_from(protocol: Settings, settings: Settings) -> list[str]:
    changed = [key for key, value in protocol.items() if settings.get(key, value) != value]
    return [f"{key}: {'from the data' if settings[key] is None else settings[key]}" for key in changed]
