"""Splits a user's labelled data into training and test rows, and encodes both.

The preprocessing is fitted on the training rows alone, so that nothing leaks from the test rows.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from marginlab._words import count_of
from marginlab.datasets.dataset import Dataset, Part
from marginlab.datasets.raw_columns import RawColumns
from marginlab.datasets.structure import exclude_columns, structure_of
from marginlab.readers.formats import load
from marginlab.readers.labels import classify, group_indices, require_every_label, shared_groups
from marginlab.readers.request import Request, listing
from marginlab.readers.schema import Layout, Schema, TableLayout
from marginlab.readers.source import FileContents, Rows
from marginlab.readers.tables.columns import TypedColumns
from marginlab.splits.holdout import apart_in_time, held_out
from marginlab.splits.structure import NAMING_THE_GROUPS, Structure

# With more classes than this, most of them in one row only, the labels are measurements or ids.
_MOST_SINGLETON_CLASSES = 20

# The class names, and each row's index among them.
Classes = tuple[tuple[str, ...], np.ndarray]


@dataclass(frozen=True)
class Labelled:
    """A data set as it was read, not yet split or encoded.

    `y` has each row's class index, and `structure` has the groups or the time order that every split must
    respect.
    """

    source: FileContents
    classes: tuple[str, ...]
    y: np.ndarray
    request: Request
    structure: Structure = field(default_factory=Structure)
    # The last encoding is cached, since images are slow to decode.
    _encoded: dict[Layout, Any] = field(default_factory=dict)

    @classmethod
    def load(cls, request: Request) -> "Labelled":
        return cls.of(load(request), request)

    @classmethod
    def of(cls, source: FileContents, request: Request, known: Classes | None = None) -> "Labelled":
        """Check the labels and find the rows' structure. `known` replaces the source's own labels."""
        classes, y = known or _required_labels(source, request)
        if source.weights is not None and not source.weights.all():
            request.say(f"left out {count_of(int(np.sum(source.weights == 0)), 'row')} of weight 0.")
            source, (classes, y) = _without_zero_weights(source, classes, y)
        if len(classes) < 2:
            raise request.error(
                f"every row has the label {listing(classes)}, so there is one class. Training needs two "
                f"classes."
            )
        if len(classes) > _MOST_SINGLETON_CLASSES and 2 * (np.bincount(y) == 1).sum() > len(classes):
            raise request.error(
                f"{len(y):,} rows have {len(classes):,} different labels, such as {listing(classes[:3])}. "
                "Labels must be classes, not measurements or ids."
            )
        unsplit = cls(source, classes, y, request)
        structure = structure_of(source, y, lambda: unsplit.encode()[0].X)
        if structure.finding:
            advice = "" if request.time else " If the rows are independent, say so with --independent."
            request.say(f"{structure.finding}. Every split follows that.{advice}")
        if isinstance(source.rows, TypedColumns):
            source = replace(source, rows=exclude_columns(source.rows, structure.unused))
        return replace(unsplit, source=source, structure=structure)

    @property
    def groups(self) -> np.ndarray | None:
        return self.structure.groups

    def renumbered(self) -> "Labelled":
        """Number the groups as they first appear, so that they are split alike whether named or detected."""
        if self.groups is None or self.structure.in_order:
            return self
        _, firsts, groups = np.unique(self.groups, return_index=True, return_inverse=True)
        return replace(self, structure=replace(self.structure, groups=np.argsort(np.argsort(firsts))[groups]))

    def grouped_by(self, name: str) -> "Labelled":
        """Return the same table with this column as its groups, and without any notices."""
        from marginlab.features.codes import is_measurement, value_codes

        table = self.source.rows
        assert isinstance(table, TypedColumns)
        column = next(each for each in table.columns if each and each.name == name)
        structure = Structure.of_individuals(value_codes(column))
        if self.structure.times is not None:
            structure = structure.in_time(self.structure.times)
        silent = replace(self.request, notify=lambda notice: None)
        table = replace(
            exclude_columns(table, {} if is_measurement(column) else {name: NAMING_THE_GROUPS}),
            request=silent,
        )
        return Labelled(
            replace(self.source, rows=table), self.classes, self.y, silent, structure
        ).renumbered()

    def encode(
        self, training_rows: np.ndarray | None = None, *, scored: Schema | None = None
    ) -> tuple[Part, Schema]:
        """Encode every row, with preprocessing that is fitted on `training_rows`, or by default on all.

        `scored` is the schema of the model that was scored on held-out rows. If it is given, the same columns
        and derived features are used.
        """
        # This imports scikit-learn, which would slow down the planning of a study.
        from marginlab.features.encoder import Encoder

        rows, encoder = self.source.rows, Encoder(scored.layout if scored else None)
        if isinstance(rows, TypedColumns):
            X = encoder.fit_transform(rows, self.y, self.groups, training_rows)
        else:
            encoder.fit(rows if training_rows is None else rows.take(training_rows))
            if encoder.layout_ not in self._encoded:
                self._encoded.clear()
                self._encoded[encoder.layout_] = encoder.transform(rows)
            X = self._encoded[encoder.layout_]
        if not X.shape[1]:
            raise self.request.error("this holds only labels. Name the file of images beside it.")
        return Part(X, self.y, self.groups, self.source.weights), Schema(encoder.layout_, self.classes)

    def can_hold_out(self, share: float, seed: int = 0) -> bool:
        return len(held_out(self.y, share, seed, self.groups, self.structure.in_order)[1]) > 0

    def split(
        self, test_path: Path | None, test_share: float, seed: int, later: dict[str, Any] | None = None
    ) -> tuple[Dataset, Schema]:
        """Return the encoded training and test rows, and the schema that encodes later data alike.

        The test rows come from `test_path`, or else from the file's own test part, or else are a held-out
        `test_share` of the rows. With none of these, there are no test rows.

        `later` holds the reading options of a further test file. The training rows are then the same as
        without that file.
        """
        rows, test_rows, test, kept = self.source.rows, None, None, None
        if own_test := bool(test_path or self.source.test):
            holds_out = later is not None and test_share and not self.source.test
            kept = self._hold_out(test_share, seed)[0] if holds_out else None
            whole, schema = self.encode(kept)
            train, rows = whole.take(kept), rows if kept is None else rows.take(kept)
            options: dict[str, Any] = {"label": None} | ({} if later is None else {"sheet": None} | later)
            request = replace(self.request, path=test_path or self.request.path, like=schema, **options)
            source = load(replace(request, ignore=(), categorical=(), keep=(), time=None))
            test, test_rows = self._test_part(source, schema, request), source.rows
        elif test_share:
            kept, held = self._hold_out(test_share, seed)
            whole, schema = self.encode(kept)
            train, test, rows, test_rows = (
                whole.take(kept),
                whole.take(held),
                rows.take(kept),
                rows.take(held),
            )
        else:
            train, schema = self.encode()
        dataset = Dataset(
            train, test, in_order=self.structure.in_order, own_test=own_test, finding=self.structure.finding
        )
        if (times := self.structure.overlapping_times) is not None and not test:
            dataset = replace(dataset, times=times)
        if own_test and test:
            # A training row's out-of-fold features differ from those that it would get as a test row. So to
            # find duplicates, the training rows are encoded again as test rows are.
            has_derived_features = isinstance(schema.layout, TableLayout) and schema.layout.blocks
            dataset = replace(
                dataset,
                copied=_duplicated_rows(
                    encode(rows, schema.layout) if has_derived_features else train.X, test.X
                ),
            )
        if not (isinstance(rows, TypedColumns) and isinstance(schema.layout, TableLayout)):
            return dataset, schema
        from marginlab.features.drift import mark_shifted_columns
        from marginlab.features.leaks import leaking_columns
        from marginlab.features.seen_values import column_learnt_by_heart

        assert test_rows is None or isinstance(test_rows, TypedColumns)
        layout = (
            mark_shifted_columns(schema.layout, test_rows) if test_rows and not own_test else schema.layout
        )
        columns = RawColumns.of(rows, test_rows, layout)
        independent = self.request.independent
        by_heart = None if independent else column_learnt_by_heart(rows, train.y, train.groups)
        # A column that is constant within each group would otherwise seem to fix a label that is, too.
        individuals = self.structure.individuals
        if by_heart:
            individuals = by_heart[1]
        elif individuals is not None and kept is not None:
            individuals = individuals[kept]
        leaking = leaking_columns(train.X, train.y, layout, individuals)
        name = by_heart[0] if by_heart else ""
        dataset = replace(
            dataset, columns=columns, telling=[each for each in leaking if each != name], by_heart=name
        )
        return dataset, replace(schema, layout=layout)

    def _hold_out(self, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the training rows and the held-out rows, and tell the user how they were chosen."""
        in_order = self.structure.in_order
        parts = held_out(self.y, share, seed, self.groups, in_order)
        training_rows, test_rows = apart_in_time(*parts, self.y, self.structure.overlapping_times)
        rows, percent = f"{len(self.y):,} rows", f"{100 * share:g}%"
        if self.groups is not None and not in_order:
            rows += f" in {count_of(self.groups.max() + 1, 'group')}"
        if not len(test_rows):
            raise self.request.error(f"{rows} are too few to hold {percent} of a class out.")
        if untested := [self.classes[index] for index in np.setdiff1d(self.y, self.y[test_rows])]:
            why = (
                "is not among the latest rows" if in_order else f"is too small to give {percent} to the test"
            )
            self.request.warn(f"the class {listing(untested)} {why}.")
        how = (
            "in proportion to the classes"
            if self.groups is None
            else "the latest"
            if in_order
            else "keeping each group whole"
        )
        if between := len(self.y) - len(training_rows) - len(test_rows):
            how += f" of whole groups. So that none is earlier than a training row, {between:,} are not used"
        self.request.say(f"held out {len(test_rows):,} of {rows}, {how}.")
        return training_rows, test_rows

    def _test_part(self, source: FileContents, schema: Schema, request: Request) -> Part:
        """Encode a separate test set. It must have no unknown class, and no group of the training set."""
        classes, y = _required_labels(source, request)
        if unknown := classes[len(schema.classes) :]:
            assert source.labels is not None
            raise request.error(
                f"the label {listing(unknown)} is not among the training classes, {listing(schema.classes)}.",
                source.labels.place(int(np.argmax(y >= len(schema.classes)))),
            )
        if (
            self.source.groups
            and source.groups
            and (both := shared_groups(source.groups, self.source.groups))
        ):
            raise request.error(
                f"the group {listing(both, 3)} is in the training set too, so its score would be too high. "
                "Keep each group in one file, or leave the test file out."
            )
        return Part(encode(source.rows, schema.layout), y, group_indices(source.groups, request))


