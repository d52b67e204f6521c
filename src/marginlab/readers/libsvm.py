"""LIBSVM text, through the compiled reader."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from marginlab.readers.labels import Labels
from marginlab.readers.request import Request
from marginlab.readers.schema import SparseLayout
from marginlab.readers.source import Source
from marginlab.readers.unpacking import head_of

_SAMPLE_BYTES = 2**18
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

    def learn(self, rows: np.ndarray, request: Request) -> SparseLayout:
        return SparseLayout(self.X.shape[1], self.index_base)

    def encode(self, layout: SparseLayout, request: Request) -> Any:
        X = self.X.copy() if self.X.shape[1] != layout.n_features else self.X
        if X.shape[1] > layout.n_features:
            last = layout.n_features - 1 + layout.index_base
            request.warn(f"features above index {last} are dropped, since the training set has none.")
        X.resize((X.shape[0], layout.n_features))
        return X


def is_libsvm(file: Path, request: Request) -> bool:
    """Whether most of the first lines that are more than a label go on with index:value."""
    sample = head_of(file, _SAMPLE_BYTES).decode("utf-8-sig", "ignore")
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


def read_sparse(file: Path, request: Request) -> Source:
    from marginlab.readers.libsvm_parser import MAX_INDEX
    from marginlab.readers.libsvm_rows import FormatError, read_libsvm

    request.refuse_column_options()
    layout = request.layout(SparseLayout)
    try:
        if layout is None:
            data = read_libsvm(file)
        else:
            # At full width, so that `encode` is the one place that drops features and says so.
            data = read_libsvm(file, n_features=MAX_INDEX + 1, index_base=layout.index_base)
            data.X.resize((data.X.shape[0], int(data.X.indices.max(initial=0)) + 1))
    except FormatError as error:
        raise request.error(error.cause, f"line {error.line}" if error.line else None) from None
    return Source(SparseRows(data.X, data.index_base), None if data.y is None else Labels.of(data.y))
