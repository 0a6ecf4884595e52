"""What must hold for any curve."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from knees.curve_helpers import corner, covers

from suffice import Reason, robust_knee, robust_knees

QUICK = settings(deadline=None, derandomize=True, database=None)
SIGNALS = [
    lambda rng, x: corner(x, rng.uniform(0.1, 0.7)),
    lambda rng, x: 1 - np.exp(-x * rng.uniform(2, 30)),
    lambda rng, x: np.sort(rng.exponential(1, x.size) ** 2)[np.unique(x, return_inverse=True)[1]] / 10,
    lambda rng, x: np.interp(x, np.linspace(0, 1, 4), rng.random(4)),
    lambda rng, x: 1.0 * (x > rng.uniform(0.2, 0.8)),
    lambda rng, x: x,
]
SPACINGS = [
    lambda rng, size: np.linspace(0, 1, size),
    lambda rng, size: np.sort(rng.random(size)),
    lambda rng, size: np.linspace(0, 1, size).repeat(3),
    lambda rng, size: np.geomspace(0.01, 1, size),
]


def draw_curve(seed):
    rng = np.random.default_rng(seed)
    x = SPACINGS[rng.integers(len(SPACINGS))](rng, rng.choice([6, 10, 25, 80, 401, 1000]))
    y = SIGNALS[rng.integers(len(SIGNALS))](rng, x)
    return x, y + rng.choice([0, 0.003, 0.03]) * rng.standard_t(4, x.size)


def changed(x, y, seed):
    """Return the curve in other units, mirrored and shuffled, and the map back to the first x."""
    rng = np.random.default_rng(seed)
    x_unit, y_unit = rng.choice([-1, 1], 2) * 10 ** rng.uniform(-9, 9, 2)
    x_zero, y_zero = rng.uniform(-50, 50, 2)
    order = rng.permutation(x.size)
    return (
        (x[order] + x_zero) * x_unit,
        (y[order] + y_zero) * y_unit,
        lambda at: np.divide(at, x_unit) - x_zero,
    )


SEEDS = st.integers(0, 2**32)


@settings(QUICK, max_examples=120)
@given(SEEDS, SEEDS)
def test_units_offsets_mirroring_and_order_change_nothing(seed, change):
    x, y = draw_curve(seed)
    *other, back = changed(x, y, change)
    first, second = robust_knee(x, y), robust_knee(*other)
    assert (first.reason, first.kind) == (second.reason, second.kind)
    assert len(first.outlier_indices) == len(second.outlier_indices)
    if first.is_clear:
        assert back(second.knee_x) == pytest.approx(first.knee_x, abs=1e-4)
        assert sorted(back(second.ci90)) == pytest.approx(first.ci90, abs=1e-4)
        assert second.confirmation.passes == first.confirmation.passes


@settings(QUICK, max_examples=15)
@given(SEEDS, SEEDS)
def test_nor_do_they_change_several_knees(seed, change):
    x, y = draw_curve(seed)
    *other, back = changed(x, y, change)
    first, second = ([knee.knee_x for knee in robust_knees(*curve).knees] for curve in ((x, y), other))
    assert sorted(back(second)) == pytest.approx(first, abs=1e-4)


@settings(QUICK, max_examples=120)
@given(SEEDS, st.sampled_from([None, "concave", "convex"]))
def test_one_knee_and_several_never_contradict_each_other(seed, curve):
    x, y = draw_curve(seed)
    single, several = robust_knee(x, y, curve=curve), robust_knees(x, y)
    listed = [(knee.knee_x, knee.ci90) for knee in several.knees]
    assert (single.probabilities, single.outlier_indices) == (several.probabilities, several.outlier_indices)
    assert [change.x for change in several.changes] == sorted(change.x for change in several.changes)
    if single.is_clear:
        assert single.probability >= 0.9
        shifts = [change.ci90 for change in several.changes if change.kind in ("jump", "ramp")]
        is_edge = curve and any(low - 1e-9 <= single.knee_x <= high + 1e-9 for low, high in shifts)
        assert (single.knee_x, single.ci90) in listed or is_edge
    elif single.reason is Reason.LEVEL_SHIFT:
        assert (several.knees, several.level_shifts[0]) == ((), single.feature_x)
    elif single.reason is Reason.PEAK:
        assert single.feature_x in [change.x for change in several.changes]
    elif single.reason not in (Reason.SEVERAL_BENDS, Reason.SHAPE_MISMATCH):
        assert (several.changes, several.reason) == ((), single.reason)


VALUES = st.one_of(st.integers(-3, 3), st.floats(-1e6, 1e6), st.floats(-1e300, 1e300), st.just(np.nan))


@settings(QUICK, max_examples=120)
@given(st.lists(st.tuples(VALUES, VALUES), min_size=4, max_size=40))
def test_any_numbers_give_a_consistent_verdict(points):
    x, y = np.array(points, float).T
    single, several = robust_knee(x, y), robust_knees(x, y)
    for result in (single, several):
        assert result.is_clear == (result.reason is None)
        assert result.n_points + result.n_missing == x.size
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["is_clear"] == result.is_clear
        assert str(result).startswith("No knee") != result.is_clear
    for knee in [*several.knees, *([single] if single.is_clear else [])]:
        assert np.nanmin(x) < knee.knee_x < np.nanmax(x)
        assert covers(knee, knee.knee_x)


@settings(QUICK, max_examples=100)
@given(SEEDS)
def test_on_whole_numbers_the_knee_is_an_inner_value_that_was_tried(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(1, 4, rng.integers(15, 60)).cumsum()
    at = np.quantile(x, rng.uniform(0.2, 0.5))
    y = corner(x, at, 0.005, seed)
    before = y.copy()
    result = robust_knee(x, y)
    assert result.knee_x == x[result.knee_index] == pytest.approx(at, abs=3)
    assert isinstance(result.knee_x, int)
    assert result.to_dict() == robust_knee(x, y).to_dict()
    assert (y == before).all()


def test_a_million_points():
    x = np.linspace(0, 1, 10**6)
    result = robust_knee(x, corner(x, 0.2345, 0.1))
    assert result.knee_x == pytest.approx(0.2345, abs=1e-3)
    assert result.ci90[1] - result.ci90[0] < 2e-3
