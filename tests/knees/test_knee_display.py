"""What results print and draw."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from knees.curve_helpers import INERTIA, corner
from matplotlib import pyplot
from matplotlib.figure import Figure

from suffice import KneeLocator, RobustKneeConfig, robust_knee, robust_knees


def drawn(result):
    ax = Figure().add_subplot()
    assert result.plot(ax) is ax
    ax.figure.draw_without_rendering()
    return ax, {line.get_label(): line for line in ax.lines}


def test_the_verdict_comes_first_under_the_columns_names():
    result = robust_knee(pd.Series(range(1, 11), name="k"), pd.Series(INERTIA, name="<inertia>"))
    assert str(result).startswith("Knee at k = 4 (90% interval 3.5 to 4.5).")
    assert "&lt;inertia&gt;" in result._repr_html_()
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.knee_x = 5


def test_the_plot_shows_data_fit_interval_outliers_and_verdict():
    y = corner(range(40), 14, 0.01)
    y[30] = 3
    result = robust_knee(y)
    ax, lines = drawn(result)
    assert lines["data"].get_ydata().tolist() == np.delete(y, 30).tolist()
    assert lines["set aside"].get_xydata().tolist() == [[30, 3]]
    assert lines["fit"].get_ydata() == pytest.approx(corner(lines["fit"].get_xdata(), 14), abs=0.02)
    assert lines["knee"].get_xydata().tolist() == [[14, result.knee_y]]
    [band] = ax.patches
    assert (band.get_x(), band.get_x() + band.get_width()) == pytest.approx(result.ci90)
    assert ax.get_title("left") == result.headline()


@pytest.mark.parametrize("y", [[], [1, 2], [3] * 9, range(20), [0] * 10 + [1] * 10])
def test_an_abstention_draws_no_knee(y):
    ax, lines = drawn(robust_knee(y))
    assert ax.get_title("left").startswith("No knee")
    assert "knee" not in lines


def test_several_knees_dates_and_log_axes():
    y = np.interp(range(60), [0, 15, 40, 59], [1, 30, 35, 80])
    ax, _ = drawn(robust_knees(np.datetime64("2024-01-01") + np.arange(60), y))
    assert len(ax.patches) == 2
    assert "2024-01-16, 2024-02-10" in ax.get_title("left")
    ax, _ = drawn(robust_knee(range(1, 11), INERTIA, config=RobustKneeConfig(x_scale="log", y_scale="log")))
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")


def test_kneedles_plots_mark_the_knee():
    found = KneeLocator(range(1, 11), INERTIA)
    for ax, place in ((found.plot_knee(), found.knee), (found.plot_knee_normalized(), found.norm_knee)):
        assert ax.lines[-1].get_xdata()[0] == place
        pyplot.close(ax.figure)


def test_thinning_keeps_the_head_of_a_long_curve_on_log_axes():
    ranks = np.arange(1, 200_001)
    counts = np.where(ranks <= 100, 1e5 / ranks**0.2, 500 / ranks**0.5)
    _, lines = drawn(robust_knee(ranks, counts, x_scale="log", y_scale="log"))
    shown = lines["data"].get_xdata()
    assert shown.size < 5000
    assert set(range(1, 20)) | {101} <= set(shown)
    assert np.diff(np.log10(shown[shown > 100])).max() < 0.03


def test_shifts_and_candidates_are_drawn():
    _, lines = drawn(robust_knees(np.repeat([0.0, 1.0, 3.0], 30)))
    assert lines["level shift"].get_xdata()[0] == 60
    gentle = robust_knee(np.arange(40) ** 2)
    assert drawn(gentle)[1]["candidate"].get_xdata()[0] == gentle.candidate.knee_x
