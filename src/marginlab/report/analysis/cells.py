"""One number of a table: a method at one setting, with the runs behind it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

from marginlab import methods
from marginlab.papers import paper_of
from marginlab.papers.base import Paper, Terms
from marginlab.report.analysis.labels import with_latex
from marginlab.report.analysis.score_cache import ScoreCache
from marginlab.report.analysis.statistics import BySeed, Spread, spread
from marginlab.report.analysis.test_rows import Scored, scored
from marginlab.splits.subsets import rows_for_percent
from marginlab.study.metrics import Unavailable, measure
from marginlab.study.planning.entries import printed_name
from marginlab.study.planning.plan import Cell, DataTask, Experiment, Run, SplitTask
from marginlab.study.settings.output import Metric, ReportSettings
from marginlab.study.store.records import Record
from marginlab.study.store.scores import read_scores

# A data set, and the split whose other rows test a run.
TestSet = tuple[str, str | None]


def metric_names(experiment: Experiment) -> tuple[str, ...]:
    """The first heads the tables and the tests."""
    return experiment.metrics or (experiment.metric,)


@dataclass(frozen=True, eq=False)
class CellResult:
    """`runs` are those planned, and `records` those finished.

    `measured` holds the metrics that come from stored scores, by run id and metric. With `may_be_partial`,
    the runs that have no record have merely not been trained yet, and the report shows a mean without them.
    `failure` is why one of them failed, and `title` the data set's. `tested_on` is the id of another data
    set, if the records stand for a test on that.
    """

    experiment: Experiment
    cell: Cell
    runs: list[Run]
    records: list[Record]
    data: DataTask | None
    split: SplitTask | None
    measured: Mapping[tuple[str, str], float | Unavailable]
    may_be_partial: bool = False
    failure: str | None = None
    title: str | None = None
    tested_on: str | None = None
    cache: ScoreCache = field(default_factory=ScoreCache)
    _scored: dict[tuple[str, bool], dict[int, Scored]] = field(default_factory=dict)

    @property
    def dataset(self) -> str:
        """As the report prints it."""
        return self.title or self.cell.dataset

    @cached_property
    def method(self) -> methods.Method | None:
        """None where the cell has no runs."""
        return methods.find(self.runs[0].method) if self.runs else None

    @cached_property
    def label(self) -> str:
        name = self.cell.method
        return with_latex(printed_name(name), self.experiment.latex.get(name))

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
        return None if self.is_whole or (self.may_be_partial and self.records) else "incomplete"

    @property
    def is_whole(self) -> bool:
        return len(self.records) == len(self.runs)

    @property
    def paper(self) -> Paper | None:
        return paper_of(self.runs[0].family) if self.runs else None

    def has(self, metric: str) -> bool:
        """Whether its runs record such a metric, as only nets do the radius of their features."""
        return any(metric in record["metrics"] for record in self.records)

    @property
    def is_on_backbone(self) -> bool:
        """The papers say nothing of pretrained features."""
        return bool(self.data and self.data.backbone)

    @property
    def is_head(self) -> bool:
        return bool(self.runs and self.runs[0].net)

    @property
    def candidates(self) -> list[dict[str, Any]]:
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
        folds = self.experiment.folds
        return test or (
            training // (folds + bool(self.data and self.data.in_order)) if folds else training - self.rows
        )

    def value(self, record: Record, metric: str) -> float | None:
        """`seconds` and `tuning_seconds` count as metrics."""
        if metric in ("seconds", "tuning_seconds"):
            return record[metric]
        found = self.measured.get((record["id"], metric), record["metrics"].get(metric))
        return None if isinstance(found, Unavailable) else found

    def unavailable(self, metric: str) -> Unavailable | None:
        """Why a cell whose runs are all finished still lacks this metric."""
        found = (self.measured.get((record["id"], metric)) for record in self.records)
        return None if self.gap else next((each for each in found if isinstance(each, Unavailable)), None)

    def by_seed(self, metric: str) -> dict[int, float]:
        """Empty unless every run has a value."""
        values = {r["seed"]: value for r in self.records if (value := self.value(r, metric)) is not None}
        return {} if self.gap or len(values) < len(self.records) else values

    def scored(self, metric: Metric, over_largest_class: bool = False) -> dict[int, Scored]:
        """By seed. Empty unless every run has stored what it takes."""
        if (key := (metric.name, over_largest_class)) not in self._scored:
            found = {}
            for record in () if self.gap or self.unavailable(metric.name) else self.records:
                # Release 0.2.0 stored no groups.
                stored = read_scores(record)
                if stored is None or (self._needs_groups and stored.groups is None):
                    break
                if each := scored(metric, stored, over_largest_class=over_largest_class):
                    found[record["seed"]] = each
            self._scored[key] = found if len(found) == len(self.records) else {}
        return self._scored[key]

    def scored_from(self, metric: Metric) -> list[Any]:
        """All that `scored` depends on, besides its arguments."""
        files = [(record["seed"], self.cache.checksum(record)) for record in self.records]
        return [files, bool(self.gap or self.unavailable(metric.name)), self._needs_groups]

    def over_largest_class(self, metric: Metric) -> dict[int, float]:
        """By seed, the metric less that of always answering the largest class."""

        def values() -> list[tuple[int, float]]:
            return [(seed, found.value) for seed, found in self.scored(metric, True).items()]

        return dict(self.cache.get(metric, ["over the largest class", self.scored_from(metric)], values))

    @property
    def _needs_groups(self) -> bool:
        has_own_test_file = self.tested_on or (self.data and len(self.data.files) > 1)
        return bool(self.data and self.data.parameters.get("group")) and not has_own_test_file

    def test_set(self, seed: int) -> TestSet:
        run = self.runs[seed]
        if self.tested_on:
            return self.tested_on, None
        return run.data, None if self.data and self.data.shape.rows[1] else run.split

    @property
    def draws_its_test_rows(self) -> bool:
        """Whether each run has data of its own."""
        return not self.tested_on and len({run.data for run in self.runs}) > 1

    @property
    def stands_for_all_seeds(self) -> bool:
        """One run of a method that draws no random numbers does."""
        fixed = bool(self.method and self.method.deterministic)
        return len(self.runs) == 1 and fixed and not self.experiment.resampled

    def spread(self, metric: str | None = None) -> Spread | None:
        if (name := metric or metric_names(self.experiment)[0]) not in self._spreads:
            values = self.by_seed(name)
            self._spreads[name] = spread(list(values.values())) if values else None
        return self._spreads[name]

    @cached_property
    def _spreads(self) -> dict[str, Spread | None]:
        return {}


def measured_from_scores(
    record: Record, metrics: list[Metric], known: ScoreCache
) -> dict[tuple[str, str], float | Unavailable]:
    if record["status"] == "diverged":
        return {}
    stored = cache(partial(read_scores, record))

    def value(metric: Metric) -> float | str:
        found = measure(metric, stored())
        return found.name if isinstance(found, Unavailable) else found

    values = {
        each.name: known.get(each, ["value", known.checksum(record)], partial(value, each))
        for each in metrics
    }
    return {
        (record["id"], name): Unavailable[each] if isinstance(each, str) else each
        for name, each in values.items()
    }


def weighted_sum(terms: Terms, values_of: Callable[[CellResult], BySeed]) -> BySeed:
    """One value for each seed that all the cells have. Cells that share a seed are not independent, so they
    must not count as more runs."""
    series = [(weight, values_of(cell), cell.stands_for_all_seeds) for weight, cell in terms]
    varying = [values for _, values, fixed in series if not (fixed and values)] or [v for _, v, _ in series]
    seeds = [seed for seed in varying[0] if all(seed in values for values in varying)] if varying else []
    return {
        seed: math.fsum(weight * values[0 if fixed else seed] for weight, values, fixed in series)
        for seed in seeds
    }


def tuning_metric(result: CellResult, output: ReportSettings) -> Metric:
    settings = result.runs[0].settings
    own = "balanced_accuracy" if settings.get("balanced") else "accuracy"
    return output.metric(settings.get("tuning_metric", {"name": own})["name"])
