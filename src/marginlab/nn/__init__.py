"""Margin-bound neural nets: the loss, stacked training, bounds, model files and a scikit-learn estimator."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._adversarial import adversarial_step
    from ._estimator import MarginNetClassifier
    from ._head import FeatureTap
    from ._loss import MarginBoundLoss
    from ._model import TrainedNetwork, load_network
    from ._settings import Member, Recipe
    from ._train import train_stack
    from ._training import Result
    from ._trial import check_stack
    from ._validation import ValidationMetric

__all__ = [
    "FeatureTap",
    "MarginBoundLoss",
    "MarginNetClassifier",
    "Member",
    "Recipe",
    "Result",
    "TrainedNetwork",
    "ValidationMetric",
    "adversarial_step",
    "check_stack",
    "load_network",
    "train_stack",
]

# Each name is imported on first use, so that planning a study can read `catalogue` without torch.
_MODULES = {
    "FeatureTap": "_head",
    "MarginBoundLoss": "_loss",
    "MarginNetClassifier": "_estimator",
    "Member": "_settings",
    "Recipe": "_settings",
    "Result": "_training",
    "TrainedNetwork": "_model",
    "ValidationMetric": "_validation",
    "adversarial_step": "_adversarial",
    "check_stack": "_trial",
    "load_network": "_model",
    "train_stack": "_train",
}

if not TYPE_CHECKING:  # a type checker would accept any name

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
