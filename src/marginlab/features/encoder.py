"""`Encoder`, the scikit-learn transformer that preprocesses tables, sparse rows and images."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from marginlab.features import blocks, tables
from marginlab.features.encodings import ENCODINGS
from marginlab.readers.schema import Layout, TableLayout
from marginlab.readers.source import Rows
from marginlab.readers.tables.columns import TypedColumns


class Encoder(TransformerMixin, BaseEstimator):
    """Turns a reader's rows into float32 features or uint8 images.

    Everything that it learns is in `layout_`, which a model file stores. With `same_columns_as`, it keeps
    that layout's choice of columns and derived features, and refits only their statistics. With `plain`, it
    derives no features (see `blocks`), rescales no dates or durations, and leaves outliers as they are.

    As with scikit-learn's `TargetEncoder`, `fit_transform` differs from `fit` followed by `transform`: a
    table's training rows get their label-based features out of fold.
    """

    def __init__(self, same_columns_as: Layout | None = None, *, plain: bool = False) -> None:
        self.same_columns_as, self.plain = same_columns_as, plain

    def fit(self, X: Rows, y: np.ndarray | None = None, groups: np.ndarray | None = None) -> Self:
        earlier, request = self.same_columns_as, X.request
        if isinstance(X, TypedColumns):
            self.layout_: Layout = self._table_layout(X, y, groups)
        else:
            self.layout_ = earlier or ENCODINGS[type(X)].learn(X, y)
        if request.embed and self.layout_.kind != "images":
            raise request.error("a backbone is for images, and this holds none.")
        if request.image_size is not None and self.layout_.kind != "images":
            raise request.error("this holds no images, so it takes no image size.")
        return self

    def transform(self, X: Rows) -> Any:
        return ENCODINGS[type(X)].encode(X, self.layout_)

    def fit_transform(
        self, X: Rows, y: np.ndarray, groups: np.ndarray | None = None, training: np.ndarray | None = None
    ) -> Any:
        """Fit on the `training` rows, or by default on all, and return the features of all the rows."""
        train_rows = np.arange(len(X)) if training is None else training
        layout = self.fit(
            X if training is None else X.take(train_rows),
            y[train_rows],
            None if groups is None else groups[train_rows],
        ).layout_
        if not (isinstance(X, TypedColumns) and isinstance(layout, TableLayout)):
            return self.transform(X)
        rest, derived = np.setdiff1d(np.arange(len(X)), train_rows), []
        for block, out_of_fold in zip(layout.blocks, self._out_of_fold, strict=True):
            derived.append(features := np.empty((len(X), out_of_fold.shape[1]), np.float32))
            features[train_rows] = out_of_fold
            if len(rest) and (column := X.columns[block.at]):
                features[rest] = blocks.features(block, column.take(rest))
        return tables.encode(X, layout, derived)

    def _table_layout(
        self, table: TypedColumns, y: np.ndarray | None, groups: np.ndarray | None
    ) -> TableLayout:
        earlier = self.same_columns_as if isinstance(self.same_columns_as, TableLayout) else None
        if self.plain or y is None:
            learnt = []
        else:
            learnt = (
                blocks.refit(earlier.blocks, table, y, groups) if earlier else blocks.choose(table, y, groups)
            )
        derived, self._out_of_fold = (
            tuple(block for block, _ in learnt),
            [out_of_fold for _, out_of_fold in learnt],
        )
        if earlier:
            return replace(tables.refit_columns(table, earlier), blocks=derived)
        return tables.learn(table, y, derived, robust=not self.plain)
