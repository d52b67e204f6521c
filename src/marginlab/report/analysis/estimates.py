"""The test behind every interval between results. It counts the luck of the seeds and that of the data."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from marginlab.papers.base import Terms
from marginlab.report.analysis.cells import CellResult, TestSet, weighted_sum
from marginlab.report.analysis.runs_variance import sum_of_means
from marginlab.report.analysis.statistics import (
    NO_VARIANCE,
    Interval,
    Variance,
    combined,
    interval,
    variance_of_sum,
)
from marginlab.report.analysis.test_rows import Scored
from marginlab.study.settings.output import Metric

FOLDS = "corrected resampled t"
ROWS = "seeds and test rows"
DRAWS = "paired t over draws of the data"
SEEDS = "paired t over seeds, for this test set only"
_FEW_DEGREES_OF_FREEDOM = 4
_POWER = 0.8
MOST_RUNS = 100
_NOTHING = Variance(0, 1)


@dataclass(frozen=True)
class Estimate(Interval):
    """`per_run` is the variance that more runs divide, and `lasting` the one that they leave as it is."""

    per_run: float = 0.0
    lasting: Variance = _NOTHING

    def negated(self) -> Self:
        return replace(self, mean=-self.mean, low=-self.high, high=-self.low)

    def runs_needed(self, level: float) -> int | None:
        """With how many runs a true gap of this size would be found four times in five. None if too many."""
        from scipy.special import stdtrit

        for runs in range(self.n + 1, MOST_RUNS + 1):
            variance, freedom = combined([Variance(self.per_run / runs, runs - 1), self.lasting])
            needed = (stdtrit(freedom, 1 - level / 2) + stdtrit(freedom, _POWER)) * math.sqrt(variance)
            if 0 < needed <= abs(self.mean):
                return runs
        return None


def estimate(
    terms: Terms,
    metric: Metric,
    against: float = 0.0,
    *,
    prior: Variance | None = None,
    over_largest_class: bool = False,
) -> Estimate | None:
    """Of a weighted sum of cells. None if there are too few runs to say anything.

    `prior` is what other methods' runs say about the variance of a difference between two cells.
    """

    def values_of(cell: CellResult) -> dict[int, float]:
        return cell.over_largest_class(metric) if over_largest_class else cell.by_seed(metric.name)

    if not (common := weighted_sum(terms, values_of)):
        return None
    cells: list[CellResult] = [cell for _, cell in terms]
    series = [(weight, values_of(cell)) for weight, cell in terms if not cell.stands_for_all_seeds]
    if series and len(common) < 2:
        return None
    mean = math.fsum(weight * values_of(cell)[0] for weight, cell in terms if cell.stands_for_all_seeds)
    spread, sources, runs = _NOTHING, [], len(common)
    if series:
        share_data = any(cell.experiment.resampled or cell.experiment.folds for cell in cells)
        found = sum_of_means(series, prior, seeds_share_data=share_data)
        mean, spread, sources = mean + found.mean, found.spread, [found.variance]
    varies, overlap = spread.value >= NO_VARIANCE, max(map(_overlap, cells))
    own_rows = varies and all(cell.draws_its_test_rows for cell in cells)
    rows = None if own_rows else _luck_of_the_rows(terms, metric, list(common), over_largest_class)
    if overlap:
        test, by_runs = FOLDS, sources[0].value / spread.value if varies else 1 / runs
        parts = _between_folds(spread, rows or [])
        sources = [Variance(each.value * (by_runs + overlap), each.freedom) for each in parts]
        spread = combined(parts)
        lasting = spread._replace(value=spread.value * overlap)
    elif rows is not None:
        test, sources, lasting = ROWS, sources + rows, combined(rows)
    elif series:
        test, lasting = DRAWS if own_rows else SEEDS, _NOTHING
    else:
        return None
    ends = interval(mean, sources, runs, against)
    return Estimate(mean, ends.low, ends.high, ends.p, runs, test, spread.value, lasting)


def difference(
    first: CellResult, second: CellResult, metric: Metric, prior: Variance | None = None
) -> Estimate | None:
    return estimate([(1, first), (-1, second)], metric, prior=prior)


def gain(terms: Terms, metric: Metric, prior: Variance | None = None) -> Estimate | None:
    """As `estimate`, but positive where the first cells are better."""
    sign = 1 if metric.higher_is_better else -1
    return estimate([(sign * weight, cell) for weight, cell in terms], metric, prior=prior)


def _overlap(cell: CellResult) -> float:
    """Test rows over the rows that a fold may train on, for Nadeau and Bengio's correction."""
    if not (folds := cell.experiment.folds):
        return 0
    return 2 / (folds + 1) if cell.data and cell.data.in_order else 1 / (folds - 1)


def _between_folds(spread: Variance, rows: list[Variance]) -> list[Variance]:
    """The rows say precisely how much of it comes from drawing them. Only the rest rests on few folds."""
    by_rows = sum(each.value for each in rows)
    if spread.value >= by_rows:
        return [*rows, spread._replace(value=spread.value - by_rows)]
    # Folds that agree better than their rows would have it are believed only if there are many of them.
    trust = max(0, 1 - _FEW_DEGREES_OF_FREEDOM / spread.freedom)
    return [each._replace(value=each.value * (1 - trust + trust * spread.value / by_rows)) for each in rows]


def _luck_of_the_rows(
    terms: Terms, metric: Metric, seeds: list[int], over_largest_class: bool
) -> list[Variance] | None:
    """One source for each test set. None where a run has no stored scores."""
    inputs = [
        [
            weight,
            cell.scored_from(metric),
            cell.stands_for_all_seeds,
            [cell.test_set(r["seed"]) for r in cell.records],
        ]
        for weight, cell in terms
    ]
    compute = partial(_variances_by_test_set, terms, metric, seeds, over_largest_class)
    found = terms[0][1].cache.get(metric, ["rows", inputs, seeds, over_largest_class], compute)
    return None if found is None else [Variance(float(value), float(freedom)) for value, freedom in found]


def _variances_by_test_set(
    terms: Terms, metric: Metric, seeds: list[int], over_largest_class: bool
) -> list[Variance] | None:
    by_test_set: dict[tuple[TestSet, ...], list[tuple[float, dict[int, Scored]]]] = defaultdict(list)
    for weight, cell in terms:
        if not (found := cell.scored(metric, over_largest_class)):
            return None
        if cell.stands_for_all_seeds:
            found = dict.fromkeys(seeds, found[0])
        test_sets = (cell.test_set(0 if cell.stands_for_all_seeds else seed) for seed in seeds)
        by_test_set[tuple(test_sets)].append((weight, found))
    sources = []
    for test_sets_of_seeds, members in by_test_set.items():
        first = members[0][1][seeds[0]]
        if len(set(test_sets_of_seeds)) == 1:
            means = [w * np.mean([run.parts for run in runs.values()], axis=0) for w, runs in members]
            source = variance_of_sum(np.sum(means, axis=0))
        elif len({data for data, _ in test_sets_of_seeds}) == 1:
            # Each seed tests on other rows of one data set. At worst those are all the same.
            by_seed = (np.sum([w * runs[seed].parts for w, runs in members], axis=0) for seed in seeds)
            source = Variance(*np.mean(list(map(variance_of_sum, by_seed)), axis=0).tolist())
        else:
            source = Variance(0, len(first.parts) - 1)
        if source.value < NO_VARIANCE and metric.in_percent:
            # Even runs that agree on every test row could have differed on the next one.
            source = source._replace(value=(100 * max(abs(w) for w, _ in members) / first.rows) ** 2)
        sources.append(source)
    return sources