def encode(rows: Rows, layout: Layout) -> Any:
    """Encode new rows with a layout that was learnt earlier."""
    from marginlab.features.encodings import ENCODINGS

    return ENCODINGS[type(rows)].encode(rows, layout)


def _without_zero_weights(
    source: FileContents, classes: tuple[str, ...], y: np.ndarray
) -> tuple[FileContents, Classes]:
    """Drop the rows of weight 0, and any class that has no rows left."""
    assert source.weights is not None
    kept = np.flatnonzero(source.weights)
    present, y = np.unique(y[kept], return_inverse=True)
    labels, groups = (
        each and replace(each, codes=each.codes[kept]) for each in (source.labels, source.groups)
    )
    names = source.names and [source.names[at] for at in kept]
    source = FileContents(source.rows.take(kept), labels, source.test, names, groups, source.weights[kept])
    return source, (tuple(classes[at] for at in present), y)


def _required_labels(source: FileContents, request: Request) -> Classes:
    if source.labels is None:
        advice = " Put each class's images in a folder of its name." if source.names else ""
        raise request.error(f"there are no labels.{advice}")
    classes, y = classify(source.labels, request)
    require_every_label(source.labels, y, request)
    return classes, y


def _duplicated_rows(train: Any, test: Any) -> np.ndarray:
    """Return whether each test row is a duplicate of a training row."""
    seen = set(_row_digests(train))
    return np.array([digest in seen for digest in _row_digests(test)])


def _row_digests(X: Any) -> Iterator[bytes]:
    if isinstance(X, np.ndarray):
        rows = (row.tobytes() for row in X)
    else:
        X = X.copy()
        X.eliminate_zeros()
        pairs = np.column_stack([X.indices.astype(np.int32), X.data.view(np.int32)])
        rows = (pairs[start:end].tobytes() for start, end in zip(X.indptr[:-1], X.indptr[1:], strict=True))
    return (hashlib.blake2b(row, digest_size=12).digest() for row in rows)
