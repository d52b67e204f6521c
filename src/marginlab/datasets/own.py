"""Loads a user's own files as a study's data set."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from marginlab._words import count_of
from marginlab.datasets.dataset import Dataset
from marginlab.datasets.labelled import Labelled
from marginlab.readers.request import ReaderOptions, Request

_READER_DEFAULTS = [
    (name, list(value) if isinstance(value, tuple) else value)
    for name, value in asdict(ReaderOptions()).items()
]
# These are the readers' options and the two of the split. They enter a study's hashes, so they must stay
# exactly as they are.
DEFAULTS: dict[str, Any] = dict(
    [*_READER_DEFAULTS[:2], ("test_share", 0.25), ("seed", 0), *_READER_DEFAULTS[2:]]
)
# These options may differ between the training set and a later file.
LATER_OPTIONS = ("label", "encoding", "sheet", "anyway")


def own_data(
    path: Path, test_path: Path | None = None, *, later: dict[str, Any] | None = None, **options: Any
) -> Dataset:
    """Read, split and encode the data. `options` may have any key of `DEFAULTS`.

    With `later`, `test_path` is read with those options, and replaces the test rows that `path` would give.
    """
    options, notices = DEFAULTS | options, list[str]()
    share, seed = options.pop("test_share"), options.pop("seed")
    options |= {key: tuple(options[key]) for key, default in _READER_DEFAULTS if isinstance(default, list)}
    dataset, schema = Labelled.load(Request(path, notices.append, **options)).split(
        test_path, share, seed, later
    )
    if test_path and dataset.test and (copied := int(dataset.copied.sum())):
        notices.append(
            f"{test_path}: {copied:,} of {count_of(len(dataset.test.y), 'test row')} also occur among the "
            f"training rows."
        )
    return replace(dataset, classes=list(schema.classes), notices=notices)
