"""Newton steps on the logistic loss, each a weighted least-squares tree: LogitBoost with shrinkage."""

from typing import Any

from marginlab.methods.baselines.baseline import Baseline, Grid
from marginlab.methods.registry import register


@register
class LogitBoost(Baseline):
    name = "logitboost"
    label = "LogitBoost"
    version = 1
    trusted = ("sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",)

    def seconds(self, rows: int, values: int, classes: int) -> tuple[float, float]:
        trees = 300 * (1 if classes == 2 else classes)
        # Even a small tree searches up to 255 bins of every feature.
        tree = 2.5e-4 + 2.5e-5 * values * min(1, rows / 500) + rows * (7e-8 + 4e-9 * values)
        return trees * tree, trees * 5e-8

    def estimator(self, X: Any, seed: int) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier

        return HistGradientBoostingClassifier(
            max_iter=300, l2_regularization=0.0, early_stopping=False, random_state=seed
        )

    def grid(self, X: Any) -> Grid:
        return {"max_leaf_nodes": [2, 8, 32], "learning_rate": [0.1, 0.3]}
