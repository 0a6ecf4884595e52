"""Scores from an observed outcome."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from suffice import InputError, outcome_scores

TEXT = ["b", "a", "c", "a"]


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pl.Series, pa.array, lambda v: np.c_[v]])
def test_numbers_are_centred_on_their_weighted_mean(kind):
    scores = outcome_scores(kind([1.0, 2.0, 7.0, np.nan]), [2, 1, 1, 0])
    assert (scores.names, scores.values[:, 0].tolist()) == (("outcome",), [-1.75, -0.75, 4.25, 0])
    assert scores.weights.tolist() == [2, 1, 1, 0]


@pytest.mark.parametrize(
    "outcome",
    [
        TEXT,
        np.array(TEXT, "S"),
        np.array(TEXT, "T"),
        pd.Series(TEXT),
        pd.Series(TEXT, dtype="category"),
        pl.Series(TEXT, dtype=pl.Categorical),
        pl.DataFrame({"outcome": TEXT}),
        pa.array(TEXT),
    ],
)
def test_classes_give_centred_indicators(outcome):
    scores = outcome_scores(outcome)
    assert scores.names == ("outcome=b", "outcome=c")
    assert (scores.values + 0.25).tolist() == [[1, 0], [0, 0], [0, 1], [0, 0]]


@pytest.mark.parametrize(
    ("outcome", "options", "names"),
    [
        (pd.Series([True, False], name="sold"), {}, ("sold=True",)),
        ([3.0, 8.0, 3.0], {}, ("outcome=8",)),
        ([3.0, 8.0, 3.0], {"classes": False}, ("outcome",)),
        ([1, 2, 3], {}, ("outcome",)),
        ([Decimal(1), Decimal(2), Decimal(3)], {}, ("outcome",)),
        ([1, 2, 3], {"classes": True}, ("outcome=2", "outcome=3")),
        (pd.Series([1, 2, 3], dtype="category"), {}, ("outcome=2", "outcome=3")),
        ([2**60, 2**60 + 1], {}, (f"outcome={2**60 + 1}",)),
        (["a", "b", "c", None], {"weights": [0, 1, 1, 0]}, ("outcome=c",)),
    ],
)
def test_what_counts_as_classes(outcome, options, names):
    assert outcome_scores(outcome, **options).names == names


@pytest.mark.parametrize(
    "outcome",
    [
        [1, None, 2],
        [1, np.inf, 2],
        ["a", np.nan, "b"],
        ["a", " ", "b"],
        np.ma.array([1, 2, 3], mask=[0, 1, 0]),
        pd.Series([1, None, 2], dtype="Int64"),
        pd.Series([True, None, False], dtype="boolean"),
        pd.Series(["a", None, "b"], dtype="string"),
        pd.Series(["a", None, "b"], dtype="category"),
        pl.Series(["a", None, "b"]),
        pl.Series([True, None, False]),
        pa.array(["a", None, "b"]),
    ],
)
def test_a_missing_outcome_is_named(outcome):
    with pytest.raises(InputError, match="1 of 3 rows, first at row 1"):
        outcome_scores(outcome)


@pytest.mark.parametrize(
    ("outcome", "options", "message"),
    [
        (pd.Series([0.1] * 3, name="y"), {}, "'y' is always '0.1'"),
        ([1, 1, 2], {"weights": [1, 1, 0]}, "always '1'"),
        ([f"id{n}" for n in range(101)], {}, "101 classes, like an identifier"),
        (TEXT, {"classes": False}, "not text"),
        (np.arange(3).astype("M8[D]"), {}, "not dates"),
        ([], {}, "positive total weight"),
        ([1, 2], {"weights": [1, np.nan]}, "weights, at row 1"),
        (np.eye(3), {}, "one value for each row"),
        ([[1], [2, 3]], {}, "one value for each row"),
        ("price", {}, "one value for each row"),
        ({"a": [1], "b": [2]}, {}, "one column"),
    ],
)
def test_bad_outcomes_are_named(outcome, options, message):
    with pytest.raises(InputError, match=message):
        outcome_scores(outcome, **options)
