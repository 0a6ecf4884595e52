import numpy as np
import pandas as pd
import pytest
import reference
from criteria_cases import CRITERIA
from hypothesis import given
from hypothesis import strategies as st

import suffice as sf
from suffice.samples import resonance

EVENTS = pd.DataFrame(resonance(6000))
SCORES = EVENTS[["mu", "peak", "background"]]


def signed_table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(n_rows, 2))
    return scores, np.where(rng.random(n_rows) < 0.15 + 0.1 * np.tanh(scores[:, 0]), -1.0, 1.0)


@pytest.mark.parametrize("name", CRITERIA)
@pytest.mark.parametrize("signed", [False, True])
def test_a_fit_reports_its_hard_rule_on_both_sets_of_rows(name, signed):
    criterion, arguments = CRITERIA[name]
    (scores, weights), (new, new_weights) = (
        (s, w if signed else np.abs(w)) for s, w in map(signed_table, (3000, 2000), (0, 1))
    )
    fit = sf.fit_quantizer(
        scores, n_bins=6, weights=weights, criterion=criterion, validation=(new, new_weights)
    )
    assert fit.objective == pytest.approx(
        reference.objective(scores, fit.assign(scores), weights, **arguments)
    )
    held = fit.validation_report
    assert held.objective == pytest.approx(
        reference.objective(new, fit.assign(new), new_weights, **arguments)
    )
    assert held.confidence_interval[0] < held.efficiency < held.confidence_interval[1]
    assert held.efficiency > fit.efficiency - 0.05 and "held-out" in repr(fit)


def test_cancellations_are_not_exploited():
    scores, weights = signed_table(1500)
    fit = sf.fit_quantizer(scores, n_bins=24, weights=weights)
    assert reference.effective_rows(fit.assign(scores), weights).min() >= 9 and fit.efficiency < 1


def test_indefinite_information_raises():
    with pytest.raises(ValueError, match="indefinite"):
        sf.fit_quantizer([[1, 0], [1, 0.1], [-1, 0], [0, 9]], n_bins=3, weights=[1, 1, 1, -1])


def test_a_profiled_rule_beats_the_joint_one_on_new_rows():
    scores, new = (reference.table("normal", 8000, 3, seed)[0] for seed in (0, 1))
    criterion = sf.ProfiledDOptimality(0)
    fit = sf.fit_quantizer(scores, n_bins=8, criterion=criterion, validation=new)
    joint = sf.information_report(new, sf.fit_quantizer(scores, n_bins=8).quantizer, criterion=criterion)
    assert joint.efficiency + 0.1 < fit.validation_efficiency <= fit.ceiling


def test_a_held_out_share():
    fit = sf.fit_quantizer(SCORES, n_bins=6, validation=0.25)
    assert fit.report.bin_rows.sum() + fit.validation_report.bin_rows.sum() == 6000
    assert fit.validation_report.bin_rows.sum() == pytest.approx(1500, rel=0.1)
    with pytest.raises(ValueError, match="too few to hold out"):
        sf.fit_quantizer(SCORES[:30], n_bins=3, validation=0.25)
    with pytest.raises(ValueError, match="validation needs them too"):
        sf.fit_quantizer(SCORES, n_bins=4, weights=EVENTS["mass"], validation=SCORES)


@given(
    kind=st.sampled_from(reference.KINDS),
    n_columns=st.integers(1, 3),
    tightness=st.sampled_from([0.2, 0.6]),
    floor=st.sampled_from(["min_weight", "min_effective_rows"]),
    verb=st.sampled_from(["quantizer", "edges", "cuts"]),
    seed=st.integers(0, 10**6),
)
def test_floors_hold(kind, n_columns, tightness, floor, verb, seed):
    scores, weights = reference.table(kind, 1200, n_columns, seed)
    content = (
        (lambda labels: np.bincount(labels, weights))
        if floor == "min_weight"
        else lambda labels: reference.effective_rows(labels, weights)
    )
    least = tightness * content(np.zeros(1200, int))[0] / 5
    data = {"quantizer": scores, "edges": scores[:, 0], "cuts": scores}[verb]
    fit = getattr(sf, f"fit_{verb}")(
        *[data] * (verb != "quantizer"), scores, n_bins=5, weights=weights, **{floor: least}
    )
    assert len(content(fit.assign(data))) == 5 and content(fit.assign(data)).min() >= least * (1 - 1e-9)


