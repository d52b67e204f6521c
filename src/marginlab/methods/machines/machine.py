"""What the machines share: their model file, and the paper's way to choose λ and train."""

import math
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from marginlab.datasets.catalogue import Shape
from marginlab.datasets.dataset import Part
from marginlab.methods.abilities import Attackable, Streams
from marginlab.methods.base import Cost, Method, Resolved
from marginlab.methods.estimator import FittedEstimator
from marginlab.methods.machines.costs import (
    duplicated_planes,
    machine_cost,
    scoring_seconds,
    training_seconds,
)
from marginlab.methods.selection import best_candidate, mean_scores
from marginlab.methods.work import TUNING_SEED, Fit, Gradient, Settings, Trained, Tuning, Work, flat
from marginlab.readers.libsvm.stored_rows import StoredRows
from marginlab.splits.folds import grouped_folds, stratified_folds, usable_folds
from marginlab.splits.holdout import stratified_split

_UNTUNED_ALPHA = 1e-2
_VALIDATION_SHARE, _VALIDATION_ROWS_WANTED, _MOST_SPLITS = 0.25, 2_000, 5


class FittedMachine(FittedEstimator):
    def save(self, path: Path) -> None:
        self.estimator.save(path)

    def differentiate(self, inputs: np.ndarray) -> tuple[np.ndarray, Gradient]:
        """A class's score has the slope of its best plane. Tuned GAMM's is the mean over its machines."""
        rows = inputs.reshape(len(inputs), -1)

        def gradient(weights: np.ndarray) -> np.ndarray:
            total = np.zeros(rows.shape)
            for coef, intercept, labels in self._planes:
                values, by_plane = rows @ coef.T + intercept, np.zeros((len(rows), len(coef)))
                for label, weight in zip(self.classes, weights.T, strict=True):
                    if len(own := np.flatnonzero(labels == label)):
                        by_plane[np.arange(len(rows)), own[values[:, own].argmax(axis=1)]] = weight
                total += by_plane @ coef
            return (total / len(self._planes)).astype(np.float32).reshape(inputs.shape)

        return self.scores(rows), gradient

    @cached_property
    def _planes(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        machines = getattr(self.estimator, "estimators_", [self.estimator])
        return [(each.coef_, each.intercept_, each.plane_labels_) for each in machines]


class MachineMethod(Method):
    """Any method made of `marginlab.svm`'s estimators."""

    section = "svm"

    def load(self, path: Path, settings: Settings | None = None) -> FittedMachine:
        from marginlab import svm

        return FittedMachine(svm.load_model(path))

    def describe(self, settings: Settings, chosen: Settings) -> str:
        return f"{self.name} with lambda = {chosen['alpha']:g}" if "alpha" in chosen else self.name


class PaperMachine(MachineMethod, Streams, Attackable):
    """One estimator, with λ chosen on held-out training rows."""

    estimator: ClassVar[str]
    """The class's name in `marginlab.svm`."""
    usual_planes: ClassVar[int]
    """In a class and without duplication, to estimate its time."""

    def resolve(self, given: Settings, swept_alpha: float | None = None) -> Resolved:
        used = self.presets.of(given).values()
        used["alpha"] = [swept_alpha] if swept_alpha else sorted(used["alpha"], reverse=True)
        if len(used["alpha"]) == 1:
            del used["folds"]
        if used.get("assignment") == "online":
            del used["reassign_every"]
        return Resolved(self.name, self.name, used, wants_gpu=given.get("device") == "cuda")

    def search_space(self, settings: Settings) -> dict[str, list[Any] | str]:
        return {"alpha": settings["alpha"]} if len(settings["alpha"]) > 1 else {}

    def shares_tuning(self, settings: Settings) -> bool:
        """The quarters that `auto` holds out follow each run's seed."""
        return settings.get("folds") != "auto"

    def task_key(self, settings: Settings, seed: int) -> Hashable:
        """A fit takes a fraction of a second, so all these machines share a task."""
        return None

    def cost(self, settings: Settings, rows: int, shape: Shape) -> Cost:
        epochs = max(15, 50_000 // rows) if settings["epochs"] == "auto" else settings["epochs"]

        def planes(rows: int) -> float:
            copies = duplicated_planes(epochs * rows) if settings.get("clone_prob") else 0
            return (
                min(self.usual_planes + copies / shape.classes, settings.get("max_planes", 1)) * shape.classes
            )

        def seconds(rows: int) -> float:
            return training_seconds(epochs * rows, planes(rows), shape)

        folds, scoring = settings.get("folds", 0), partial(scoring_seconds, planes=planes(rows), shape=shape)
        folds = _quarters(rows) + 1 if folds == "auto" else folds
        candidate = folds * seconds(rows - rows // folds) + scoring(rows) if folds else 0
        # The test rows are scored twice, and the bounds take two passes over the training rows.
        scored = 2 * (rows + shape.rows[1])
        return machine_cost(
            len(settings["alpha"]) * candidate,
            seconds(rows),
            scoring(scored),
            planes(rows),
            rows,
            shape,
            streams=True,
        )

    def tune(self, fits: Sequence[Fit], work: Work) -> list[Tuning]:
        load_kernels(work.train)
        start = work.clock()
        alpha, score = self._choose_alpha(fits[0], work)
        return [Tuning({"alpha": alpha}, work.clock() - start, score=score)] * len(fits)

    def train(self, fits: Sequence[Fit], tunings: Sequence[Tuning], work: Work) -> Iterator[Trained]:
        from marginlab import svm

        X, y = flat(work.train.X), work.train.y
        estimators = [
            self._build(fit.settings | tuning.chosen, fit.seed, len(y), work)
            for fit, tuning in zip(fits, tunings, strict=True)
        ]
        # A GPU trains the repeats side by side. The CPU takes them in turn, so that each has its own time.
        for batch in [[each] for each in estimators] if work.device == "cpu" else [estimators]:
            start = work.clock()
            models = svm.fit_many(batch, X, y, n_jobs=1, progress=partial(work.progress, "fit"))
            seconds = (work.clock() - start) / len(batch)
            yield from (
                Trained(FittedMachine(model), seconds, {"planes": model.n_planes_}) for model in models
            )

    def measure(self, trained: Trained, fit: Fit, work: Work, scores: np.ndarray) -> Trained:
        from marginlab import svm

        assert isinstance(trained.classifier, FittedMachine)
        bounds = asdict(svm.bounds(trained.classifier.estimator, flat(work.train.X), work.train.y))
        return replace(trained, details={"bounds": {key: finite(value) for key, value in bounds.items()}})

    def _choose_alpha(self, fit: Fit, work: Work) -> tuple[float, float | None]:
        from marginlab import svm

        candidates, y = fit.settings["alpha"], work.train.y
        if len(candidates) == 1:
            return candidates[0], None
        if fit.settings["folds"] != "auto":
            cv: Any = usable_folds(self.name, fit.settings["folds"], y)
            if work.train.groups is not None:
                cv = grouped_folds(y, work.train.groups, cv, TUNING_SEED)
            seed, rows = TUNING_SEED, len(y)
        else:
            cv = held_out_quarters(work.train, fit.seed)
            seed, rows = fit.seed, len(cv[0][0])
            if not all(len(held) for _, held in cv):
                return _UNTUNED_ALPHA, None
        estimator = self._build(fit.settings | {"alpha": candidates[0]}, seed, rows, work)
        if work.judge:
            folds = cv if isinstance(cv, list) else stratified_folds(y, cv, seed)
            return best_alpha_by_judge(estimator, candidates, folds, work)
        search = partial(svm.select_alpha, estimator, flat(work.train.X), y, cv=cv, n_jobs=work.n_jobs)
        if isinstance(work.train.X, StoredRows):
            return _best_in_turn(search, candidates, work)
        found = search(alphas=candidates, progress=partial(work.progress, "fit"))
        return float(found.alpha), 100 * (1 - found.errors[found.alpha])

    def _build(self, settings: Settings, seed: int, rows: int, work: Work) -> Any:
        from marginlab import svm
        from marginlab.svm.support import enough_epochs, spaced_prunings

        arguments = {
            key: settings[key] for key in self.presets.model_fields if key in settings and key != "folds"
        }
        if arguments["epochs"] == "auto":
            arguments["epochs"] = enough_epochs(len(work.train.y))
        # Pixels share one scale. Standardising would blow up those that are nearly always black.
        if arguments["scale"] == "auto" and work.train.X.ndim != 2:
            arguments["scale"] = False
        if arguments.get("prune_every") == "auto":
            arguments["prune_every"] = spaced_prunings(arguments["epochs"] * rows)
        weights = "balanced" if settings.get("balanced") else None
        kind = getattr(svm, self.estimator)
        return kind(**arguments, class_weight=weights, random_state=seed, device=work.device)


def load_kernels(part: Part) -> None:
    """A tiny fit, so that compiling or loading the kernels is not counted as training time."""
    from marginlab import svm

    rows = np.unique(part.y, return_index=True)[1]
    with warnings.catch_warnings(action="ignore"):
        svm.GAMMClassifier(prune_every=2, random_state=0).fit(flat(part.X[rows]), part.y[rows])


def _best_in_turn(search: Callable[..., Any], candidates: list[float], work: Work) -> tuple[float, float]:
    """One candidate at a time, so that a killed job keeps those that it finished. The choice is the same."""

    def error_of(place: int, alpha: float) -> float:
        def report(done: int, folds: int) -> None:
            work.progress("fit", place * folds + done, len(candidates) * folds)

        return work.keep(f"alpha {alpha}", lambda: search(alphas=[alpha], progress=report).errors[alpha])

    error, negated = min((error_of(place, alpha), -alpha) for place, alpha in enumerate(candidates))
    return float(-negated), 100 * (1 - error)


def best_alpha_by_judge(
    estimator: Any, candidates: list[float], folds: list[tuple[np.ndarray, np.ndarray]], work: Work
) -> tuple[float, float | None]:
    """And its score. The first wins a tie."""
    from sklearn.base import clone

    assert work.judge
    scores = np.zeros((len(candidates), len(folds)))
    for number, (kept, held) in enumerate(folds, 1):
        train, test = work.train.take(kept), work.train.take(held)
        for place, alpha in enumerate(candidates):
            with warnings.catch_warnings(action="ignore"):  # of candidates that are too weak to win
                model = clone(estimator).set_params(alpha=alpha).fit(flat(train.X), train.y)
            scores[place, number - 1] = work.judge(FittedMachine(model), test)
        work.progress("fold", number, len(folds))
    best = best_candidate(means := mean_scores(scores))
    return candidates[best], means[best]


def _quarters(rows: int) -> int:
    return min(_MOST_SPLITS, math.ceil(_VALIDATION_ROWS_WANTED / (_VALIDATION_SHARE * rows)))


def held_out_quarters(part: Part, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    count = _quarters(len(part.y))
    return [
        stratified_split(part.y, _VALIDATION_SHARE, seed + number, part.groups) for number in range(count)
    ]


def finite(value: float | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None
