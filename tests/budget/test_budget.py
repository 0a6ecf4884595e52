import json

import numpy as np
import pandas as pd
import pytest
import reference
from criteria_cases import CRITERIA

import suffice as sf
from suffice.budget import curve
from suffice.samples import resonance


def clumps(count, n_columns, seed, n_rows=2000):
    rng, centres, box = np.random.default_rng(seed), [], 8 * count ** (1 / n_columns)
    while len(centres) < count:
        centre, box = rng.uniform(-box, box, n_columns), 1.001 * box
        if all(np.linalg.norm(centre - other) >= 10 for other in centres):
            centres.append(centre)
    return np.array(centres)[rng.integers(0, count, n_rows)] + rng.normal(size=(n_rows, n_columns))


def test_planted_groups_are_counted():
    found = [
        (count, sf.choose_n_bins(clumps(count, 1 + seed % 3, seed), max_bins=20))
        for seed, count in enumerate([*range(4, 16)] * 4)
    ]
    assert np.mean([(budget.n_bins, budget.kind) == (count, "corner") for count, budget in found]) >= 0.95


@pytest.mark.parametrize("n_rows", [50, 400, 4000])
@pytest.mark.parametrize("n_columns", [1, 2, 4])
def test_smooth_scores_have_no_corner(n_rows, n_columns):
    for kind in ("normal", "heavy"):
        assert sf.choose_n_bins(reference.table(kind, n_rows, n_columns)[0], max_bins=16).kind in (
            "smooth",
            "noise",
        )


def test_one_gaussian_score_needs_seven_bins_whatever_max_bins():
    scores = np.random.default_rng(0).normal(size=20_000)
    budget = sf.choose_n_bins(scores, target=0.95)
    assert (budget.n_bins, budget.kind) == (7, "target") and budget.counts_for[0.9] == 5
    np.testing.assert_allclose(budget.held_out_efficiency[5:7], [0.9420, 0.9560], atol=0.002)
    assert {sf.choose_n_bins(scores, max_bins=most).n_bins for most in (8, 16, 40)} == {7}


def test_a_target_out_of_reach_gets_an_estimate():
    budget = sf.choose_n_bins(np.random.default_rng(0).normal(size=50_000), target=0.99, max_bins=8)
    # Sixteen bins keep 0.9905 of a Gaussian score.
    assert budget.kind == "target not reached" and 15 <= int(budget.reason.split()[-1].rstrip(".")) <= 19


@pytest.mark.parametrize("name", CRITERIA)
@pytest.mark.parametrize("signed", [False, True])
def test_the_curve_rises_and_its_figures_are_those_of_its_rules(name, signed):
    (criterion, arguments), (scores, weights) = CRITERIA[name], reference.table("clumps", 1500, 2)
    weights[::7] *= -1 if signed else 1
    budget = sf.choose_n_bins(scores, weights=weights, criterion=criterion, max_bins=9)
    assert np.all(np.diff(budget.training_efficiency) >= 0) and budget.counts[-1] == 9
    for count, figure in zip(budget.counts, budget.training_efficiency, strict=True):
        value = reference.objective(scores, budget.quantizers[count].assign(scores), weights, **arguments)
        assert figure == pytest.approx(
            value if name == "trace" else np.exp(value / (2 - ("nuisance" in arguments))), abs=1e-9
        )
    assert json.loads(json.dumps(budget.to_dict()))["n_bins"] == budget.n_bins and budget.reason in " ".join(
        repr(budget).split()
    )


@pytest.mark.parametrize("kind", reference.KINDS)
def test_the_curve_is_close_to_separate_fits(kind):
    scores, weights = reference.table(kind, 4000, 3)
    budget = sf.choose_n_bins(scores, weights=weights)
    below = [
        sf.fit_quantizer(scores, weights=weights, n_bins=count).efficiency for count in budget.counts
    ] - budget.training_efficiency
    assert below.mean() < 0.001 and below.max() < 0.006


def test_a_floor_ends_the_curve():
    scores = reference.table("normal", 3000, 2)[0]
    budget = sf.choose_n_bins(scores, min_weight=400)
    assert budget.kind == "floor" and budget.counts[-1] == 7
    assert all(np.bincount(rule.assign(scores)).min() >= 400 for rule in budget.quantizers.values())


def test_few_rows_stop_at_the_noise_or_say_that_none_were_held_out():
    assert sf.choose_n_bins(reference.table("normal", 50, 2)[0]).kind == "noise"
    budget = sf.choose_n_bins(reference.table("normal", 25, 1)[0])
    assert budget.held_out_efficiency is None and "too few to hold any out" in budget.reason


def test_a_few_distinct_rows_are_their_own_groups():
    budget = sf.choose_n_bins(np.arange(500) % 5 - 1.5)
    assert (budget.n_bins, budget.kind, budget.counts[-1]) == (5, "corner", 5)


def test_auto_works_wherever_a_rule_is_fitted():
    events = pd.DataFrame(resonance(5000))
    scores = events[["mu", "peak", "background"]]
    assert sf.fit_quantizer(scores, n_bins="auto").n_bins == sf.choose_n_bins(scores).n_bins
    steps = np.digitize(events["mass"], [110, 140]) + np.random.default_rng(0).normal(0, 0.1, 5000)
    for verb in (sf.fit_edges, sf.fit_cuts):
        fit = verb(events[["mass"]], sf.outcome_scores(steps), n_bins="auto")
        assert fit.n_bins == 3 and "Why this many" in repr(fit)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"target": 95}, "such as 0.95"), ({"target": 0}, "between 0 and 1"), ({"max_bins": 2}, "at least 3")],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        sf.choose_n_bins(reference.table("shares", 200, 3)[0], **options)


def test_noise_in_held_out_means_buys_no_bins():
    counts = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        values, luck = rng.uniform(18, 90, 1000), rng.random(1000)
        counts += [
            [
                sf.fit_edges(values, sf.outcome_scores(luck < chance), n_bins="auto").n_bins
                for chance in (0.3, 0.2 + 0.2 * (values > 60))
            ]
        ]
    assert np.median(counts, axis=0).tolist() == [2, 2]  # centred scores need two
    fit = sf.fit_edges(values, sf.outcome_scores(luck < 0.3), n_bins=20, validation=0.25)
    low, high = fit.validation_report.confidence_interval
    assert low < fit.validation_efficiency < min(high, 0)


@pytest.mark.parametrize("seed", range(12))
def test_a_count_that_keeps_nothing_is_never_recommended(seed):
    assert sf.choose_n_bins(np.random.default_rng(seed).normal(size=(100, 2)), max_bins=16).n_bins > 2


def test_a_prior_or_an_offset_is_no_corner():
    scores = np.random.default_rng(0).normal(size=(2000, 2))
    assert sf.choose_n_bins(scores, criterion=sf.DOptimality(3000 * np.eye(2)), max_bins=12).kind != "corner"
    assert sf.choose_n_bins(scores[:, 0] + 3, max_bins=12).kind != "corner"


@pytest.mark.parametrize("verb", [sf.fit_edges, sf.fit_cuts])
def test_one_missing_value_is_handled_by_halves_and_samples(verb, monkeypatch):
    monkeypatch.setattr(curve, "MOST_READABLE_ROWS", 300)
    values = np.random.default_rng(0).normal(size=900)
    fit = verb(np.where(np.arange(900) == 100, np.nan, values), np.sign(values), n_bins="auto")
    assert fit.efficiency > 0.98
