"""The one form in which every data set reaches training, and its file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from marginlab._errors import InputError
from marginlab._files import replacing
from marginlab.datasets.raw_columns import RawColumns
from marginlab.readers.libsvm.stored_rows import StoredRows


@dataclass(frozen=True)
class Part:
    """`X` holds uint8 images (n, C, H, W) or float32 rows, dense, CSR or stored; `y` holds class indices.

    Rows with the same number in `groups` belong together, and must not lie on both sides of a split.
    """

    X: Any
    y: np.ndarray
    groups: np.ndarray | None = None
    weights: np.ndarray | None = None

    def take(self, rows: np.ndarray | None) -> "Part":
        if rows is None:
            return self
        return Part(*(None if values is None else values[rows] for values in vars(self).values()))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Dataset:
    """`test` is None for a set without an official test part.

    `origin` describes the files that were read, `classes` names the classes if they are not just numbers,
    and `notices` says what the reader had to decide or found suspicious. `finding` says which rows
    belong together, and with `in_order` their groups are runs in time. With `own_test`, the user chose the
    test rows. `copied` then marks those that are training rows too. `telling` names columns that fix the
    label, and `by_heart` one whose values the score leans on having seen. `times` are there if the periods
    of `train` overlap in time. `noisy_y` replaces the labels of `train` wherever those rows are trained on.
    """

    train: Part
    test: Part | None
    origin: list[dict[str, str]] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    in_order: bool = False
    own_test: bool = False
    finding: str = ""
    telling: list[str] = field(default_factory=list)
    columns: RawColumns | None = None
    copied: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    noisy_y: np.ndarray | None = None
    by_heart: str = ""
    times: np.ndarray | None = None


_CSR_FIELDS = ("data", "indices", "indptr", "shape")


def save_dataset(dataset: Dataset, path: Path) -> None:
    about = {key: getattr(dataset, key) for key in ("origin", "classes", "notices", "in_order")}
    arrays: dict[str, Any] = {}
    if dataset.columns:
        about["columns"], arrays = dataset.columns.stored()
        arrays["columns_digest"] = np.array(dataset.columns.digest())
    arrays["about"] = np.array(json.dumps(about))
    arrays |= {key: values for key in ("noisy_y", "times") if (values := getattr(dataset, key)) is not None}
    stored: dict[str, StoredRows] = {}
    for name, part in (("train", dataset.train), ("test", dataset.test)):
        if part is None:
            continue
        arrays[f"{name}_y"] = part.y
        if part.groups is not None:
            arrays[f"{name}_groups"] = part.groups
        if isinstance(part.X, np.ndarray):
            arrays[f"{name}_X"] = part.X
        elif isinstance(part.X, StoredRows):
            stored[name] = part.X
        else:
            arrays |= {f"{name}_{key}": np.asarray(getattr(part.X, key)) for key in _CSR_FIELDS}
    with replacing(path) as temporary:
        with temporary.open("wb") as file:
            np.savez(file, **arrays)
        for name, rows in stored.items():
            with ZipFile(temporary, "a") as archive:
                rows.save(archive, name)


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The arrays of a prepared data set or a split."""
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            yield arrays
    except (BadZipFile, EOFError, KeyError, ValueError):
        raise InputError(f"{path} is damaged. Delete it, and it will be made again.") from None


def load_dataset(path: Path) -> Dataset:
    with opened(path) as arrays:
        test = _load_part(arrays, "test") if "test_y" in arrays else None
        about = json.loads(arrays["about"].item())
        if "columns" in about:
            about["columns"] = RawColumns.restored(about["columns"], arrays)
        return Dataset(_load_part(arrays, "train"), test, **about, noisy_y=arrays.get("noisy_y"))


def load_training_labels(path: Path) -> tuple[np.ndarray, list[str]]:
    """The class indices, and the classes' names."""
    with opened(path) as arrays:
        return arrays["train_y"], json.loads(arrays["about"].item())["classes"]


def load_training_groups(path: Path) -> tuple[np.ndarray | None, bool, np.ndarray | None]:
    """And whether they are periods of time, and the times if those periods overlap."""
    with opened(path) as arrays:
        in_order = json.loads(arrays["about"].item()).get("in_order", False)
        return arrays.get("train_groups"), in_order, arrays.get("times")


def has_columns(path: Path, digest: str) -> bool:
    with opened(path) as arrays:
        return str(arrays.get("columns_digest")) == digest


def save_split(path: Path, train: np.ndarray, rest: np.ndarray) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, train=train, rest=rest)


def load_split(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The training rows, and those that test it if the data set has no test part."""
    with opened(path) as arrays:
        return arrays["train"], arrays["rest"]


def _load_part(arrays: Any, name: str) -> Part:
    y, groups = arrays[f"{name}_y"], arrays.get(f"{name}_groups")
    if f"{name}_X" in arrays:
        return Part(arrays[f"{name}_X"], y, groups)
    if f"{name}_pairs" in arrays:
        return Part(StoredRows.load(arrays, name), y, groups)
    from scipy.sparse import csr_matrix

    data, indices, indptr, shape = (arrays[f"{name}_{key}"] for key in _CSR_FIELDS)
    return Part(csr_matrix((data, indices, indptr), shape=tuple(shape)), y, groups)
