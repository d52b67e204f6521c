"""What the tuned nets tried, and what they chose."""

from collections.abc import Iterator
from typing import Any

from marginlab.report.analysis.grids import Grid
from marginlab.report.analysis.statistics import spread
from marginlab.report.rendering.document import Table
from marginlab.report.rendering.phrases import percent_decimals, plus_minus


def candidate_tables(grid: Grid) -> Iterator[Table]:
    rows = []
    for (row, column), result in grid.cells.items():
        if result.gap:
            continue
        place = [grid.column_label(column)] * (len(grid.columns) > 1)
        for index, candidate in sorted(enumerate(result.candidates), key=lambda pair: _order(pair[1])):
            accuracies = [record["details"]["validation"][index] for record in result.records]
            rows.append(
                [
                    ", ".join([grid.label(row), *place]),
                    _described(candidate),
                    "diverged"
                    if None in accuracies
                    else plus_minus(spread(accuracies), percent_decimals(grid)),
                    str(sum(record["chosen"] == candidate for record in result.records)),
                ]
            )
    if rows:
        caption = (
            f"{grid.title}: each candidate's cross-validated accuracy on the training examples, in percent, "
            "as mean ± standard deviation over the runs, and how many runs chose it."
        )
        yield Table(
            f"{grid.name}.tuning", caption, "llrr", ["Method", "Candidate", "Accuracy", "Chosen"], rows
        )


def _pairs(candidate: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The arguments of a user's function stand beside the other settings."""
    for key, value in candidate.items():
        yield from _pairs(value) if isinstance(value, dict) else [(key, value)]


def _order(candidate: dict[str, Any]) -> list[tuple[float, str]]:
    return [
        (value, "") if isinstance(value, int | float) else (0, str(value)) for _, value in _pairs(candidate)
    ]


def _described(candidate: dict[str, Any]) -> str:
    return ", ".join(
        f"{key} {format(value, 'g' * isinstance(value, float))}" for key, value in _pairs(candidate)
    )
