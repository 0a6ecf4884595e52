"""The dynamic programme and its helpers, against references written from the definitions."""

from itertools import combinations, pairwise

import numpy as np
import pytest

from suffice.binning.cells import Floors, find_thresholds
from suffice.binning.trends import TRENDS, best_path, cells_of, polynomial_gains
from suffice.outcomes.families import Rates
from suffice.outcomes.pricing import intervals_between, running_sums


def follows(rates, trend):
    signs = "".join("+" if b > a else "-" if b < a else "0" for a, b in pairwise(rates))
    rest = {
        "increasing": signs.lstrip("+"),
        "decreasing": signs.lstrip("-"),
        "peak": signs.lstrip("+").lstrip("-"),
        "valley": signs.lstrip("-").lstrip("+"),
        "free": "",
    }
    return not rest[trend]


def value_of(points, events, rows, price):
    total = 0.0
    for start, end in pairwise(points):
        k, n = events[start:end].sum(), rows[start:end].sum()
        total += sum(count * np.log(count / n) for count in (k, n - k) if count) - price
    return total


def is_allowed(points, events, rows, trend, least_rows, most_bins):
    sizes = np.add.reduceat(rows, points[:-1])
    rates = np.add.reduceat(events, points[:-1]) / np.maximum(sizes, 1)
    return sizes.min() >= least_rows and len(sizes) <= (most_bins or len(rows)) and follows(rates, trend)


@pytest.mark.parametrize("trend", TRENDS)
@pytest.mark.parametrize(("least_rows", "most_bins"), [(1, None), (25, None), (1, 3), (20, 2)])
def test_intervals_equal_brute_force_under_each_constraint(trend, least_rows, most_bins):
    rng = np.random.default_rng(least_rows)
    for _ in range(12):
        rows = rng.integers(0, 25, 8).astype(float)
        events, price = rng.binomial(rows.astype(int), rng.random(8)).astype(float), rng.choice([0, 0.3, 2])
        running = running_sums(np.array([rows, rows, rows, rows - events, events]))
        table = intervals_between(
            running, np.arange(9), Floors(least_rows), Rates(("0", "1"), np.ones(2) / 2)
        )
        path = best_path(table.gains, table.means, price, trend, most_bins)
        everything = ([0, *cuts, 8] for count in range(1, 8) for cuts in combinations(range(1, 8), count))
        limits = (events, rows, trend, least_rows, most_bins)
        values = [
            value_of(points, events, rows, price) for points in everything if is_allowed(points, *limits)
        ]
        assert path.value == pytest.approx(max(values, default=-np.inf))
        if values:
            assert is_allowed(path.points, *limits)
            assert value_of(path.points, events, rows, price) == pytest.approx(path.value)


@pytest.mark.parametrize("n_cells", [2, 3, 4, 30])
def test_polynomial_gains_are_those_of_weighted_least_squares(n_cells):
    rng = np.random.default_rng(n_cells)
    weights, scores = rng.uniform(1, 50, n_cells), rng.normal(size=(2, n_cells))
    ranks, roots = weights.cumsum() - weights / 2, np.sqrt(weights)

    def explained(degree):
        design = np.vander(ranks / weights.sum(), degree + 1) * roots[:, None]
        return np.square(design @ np.linalg.lstsq(design, (scores / roots).T)[0]).sum() / 2

    expected = [explained(degree) - explained(0) for degree in (1, 2, 3)]
    assert polynomial_gains(weights, scores, 3) == pytest.approx(expected)


@pytest.mark.parametrize("n_distinct", [1, 2, 3, 64, 65, 700])
def test_cells_are_those_of_a_plain_search(n_distinct):
    values = np.r_[np.arange(1000.0) % n_distinct, np.nan, np.inf, -np.inf]
    thresholds = find_thresholds(values[:1000], 1023)
    assert np.array_equal(cells_of(values, thresholds), thresholds.cells(values))
