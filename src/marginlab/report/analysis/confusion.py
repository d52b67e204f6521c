"""Which classes a method takes for which."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from marginlab.report.analysis.grids import SIZES, Grid, Place
from marginlab.study.metrics import class_names, confusion_counts
from marginlab.study.store.scores import read_scores

_MOST_CLASSES = 100


class Confusion(NamedTuple):
    """`counts` are summed over the cell's runs."""

    place: Place
    counts: np.ndarray
    classes: list[str]


def confusions(grid: Grid) -> Iterator[Confusion]:
    """For each data set: the best method or every method, as the settings ask, each at its best setting."""
    # Where a sweep changes the data, the best result is only that of the easiest data.
    if grid.output.confusion == "none" or (
        grid.output.confusion == "best" and set(grid.data_keys) - set(SIZES)
    ):
        return
    chosen: dict[tuple[str, str], Place] = {}
    for place in grid.ranked(grid.cells):
        cell = grid.cells[place].cell
        chosen.setdefault((cell.dataset, cell.method if grid.output.confusion == "all" else ""), place)
    order = {row: index for index, row in enumerate(grid.rows)}
    for place in sorted(
        chosen.values(), key=lambda at: (0 if grid.axis else grid.columns.index(at[1]), order[at[0]])
    ):
        yield from _confusion(grid, place)


def _confusion(grid: Grid, place: Place) -> Iterator[Confusion]:
    result, matrices = grid.cells[place], []
    for stored in map(read_scores, result.records):
        if stored is None or stored.scores.shape[1] > _MOST_CLASSES:
            return
        matrices.append(confusion_counts(stored))
    assert result.data is not None
    yield Confusion(place, np.sum(matrices, axis=0), class_names(result.data, len(matrices[0])))
