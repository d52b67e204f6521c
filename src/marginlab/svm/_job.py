"""One fit, checked and ready for either back end."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from marginlab.readers.libsvm.stored_rows import in_memory
from marginlab.svm._columns import Columns, columns_to_keep, narrowed
from marginlab.svm._layout import Examples, Floats
from marginlab.svm._model import Coding, PlaneModel
from marginlab.svm._rows import Matrix, Scaling, is_dense, slices
from marginlab.svm._settings import MachineSettings


@dataclass(frozen=True)
class Job:
    settings: MachineSettings
    seed: int
    coding: Coding
    X: Matrix  # only the columns that the coding covers
    index: NDArray[np.intp] | None  # the rows of X to train on, or all
    examples: Examples

    def take(self, positions: Any = slice(None)) -> Matrix:
        """Training rows by their position among the examples."""
        if self.index is not None:
            return self.X[self.index[positions]]
        return self.X if isinstance(positions, slice) and positions == slice(None) else self.X[positions]

    def start(self) -> PlaneModel:
        """The planes before the first step: zeros, except that MM's begin as distinct rows of their class."""
        coding, per_class = self.coding, 1 if self.settings.grows else self.settings.max_planes
        v = np.zeros((coding.width + 1, len(coding.classes) * per_class), np.float32)
        if per_class > 1:
            random = np.random.RandomState(self.seed % 2**32)
            for c in np.unique(self.examples.target).tolist():
                rows = self.take(random.permutation(np.flatnonzero(self.examples.target == c))[:per_class])
                slots = slice(c * per_class, c * per_class + rows.shape[0])
                v[:-1, slots] = coding.scaling.dense_rows(in_memory(rows)).T
                v[-1, slots] = coding.bias
        counts = np.full(len(coding.classes), per_class)
        return PlaneModel.of(coding, v, counts, 1 / self.settings.alpha, 0, self.settings.clone_prob)

    def warn_if_constant(self, model: PlaneModel) -> None:
        # A small sample nearly always settles it, and costs far less than an epoch.
        sample = slice(None, None, max(1, len(self.examples.target) // 64))
        warn_of_constant(model, map(self.take, (sample, slice(None))))


def draw_seed(random: np.random.RandomState) -> int:
    return int(random.randint(2**63 - 1, dtype=np.int64))


def warn_of_constant(model: PlaneModel, parts: Iterable[Matrix]) -> None:
    """Warn if the model gives every row of every part the same class."""
    predicted: set[Any] = set()
    for X in parts:
        predicted.update(model.predict(X).tolist())
        if len(predicted) > 1:
            return
    from sklearn.exceptions import ConvergenceWarning

    warnings.warn(
        f"The model predicts class {predicted.pop()!r} for every training row. "
        "Try a smaller alpha, a larger max_planes, scale=True or class_weight='balanced'.",
        ConvergenceWarning,
        stacklevel=4,
    )


def new_job(
    settings: MachineSettings,
    seed: int,
    X: Matrix,
    index: NDArray[np.intp] | None,
    classes: NDArray[Any],
    positions: NDArray[np.intp],
    weight: Floats,
    coding: Coding | None = None,
    measured: dict[Any, Any] | None = None,
) -> Job:
    """A job on X[index], whose labels are classes[positions]. The coding is measured unless it is given.

    Jobs on one X that share the dict `measured` narrow it, and measure each set of rows, only once.
    """
    if not weight.all():
        kept = np.flatnonzero(weight)
        index, positions, weight = kept if index is None else index[kept], positions[kept], weight[kept]
    if coding is None:
        dense, n_features, measured = is_dense(X), X.shape[1], {} if measured is None else measured
        if settings.device not in measured:
            columns = columns_to_keep(X) if settings.device == "cpu" else None
            measured[settings.device] = columns, narrowed(X, columns)
        columns, X = measured[settings.device]
        key = (settings.scale, X.shape[1], None if index is None else index.tobytes())
        if key not in measured:
            measured[key] = Scaling.measure(settings.scale, dense, slices(X, dense, index))
        coding = new_coding(settings, classes, positions, n_features, measured[key], columns)
    examples = Examples(coding.targets(positions), weight, np.zeros(len(weight), np.int32))
    return Job(settings, seed, coding, narrowed(X, coding.columns), index, examples)


def new_coding(
    settings: MachineSettings,
    classes: NDArray[Any],
    positions: NDArray[np.intp],
    n_features: int,
    scaling: Scaling,
    columns: Columns | None,
) -> Coding:
    """Classes rank by first appearance, as in BudgetedSVM, so that renaming them cannot change the planes."""
    require_two_classes(classes)
    first_seen = np.full(len(classes), len(positions))
    np.minimum.at(first_seen, positions, np.arange(len(positions)))
    return Coding(
        classes, first_seen.argsort(kind="stable"), n_features, scaling, float(settings.bias), columns
    )


def require_two_classes(classes: NDArray[Any]) -> None:
    if len(classes) < 2:
        raise ValueError(
            f"Training needs at least two classes, but the labels have one class: {classes.tolist()}."
        )


def class_weights(class_weight: Any, classes: NDArray[Any], totals: NDArray[Any]) -> NDArray[np.float64]:
    """A weight per class, given how much of the data each class holds."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, dict):
        raise ValueError(f'class_weight must be None, "balanced" or a dict by label, not {class_weight!r}.')
    from sklearn.utils.class_weight import compute_class_weight

    weights = compute_class_weight(class_weight, classes=classes, y=classes)
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise ValueError(f"class_weight must be finite, not negative and not all zero: {class_weight!r}.")
    return weights


def row_weights(
    sample_weight: ArrayLike | None, class_weight: Any, classes: NDArray[Any], positions: NDArray[np.intp]
) -> Floats:
    weight = np.ones(len(positions))
    if sample_weight is not None:
        from sklearn.utils import check_array

        given = check_array(
            np.full(len(positions), sample_weight) if np.isscalar(sample_weight) else sample_weight,
            ensure_2d=False,
            ensure_non_negative=True,
            dtype=np.float64,
            input_name="sample_weight",
        )
        if given.shape != weight.shape:
            raise ValueError(f"sample_weight has shape {given.shape}, but there are {len(weight)} rows.")
        weight *= given
    if class_weight is not None and weight.any():
        totals = np.bincount(positions, weight, len(classes))
        weight *= class_weights(class_weight, classes, totals)[positions]
    rounded = weight.astype(np.float32)
    if not rounded.any():
        raise ValueError("Every row has a weight of zero: there is nothing to train on.")
    return rounded
