"""Inputs that once crashed the engine, were refused wrongly, or were answered without a word."""

import numpy as np
import pytest
import reference

import suffice as sf
from suffice.binning import problem
from suffice.binning.search import intervals, partition, settle


def test_the_history_keeps_a_step_that_loses(monkeypatch):
    def lose(state):
        state.labels[:50] = (state.labels[:50] + 1) % 4
        state.recount()
        state.record()

    monkeypatch.setattr(partition, "anneal", lose)
    found = sf.optimize_partition(reference.table("normal", 300, 2)[0], n_bins=4)
    assert found.objective_history[1] < found.objective_history[0] - 0.1
    assert found.objective_history[-1] == found.objective


def test_a_search_that_stops_at_its_cap_does_not_claim_to_be_stable(monkeypatch):
    def idle_round(self, rows, labels, margins):
        return 1

    monkeypatch.setattr(settle.Labelling, "_round", idle_round)
    monkeypatch.setattr(partition, "MOST_REPAIRS", 0)
    scores, start = reference.table("normal", 60, 2)[0], np.arange(60) % 4
    found = sf.optimize_partition(scores, n_bins=4, initial_labels=start)
    assert reference.best_gain(scores, found.labels, np.ones(60)) > 1e-3 and found.exchange_stable is False


@pytest.mark.parametrize("verb", [sf.optimize_partition, sf.fit_quantizer])
@pytest.mark.parametrize("n_columns", [1, 2, 3])
@pytest.mark.parametrize("jitter", [2e-16, 1e-13, 1e-10])
def test_rows_that_differ_by_rounding_count_once(verb, n_columns, jitter):
    rng = np.random.default_rng(n_columns)
    scores = rng.normal(size=(5, n_columns))[np.arange(400) % 5]
    scores *= 1 + jitter * rng.integers(-2, 3, scores.shape)
    with pytest.raises(sf.InputError, match=r"5 distinct rows.*at most 5"):
        verb(scores, n_bins=8)
    assert verb(scores, n_bins=5).report.bin_rows.tolist() == [80] * 5


@pytest.mark.parametrize("least", [150, 190, 200])
def test_cuts_meet_any_floor_that_quantiles_meet(least):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        features = rng.normal(size=(1000, 2))
        fit = sf.fit_cuts(features, features**2 - 1, n_bins=5, min_effective_rows=least)
        assert fit.n_bins == 5 and np.bincount(fit.assign(features)).min() >= least


@pytest.mark.parametrize("verb", [sf.fit_edges, sf.fit_cuts])
def test_the_quantiles_own_floor_is_met_with_uneven_weights_and_a_thinned_grid(verb, monkeypatch):
    monkeypatch.setattr(intervals, "MOST_GAPS", 100)
    for seed in range(4):
        rng = np.random.default_rng(seed)
        values, weights = rng.normal(size=3000), rng.lognormal(0, seed / 2, 3000)
        least = reference.effective_rows(values.argsort().argsort() // 500, weights).min()
        fit = verb(values, values, n_bins=6, weights=weights, min_effective_rows=least)
        assert reference.effective_rows(fit.assign(values), weights).min() >= least * (1 - 1e-9)


def test_one_dominant_weight_gives_an_answer_or_a_reason():
    n_answers = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        scores, weights = 1 + rng.normal(size=(7, (9, 3, 2)[seed % 3])), np.r_[1e4, np.ones(6)]
        try:
            fit = sf.fit_quantizer(scores, weights=weights, n_bins=3, criterion=sf.ProfiledDOptimality(0))
        except sf.InputError:
            continue
        n_answers += 1
        assert np.bincount(fit.assign(scores), minlength=3).all() and 0 <= fit.efficiency <= 1 + 1e-9
    assert n_answers >= 15


def test_a_misplaced_config_is_refused_before_any_sample_is_drawn(monkeypatch):
    monkeypatch.delattr(problem.Problem, "sample")
    for n_bins in (4, "auto"):
        with pytest.raises(sf.InputError, match="Leave config out"):
            sf.fit_quantizer(np.eye(9)[:, :2], n_bins=n_bins, min_weight=1, config=sf.DExchangeConfig())
