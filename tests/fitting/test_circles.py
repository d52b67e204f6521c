"""The compiled search for near-copies, against sorting every distance."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from marginlab.splits.circles import circles


def sorted_circle(distances, most):
    order = np.argsort(distances, kind="stable")[:most]
    others = distances[order[1:]].clip(min=1e-4)
    jumps = np.log(others[1:] / others[:-1])
    weighed = jumps * (jumps > np.log(1.25)) * np.sqrt(np.arange(1, len(jumps) + 1))
    return set(order[: weighed.argmax() + 2 if weighed.any() else 1])


@pytest.mark.parametrize("rows", [5, 40, 700, 2_500])
@pytest.mark.parametrize("spread", [0, 0.05, 1])
def test_circles_are_those_of_a_full_sort(rows, spread):
    random = np.random.default_rng(rows)
    centres = random.normal(size=(rows // 4 + 1, 6))
    points = centres[random.integers(len(centres), size=rows)] + spread * random.normal(size=(rows, 6))
    found = circles(points, np.arange(rows), 26)
    assert [set(each[each >= 0]) for each in found] == [
        sorted_circle(distances, 26) for distances in cdist(points, points)
    ]
