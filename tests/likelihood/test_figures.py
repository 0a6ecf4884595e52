"""The figures are those of pyhf's own likelihood, at its global minimum."""

import dataclasses
import itertools

import numpy as np
import pytest
from likelihood.fit_helpers import (
    FALLING,
    FAULTS,
    SIGNAL,
    PyhfFit,
    random_templates,
    random_workspace,
    templates_of,
)
from scipy.optimize import minimize_scalar

from suffice import Templates
from suffice.likelihood.figures import AsimovFigures
from suffice.likelihood.held_out import held_out
from suffice.likelihood.workspaces.model import to_model


def check(figures, spec, signal, poi="mu", starts=(0.3, -0.3)):
    """The root of the likelihood ratio is about linear in the strength, so it tests limits as tightly."""
    fit = PyhfFit(spec, poi)
    assert figures.sigmas[signal] == pytest.approx(fit.sigma(), rel=1e-3)
    assert figures.significances[signal] == pytest.approx(fit.deviations(1, 0, starts), rel=3e-3)
    assert fit.deviations(0, figures.limits[signal], starts) == pytest.approx(1.96, rel=3e-3)
    for end in figures.intervals[signal]:
        assert fit.deviations(1, end, starts) == pytest.approx(1, rel=3e-3)


@pytest.mark.parametrize("case", FAULTS)
def test_figures_are_those_of_the_export(case):
    check(FAULTS[case], FAULTS[case].to_pyhf(), "s")


def test_each_signal_has_its_own_figures():
    check(FAULTS["two signals"], FAULTS["two signals"].to_pyhf(), "c", "mu_c", starts=[0])


@pytest.mark.parametrize("seed", range(3))
def test_random_templates(seed):
    templates = random_templates(seed)
    check(templates, templates.to_pyhf(), "s", starts=(0.5, -0.5))


@pytest.mark.parametrize("sizes", [(4, 3), (3, 3)])
def test_every_kind_of_modifier(sizes):
    spec = random_workspace(0, sizes)
    check(AsimovFigures(to_model(spec, {"mu": "mu"})), spec, "mu", starts=[0])


@pytest.mark.parametrize("sizes", [(4, 3), (3, 3)])
def test_derivatives_are_those_of_the_counts(sizes):
    model, rng = to_model(random_workspace(1, sizes), {"mu": "mu"}), np.random.default_rng(0)
    for size in (0.3, 1.4):
        point = model.point() + np.where(model.point() == 0, size, 0.05) * rng.choice(
            [-1, 1], len(model.point())
        )
        here, weights = model.at(point), rng.normal(size=model.n_bins)
        nearby = [(model.at(point + step), model.at(point - step)) for step in 1e-6 * np.eye(len(point))]
        slopes = np.array([up.expected - down.expected for up, down in nearby]) / 2e-6
        assert here.jacobian == pytest.approx(slopes[: model.n_shared], abs=1e-5)
        assert here.local_slopes == pytest.approx(slopes[model.n_shared :].sum(axis=1), abs=1e-5)
        bends = np.array([(up.jacobian - down.jacobian) @ weights for up, down in nearby]) / 2e-6
        whole = [i for i, name in enumerate(model.parameters.names) if "[" not in name]
        assert here.curvature(weights)[np.ix_(whole, whole)] == pytest.approx(
            bends[np.ix_(whole, whole)], abs=1e-4
        )


def test_the_backgrounds_simulation_error_is_not_hidden_by_the_signal():
    least = minimize_scalar(
        lambda b: 2 * (40 * np.log(40 / b) - 40 + b) + ((b - 10) / 3.2) ** 2, bounds=(10, 40)
    )
    assert FAULTS["little simulation"].significance == pytest.approx(least.fun**0.5, rel=1e-4)


