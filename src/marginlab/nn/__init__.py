"""Margin-bound neural nets: the loss, stacked training, bounds and model files."""

from ._head import FeatureTap
from ._loss import MarginBoundLoss
from ._model import TrainedNetwork, load_network
from ._settings import Member, Recipe
from ._train import Result, train_stack

__all__ = [
    "FeatureTap",
    "MarginBoundLoss",
    "Member",
    "Recipe",
    "Result",
    "TrainedNetwork",
    "load_network",
    "train_stack",
]
