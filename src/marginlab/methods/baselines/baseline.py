"""What the baselines share: a grid that is cross-validated on training rows, and a file without pickles."""

import math
import pickle
import tempfile
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from marginlab._errors import InputError
from marginlab.datasets.catalogue import Shape
from marginlab.methods.abilities import RunsOwnCode, Weighs
from marginlab.methods.base import Cost, Method, Resolved
from marginlab.methods.baselines.settings import AUTO_FOLDS, WithArguments
from marginlab.methods.schema import Presets, unknown
from marginlab.methods.work import Fit, Predictor, Settings, Trained, Tuning, Work

Grid = dict[str, list[Any]]

# A model's file is seldom smaller than its pickle by more than this factor.
_COMPRESSION = 4


class Baseline(Method, RunsOwnCode, Weighs):
    """A new baseline needs `name`, `label`, `estimator` and `grid`, and nothing else."""

    section = "baselines"
    version = 1
    presets: ClassVar[type[Presets]] = WithArguments
    trusted: ClassVar[tuple[str, ...]] = ()
    """The types in its model file beyond those that skops trusts."""
    sees_labels: ClassVar[bool] = False
    """Whether it trains on the user's own labels, and not on their indices."""

    step: ClassVar[str] = ""
    """If its estimator is a pipeline, the prefix that `args` and `tune` may leave out."""

    @abstractmethod
    def estimator(self, X: Any, seed: int) -> Any:
        """Unfitted, for these training rows."""

    def grid(self, X: Any) -> Grid:
        return {}

    def metrics(self, estimator: Any) -> dict[str, float | None]:
        """What a study records of the fitted estimator."""
        return {}

    def build(self, arguments: Settings, X: Any, seed: int, threads: int | None) -> Any:
        estimator = self.estimator(X, seed)
        known = estimator.get_params()
        given = {self._parameter(key): value for key, value in arguments.items()}
        for key in sorted(given.keys() - known.keys()):
            raise InputError(f"{self.name}: {unknown('argument', key, known)}")
        return estimator.set_params(**given)

    def candidates(self, settings: Settings, X: Any) -> Grid:
        """An entry's `tune` replaces the grid, and its `args` fix a part of it."""
        if settings.get("tune") is not None:
            return settings["tune"]
        fixed = set(map(self._parameter, settings.get("args", {})))
        return {key: values for key, values in self.grid(X).items() if key not in fixed}

    def takes_sparse(self, estimator: Any) -> bool:
        return False

    def libraries(self, estimator: Any) -> dict[str, str]:
        return {}

    def faults(self, settings: Settings) -> AbstractContextManager[None]:
        """A built-in can fail only by a user's arguments, and then the user needs no traceback."""
        from marginlab._user_code import blaming

        changed = settings.get("args") or settings.get("tune")
        return blaming(f"{self.name} failed with the given arguments") if changed else nullcontext()

    def resolve(self, given: Settings, swept_alpha: float | None = None) -> Resolved:
        settings = {key: value for key, value in self.presets.of(given).values().items() if value is not None}
        return Resolved(self.name, self.name, settings, max_rows=settings.pop("max_rows"))

    def search_space(self, settings: Settings) -> dict[str, list[Any] | str]:
        first, second = (self.candidates(settings, size * np.eye(2)) for size in (1, 3))
        return {
            key: values if values == second[key] else f"{len(values)} values that follow the data's spread"
            for key, values in first.items()
            if len(values) > 1
        }

    def may_give_probabilities(self, settings: Settings) -> bool:
        return True

    def shares_tuning(self, settings: Settings) -> bool:
        return True

    def seconds(self, rows: int, values: int, classes: int) -> tuple[float, float] | None:
        """Of one fit, and of scoring one row. Without them, `marginlab plan` measures a small fit."""
        return None

    def cost(self, settings: Settings, rows: int, shape: Shape) -> Cost:
        known = self.seconds(rows, shape.features, shape.classes) is not None

        def seconds(rows: int) -> tuple[float, float]:
            guess = 0.02 + 1e-5 * rows * (shape.nonzeros or shape.features) ** 0.5, 1e-5
            return self.seconds(rows, shape.features, shape.classes) or guess

        folds = AUTO_FOLDS if settings["folds"] == "auto" else settings["folds"]
        sample = min(rows, settings["tuning_rows"])
        # A grid's values may depend on the rows, but their number does not.
        count = math.prod(map(len, self.candidates(settings, np.eye(2)).values()))
        (trial, held_out), (fit, scoring) = seconds(sample - sample // folds), seconds(rows)
        return Cost(
            count * (folds * trial + sample * held_out) if count > 1 else 0,
            fit,
            scoring_seconds=2 * scoring * shape.rows[1],
            # An estimator's own memory, which is mostly a cache or trees, seldom passes this.
            megabytes=min(1_000, rows / 20),
            data_megabytes=4 * rows * shape.features / 1e6,
            guessed=not known,
        )

    def own_code(self, settings: Settings) -> list[str]:
        return []

    def try_out(self, fits: Sequence[Fit], work: Work, *, saving: bool = False) -> None:
        from marginlab.methods.baselines import _estimators

        classifier = _estimators.try_out(self, fits[0].settings, work).classifier
        if saving and classifier:
            with tempfile.TemporaryDirectory(prefix="marginlab-") as scratch:
                classifier.save(file := Path(scratch, "classifier"))
                self.load(file)

    def tune(self, fits: Sequence[Fit], work: Work) -> list[Tuning]:
        from marginlab.methods.baselines import _estimators

        return [_estimators.tune(self, fits[0].settings, work)] * len(fits)

    def train(self, fits: Sequence[Fit], tunings: Sequence[Tuning], work: Work) -> Iterator[Trained]:
        from marginlab.methods.baselines import _estimators

        return _estimators.train(self, fits, tunings[0].chosen, work)

    def load(self, path: Path, settings: Settings | None = None) -> Predictor:
        from marginlab.methods.baselines._fitted import FittedBaseline

        return FittedBaseline.load(path, self.trusted)

    def is_worth_saving(self, classifier: Predictor, most_bytes: int, *, has_tests: bool) -> bool:
        """skops takes seconds to import, and longer to write a forest. A pickle's length tells the size."""
        estimator = getattr(classifier, "estimator", None)
        with suppress(pickle.PicklingError, AttributeError, TypeError):
            return has_tests and len(pickle.dumps(estimator)) < _COMPRESSION * most_bytes
        return False

    def _parameter(self, key: str) -> str:
        return key if "__" in key else self.step + key
