"""A plan's cells, filled with the records that exist."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from marginlab.report.analysis.cells import Result
from marginlab.report.analysis.comparison import Comparison, compare_all
from marginlab.report.analysis.grids import Grid, grids_of
from marginlab.report.analysis.metrics import Unavailable, measure
from marginlab.study.planning.plan import Experiment, Plan
from marginlab.study.settings.output import Metric, ReportSettings
from marginlab.study.store.failures import failures
from marginlab.study.store.records import Record
from marginlab.study.store.scores import read_scores
from marginlab.study.store.states import run_states


@dataclass(frozen=True)
class Results:
    """`imported` names the file that each imported run came from."""

    plan: Plan
    records: dict[str, Record]
    cells: list[Result]
    output: ReportSettings
    imported: dict[str, str]

    @cached_property
    def comparisons(self) -> dict[Result, Comparison]:
        """For the cells that the papers give a figure for."""
        return compare_all(self.cells)

    @cached_property
    def method_names(self) -> list[str]:
        return list(dict.fromkeys(result.cell.method for result in self.cells))

    def grids(self, experiment: Experiment | None = None) -> Iterator[Grid]:
        return (grid for grid in self._grids if experiment is None or grid.experiment is experiment)

    @cached_property
    def _grids(self) -> list[Grid]:
        return [
            grid
            for each in self.plan.experiments
            for grid in grids_of(each, [r for r in self.cells if r.experiment is each], self.output)
        ]


def load_results(plan: Plan) -> Results:
    """From the plan, never from a listing: the folder also holds the runs of other studies and settings."""
    states, output = run_states(plan), ReportSettings.model_validate(plan.report)
    records, cells = states.with_results, []
    measured: dict[tuple[str, str], float | Unavailable] = {}
    for experiment in plan.experiments:
        from_scores = [
            metric for metric in map(output.metric, experiment.metrics) if metric.reads != "record"
        ]
        for cell in experiment.cells:
            runs = [plan.runs[run_id] for run_id in cell.runs]
            finished = [records[run_id] for run_id in cell.runs if run_id in records]
            for record in finished:
                measured |= _measure(
                    record, [m for m in from_scores if (record["id"], m.name) not in measured]
                )
            data = plan.data[runs[0].data] if runs else None
            split = plan.splits[runs[0].split] if runs and runs[0].split else None
            may_be_partial = output.partial and not failures(set(cell.runs) - records.keys())
            cells.append(Result(experiment, cell, runs, finished, data, split, measured, may_be_partial))
    return Results(plan, records, cells, output, states.imported)


def _measure(record: Record, metrics: list[Metric]) -> dict[tuple[str, str], float | Unavailable]:
    if not metrics or record["status"] == "diverged":
        return {}
    stored = read_scores(record)
    return {(record["id"], metric.name): measure(metric, stored) for metric in metrics}
