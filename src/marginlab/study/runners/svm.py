"""Train the linear SVM and the multi-hyperplane machines."""

import warnings
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from marginlab import svm
from marginlab.readers.dataset import Part
from marginlab.methods.nets.names import TUNED_GAMM
from marginlab.study.planning.plan import Run
from marginlab.study.runners.common import (
    Outcome,
    Work,
    decision_regions,
    repeats_of_one_problem,
    score,
    usable_folds,
)
from marginlab.study.runners.heads import tables

_ESTIMATORS = {
    "linear-svm": svm.PegasosClassifier,
    "mm": svm.MMClassifier,
    "amm": svm.AMMClassifier,
    "gamm": svm.GAMMClassifier,
}
# Fixed, so that the chosen λ does not depend on which repeats are trained.
_TUNING_SEED = 2**31 - 1


def train(runs: list[Run], work: Work) -> Iterator[tuple[Run, Outcome]]:
    for repeats in repeats_of_one_problem(runs):
        first = repeats[0]
        train_part, test_part = tables(first, work)
        _load_kernels(train_part)
        if first.method == TUNED_GAMM:
            yield from ((run, _tuned_gamm(run, train_part, test_part, work)) for run in repeats)
            continue
        start = work.clock()
        alpha = _choose_alpha(first, train_part, work)
        tuning_seconds = work.clock() - start
        for run, model, seconds in _fit(repeats, alpha, train_part, work):
            metrics = score(model, test_part) | {"planes": model.n_planes_}
            yield (
                run,
                Outcome(
                    metrics,
                    seconds,
                    tuning_seconds=tuning_seconds,
                    chosen={"alpha": alpha},
                    details=_bounds(model, train_part),
                    files=decision_regions(model, run, train_part),
                ),
            )


def _tuned_gamm(run: Run, train: Part, test: Part, work: Work) -> Outcome:
    """Each repeat searches for itself, as `marginlab fit` would, so that the ± covers the search too."""
    model = svm.TunedGAMMClassifier(
        n_models=run.settings.get("models"), n_jobs=work.threads, random_state=run.seed
    )
    start = work.clock()
    chosen, trials = model._search(train.X, train.y)
    searched = work.clock()
    model.set_params(fixed=chosen).fit(train.X, train.y)
    seconds = work.clock() - searched
    metrics = score(model, test) | {"planes": model.n_planes_}
    alone = [score(each, test)["error"] or 0.0 for each in model.estimators_]
    metrics["single_model_error"] = sum(alone) / len(alone)
    files = decision_regions(model, run, train)
    return Outcome(metrics, seconds, False, searched - start, chosen, details={"trials": trials}, files=files)


def _bounds(model: Any, train: Part) -> dict[str, Any]:
    bounds = asdict(svm.bounds(model, train.X, train.y))
    return {"bounds": {key: _finite(value) for key, value in bounds.items()}}


def _estimator(run: Run, **changes: Any) -> Any:
    settings = {key: value for key, value in run.settings.items() if key not in ("folds", "head_on")}
    return _ESTIMATORS[run.method](**settings | {"alpha": settings["alpha"][0]} | changes)


def _load_kernels(part: Part) -> None:
    """A tiny fit, so that compiling or loading the kernels is not counted as training time."""
    rows = np.unique(part.y, return_index=True)[1]
    with warnings.catch_warnings(action="ignore"):
        svm.GAMMClassifier(prune_every=2, random_state=0).fit(part.X[rows], part.y[rows])


def _choose_alpha(run: Run, part: Part, work: Work) -> float:
    candidates = run.settings["alpha"]
    if len(candidates) == 1:
        return candidates[0]
    estimator = _estimator(run, random_state=_TUNING_SEED, device=work.device)
    search = svm.select_alpha(
        estimator, part.X, part.y, alphas=candidates, cv=usable_folds(run, part.y), n_jobs=work.threads
    )
    return float(search.alpha)


def _fit(runs: list[Run], alpha: float, part: Part, work: Work) -> Iterator[tuple[Run, Any, float]]:
    device = work.device
    # A GPU trains the repeats side by side. The CPU takes them in turn, so that each has its own time.
    for batch in [runs] if device == "cuda" else [[run] for run in runs]:
        estimators = [_estimator(run, alpha=alpha, random_state=run.seed, device=device) for run in batch]
        start = work.clock()
        models = svm.fit_many(estimators, part.X, part.y, n_jobs=1)
        seconds = (work.clock() - start) / len(batch)
        for run, model in zip(batch, models, strict=True):
            yield run, model, seconds


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None
