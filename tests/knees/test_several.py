"""`robust_knees` on curves with a known number of corners."""

import numpy as np
import pytest
from knees.curve_helpers import covers, noise

from suffice import Reason, RobustKneeConfig, robust_knee, robust_knees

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
def test_an_arc_has_none(sd):
    x = np.linspace(0, 1, 100)
    result = robust_knees(x + 0.3 * x * (1 - x) + noise(100, sd))
    assert (result.changes, result.reason) == ((), Reason.WEAK_SLOPE_CHANGE)


@pytest.mark.parametrize("sd", [0, 0.01])
def test_a_wave_bends_at_its_crests(sd):
    x = np.linspace(0, 1, 100)
    knees = robust_knees(x, np.sin(9 * x) + noise(100, sd)).knees
    assert [knee.knee_x for knee in knees] == pytest.approx(np.array([1, 3, 5]) * np.pi / 18, abs=0.03)


@pytest.mark.parametrize("size", [40, 150, 2000])
@pytest.mark.parametrize("sd", [0, 0.01])
def test_an_s_curve_has_two_bends_and_a_shape_chooses_one(size, sd):
    x = np.linspace(-9, 9, size)
    y = 1 / (1 + np.exp(-x)) + noise(size, sd)
    foot, shoulder = robust_knees(x, y).knees
    assert (foot.knee_x, shoulder.knee_x) == pytest.approx((-2.2, 2.2), abs=0.6)
    assert size < 100 or foot.kind == shoulder.kind == "bend"
    assert robust_knee(x, y).reason is Reason.SEVERAL_BENDS
    assert robust_knee(x, y, curve="convex").knee_x == foot.knee_x
    assert robust_knee(x, y, curve="concave", direction="increasing").knee_x == shoulder.knee_x
    assert not robust_knee(x, y, direction="decreasing").is_clear


@pytest.mark.parametrize("size", [120, 300, 6000])
@pytest.mark.parametrize("sd", [0, 0.001, 0.03])
@pytest.mark.parametrize(("samples", "kind"), [(1, "jump"), (2, "ramp")])
def test_a_ladder_is_never_called_noise(size, sd, samples, kind):
    x, starts = np.arange(size), np.array([0.27, 0.5, 0.81]) * size // 1
    y = np.clip((x[:, None] - starts) / samples, 0, 1) @ [1.0, 0.6, 1.3] + noise(size, sd)
    result = robust_knees(y)
    assert [change.kind for change in result.changes] == [kind] * 3
    assert np.array(result.level_shifts) == pytest.approx(starts + 1, abs=samples - 1)
    assert [change.shift for change in result.changes] == pytest.approx([1.0, 0.6, 1.3], abs=0.1)
    assert all(
        change.ci90[0] <= start < change.ci90[1] for change, start in zip(result.changes, starts, strict=True)
    )
    assert (robust_knee(y).reason, robust_knee(y).feature_x) == (Reason.LEVEL_SHIFT, result.level_shifts[0])


def test_outliers_that_hide_each_other_are_no_changes():
    places, levels = BROKEN_LINES["two"]
    x = np.linspace(0, 1, 121)
    y = np.interp(x, places, levels) + noise(121, 0.005)
    y[[58, 59, 60]] += [0.3, 0.25, 0.33]
    result = robust_knees(x, y)
    assert [change.x for change in result.changes] == pytest.approx([0.3, 0.7], abs=0.02)
    assert result.outlier_indices == (58, 59, 60)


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
