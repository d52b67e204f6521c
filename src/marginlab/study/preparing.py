"""The jobs that obtain a data set and split it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from marginlab._errors import InputError
from marginlab._files import file_digest, write_text
from marginlab.datasets._dataset import Dataset, load_training_labels, save_dataset
from marginlab.datasets._locate import Located, content_digest
from marginlab.datasets._sources import SOURCES
from marginlab.datasets._splits import rows_for_percent, save_split, training_rows
from marginlab.study import paths
from marginlab.study.identity import loader_digest, require_unchanged
from marginlab.study.plan import DataTask, SplitTask
from marginlab.study.progress import say


def download_data(task: DataTask) -> None:
    from marginlab.datasets._download import fetch

    for located, file in zip(task.files, SOURCES[task.source].files, strict=True):
        if located.status == "download":
            fetch(file, Path(located.path), say)
    write_text(paths.DOWNLOADED / task.id, "")


def prepare_data(task: DataTask) -> None:
    require_unchanged(task.code, loader_digest(task.source), f"the code that reads {task.source}")
    source = SOURCES[task.source]
    origin = [_origin(located) for located in task.files]
    try:
        dataset = source.load(*(Path(file.path) for file in task.files), **task.parameters)
    except ValueError as error:
        raise InputError(str(error)) from None
    if source.files and not any(file.listed for file in task.files):
        _check_counts(dataset, task)
    for notice in dataset.notices:
        say(notice)
    save_dataset(replace(dataset, origin=origin), paths.prepared(task.id))


def _origin(located: Located) -> dict[str, str]:
    path = Path(located.path)
    digest = content_digest(path) if located.status == "own" else file_digest(path)
    algorithm, planned = located.identity.split(":")
    if algorithm != "official":
        require_unchanged(
            planned, digest if algorithm == "sha256" else file_digest(path, algorithm), str(path)
        )
    status = "official" if located.status == "download" and algorithm != "official" else located.status
    return {"file": located.name, "sha256": digest, "status": status}


def _check_counts(dataset: Dataset, task: DataTask) -> None:
    """The only check on a file that has no published checksum."""
    shape = task.shape
    rows = (len(dataset.train.y), len(dataset.test.y) if dataset.test else 0)
    features = int(np.prod(dataset.train.X.shape[1:]))
    if (rows, features) != (shape.rows, shape.features):
        raise InputError(
            f"{' and '.join(file.path for file in task.files)}: found {rows[0]:,} + {rows[1]:,} rows of "
            f"{features:,} features, but {task.source} has {shape.rows[0]:,} + {shape.rows[1]:,} rows of "
            f"{shape.features:,}. Fetch it again, or list it in a local data folder's SHA256SUMS."
        )


def make_split(task: SplitTask) -> None:
    y, classes = load_training_labels(paths.prepared(task.data))
    count = task.count or rows_for_percent(task.percent or 100, len(y))
    if count > len(y):
        raise InputError(f"the split {task.id} asks for {count:,} rows, but the data has {len(y):,}.")
    rows = training_rows(y, kind=task.kind, count=count, seed=task.seed)
    advice = "Use more rows" + (", or kind: stratified." if task.kind == "first" else ".")
    if len(np.unique(y[rows])) < 2:
        raise InputError(f"the split {task.id} holds only one class. {advice}")
    for notice in missing_classes(y, rows, classes):
        say(f"warning: {notice} {advice}")
    save_split(paths.split(task.id), rows, len(y))


def missing_classes(y: np.ndarray, rows: np.ndarray | None, classes: list[str]) -> list[str]:
    absent = [] if rows is None else np.setdiff1d(y, y[rows]).tolist()
    names = ", ".join(classes[index] if classes else str(index) for index in absent)
    return [f"The {len(y[rows]):,} training rows hold none of the class {names}."] if absent else []
