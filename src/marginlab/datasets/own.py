"""A user's own files, as a study's data set."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from marginlab.readers.dataset import Dataset

DEFAULTS: dict[str, Any] = {"label": None, "ignore": [], "test_share": 0.25, "seed": 0}


def own_data(path: Path, test_path: Path | None = None, **options: Any) -> Dataset:
    from marginlab.readers import read_for_study

    notices: list[str] = []
    dataset, classes = read_for_study(path, test_path, notify=notices.append, **DEFAULTS | options)
    return replace(dataset, classes=classes, notices=notices)
