"""Rules written by hand: what can be made can be saved, and what cannot work is refused at once."""

import datetime
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import suffice as sf
from suffice.rules.classifier import Classifier
from suffice.rules.design import ChannelBins
from suffice.rules.discriminants import SignalOutput
from suffice.rules.forest import Forest

COLOURS = sf.InputType("category", [["red", 3], ["blue"], []], other=2)
DATE = sf.InputType("date")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sf.EdgeRule(np.array([130.0, 120.0])), "rise strictly"),
        (lambda: sf.EdgeRule([1, 1]), "rise strictly"),
        (lambda: sf.EdgeRule([1, np.inf]), "finite"),
        (lambda: sf.EdgeRule(["1"]), "finite numbers"),
        (lambda: sf.EdgeRule([[1, 2]]), "shape"),
        (lambda: sf.EdgeRule([1], "mass"), "list of names"),
        (lambda: sf.EdgeRule([1], ["a", "b"]), "one name for each"),
        (lambda: sf.EdgeRule([1], missing_bin=3), "no number unused"),
        (lambda: sf.EdgeRule([1], special={-1: 3}), "no number unused"),
        (lambda: sf.EdgeRule([1], special={np.nan: 2}), "finite"),
        (lambda: sf.EdgeRule([1e-7], types=[DATE]), "whole seconds"),
        (lambda: sf.EdgeRule([1], definitions={"a": 1}), "definitions"),
        (lambda: sf.EdgeRule([1], selection=3), "selection"),
        (lambda: sf.CutRule([(1, 0, 1.0, None)], None, 1), "leaf"),
        (lambda: sf.CutRule([(0, 1, 1.0, None)], None, 1), "feature"),
        (lambda: sf.CutRule([(0, 0, np.nan, None)], None, 1), "threshold"),
        (lambda: sf.CutRule([(0, 0, None, "low")], None, 1), "missing"),
        (lambda: sf.CutRule([(0, 0, 1.0, None)], ["a", "a"], 2), "repeats"),
        (lambda: sf.Quantizer([[1.0], [2.0]], [0.0]), "offsets"),
        (lambda: sf.Quantizer([[np.nan]], [0.0]), "slopes"),
        (lambda: sf.Quantizer([[1.0]], [0.0], types=[DATE]), "only numbers"),
        (lambda: sf.InputType("category", [["1"], [1.0]]), "twice"),
        (lambda: sf.InputType("category", [["a"]], other=1), "other"),
        (lambda: sf.InputType("category", ["ab"]), "lists of labels"),
        (lambda: ChannelBins(sf.EdgeRule([0.5]), [0, 2]), "skip none"),
        (
            lambda: sf.CategoryRule(["a"], Classifier(2), SignalOutput([1, 0]), [], types=[sf.InputType()]),
            "reads 2 columns",
        ),
        (lambda: Forest([0.0], [0], [[0, 0, 0, 0]], [1.0]), "trees"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(make, message):
    with pytest.raises(sf.InputError, match=message):
        make()


@pytest.mark.parametrize(
    "rule",
    [
        sf.EdgeRule([]),
        sf.EdgeRule(np.float32([0.1, 2]), np.array(["μ"]), np.int64(3), special={np.int32(-9): np.int8(4)}),
        sf.EdgeRule(np.array(["2020-01-01", "2021-03-04T05:06:07"], "datetime64[s]")),
        sf.EdgeRule(range(3), ["z"], definitions={"z": "y + 1", "a": "z"}, selection="y > 0"),
        sf.CutRule([(np.int64(0), 1, np.float32(0.5), "low")], ["a", "b"], 2, types=[DATE, COLOURS]),
        sf.Quantizer(np.eye(2, dtype=int), (0, 1), pd.Index(["a", "b"])),
    ],
    ids=lambda rule: rule.kind,
)
def test_what_can_be_made_can_be_saved_and_pickled(rule, tmp_path):
    rule.save(tmp_path / "rule.json")
    for copy in (sf.load_rule(tmp_path / "rule.json"), pickle.loads(pickle.dumps(rule)), replace(rule)):
        assert copy.to_dict() == rule.to_dict() and repr(copy) == repr(rule)


def test_a_rule_does_not_change_with_the_array_it_was_made_from():
    edges = np.array([1.0, 2.0])
    rule = sf.EdgeRule(edges)
    edges[0] = 5
    assert rule.edges.tolist() == [1, 2] and not rule.edges.flags.writeable


LABELS = ["red", "blue", "green", None, "", "3"]


@pytest.mark.parametrize(
    "data",
    [
        LABELS,
        np.array(["red", "blue", "green", np.nan, "", 3.0], object),
        pd.Series(LABELS, name="c"),
        pd.DataFrame({"c": pd.Series(LABELS, dtype="string")}),
        pd.DataFrame({"c": pd.Categorical(LABELS)}),
        pl.DataFrame({"c": LABELS}),
        pl.DataFrame({"c": pl.Series(LABELS, dtype=pl.Categorical)}),
    ],
)
def test_categories_are_matched_by_their_text(data):
    rule = sf.EdgeRule([0.5, 1.5], ["c"], 3, types=[COLOURS])
    assert rule.assign(data).tolist() == [0, 1, 2, 3, 3, 0]
    assert rule.conditions() == ["c in {red, 3}", "c is blue", "c is any other", "c is missing"]


TIMES = [datetime.datetime(2021, 6, 20, 23, 59, 59, 999_999), datetime.datetime(2021, 6, 21), None]


@pytest.mark.parametrize(
    "data",
    [
        TIMES,
        ["2021-06-20", "2021-06-21T02:00+02:00", None],
        np.array(TIMES, "datetime64[ns]"),
        pd.Series(TIMES).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        pd.Series(TIMES).dt.date,
        pl.DataFrame({"d": TIMES}),
        pl.DataFrame({"d": pl.Series(TIMES).dt.date()}),
    ],
)
def test_dates_are_cut_as_dates(data):
    rule = sf.EdgeRule(np.array(["2021-06-21"], "datetime64[D]"), ["d"], 2)
    assert rule.assign(data).tolist() == [0, 1, 2]
    assert rule.conditions()[0] == "d < 2021-06-21"


def test_numbers_are_not_taken_for_dates():
    with pytest.raises(sf.InputError, match="must hold dates"):
        sf.EdgeRule([18_000], types=[DATE]).assign([1.6e15])


def test_large_identifiers_stay_apart():
    ids = np.array([2**63 + 1, 2**63 + 2], np.uint64)
    assert sf.InputType("identifier").encode(ids, "id").tolist() == [1, 2]
    with pytest.raises(sf.InputError, match="whole number"):
        sf.InputType("identifier").encode(ids.astype(float), "id")


def test_a_selection_is_shown_and_never_applied():
    rule = sf.load_rule(Path(__file__).parent / "saved" / "version_2" / "edges.json")
    assert "jets > 1" in repr(rule)
    assert rule.assign({"ratio": [0.1, 2.0], "jets": [0, 0]}).tolist() == [0, 2]


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_derived_features_are_computed_where_the_data_lack_them(frame):
    definitions = {"total": "a + B", "unused": "absent * 2", "x": "if(kind = 'big', total * 10, total)"}
    rule = sf.EdgeRule([5], ["x"], 2, definitions=definitions)
    rows = {"a": [1.0, 1.0, None], "b": [1, 1, 1], "kind": ["big", None, "big"]}
    assert rule.assign(frame(rows)).tolist() == [1, 0, 2]
    assert rule.assign(frame({**rows, "x": [0, 0, 9]})).tolist() == [0, 0, 1]
    assert rule.assign(frame({"total": [1, 1, 9], "kind": rows["kind"]})).tolist() == [1, 0, 1]
    with pytest.raises(sf.InputError, match="'B' that its definition reads"):
        rule.assign(frame({"a": [1], "kind": ["big"]}))
