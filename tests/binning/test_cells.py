"""The interface through which other layers merge and group cells, against exhaustive search."""

from itertools import combinations

import numpy as np
import pytest
import reference

from suffice.binning import cells as engine
from suffice.binning.cells import Cells, FloorError, Floors
from suffice.core.workers import Workers

ALONE = Workers(1)


def made_up(n_cells, seed):
    """A signal, and two backgrounds of which one has a prior. The parameter of interest is not the first."""
    yields = np.random.default_rng(seed).gamma(1.0, [20.0, 2.0, 8.0], (n_cells, 3))
    background = yields[:, 0] + yields[:, 2]
    return Cells(yields.sum(axis=1), yields, np.diag([0.0, 0.0, 25.0]), [1], background, 3 * background)


def variance(cells, labels):
    scores = cells.derivatives / cells.weights[:, None]
    return np.linalg.inv(reference.binned(scores, labels, cells.weights) + cells.prior)[1, 1]


def labels_from(firsts, n_cells):
    return np.searchsorted(firsts, np.arange(n_cells), side="right") - 1


@pytest.mark.parametrize("breaks", [(), (5,), (0, 3, 9)])
@pytest.mark.parametrize("least", [0.0, 12.0])
@pytest.mark.parametrize("seed", range(3))
def test_intervals_are_the_best_that_keep_the_breaks_and_floors(seed, least, breaks):
    cells = made_up(13, seed)
    options = [
        labels_from([0, *rest], 13) for rest in combinations(range(1, 13), 4) if set(breaks) <= {0, *rest}
    ]
    allowed = [labels for labels in options if np.bincount(labels, cells.floor_weights).min() / 3 >= least]
    firsts = engine.best_intervals(cells, 5, Floors(effective_rows=least), breaks)
    assert firsts[0] == 0 and set(breaks) <= set(firsts)
    assert variance(cells, labels_from(firsts, 13)) == pytest.approx(
        min(variance(cells, own) for own in allowed)
    )


def test_many_intervals_keep_their_breaks_and_floors():
    cells = made_up(5000, 0)
    firsts = engine.best_intervals(cells, 100, Floors(weight=900.0), [1234, 3001])
    assert len(firsts) == 100 and {1234, 3001} <= set(firsts)
    assert np.add.reduceat(cells.floor_weights, firsts).min() >= 900


def test_signed_and_empty_cells_give_positive_bins_or_a_refusal():
    n_answers = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        background = 70.0 * (rng.poisson(1.0, 30) - rng.poisson(0.7, 30))
        signal = 0.03 * rng.poisson(2.0, 30)
        cells = Cells(background + signal, signal[:, None], None, None, background, np.full(30, 5000.0))
        try:
            firsts = engine.best_intervals(cells, 2 + seed % 3)
        except FloorError:
            continue
        n_answers += 1
        assert len(firsts) == 2 + seed % 3 and np.add.reduceat(background, firsts).min() > 0
    assert n_answers > 40


def test_free_groups_are_the_best_of_all():
    cells = made_up(7, 0)
    labels = engine.best_groups(cells, 3, seed=0, workers=ALONE)
    best = min(variance(cells, own) for own in reference.partitions(7, 3) if own.max() == 2)
    assert variance(cells, labels) == pytest.approx(best)


def test_merged_cells_meet_the_floors():
    cells = made_up(40, 0)
    groups = engine.merge_to_floors(cells, np.arange(40.0)[:, None], Floors(weight=60.0))
    assert np.bincount(groups, cells.floor_weights).min() >= 60 and groups.max() >= 6


def test_planes_and_cells_label_the_rows_that_they_came_from():
    scores, weights = reference.table("heavy", 2000, 2)
    places = np.column_stack([scores, np.ones(2000)])
    planes = engine.best_planes(scores, weights, 5, floors=Floors(effective_rows=80), seed=0, workers=ALONE)
    assert reference.effective_rows((places @ planes.T).argmax(axis=1), weights).min() >= 80
    voronoi = engine.voronoi_cells(scores, weights, 30, seed=0, workers=ALONE)
    assert reference.efficiency(scores, (places @ voronoi.planes.T).argmax(axis=1), weights) > 0.85
