"""A trained machine: all that prediction needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from marginlab.svm import _kernel
from marginlab.svm._layout import GROUP, Floats, Ints, SparseRows, frozen, plane_matrix
from marginlab.svm._rows import Matrix, Scaling, is_dense, slices

TOO_LARGE = "The scores overflow float32: the features are too large. Rescale them, or fit with scale=True."


@dataclass(frozen=True)
class Coding:
    """How labels and features are turned into what the planes see."""

    classes: NDArray[Any]  # sorted
    class_order: NDArray[np.intp]  # positions in `classes`, by first appearance; the earlier wins a tie
    n_features: int
    scaling: Scaling
    bias: float

    def targets(self, positions: NDArray[np.intp]) -> Ints:
        """Positions in `classes` as the planes' class numbers."""
        return np.argsort(self.class_order).astype(np.int32)[positions]


@dataclass(frozen=True)
class Model:
    coding: Coding
    matrix: Floats  # a `plane_matrix` with the planes class by class
    counts: NDArray[np.intp]  # planes per class
    unit: float  # a plane is unit × its column
    steps: int  # 0 when unknown
    clone_prob: float  # as decayed so far

    @classmethod
    def of(
        cls, coding: Coding, v: Floats, counts: NDArray[np.intp], unit: float, steps: int, clone_prob: float
    ) -> "Model":
        matrix = plane_matrix(*v.shape)
        matrix[:, : v.shape[1]] = v
        return cls(coding, matrix, counts, unit, steps, clone_prob)

    def __reduce__(self) -> tuple[Any, ...]:
        # The matrix's padding suits this processor's vectors, so a pickle leaves it out.
        return Model.of, (self.coding, self.v, self.counts, self.unit, self.steps, self.clone_prob)

    @property
    def v(self) -> Floats:
        return self.matrix[:, : self.counts.sum()]

    def planes(self) -> NDArray[np.float64]:
        """One plane per row, acting on scaled features followed by the constant."""
        return np.multiply(self.v.T, self.unit, dtype=np.float64, order="C")

    def unscaled_planes(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Coefficients and intercepts that act on the features as given."""
        planes, scaling = self.planes(), self.coding.scaling
        coef, intercept = planes[:, :-1], planes[:, -1] * self.coding.bias
        if scaling.std is not None:
            coef /= scaling.std
        return coef, intercept if scaling.mean is None else intercept - coef @ scaling.mean

    def class_scores(self, X: Matrix) -> NDArray[np.float64]:
        """Each class's best score, in `class_order`."""
        scaling, slots = self.coding.scaling, self.matrix.shape[1]
        first = np.concatenate([[0], np.cumsum(self.counts)]).astype(np.int32)
        planes = (frozen(self.matrix, np.float32), np.zeros(slots, np.float32), first, self.coding.bias)
        scratch = plane_matrix(GROUP, slots)
        scores, start = np.empty((X.shape[0], len(self.counts))), 0
        for part in slices(X, dense=scaling.mean is not None or is_dense(X)):
            rows = scaling.rows(part)
            predict = _kernel.predict_sparse if isinstance(rows, SparseRows) else _kernel.predict_dense
            predict(rows, *planes, scratch, scores[start : start + part.shape[0]])
            start += part.shape[0]
        if not np.isfinite(scores).all():
            raise ValueError(TOO_LARGE)
        scores *= self.unit
        return scores

    def predict(self, X: Matrix) -> NDArray[Any]:
        return self.coding.classes[self.coding.class_order[self.class_scores(X).argmax(axis=1)]]


def finished_unit(alpha: float, steps: int, average_after: int) -> float:
    """The factor from v to w. The mean of v is a mean of w in which each iterate is weighted by its step."""
    return 1 / (alpha * ((average_after + steps + 1) / 2 if steps > average_after else steps + 1))
