"""Kohonen's learning vector quantisation."""

from typing import Any

from marginlab.methods.baselines.baseline import Baseline, Grid
from marginlab.methods.registry import register


@register
class Lvq(Baseline):
    name = "lvq"
    label = "LVQ2.1"
    version = 1
    # Model files hold this path, so the class must stay importable there.
    trusted = ("marginlab.methods.baselines._lvq.LVQ21",)

    def seconds(self, rows: int, values: int, classes: int) -> tuple[float, float]:
        return 0.005 + rows * (8e-6 + 3e-7 * values * classes), 1e-6 + 4e-9 * values * classes

    def estimator(self, X: Any, seed: int) -> Any:
        from marginlab.methods.baselines._lvq import LVQ21

        return LVQ21(random_state=seed)

    def grid(self, X: Any) -> Grid:
        return {"prototypes": [5, 25, 100], "learning_rate": [0.003, 0.03]}
