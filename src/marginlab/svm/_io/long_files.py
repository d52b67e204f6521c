"""Training from a LIBSVM file of any length."""

from collections.abc import Iterable, Iterator
from itertools import chain
from numbers import Integral
from tempfile import TemporaryFile, gettempdir
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from marginlab.readers.libsvm.chunks import CHUNK_BYTES, Chunk, chunks
from marginlab.readers.libsvm.lines import FormatError, StrPath
from marginlab.readers.libsvm.rows import Columns, join, tidy_labels
from marginlab.readers.libsvm.stored_rows import PAIR
from marginlab.svm._columns import narrowed, used_columns, worth_narrowing
from marginlab.svm._io.spool import RowChunk, Spool, stored_bytes
from marginlab.svm._job import Job, class_weights, new_coding, new_job, row_weights, warn_of_constant
from marginlab.svm._layout import REASSIGN, RECORD, Examples, Ints
from marginlab.svm._model import PlaneModel
from marginlab.svm._rows import Scaling, counts_as_dense, slices
from marginlab.svm._settings import MachineSettings
from marginlab.svm._trainer import Trainer, train

BLOCK_BYTES = 2**25


def train_on_file(
    path: StrPath,
    settings: MachineSettings,
    seed: int,
    class_weight: Any = None,
    min_features: int = 0,
    index_base: int | None = None,
    block_bytes: int = BLOCK_BYTES,
) -> tuple[PlaneModel, int]:
    """The model, and the number of the file's first feature. `fit_file` describes the arguments."""
    for name, value, least in (("min_features", min_features, 0), ("block_bytes", block_bytes, 1)):
        if not (isinstance(value, Integral) and least <= value < 2**31):
            raise ValueError(f"{name} must be a whole number from {least} to 2^31 - 1, not {value!r}.")
    columns = Columns(path, None, index_base)
    parts = columns.watch(_labelled(path, chunks(path, index_base, min(CHUNK_BYTES, block_bytes))))
    batches = _batches(parts, block_bytes)
    first = next(batches)
    if _size(first) < block_bytes:
        data = columns.data(first)
        assert data.y is not None
        classes, positions = np.unique(data.y, return_inverse=True)
        _require_classes(path, classes)
        data.X.resize(data.X.shape[0], max(min_features, columns.n_features))
        weight = row_weights(None, class_weight, classes, positions)
        job = new_job(settings, seed, data.X, None, classes, positions, weight)
        model = train(job)
        job.warn_if_constant(model)
    else:
        batches = chain(iter([first]), batches)
        del first
        with TemporaryFile() as rows_file, TemporaryFile() as pairs_file:
            fit = _StreamedFit(settings, seed, class_weight, Spool(rows_file, pairs_file, block_bytes))
            fit.store(batches)
            _require_classes(path, fit.labels())
            model = fit.train(max(min_features, columns.n_features), columns.index_base)
    return model, columns.index_base


def _labelled(path: StrPath, parts: Iterable[Chunk]) -> Iterator[Chunk]:
    for chunk in parts:
        if chunk.y is None:
            raise FormatError(path, None, "the rows have no labels to train on.")
        if chunk.y.dtype.kind == "f" and len(fractions := chunk.y[chunk.y != np.rint(chunk.y)]):
            raise FormatError(
                path, None, f"the label {fractions[0]} is not a class: use whole numbers or words."
            )
        yield chunk


def _require_classes(path: StrPath, labels: NDArray[Any]) -> None:
    if len(labels) < 2:
        raise FormatError(path, None, f"training needs two classes, but every label is {labels[0]}.")


def _size(chunk: Chunk) -> int:
    return stored_bytes(len(chunk.indptr) - 1, len(chunk.indices))


