"""The one transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from marginlab.features import images, sparse, tables
from marginlab.readers.images.arrays import ImageArray
from marginlab.readers.images.files import ImageFiles
from marginlab.readers.libsvm.source import SparseRows
from marginlab.readers.schema import Layout, TableLayout
from marginlab.readers.source import Rows
from marginlab.readers.tables.columns import Table

_ENCODINGS: dict[type, Any] = {Table: tables, SparseRows: sparse, ImageArray: images, ImageFiles: images}


class Encoder(TransformerMixin, BaseEstimator):
    """Turns a reader's rows into float32 features or uint8 images.

    All that it learns is in `layout_`, which a model file stores. With `same_columns_as`, it keeps that
    layout's choice of columns, and learns only their medians and categories anew. With `tame`, a few
    extreme cells of a column are drawn towards the others.
    """

    def __init__(self, same_columns_as: Layout | None = None, *, tame: bool = True) -> None:
        self.same_columns_as, self.tame = same_columns_as, tame

    @classmethod
    def fitted_as(cls, layout: Layout) -> Self:
        encoder = cls()
        encoder.layout_ = layout
        return encoder

    def fit(self, X: Rows, y: np.ndarray | None = None) -> Self:
        earlier, request = self.same_columns_as, X.request
        if isinstance(earlier, TableLayout) and isinstance(X, Table):
            self.layout_: Layout = tables.relearn(X, earlier)
        elif isinstance(X, Table):
            self.layout_ = tables.learn(X, y, tame=self.tame)
        else:
            self.layout_ = earlier or _ENCODINGS[type(X)].learn(X, y)
        if request.embed and self.layout_.kind != "images":
            raise request.error("a backbone is for images, and this holds none.")
        if request.image_size is not None and self.layout_.kind != "images":
            raise request.error("this holds no images, so it takes no image size.")
        return self

    def transform(self, X: Rows) -> Any:
        return _ENCODINGS[type(X)].encode(X, self.layout_)
