"""What is refused, and what is abstained from before any weighing."""

import numpy as np
import pytest
from knees.curve_helpers import INERTIA

from suffice import InputError, KneeLocator, Reason, RobustKneeConfig, robust_elbow, robust_knee, robust_knees
from suffice.knees.inputs import MOST_POINTS


@pytest.mark.parametrize("detect", [robust_knee, robust_elbow, robust_knees, KneeLocator])
@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (range(9), INERTIA, "x has 9 values and y has 10"),
        (range(3), [1, "two", 3], "y holds text at row 1"),
        (["1", "2", "3"], range(3), "x holds text at row 0"),
        (range(3), np.ones((3, 2)), r"shape \(3, 2\)"),
        (range(2), [[1, 2], [3]], "one value for each row"),
        (range(3), 5.0, r"shape \(\)"),
        (range(3), [1j, 2, 3], "real numbers"),
        (range(3), np.arange(3).astype("M8[D]"), "y holds dates"),
        ([1, np.datetime64("2024-01-01"), None], range(3), "mixes"),
        (range(MOST_POINTS + 1), range(3), "limit of 20,000,000"),
        (range(3), np.broadcast_to(0.0, 10**12), "limit of 20,000,000"),
    ],
)
def test_unusable_columns_raise(detect, x, y, message):
    with pytest.raises(InputError, match=message):
        detect(x, y)


@pytest.mark.parametrize(
    "options",
    [
        {"x_scale": "ln"},
        {"min_probability": 1},
        {"min_probability": float("nan")},
        {"min_slope_contrast": "0.3"},
        {"cv_folds": 2.5},
        {"cv_folds": 1},
        {"random_seed": -1},
        {"slope_left_window": 0.1},
        {"slope_right_window": (0.1, 2)},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        RobustKneeConfig(**options)


@pytest.mark.parametrize("options", [{"curve": "round"}, {"direction": "up"}, {"config": {"random_seed": 0}}])
def test_a_bad_argument_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        robust_knee(INERTIA, **options)


def test_a_log_axis_names_the_row_that_it_cannot_take():
    with pytest.raises(InputError, match="x is 0 at row 0"):
        robust_knee(range(10), INERTIA, config=RobustKneeConfig(x_scale="log"))


@pytest.mark.parametrize("detect", [robust_knee, robust_knees])
@pytest.mark.parametrize(
    ("x", "y", "reason"),
    [
        ([], [], Reason.TOO_FEW_POINTS),
        (range(4), [9, 2, 1, 1], Reason.TOO_FEW_POINTS),
        ([1, 2] * 5, INERTIA, Reason.TOO_FEW_POINTS),
        (range(10), [np.nan] * 10, Reason.TOO_FEW_POINTS),
        (range(10), [3] * 10, Reason.CONSTANT),
        (range(10), [0.3, 0.1 + 0.2] * 5, Reason.CONSTANT),
    ],
)
def test_too_few_points_or_a_constant_abstains(detect, x, y, reason):
    result = detect(x, y)
    assert (result.is_clear, result.reason) == (False, reason)
    assert result.to_dict()["reason"] == reason.name
    assert result.detail in " ".join(str(result).split())


def test_a_knee_of_another_shape_is_not_reported():
    result = robust_elbow(range(1, 11), -np.array(INERTIA))
    assert (result.reason, result.knee_x) == (Reason.SHAPE_MISMATCH, None)
    assert "concave and increasing" in result.detail
