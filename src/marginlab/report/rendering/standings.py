"""How the methods stand on one training set, and the words in which a finding says so."""

from dataclasses import dataclass
from functools import cached_property

from marginlab._words import count_of
from marginlab.report.analysis.baseline import Lead, SameData
from marginlab.report.analysis.cells import CellResult
from marginlab.report.analysis.comparison import margin_of
from marginlab.report.analysis.contests import Contest
from marginlab.report.analysis.grids import SIZES, Grid
from marginlab.report.analysis.labels import short_key, value_label
from marginlab.report.rendering.phrases import (
    fixed,
    interval_ends,
    listed,
    points,
    size_label,
)
from marginlab.study.planning.entries import spell
from marginlab.study.settings.output import Metric

MOST_NAMED = 4


@dataclass(frozen=True, eq=False)
class Standings:
    """One training set of an experiment, with all the results on it."""

    grid: Grid
    same_data: SameData

    @property
    def metric(self) -> Metric:
        return self.grid.metric

    @property
    def first(self) -> CellResult:
        return self.same_data.results[0]

    @cached_property
    def ranked(self) -> list[CellResult]:
        """Those that have a mean, best first."""
        means = {result: found.mean for result in self.same_data.results if (found := result.spread())}
        return sorted(means, key=means.__getitem__, reverse=self.metric.higher_is_better)

    @cached_property
    def gains(self) -> dict[CellResult, Lead]:
        """Each method's at its best setting, the largest first. A lone method keeps its best alone."""
        best: dict[str, CellResult] = {}
        for result in (result for result in self.ranked if result in self.same_data.gains):
            best.setdefault(result.cell.method, result)
        gains = self.same_data.gains
        return {result: gains[result] for result in sorted(best.values(), key=lambda r: -gains[r].size.mean)}

    @cached_property
    def is_guesswork(self) -> bool:
        return Contest(self.ranked, self.same_data).beats_guessing is False

    @property
    def winners(self) -> list[CellResult]:
        return [] if self.is_guesswork else [result for result, lead in self.gains.items() if lead.is_win]

    def result_of(self, method: str) -> CellResult | None:
        return next((result for result in self.gains if result.cell.method == method), None)

    def name(self, result: CellResult) -> str:
        return self.grid.name_of(result)

    def score(self, result: CellResult) -> str:
        found, metric = result.spread(), self.metric
        assert found
        value = fixed(found.mean, metric.decimals)
        return f"{value}% {metric.label}" if metric.in_percent else f"{metric.label} {value}"

    def relation(self, lead: Lead, rival: CellResult, pronoun: str | None = None) -> str:
        """Such as "beats CE by 4.5 points (2.7 to 6.3)"."""
        name, size, decimals = pronoun or self.name(rival), lead.size, self.metric.decimals
        if lead.is_win:
            return f"beats {name} by {points(size, self.metric)}"
        if lead.is_loss:
            return f"is behind {name} by {points(size.negated(), self.metric)}"
        words = "is level with" if self.is_level(lead, rival) else "is not shown to differ from"
        return f"{words} {name} ({fixed(size.mean, decimals)}; {interval_ends(size, decimals)})"

    def is_level(self, lead: Lead, rival: CellResult) -> bool:
        """Whether the whole interval is as close as a result must be to agree with a published one."""
        found = rival.spread()
        assert found
        margin = margin_of(found, self.metric) if self.metric.in_percent else abs(found.mean) / 10
        return -margin < lead.size.low and lead.size.high < margin


def at_how_many(number: int, places: list[Standings]) -> str:
    """Such as "on 2 of 3 data sets"."""
    word, noun = ("at", "setting") if places[0].grid.data_keys else ("on", "data set")
    if number == len(places) > 1:
        return f"{word} both {noun}s" if number == 2 else f"{word} all {count_of(number, noun)}"
    return f"{word} {number} of {count_of(len(places), noun)}"


def at_which(some: list[Standings], places: list[Standings]) -> str:
    if len(some) > MOST_NAMED:
        return at_how_many(len(some), places)
    first, *others = (where(place, places) for place in some)
    # The words that all begin with are said once, as in "at noise = 0.9 and 1".
    start = first.rpartition(" = ")[0] + " = " if " = " in first else "on "
    return listed([first, *(other.removeprefix(start) for other in others)])


def where(place: Standings, places: list[Standings]) -> str:
    """Such as "on usps", "with 600 examples" or "at noise = 0.5"."""
    first, keys = place.first, place.grid.data_keys
    if not keys and len(places) == 1:
        return f"with {size_label(first)}"
    several = not keys or len({each.first.cell.dataset for each in places}) > 1
    values = [
        f"{short_key(key, first.experiment.axes)} = {value_label(key, spell(first.cell.values[key]))}"
        for key in keys
        if key not in SIZES
    ]
    parts = [
        f"on {first.dataset}" if several else "",
        f"with {size_label(first)}" if len(values) < len(keys) else "",
        f"at {', '.join(values)}" if values else "",
    ]
    return " ".join(filter(None, parts))


def among(place: Standings, comma: str = "") -> str:
    lacking = [result for result in place.same_data.results if result not in place.ranked]
    if not lacking:
        return ""
    has_runs = any(result.unavailable(place.metric.name) for result in lacking)
    return f"{comma} among the methods that {'have this metric' if has_runs else 'finished'}"
