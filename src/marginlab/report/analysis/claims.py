"""The papers' claims, each as a quantity with one value a seed that should lie above or below a limit."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from marginlab._files import json_digest
from marginlab.report.analysis.labels import method_label
from marginlab.report.analysis.results import Grid, Result, Results
from marginlab.report.analysis.statistics import BySeed, differences, mean_by_seed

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


def tests_of(results: Results) -> list[Test]:
    nets = defaultdict(list)
    for result in results.cells:
        # The papers claim nothing for strengths of lm that were swept past the useful ones.
        if result.is_net and not result.gap and result.experiment.axis != "alpha":
            nets[result.cell.dataset].append(result)
    tests = [test for dataset, found in nets.items() for test in _net_tests(dataset, found)]
    tests += [test for grid in results.grids() for test in _gamm_tests(grid)]
    return sorted(
        (test for test in tests if len(test.values) > 1), key=lambda test: list(CLAIMS).index(test.claim)
    )


def paired(first: Result, second: Result, metric: str) -> BySeed:
    """`first` minus `second`. One run of a method that draws no random numbers stands for all its seeds."""
    ours, theirs = first.by_seed(metric), second.by_seed(metric)
    if _stands_for_all(first) and ours:
        ours = dict.fromkeys(theirs, ours[0])
    if _stands_for_all(second) and theirs:
        theirs = dict.fromkeys(ours, theirs[0])
    return differences(ours, theirs)


def gains(results: list[Result]) -> dict[str, BySeed]:
    """What lm and GAMM add to the accuracy, among results on the same training rows."""
    complete = [result for result in results if not result.gap and not result.is_head]
    pairs = _with_and_without([result for result in complete if result.is_net], ("alpha", "beta"))
    found = {"lm over no lm": _mean_difference(pairs, _accuracy)}
    machines = {result.runs[0].method: result for result in reversed(complete)}
    for ours, rival in (("gamm", "linear-svm"), ("gamm", "amm"), ("gamm-tuned", "gamm")):
        if {ours, rival} <= machines.keys():
            name = f"{method_label(ours)} over {method_label(rival)}"
            found[name] = paired(machines[ours], machines[rival], "accuracy")
    return {name: values for name, values in found.items() if len(values) > 1}


def _stands_for_all(result: Result) -> bool:
    return len(result.runs) == 1 and result.runs[0].method == "rbf-svm" and not result.experiment.resampled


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
    for (_, column), result in grid.cells.items():
        if not (result.gap or result.is_net or result.is_head or result.runs[0].method == "gamm-tuned"):
            by_method[result.runs[0].method].setdefault(column, result)
    gamm = by_method.pop("gamm", {})

    def lead(rival: str, columns: Iterable[str]) -> BySeed:
        theirs = by_method.get(rival, {})
        return mean_by_seed(
            [paired(theirs[column], gamm[column], "error") for column in columns if column in theirs]
        )

    axis = grid.experiment.axis
    if axis == "noise":
        noisy = [column for column in gamm if 0 < float(column) <= MOST_NOISE]
        yield Test(
            "gamm-noise",
            f"Lead over AMM, with up to {MOST_NOISE:.0%} random labels",
            lead("amm", noisy),
        )
        if noisy and "0" in gamm:
            rise = mean_by_seed([paired(gamm[column], gamm["0"], "error") for column in noisy])
            wrong = 50 * statistics.fmean(map(float, noisy))
            quantity = "Rise in error there, against the share of wrong labels"
            yield Test("gamm-noise", quantity, rise, above=False, limit=wrong)
        return
    for columns in filter(None, [list(gamm)] if axis else [[column] for column in gamm]):
        first = gamm[columns[0]]
        source, place = first.data.source if first.data else "", first.cell.dataset
        for rival in by_method:
            quantity = f"{place}: lead over {method_label(rival)}"
            if source == "weights" or rival == "amm":
                yield Test(
                    "gamm-weights" if source == "weights" else "gamm-beats-amm",
                    quantity,
                    lead(rival, columns),
                )
        if not axis and columns[0] in by_method.get("linear-svm", {}):
            ratio = _mean_difference([(first, by_method["linear-svm"][columns[0]])], _logarithm("seconds"))
            quantity = f"{place}: ratio of training times"
            yield Test("gamm-cost", quantity, ratio, above=False, limit=math.log(ABOUT_FACTOR), is_ratio=True)
