"""A plan's cells, filled with the records that exist."""

from collections.abc import Iterator
from dataclasses import dataclass

from marginlab.datasets.splits import rows_for_percent
from marginlab.report.analysis.statistics import Spread, spread
from marginlab.study.planning.plan import Cell, DataTask, Experiment, Plan, Run, SplitTask
from marginlab.study.store.records import Record
from marginlab.study.store.stock import take_stock


@dataclass(frozen=True)
class Result:
    """One cell. `runs` are those planned, and `records` those finished."""

    experiment: Experiment
    cell: Cell
    runs: list[Run]
    records: list[Record]
    data: DataTask | None
    split: SplitTask | None

    @property
    def diverged(self) -> int:
        return sum(record["status"] == "diverged" for record in self.records)

    @property
    def gap(self) -> str | None:
        """Why the cell has no mean. A mean over the runs that happened to survive would flatter it."""
        if self.cell.not_run:
            return "not run"
        if self.diverged:
            return "diverged"
        return "incomplete" if len(self.records) < len(self.runs) else None

    @property
    def is_net(self) -> bool:
        return bool(self.runs) and self.runs[0].family == "nets"

    @property
    def is_head(self) -> bool:
        return bool(self.runs and self.runs[0].net)

    @property
    def candidates(self) -> list[dict[str, float]]:
        """What a tuned net chooses among. Empty for any other method."""
        return self.runs[0].settings.get("candidates", []) if self.runs else []

    @property
    def resized(self) -> dict[str, str] | None:
        """The true counts, where local files turned out not to have the official size."""
        files = (file for record in self.records for file in record["origin"])
        return next((file for file in files if file["status"] == "resized"), None)

    @property
    def rows(self) -> int:
        if not self.resized or (self.split and self.split.count):
            return self.cell.rows
        return rows_for_percent((self.split and self.split.percent) or 100, int(self.resized["rows"]))

    @property
    def test_rows(self) -> int:
        if self.resized:
            return int(self.resized["test_rows"])
        training, test = self.data.shape.rows if self.data else (self.rows, 0)
        return test or training - self.rows

    def by_seed(self, metric: str) -> dict[int, float]:
        """Empty unless every run has a value. `seconds` and `tuning_seconds` count as metrics."""
        values = {
            record["seed"]: record[metric] if metric.endswith("seconds") else record["metrics"].get(metric)
            for record in self.records
        }
        return {} if self.gap or None in values.values() else values

    def spread(self, metric: str | None = None) -> Spread | None:
        values = self.by_seed(metric or self.experiment.metric)
        return spread(list(values.values())) if values else None


@dataclass(frozen=True)
class Grid:
    """Results that share a table: methods against settings, or against datasets where nothing is swept."""

    name: str
    title: str
    experiment: Experiment
    cells: dict[tuple[str, str], Result]

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(method for method, _ in self.cells))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for _, column in self.cells))

    def ranked(self, column: str) -> list[Result]:
        """The column's complete results, best first."""
        sign = -1 if self.experiment.metric == "accuracy" else 1
        results = [self.cells[method, column] for method in self.methods]
        scored = [(sign * found.mean, result) for result in results if (found := result.spread())]
        return [result for _, result in sorted(scored, key=lambda pair: pair[0])]


@dataclass(frozen=True)
class Results:
    plan: Plan
    records: dict[str, Record]
    cells: list[Result]

    def grids(self, experiment: Experiment | None = None) -> Iterator[Grid]:
        for each in [experiment] if experiment else self.plan.experiments:
            results = [result for result in self.cells if result.experiment is each]
            if not each.axis:
                cells = {(result.cell.method, result.cell.dataset): result for result in results}
                yield Grid(each.name, each.title, each, cells)
                continue
            datasets = list(dict.fromkeys(result.cell.dataset for result in results))
            for number, dataset in enumerate(datasets, 1):
                cells = {(r.cell.method, r.cell.setting): r for r in results if r.cell.dataset == dataset}
                if len(datasets) == 1:
                    yield Grid(each.name, each.title, each, cells)
                else:
                    yield Grid(f"{each.name}+{number}", f"{each.title}, {dataset}", each, cells)


def load_results(plan: Plan) -> Results:
    """From the plan, never from a listing: the folder also holds the runs of other studies and settings."""
    records = take_stock(plan).finished
    cells = []
    for experiment in plan.experiments:
        for cell in experiment.cells:
            runs = [plan.runs[run_id] for run_id in cell.runs]
            finished = [records[run_id] for run_id in cell.runs if run_id in records]
            data = plan.data[runs[0].data] if runs else None
            split = plan.splits[runs[0].split] if runs and runs[0].split else None
            cells.append(Result(experiment, cell, runs, finished, data, split))
    return Results(plan, records, cells)
