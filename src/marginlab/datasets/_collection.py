"""Data sets from the LIBSVM collection."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from marginlab._errors import InputError
from marginlab.datasets._images import idx_part
from marginlab.datasets.dataset import Dataset, Part
from marginlab.readers.libsvm.stored_rows import PairFile, StoredRows, as_pairs

_ROUND_DIGITS = (0, 3, 6, 8, 9)
# The paper's share of the file's 8,100,000.
_MNIST8M_ROWS = 8_000_000


def libsvm_pair(train_file: Path, test_file: Path) -> Dataset:
    train = _labelled(train_file)
    test = _labelled(test_file, index_base=train.index_base)
    # Either file may never use the last features.
    width = max(train.X.shape[1], test.X.shape[1])
    classes = np.unique(np.concatenate([train.y, test.y]))
    dense = train.X.nnz > 0.25 * train.X.shape[0] * width
    train_part, test_part = (
        Part(_widen(part.X, width, dense), np.searchsorted(classes, part.y)) for part in (train, test)
    )
    return Dataset(train_part, test_part)


def usps_images(train_file: Path, test_file: Path) -> Dataset:
    """The files hold 16 × 16 pixels from -1 to 1, and label the digits 0 to 9 as 1 to 10."""
    rows = libsvm_pair(train_file, test_file)
    assert rows.test
    if rows.train.X.shape[1] != 256:
        raise InputError(f"{train_file} has {rows.train.X.shape[1]:,} features, and not 16 × 16 pixels.")
    train, test = (
        Part(np.rint((part.X.clip(-1, 1) + 1) * 127.5).astype(np.uint8).reshape(-1, 1, 16, 16), part.y)
        for part in (rows.train, rows.test)
    )
    return Dataset(train, test)


def stored_pair(train_file: Path, test_file: Path, *, scratch: Path | None = None) -> Dataset:
    """`libsvm_pair` with the rows left in temporary files, in the folder `scratch`."""
    train = _stored(train_file, scratch)
    test = _stored(test_file, scratch, train.X.index_base)
    width, classes = max(train.X.width, test.X.width), np.union1d(train.y, test.y)
    train, test = (Part(replace(part.X, width=width), classes.searchsorted(part.y)) for part in (train, test))
    return Dataset(train, test)


def mnist8m(file: Path, test_images: Path, test_labels: Path, *, scratch: Path | None = None) -> Dataset:
    """Round digits against the rest. Each row deforms a training digit of MNIST, so its test images serve."""
    from scipy import sparse

    rows, test = _stored(file, scratch, index_base=1), idx_part(test_images, test_labels)
    # As in the file, whose values are grey levels over 255.
    pixels = sparse.csr_matrix(test.X.reshape(len(test.y), -1) / np.float32(255))
    if rows.X.width > pixels.shape[1]:
        raise InputError(f"{file} has {rows.X.width:,} features, and {test_images} {pixels.shape[1]:,}.")
    X = replace(rows.X, width=pixels.shape[1])[:_MNIST8M_ROWS]
    y, y_test = (np.isin(y, _ROUND_DIGITS).astype(np.int64) for y in (rows.y[:_MNIST8M_ROWS], test.y))
    return Dataset(Part(X, y), Part(pixels, y_test))


def _stored(file: Path, scratch: Path | None, index_base: int | None = None) -> Part:
    """The file's rows, parsed a chunk at a time, and its labels as written."""
    from marginlab.readers.libsvm.chunks import chunks
    from marginlab.readers.libsvm.rows import Columns

    columns, lengths, labels = Columns(file, None, index_base), [np.zeros(1, np.int64)], []
    if scratch:
        scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=scratch) as kept:
        for chunk in columns.watch(chunks(file, index_base)):
            if chunk.y is None:
                raise InputError(f"{file} has no labels.")
            kept.write(as_pairs(chunk.indices, chunk.data))
            lengths.append(np.diff(chunk.indptr))
            labels.append(chunk.y)
        pairs = PairFile(kept)
    ends = np.concatenate(lengths).cumsum()
    X = StoredRows(pairs, ends[:-1], ends[1:], columns.n_features, columns.index_base)
    return Part(X, np.concatenate(labels))


def _labelled(file: Path, **options: int) -> Any:
    from marginlab.readers.libsvm.rows import read_libsvm

    rows = read_libsvm(file, **options)
    if rows.y is None:
        raise InputError(f"{file} has no labels.")
    return rows


def _widen(X: Any, width: int, dense: bool) -> Any:
    X = X.astype(np.float32, copy=False)
    X.resize((X.shape[0], width))
    return X.toarray() if dense else X
