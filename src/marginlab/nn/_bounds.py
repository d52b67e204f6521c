"""The paper's generalisation bounds, for each class's hyperplane in a trained net's last layer."""

import math
from typing import Any

import numpy as np

TOLERANCE = 0.01  # SGD leaves no point exactly on the margin, so m ≤ 1 + TOLERANCE is a support vector
ETA = 0.05  # the VC error bound holds with probability 1 − ETA

PER_CLASS = (
    "plane_norm2",
    "min_margin",
    "margin_errors",
    "support_vectors",
    "support_radius2",
    "capacity",
    "novikoff_bound",
    "vc_dimension",
    "vc_error_bound",
    "loo_error_bound",
)
METRICS = ("radius2", "weight_norm2", *PER_CLASS)


def bounds(
    norms2: np.ndarray, scores: np.ndarray, y: np.ndarray, weight: np.ndarray, loss: str
) -> tuple[dict[str, float | None], dict[str, Any]]:
    """The means over the classes, and each class's own figures, from the training points' ‖z‖² and scores."""
    norms2, scores, weight = (array.astype(np.float64) for array in (norms2, scores, weight))
    classes = [
        {"class": c, **_plane_bounds(*_plane(c, scores, y, weight, loss), norms2, weight.shape[1])}
        for c in range(len(weight))
    ]
    metrics: dict[str, float | None] = {
        "radius2": float(norms2.max()),
        "weight_norm2": float(np.square(weight).sum()),
    }
    for name in PER_CLASS:
        values = [figures[name] for figures in classes]
        metrics[name] = None if None in values else float(np.mean(values))
    return metrics, {"tolerance": TOLERANCE, "eta": ETA, "points": len(y), "classes": classes}


def _plane(
    c: int, scores: np.ndarray, y: np.ndarray, weight: np.ndarray, loss: str
) -> tuple[np.ndarray, float]:
    """Every point's margin m against class c's boundary, and that boundary's ‖w‖²."""
    if loss == "mh":
        return np.where(y == c, scores[:, c], -scores[:, c]), float(np.square(weight[c]).sum())
    # Cross-entropy fixes only differences of scores. A point of class c meets its best rival, and
    # any other point meets c. The longest of the pairs' weight differences is valid for them all.
    margins = scores[np.arange(len(y)), y] - scores[:, c]
    own = scores[y == c]
    margins[y == c] = own[:, c] - np.delete(own, c, axis=1).max(axis=1)
    return margins, float(np.square(weight - weight[c]).sum(axis=1).max())


def _plane_bounds(margins: np.ndarray, norm2: float, norms2: np.ndarray, features: int) -> dict[str, Any]:
    points = len(margins)
    # Cross-entropy often pushes every point past the margin. The nearest then supports the plane.
    support = margins <= max(1 + TOLERANCE, margins.min())
    count, errors = int(support.sum()), int((margins < 1).sum())
    support_radius2 = float(norms2[support].max())
    novikoff = float(norms2.max()) * norm2
    vc_dimension = min(math.floor(novikoff), features) + 1
    vc_bound = vc_error_bound(errors, points, vc_dimension)
    return {
        "plane_norm2": norm2,
        "min_margin": float(margins.min()),
        "margin_errors": errors,
        "support_vectors": count,
        "support_radius2": support_radius2,
        "capacity": support_radius2 * norm2,
        "novikoff_bound": novikoff,
        "vc_dimension": vc_dimension,
        "vc_error_bound": vc_bound,
        "vc_vacuous": vc_bound is None or vc_bound > 1,
        "loo_error_bound": min(count, support_radius2 * norm2) / (points + 1),
    }


def vc_error_bound(errors: int, points: int, vc_dimension: int) -> float | None:
    """Vapnik's bound on the error rate, or None where h ≥ l and the formula means nothing."""
    if vc_dimension >= points:
        return None
    xi = 4 * (vc_dimension * (math.log(2 * points / vc_dimension) + 1) - math.log(ETA / 4)) / points
    return errors / points + xi / 2 * (1 + math.sqrt(1 + 4 * errors / (points * xi)))
