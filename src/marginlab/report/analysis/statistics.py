"""Statistics, as small functions of arrays."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from marginlab._wilson import wilson_interval

LEVEL = 0.05
# Less than this is rounding.
NO_VARIANCE = 1e-18

BySeed = Mapping[int, float]


@dataclass(frozen=True)
class Spread:
    """`std` is the sample standard deviation, and None for a single value."""

    mean: float
    std: float | None
    n: int


@dataclass(frozen=True)
class Interval:
    """A mean, its confidence interval, and the two-sided p-value against a stated value.

    Where nothing varied, the ends are NaN and p is 1: no spread is no proof. `test` names what it counted.
    """

    mean: float
    low: float
    high: float
    p: float
    n: int
    test: str = ""


class Variance(NamedTuple):
    """One source's share in the variance of a mean, and the degrees of freedom of that estimate."""

    value: float
    freedom: float


def spread(values: Sequence[float]) -> Spread:
    return Spread(
        statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else None, len(values)
    )


def differences(first: BySeed, second: BySeed) -> dict[int, float]:
    """`first` minus `second`, on the seeds that both have."""
    return {seed: first[seed] - second[seed] for seed in first if seed in second}


def variance_of_mean(values: Sequence[float]) -> Variance:
    return Variance(statistics.variance(values) / len(values), len(values) - 1)


def combined(sources: Sequence[Variance]) -> Variance:
    """Their sum, with Satterthwaite's degrees of freedom."""
    if (variance := sum(each.value for each in sources)) < NO_VARIANCE:
        return Variance(0, 1)
    return Variance(variance, variance**2 / sum(each.value**2 / each.freedom for each in sources))


def variance_of_sum(parts: np.ndarray) -> Variance:
    """Of a sum of independent parts, each given as its departure from the expected."""
    return Variance(float(parts @ parts) * len(parts) / (len(parts) - 1), len(parts) - 1)


def interval(
    mean: float, sources: Sequence[Variance], n: int, against: float = 0.0, level: float = LEVEL
) -> Interval:
    """Student's, for the sum of the sources."""
    from scipy.special import stdtr, stdtrit

    variance, freedom = combined(sources)
    if not variance:
        return Interval(mean, math.nan, math.nan, 1.0, n)
    half = float(stdtrit(freedom, 1 - level / 2)) * math.sqrt(variance)
    p = 2 * float(stdtr(freedom, -abs(mean - against) / math.sqrt(variance)))
    return Interval(mean, mean - half, mean + half, p, n)


def t_interval(values: Sequence[float], against: float = 0.0) -> Interval | None:
    """Student's t. None for fewer than two values."""
    if len(values) < 2:
        return None
    return interval(statistics.fmean(values), [variance_of_mean(values)], len(values), against)


def welch(first: Spread, second: Spread, level: float = LEVEL) -> Interval | None:
    """`first` minus `second`, for independent runs whose spreads may differ. None without both spreads."""
    if first.std is None or second.std is None or not (first.std or second.std):
        return None
    sources = [Variance((each.std or 0) ** 2 / each.n, each.n - 1) for each in (first, second)]
    return interval(first.mean - second.mean, sources, first.n + second.n, level=level)


def seed_interval(values: BySeed, against: float = 0.0) -> Interval | None:
    return t_interval(list(values.values()), against)


def share_interval(percent: float, rows: int) -> tuple[float, float]:
    """Wilson's interval for a share of so many rows, in percent."""
    low, high = wilson_interval(percent / 100, rows)
    return 100 * low, 100 * high


def rank_correlation(x: np.ndarray, y: np.ndarray, groups: np.ndarray) -> float:
    """Spearman's ρ, with ranks taken within each group. NaN if either side never varies within one."""
    from scipy.stats import rankdata

    ranks = np.empty((2, len(x)))
    for group in np.unique(groups):
        members = groups == group
        ranks[:, members] = (rankdata([x[members], y[members]], axis=1) - 0.5) / members.sum() - 0.5
    norms = np.linalg.norm(ranks, axis=1)
    return float(ranks[0] @ ranks[1] / norms.prod()) if norms.min() > 1e-9 else math.nan


def jackknife(statistic: Callable[[np.ndarray], float], clusters: np.ndarray) -> Interval | None:
    """The statistic of the rows in a mask, with an interval from leaving out one cluster at a time."""
    whole = statistic(np.ones(len(clusters), bool))
    partial = np.array([statistic(clusters != cluster) for cluster in np.unique(clusters)])
    if not np.isfinite([whole, *partial]).all():
        return None
    # Tukey's pseudo-values, centred on the statistic itself.
    return t_interval((whole + (len(partial) - 1) * (partial.mean() - partial)).tolist())


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, highest)
    return adjusted


def friedman(ranks: np.ndarray) -> float:
    """The p-value for ranks of data sets × methods, corrected for ties. scipy's needs three methods."""
    from scipy.special import chdtrc

    centred = ranks - (ranks.shape[1] + 1) / 2
    if not centred.any():
        return 1.0
    freedom = ranks.shape[1] - 1
    return float(chdtrc(freedom, freedom * np.square(centred.sum(axis=0)).sum() / np.square(centred).sum()))


def wilcoxon(differences: np.ndarray) -> float:
    """The signed-rank test's p-value. Ties count for neither side."""
    from scipy import stats

    return float(stats.wilcoxon(differences[differences != 0]).pvalue) if differences.any() else 1.0
