"""Which data sets share their training data, and so count as one in a test across data sets."""

from collections.abc import Hashable

from marginlab.datasets.catalogue import OWN, SOURCES
from marginlab.report.analysis.cells import CellResult

# A generator draws the same training points whatever these are, only more of them or with some relabelled.
_SAME_POINTS = ("train", "test", "noise")


def sharing_training_data(cells: list[CellResult]) -> list[list[int]]:
    """Group the cells' indices, so that no two groups have training data in common."""
    origins = list(map(_origins, cells))
    groups: list[list[int]] = []
    for index, own in enumerate(origins):
        related = [group for group in groups if any(own & origins[member] for member in group)]
        joined = sorted([index, *(member for group in related for member in group)])
        groups = [*(group for group in groups if group not in related), joined]
    return sorted(groups)


def _origins(cell: CellResult) -> set[Hashable]:
    """Where its training rows come from. A test file, a held-out share or a backbone makes no difference."""
    data = cell.data
    assert data
    if SOURCES[data.source].synthetic:
        problem = sorted(item for item in data.parameters.items() if item[0] not in (*_SAME_POINTS, "seed"))
        draws = range(len({run.data for run in cell.runs}))
        return {(data.source, *problem, data.parameters["seed"] + draw) for draw in draws}
    if data.source == OWN:
        # The id finds the same arrays in files of different formats.
        return {data.id, (data.files[0].identity, data.parameters.get("sheet"))}
    return {SOURCES[data.source].drawn_from or data.source}
