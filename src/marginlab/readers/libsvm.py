"""LIBSVM text, through the compiled reader."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from marginlab.readers.labels import Labels
from marginlab.readers.request import Request
from marginlab.readers.schema import SparseLayout
from marginlab.readers.source import Source

_LAST_EXACT = 2**24
# The value may be faulty, so that the reader can say how.
_PAIR = re.compile(r"(qid|-?\d+):[^:,;]*(,\d*)?")
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")
_TIME = re.compile(r"\d\d?:[0-5]\d(,|$)")


@dataclass(frozen=True)
class SparseRows:
    X: Any
    index_base: Any

    def __len__(self) -> int:
        return self.X.shape[0]

    def learn(self, rows: np.ndarray | slice, y: np.ndarray | None, request: Request) -> SparseLayout:
        self._warn_of_blurred_values(request)
        return SparseLayout(self.X.shape[1], self.index_base)

    def encode(self, layout: SparseLayout, request: Request) -> Any:
        X = self.X.copy() if self.X.shape[1] != layout.n_features else self.X
        if X.shape[1] > layout.n_features:
            last = layout.n_features - 1 + layout.index_base
            request.warn(f"features above index {last} are dropped, since the training set has none.")
        X.resize((X.shape[0], layout.n_features))
        return X

    def _warn_of_blurred_values(self, request: Request) -> None:
        """Sparse rows cannot be measured from a median, as a table's are, without filling them."""
        large = np.flatnonzero((self.X.data > _LAST_EXACT) | (self.X.data < -_LAST_EXACT))
        features, values = self.X.indices[large], self.X.data[large]
        for feature in np.unique(features)[:100]:
            own = values[features == feature]
            if len(own) >= 20 and own.max() / 100 - own.min() / 100 < abs(np.spacing(own[0])):
                request.warn(
                    f"feature {feature + self.index_base} varies so little around {own[0]:.0f} that float32 "
                    "blurs its values. Subtract that number from it."
                )


def is_libsvm(sample: str, request: Request) -> bool:
    """Whether most of the first lines that are more than a label go on with index:value."""
    rows = [line.partition("#")[0].split(maxsplit=3)[:3] for line in sample.splitlines()]
    telling = [row for row in rows if len(row) > 1 or (row and re.search("[:,;]", row[0]))]
    if not telling:
        return request.like is not None and request.like.layout.kind == "libsvm"
    paired = [row for row in telling if any(map(_PAIR.fullmatch, row[:2])) and not _DATE.fullmatch(row[0])]
    # Times of day look like pairs. Below a header, they are cells of a table.
    if (
        paired
        and paired[0] is not telling[0]
        and all(_TIME.match(token) for row in paired for token in row if ":" in token)
    ):
        return False
    return 2 * len(paired) >= len(telling)


def read_sparse(text: Iterator[bytes], request: Request) -> Source:
    from marginlab.readers.libsvm_chunks import CHUNK_BYTES, parse_blocks
    from marginlab.readers.libsvm_parser import MAX_INDEX
    from marginlab.readers.libsvm_rows import Columns, join
    from marginlab.readers.libsvm_text import parser_blocks

    request.refuse_column_options()
    layout = request.layout(SparseLayout)
    # A later file at full width, so that `encode` is the one place that drops features and says so.
    width, base = (MAX_INDEX + 1, layout.index_base) if layout else (None, None)
    columns = Columns(request.path, width, base)
    data = columns.data(
        join(columns.watch(parse_blocks(parser_blocks(text, CHUNK_BYTES), request.path, base)))
    )
    if layout:
        data.X.resize((data.X.shape[0], int(data.X.indices.max(initial=0)) + 1))
    return Source(SparseRows(data.X, data.index_base), None if data.y is None else Labels.of(data.y))
