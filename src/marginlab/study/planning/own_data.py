"""The shape of a user's own data, which planning needs. A bad file thus stops before any job."""

import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np

from marginlab._errors import InputError
from marginlab._files import write_json
from marginlab.datasets.catalogue import Shape
from marginlab.datasets.own import own_data
from marginlab.readers.dataset import Dataset
from marginlab.study import paths
from marginlab.study.planning.plan import DataTask


def shape_of(dataset: Dataset) -> Shape:
    X, rows = dataset.train.X, (len(dataset.train.y), len(dataset.test.y) if dataset.test else 0)
    sparse = not isinstance(X, np.ndarray)
    megabytes = (8 * X.nnz if sparse else X.nbytes) * sum(rows) / rows[0] / 1e6
    nonzeros = max(1, X.nnz // rows[0]) if sparse else None
    return Shape(rows, int(np.prod(X.shape[1:])), len(dataset.classes), X.ndim == 4, megabytes, nonzeros)


def own_shape(task: DataTask) -> Shape:
    """Read once, in another process, so that the driver loads neither the data nor the readers."""
    cache = paths.SHAPES / f"{task.id}.json"
    with suppress(OSError, ValueError):
        return _read(cache)
    request = json.dumps([[file.path for file in task.files], task.parameters, str(cache)])
    reader = subprocess.run([sys.executable, "-m", __name__, request], capture_output=True, text=True)
    if reader.returncode:
        raise InputError(
            reader.stderr.strip() or f"reading {task.files[0].path} was killed. Is memory short?"
        )
    return _read(cache)


def _read(cache: Path) -> Shape:
    fields = json.loads(cache.read_text())
    return Shape(**fields | {"rows": tuple(fields["rows"])})


if __name__ == "__main__":
    files, parameters, target = json.loads(sys.argv[1])
    try:
        write_json(Path(target), asdict(shape_of(own_data(*map(Path, files), **parameters))))
    except (InputError, OSError) as error:
        sys.exit(str(error))
