"""A user's own files, as a study's data set."""

from dataclasses import replace
from pathlib import Path

from marginlab.datasets._dataset import Dataset


def own_data(
    path: Path, test_path: Path | None = None, *, label: str | None, test_share: float, seed: int
) -> Dataset:
    from marginlab.datasets._reading import read_for_study

    notices: list[str] = []
    dataset, classes = read_for_study(
        path, test_path, label=label, test_share=test_share, seed=seed, notify=notices.append
    )
    return replace(dataset, classes=classes, notices=notices)