def test_the_deeper_of_two_minima_is_found():
    """The slope at the nominal point leads up, where the variation is the poorer mimic of the signal."""
    nominal = np.array([SIGNAL, FALLING])
    up = np.array([SIGNAL, [370, 190, 100, 45]])
    down = np.array([SIGNAL, FALLING + 1.2 * SIGNAL])
    templates = templates_of(*nominal, priors={"b": 0}, variations={"v": (up, down)}, mc_error=False)
    fit = PyhfFit(templates.to_pyhf())
    local, best = fit.deviations(1, 0, [0.0]), fit.deviations(1, 0, [-1.0])
    assert local > 1.5 * best
    assert templates.significance == pytest.approx(best, rel=1e-3)


def test_several_variations_that_only_add_find_their_best_sides():
    rng, nominal = np.random.default_rng(5), np.array([SIGNAL, FALLING])
    sides = nominal + rng.uniform(0, 1, (3, 2, 1, 4)) * [0 * SIGNAL, SIGNAL + 3]
    templates = templates_of(
        *nominal, priors={"b": 0}, variations=dict(zip("uvw", sides, strict=True)), mc_error=False
    )
    starts = 0.5 * np.array(list(itertools.product([-1, 1], repeat=3)))
    assert templates.significance == pytest.approx(
        PyhfFit(templates.to_pyhf()).deviations(1, 0, starts), rel=3e-3
    )


def test_too_few_events_are_named():
    sparse = templates_of(SIGNAL / 4, [400, 160, 6, 0.29], priors={"b": 0.1}, channels={"CR": 1, "SR": 3})
    [caution] = sparse.figures.cautions
    assert "bin 2 of 'SR'" in caution and "0.29 background events" in caution
    assert caution in sparse.summary().warnings
    assert not FAULTS["prior of 50%"].figures.cautions


def test_a_signal_that_a_free_background_mimics_has_no_figures():
    templates = templates_of(SIGNAL, 10 * SIGNAL)
    assert (templates.sigma, templates.limit, templates.interval) == (np.inf, np.inf, (-np.inf, np.inf))
    assert templates.significance == pytest.approx(0, abs=1e-4)


def test_observations_reach_the_exports_and_nothing_else():
    blind = FAULTS["two channels"]
    seen = dataclasses.replace(blind, observed=[987, 654, 321, 123])
    assert seen.to_pyhf()["observations"] == [
        {"name": "CR", "data": [987]},
        {"name": "SR", "data": [654, 321, 123]},
    ]
    assert (repr(seen), seen.to_dict(), seen.figures.to_dict()) == (
        repr(blind),
        blind.to_dict(),
        blind.figures.to_dict(),
    )


def test_the_linear_form_has_the_full_error_and_impacts_follow_the_covariance():
    templates = FAULTS["prior of 50%"]
    assert templates.linear().error() == pytest.approx(templates.sigma, rel=1e-3)
    fixed = dataclasses.replace(templates, priors={"b": 0.05, "c": 0})
    assert next(iter(templates.impacts())) == "c yield"
    assert templates.impacts()["c yield"] == pytest.approx(-np.sqrt(templates.sigma**2 - fixed.sigma**2))
    assert templates.figures.limited_by == "the normalisations"


def test_held_out_figures_are_not_flattered_by_noise():
    """A free background much like the signal: noise in the templates seems to tell them apart."""
    rng, x = np.random.default_rng(0), np.linspace(-1, 1, 16)
    truth = np.array([40 * (1 + 0.5 * x), 200 * np.ones(16)])
    variances = truth * [[1.0], [1.0]]

    def drawn():
        return Templates(("s", "b"), ("s",), rng.normal(truth, np.sqrt(2 * variances)), variances)

    true = Templates(("s", "b"), ("s",), truth, variances).sigma
    trials = [drawn() for _ in range(60)]
    assert held_out(trials, noise=0).sigma < 0.85 * true
    assert 0.95 < held_out(trials).sigma / true < 1.15
    assert 0.1 < held_out(trials[:6]).scatter["sigma"] < 0.6
