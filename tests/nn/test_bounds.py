import numpy as np
import pytest

from marginlab.nn._bounds import bounds, vc_error_bound


def figures(z, y, weight, loss, shift=0):
    z, y, weight = np.array(z), np.array(y), np.array(weight)
    return bounds(np.square(z).sum(1), z @ weight.T + shift, y, weight, loss)


def test_one_against_the_rest_by_hand():
    # Class 0's margins are 4, 1.005, 0.5 and 6.
    z = [[2, 0], [0.5025, 2], [-0.25, 1], [-3, 0]]
    metrics, details = figures(z, [0, 0, 1, 1], [[2, 0], [-1, 0]], "mh")
    support_radius2 = 0.5025**2 + 4
    expected = {
        "class": 0,
        "plane_norm2": 4,
        "min_margin": 0.5,
        "margin_errors": 1,
        "support_vectors": 2,
        "support_radius2": support_radius2,
        "capacity": 4 * support_radius2,
        "novikoff_bound": 36,
        "vc_dimension": 3,
        "vc_error_bound": vc_error_bound(1, 4, 3),
        "vc_vacuous": True,
        "loo_error_bound": 2 / 5,
    }
    assert details["classes"][0] == pytest.approx(expected)
    assert (metrics["radius2"], metrics["weight_norm2"], metrics["plane_norm2"]) == (9, 5, 2.5)


def test_cross_entropy_uses_differences_of_scores_and_weights():
    z, y = [[3, 0], [1, 0.5], [0, 2], [-4, -4]], [0, 0, 1, 2]
    weight = np.array([[1.0, 0], [0, 1], [-1, -1]])
    metrics, details = figures(z, y, weight, "ce")
    first = details["classes"][0]
    assert (first["min_margin"], first["support_vectors"], first["support_radius2"]) == (0.5, 1, 1.25)
    assert first["plane_norm2"] == 5
    shifted, _ = figures(z, y, weight + 3, "ce", shift=7)
    assert shifted | {"weight_norm2": 0} == pytest.approx(metrics | {"weight_norm2": 0})


def test_a_wide_margin_gives_a_small_dimension_and_a_useful_bound():
    y = np.arange(10_000) % 2
    z = np.pad(1.2 * (1 - 2 * y)[:, None], ((0, 0), (0, 9)))
    z[0] *= 1.25
    first = figures(z, y, np.eye(10)[:1] * [[1], [-1]], "mh")[1]["classes"][0]
    assert (first["vc_dimension"], first["vc_vacuous"]) == (3, False)
    assert first["support_vectors"] == 9999  # none is within the margin, so the nearest count
    assert first["loo_error_bound"] == pytest.approx(1.44 / 10_001)


def test_the_vc_bound_by_hand():
    # ξ = 4(10(ln 2000 + 1) + ln 80)/10,000 = 0.0361564
    assert vc_error_bound(0, 10_000, 10) == pytest.approx(0.0361564, rel=1e-5)
    assert vc_error_bound(100, 10_000, 10) == pytest.approx(0.054316, rel=1e-4)


def test_the_vc_bound_has_no_value_without_more_points_than_dimensions():
    metrics, details = figures([[5, 0], [0, 5]], [0, 1], np.eye(3, 2), "ce")
    assert metrics["vc_error_bound"] is None
    assert all(plane["vc_vacuous"] for plane in details["classes"])
