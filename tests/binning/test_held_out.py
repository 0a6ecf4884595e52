"""One held-out figure, which is neither flattered by noise nor clamped."""

from dataclasses import replace

import numpy as np
import pytest

import suffice as sf
from suffice.budget.fewest import fewest_within
from suffice.core import folds


@pytest.mark.parametrize("weighted", [False, True])
def test_pure_noise_averages_zero(weighted):
    figures = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        values, scores = rng.normal(size=(2, 1000))
        weights = rng.lognormal(0, 0.7, 1000) if weighted else None
        fit = sf.fit_edges(values, scores, weights=weights, n_bins=20, validation=0.25, seed=seed)
        low, high = fit.validation_report.confidence_interval
        assert low < fit.validation_efficiency == fit.validation_report.efficiency < high
        figures.append(fit.validation_efficiency)
    assert min(figures) < 0 and abs(np.mean(figures)) < 0.015


def test_the_figure_is_the_unbiased_one_of_its_definition():
    rng = np.random.default_rng(0)
    values, noise = rng.normal(size=(2, 300))
    scores, labels = values + noise, np.digitize(values, [-1, 0, 1])
    own = [scores[labels == k] for k in range(4)]
    expected = sum((s.sum() ** 2 - s @ s) / (len(s) - 1) for s in own) / (scores @ scores)
    assert sf.retention_uncertainty(scores, labels).estimate == pytest.approx(expected)
    fit = sf.fit_edges(values, values, n_bins=4, validation=(values, scores))
    assert fit.validation_efficiency == pytest.approx(
        sf.retention_uncertainty(scores, fit.assign(values)).estimate
    )


def test_an_outcome_is_judged_by_its_training_rates():
    rng = np.random.default_rng(0)
    x, new_x = rng.normal(size=(2, 400))
    y, new_y = x + rng.normal(size=400), -new_x + rng.normal(size=400)
    fit = sf.fit_edges(x, outcome=y, n_bins=4, validation=(new_x, new_y))
    means = np.bincount(fit.assign(x), y - y.mean()) / np.bincount(fit.assign(x))
    explained = 1 - np.mean((new_y - new_y.mean() - means[fit.assign(new_x)]) ** 2) / new_y.var()
    assert fit.validation_efficiency == pytest.approx(explained) and explained < -1


@pytest.mark.parametrize("seed", range(8))
def test_four_events_give_no_figure(seed):
    rng = np.random.default_rng(seed)
    values, events = rng.normal(size=400), rng.permutation(400) < 4
    fit = sf.fit_edges(values, sf.outcome_scores(events), n_bins=3, validation=0.25)
    assert fit.validation_efficiency is None and "rarest class has 4 rows" in repr(fit)
    assert fit.report.bin_rows.sum() == 400
    bare = sf.fit_edges(values, events - 0.01, n_bins=3, validation=0.25)
    assert bare.validation_efficiency is None or bare.validation_efficiency < 0.9


def test_classes_are_held_out_in_proportion():
    rng = np.random.default_rng(0)
    values, events = rng.normal(size=400), rng.permutation(400) < 40
    for seed in range(5):
        held = sf.fit_edges(values, outcome=events, n_bins=2, validation=0.25, seed=seed).validation_report
        assert held.bin_rows.sum() == 100 and held.bin_rows @ held.bin_means[:, 0] == pytest.approx(
            0, abs=1e-9
        )


def test_draws_depend_on_the_row_alone():
    whole = folds.draws(100, 3)
    assert np.array_equal(np.r_[folds.draws(37, 3), folds.draws(63, 3, start=37)], whole)
    assert not np.array_equal(folds.draws(100, 3, repeat=1), whole)
    strata = np.arange(90) % 3
    table = np.bincount(3 * folds.folds(90, 5, 0, strata=strata) + strata)
    assert table.tolist() == [6] * 15


def test_the_fewest_within_a_slack():
    assert fewest_within([np.nan, 0.5, 0.21, 0.2, 0.3], 0.02) == 2
    assert fewest_within([[0.2, 0.9], [0.2, 0.5], [0.2, 0.5]], 0.02) == 1
    assert fewest_within([0.5, 0.3], 0.1, best=0.0) is None


def test_a_free_form_search_that_loses_is_shown():
    values = np.random.default_rng(0).normal(size=500)
    fit = sf.fit_edges(values, values, n_bins=3)
    assert "1.00 points less" in repr(replace(fit, free_form_efficiency=fit.efficiency - 0.01))
