"""Breiman's random forest."""

from typing import Any

from marginlab.methods.baselines.baseline import Baseline, Grid
from marginlab.methods.registry import register


@register
class RandomForest(Baseline):
    name = "random-forest"
    label = "Random forest"
    version = 1
    trusted = ("sklearn.tree._tree.Tree",)

    def seconds(self, rows: int, values: int, classes: int) -> tuple[float, float]:
        return 0.15 + 3e-5 * rows**1.1 * values**0.5, 1.5e-5

    def estimator(self, X: Any, seed: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(random_state=seed)

    def grid(self, X: Any) -> Grid:
        return {"max_features": ["sqrt", 0.4], "min_samples_leaf": [1, 5]}