def _batches(parts: Iterator[Chunk], block_bytes: int) -> Iterator[Chunk]:
    """Chunks joined until they reach `block_bytes`. Only the last batch is smaller."""

    def until_full(chunk: Chunk) -> Iterator[Chunk]:
        size = 0
        for part in chain([chunk], parts):
            yield part
            if (size := size + _size(part)) >= block_bytes:
                return

    for chunk in parts:
        yield join(until_full(chunk), min(block_bytes, BLOCK_BYTES) // PAIR.itemsize)


class _StreamedFit:
    def __init__(self, settings: MachineSettings, seed: int, class_weight: Any, spool: Spool) -> None:
        self.settings, self.seed, self.class_weight, self.spool = settings, seed, class_weight, spool
        self.random = np.random.default_rng(self.seed) if settings.shuffle else None
        self.class_sizes: dict[Any, int] = {}  # by label, in order of first appearance
        self.used = np.empty(0, np.int64)  # the indices that occur, as the file counts them

    def labels(self) -> NDArray[Any]:
        return tidy_labels(np.array(list(self.class_sizes)))

    def store(self, batches: Iterable[Chunk]) -> None:
        for batch in batches:
            target = self._count(np.asarray(batch.y))
            shape = (len(target), int(batch.indices.max(initial=0)) + 1)
            X = sparse.csr_array((batch.data, batch.indices, batch.indptr.astype(np.int32)), shape)
            if X.nnz:
                self.used = np.union1d(self.used, used_columns(X))
            if self.random is not None:
                order = self.random.permutation(len(target))
                X, target = X[order], target[order]
            try:
                self.spool.append(X, target)
            except OSError as error:
                cause = f"cannot keep the parsed rows in {gettempdir()} (set TMPDIR): {error.strerror}"
                raise OSError(error.errno, cause) from error

    def train(self, width: int, index_base: int) -> PlaneModel:
        settings, spool = self.settings, self.spool
        classes, positions = np.unique(self.labels(), return_inverse=True)
        sizes = np.array(list(self.class_sizes.values()))
        weight = class_weights(self.class_weight, classes, np.bincount(positions, sizes))[positions]
        weight = weight.astype(np.float32)
        columns = worth_narrowing(self.used - index_base, width) if len(self.used) else None

        def blocks(random: np.random.Generator | None = None) -> Iterator[tuple[RowChunk, Any, Any]]:
            """Each block, and the matrix and the positions of its rows that have any weight."""
            for block in spool.blocks(width, index_base, random):
                X = narrowed(block.X, columns)
                if weight.all():
                    yield block, X, slice(None)
                elif len(kept := np.flatnonzero(weight[block.target])):
                    yield block, X[kept], kept

        def examples(block: RowChunk, kept: Any) -> Examples:
            return Examples(targets[block.target[kept]], weight[block.target[kept]], block.assigned[kept])

        dense = counts_as_dense(spool.n_rows, width, spool.n_pairs)
        scaling = Scaling.measure(
            settings.scale, dense, (s for _, X, _ in blocks() for s in slices(X, dense))
        )
        coding = new_coding(settings, classes, positions[weight > 0], width, scaling, columns)
        targets = coding.targets(positions)
        # MM starts from rows of each class, so it gets a block drawn from all over the file.
        block, X, kept = next(blocks(np.random.default_rng(self.seed)))
        trainer = Trainer(
            Job(settings, self.seed, coding, X, None, examples(block, kept)).start(), settings, self.seed
        )
        trainer.plan_average(settings.total_steps(int(sizes[weight > 0].sum())))
        for phase in settings.phases():
            for block, X, kept in blocks(self.random):
                known = examples(block, kept)
                trainer.run_pass(phase, scaling.rows(X), known)
                if phase in (RECORD, REASSIGN):
                    block.assigned[kept] = known.assigned
                    spool.save_assignments(block)
        model = trainer.model()
        warn_of_constant(model, (X for _, X, _ in blocks(self.random)))
        return model

    def _count(self, y: NDArray[Any]) -> Ints:
        """Add these labels to `class_sizes`, and return each one's place in it."""
        labels, first, inverse, counts = np.unique(
            y, return_index=True, return_inverse=True, return_counts=True
        )
        for i in first.argsort():
            self.class_sizes[labels[i].item()] = self.class_sizes.get(labels[i].item(), 0) + int(counts[i])
        places = {label: place for place, label in enumerate(self.class_sizes)}
        return np.array([places[label] for label in labels.tolist()], np.int32)[inverse]
