"""`KneeLocator` beside kneed's."""

import kneed
import numpy as np
import pytest
from knees.curve_helpers import INERTIA, corner, noise

from suffice import InputError, KneeLocator, find_shape

SHAPES = [
    ("concave", "increasing"),
    ("concave", "decreasing"),
    ("convex", "increasing"),
    ("convex", "decreasing"),
]


def pair(seed, curve, direction, **options):
    rng = np.random.default_rng(seed)
    size = rng.choice([12, 40, 150])
    x = np.linspace(0, 10, size) if seed % 2 else np.sort(rng.uniform(0, 10, size))
    y = 1 - np.exp(-x * rng.uniform(0.2, 2)) + noise(size, rng.choice([0, 0.01, 0.1]), seed)
    y = y if curve == "concave" else -y
    y = y if (curve == "concave") == (direction == "increasing") else y[::-1]
    arguments = (x, y, rng.choice([0, 0.5, 1, 3]), curve, direction)
    return KneeLocator(*arguments, **options), kneed.KneeLocator(*arguments, **options)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", ["interp1d", "polynomial"])
@pytest.mark.parametrize("online", [False, True])
@pytest.mark.parametrize(("curve", "direction"), SHAPES)
def test_it_agrees_with_kneed(curve, direction, online, method):
    for seed in range(25):
        ours, theirs = pair(seed, curve, direction, online=online, interp_method=method)
        assert (ours.knee, ours.elbow, ours.knee_y) == (theirs.knee, theirs.elbow, theirs.knee_y)
        assert set(ours.all_knees) == set(theirs.all_knees)
        assert ours.y_difference == pytest.approx(theirs.y_difference, abs=1e-6)
        if ours.knee is not None:
            assert (ours.norm_knee, ours.norm_knee_y) == pytest.approx((theirs.norm_knee, theirs.norm_knee_y))


def test_it_has_every_attribute_of_kneed_but_one_helper():
    ours, theirs = pair(1, "concave", "increasing")
    public = [name for name in dir(theirs) if not name.startswith("_")]
    assert [name for name in public if not hasattr(ours, name)] == ["transform_y"]
    assert type(ours.all_knees) is type(theirs.all_knees)


@pytest.mark.parametrize("seed", range(6))
def test_shuffled_points_are_sorted(seed):
    x = np.random.default_rng(seed).permutation(40)
    assert KneeLocator(x, corner(x, 14)).knee == 14


def test_the_shape_is_inferred():
    found = KneeLocator(range(1, 11), INERTIA)
    assert (found.knee, found.curve, found.direction) == (4, "convex", "decreasing")


def test_a_missing_value_is_left_out_and_repeats_are_averaged():
    assert KneeLocator(range(1, 11), [*INERTIA[:7], np.nan, *INERTIA[8:]]).knee == 4
    assert KneeLocator([*range(1, 11), 4], [*INERTIA, 90]).knee_y == 85


def test_a_constant_has_no_knee():
    assert KneeLocator(range(9), [2] * 9).knee is None


@pytest.mark.parametrize("options", [{"S": -1}, {"curve": "flat"}, {"interp_method": "spline"}])
def test_bad_options_raise(options):
    with pytest.raises(InputError, match=next(iter(options))):
        KneeLocator(range(10), INERTIA, **options)


@pytest.mark.parametrize(("curve", "direction"), SHAPES[:3])
def test_the_wrong_shape_gives_no_knee_and_not_an_end_point(curve, direction):
    assert KneeLocator(range(1, 11), INERTIA, curve=curve, direction=direction).knee is None


@pytest.mark.parametrize(("curve", "direction"), SHAPES)
def test_find_shape_agrees_with_kneed(curve, direction):
    for seed in range(10):
        ours, _ = pair(seed, curve, direction)
        assert find_shape(ours.x[::-1], ours.y[::-1]) == kneed.find_shape(ours.x, ours.y)
    assert find_shape(range(10), INERTIA) == ("decreasing", "convex")
