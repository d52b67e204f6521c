"""Every pair of methods in one column of a table, tested. The table's marks follow from these alone."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from marginlab.report.analysis.baseline import Lead, SameData, runs_of
from marginlab.report.analysis.cells import CellResult
from marginlab.report.analysis.estimates import Estimate, difference, estimate
from marginlab.report.analysis.statistics import LEVEL, holm
from marginlab.study.settings.output import METRICS, Metric


@dataclass(frozen=True)
class Duel:
    """`difference` is the method's metric minus that of the one it is set against."""

    method: CellResult
    against: CellResult
    difference: Estimate
    adjusted_p: float
    is_with_baseline: bool


@dataclass(frozen=True)
class Contest:
    """`results` are in the table's order.

    Holm's correction covers all their pairs, but a pair with the baseline keeps its own family's p-value.
    """

    results: list[CellResult]
    same_data: SameData

    @property
    def metric(self) -> Metric:
        return self.same_data.metric

    @cached_property
    def duels(self) -> list[Duel]:
        experiment, tested = self.results[0].experiment, {}
        rivals = [experiment.baseline, *experiment.against]

        def seniority(result: CellResult) -> int:
            return rivals.index(result.cell.method) if result.cell.method in rivals else len(rivals)

        # The same runs may fill several rows, and that is one test.
        distinct = {tuple(each.cell.runs): each for each in reversed(self.results)}
        for pair in combinations(distinct.values(), 2):
            method, against = sorted(pair, key=seniority, reverse=True)
            if found := difference(method, against, self.metric, self.same_data.prior):
                tested[method, against] = found
        duels = []
        for (pair, found), p in zip(tested.items(), holm([each.p for each in tested.values()]), strict=True):
            own_p = self.same_data.corrected_p(*pair)
            duels.append(Duel(*pair, found, p if own_p is None else own_p, own_p is not None))
        return duels[::-1]

    @cached_property
    def _leads(self) -> dict[tuple[str, ...], Lead]:
        leads = {}
        for duel in self.duels:
            lead = Lead(duel.difference, duel.adjusted_p)
            lead = lead if self.metric.higher_is_better else lead.negated()
            leads[runs_of(duel.method, duel.against)] = lead
            leads[runs_of(duel.against, duel.method)] = lead.negated()
        return leads

    def lead(self, first: CellResult, second: CellResult) -> Lead | None:
        """By how much `first` is better. None if they could not be tested."""
        return self._leads.get(runs_of(first, second))

    def beats(self, first: CellResult, second: CellResult) -> bool:
        found = self.lead(first, second)
        return bool(found and found.is_win)

    @cached_property
    def best(self) -> list[CellResult]:
        """Those with the best mean. A result that has no rival is not the best of anything."""
        sign = 1 if self.metric.higher_is_better else -1
        # Rounded, so that equal counts of rows tie.
        means = {
            each: round(sign * found.mean, 9)
            for each in self.results
            if (found := each.spread(self.metric.name))
        }
        return [each for each in means if means[each] == max(means.values())] if len(means) > 1 else []

    @cached_property
    def level_with_best(self) -> list[CellResult]:
        """The others that were tested against the best, and are not significantly worse."""
        return [
            each
            for each in self.results
            if each not in self.best
            and any(self._was_tested(best, each) for best in self.best)
            and not any(self.beats(best, each) for best in self.best)
        ]

    def _was_tested(self, first: CellResult, second: CellResult) -> bool:
        """A difference without any spread has no interval, and no gap could make it significant."""
        found = self.lead(first, second)
        return found is not None and not math.isnan(found.size.low)

    @cached_property
    def beats_guessing(self) -> bool | None:
        """Whether any result beats always answering the largest class. None where that cannot be tested."""
        # Such an answer may well be calibrated, or please a user's own metric.
        metric = self.metric if self.metric.name in METRICS.keys() - {"ece"} else METRICS["accuracy"]
        sign = 1 if metric.higher_is_better else -1
        for found in (estimate([(sign, each)], metric, over_largest_class=True) for each in self.results):
            if found is None:
                return None
            if found.mean > 0 and found.p * len(self.results) < LEVEL:  # Holm's first step
                return True
        return False
