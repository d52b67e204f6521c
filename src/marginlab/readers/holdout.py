"""A labelled data set as training and test rows, with everything learned from the training rows alone."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from marginlab._errors import InputError
from marginlab.readers.dataset import Dataset, Part
from marginlab.readers.formats import load
from marginlab.readers.labels import classify, require_every_label
from marginlab.readers.request import Notify, Request, counted, listing
from marginlab.readers.schema import Schema
from marginlab.readers.source import Source

# With more classes than this, most of them in one row only, the labels are measurements or ids.
_MOST_LONE_CLASSES = 20


@dataclass(frozen=True)
class Labelled:
    """A training set as written, with each row's class index in `y`."""

    source: Source
    classes: tuple[str, ...]
    y: np.ndarray
    request: Request

    @classmethod
    def load(cls, request: Request) -> "Labelled":
        source = load(request)
        classes, y = _required_labels(source, request)
        if len(classes) < 2:
            raise request.error(f"every row has the label {listing(classes)}. Training needs two classes.")
        if len(classes) > _MOST_LONE_CLASSES and 2 * (np.bincount(y) == 1).sum() > len(classes):
            raise request.error(
                f"{len(y):,} rows have {len(classes):,} different labels, such as {listing(classes[:3])}. "
                "Labels must be classes, not measurements or ids."
            )
        return cls(source, classes, y, request)

    def encode(self, training_rows: np.ndarray | None = None) -> tuple[Part, Schema]:
        """Every row, encoded as learned from `training_rows`. None is all."""
        rows = np.arange(len(self.y)) if training_rows is None else training_rows
        layout = self.source.features.learn(rows, self.request)
        X = self.source.features.encode(layout, self.request)
        if not X.shape[1]:
            raise self.request.error("this holds only labels. Name the file of images beside it.")
        return Part(X, self.y), Schema(layout, self.classes)

    def split(self, test_path: Path | None, test_share: float, seed: int) -> tuple[Dataset, Schema]:
        """Test rows come from `test_path`, else the file's own test part, else a stratified share."""
        if test_path is None and self.source.test is None:
            training_rows, test_rows = self._hold_out(test_share, seed)
            whole, schema = self.encode(training_rows)
            train, test, request = whole.take(training_rows), whole.take(test_rows), self.request
        else:
            train, schema = self.encode()
            request = Request(test_path or self.request.path, self.request.notify, schema)
            test = _test_part(load(request), schema, request)
        if repeated := _count_repeated(train.X, test.X):
            request.warn(
                f"{repeated:,} of {counted(len(test.y), 'test row')} also occur among the training rows, "
                "so the score may be too high."
            )
        return Dataset(train, test), schema

    def _hold_out(self, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
        training_rows, test_rows = stratified_split(self.y, share, seed)
        if not len(test_rows):
            raise self.request.error(
                f"{len(self.y):,} rows are too few to hold {100 * share:g}% of a class out."
            )
        if untested := [self.classes[index] for index in np.setdiff1d(self.y, self.y[test_rows])]:
            self.request.warn(
                f"the class {listing(untested)} is too small to give {100 * share:g}% to the test."
            )
        self.request.say(
            f"held out {len(test_rows):,} of {len(self.y):,} rows, in proportion to the classes."
        )
        return training_rows, test_rows


def read_for_study(
    path: Path,
    test_path: Path | None,
    *,
    label: str | None,
    test_share: float,
    seed: int,
    notify: Notify,
    ignore: Sequence[str] = (),
) -> tuple[Dataset, list[str]]:
    """The data set, with class indices in `y`, and the classes' names."""
    labelled = Labelled.load(Request(path, notify, label=label, ignore=tuple(ignore)))
    dataset, schema = labelled.split(test_path, test_share, seed)
    return dataset, list(schema.classes)


def stratified_split(y: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The kept and the held-out rows. Each class gives the nearest count, but never its last row."""
    if not 0 < share < 1:
        raise InputError(f"the test share must lie between 0 and 1, not {share:g}.")
    shuffled = np.random.default_rng(seed).permutation(len(y))
    by_class = np.split(shuffled[np.argsort(y[shuffled], kind="stable")], np.cumsum(np.bincount(y))[:-1])
    held = np.zeros(len(y), bool)
    for rows in by_class:
        held[rows[: min(int(share * len(rows) + 0.5), len(rows) - 1)]] = True
    return np.flatnonzero(~held), np.flatnonzero(held)


def _required_labels(source: Source, request: Request) -> tuple[tuple[str, ...], np.ndarray]:
    if source.labels is None:
        advice = " Put each class's images in a folder of its name." if source.names else ""
        raise request.error(f"there are no labels.{advice}")
    classes, y = classify(source.labels, request)
    require_every_label(source.labels, y, request)
    return classes, y


def _test_part(source: Source, schema: Schema, request: Request) -> Part:
    classes, y = _required_labels(source, request)
    if unknown := classes[len(schema.classes) :]:
        assert source.labels is not None
        raise request.error(
            f"the label {listing(unknown)} is not among the training classes, {listing(schema.classes)}.",
            source.labels.place(int(np.argmax(y >= len(schema.classes)))),
        )
    return Part(source.features.encode(schema.layout, request), y)


def _count_repeated(train: Any, test: Any) -> int:
    seen = set(_row_digests(train))
    return sum(digest in seen for digest in _row_digests(test))


def _row_digests(X: Any) -> Iterator[bytes]:
    if isinstance(X, np.ndarray):
        rows = (row.tobytes() for row in X)
    else:
        X = X.copy()
        X.eliminate_zeros()
        pairs = np.column_stack([X.indices.astype(np.int32), X.data.view(np.int32)])
        rows = (pairs[start:end].tobytes() for start, end in zip(X.indptr[:-1], X.indptr[1:], strict=True))
    return (hashlib.blake2b(row, digest_size=12).digest() for row in rows)
