"""A perceptron with one hidden layer of 2.5 units for each feature."""

from typing import Any

from marginlab.methods.baselines.baseline import Baseline, Grid
from marginlab.methods.registry import register


@register
class OneLayerNet(Baseline):
    name = "one-layer-net"
    label = "One-layer net"
    version = 1
    trusted = ("sklearn.neural_network._stochastic_optimizers.AdamOptimizer",)
    step = "net__"

    def seconds(self, rows: int, values: int, classes: int) -> tuple[float, float]:
        return 0.05 + rows * (4.5e-4 + 1.2e-8 * values**2), 1e-6 + 1e-10 * values**2

    def estimator(self, X: Any, seed: int) -> Any:
        from sklearn.neural_network import MLPClassifier
        from sklearn.pipeline import Pipeline
        from sklearn.preprocessing import StandardScaler

        net = MLPClassifier((round(2.5 * X.shape[1]),), learning_rate_init=0.003, random_state=seed)
        return Pipeline([("scale", StandardScaler()), ("net", net)])

    def grid(self, X: Any) -> Grid:
        return {"net__alpha": [1e-3, 1e-2, 1e-1, 1.0]}
