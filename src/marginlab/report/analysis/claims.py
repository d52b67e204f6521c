"""The papers' claims, each as a quantity with one value a seed that should lie above or below a limit."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from marginlab._files import json_digest
from marginlab.report.analysis.cells import Result, lead, paired
from marginlab.report.analysis.grids import Grid
from marginlab.report.analysis.results import Results
from marginlab.report.analysis.statistics import (
    LEVEL,
    BySeed,
    Interval,
    differences,
    holm,
    mean_by_seed,
    seed_interval,
)
from marginlab.study.settings.output import Metric

# The papers give no numbers for "near", "little" and "about", so these limits are ours.
NEAR_FACTOR = 3
LITTLE_POINTS = 0.5
ABOUT_FACTOR = 10
MOST_NOISE = 0.5

CLAIMS = {
    "lm-helps": "lm helps at the smallest size",
    "lm-most": "lm helps most on little data",
    "lm-near-1": "lm brings D² near 1",
    "lm-steadies": "lm steadies D² and ‖w‖²",
    "dropout": "Dropout adds little beside lm or aug",
    "gamm-beats-amm": "GAMM beats AMM",
    "gamm-noise": "GAMM resists label noise",
    "gamm-weights": "GAMM leads on the weights data",
    "gamm-cost": "GAMM costs about what a linear SVM does",
}

Pair = tuple[Result, Result]


@dataclass(frozen=True)
class Test:
    """With `is_ratio`, the values and the limit are logarithms, and are shown as factors."""

    claim: str
    quantity: str
    values: BySeed
    above: bool = True
    limit: float = 0.0
    is_ratio: bool = False


def judge(tests: list[Test]) -> list[tuple[Test, Interval, float, str]]:
    """Each test with its interval, its p-value after Holm's correction over all of them, and its verdict."""
    measured = [(test, found) for test in tests if (found := seed_interval(test.values, test.limit))]
    judged = []
    for (test, found), p in zip(measured, holm([found.p for _, found in measured]), strict=True):
        as_claimed = (found.mean > test.limit) == test.above
        judged.append((test, found, p, "undecided" if p >= LEVEL else "holds" if as_claimed else "fails"))
    return judged


def tests_of(results: Results) -> list[Test]:
    nets = defaultdict(list)
    for result in results.cells:
        # The papers claim nothing for strengths of lm that were swept past the useful ones.
        swept = {key.rpartition(".")[2] for key in result.experiment.axes}
        if result.is_net and _bears_on_claims(result) and not swept & {"alpha", "beta"}:
            nets[result.cell.dataset].append(result)
    tests = [test for dataset, found in nets.items() for test in _net_tests(dataset, found)]
    tests += [test for grid in results.grids() if not grid.row_keys for test in _gamm_tests(grid)]
    return sorted(
        (test for test in tests if len(test.values) > 1), key=lambda test: list(CLAIMS).index(test.claim)
    )


def gains(results: list[Result], metric: Metric) -> dict[str, BySeed]:
    """What lm adds, and each method over those that it builds on, among results on the same training rows."""
    complete = [result for result in results if result.spread(metric.name) and not result.is_head]
    pairs = _with_and_without([result for result in complete if result.is_net], ("alpha", "beta"))
    found: dict[str, BySeed] = {"lm over no lm": mean_by_seed([lead(*pair, metric) for pair in pairs])}
    firsts: dict[str, Result] = {}
    for result in complete:
        firsts.setdefault(result.runs[0].method, result)
    for ours in firsts.values():
        for rival in ours.method.builds_on if ours.method else ():
            if rival in firsts:
                found[f"{ours.label} over {firsts[rival].label}"] = lead(ours, firsts[rival], metric)
    return {name: values for name, values in found.items() if len(values) > 1}


def _bears_on_claims(result: Result) -> bool:
    """Cells are averaged seed by seed, so one with fewer seeds would cost all the others theirs."""
    is_aside = result.is_head or result.is_on_backbone or result.experiment.control
    return result.is_whole and not (result.gap or is_aside)


def _mean_difference(pairs: Iterable[Pair], measure: Callable[[Result], BySeed]) -> BySeed:
    return mean_by_seed([differences(measure(first), measure(second)) for first, second in pairs])


def _accuracy(result: Result) -> BySeed:
    return result.by_seed("accuracy")


def _logarithm(metric: str) -> Callable[[Result], BySeed]:
    return lambda result: {
        seed: math.log(value) for seed, value in result.by_seed(metric).items() if value > 0
    }


def _unsteadiness(metric: str) -> Callable[[Result], BySeed]:
    """Each run's distance from its cell's mean, in percent of that mean, since lm also changes the scale."""

    def measure(result: Result) -> BySeed:
        values = result.by_seed(metric)
        mean = statistics.fmean(values.values()) if len(values) > 2 else 0
        return {seed: 100 * abs(value / mean - 1) for seed, value in values.items()} if mean else {}

    return measure


def _rest(result: Result, without: tuple[str, ...]) -> str:
    """The other settings that decide the training, whether or not these were tuned."""
    ignored = (*without, "candidates", "folds", "outliers", "save_weights")
    kept = ({k: v for k, v in each.items() if k not in ignored} for each in _possible_settings(result))
    return "".join(sorted(set(map(json_digest, kept))))


def _possible_settings(result: Result) -> list[dict[str, Any]]:
    return [result.runs[0].settings | candidate for candidate in result.candidates or [{}]]


