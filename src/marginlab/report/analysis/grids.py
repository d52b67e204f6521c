"""Results that share a table: methods down, and one swept key, or else the data sets, across."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from marginlab.report.analysis.baseline import Lead, SameData
from marginlab.report.analysis.cells import CellResult, metric_names
from marginlab.report.analysis.contests import Contest
from marginlab.report.analysis.labels import short_key, value_label
from marginlab.study.planning.entries import spell
from marginlab.study.planning.plan import Experiment
from marginlab.study.settings.output import Metric, ReportSettings

SIZES = ("percent", "count")


class Row(NamedTuple):
    """A method, at a value of each of the grid's `row_keys`. None where the key does not affect it."""

    method: str
    values: tuple[str | None, ...] = ()


Place = tuple[Row, str]


class Ranking(NamedTuple):
    """Results on the same data that have the metric, best first. `whole`: no other lacks it."""

    places: list[Place]
    whole: bool


@dataclass(frozen=True)
class Grid:
    """Where several keys are swept, one runs across and the others multiply the rows.

    Every method gets a row for each value that affects it, or that affects one of the methods in `tied`.
    """

    name: str
    title: str
    experiment: Experiment
    results: list[CellResult]
    output: ReportSettings
    tied: tuple[str, ...] = ()

    @cached_property
    def metrics(self) -> list[Metric]:
        return [self.output.metric(name) for name in metric_names(self.experiment)]

    @property
    def metric(self) -> Metric:
        return self.metrics[0]

    @cached_property
    def data_keys(self) -> list[str]:
        """The swept keys that change the training or test rows, and not the method."""
        return [
            key
            for key in self.experiment.axes
            if key in SIZES
            or any(
                len({(r.runs[0].data, r.runs[0].split) for r in line if r.runs}) > 1
                for line in self._lines(key)
            )
        ]

    @cached_property
    def axis(self) -> str | None:
        """The key that runs across: the training size before any other that changes the data."""
        axes = self.experiment.axes
        return next(iter([*(key for key in axes if key in SIZES), *self.data_keys, *axes]), None)

    @cached_property
    def row_keys(self) -> list[str]:
        return [key for key in self.experiment.axes if key != self.axis]

    @cached_property
    def cells(self) -> dict[Place, CellResult]:
        cells: dict[Place, CellResult] = {}
        for result in self.results:
            cell = result.cell
            values = tuple(
                spell(cell.values[key]) if self._affected[key] & {cell.method, *self.tied} else None
                for key in self.row_keys
            )
            cells.setdefault((Row(cell.method, values), self.column_of(result)), result)
        if not self.row_keys:
            return cells
        columns, methods = _order(column for _, column in cells), _order(row.method for row, _ in cells)
        return dict(sorted(cells.items(), key=lambda item: (columns[item[0][1]], methods[item[0][0].method])))

    @cached_property
    def rows(self) -> list[Row]:
        return list(dict.fromkeys(row for row, _ in self.cells))

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for _, column in self.cells))

    @cached_property
    def numbers(self) -> dict[str, float]:
        """Each column's value. Empty unless all are numbers."""
        try:
            return {column: float(column) for column in self.columns if self.axis}
        except ValueError:
            return {}

    @property
    def started(self) -> bool:
        return any(result.records for result in self.results)

    def method_label(self, row: Row) -> str:
        return self.cells[row, self.columns[0]].label

    def row_values(self, row: Row) -> list[str]:
        """Such as "strength = 0.1", for each key that affects the row."""
        return [
            f"{short_key(key, self.experiment.axes)} = {value_label(key, value)}"
            for key, value in zip(self.row_keys, row.values, strict=True)
            if value is not None
        ]

    def label(self, row: Row) -> str:
        values = self.row_values(row)
        return self.method_label(row) + (f" ({', '.join(values)})" if values else "")

    def column_label(self, column: str) -> str:
        return value_label(self.axis, column) if self.axis else self.cells[self.rows[0], column].dataset

    def rankings(self, metric: Metric | None = None) -> list[Ranking]:
        """One for each column, or several where the rows differ in their data too."""
        metric = metric or self.metric
        fields = defaultdict(list)
        for row, column in self.cells:
            fields[column, *self._data_values(row)].append((row, column))
        return [
            Ranking(ranked, len(ranked) == len(places))
            for places in fields.values()
            if (ranked := self.ranked(places, metric))
        ]

    def contest(self, places: Iterable[Place], metric: Metric | None = None) -> Contest:
        """Among the places of a ranking."""
        metric, wanted = metric or self.metric, frozenset(places)
        if (key := (wanted, metric.name)) not in self._contests:
            results = [result for place, result in self.cells.items() if place in wanted]
            self._contests[key] = Contest(results, self.same_data(metric)[self.data_of(results[0])])
        return self._contests[key]

    def contests(self, metric: Metric | None = None) -> list[Contest]:
        return [self.contest(places, metric) for places, _ in self.rankings(metric)]

    @cached_property
    def _contests(self) -> dict[tuple[frozenset[Place], str], Contest]:
        return {}

    def data_of(self, result: CellResult) -> tuple[str, ...]:
        """Equal for the results on the same training and test rows."""
        return result.cell.dataset, *(spell(result.cell.values[key]) for key in self.data_keys)

    def same_data(self, metric: Metric | None = None) -> dict[tuple[str, ...], SameData]:
        """In the table's order, by `data_of`."""
        metric = metric or self.metric
        if metric.name not in self._same_data:
            groups = defaultdict(list)
            for result in self.results:
                groups[self.data_of(result)].append(result)
            self._same_data[metric.name] = {
                data: SameData(results, self.baselines, metric) for data, results in groups.items()
            }
        return self._same_data[metric.name]

    @cached_property
    def _same_data(self) -> dict[str, dict[tuple[str, ...], SameData]]:
        return {}

    @cached_property
    def baselines(self) -> dict[CellResult, CellResult]:
        """Each result's baseline, at the same setting. A lone method is set against its own first setting."""
        is_alone = len({result.cell.method for result in self.results}) == 1

        def place(result: CellResult) -> tuple[str, ...]:
            return self.data_of(result) if is_alone else (result.cell.dataset, result.cell.setting)

        own = (result for result in reversed(self.results) if result.cell.method == self.experiment.baseline)
        found = {place(result): result for result in own}
        return {result: found[place(result)] for result in self.results if found[place(result)] is not result}

    def gains(self, metric: Metric | None = None) -> dict[CellResult, Lead]:
        """Over the baseline, for the results that can be tested against it."""
        return {r: lead for each in self.same_data(metric).values() for r, lead in each.gains.items()}

    def name_of(self, result: CellResult) -> str:
        """Its method, with the swept values that affect it and not the data."""
        values = [
            f"{short_key(key, self.experiment.axes)} = {value_label(key, spell(result.cell.values[key]))}"
            for key in self.experiment.axes
            if key not in self.data_keys and result.cell.method in self._affected[key]
        ]
        return result.label + (f" ({', '.join(values)})" if values else "")

    def ranked(self, places: Iterable[Place], metric: Metric | None = None) -> list[Place]:
        """Those that have the metric, best first."""
        metric = metric or self.metric
        means = {place: found.mean for place in places if (found := self.cells[place].spread(metric.name))}
        return sorted(means, key=means.__getitem__, reverse=metric.higher_is_better)

    def best_settings(self, rows: list[Row]) -> list[Row]:
        """Of these rows, the one with each method's best result on the same data."""
        best: dict[tuple[str | None, ...], Row] = {}
        for row in (*(row for row, _ in self.ranked(self.cells) if row in rows), *rows):
            best.setdefault((row.method, *self._data_values(row)), row)
        return [row for row in rows if row in best.values()]

    def _data_values(self, row: Row) -> list[str | None]:
        return [value for key, value in zip(self.row_keys, row.values, strict=True) if key in self.data_keys]

    def column_of(self, result: CellResult) -> str:
        if self.axis is None:
            return result.cell.dataset
        return spell(result.cell.values[self.axis]) if self.row_keys else result.cell.setting

    def _lines(self, key: str) -> Iterator[list[CellResult]]:
        """Groups of results that differ in this key alone."""
        lines = defaultdict(list)
        for result in self.results:
            others = (spell(value) for other, value in result.cell.values.items() if other != key)
            lines[result.cell.method, *others].append(result)
        return iter(lines.values())

    @cached_property
    def _affected(self) -> dict[str, set[str]]:
        return {key: self._affected_by(key) for key in self.experiment.axes}

    def _affected_by(self, key: str) -> set[str]:
        return {
            line[0].cell.method
            for line in self._lines(key)
            if key in self.data_keys or any(result.cell.runs != line[0].cell.runs for result in line)
        }


def grids_of(experiment: Experiment, results: list[CellResult], output: ReportSettings) -> Iterator[Grid]:
    """One, or one for each data set of a sweep."""
    datasets = list(dict.fromkeys(result.cell.dataset for result in results))
    if not experiment.axes or len(datasets) == 1:
        yield Grid(experiment.name, experiment.title, experiment, results, output)
        return
    for number, dataset in enumerate(datasets, 1):
        own = [result for result in results if result.cell.dataset == dataset]
        yield Grid(
            f"{experiment.name}+{number}", f"{experiment.title}, {own[0].dataset}", experiment, own, output
        )


def _order(names: Iterable[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(dict.fromkeys(names))}
