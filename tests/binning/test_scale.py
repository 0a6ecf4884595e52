"""The ways in which large searches save work must give what the plain ways do."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import reference
from scipy import sparse
from scipy.optimize import linprog

import suffice as sf
from suffice.binning import sampling
from suffice.binning.fitting import fit_planes
from suffice.binning.floors import Floors
from suffice.binning.problem import Problem, first_pass
from suffice.binning.rows import make_rows
from suffice.binning.search import intervals, settle, trees
from suffice.binning.search.lifts import LiftedPlanes
from suffice.binning.space import make_space
from suffice.core import lazy_matrix
from suffice.core.blocks import MemorySource
from suffice.core.workers import Workers

ALONE = Workers(1)


def test_lifts_solve_the_transport_problem():
    scores, weights = reference.table("normal", 1500, 2)
    space = make_space(MemorySource(scores, weights), None, ALONE)
    centres = np.random.default_rng(0).normal(size=(8, 2))
    planes = np.column_stack([centres, -0.5 * np.square(centres).sum(axis=1)])
    heights = np.column_stack([scores, weights]) @ space.raw_planes(planes).T
    rows = make_rows(scores, weights, space.coords, ALONE)
    state = LiftedPlanes(rows, space.coords, planes.astype(np.float32), np.zeros(8), ALONE)
    for _ in range(3):
        state.balance(Floors(weight=160.0))
    assert np.bincount(state.labels).min() > 150
    assert state.settle(Floors(weight=160.0)) and np.bincount(state.labels).min() >= 160
    each_row, each_bin = sparse.kron(sparse.eye(1500), np.ones(8)), sparse.kron(np.ones(1500), sparse.eye(8))
    best = -linprog(-heights.ravel(), -each_bin, np.full(8, -160), each_row, np.ones(1500)).fun
    cost = heights.max(axis=1).sum() - best
    assert cost > 10 and 0 <= best - heights[np.arange(1500), state.labels].sum() + 1e-6 < 0.1 * cost


@pytest.mark.parametrize(("kind", "least_share"), [("normal", 0.99), ("heavy", 0.85)])
def test_floors_that_bind_in_most_of_many_bins_cost_little(kind, least_share):
    scores = reference.table(kind, 6000, 3)[0]
    floored = sf.fit_quantizer(scores, n_bins=80, min_effective_rows=60)
    assert np.bincount(floored.assign(scores), minlength=80).min() >= 60
    assert floored.efficiency > least_share * sf.fit_quantizer(scores, n_bins=80).efficiency


@pytest.mark.parametrize("criterion", [None, sf.ProfiledDOptimality(0)], ids=["all", "profiled"])
def test_updating_the_metric_makes_the_same_moves_as_deriving_it(criterion, monkeypatch):
    scores, weights = reference.table("heavy", 400, 4)
    options = {"n_bins": 9, "weights": weights, "criterion": criterion, "initial_labels": np.arange(400) % 9}
    monkeypatch.setattr(settle, "DRIFT", 10**9)
    derived = sf.optimize_partition(scores, **options)
    monkeypatch.setattr(settle, "DEAR_METRIC", 0)
    updated = sf.optimize_partition(scores, **options)
    assert updated.accepted_moves == derived.accepted_moves > 300 and np.array_equal(
        updated.labels, derived.labels
    )


def test_steps_along_sorted_borders_end_stable(monkeypatch):
    monkeypatch.setattr(settle, "WORTH_SORTING", 0)
    scores, weights = reference.table("normal", 30_000, 4)
    found = sf.optimize_partition(scores, n_bins=30)
    assert sf.exchange_stability_report(scores, found.labels).stable
    assert found.objective == pytest.approx(reference.objective(scores, found.labels, weights), abs=1e-10)
    assert np.array_equal(found.compile_quantizer().assign(scores), found.labels)


def test_a_shortlist_of_features_finds_the_tree_that_all_do(monkeypatch):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2000, 45))
    features[rng.random(2000) < 0.2, 44] = np.nan
    scores = np.where(
        features[:, 40] > 0, 2 + np.sign(features[:, 7] - 0.5), -2.0 * np.isnan(features[:, 44])
    )
    shortlisted = sf.fit_cuts(features, scores, n_bins=4)
    monkeypatch.setattr(trees, "MOST_FEATURES", 45)
    monkeypatch.setattr(trees.TreeSearch, "_median_cuts", lambda _: [])
    assert shortlisted.conditions == sf.fit_cuts(features, scores, n_bins=4).conditions
    assert shortlisted.efficiency > 0.99


def test_edges_with_the_metric_frozen_are_nearly_those_of_exact_moves(monkeypatch):
    rng = np.random.default_rng(0)
    values = rng.random(6000)
    scores = np.cos(np.outer(values, [3, 7, 11])) + 0.3 * rng.normal(size=(6000, 3))
    exact = sf.fit_edges(values, scores, n_bins=40, min_effective_rows=60)
    monkeypatch.setattr(intervals, "MOST_EXACT_WORK", 0)
    frozen = sf.fit_edges(values, scores, n_bins=40, min_effective_rows=60)
    assert frozen.report.bin_rows.min() >= 60 and frozen.efficiency == pytest.approx(
        exact.efficiency, abs=2e-5
    )


class Stream:
    """Rows in memory that the engine takes for a stream, and that count its passes."""

    names = estimated_by = None

    def __init__(self, scores, weights):
        self.rows = MemorySource(scores, weights)
        self.n_columns = scores.shape[1]
        self.locate = self.rows.locate
        self.n_passes = 0

    def map(self, task, workers):
        self.n_passes += 1
        return self.rows.map(task, workers)

    def add_up(self, task, workers):
        self.n_passes += 1
        return self.rows.add_up(task, workers)

    def fit(self, n_bins, floors=None):
        space, pool = first_pass(self, None, 0, ALONE)
        return fit_planes(Problem(self, None, space, floors or Floors(), 0, ALONE, pool=pool), n_bins)


@pytest.mark.parametrize("offset", [0.0, 1e5])
@pytest.mark.parametrize("kind", reference.KINDS)
def test_a_sorted_stream_gives_exact_totals_without_a_pass_to_measure_them(kind, offset, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_VALUES", 2 * 40_000)
    scores, weights = reference.table(kind, 200_000, 2)
    scores = scores[scores[:, 0].argsort()] + offset
    stream = Stream(scores, weights)
    fitted = stream.fit(6)
    report = fitted.assessment.report
    assert fitted.stable is None
    assert report.bin_rows.tolist() == np.bincount(fitted.rule.assign(scores)).tolist()
    assert report.efficiency == pytest.approx(sf.information_report(scores, fitted.rule, weights).efficiency)
    assert report.efficiency > sf.fit_quantizer(scores, n_bins=6, weights=weights).efficiency - 0.003
    assert np.all(np.diff(report.bin_means[:, 0]) > 0)
    assert stream.n_passes <= (2 if kind in ("normal", "shares") and not offset else 4)


def test_a_stream_with_floors_takes_two_passes(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_VALUES", 2 * 20_000)
    stream = Stream(*reference.table("normal", 150_000, 2))
    assert stream.fit(5, Floors(effective_rows=1000)).assessment.efficiency > 0.68 and stream.n_passes == 2


def test_a_few_late_rows_that_hold_the_weight_get_a_pass_of_their_own(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_VALUES", 2 * 5000)
    scores, weights = reference.table("normal", 400_000, 2)
    weights[-20_000:] = 1e4
    stream = Stream(scores, weights)
    space, pool = first_pass(stream, None, 0, ALONE)
    sample = sampling.draw(stream, space, False, 0, ALONE, 5000, pool)
    assert stream.n_passes == 2 and len(sample.chances) == pytest.approx(5000, rel=0.1)
    assert sample.source.weights.sum() == pytest.approx(weights.sum(), rel=0.05)


def as_frame(scores):
    return pd.DataFrame({f"s{j}": column.copy() for j, column in enumerate(scores.T)})


@pytest.mark.parametrize("hold", [lambda scores: scores.astype(np.float32), np.asfortranarray, as_frame])
def test_scores_that_stay_where_they_are_give_the_same_answers(hold, monkeypatch):
    monkeypatch.setattr(lazy_matrix, "LEAST_ROWS", 30_000)
    monkeypatch.delattr(lazy_matrix.LazyMatrix, "__array__")
    scores, weights = reference.table("heavy", 40_000, 3)
    scores = scores.astype(np.float32).astype(np.float64)
    weights[::50] = 0
    for verb, options in [
        (sf.optimize_partition, {}),
        (sf.fit_quantizer, {"validation": 0.25}),
        (sf.fit_quantizer, {"min_effective_rows": 1500}),
        (sf.fit_quantizer, {"criterion": sf.ProfiledDOptimality(0)}),
    ]:
        lazy, copied = (verb(given, n_bins=6, weights=weights, **options) for given in (hold(scores), scores))
        assert lazy.objective == pytest.approx(copied.objective, abs=1e-9)
        assert lazy.report.bin_rows.tolist() == copied.report.bin_rows.tolist()


def test_a_large_frame_is_not_copied():
    frame = as_frame(reference.table("clumps", 600_000, 6)[0])
    sf.optimize_partition(frame[:300_000], n_bins=12)
    tracemalloc.start()
    sf.optimize_partition(frame, n_bins=12, n_threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < frame.memory_usage().sum()
