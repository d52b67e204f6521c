"""How much a weighted sum of cells varies from run to run, where the cells may have different seeds."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from marginlab.report.analysis.statistics import NO_VARIANCE, BySeed, Variance, combined, differences

# With fewer, too little is known of how much methods' variances differ.
FEWEST_TO_MODERATE = 4
# A few runs cannot show that variances are unequal. With a heavier prior, a method whose spread is three
# times the others' was called different from them too often.
_MOST_PRIOR_FREEDOM = 3

# Each cell's weight, and its value for each seed.
Series = Sequence[tuple[float, BySeed]]


class SumOfMeans(NamedTuple):
    """`spread` is the sum's variance between the seeds that all its cells have, and `variance` the mean's."""

    mean: float
    spread: Variance
    variance: Variance


def prior_variance(cells: Sequence[BySeed]) -> Variance | None:
    """What the methods on one data set say about the variance of a difference between any two of them.

    This is Smyth's (2004) empirical Bayes estimate. The more the pairs' variances differ, the fewer degrees
    of freedom it gets.
    """
    from scipy.special import digamma, polygamma

    varying = [cell for cell in cells if len(cell) > 1 and _variance(cell).value >= NO_VARIANCE]
    gaps = (differences(first, second) for first, second in combinations(varying, 2))
    pairs = [found for each in gaps if len(each) > 1 and (found := _variance(each)).value >= NO_VARIANCE]
    if len(pairs) < math.comb(FEWEST_TO_MODERATE, 2):
        return None
    values, halves = np.array(pairs).T * [[1], [0.5]]
    logarithms = np.log(values) - digamma(halves) + np.log(halves)
    excess = logarithms.var(ddof=1) - polygamma(1, halves).mean()
    # The prior cannot know more than the runs of the other methods do.
    most = min(_MOST_PRIOR_FREEDOM / 2, (len(varying) - 3) * halves.mean())
    half = most if excess <= polygamma(1, most) else _inverse_trigamma(excess)
    # Where the variances are alike, their plain mean is the more precise estimate.
    typical = math.exp(logarithms.mean() + digamma(half) - math.log(half))
    scale = np.average(values, weights=halves) if half == most else typical
    return Variance(float(scale), float(2 * half))


def _inverse_trigamma(value: float) -> float:
    """By Smyth's Newton iteration, which never overshoots. `scipy.optimize` is slow to import."""
    from scipy.special import polygamma

    x, step = 0.5 + 1 / value, math.inf
    while abs(step) > 1e-10 * x:
        trigamma = polygamma(1, x)
        x += (step := trigamma * (1 - trigamma / value) / polygamma(2, x))
    return x


def sum_of_means(series: Series, prior: Variance | None, *, seeds_share_data: bool) -> SumOfMeans:
    """Every run counts. The cells must have at least two seeds in common.

    Where a seed also draws the data, a cell's further runs may just have met easier data. They then count
    only as far as the variance between runs is the method's own, and not the data's.
    """
    common = _common_seeds(series)
    spread = _moderated(series, prior, 0)
    shared, pairing = 0.0, 0.0
    if seeds_share_data and (longer := [values for _, values in series if len(values) > len(common)]):
        total = statistics.fmean(_variance(values).value for values in longer)
        shared = max(0, total - spread.value / sum(weight**2 for weight, _ in series))
        # A few runs can hide the data's share, so half of the rest is counted as the data's too.
        pairing = (1 + (shared and shared / total)) / 2
    mean, sources, if_alike = 0.0, [], []
    seeds = {seed for _, values in series for seed in values}
    # Seeds that the same cells have are alike, and independent of all others.
    strata = Counter(tuple(at for at, (_, values) in enumerate(series) if seed in values) for seed in seeds)
    for members, count in strata.items():
        paired = pairing / len(common) if len(members) == len(series) else 0
        part = [(w * (paired + (1 - pairing) / len(v)), v) for w, v in (series[at] for at in members)]
        own = [
            seed for seed in seeds if all((seed in v) == (at in members) for at, (_, v) in enumerate(series))
        ]
        mean += math.fsum(weight * values[seed] for weight, values in part for seed in own)
        found = _moderated(part, prior, shared)
        sources.append(Variance(count * found.value, found.freedom))
        if_alike.append(Variance(count * sum(weight**2 for weight, _ in part), found.freedom))
    # Two runs that happen to lie close would otherwise pass for a precise mean, as they do in Welch's test.
    variance, freedom = combined(sources)
    most = spread.freedom if pairing else combined(if_alike).freedom
    return SumOfMeans(mean, spread, Variance(variance, min(freedom, most)))


def _common_seeds(series: Series) -> list[int]:
    return [seed for seed in series[0][1] if all(seed in values for _, values in series)]


def _variance(values: BySeed) -> Variance:
    mean, freedom = statistics.fmean(values.values()), len(values) - 1
    return Variance(math.fsum((value - mean) ** 2 for value in values.values()) / freedom, freedom)


def _moderated(series: Series, prior: Variance | None, shared: float) -> Variance:
    """Of the sum for one seed. The prior adds degrees of freedom, and may raise it but never lowers it.

    `shared` is the variance that a draw of the data adds to every cell.
    """
    own = _variance({s: math.fsum(w * values[s] for w, values in series) for s in _common_seeds(series)})
    varying = [weight for weight, values in series if _variance(values).value >= NO_VARIANCE]
    if prior is None or not varying:
        return own
    expected = prior.value / 2 * sum(weight**2 for weight in varying) + shared * sum(varying) ** 2
    freedom = own.freedom + prior.freedom
    return Variance(own.value + max(0, expected - own.value) * prior.freedom / freedom, freedom)
