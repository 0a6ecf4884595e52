"""Awkward but ordinary curves."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from knees.curve_helpers import INERTIA, corner, correlated, covers, noise

from suffice import Reason, RobustKneeConfig, robust_elbow, robust_knee, robust_knees

X = np.arange(40)
Y = corner(X, 14, 0.01)
DISTURBANCES = {
    "correlated": lambda rng, x: x + 0.08 * correlated(rng, x.size, 0.9),
    "walk": lambda rng, x: rng.normal(size=x.size).cumsum(),
    "drifting walk": lambda rng, x: rng.normal(0.3, 1, x.size).cumsum(),
    "normal": lambda rng, x: x + rng.normal(0, 0.05, x.size),
    "growing": lambda rng, x: x + rng.normal(0, 0.15, x.size) * (0.1 + x),
    "heavy tails": lambda rng, x: x + 0.03 * rng.standard_t(2, x.size),
}


def places(result):
    return [knee.knee_x for knee in result.knees]


@pytest.mark.parametrize("detect", [robust_knee, robust_knees])
@pytest.mark.parametrize("kind", DISTURBANCES)
def test_a_disturbed_line_seldom_has_a_knee(kind, detect):
    x = np.linspace(0, 1, 60)
    found = [detect(x, DISTURBANCES[kind](np.random.default_rng(seed), x)).is_clear for seed in range(20)]
    assert sum(found) <= 1


@pytest.mark.parametrize("size", [5, 40, 1000])
def test_an_exact_line_has_no_knee(size):
    assert not robust_knee(3 * np.arange(size)).is_clear
    assert robust_knees(3 * np.arange(size)).knees == ()


@pytest.mark.parametrize("sd", [0, 0.003])
@pytest.mark.parametrize(("size", "at"), [(300, 6), (30, 4), (200, 2), (19, 7), (784, 8), (7, 1), (5, 2)])
def test_a_corner_near_an_end_or_on_a_short_curve(size, at, sd):
    y = corner(range(size), at, sd)
    result = robust_knee(y)
    assert (result.knee_x, result.kind) == (at, "corner")
    assert covers(result, at)
    assert places(robust_knees(y)) == [at]


@pytest.mark.parametrize("law", [lambda x: 1 / x, lambda x: np.exp(-x / 5)])
def test_a_smooth_bend_says_that_it_moves_with_the_range(law):
    found = []
    for end in (20, 40, 80):
        x = np.linspace(1, end, 60)
        result = robust_knee(x, law(x))
        farthest = x[np.argmax(np.interp(x, x[[0, -1]], law(x[[0, -1]])) - law(x))]
        assert result.kind == "bend"
        assert "depends on the range" in result.detail
        assert result.half_range_x < result.knee_x
        assert result.ci90[0] < farthest < result.ci90[1]
        found.append(result.knee_x)
    assert found[0] < found[1] < found[2]


def test_the_interval_allows_for_a_bend_that_follows_no_formula():
    x = np.linspace(0, 1, 300)
    y = 0.7 * np.exp(-30 * x) + 0.3 * np.exp(-3 * x)
    farthest = x[np.argmax(np.interp(x, [0, 1], y[[0, -1]]) - y)]
    assert sum(covers(robust_knee(x, y + noise(300, 0.02, seed)), farthest) for seed in range(30)) >= 26


@pytest.mark.parametrize("size", [40, 60, 500])
@pytest.mark.parametrize("power", [2, 0.5])
def test_a_square_and_a_root_have_no_knee(power, size):
    x = np.linspace(0, 10, size)
    assert robust_knee(x, x**power).reason is Reason.WEAK_SLOPE_CHANGE
    assert robust_knees(x, x**power).knees == ()


def test_an_s_curve_has_two_bends_and_no_more():
    x = np.linspace(-6, 6, 60)
    y = 1 / (1 + np.exp(-x)) + noise(60, 0.005)
    assert robust_knee(x, y).reason is Reason.SEVERAL_BENDS
    assert len(robust_knees(x, y).knees) == 2


@pytest.mark.parametrize("sd", [0, 0.03])
@pytest.mark.parametrize(("size", "at"), [(60, 30), (5000, 1234)])
def test_a_step_is_called_a_level_shift(size, at, sd):
    y = (np.arange(size) >= at) + noise(size, sd)
    for result in (robust_knee(y), robust_knees(y)):
        assert (result.is_clear, result.reason, result.feature_x) == (False, Reason.LEVEL_SHIFT, at)
    assert robust_knees(y).level_shifts == (at,)


@pytest.mark.parametrize("at", [2, 3, 4, 8, 9, 10])
def test_the_short_side_of_a_step_is_not_set_aside(at):
    result = robust_knee((np.arange(12) >= at) - 0.03 * np.arange(12))
    assert (result.reason, result.feature_x, result.outlier_indices) == (Reason.LEVEL_SHIFT, at, ())


def test_one_high_point_and_an_exact_floor_is_a_knee():
    assert robust_elbow([12] + [0] * 11).knee_x == 1


@pytest.mark.parametrize("size", [60, 5000])
def test_normal_noise_has_no_outliers(size):
    assert sum(bool(robust_knee(noise(size, 1, seed)).outlier_indices) for seed in range(20)) <= 1


@pytest.mark.parametrize(("sign", "word"), [(1, "peak"), (-1, "trough")])
def test_a_peak_is_named_with_its_place(sign, word):
    result = robust_knee(sign * np.interp(range(60), [0, 25, 59], [0, 1, 0.1]) + noise(60, 0.01))
    assert (result.reason, result.feature_x) == (Reason.PEAK, 25)
    assert word in result.detail


def test_a_ten_point_elbow_is_found_and_says_how_little_it_rests_on():
    result = robust_elbow(range(1, 11), INERTIA)
    assert (result.knee_x, result.knee_index) == (4, 3)
    assert any("10 points" in warning for warning in result.warnings)
    assert "not measured" in str(result)


def test_replicates_are_all_used_and_measure_the_noise():
    x = np.arange(10).repeat(5)
    result = robust_knee(x, corner(x, 3, 0.02))
    assert (result.knee_x, result.n_points) == (3, 50)

    # The same five means are a knee only once repeats show how exact they are.
    means = np.array([0, 0.45, 0.95, 0.87, 1])
    assert not robust_knee(means).is_clear
    assert robust_knee(x[:25], means.repeat(5) + noise(25, 0.08)).knee_x == 2


def test_a_log_axis_is_suggested_and_offered():
    x = np.geomspace(1, 1e4, 41)
    y = corner(np.log10(x), 2, 0.005)
    assert any("x_scale='log'" in warning for warning in robust_knee(x, y).warnings)
    config = RobustKneeConfig(x_scale="log")
    result = robust_knee(x, y, config=config)
    assert result.knee_x == pytest.approx(100, rel=0.05)
    assert result.slope_left == pytest.approx(0.45, rel=0.05)
    assert not any("log axis" in warning for warning in result.warnings)
    assert places(robust_knees(x, y, config=config)) == [result.knee_x]


def test_a_log_y_axis_answers_in_the_callers_units():
    result = robust_knee(10 ** (4 * corner(X, 14)), config=RobustKneeConfig(y_scale="log"))
    assert (result.knee_x, result.knee_y) == (14, pytest.approx(10**3.6, rel=0.01))


def test_on_scattered_x_the_knee_lies_between_samples():
    covered = 0
    for seed in range(20):
        x = np.random.default_rng(seed).uniform(0, 40, 40)
        result = robust_knee(x, corner(x, 14, 0.01, seed))
        assert result.knee_x == pytest.approx(14, abs=0.6)
        assert result.ci90[0] < result.knee_x < result.ci90[1]
        assert result.knee_index == np.abs(x - result.knee_x).argmin()
        covered += covers(result, 14)
    assert covered >= 16


@pytest.mark.parametrize("size", [-3, 3])
@pytest.mark.parametrize("row", [0, 7, 25, 39])
def test_one_large_outlier_is_flagged(row, size):
    y = Y + size * (row == X)
    result = robust_knee(X, y)
    assert (result.knee_x, result.outlier_indices) == (14, (row,))
    assert any("Set aside 1 row" in warning for warning in result.warnings)
    assert places(robust_knees(X, y)) == [14]


@pytest.mark.parametrize("order", [X, X[::-1], np.random.default_rng(0).permutation(40)])
def test_the_index_is_into_the_callers_rows(order):
    x, y = X[order], np.where(np.isin(X, [1, 3, 5, 8, 30]), np.nan, Y)[order]
    result = robust_knee(x, y)
    assert x[result.knee_index] == result.knee_x == 14
    assert (result.n_points, result.n_missing) == (35, 5)
    assert any("5 rows" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    "y",
    [
        np.ma.masked_equal(np.where(X == 5, -999, Y), -999),
        np.where(X == 5, np.inf, Y),
        [None if at == 5 else value for at, value in enumerate(Y)],
        pd.Series(Y, dtype="Float64").mask(X == 5),
        pl.Series(Y).scatter(5, None),
    ],
)
def test_every_spelling_of_missing(y):
    result = robust_knee(X, y)
    assert (result.knee_x, result.n_missing, result.outlier_indices) == (14, 1, ())


DAYS = np.datetime64("2024-01-01") + X


@pytest.mark.parametrize(
    "dates",
    [
        DAYS,
        DAYS.astype("M8[ns]"),
        DAYS.tolist(),
        np.where(X == 3, np.datetime64("NaT", "D"), DAYS),
        pd.Series(DAYS).dt.tz_localize("Europe/Paris"),
        pl.Series(DAYS),
    ],
)
def test_dates_give_a_date(dates):
    result = robust_knee(dates, Y)
    assert str(result.knee_x).startswith("2024-01-15")
    assert result.to_dict()["knee_x"].startswith("2024-01-15")
    assert covers(result, result.knee_x)
    assert result.slope_left == pytest.approx(0.9 / 14, rel=0.05)
    assert places(robust_knees(dates, Y)) == [result.knee_x]


def test_durations_give_a_duration():
    assert robust_knee([datetime.timedelta(hours=int(x)) for x in X], Y).knee_x == datetime.timedelta(
        hours=14
    )


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        (-X, Y, -14),
        (X, -Y, 14),
        (X + 1e9, Y + 1e9, 1e9 + 14),
        (X, Y * 1e-13, 14),
        (X * 1e200, Y * 1e-200, 14 * 1e200),
    ],
)
def test_mirrored_shifted_and_tiny_units(x, y, expected):
    assert robust_knee(x, y).knee_x == expected
    assert places(robust_knees(x, y)) == [expected]


@pytest.mark.parametrize("rows", [[-2, -1], [-4, -3, -2, -1], [-6, -4, -3, -1]])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_few_drop_outs_at_an_end_do_not_hide_the_knee(rows, sign):
    y = 2 + sign * corner(range(80), 25, 0.01)
    y[rows] = 0
    result = robust_knee(y)
    assert (result.knee_x, result.outlier_indices) == (25, tuple(80 + row for row in rows))


def test_a_near_vertical_last_arm():
    """Latency against throughput, which stops growing and is measured with noise."""
    load = np.linspace(0.05, 1.6, 25)
    for seed in range(10):
        throughput = np.minimum(load, 1) + noise(25, 0.003, seed)
        assert robust_knee(throughput, 1 + 0.3 * load + 20 * np.maximum(load - 1, 0)).knee_x == pytest.approx(
            0.96, abs=0.06
        )


def test_a_yield_corner_is_not_passed_by_for_the_hardening_after_it():
    strain = np.linspace(0, 1, 1200)
    stress = 0.72 * np.minimum(strain / 0.01, 1) + 0.28 * -np.expm1(-7 * np.maximum(strain - 0.08, 0))
    assert robust_knee(strain, stress + noise(1200, 0.001)).knee_x == pytest.approx(0.01, abs=0.002)


def test_ties_at_the_low_end_of_sorted_distances_are_no_knee():
    distances = np.round(0.1 + 0.1 * np.linspace(0, 1, 300) + np.exp(np.linspace(-16, 0, 300)), 2)
    distances[:5] = 0.05
    assert 230 < robust_knee(distances, curve="convex", direction="increasing").knee_x < 280


def test_a_shape_chooses_the_first_cliff_of_a_barcode_rank_curve():
    x = np.linspace(0, 6, 300)
    y = np.interp(x, [0, 3.5, 3.8, 4.9, 5.0, 6], [5, 4.2, 2.6, 2.3, 0.3, 0])
    assert robust_knee(x, y, curve="concave", direction="decreasing").knee_x == pytest.approx(3.5, abs=0.03)
    assert robust_knee(x, y, curve="convex", direction="decreasing").knee_x in places(robust_knees(x, y))


def test_the_probability_is_among_all_verdicts():
    """With a slope ratio at the threshold, a knee and a gentle change share the probability."""
    x = np.linspace(0, 1, 80)
    results = [
        robust_knee(x, x + 0.86 * np.maximum(x - 0.5, 0) + noise(80, 0.01, seed)) for seed in range(12)
    ]
    chances = [result.probabilities["KNEE"] for result in results]
    assert 0.2 < np.mean(chances) < 0.8
    for result, chance in zip(results, chances, strict=True):
        assert sum(result.probabilities.values()) == pytest.approx(1)
        assert result.is_clear == (chance >= 0.9)
        assert (result if result.is_clear else result.candidate).knee_x == pytest.approx(0.5, abs=0.06)


def test_intervals_cover_a_slightly_rounded_corner_on_a_long_curve_with_correlated_noise():
    x, covered = np.linspace(0, 1, 3000), 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        width, at = rng.uniform(0.004, 0.015), rng.uniform(0.2, 0.5)
        y = (x - 0.9 * width * np.logaddexp(0, (x - at) / width)) / at
        farthest = x[np.argmax(y - x * y[-1])]
        covered += covers(robust_knee(x, y + 0.02 * correlated(rng, 3000, 0.6)), farthest)
    assert covered >= 25
