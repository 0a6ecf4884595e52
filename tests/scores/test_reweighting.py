"""Scores from varied weights."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

from suffice import InputError, SufficeWarning, VariedWeights, fit_edges

NOMINAL, LINEAR, SQUARE = np.random.default_rng(0).normal(size=(3, 50))


@pytest.mark.parametrize("values", [(3, 1), (2.5, 7), (1.9, 2.4, 5), (-1, 0, 1, 3, 4, 9)])
def test_signed_quadratic_weights_are_exact_with_any_steps(values):
    events = {f"w{v}": NOMINAL + LINEAR * (v - 2) + SQUARE * (v - 2) ** 2 for v in (2, *values)}
    provider = VariedWeights("w2", {"c": {v: f"w{v}" for v in values}}, at={"c": 2})
    scores = provider(pd.DataFrame(events).assign(process="text is left alone"))
    assert scores.values[:, 0] == pytest.approx(LINEAR / NOMINAL)
    assert np.array_equal(scores.weights, NOMINAL)
    assert scores.estimated_by == "differences of varied weights"


def test_pairs_single_steps_and_further_weights():
    events = {"w": [2, 0], "up": [3, 0], "down": [1.5, 0]}
    scores = VariedWeights("w", {"pair": ("up", "down"), "single": {-0.5: "down"}})(events, [10, 10])
    assert (scores.names, scores.values.tolist()) == (("pair", "single"), [[0.375, 0.5], [0, 0]])
    assert scores.weights.tolist() == [20, 0]


PROVIDER = VariedWeights("w", {"a": {1: "up"}})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: VariedWeights("w", {"a": "up"}), r"\(up, down\)"),
        (lambda: VariedWeights(NOMINAL, {"a": {1: "up"}}), "column's name"),
        (lambda: VariedWeights("w", {"a": {0: "up"}}), "is the reference point"),
        (lambda: VariedWeights("w", {"a": {"up": 1}}), "one finite number"),
        (lambda: VariedWeights("w", {"a": {1: "up"}}, at={"b": 1}), "at names 'b'"),
        (lambda: PROVIDER({"w": [1]}), "no column 'up'"),
        (lambda: PROVIDER(np.ones((3, 2))), "name their columns"),
        (lambda: PROVIDER({"w": [1, 1], "up": [1, np.nan]}), "'up' of the observations, at row 1"),
        (lambda: PROVIDER({"w": [1, 0], "up": [1, 1]}), "Row 1 has no nominal weight"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("values", [(1, -1), (0.5, 3), (-2, -1, 1, 3, 8)])
def test_the_quadratic_term_is_exact(values):
    events = {f"w{v}": NOMINAL + LINEAR * v + SQUARE * v**2 for v in (0, *values)}
    scores = VariedWeights("w0", {"c": {v: f"w{v}" for v in values}, "d": {1: "w0"}}, quadratic="c")(events)
    assert scores.names == ("c", "d", "c²")
    assert scores.values[:, 2] == pytest.approx(SQUARE / NOMINAL)


def coupling(interference):
    """The interference lies at low mass, and the squared amplitude grows in the tail."""
    mass = np.random.default_rng(1).exponential(1, 20_000)
    linear, square = interference * np.sin(3 * mass) * np.exp(-mass), 0.02 * mass**3
    weights = {f"w{c}": np.float32(0.05 * (1 + c * linear + c * c * square)) for c in (0, 1, 2)}
    return mass, linear, square, weights


def limit(edges, mass, linear, square):
    bins = np.digitize(mass, edges)
    counts, first, second = (np.bincount(bins, 0.05 * term) for term in (np.ones_like(mass), linear, square))
    return brentq(lambda c: np.sum((c * first + c * c * second) ** 2 / counts) - 1.96**2, 0, 10)


def test_a_fit_says_when_the_quadratic_term_sets_the_limit_and_can_take_it():
    mass, linear, square, events = coupling(0.05)
    steps = {"c": {1: "w1", 2: "w2"}}
    with pytest.warns(SufficeWarning, match="quadratic term of 'c' will set its limit"):
        plain = fit_edges(mass, VariedWeights("w0", steps)(events), n_bins=6)
    both = fit_edges(mass, VariedWeights("w0", steps, quadratic=True)(events), n_bins=6)
    unbinned = limit(np.sort(mass)[1:], mass, linear, square)
    assert not any("quadratic" in caution for caution in both.warnings)
    assert limit(both.edges, mass, linear, square) < 1.08 * unbinned
    assert limit(plain.edges, mass, linear, square) > 1.2 * unbinned
    assert not VariedWeights("w0", steps)(coupling(3.0)[3]).cautions


def test_a_coupling_without_interference():
    mass, linear, square, events = coupling(0.0)
    steps = {"c": {1: "w1", 2: "w2"}}
    with pytest.raises(InputError, match=r"no linear term.*quadratic='c'"):
        VariedWeights("w0", steps)(events)
    found = fit_edges(mass, VariedWeights("w0", steps, quadratic=True)(events), n_bins=6)
    assert limit(found.edges, mass, linear, square) < 1.03 * limit(np.sort(mass)[1:], mass, linear, square)
    with pytest.raises(InputError, match="two varied values"):
        VariedWeights("w0", {"c": {1: "w1"}}, quadratic=True)