def test_floors_cost_little_until_they_are_tight():
    scores = reference.table("normal", 5000, 2)[0]
    free, floored, exact = (
        sf.fit_quantizer(scores, n_bins=10, min_weight=least) for least in (None, 460, 500)
    )
    assert floored.report.bin_rows.min() >= 460 and floored.efficiency > free.efficiency - 0.03
    assert exact.report.bin_rows.tolist() == [500] * 10 and exact.efficiency > free.efficiency - 0.05


@pytest.mark.parametrize("verb", ["quantizer", "edges", "cuts"])
def test_impossible_floors_say_how_many_bins_fit(verb):
    scores = reference.table("normal", 1000, 2)[0]
    lead = {"quantizer": [], "edges": [scores[:, 0]], "cuts": [scores]}[verb]
    with pytest.raises(ValueError, match=r"min_weight=220\. At most 4 would fit"):
        getattr(sf, f"fit_{verb}")(*lead, scores, n_bins=6, min_weight=220)
    assert getattr(sf, f"fit_{verb}")(*lead, scores, n_bins=4, min_weight=220).n_bins == 4


def test_edges_are_readable_and_know_their_cost():
    fine, rounded = (sf.fit_edges(EVENTS["mass"], SCORES, n_bins=6, round_to=step) for step in (None, 0.5))
    assert np.all(rounded.edges % 0.5 == 0) and fine.efficiency - 0.01 < rounded.efficiency <= fine.efficiency
    assert fine.free_form_efficiency == pytest.approx(sf.fit_quantizer(SCORES, n_bins=6).efficiency)
    assert rounded.conditions[0] == f"mass < {rounded.edges[0]:g}" and "readability costs" in repr(rounded)
    assert np.array_equal(rounded.assign(EVENTS), np.digitize(EVENTS["mass"], rounded.edges))
    with pytest.raises(ValueError, match="smaller round_to"):
        sf.fit_edges(EVENTS["mass"], SCORES, n_bins=6, round_to=50)
    with pytest.raises(ValueError, match="row 1"):
        fine.assign([120, np.nan])


def test_edges_on_a_fine_grid_are_as_good_as_the_exact_intervals():
    values = np.random.default_rng(0).standard_t(4, 60_000)
    exact = sf.optimize_partition(values, n_bins=9).efficiency
    assert sf.fit_edges(values, values, n_bins=9).efficiency == pytest.approx(exact, abs=2e-5)


def test_missing_values_get_a_bin_unless_it_would_break_a_floor():
    masses = EVENTS["mass"].mask(np.arange(6000) % 200 == 0)
    own, joined = (sf.fit_edges(masses, SCORES, n_bins=4, min_effective_rows=least) for least in (0, 50))
    assert own.report.bin_rows[4] == 30 and own.conditions[4] == "mass is missing"
    assert joined.n_bins == 4 and joined.report.bin_rows.min() >= 50
    assert sum("or missing" in text for text in joined.conditions) == 1


def test_cuts_find_a_planted_tree_and_print_it():
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.uniform(0, 10, (4000, 3)), columns=["x", "y", "noise"])
    score = np.where(features.x < 4, -1, np.where(features.y < 7, 0.5, 3))
    fit = sf.fit_cuts(features, score, n_bins=3, round_to=1)
    assert fit.conditions == ("x < 4", "x >= 4 and y < 7", "x >= 4 and y >= 7")
    assert fit.efficiency == pytest.approx(1)


def test_cuts_see_past_a_first_cut_that_gains_nothing():
    features = np.random.default_rng(0).normal(size=(4000, 5))
    assert sf.fit_cuts(features, np.sign(features[:, 1] * features[:, 3]), n_bins=4).efficiency > 0.97


def test_printed_conditions_select_exactly_their_bins():
    rng = np.random.default_rng(3)
    features = pd.DataFrame(rng.normal(size=(3000, 3)), columns=list("xyz"))
    scores = np.column_stack([features.x * features.y, np.sin(features.z) + features.x])
    fit = sf.fit_cuts(features, scores, n_bins=9)
    for label, condition in enumerate(fit.conditions):
        assert np.array_equal(features.eval(condition), fit.assign(features) == label)


def test_cuts_use_missingness():
    values = np.random.default_rng(0).normal(size=900)
    gaps = np.arange(900) % 3 == 0
    fit = sf.fit_cuts({"x": np.where(gaps, np.nan, values)}, np.where(gaps, 5, np.sign(values)), n_bins=3)
    assert "x is missing" in fit.conditions and fit.efficiency > 0.99
