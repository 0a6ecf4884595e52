"""Public curves, each an example of a kind that is easy to get wrong."""

import csv
from pathlib import Path

import numpy as np
import pytest

from suffice import robust_knee, robust_knees

DATA = Path(__file__).parents[3] / "shared" / "data"


@pytest.fixture
def load():
    if not DATA.exists():
        pytest.skip("needs the public curves in ../shared/data")

    def read(name):
        path = DATA / f"{name}.csv"
        row = {}
        if (index := path.parent / "index.csv").exists():
            row = next(
                row for row in csv.DictReader(index.read_text().splitlines()) if row["name"] == path.stem
            )
        return *np.loadtxt(path, delimiter=",", skiprows=1, unpack=True), row

    return read


@pytest.mark.parametrize(
    "name",
    [
        "kdist_faithful_ties",
        "battery_severson_b2c30",
        "battery_waldmann25",
        "lactate_demo",
        "report_two_slopes",
        "tensile_steel1016",
        "barcode_cr710",
        "issue_kneed88",
    ],
)
def test_the_knee_of_the_given_shape(load, name):
    x, y, row = load(f"curves/{name}")
    result = robust_knee(x, y, curve=row["curve"], direction=row["direction"])
    assert float(row["lo"]) <= result.knee_x <= float(row["hi"])
    assert result.knee_x in [knee.knee_x for knee in robust_knees(x, y).knees]


def test_a_smooth_fade_is_one_bend_for_both(load):
    x, y, _ = load("curves/battery_severson_b2c30")
    assert [knee.knee_x for knee in robust_knees(x, y).knees] == [robust_knee(x, y).knee_x]


@pytest.mark.parametrize("name", ["mpg_horsepower", "sockeye", "pcrit_mo2", "seg_arkansas"])
def test_scatter_that_levels_off_has_a_knee_or_a_candidate(load, name):
    x, y, row = load(f"curves/{name}")
    result = robust_knee(x, y)
    assert float(row["lo"]) <= (result if result.is_clear else result.candidate).knee_x <= float(row["hi"])


@pytest.mark.parametrize(
    "name",
    [
        "cache_latency_v100",
        "ladder_short_ramps",
        "cholera_deaths",
        "barcode_2578",
        "grb050315",
        "grb061121",
        "tcpd_run_log",
        "nile",
    ],
)
def test_every_change_is_listed_and_no_other(load, name):
    x, y, row = load(f"breaks/{name}")
    needed, optional = (
        np.reshape(row[key].replace(":", " ").split(), (-1, 2)).astype(float)
        for key in ("breaks", "optional")
    )
    low, high = (np.vstack([needed, optional]) + 0.01 * np.ptp(x) * np.array([-1, 1])).T
    places = np.array([[change.x] for change in robust_knees(x, y).changes])
    inside = (low <= places) & (places <= high)
    assert inside[:, : len(needed)].any(0).all()
    assert inside.any(1).all()


def test_the_cliff_of_raw_barcode_counts(load):
    reads, repeats, _ = load("faults/barcode_counts_rle")
    counts = reads.repeat(repeats.astype(int))
    curve = {"x": np.arange(1, counts.size + 1), "y": counts, "x_scale": "log", "y_scale": "log"}
    assert 80 <= robust_knee(**curve, curve="concave", direction="decreasing").knee_x <= 120
    assert any(80 <= change.x <= 130 for change in robust_knees(**curve).changes)


@pytest.mark.parametrize("quantile", [None, 0.95])
def test_a_pool_of_eight(load, quantile):
    users, latency, _ = load("faults/loadtest_pool8")
    on_logs = robust_knee(users, latency, quantile=quantile, x_scale="log", y_scale="log")
    assert on_logs.ci90[0] <= 8 <= on_logs.ci90[1]
    plain = robust_knee(users, latency, quantile=quantile)
    assert plain.knee_x == 8 or any("log ax" in warning for warning in plain.warnings)
