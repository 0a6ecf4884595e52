from itertools import combinations

import numpy as np
import pytest
import reference
from ckmeans_1d_dp import ckmeans
from criteria_cases import CRITERIA
from hypothesis import given
from hypothesis import strategies as st

import suffice as sf

seeds = st.integers(0, 10**6)


@given(
    kind=st.sampled_from(reference.KINDS),
    n_rows=st.sampled_from([200, 20_001]),
    n_bins=st.integers(2, 7),
    seed=seeds,
)
def test_intervals_equal_ckmeans(kind, n_rows, n_bins, seed):
    scores, weights = reference.table(kind, n_rows, 1, seed)
    theirs = ckmeans(scores[:, 0].copy(), n_bins, weights).cluster
    ours = sf.optimize_partition(scores, n_bins=n_bins, weights=weights)
    assert ours.objective == pytest.approx(reference.objective(scores, theirs, weights), abs=1e-11)
    assert kind == "repeats" or np.array_equal(ours.labels, theirs)


@pytest.mark.parametrize("n_bins", range(2, 12))
def test_tied_prices_still_give_every_count(n_bins):
    values = np.arange(12.0)[:, None]
    best = max(
        reference.objective(values, np.digitize(values[:, 0], cut))
        for cut in combinations(range(1, 12), n_bins - 1)
    )
    assert sf.optimize_partition(values, n_bins=n_bins).objective == pytest.approx(best, abs=1e-12)


def test_shares_lie_on_a_line_that_misses_zero():
    share = np.random.default_rng(0).beta(0.3, 2, 5000)
    found = sf.optimize_partition(np.column_stack([share, 1 - share]), n_bins=9)
    assert np.array_equal(found.labels, ckmeans(share, 9).cluster)


@pytest.mark.parametrize("name", CRITERIA)
@pytest.mark.parametrize(("kind", "n_rows", "n_bins"), [("normal", 7, 4), ("heavy", 8, 3), ("repeats", 8, 3)])
def test_certificates_equal_brute_force(name, kind, n_rows, n_bins):
    (criterion, arguments), (scores, weights) = CRITERIA[name], reference.table(kind, n_rows, 2)
    best = max(
        reference.objective(scores, labels, weights, **arguments)
        for labels in reference.partitions(n_rows, n_bins)
    )
    proof = sf.certify_partition(scores, n_bins=n_bins, weights=weights, criterion=criterion)
    assert (proof.status, proof.gap) == ("optimal", 0)
    assert reference.objective(scores, proof.labels, weights, **arguments) == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("seed", range(2))
def test_branching_finds_the_optimum_of_ten_rows_from_poor_labels(seed):
    from suffice.binning.search.certify import certify
    from suffice.binning.space import make_space
    from suffice.core.workers import Workers
    from suffice.inputs.scores import open_scores

    scores, weights = reference.table("heavy", 10, 2, seed)
    source = open_scores(scores, weights).source
    labels, bound, _, proved = certify(
        source, make_space(source, None, Workers()), np.arange(10, dtype=np.int32) % 3, 3, 10**6
    )
    best = max(reference.objective(scores, each, weights) for each in reference.partitions(10, 3))
    assert (
        proved
        and bound == pytest.approx(best)
        and reference.objective(scores, labels, weights) == pytest.approx(best)
    )


@pytest.mark.parametrize("max_nodes", [1, 50, 500])
def test_an_exhausted_budget_gives_a_valid_gap(max_nodes):
    scores = reference.table("normal", 40, 2)[0]
    partial, whole = (sf.certify_partition(scores, n_bins=3, max_nodes=n) for n in (max_nodes, 10**8))
    assert (partial.status, whole.status, partial.nodes) == ("budget_exhausted", "optimal", max_nodes)
    assert partial.objective <= whole.objective + 1e-12 <= partial.objective + partial.gap


@given(kind=st.sampled_from(reference.KINDS), seed=seeds)
def test_no_labels_beat_the_bound(kind, seed):
    scores, weights = reference.table(kind, 120, 3, seed)
    bound = sf.efficient_score_bound(scores, interest=1, n_bins=5, weights=weights)
    found = sf.optimize_partition(scores, n_bins=5, weights=weights, criterion=sf.ProfiledDOptimality(1))
    for labels in (found.labels, bound.labels, np.arange(120) % 5):
        assert reference.objective(scores, labels, weights, nuisance=[0, 2]) <= bound.upper_bound + 1e-9
    assert found.ceiling == pytest.approx(bound.efficiency) and "Ceiling" in repr(found)


@pytest.mark.parametrize("name", CRITERIA)
@given(seed=seeds, floor=st.sampled_from([0, 12]))
def test_edges_equal_exhaustive_search(name, seed, floor):
    rng, (criterion, arguments) = np.random.default_rng(seed), CRITERIA[name]
    values = rng.permutation(90) % 9
    scores, weights = (
        rng.normal(size=(9, 2))[values] + 0.3 * rng.normal(size=(90, 2)),
        rng.uniform(0.5, 2, 90),
    )
    tried = [np.digitize(values, cut) for cut in combinations(range(1, 9), 3)]
    best = max(
        reference.objective(scores, labels, weights, **arguments)
        for labels in tried
        if np.bincount(labels, weights).min() >= floor
    )
    fit = sf.fit_edges(values, scores, n_bins=4, weights=weights, criterion=criterion, min_weight=floor)
    assert fit.objective == pytest.approx(best, abs=1e-8)
    assert reference.objective(scores, np.digitize(values, fit.edges), weights, **arguments) == pytest.approx(
        fit.objective
    )
