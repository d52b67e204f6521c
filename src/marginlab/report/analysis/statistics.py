"""Statistics, as small functions of arrays."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

LEVEL = 0.05

BySeed = Mapping[int, float]


@dataclass(frozen=True)
class Spread:
    """`std` is the sample standard deviation, and None for a single value."""

    mean: float
    std: float | None
    n: int


@dataclass(frozen=True)
class Interval:
    """A mean, its 95% confidence interval, and the two-sided p-value against a stated value."""

    mean: float
    low: float
    high: float
    p: float
    n: int


def spread(values: Sequence[float]) -> Spread:
    return Spread(
        statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else None, len(values)
    )


def differences(first: BySeed, second: BySeed) -> dict[int, float]:
    """`first` minus `second`, on the seeds that both have."""
    return {seed: first[seed] - second[seed] for seed in first if seed in second}


def t_interval(values: Sequence[float], against: float = 0.0) -> Interval | None:
    """Student's t. None for fewer than two values."""
    n = len(values)
    if n < 2:
        return None
    return _interval(statistics.fmean(values), statistics.stdev(values) / math.sqrt(n), n - 1, n, against)


def welch(first: Spread, second: Spread) -> Interval | None:
    """`first` minus `second`, for independent runs whose spreads may differ. None without both spreads."""
    if first.std is None or second.std is None or not (first.std or second.std):
        return None
    a, b = first.std**2 / first.n, second.std**2 / second.n
    freedom = (a + b) ** 2 / (a**2 / (first.n - 1) + b**2 / (second.n - 1))
    return _interval(first.mean - second.mean, math.sqrt(a + b), freedom, first.n + second.n)


def _interval(mean: float, error: float, freedom: float, n: int, against: float = 0.0) -> Interval:
    from scipy.special import stdtr, stdtrit

    half = float(stdtrit(freedom, 1 - LEVEL / 2)) * error
    p = 2 * float(stdtr(freedom, -abs(mean - against) / error)) if error else float(mean == against)
    return Interval(mean, mean - half, mean + half, p, n)


def seed_interval(values: BySeed, against: float = 0.0) -> Interval | None:
    return t_interval(list(values.values()), against)


def share_interval(percent: float, rows: int) -> tuple[float, float]:
    """Wilson's interval for a share of so many rows, in percent."""
    from scipy.stats import binomtest

    low, high = binomtest(round(percent * rows / 100), rows).proportion_ci(1 - LEVEL, "wilson")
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
