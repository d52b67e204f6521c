"""Breiman's random forest."""

from typing import Any

from marginlab.methods.baselines.baseline import Baseline, Grid
from marginlab.methods.registry import register


@register
class RandomForest(Baseline):
    name = "random-forest"
    label = "Random forest"
    version = 1
    follows_paper = True
    seconds = (20, 8)
    trusted = ("sklearn.tree._tree.Tree",)

    def estimator(self, X: Any, seed: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(random_state=seed)

    def grid(self, X: Any) -> Grid:
        return {"max_features": ["sqrt", 0.4], "min_samples_leaf": [1, 5]}
