"""Our results against the published ones."""

import csv
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from marginlab.datasets.catalogue import SOURCES
from marginlab.report.analysis.cells import Result
from marginlab.report.analysis.statistics import LEVEL, Interval, Spread, holm, welch
from marginlab.study.settings.output import METRICS

WIDE_SPREAD = 3

_SAMPLE_OF = {"mnist-5k": "mnist", "cifar10-sample": "cifar10"}
_SIZED = ("mnist", "cifar10")

NO_DIFFERENCE = "no difference"
NO_SPREAD = "neither figure has a spread"


@dataclass(frozen=True)
class WelchTest:
    """Ours minus the published mean. `adjusted_p` has Holm's correction over all of a report's tests."""

    difference: Interval
    adjusted_p: float
    outcome: str


@dataclass(frozen=True)
class Comparison:
    """`differences` lists where our protocol departs from the paper's. `wide`: our spread is far larger."""

    ours: Spread | None
    published: Spread
    verdict: str
    differences: list[str]
    wide: bool
    test: WelchTest | None = None

    @property
    def judged(self) -> bool:
        return self.verdict in ("agrees", "better", "worse")


def compare_all(results: Iterable[Result]) -> dict[Result, Comparison]:
    found = {result: comparison for result in results if (comparison := compare(result))}
    judged = {
        result: (each.ours, each.published, result.experiment.metric)
        for result, each in found.items()
        if each.ours and each.judged
    }
    for result, test in zip(judged, welch_tests(list(judged.values())), strict=True):
        found[result] = replace(found[result], test=test)
    return found


def welch_tests(cells: list[tuple[Spread, Spread, str]]) -> list[WelchTest | None]:
    """For each of ours, the published figure and their metric. None where either has no spread."""
    tested = {
        index: found for index, (ours, published, _) in enumerate(cells) if (found := welch(ours, published))
    }
    tests: list[WelchTest | None] = [None] * len(cells)
    for (index, found), p in zip(tested.items(), holm([found.p for found in tested.values()]), strict=True):
        outcome = _direction(found.mean, cells[index][2]) if p < LEVEL else NO_DIFFERENCE
        tests[index] = WelchTest(found, p, outcome)
    return tests


def compare(result: Result) -> Comparison | None:
    """One cell alone, and so without Welch's test. None where the papers give no figure."""
    published = _published().get(published_key(result))
    if published is None or result.is_head or result.is_on_backbone:
        return None
    metric = result.experiment.metric
    ours, differences = result.spread(metric), _differences(result)
    if ours is None:
        return Comparison(None, published, result.gap or "incomplete", differences, False)
    if ours.n == 1 and not result.is_whole:
        return Comparison(ours, published, "incomplete", differences, False)
    if ours.std is None and published.std is None:
        differences.append(NO_SPREAD)
    wide = bool(ours.std and published.std and ours.std > WIDE_SPREAD * published.std)
    outcome = "not comparable" if differences else verdict(ours, published, metric)
    if result.experiment.control:
        outcome = "control"
    return Comparison(ours, published, outcome, differences, wide)


def verdict(ours: Spread, published: Spread, metric: str) -> str:
    if abs(ours.mean - published.mean) <= 2 * math.hypot(ours.std or 0, published.std or 0):
        return "agrees"
    return _direction(ours.mean - published.mean, metric)


def _direction(difference: float, metric: str) -> str:
    return "better" if (difference > 0) == METRICS[metric].higher_is_better else "worse"


def published_key(result: Result) -> tuple[str, ...]:
    if result.data is None or result.method is None:
        return result.experiment.metric, result.cell.dataset, result.cell.method, ""
    source, setting = _SAMPLE_OF.get(result.data.source, result.data.source), ""
    if result.is_net and source in _SIZED:
        setting = f"{100 * result.cell.rows / SOURCES[source].shape.rows[0]:g}"
    elif (
        source == "checkerboard"
        and "noise" not in result.experiment.axes
        and not result.data.parameters["noise"]
    ):
        setting = result.data.parameters["pattern"]
    return result.experiment.metric, source, result.method.published_as(result.runs[0].method), setting


def _differences(result: Result) -> list[str]:
    if result.data is None or result.method is None:
        return []
    source, split = result.data.source, result.split
    settings, found = result.runs[0].settings, []
    if source in _SAMPLE_OF:
        found.append("a sample of the data set")
    if result.resized:
        found.append("local files of another size")
    if source == "mnist8m":
        found.append("MNIST's test images, since the paper does not give its test rows")
    if source == "checkerboard" and result.data.shape.rows != (15_000, 5_000):
        found.append("other numbers of points")
    if split and result.is_net and split.kind != "first":
        found.append("a stratified subset, not the first rows")
    if split and not result.is_net:
        found.append("a part of the training rows")
    return found + result.method.departures(settings, _SAMPLE_OF.get(source, source))


@cache
def _published() -> dict[tuple[str, ...], Spread]:
    """By metric, source, method and setting."""
    table: dict[tuple[str, ...], Spread] = {}
    files = (("margin_nets", "accuracy", 5), ("gamm_checkerboard", "error", 10), ("gamm_real", "error", 10))
    for name, metric, runs in files:
        text = (Path(__file__).with_name("published") / f"{name}.csv").read_text()
        for row in csv.DictReader(text.splitlines()):
            setting = f"{row['rows']}x{row['columns']}" if "rows" in row else row.get("percent", "")
            mean, std = float(row[f"{metric}_mean"]), float(row[f"{metric}_std"] or 0) or None
            key = (row.get("dataset", "checkerboard"), row["method"], setting)
            table[metric, *key] = Spread(mean, std, runs)
            # An experiment that mixes nets with other methods reports errors.
            table.setdefault(("error", *key), Spread(100 - mean, std, runs))
    return table
