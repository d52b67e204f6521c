"""Margin-bound nets as a scikit-learn classifier."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from marginlab._errors import InputError

from ._bounds import METRICS as BOUNDS
from ._settings import Member, Recipe
from ._train import train_stack
from .catalogue import default_decay_every, default_epochs, default_network

_DENSE_VALUES_AT_ONCE = 2**24


class MarginNetClassifier(ClassifierMixin, BaseEstimator):
    """A neural net trained with the margin-bound loss, mean L + alpha·‖w‖² + beta·Σ‖z‖².

    X holds rows of numbers, dense or sparse, or uint8 images (n, C, H, W). The net standardises its own
    inputs. `Recipe` and `Member` describe most arguments in full.

    Args:
        network: "mlp", "lenet", "vgg19", "timm" or "package.module:factory". None is "lenet" for images, and
            "mlp" for rows.
        network_args: Such as ``{"hidden": [50]}`` for "mlp".
        loss: "ce", "mh" or "package.module:function". Only "ce" gives `predict_proba`.
        alpha: Factor of the last layer's ‖w‖².
        beta: Factor of the batch's sum of ‖z‖². None is `alpha`.
        epochs: None is as many as show the net 100,000 rows, but from 10 to 200.
        schedule: "cosine", or "steps", which cuts the learning rate to a tenth for the last quarter.
        balanced: Each epoch draws equally many rows from every class.
        validation_share: This share of the rows is held out, and scored after every epoch in `curves_`.
        random_state: Decides the initial weights, order, augmentation and dropout.

    Attributes:
        classes_: The labels, in the order of the scores' columns.
        network_: The `TrainedNetwork`, whose `features` gives z and whose `save` writes a file.
        curves_: The loss after each epoch, and any validation scores.
        bounds_: The generalisation bounds, as means over the classes.
    """

    def __init__(
        self,
        network: str | None = None,
        *,
        network_args: Mapping[str, Any] | None = None,
        loss: str = "ce",
        loss_args: Mapping[str, Any] | None = None,
        alpha: float = 1e-3,
        beta: float | None = None,
        penalty: str | None = None,
        penalty_args: Mapping[str, Any] | None = None,
        dropout: float = 0.0,
        label_smoothing: float = 0.0,
        augment: bool = False,
        augmentation: str = "affine",
        image_size: int | None = None,
        epochs: int | None = None,
        batch_size: int = 32,
        optimizer: str = "adamw",
        learning_rate: float = 1e-3,
        momentum: float = 0.9,
        weight_decay: float = 0.1,
        schedule: str = "steps",
        balanced: bool = False,
        validation_share: float = 0.0,
        precision: str = "full",
        device: str = "cpu",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.network = network
        self.network_args = network_args
        self.loss = loss
        self.loss_args = loss_args
        self.alpha = alpha
        self.beta = beta
        self.penalty = penalty
        self.penalty_args = penalty_args
        self.dropout = dropout
        self.label_smoothing = label_smoothing
        self.augment = augment
        self.augmentation = augmentation
        self.image_size = image_size
        self.epochs = epochs
        self.batch_size = batch_size
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.schedule = schedule
        self.balanced = balanced
        self.validation_share = validation_share
        self.precision = precision
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Train a new net. Raises ValueError if it diverges."""
        X, y = validate_data(self, X, y, accept_sparse="csr", allow_nd=True)
        check_classification_targets(y)
        classes, indices = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError("y holds only one class, and a classifier needs at least two")
        X = _dense(X)
        # train_stack wants test rows. Their score is not used.
        arrays = X, indices, X[:1], indices[:1]
        (result,) = train_stack(self._recipe(X), [self._member()], *arrays, device=self.device)
        if result.diverged:
            raise InputError("the net diverged: lower learning_rate, or the penalties' factors")
        self.classes_, self.network_ = classes, result.model
        self.curves_ = {name: values for name, values in result.curves.items() if name != "accuracy"}
        self.bounds_ = {name: result.metrics[name] for name in BOUNDS if name in result.metrics}
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """(n, classes) scores. For two classes, (n,): the second class's lead over the first."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The best-scoring label for each input."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    @available_if(lambda self: self.loss == "ce")
    def predict_proba(self, X: Any) -> np.ndarray:
        """The softmax of the scores. The penalties make it cautious; CalibratedClassifierCV corrects that."""
        return softmax(self._scores(X), axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "network_")
        X = validate_data(self, X, accept_sparse="csr", allow_nd=True, reset=False)
        step = 1 + _DENSE_VALUES_AT_ONCE // math.prod(X.shape[1:])
        parts = [self.network_.scores(_dense(X[at : at + step])) for at in range(0, X.shape[0], step)]
        scores = np.concatenate(parts)
        if not np.isfinite(scores).all():
            raise InputError("the scores are not finite: the inputs are far larger than those trained on")
        return scores

    def _recipe(self, X: np.ndarray) -> Recipe:
        recipe = Recipe(
            self.network or default_network(images=X.ndim == 4),
            self.network_args or {},
            epochs=default_epochs(len(X)) if self.epochs is None else self.epochs,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            precision=self.precision,
            schedule=self.schedule,
            optimizer=self.optimizer,
            momentum=self.momentum,
            augmentation=self.augmentation,
            image_size=self.image_size,
            validation_share=self.validation_share,
        )
        return replace(recipe, decay_every=default_decay_every(recipe.epochs))

    def _member(self) -> Member:
        seed = self.random_state
        return Member(
            int(seed) if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1),
            self.loss,
            self.alpha,
            self.alpha if self.beta is None else self.beta,
            self.dropout,
            self.augment,
            label_smoothing=self.label_smoothing,
            loss_args=self.loss_args or {},
            penalty=self.penalty,
            penalty_args=self.penalty_args or {},
            balanced=self.balanced,
        )


def _dense(X: Any) -> np.ndarray:
    return X.astype(np.float32).toarray() if sparse.issparse(X) else X
