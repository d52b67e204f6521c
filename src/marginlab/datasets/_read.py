"""The public `read`."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from marginlab.datasets.labelled import encode
from marginlab.readers.formats import load
from marginlab.readers.labels import class_array, group_indices, optional_labels
from marginlab.readers.request import WARNING, Request, column_names
from marginlab.readers.schema import Schema, TableLayout


@dataclass(frozen=True, eq=False)
class Data:
    """What `read` found in a file.

    Attributes:
        X: float32 rows (CSR for LIBSVM, otherwise dense), or uint8 images (n, C, H, W).
        y: Each row's label: integers if all are whole numbers, otherwise text. None if there are no labels.
        classes: The training set's labels, sorted.
        feature_names: The names of a table's features, such as "age" or "colour=red". Otherwise None.
        notes: A sentence for each thing that was chosen, filled in or left out.
        groups: With `group`, a number for each row's group, as scikit-learn's splitters take. Otherwise None.
    """

    X: Any
    y: np.ndarray | None
    classes: np.ndarray
    feature_names: list[str] | None
    notes: list[str]
    _schema: Schema = field(repr=False)
    groups: np.ndarray | None = None


def read(
    path: str | os.PathLike[str],
    like: Data | None = None,
    *,
    label: str | int | None = None,
    ignore: Iterable[str | int] = (),
    group: str | int | None = None,
    categorical: Iterable[str | int] = (),
    keep: Iterable[str | int] = (),
    encoding: str | None = None,
    image_size: int | None = None,
    sheet: str | None = None,
    anyway: bool = False,
) -> Data:
    """Read a table, a LIBSVM file, arrays or a folder of images. The format is told from the content.

    Args:
        path: The file, which may be compressed, or the folder.
        like: The training set, as `read` returned it. It fixes the columns, their encoding and the classes.
        label: The label column's name, or its number from 1. By default, the one with an obvious name.
        ignore: Columns of a training set to leave out, by name or number.
        group: The column that says which rows belong together, such as a patient's. It is no feature.
        categorical: Columns of a training set whose numbers are codes, to be encoded as text is.
        keep: Columns of a training set to use even if they seem to number the rows, such as a year.
        encoding: The encoding of a text file, such as "cp1250". By default UTF-8.
        image_size: Read a training set's images at this height and width.
        sheet: The sheet of a workbook that has several.
        anyway: Only warn if a later file's columns are far from the training set's.

    Raises:
        ValueError: The file is broken or ambiguous. The message names the place and the cause.
    """
    from marginlab.features.encoder import Encoder

    if like is not None and not isinstance(like, Data):
        raise TypeError(f"like must be what read returned for the training set, not {type(like).__name__}.")
    notes: list[str] = []
    request = Request(
        Path(path),
        notes.append,
        like._schema if like else None,
        label=None if label is None else str(label),
        ignore=column_names(ignore),
        group=None if group is None else str(group),
        categorical=column_names(categorical),
        keep=column_names(keep),
        encoding=encoding,
        image_size=image_size,
        sheet=sheet,
        anyway=anyway,
    )
    if like and (request.ignore or request.categorical or request.keep or image_size):
        raise ValueError(
            "ignore, categorical, keep and image_size apply to the training set: like fixes them."
        )
    source = load(request)
    if source.test:
        request.say("this has a training and a test part. Read it again with like= for the test part.")
    classes, indices = optional_labels(source.labels, request)
    # Features made from labels would leak into the caller's own folds.
    schema = request.like or Schema(Encoder(plain=True).fit(source.rows, indices).layout_, classes)
    X = encode(source.rows, schema.layout)
    for note in notes:
        if note.startswith(WARNING):
            warnings.warn(note.removeprefix(WARNING), stacklevel=2)
    names = schema.layout.feature_names() if isinstance(schema.layout, TableLayout) else None
    y = None if indices is None else class_array(classes)[indices]
    groups = group_indices(source.groups, request)
    return Data(X, y, class_array(schema.classes), names, notes, schema, groups)
