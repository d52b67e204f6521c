"""Which planes a pruning keeps."""

import numpy as np
from numpy.typing import NDArray


def survivors(
    squared_norms: NDArray[np.float64], counts: NDArray[np.integer], strength: float, step: int
) -> NDArray[np.bool_]:
    """Drop the smallest planes up to a joint norm of c/(λt), but never a class's last.

    The norms are those of v = λ(t + 1)w, class by class.
    """
    ascending = squared_norms.argsort(kind="stable")
    keep = np.empty(len(ascending), bool)
    keep[ascending] = squared_norms[ascending].cumsum() > (strength * (step + 1) / step) ** 2
    ends = counts.cumsum()
    keep[ends[~np.logical_or.reduceat(keep, ends - counts)] - 1] = True
    return keep