def _switches(result: Result, keys: tuple[str, ...]) -> list[bool]:
    return [bool(each[key]) for each in _possible_settings(result) for key in keys]


def _with_and_without(results: list[Result], keys: tuple[str, ...]) -> list[Pair]:
    """Cells that differ only in that the first has these settings switched on."""

    def context(result: Result) -> tuple[Any, ...]:
        return _rest(result, keys), result.runs[0].data, result.runs[0].split

    plain = {context(r): r for r in results if not any(_switches(r, keys))}
    switched = [r for r in results if all(_switches(r, keys))]
    return [(result, plain[context(result)]) for result in switched if context(result) in plain]


def _net_tests(dataset: str, results: list[Result]) -> Iterator[Test]:
    if pairs := _with_and_without(results, ("alpha", "beta")):
        yield from _size_tests(dataset, pairs)
    # D² and ‖w‖² follow α, so runs that each chose their own would look unsteady for that reason alone.
    if pairs := [pair for pair in pairs if not pair[0].candidates]:
        radius = _logarithm("support_radius2")
        distance = mean_by_seed([{s: abs(v) for s, v in radius(with_lm).items()} for with_lm, _ in pairs])
        quantity = f"{dataset}: factor between D² and 1, with lm"
        yield Test("lm-near-1", quantity, distance, above=False, limit=math.log(NEAR_FACTOR), is_ratio=True)
        quantity = f"{dataset}: D² with lm over D² without"
        yield Test("lm-near-1", quantity, _mean_difference(pairs, radius), above=False, is_ratio=True)
        for metric, symbol in (("support_radius2", "D²"), ("weight_norm2", "‖w‖²")):
            quantity = f"{dataset}: relative deviation of {symbol} between runs, with lm minus without"
            yield Test("lm-steadies", quantity, _mean_difference(pairs, _unsteadiness(metric)), above=False)
    dropout = _with_and_without(results, ("dropout",))
    for key, name in (("alpha", "lm"), ("augment", "aug")):
        gain = _mean_difference((pair for pair in dropout if all(_switches(pair[0], (key,)))), _accuracy)
        yield Test("dropout", f"{dataset}: accuracy gained by do, beside {name}", gain, False, LITTLE_POINTS)


def _size_tests(dataset: str, pairs: list[Pair]) -> Iterator[Test]:
    by_size: dict[int, dict[str, Pair]] = defaultdict(dict)
    for pair in pairs:
        by_size[pair[0].rows][_rest(pair[0], ()) + pair[0].runs[0].data] = pair
    few, many = min(by_size), max(by_size)
    gain = _mean_difference(by_size[few].values(), _accuracy)
    yield Test("lm-helps", f"{dataset}: accuracy gained by lm at {few:,} examples", gain)
    common = [key for key in by_size[few] if key in by_size[many]]
    if few < many and common:
        gains = (_mean_difference([by_size[size][key] for key in common], _accuracy) for size in (few, many))
        yield Test(
            "lm-most", f"{dataset}: gain at {few:,} minus the same nets' at {many:,}", differences(*gains)
        )


def _gamm_tests(grid: Grid) -> Iterator[Test]:
    by_method: dict[str, dict[str, Result]] = defaultdict(dict)
    roles: dict[str | None, dict[str, Result]] = defaultdict(dict)
    for (_, column), result in grid.cells.items():
        method = result.method
        if method and method.follows_paper and not result.is_net and _bears_on_claims(result):
            by_method[result.runs[0].method].setdefault(column, result)
            roles[method.role] = by_method[result.runs[0].method]
    gamm, amm, linear = roles["proposal"], roles["predecessor"], roles["yardstick"]

    def lead_over(rival: dict[str, Result], columns: Iterable[str]) -> BySeed:
        return mean_by_seed(
            [paired(rival[column], gamm[column], "error") for column in columns if column in rival]
        )

    if grid.axis == "noise":
        noisy = [column for column in gamm if 0 < float(column) <= MOST_NOISE]
        yield Test(
            "gamm-noise", f"Lead over AMM, with up to {MOST_NOISE:.0%} random labels", lead_over(amm, noisy)
        )
        if noisy and "0" in gamm:
            rise = mean_by_seed([paired(gamm[column], gamm["0"], "error") for column in noisy])
            wrong = 50 * statistics.fmean(map(float, noisy))
            quantity = "Rise in error there, against the share of wrong labels"
            yield Test("gamm-noise", quantity, rise, above=False, limit=wrong)
        return
    for columns in filter(None, [list(gamm)] if grid.axis else [[column] for column in gamm]):
        first = gamm[columns[0]]
        on_weights, place = bool(first.data and first.data.source == "weights"), first.cell.dataset
        for rival in by_method.values():
            if rival is not gamm and (on_weights or rival is amm):
                quantity = f"{place}: lead over {next(iter(rival.values())).label}"
                yield Test(
                    "gamm-weights" if on_weights else "gamm-beats-amm", quantity, lead_over(rival, columns)
                )
        if not grid.axis and columns[0] in linear:
            ratio = _mean_difference([(first, linear[columns[0]])], _logarithm("seconds"))
            quantity = f"{place}: ratio of training times"
            yield Test("gamm-cost", quantity, ratio, above=False, limit=math.log(ABOUT_FACTOR), is_ratio=True)
