"""A support vector machine with a Gaussian kernel."""

from typing import Any

import numpy as np

from marginlab.methods.baselines.baseline import Baseline, Grid
from marginlab.methods.registry import register


@register
class RbfSvm(Baseline):
    name = "rbf-svm"
    label = "RBF-SVM"
    version = 1
    deterministic = True

    def seconds(self, rows: int, values: int, classes: int) -> tuple[float, float]:
        support_vectors = min(rows, 3 * rows**0.75)
        per_row = support_vectors * (6e-8 + 1e-9 * values)
        return 0.004 + rows * per_row, per_row / 2

    def estimator(self, X: Any, seed: int) -> Any:
        from sklearn.svm import SVC

        return SVC(cache_size=1_000)

    def grid(self, X: Any) -> Grid:
        # The usual width, 1 / (mean squared distance from the centre), and its neighbours.
        usual = 1 / max(float(X.var(axis=0, dtype=np.float64).sum()), 1e-12)
        gammas = [float(f"{usual * factor:.2g}") for factor in (1 / 16, 1 / 4, 1, 4)]
        return {"C": [1, 10, 100, 1_000], "gamma": gammas}

    def metrics(self, estimator: Any) -> dict[str, float | None]:
        return {"support_vectors": int(estimator.n_support_.sum())}
