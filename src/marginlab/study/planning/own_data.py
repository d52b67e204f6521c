"""Reads a user's own data while planning, to find its shape and the hash that identifies it.

A bad file therefore stops the study before any job starts. The result is cached.
"""

import hashlib
import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from marginlab._collector import collect_less
from marginlab._errors import InputError
from marginlab._files import json_digest, write_json
from marginlab._source import source_digest
from marginlab.datasets.catalogue import Shape
from marginlab.datasets.dataset import Dataset
from marginlab.datasets.local_files import Located
from marginlab.datasets.own import own_data
from marginlab.study import paths


def shape_of(dataset: Dataset) -> Shape:
    X, rows = dataset.train.X, (len(dataset.train.y), len(dataset.test.y) if dataset.test else 0)
    sparse = not isinstance(X, np.ndarray)
    megabytes = (8 * X.nnz if sparse else X.nbytes) * sum(rows) / rows[0] / 1e6
    nonzeros = max(1, X.nnz // rows[0]) if sparse else None
    return Shape(rows, int(np.prod(X.shape[1:])), len(dataset.classes), X.ndim == 4, megabytes, nonzeros)


def arrays_digest(dataset: Dataset) -> str:
    """Hash the values that training sees. The dtype of the indices and labels makes no difference."""
    digest = hashlib.sha256()
    for part in filter(None, (dataset.train, dataset.test)):
        # The groups of a separate test file affect no split, so they are left out.
        X, groups = part.X, None if dataset.own_test and part is dataset.test else part.groups
        values, indices = (X, ()) if isinstance(X, np.ndarray) else (X.data, (X.indices, X.indptr))
        digest.update(json.dumps([list(map(int, X.shape)), values.dtype.name, len(indices)]).encode())
        digest.update(np.ascontiguousarray(values).data)
        for integers in (*indices, part.y, *([] if groups is None else [groups])):
            digest.update(integers.astype("<i8").data)
    if dataset.in_order:
        digest.update(b"in order")
    if dataset.times is not None:
        digest.update(dataset.times.astype("<f8").data)
    return digest.hexdigest()


def description_file(files: list[Located], parameters: dict[str, Any]) -> Path:
    """Return the path of the cached description.

    It depends on the readers' source, so new code reads the files again. Finished runs stay valid if the same
    arrays come out.
    """
    key = [
        parameters,
        [(file.path, file.identity) for file in files],
        source_digest("readers", "features", "splits", "datasets"),
    ]
    return paths.SHAPES / f"{json_digest(key)[:16]}.json"


def describe(files: list[Located], parameters: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a `DataTask` that can be known only by reading the files.

    A subprocess reads them once, so that the main process loads neither the data nor the readers.
    """
    cache = description_file(files, parameters)
    with suppress(OSError, ValueError):
        return _read_cached(cache)
    _load_in_subprocess([file.path for file in files], parameters, str(cache))
    return _read_cached(cache)


def _load_in_subprocess(files: list[str], parameters: dict[str, Any], cache: str) -> None:
    request = json.dumps([files, parameters, cache])
    reader = subprocess.run([sys.executable, "-P", "-m", __name__, request], capture_output=True, text=True)
    if reader.returncode:
        raise InputError(reader.stderr.strip() or f"reading {files[0]} was killed. Is memory short?")


def _read_cached(cache: Path) -> dict[str, Any]:
    fields = json.loads(cache.read_text())
    return fields | {"shape": Shape(**fields["shape"] | {"rows": tuple(fields["shape"]["rows"])})}


def _load_and_cache(files: list[str], parameters: dict[str, Any], cache: str) -> None:
    dataset = own_data(*map(Path, files), **parameters)
    fields: dict[str, Any] = {"shape": asdict(shape_of(dataset)), "arrays": arrays_digest(dataset)}
    about = ("classes", "notices", "finding", "in_order", "telling", "by_heart")
    fields |= {key: getattr(dataset, key) for key in about}
    write_json(Path(cache), fields | {"columns": dataset.columns.digest() if dataset.columns else ""})


if __name__ == "__main__":
    collect_less()
    try:
        _load_and_cache(*json.loads(sys.argv[1]))
    except (InputError, OSError) as error:
        sys.exit(str(error))
