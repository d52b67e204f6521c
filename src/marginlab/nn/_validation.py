"""Hold out some of a net's training rows, for a curve by which settings may be chosen."""

import numpy as np
import torch
import torch.nn.functional as F

from marginlab._errors import InputError

from ._evaluate import accuracy
from ._random import Stream, generator

CURVES = ("validation_accuracy", "validation_log_loss")


def hold_out(rows: np.ndarray, y: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows to train on, and those held out in proportion to the classes.

    Their numbers depend on nothing but the number of rows, so that nets can still share a stack.
    """
    count = max(1, round(share * len(rows)))
    if len(rows) - count < 2:
        raise InputError(f"validation_share {share} leaves too few of the {len(rows)} rows to train on")
    order = generator(seed, Stream.VALIDATION).permutation(len(rows))
    order = order[np.argsort(y[rows[order]], kind="stable")]
    held = np.sort(order[((np.arange(count) + 0.5) * len(rows) / count).astype(int)])
    return np.delete(rows, held), rows[held]


def measure(scores: np.ndarray | None, y: np.ndarray) -> dict[str, float | None]:
    """One point of each curve, or None for a net that has diverged."""
    if scores is None or not np.isfinite(scores).all():
        return dict.fromkeys(CURVES)
    log_loss = F.cross_entropy(torch.from_numpy(scores).double(), torch.from_numpy(y)).item()
    return dict(zip(CURVES, (accuracy(scores, y), log_loss), strict=True))
