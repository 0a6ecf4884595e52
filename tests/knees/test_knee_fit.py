"""Predictions, slopes, forced counts, known errors, quantiles and many curves."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from knees.curve_helpers import INERTIA, corner, correlated, covers, load_test, noise
from scipy.optimize import curve_fit

from suffice import InputError, Reason, robust_elbow, robust_knee, robust_knees

X = np.arange(60)
Y = corner(X, 20, 0.01)


def two_corners(x):
    return np.interp(x, [0, 0.3, 0.7, 1], [0, 0.6, 0.64, 1.09])


@pytest.mark.parametrize("detect", [robust_knee, robust_knees])
def test_predictions_and_residuals_follow_the_callers_rows(detect):
    order = np.random.default_rng(0).permutation(60)
    x, y = X[order], np.where(X == 7, np.nan, Y)[order]
    result = pickle.loads(pickle.dumps(detect(x, y)))
    assert result.predict([0, 10.5, 20, 59, 98]) == pytest.approx([0, 0.4725, 0.9, 1, 1.1], abs=0.025)
    assert isinstance(result.predict(3), float)
    assert result.residuals == pytest.approx(y - result.predict(x), nan_ok=True)
    assert np.nanstd(result.residuals) == pytest.approx(0.01, rel=0.25)


def test_predictions_on_log_axes_and_dates():
    on_logs = robust_knees(10 ** (X / 10), 10 ** corner(X, 20), x_scale="log", y_scale="log")
    assert on_logs.predict([10, -1]) == pytest.approx([10**0.45, np.nan], rel=1e-3, nan_ok=True)
    dated = robust_knee(np.datetime64("2024-01-01") + X, corner(X, 20))
    assert dated.predict(pd.Timestamp("2024-01-11 12:00")) == pytest.approx(0.4725, abs=1e-3)
    with pytest.raises(InputError, match="must hold dates"):
        dated.predict(3)


def test_without_a_knee_the_fit_is_the_line():
    y = 2 * X + noise(60, 5)
    result = robust_knees(X, y)
    assert result.predict(X) == pytest.approx(np.polyval(np.polyfit(X, y, 1), X))
    errors = [robust_knees(X, 2 * X + noise(60, 5, seed)).segments[0].slope_error for seed in range(15)]
    assert np.median(errors) == pytest.approx(5 / np.sqrt(60 * X.var()), rel=0.3)


@pytest.mark.parametrize("rho", [0, 0.6])
def test_the_intervals_of_slopes_and_places_cover(rho):
    covered = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x = np.sort(rng.random(150)) if not rho else np.linspace(0, 1, 150)
        result = robust_knees(x, two_corners(x) + 0.015 * correlated(rng, 150, rho))
        if len(result.changes) == 2:
            covered += map(covers, (*result.segments, *result.knees), (2, 0.1, 1.5, 0.3, 0.7))
    assert len(covered) >= 140
    assert 0.85 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize("seed", range(5))
def test_a_forced_count_is_the_least_squares_fit(seed):
    def broken(x, start, slope, first, second, here, there):
        return start + slope * x + first * np.maximum(x - here, 0) + second * np.maximum(x - there, 0)

    x = np.random.default_rng(seed).random(100)
    y = two_corners(x) + noise(100, 0.03, seed)
    best, covariance = curve_fit(broken, x, y, [0, 2, -1.9, 1.4, 0.3, 0.7])
    result = robust_knees(x, y, n_knees=2)
    assert np.square(result.residuals).sum() <= 1.005 * np.square(y - broken(x, *best)).sum()
    assert [knee.knee_x for knee in result.knees] == pytest.approx(best[4:], abs=0.01)
    assert result.segments[0].slope_error == pytest.approx(np.sqrt(covariance[1, 1]), rel=0.3)


@pytest.mark.parametrize("count", [0, 1, 4])
def test_a_count_is_obeyed_whatever_the_evidence(count):
    result = robust_knees(X, X + noise(60, 1), n_knees=count)
    assert (len(result.knees), len(result.segments)) == (count, count + 1)
    assert "number of changes is 0" in result.detail


def test_known_errors_weight_the_points_and_set_the_noise():
    sigma = np.where(X % 3, 0.5, 0.005)
    result = robust_knee(X, corner(X, 21) + sigma * noise(60, 1), sigma=sigma)
    assert (result.knee_x, result.outlier_indices) == (21, ())

    means = [0, 0.45, 0.95, 0.87, 1]
    assert not robust_knee(means).is_clear
    assert robust_knee(means, sigma=0.04).knee_x == 2
    assert robust_knee(X, Y, sigma=1).reason is Reason.WITHIN_NOISE


def test_errors_are_carried_to_a_log_axis():
    y = 10 ** (3 * corner(X, 20, 0.02))
    on_axis = robust_knee(X, y, sigma=0.1 * y, y_scale="log")
    assert on_axis.ci90 == pytest.approx(robust_knee(X, np.log10(y), sigma=0.1 / np.log(10)).ci90)


def test_the_confidence_sets_the_interval_and_leaves_ci90():
    y = corner(X, 20, 0.08)
    narrow, usual, wide = (robust_knee(X, y, confidence=level) for level in (0.5, 0.9, 0.99))
    assert narrow.ci90 == usual.ci90 == usual.interval
    assert wide.interval[0] < usual.interval[0] < narrow.interval[0]
    assert "99% interval" in str(wide)


def test_a_series_brings_its_own_x():
    series = pd.Series(INERTIA, pd.Index(range(1, 11), name="k"))
    assert robust_elbow(series).headline().startswith("Knee at k = 4 ")
    assert robust_elbow(series.sample(frac=1, random_state=0)).knee_x == 4
    assert robust_elbow(series.to_frame("inertia")).knee_x == 4
    assert robust_knee(pd.Series(Y, pd.date_range("2024-01-01", periods=60))).knee_x == pd.Timestamp(
        "2024-01-21"
    )


def test_labels_left_by_sorting_are_no_x():
    values = pd.Series(np.random.default_rng(0).permutation(INERTIA)).sort_values(ascending=False)
    assert robust_elbow(values).knee_x == 3
    assert robust_elbow(values.rename_axis("sample")).knee_x == 3
    assert robust_elbow(pd.Series(INERTIA, list("abcdefghij"))).knee_x == 3


def test_a_saved_index_is_x_in_a_parquet_file(tmp_path):
    pd.DataFrame({"users": 100 * X, "rate": Y}).set_index("users").to_parquet(tmp_path / "load.parquet")
    result = robust_knee(tmp_path / "load.parquet")
    assert (result.knee_x, dict(result.roles)) == (2000, {"users": "x", "rate": "y"})


def test_the_tail_has_its_own_knee():
    users, latency = load_test()
    tail, middle = (robust_knee(users, latency, quantile=level) for level in (0.95, 0.5))
    assert (tail.knee_x, middle.knee_x) == (30, 70)
    assert (users[tail.knee_index], tail.n_points, tail.n_missing) == (30, 4000, 0)
    assert tail.predict(100) == pytest.approx(np.quantile(latency[users == 100], 0.95), rel=0.05)


def test_a_quantile_pools_scattered_x():
    rng = np.random.default_rng(0)
    load = rng.uniform(0, 100, 8000)
    latency = rng.exponential(10 + 2 * np.maximum(load - 60, 0))
    assert robust_knee(load, latency, quantile=0.9).knee_x == pytest.approx(60, abs=8)


FRAME = {"cell": np.repeat([3, 1, 2], 60), "cycle": np.tile(X, 3), "wear": np.r_[Y, corner(X, 35, 0.01), X]}


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, dict])
def test_many_curves_give_one_table(library):
    found = robust_knee("cycle", "wear", by="cell", data=library(FRAME))
    assert found.table()["cell", "knee_x"].rows() == [(3, 20), (1, 35), (2, None)]
    assert found[3].to_dict() == robust_knee(X, Y).to_dict()
    assert robust_knees(library(FRAME), by="cell").table()["knee_x"].to_list() == [20, 35, None]


def test_one_bad_curve_gets_its_reason_and_the_others_go_on():
    sigma = np.where(np.arange(180) == 70, 0, 0.01)
    found = robust_knee(FRAME["cycle"], FRAME["wear"], by=FRAME["cell"], sigma=sigma)
    assert (found[3].knee_x, found[1].reason) == (20, Reason.BAD_INPUT)
    assert "sigma must be positive" in found.table()["detail"][1]
    assert len(found.plot().axes) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_knees": 4}, "n_knees=4 needs 11 distinct x values"),
        ({"n_knees": -1}, "n_knees"),
        ({"n_knees": 1.5}, "n_knees"),
        ({"sigma": 0}, "sigma must be positive"),
        ({"sigma": [1] * 9 + [-1]}, "-1 at row 9"),
        ({"sigma": [1] * 9 + [np.nan]}, "nan at row 9"),
        ({"sigma": [1, 2]}, "sigma must be one number"),
        ({"sigma": 1, "quantile": 0.5}, "Leave out sigma"),
        ({"quantile": 0.95}, "quantile=0.95 needs 20 readings"),
        ({"quantile": 95}, "quantile"),
        ({"confidence": 90}, "confidence"),
        ({"x_scale": "ln"}, "x_scale"),
        ({"by": [1, 2]}, "by must hold one value for each"),
        ({"by": "cell"}, "data="),
        ({"data": FRAME}, "names of its columns"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        robust_knees(range(1, 11), INERTIA, **options)


@pytest.mark.parametrize("detect", [robust_knee, robust_knees])
@pytest.mark.parametrize("y", [Y, X / 60, noise(60, 0.3)])
@pytest.mark.parametrize("sigma", [30, 1e4, 1e9])
def test_errors_that_dwarf_the_curve_leave_no_knee(detect, y, sigma):
    result = detect(X, y, sigma=sigma)
    assert result.reason is Reason.WITHIN_NOISE and "sigma" in result.detail
    assert result.predict(3) == pytest.approx(y.mean())


def test_a_frames_index_is_read_as_a_series_is():
    frame = pd.DataFrame({"rate": Y}, index=100 * X)
    result = robust_knee(frame)
    assert result.knee_x == robust_knee(frame["rate"]).knee_x == 2000
    assert "the frame's index" in str(result)
    stacked = pd.concat({"a": frame, "b": frame}, names=["run", "load"])
    assert robust_knee("load", "rate", by="run", data=stacked)["b"].knee_x == 2000


def test_fine_durations_are_written_in_seconds():
    assert "= 20 seconds" in robust_knee(X.astype("m8[s]").astype("m8[ns]"), Y).headline()
