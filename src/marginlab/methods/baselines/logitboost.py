"""Newton steps on the logistic loss, each a weighted least-squares tree: LogitBoost with shrinkage."""

from typing import Any

from marginlab.methods.baselines.baseline import Baseline, Grid
from marginlab.methods.registry import register


@register
class LogitBoost(Baseline):
    name = "logitboost"
    label = "LogitBoost"
    version = 1
    follows_paper = True
    seconds = (15, 2)
    trusted = ("sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",)

    def estimator(self, X: Any, seed: int) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier

        return HistGradientBoostingClassifier(
            max_iter=300, l2_regularization=0.0, early_stopping=False, random_state=seed
        )

    def grid(self, X: Any) -> Grid:
        return {"max_leaf_nodes": [2, 8, 32], "learning_rate": [0.1, 0.3]}
