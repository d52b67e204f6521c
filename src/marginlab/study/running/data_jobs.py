"""Does the work of the jobs that download a data set, prepare its arrays and draw its splits.

`marginlab.jobs` calls these functions, and so does `verify` when prepared data is missing.
"""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from marginlab._errors import InputError
from marginlab._files import file_digest
from marginlab._words import say
from marginlab.datasets.catalogue import OWN, SOURCES
from marginlab.datasets.dataset import (
    Dataset,
    Part,
    load_training_groups,
    load_training_labels,
    save_dataset,
    save_split,
)
from marginlab.datasets.local_files import Located, content_digest, digest_file_of
from marginlab.datasets.synthetic import noisy_labels
from marginlab.splits.folds import cross_validation_fold
from marginlab.splits.holdout import apart_in_time
from marginlab.splits.subsets import rows_for_percent, training_rows
from marginlab.study import paths
from marginlab.study.locks import lock
from marginlab.study.planning.backbone import folder_in_study
from marginlab.study.planning.identity import require_unchanged
from marginlab.study.planning.own_data import arrays_digest, description_file, shape_of
from marginlab.study.planning.plan import DataTask, SplitTask
from marginlab.study.running.job_data import ProgressPrinter


def download_data(task: DataTask) -> list[Path]:
    """Download the data set's files unless they are there already, and return their paths."""
    from marginlab.datasets.downloads import fetch

    official = {file.name: file for each in SOURCES[task.source].files for file in [each.otherwise or each]}
    wanted = {Path(file.path): official[file.name] for file in task.files if file.status == "download"}
    for path, file in wanted.items():
        # Two data sets can share a file, and their jobs must not both append to it.
        with lock(paths.LOCKS / f"download-{path.parent.name}-{path.name}", wait=True) or nullcontext():
            fetch(file, path, say)
    return list(wanted)


def prepare_data(task: DataTask, threads: int = 1, prepared: Path | None = None) -> None:
    dataset = _features(task, threads) if task.backbone else _read(task)
    if task.noise:
        seed = task.parameters.get("seed", 0)
        dataset = replace(
            dataset, noisy_y=noisy_labels(dataset.train.y, task.shape.classes, task.noise, seed)
        )
    save_dataset(dataset, prepared or paths.prepared(task.id))


def _features(task: DataTask, threads: int) -> Dataset:
    """Read the data set, and replace its images by the backbone's features."""
    import torch

    from marginlab.backbones.network import FeatureExtractor
    from marginlab.readers.images.arrays import as_picture

    assert task.backbone
    torch.set_num_threads(threads)
    name, size = task.backbone.name, task.backbone.size
    network = FeatureExtractor(name, folder_in_study(name), size=size)
    require_unchanged(task.backbone, network.backbone, f"the backbone {name}")
    network.progress = ProgressPrinter(f"Features from {name}").report
    if task.source == OWN:
        # A user's images go from their files to the network in small batches, without being shrunk first.
        return _read(replace(task, parameters=task.parameters | {"image_size": size, "embed": network.embed}))

    def embedded(part: Part) -> Part:
        return replace(part, X=network.embed(map(as_picture, part.X), len(part.y)))

    images = _read(replace(task, shape=SOURCES[task.source].shape))
    return replace(images, train=embedded(images.train), test=images.test and embedded(images.test))


def _read(task: DataTask) -> Dataset:
    source = SOURCES[task.source]
    origin = [_origin(located) for located in task.files]
    # Large files are unpacked beside the output, since the system's temporary folder is often small or in
    # memory.
    scratch = {"scratch": paths.PREPARED} if source.shape.streamed else {}
    try:
        dataset = source.load(*(Path(file.path) for file in task.files), **task.parameters, **scratch)
    except ValueError as error:
        _forget_digests(task)
        raise InputError(str(error)) from None
    if task.arrays and arrays_digest(dataset) != task.arrays:
        description_file(task.files, task.parameters).unlink(missing_ok=True)
        raise InputError(f"{task.files[0].path} no longer reads as it did. Start the study again.")
    if source.files and (mismatch := _mismatch(dataset, task)):
        if not any(file.listed for file in task.files):
            _refuse(task, mismatch)
        rows = dict(zip(("rows", "test_rows"), map(str, shape_of(dataset).rows), strict=True))
        origin = [file | rows | {"status": "resized"} for file in origin]
        dataset = replace(dataset, notices=[f"Local files: {mismatch}."])
    for notice in dataset.notices:
        say(notice)
    return replace(dataset, origin=origin)


