"""Scores from varied weights."""

import numpy as np
import pandas as pd
import pytest

from suffice import InputError, VariedWeights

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
