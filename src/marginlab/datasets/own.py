"""A user's own files, as a study's data set."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from marginlab._words import count_of
from marginlab.datasets.dataset import Dataset
from marginlab.datasets.labelled import Labelled
from marginlab.readers.request import Request

DEFAULTS: dict[str, Any] = {
    "label": None,
    "ignore": [],
    "test_share": 0.25,
    "seed": 0,
    "group": None,
    "categorical": [],
    "keep": [],
    "encoding": None,
    "image_size": None,
    "sheet": None,
    "time": None,
    "independent": False,
    "anyway": False,
}


def own_data(path: Path, test_path: Path | None = None, **options: Any) -> Dataset:
    """`options` are those of DEFAULTS."""
    options, notices = DEFAULTS | options, list[str]()
    share, seed = options.pop("test_share"), options.pop("seed")
    options |= {key: tuple(options[key]) for key in ("ignore", "categorical", "keep")}
    dataset, schema = Labelled.load(Request(path, notices.append, **options)).split(test_path, share, seed)
    if test_path and dataset.test and (copied := int(dataset.copied.sum())):
        notices.append(
            f"{test_path}: {copied:,} of {count_of(len(dataset.test.y), 'test row')} also occur among the "
            f"training rows."
        )
    return replace(dataset, classes=list(schema.classes), notices=notices)
