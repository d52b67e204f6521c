"""GAMM that searches for all its own settings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from marginlab.datasets.catalogue import Shape
from marginlab.methods.abilities import Attackable
from marginlab.methods.base import Cost, Resolved
from marginlab.methods.machines.costs import machine_cost, scoring_seconds, training_seconds
from marginlab.methods.machines.machine import (
    FittedMachine,
    MachineMethod,
    best_alpha_by_judge,
    held_out_quarters,
    load_kernels,
)
from marginlab.methods.machines.settings import TunedSettings
from marginlab.methods.registry import register
from marginlab.methods.work import Fit, Settings, Trained, Tuning, Work, flat, percent

# The search as a number of fits, and the planes of a usual model.
_SEARCH_FITS, _PLANES = 50, 250
# Its search goes by errors. Another metric then chooses among these multiples of its λ.
_ALPHA_FACTORS = (1, 3, 0.3, 10, 0.1, 0.01)


@register
class TunedGamm(MachineMethod, Attackable):
    """Each repeat searches for itself, as `marginlab fit` would, so that the ± covers the search too."""

    name = "gamm-tuned"
    label = "Tuned GAMM"
    version = 1
    presets = TunedSettings

    def refusal(self, key: str) -> str | None:
        refusal = f"'{self.name}' chooses its own settings. To set {key}, use gamm."
        return None if key in self.presets.model_fields else refusal

    def resolve(self, given: Settings, swept_alpha: float | None = None) -> Resolved:
        used = self.presets.of(given).model_dump(exclude={"preset"}, exclude_defaults=True)
        return Resolved(self.name, self.name, used)

    def search_space(self, settings: Settings) -> dict[str, list[Any] | str]:
        keys = ("alpha", "scale", "clone_prob", "prune_strength", "average")
        return {key: "a search in steps" for key in keys if key not in settings.get("fixed", {})}

    def cost(self, settings: Settings, rows: int, shape: Shape) -> Cost:
        shape, models = replace(shape, streamed=False), settings.get("models", 5)
        fit = training_seconds(max(min(100 * rows, 1_000_000), 15 * rows, 50_000), _PLANES, shape)
        scoring = scoring_seconds(3 * models * shape.rows[1], _PLANES, shape)
        return machine_cost(_SEARCH_FITS * fit, models * fit, scoring, models * _PLANES, rows, shape)

    def tune(self, fits: Sequence[Fit], work: Work) -> list[Tuning]:
        (fit,) = fits
        load_kernels(work.train)
        start = work.clock()
        chosen, trials = _build(fit, {}, work).search(
            flat(work.train.X),
            work.train.y,
            groups=work.train.groups,
            progress=partial(work.progress, "fit"),
        )
        errors = [trial["error"] for trial in trials if chosen.items() <= trial.items()]
        score = 100 * (1 - errors[0]) if errors and not work.judge else None
        if work.judge and trials and "alpha" not in fit.settings.get("fixed", {}):
            from marginlab.svm import GAMMClassifier

            alphas = [float(f"{chosen['alpha'] * factor:.1g}") for factor in _ALPHA_FACTORS]
            machine, folds = (
                GAMMClassifier(**chosen, random_state=fit.seed),
                held_out_quarters(work.train, fit.seed),
            )
            if all(len(held) for _, held in folds):
                chosen["alpha"], score = best_alpha_by_judge(machine, alphas, folds, work)
        return [Tuning(chosen, work.clock() - start, {"trials": trials}, score)]

    def train(self, fits: Sequence[Fit], tunings: Sequence[Tuning], work: Work) -> Iterator[Trained]:
        start = work.clock()
        model = _build(fits[0], tunings[0].chosen, work).fit(
            flat(work.train.X), work.train.y, progress=partial(work.progress, "fit")
        )
        yield Trained(FittedMachine(model), work.clock() - start, {"planes": model.n_planes_})

    def measure(self, trained: Trained, fit: Fit, work: Work, scores: np.ndarray) -> Trained:
        assert isinstance(trained.classifier, FittedMachine) and work.test
        X, y = flat(work.test.X), work.test.y
        alone = [percent(each.predict(X) != y) for each in trained.classifier.estimator.estimators_]
        return replace(trained, metrics=trained.metrics | {"single_model_error": sum(alone) / len(alone)})


def _build(fit: Fit, chosen: Settings, work: Work) -> Any:
    from marginlab.svm import TunedGAMMClassifier

    weights = {"class_weight": "balanced"} if fit.settings.get("balanced") else {}
    return TunedGAMMClassifier(
        fixed=fit.settings.get("fixed", {}) | weights | chosen,
        n_models=fit.settings.get("models"),
        n_jobs=work.n_jobs,
        random_state=fit.seed,
    )
