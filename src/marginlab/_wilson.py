"""Wilson's interval for a share. scipy has it in `scipy.stats`, which takes a second to import."""

import math
from statistics import NormalDist

Z = NormalDist().inv_cdf(0.975)


def wilson_interval(share: float, trials: int) -> tuple[float, float]:
    """Return the 95% interval, which stays valid for few trials and near 0 and 1."""
    hits = round(share * trials)
    centre = (hits + Z**2 / 2) / (trials + Z**2)
    reach = Z * math.sqrt(hits * (trials - hits) / trials + Z**2 / 4) / (trials + Z**2)
    return centre - reach if hits else 0.0, centre + reach if hits < trials else 1.0