def _origin(located: Located) -> dict[str, str]:
    """Return a file's provenance for the records, after checking that it has not changed since planning."""
    path = Path(located.path)
    digest = content_digest(path) if located.status == "own" else file_digest(path)
    algorithm, planned = located.identity.split(":")
    if algorithm != "official":
        require_unchanged(
            planned, digest if algorithm == "sha256" else file_digest(path, algorithm), str(path)
        )
    status = "official" if located.status == "download" and algorithm != "official" else located.status
    return {"file": located.name, "sha256": digest, "status": status}


def _mismatch(dataset: Dataset, task: DataTask) -> str | None:
    """Describe any difference from the expected shape, the only check on a file with no known checksum."""
    shape, found = task.shape, shape_of(dataset)
    if (found.rows, found.features) == (shape.rows, shape.features):
        return None
    return (
        f"found {found.rows[0]:,} + {found.rows[1]:,} rows of {found.features:,} features, but {task.source} "
        f"has {shape.rows[0]:,} + {shape.rows[1]:,} rows of {shape.features:,}"
    )


def _refuse(task: DataTask, mismatch: str) -> None:
    _forget_digests(task)
    raise InputError(
        f"{' and '.join(file.path for file in task.files)}: {mismatch}. Delete and fetch again, or list "
        "the files in a local data folder's SHA256SUMS."
    )


def _forget_digests(task: DataTask) -> None:
    """Delete the checksums noted at download, so that a good copy is not later compared with a bad one."""
    for file in task.files:
        if file.status == "download":
            digest_file_of(Path(file.path)).unlink(missing_ok=True)


def make_split(task: SplitTask, prepared: Path | None = None) -> None:
    prepared = prepared or paths.prepared(task.data)
    (y, classes), (groups, in_order, times) = load_training_labels(prepared), load_training_groups(prepared)
    pool, test_rows = np.arange(len(y)), None
    if fold := task.fold:
        parts = cross_validation_fold(y, groups, in_order, fold.seed, fold.index, fold.count)
        pool, test_rows = apart_in_time(*parts, y, times)
    count = task.count or rows_for_percent(task.percent or 100, len(pool))
    if count > len(y):
        raise InputError(f"the split {task.id} asks for {count:,} rows, but the data has {len(y):,}.")
    # A time series' groups are long periods. They need not stay whole, since every row in the pool is earlier
    # than the test rows.
    groups_to_keep = None if in_order or groups is None else groups[pool]
    rows = pool[
        training_rows(
            y[pool], kind=task.kind, count=min(count, len(pool)), seed=task.seed, groups=groups_to_keep
        )
    ]
    advice = "Use more rows" + (", or kind: stratified." if task.kind == "first" else ".")
    if len(np.unique(y[rows])) < 2:
        raise InputError(f"the split {task.id} holds only one class. {advice}")
    for notice in missing_classes(y, rows, classes):
        say(f"warning: {notice} {advice}")
    save_split(paths.split(task.id), rows, np.setdiff1d(pool, rows) if test_rows is None else test_rows)


def missing_classes(y: np.ndarray, rows: np.ndarray | None, classes: list[str]) -> list[str]:
    absent = [] if rows is None else np.setdiff1d(y, y[rows]).tolist()
    names = ", ".join(classes[index] if classes else str(index) for index in absent)
    return [f"The {len(y[rows]):,} training rows hold none of the class {names}."] if absent else []
