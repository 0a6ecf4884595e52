"""`robust_knees` on curves with a known number of corners."""

import numpy as np
import pytest
from knees.curve_helpers import covers, noise

from suffice import RobustKneeConfig, robust_knees

BROKEN_LINES = {
    "two": ([0, 0.3, 0.7, 1], [0, 0.5, 0.55, 1]),
    "flat, steep, flat": ([0, 0.3, 0.6, 1], [0, 0, 1, 1]),
    "ever flatter": ([0, 0.15, 0.5, 1], [0, 0.6, 0.95, 1]),
    "stairs": ([0, 0.2, 0.4, 0.6, 0.8, 1], [0, 0.02, 0.5, 0.5, 1, 1]),
    "zigzag": ([0, 0.2, 0.4, 0.6, 0.8, 1], [0, 1, 0.2, 0.9, 0.1, 0.8]),
}


@pytest.mark.parametrize("size", [61, 201, 5001])
@pytest.mark.parametrize("sd", [0, 0.01])
@pytest.mark.parametrize("name", BROKEN_LINES)
def test_every_corner_is_found(name, sd, size):
    places, levels = BROKEN_LINES[name]
    x = np.linspace(0, 1, size)
    knees = robust_knees(x, np.interp(x, places, levels) + noise(size, sd)).knees
    assert [knee.knee_x for knee in knees] == pytest.approx(places[1:-1], abs=0.02)
    slopes = np.diff(levels) / np.diff(places)
    assert [knee.slope_left for knee in knees] == pytest.approx(slopes[:-1], abs=0.25)
    assert [knee.slope_right for knee in knees] == pytest.approx(slopes[1:], abs=0.25)
    assert all(x[knee.knee_index] == knee.knee_x for knee in knees)


def test_the_intervals_cover():
    places, levels = BROKEN_LINES["two"]
    covered = []
    for seed in range(20):
        x = np.random.default_rng(seed).random(120)
        knees = robust_knees(x, np.interp(x, places, levels) + noise(120, 0.015, seed)).knees
        covered += [any(covers(knee, place) for knee in knees) for place in places[1:-1]]
    assert np.mean(covered) >= 0.85


@pytest.mark.parametrize("sd", [0, 0.01])
@pytest.mark.parametrize(
    "law", [lambda x: x + 0.3 * x * (1 - x), lambda x: np.sin(9 * x), lambda x: np.sin(16 * x)]
)
def test_an_arc_or_a_wave_has_none(law, sd):
    result = robust_knees(law(np.linspace(0, 1, 100)) + noise(100, sd))
    assert (result.knees, result.is_clear) == ((), False)
    assert result.reason is not None


def test_a_jump_is_listed_apart_from_a_corner():
    x = np.arange(100)
    result = robust_knees(np.minimum(x, 30) / 30 + 0.5 * (x >= 70) + noise(100, 0.01))
    assert ([knee.knee_x for knee in result.knees], result.level_shifts) == ([30], (70,))


def test_slight_corners_are_counted_and_can_be_asked_for():
    y = np.interp(range(121), [0, 30, 60, 90, 120], [0, 90, 100, 160, 245])
    result = robust_knees(y)
    assert [knee.knee_x for knee in result.knees] == [30, 60]
    assert "too slight to list: 1" in result.warnings[0]
    lenient = robust_knees(y, config=RobustKneeConfig(min_slope_contrast=0.1))
    assert [knee.knee_x for knee in lenient.knees] == [30, 60, 90]
