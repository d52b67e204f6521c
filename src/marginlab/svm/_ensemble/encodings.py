"""Ways to turn a table's columns into the features that planes see.

An encoding holds nothing but arrays, which is how a model file stores it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from marginlab.svm._ensemble.edges import sharp_edges
from marginlab.svm._layout import Floats
from marginlab.svm._rows import Matrix

Doubles = NDArray[np.float64]

_VALUES_IN_CACHE, _COLUMNS_AT_ONCE = 2**15, 32
_BEND = 4  # standard deviations: no standardised value gets further than this


class Encoding:
    keeps_sparse: ClassVar[bool] = False

    @property
    def width(self) -> int:
        raise NotImplementedError

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: array for name, array in vars(self).items() if not name.startswith("_")}

    def reads(self, n_columns: int) -> bool:
        """Whether the arrays fit each other and a table of this width."""
        return all(array.shape == (n_columns,) for array in self.arrays().values())

    def __call__(self, X: Matrix) -> Matrix:
        encoded, step = (
            np.empty((X.shape[0], self.width), np.float32),
            max(64, _VALUES_IN_CACHE // self.width),
        )
        for start in range(0, X.shape[0], step):
            part = X[start : start + step]
            encoded[start : start + step] = self._encode(part.toarray() if sparse.issparse(part) else part)
        return encoded

    def _encode(self, X: NDArray[Any]) -> NDArray[Any]:
        raise NotImplementedError


@dataclass(frozen=True)
class Standard(Encoding):
    """Standardised columns, with outliers bent inwards."""

    centre: Doubles
    slope: Doubles

    @classmethod
    def measure(cls, X: NDArray[Any]) -> Self:
        low, high = X.min(axis=0).astype(np.float64), X.max(axis=0).astype(np.float64)
        # A few columns at a time, since NumPy copies them all in float64.
        parts = (X[:, first : first + _COLUMNS_AT_ONCE] for first in range(0, X.shape[1], _COLUMNS_AT_ONCE))
        span, spread = high - low, np.concatenate([part.std(axis=0, dtype=np.float64) for part in parts])
        # Unit variance would blow up a rare 0/1 column, or a pixel that is nearly always black.
        two_valued = ((low == X) | (high == X)).all(axis=0)
        spread[two_valued] = span[two_valued] / 2
        others = ~two_valued
        if others.any() and np.median(span[others]) > 0.95 * span[others].max():  # they share one scale
            spread[others] = np.sqrt(np.mean(spread[others] ** 2))
        return cls(X.mean(axis=0, dtype=np.float64), 1 / np.where(spread > 0, spread, np.inf))

    @property
    def width(self) -> int:
        return len(self.centre)

    def _encode(self, X: NDArray[Any]) -> NDArray[Any]:
        z = np.clip((X - self.centre) * self.slope, -1e6, 1e6).astype(np.float32)
        return z / np.sqrt(1 + z * z / _BEND**2)


@dataclass(frozen=True)
class Ramps(Encoding):
    """Each column as ramps from 0 to 1 between its quantiles, so that one plane can draw any curve in it.

    This is the piecewise linear encoding of Gorishniy, Rubachev and Babenko (2022).
    """

    source: NDArray[np.int64]  # per ramp: its column
    start: Doubles
    slope: Doubles

    @classmethod
    def measure(
        cls,
        X: NDArray[Any],
        width: int,
        target: NDArray[np.int32] | None = None,
        fewest: int = 3,
        most: int = 24,
    ) -> Self:
        """The columns with more than two values share `width` ramps, within the limits for each.

        A steep one is added wherever the classes in `target` change abruptly.
        """
        tallies = [np.unique(column, return_counts=True) for column in X.T]
        bins = int(np.clip(width // max(1, sum(len(values) > 2 for values, _ in tallies)), fewest, most))
        knots = [_knots(values.astype(np.float64), counts, bins) for values, counts in tallies]
        if target is not None:
            knots = [
                own if len(own) == len(values) else np.union1d(own, sharp_edges(column, target))
                for own, (values, _), column in zip(knots, tallies, X.T, strict=True)
            ]
        if all(len(each) == 1 for each in knots):
            return cls(np.zeros(1, np.int64), np.zeros(1), np.zeros(1))
        source = np.repeat(np.arange(len(knots)), [len(each) - 1 for each in knots])
        start, stop = (np.concatenate([each[part] for each in knots]) for part in (slice(-1), slice(1, None)))
        return cls(source, start, 1 / np.maximum(stop - start, 1e-200))

    @property
    def width(self) -> int:
        return len(self.source)

    def reads(self, n_columns: int) -> bool:
        is_column = self.source.dtype.kind == "i" and 0 <= self.source.min() <= self.source.max() < n_columns
        return is_column and super().reads(self.width)

    def _encode(self, X: NDArray[Any]) -> NDArray[Any]:
        z = X.astype(np.float64, copy=False).take(self.source, axis=1)
        z -= self.start
        z *= self.slope
        return z.clip(0, 1, out=z)


def _knots(values: Doubles, counts: NDArray[np.intp], bins: int) -> Doubles:
    if len(values) <= bins + 1:
        return values
    # Plain quantiles would spend most knots on one common value, such as 0.
    mass = np.sqrt(counts)
    inner = (mass.cumsum() - mass / 2).searchsorted(np.arange(1, bins) / bins * mass.sum())
    return values[np.unique([0, *inner.clip(max=len(values) - 1), len(values) - 1])]


@dataclass(frozen=True)
class Landmarks(Encoding):
    """How near a row is to each of some training rows: exp(-distance²), on standardised columns."""

    centre: Doubles
    slope: Doubles
    points: Floats
    metric: Doubles  # M in the squared distance (x - p) M (x - p), or one number that stands for it

    @property
    def width(self) -> int:
        return len(self.points)

    def reads(self, n_columns: int) -> bool:
        shapes = {self.centre.shape, self.slope.shape, self.points.shape[1:]}
        return shapes == {(n_columns,)} and self.metric.shape in ((), (n_columns, n_columns))

    def __call__(self, X: Matrix) -> Matrix:
        return self.nearness(Standard(self.centre, self.slope)(X))

    @cached_property
    def _terms(self) -> Doubles:
        # In float64, so that the rounding of a product, which varies with the batch, does not reach float32.
        points = self.points.astype(np.float64)
        pulled = np.dot(points, self.metric)
        return np.vstack([2 * pulled.T, -(points * pulled).sum(axis=1), -np.ones(self.width)])

    def nearness(self, standardised: Floats) -> Floats:
        near, step = np.empty((len(standardised), self.width), np.float32), 256
        for start in range(0, len(near), step):
            z = standardised[start : start + step].astype(np.float64)
            own = (z * np.dot(z, self.metric)).sum(axis=1)
            near[start : start + step] = np.column_stack([z, np.ones(len(z)), own]) @ self._terms
        # The floor keeps out subnormal numbers, which are very slow.
        return np.exp(near.clip(-30, 0, out=near), out=near)


@dataclass(frozen=True)
class Scaled(Encoding):
    """Sparse columns as given, except that those with the largest values are brought down to the others."""

    keeps_sparse = True

    factor: Doubles

    @classmethod
    def measure(cls, X: Matrix) -> Self:
        largest = np.zeros(X.shape[1])
        np.maximum.at(largest, X.indices, np.abs(X.data))
        usual = np.quantile(largest[largest > 0], 0.9) if largest.any() else 1
        return cls(1 / np.maximum(largest, usual))

    @property
    def width(self) -> int:
        return len(self.factor)

    def __call__(self, X: Matrix) -> Matrix:
        X = sparse.csr_array(X)
        return sparse.csr_array((self._values(X).astype(np.float32), X.indices, X.indptr), shape=X.shape)

    def _values(self, X: Matrix) -> Doubles:
        return X.data * self.factor[X.indices]


@dataclass(frozen=True)
class Terms(Scaled):
    """Sparse columns as words in a text: square roots, more weight for rare ones, and rows of length 1."""

    @classmethod
    def measure(cls, X: Matrix) -> Self:
        rarity = np.log((1 + X.shape[0]) / (1 + np.bincount(X.indices[X.data != 0], minlength=X.shape[1])))
        return cls(Scaled.measure(X).factor * (1 + rarity) ** 2)

    def _values(self, X: Matrix) -> Doubles:
        values, row = super()._values(X), np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        totals = np.bincount(row, np.abs(values), X.shape[0])
        return np.sign(values) * np.sqrt(np.abs(values) / np.where(totals > 0, totals, 1)[row])


ENCODINGS: dict[str, type[Encoding]] = {
    kind.__name__.lower(): kind for kind in (Standard, Ramps, Landmarks, Scaled, Terms)
}
