"""What the tuned nets tried, and what they chose."""

from collections.abc import Iterator

from marginlab.report.analysis.labels import method_label
from marginlab.report.analysis.results import Grid
from marginlab.report.analysis.statistics import spread
from marginlab.report.rendering.document import Table
from marginlab.report.rendering.wording import column_label, plus_minus


def candidate_tables(grid: Grid) -> Iterator[Table]:
    rows = []
    for (method, column), result in grid.cells.items():
        if result.gap:
            continue
        place = [column_label(grid.experiment.axis, column)] * (len(grid.columns) > 1)
        for index, candidate in sorted(enumerate(result.candidates), key=lambda pair: list(pair[1].values())):
            accuracies = [record["details"]["validation"][index] for record in result.records]
            rows.append(
                [
                    ", ".join([method_label(method), *place]),
                    ", ".join(f"{key} {value:g}" for key, value in candidate.items()),
                    "diverged" if None in accuracies else plus_minus(spread(accuracies)),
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
