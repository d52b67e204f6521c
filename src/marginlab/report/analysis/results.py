"""A plan's cells, filled with the records that exist."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from marginlab.report.analysis.cells import CellResult, measured_from_scores, metric_names
from marginlab.report.analysis.comparison import Comparison, comparisons_of
from marginlab.report.analysis.effects import Effects, effects_of
from marginlab.report.analysis.further_tests import (
    CALIBRATION_METRICS,
    count_retrained,
    reported_metrics,
    under_each_test,
)
from marginlab.report.analysis.grids import Grid, grids_of
from marginlab.report.analysis.ranks import Ranks, ranks_of
from marginlab.report.analysis.score_cache import ScoreCache
from marginlab.study import paths
from marginlab.study.metrics import Unavailable, direction
from marginlab.study.planning.plan import Evaluation, Experiment, Plan
from marginlab.study.settings.evaluations import PLAIN
from marginlab.study.settings.output import METRICS, MetricSettings, ReportSettings
from marginlab.study.store.evaluations import Result
from marginlab.study.store.failures import failures
from marginlab.study.store.records import Record
from marginlab.study.store.scores import read_scores
from marginlab.study.store.states import run_states


@dataclass(frozen=True)
class Results:
    """`imported` names the file that each imported run came from. `tested` holds the stored results of
    the further tests.
    """

    plan: Plan
    records: dict[str, Record]
    cells: list[CellResult]
    output: ReportSettings
    imported: dict[str, str]
    tested: dict[str, dict[str, Result]] = field(default_factory=dict)
    cache: ScoreCache = field(default_factory=ScoreCache)

    @cached_property
    def under_tests(self) -> dict[CellResult, dict[str, CellResult]]:
        """For the cells that have further tests, by the test's name. The plain test comes first."""
        return {
            result: under_each_test(result, self.plan.evaluations, self.tested, self.output)
            for result in self.cells
            if result.cell.tests
        }

    def tested_metrics(self, result: CellResult) -> Iterator[tuple[str, str, CellResult]]:
        """Yield a name such as `accuracy@noise`, its metric, and the cell under that test.

        The plain test has such names only where a model was trained again, and to set beside a temperature.
        """
        tests = {name: self.plan.evaluations[test] for name, test in result.cell.tests.items()}
        is_scaled = any(test.kind == "temperature" for test in tests.values())
        for test, view in self.under_tests.get(result, {}).items():
            names = reported_metrics(view, tests.get(test)) if test != PLAIN or count_retrained(view) else []
            if test == PLAIN and is_scaled:
                names += [name for name in CALIBRATION_METRICS if name not in result.experiment.metrics]
            yield from ((f"{name}@{test}", name, view) for name in names)

    def evaluations_of(self, grid: Grid) -> dict[str, Evaluation]:
        tests = next((result.cell.tests for result in grid.results if result.cell.tests), {})
        return {name: self.plan.evaluations[test] for name, test in tests.items()}

    def tested_grids(self, grid: Grid) -> dict[str, Grid]:
        """The same grid under each test, by the test's name. It is empty without further tests."""
        return self._tested_grids[grid.name]

    @cached_property
    def _tested_grids(self) -> dict[str, dict[str, Grid]]:
        def under(test: str, grid: Grid) -> Grid:
            # A cell that is not run has no tests.
            return replace(grid, results=[self.under_tests.get(r, {test: r})[test] for r in grid.results])

        names = {grid.name: self.evaluations_of(grid) for grid in self._grids}
        return {
            grid.name: {test: under(test, grid) for test in (PLAIN, *names[grid.name]) if names[grid.name]}
            for grid in self._grids
        }

    @cached_property
    def comparisons(self) -> dict[CellResult, dict[str, Comparison]]:
        """For the cells that have a published figure, by metric."""
        found = {r: {each.metric.name: each for each in comparisons_of(r, self.output)} for r in self.cells}
        return {result: by_metric for result, by_metric in found.items() if by_metric}

    @property
    def all_comparisons(self) -> list[Comparison]:
        return [each for by_metric in self.comparisons.values() for each in by_metric.values()]

    def comparison(self, result: CellResult, metric: str) -> Comparison | None:
        return self.comparisons.get(result, {}).get(metric)

    @cached_property
    def ranks(self) -> list[Ranks]:
        return [
            ranks
            for each in self.plan.experiments
            for name in metric_names(each)
            for ranks in ranks_of([r for r in self.cells if r.experiment is each], self.output.metric(name))
        ]

    @cached_property
    def effects(self) -> dict[str, Effects | None]:
        """By the name of each grid."""
        return {grid.name: effects_of(grid) for grid in self.grids()}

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
    output = _with_directions(output, plan, records)
    cache = ScoreCache(paths.stamp(plan.study, "measured"))
    measured: dict[tuple[str, str], float | Unavailable] = {}
    for experiment in plan.experiments:
        from_scores = [
            metric for metric in map(output.metric, experiment.metrics) if metric.reads != "record"
        ]
        for cell in experiment.cells:
            runs = [plan.runs[run_id] for run_id in cell.runs]
            finished = [records[run_id] for run_id in cell.runs if run_id in records]
            for record in finished:
                measured |= measured_from_scores(
                    record, [m for m in from_scores if (record["id"], m.name) not in measured], cache
                )
            data = plan.data[runs[0].data] if runs else None
            split = plan.splits[runs[0].split] if runs and runs[0].split else None
            failure = next(iter(failures(run for run in cell.runs if run not in records).values()), None)
            title = plan.settings["datasets"][cell.dataset].get("title")
            may_be_partial = output.partial and failure is None
            cells.append(
                CellResult(
                    experiment,
                    cell,
                    runs,
                    finished,
                    data,
                    split,
                    measured,
                    may_be_partial,
                    failure,
                    title,
                    cache=cache,
                )
            )
    return Results(plan, records, cells, output, states.imported, states.tested, cache)


def _with_directions(output: ReportSettings, plan: Plan, records: dict[str, Record]) -> ReportSettings:
    """Which way each own metric is better, where the user has not said so."""
    metrics = dict(output.metrics)
    for experiment in plan.experiments:
        for name in (name for name in experiment.metrics if name not in METRICS):
            given = metrics.get(name, MetricSettings())
            runs = (records[run] for cell in experiment.cells for run in cell.runs if run in records)
            if not given.better and (stored := next(filter(None, map(read_scores, runs)), None)):
                better = direction(name, stored.scores.shape[1], len(stored.y_true))
                metrics[name] = given.model_copy(update={"better": better})
    return output.model_copy(update={"metrics": metrics})
