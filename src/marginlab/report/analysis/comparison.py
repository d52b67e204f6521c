"""Our results against the published ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from marginlab.papers import PAPERS
from marginlab.papers.base import Figure
from marginlab.report.analysis.cells import CellResult
from marginlab.report.analysis.statistics import LEVEL, Interval, Spread, welch
from marginlab.study.settings.output import METRICS, Metric, ReportSettings

WIDE_SPREAD = 3
# A 90% interval makes two one-sided tests at 5%.
EQUIVALENCE_LEVEL = 2 * LEVEL
VERDICTS = ("agrees", "better", "worse", "open")
# Chosen after seeing the first 103 cells, and fixed since.
_MARGIN_SHARE, _LEAST_MARGIN = 0.1, 0.25

_SAMPLE_OF = {"mnist-5k": "mnist", "cifar10-sample": "cifar10"}

NO_SPREAD = "neither figure has a spread"


@dataclass(frozen=True)
class Comparison:
    """One cell's result in one metric, beside the published one.

    Attributes:
        margin: The largest difference that counts as agreeing.
        differences: Where our protocol departs from the paper's.
        within_a_tenth: Whether it would agree even without the least margin of a quarter of a point.
    """

    result: CellResult
    metric: Metric
    ours: Spread | None
    published: Spread
    margin: float
    verdict: str
    differences: list[str]
    within_a_tenth: bool = False

    @property
    def judged(self) -> bool:
        return self.verdict in VERDICTS

    @property
    def has_own_margin(self) -> bool:
        """Whether the user's table gives the margin."""
        return any(each.margin for each in self.result.cell.published if each.metric == self.metric.name)

    @property
    def wide(self) -> bool:
        """Whether our spread is far larger than the paper's."""
        ours, theirs = self.ours and self.ours.std, self.published.std
        return bool(ours and theirs and ours > WIDE_SPREAD * theirs)

    def difference(self, level: float = LEVEL) -> Interval | None:
        """Ours minus the published mean, if the result is judged."""
        return _difference(self.ours, self.published, level) if self.ours and self.judged else None


def comparisons_of(result: CellResult, output: ReportSettings) -> Iterator[Comparison]:
    """One for each metric that has a published figure. The user's table replaces the built-in papers'."""
    if result.experiment.published:
        for figure in result.cell.published:
            published = Spread(figure.mean, figure.std, figure.n)
            yield _compared(result, output.metric(figure.metric), published, figure.margin, [])
    elif found := compare(result):
        yield replace(found, metric=output.metric(found.metric.name))


def compare(result: CellResult) -> Comparison | None:
    """With the built-in papers. None where they give no figure."""
    published = published_for(result)
    if published is None or result.is_head or result.is_on_backbone:
        return None
    return _compared(result, METRICS[result.experiment.metric], published, None, _differences(result))


def _compared(
    result: CellResult, metric: Metric, published: Spread, given_margin: float | None, differences: list[str]
) -> Comparison:
    ours, margin = result.spread(metric.name), given_margin or margin_of(published, metric)
    found = Comparison(result, metric, ours, published, margin, "incomplete", differences)
    if ours is None:
        return replace(found, verdict=result.gap or "unavailable")
    if ours.n == 1 and not result.is_whole:
        return found
    if ours.std is None and published.std is None:
        found = replace(found, differences=[*differences, NO_SPREAD])
    if result.experiment.control:
        return replace(found, verdict="control")
    if found.differences:
        return replace(found, verdict="not comparable")
    strictly = verdict(ours, published, metric, given_margin or margin_of(published, metric, least=0))
    return replace(
        found, verdict=verdict(ours, published, metric, margin), within_a_tenth=strictly == "agrees"
    )


def margin_of(published: Spread, metric: Metric, least: float = _LEAST_MARGIN) -> float:
    """For a metric in percent: a tenth of the published error, and at least a quarter of a point."""
    return max(least, _MARGIN_SHARE * (100 - published.mean if metric.higher_is_better else published.mean))


def _difference(ours: Spread, published: Spread, level: float) -> Interval | None:
    """Welch's interval. A figure without a spread is taken as exact, whatever its number of runs."""
    return welch(ours, published if published.std else Spread(published.mean, 0, 2), level)


def verdict(ours: Spread, published: Spread, metric: Metric, margin: float) -> str:
    found = _difference(ours, published, EQUIVALENCE_LEVEL)
    if found and -margin < found.low and found.high < margin:
        return "agrees"
    if found and (found.low > margin or found.high < -margin):
        return "better" if (found.mean > 0) == metric.higher_is_better else "worse"
    return "open"


def published_key(result: CellResult) -> tuple[str, str, str]:
    """The source, method and setting in its paper's tables."""
    if result.data is None or result.paper is None:
        return result.cell.dataset, result.cell.method, ""
    source = _SAMPLE_OF.get(result.data.source, result.data.source)
    return source, *result.paper.place(result, source)


def figure_for(result: CellResult) -> Figure | None:
    key = published_key(result)
    return next((paper.figures[key] for paper in PAPERS if key in paper.figures), None)


def published_for(result: CellResult) -> Spread | None:
    """In the experiment's metric. One that mixes nets with other methods reports errors."""
    if (figure := figure_for(result)) is None:
        return None
    return Spread(figure.mean_of(result.experiment.metric), figure.std, figure.runs)


def _differences(result: CellResult) -> list[str]:
    if result.data is None or result.paper is None:
        return []
    source = result.data.source
    found = []
    if source in _SAMPLE_OF:
        found.append("a sample of the data set")
    if result.data.noise:
        found.append("label noise")
    if result.resized:
        found.append("local files of another size")
    return [*found, *result.paper.departures(result, _SAMPLE_OF.get(source, source))]
