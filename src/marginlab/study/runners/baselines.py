"""The GAMM paper's rivals, each tuned by cross-validation on training rows."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from marginlab.datasets.splits import training_rows
from marginlab.readers.dataset import Part
from marginlab.study.planning.plan import Run
from marginlab.study.runners.common import (
    Outcome,
    Work,
    decision_regions,
    dense,
    repeats_of_one_problem,
    score,
    usable_folds,
)
from marginlab.study.runners.heads import tables
from marginlab.methods.baselines._lvq import LVQ21

Candidates = tuple[Any, dict[str, list[Any]]]

_TUNING_SEED = 2**31 - 1


def _rbf_svm(X: np.ndarray, seed: int) -> Candidates:
    # The usual width, 1 / (mean squared distance from the centre), and its neighbours.
    usual = 1 / max(float(X.var(axis=0, dtype=np.float64).sum()), 1e-12)
    gammas = [float(f"{usual * factor:.2g}") for factor in (1 / 16, 1 / 4, 1, 4)]
    return SVC(cache_size=1_000), {"C": [1, 10, 100, 1_000], "gamma": gammas}


def _one_layer_net(X: np.ndarray, seed: int) -> Candidates:
    net = MLPClassifier((round(2.5 * X.shape[1]),), learning_rate_init=0.003, random_state=seed)
    return Pipeline([("scale", StandardScaler()), ("net", net)]), {"net__alpha": [1e-3, 1e-2, 1e-1, 1.0]}


def logitboost(**changes: Any) -> HistGradientBoostingClassifier:
    """Newton steps on the logistic loss, each a weighted least-squares tree: LogitBoost with shrinkage."""
    settings = {"max_iter": 300, "l2_regularization": 0.0, "early_stopping": False}
    return HistGradientBoostingClassifier(**settings | changes)


def _logitboost(X: np.ndarray, seed: int) -> Candidates:
    return logitboost(random_state=seed), {"max_leaf_nodes": [2, 8, 32], "learning_rate": [0.1, 0.3]}


def _random_forest(X: np.ndarray, seed: int) -> Candidates:
    return RandomForestClassifier(random_state=seed), {
        "max_features": ["sqrt", 0.4],
        "min_samples_leaf": [1, 5],
    }


def _lvq(X: np.ndarray, seed: int) -> Candidates:
    return LVQ21(random_state=seed), {"prototypes": [5, 25, 100], "learning_rate": [0.003, 0.03]}


_BASELINES: dict[str, Callable[[np.ndarray, int], Candidates]] = {
    "rbf-svm": _rbf_svm,
    "one-layer-net": _one_layer_net,
    "logitboost": _logitboost,
    "random-forest": _random_forest,
    "lvq": _lvq,
}


def train(runs: list[Run], work: Work) -> Iterator[tuple[Run, Outcome]]:
    # The net's epoch limit is part of its definition here.
    warnings.filterwarnings("ignore", category=ConvergenceWarning)
    for repeats in repeats_of_one_problem(runs):
        train_part, test_part = _inputs(repeats[0], work)
        start = work.clock()
        chosen = _tune(repeats[0], train_part, work.threads)
        tuning_seconds = work.clock() - start
        for run in repeats:
            model = _BASELINES[run.method](train_part.X, run.seed)[0].set_params(**chosen)
            start = work.clock()
            model.fit(train_part.X, train_part.y)
            seconds = work.clock() - start
            metrics = score(model, test_part)
            if isinstance(model, SVC):
                metrics["support_vectors"] = int(model.n_support_.sum())
            files = decision_regions(model, run, train_part)
            yield run, Outcome(metrics, seconds, tuning_seconds=tuning_seconds, chosen=chosen, files=files)


def _tune(run: Run, part: Part, threads: int) -> dict[str, Any]:
    count = min(len(part.y), run.settings["tuning_rows"])
    sample = part.take(training_rows(part.y, kind="stratified", count=count, seed=_TUNING_SEED))
    estimator, grid = _BASELINES[run.method](part.X, _TUNING_SEED)
    folds = StratifiedKFold(usable_folds(run, sample.y), shuffle=True, random_state=_TUNING_SEED)
    search = GridSearchCV(estimator, grid, cv=folds, refit=False, n_jobs=threads, error_score="raise")
    # Threads, so that the job's limit on cores and its clock cover the search.
    with parallel_config(backend="threading"), threadpool_limits(1):
        return search.fit(sample.X, sample.y).best_params_


def _inputs(run: Run, work: Work) -> list[Part]:
    parts = [Part(dense(part.X), part.y) for part in tables(run, work)]
    if not run.settings["scale"]:
        return parts
    scaler = StandardScaler().fit(parts[0].X)
    return [Part(scaler.transform(part.X), part.y) for part in parts]
