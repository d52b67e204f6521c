"""What each result gains over its experiment's baseline."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from marginlab.report.analysis.cells import CellResult
from marginlab.report.analysis.estimates import Estimate, gain
from marginlab.report.analysis.runs_variance import prior_variance
from marginlab.report.analysis.statistics import LEVEL, Variance, holm
from marginlab.study.settings.output import Metric


@dataclass(frozen=True)
class Lead:
    """By how much one result is better than another, with the p-value after Holm's correction."""

    size: Estimate
    p: float

    @property
    def is_win(self) -> bool:
        return self.p < LEVEL and self.size.mean > 0

    @property
    def is_loss(self) -> bool:
        return self.p < LEVEL and self.size.mean < 0

    def negated(self) -> "Lead":
        return Lead(self.size.negated(), self.p)


@dataclass(frozen=True)
class SameData:
    """All the results of an experiment on the same training and test rows, at any of the methods' settings.

    `baselines` gives the result that each one is set against. Those tests are one family for Holm's
    correction, so that a method is not the harder to prove for every pair of other methods in the table.
    """

    results: list[CellResult]
    baselines: Mapping[CellResult, CellResult]
    metric: Metric

    @cached_property
    def prior(self) -> Variance | None:
        distinct = {tuple(each.cell.runs): each for each in self.results}
        return prior_variance([each.by_seed(self.metric.name) for each in distinct.values()])

    @cached_property
    def gains(self) -> dict[CellResult, Lead]:
        """For the results that can be tested against their baseline."""
        leads = self._by_runs
        pairs = ((result, self.baselines.get(result)) for result in self.results)
        return {r: leads[key] for r, baseline in pairs if baseline and (key := runs_of(r, baseline)) in leads}

    def corrected_p(self, first: CellResult, second: CellResult) -> float | None:
        """None unless one is the other's baseline."""
        found = self._by_runs.get(runs_of(first, second)) or self._by_runs.get(runs_of(second, first))
        return found.p if found else None

    @property
    def family_size(self) -> int:
        return len(self._by_runs)

    @cached_property
    def _by_runs(self) -> dict[tuple[str, ...], Lead]:
        # The same runs may fill several rows, and that is one test.
        pairs = {
            runs_of(result, baseline): [(1.0, result), (-1.0, baseline)]
            for result in self.results
            if (baseline := self.baselines.get(result)) and result.cell.runs != baseline.cell.runs
        }
        tested = {
            key: found for key, terms in pairs.items() if (found := gain(terms, self.metric, self.prior))
        }
        adjusted = holm([found.p for found in tested.values()])
        return {key: Lead(found, p) for (key, found), p in zip(tested.items(), adjusted, strict=True)}


def runs_of(first: CellResult, second: CellResult) -> tuple[str, ...]:
    """Names a test by its runs, since the same ones may fill several cells."""
    return *first.cell.runs, "against", *second.cell.runs
