"""An accuracy, with what it takes to judge it."""

import math

import numpy as np

_Z_95 = 1.959964


def describe_accuracy(predicted: np.ndarray, y: np.ndarray) -> str:
    """With Wilson's interval, which stays sound for few rows and near 100%."""
    n, share = len(y), float(np.mean(predicted == y))
    centre = share + _Z_95**2 / (2 * n)
    half = _Z_95 * math.sqrt(share * (1 - share) / n + _Z_95**2 / (4 * n**2))
    low, high = (max(0, bound) / (1 + _Z_95**2 / n) for bound in (centre - half, centre + half))
    return (
        f"{share:.1%} of {n:,} rows (95% interval {low:.1%} to {high:.1%}; "
        f"the largest class holds {np.bincount(y).max() / n:.1%})"
    )
