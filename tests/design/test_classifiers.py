"""The models of a design: what they read, how events meet them, and how they are saved."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from design_helpers import FEATURES, PRIORS, quickly, sums
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import suffice as sf
from suffice.design.training import BATCH, _Stack
from suffice.rules.forest import Forest
from suffice.rules.network import Scaling, scaled
from suffice.samples import collisions


def test_the_gradient_is_that_of_the_saved_network():
    rng = np.random.default_rng(0)
    stack = _Stack(2, [3, 5, 5, 4], rng)
    inputs, classes = rng.normal(size=(2, BATCH, 3)).astype(np.float32), rng.integers(0, 4, (2, BATCH))
    direction = rng.normal(size=len(stack.parameters)).astype(np.float32)
    slope, start, losses = stack.gradient(inputs, classes) @ direction, stack.parameters.copy(), []
    for step in (1e-3, -1e-3):
        stack.parameters[:] = start + step * direction
        chances = [own.probabilities(inputs[k].T.astype(float)) for k, own in enumerate(stack.networks())]
        losses.append(-sum(np.log(chances[k][classes[k], np.arange(BATCH)]).mean() for k in (0, 1)))
    assert slope == pytest.approx((losses[0] - losses[1]) / 2e-3, rel=1e-2)


def test_scaling_is_interpolation():
    knots, levels = np.array([-999, 0, 0.5, 7]), np.array([-2, -1, 0.3, 3])
    values = np.r_[np.random.default_rng(0).normal(0, 5, 100), knots, -1e300, np.nan]
    expected = np.r_[np.interp(values[:-1], knots, levels), 0.25]
    assert scaled(values[:, None], [Scaling(0, knots, levels, 0.25)])[0] == pytest.approx(expected)


def test_categories_dates_and_gaps_are_features(tmp_path):
    rng = np.random.default_rng(0)
    is_signal = np.arange(3000) < 1000
    table = pd.DataFrame(
        {
            "trigger": np.where(
                rng.random(3000) < 0.2 + 0.6 * is_signal, "muon", rng.choice(["jet", "tau"], 3000)
            ),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.normal(100 + 30 * is_signal, 30), "D"),
            "second_jet": np.where(rng.random(3000) < 0.3 + 0.4 * is_signal, np.nan, rng.normal(size=3000)),
            "sample": np.where(is_signal, "ggH", rng.choice(["Z", "W"], 3000)),
            "process": np.where(is_signal, "signal", "b"),
        }
    )
    design = sf.design_categories(table, "process", signal="signal", n_bins=4)
    assert design.features == ("trigger", "day", "second_jet") and design.left_out["sample"] == "the process"
    design.save(tmp_path / "rule.json")
    rule = sf.load_rule(tmp_path / "rule.json")
    assert np.array_equal(sums(design, rule.assign(table), table["process"], 1), design.templates.yields)
    for name, like_signal, unlike in [
        ("trigger", "muon", "never seen"),
        ("day", pd.Timestamp("2024-05-20"), pd.Timestamp("2024-03-20")),
        ("second_jet", np.nan, 0.0),
    ]:
        means = [rule.assign(table.assign(**{name: value})).mean() for value in (like_signal, unlike)]
        assert means[0] > means[1] + 0.3, name


def test_trees_take_over_where_they_do_better():
    rng = np.random.default_rng(0)
    values = rng.random((4000, 2))
    is_signal = rng.random(4000) < np.where(np.floor(values[:, 0] * 16) % 2, 0.9, 0.1)
    design = sf.design_categories(values, is_signal, signal=True, n_bins=2, priors={False: 0})
    assert isinstance(design.rule.classifier.models[0], Forest)
    assert np.mean(design.assign(values) == is_signal) > 0.85


def test_features_that_are_all_counts_give_templates_that_fit_their_own_events():
    rng = np.random.default_rng(0)
    is_signal = np.arange(3000) < 1000
    counts = rng.poisson(np.outer(1 + is_signal, [1.0, 0.5]))
    design = sf.design_categories(counts, is_signal, signal=True, n_bins=4, classifier=LogisticRegression())
    expected = sums(design, design.assign(counts), is_signal.astype(str), 1)
    assert np.array_equal(design.templates.yields, expected)


MEMORISER = DecisionTreeClassifier(min_samples_leaf=3, random_state=0)


def excess_of_background(design, table):
    """In the purest bin, that of new events over the templates'."""
    new = collisions(30_000, seed=1) | {"number": np.arange(30_000)}
    yields = sums(design, design.assign(new), new["process"], new["weight"])
    return yields[[0, 2], -1].sum() / design.templates.background[0][-1]


@pytest.mark.parametrize("event_id", ["number", None])
def test_an_overtrained_classifier_leaves_the_templates_sound(events, event_id):
    table = events.assign(number=2**60 + events.index * 4)
    design = quickly(
        table, classifier=MEMORISER, columns=FEATURES, event_id=event_id, n_bins=3, priors=PRIORS
    )
    assert excess_of_background(design, table) == pytest.approx(1, abs=0.15)
    assert design.overtraining.bias == 0 and ("by event_id" if event_id else "thin slices") in repr(design)
    rounded = table.assign(**{name: table[name].map("{:.6g}".format).astype(float) for name in FEATURES})
    assert np.mean(design.assign(rounded) != design.assign(table)) < 0.001


def test_overtraining_that_cannot_be_avoided_is_measured_and_reported(events):
    table = events[:6000].assign(weight=2 * events["weight"])
    scale = sf.Shifted({name: table[name] * 1.01 for name in ("mass", "momentum")})
    options = {
        "classifier": MEMORISER,
        "columns": FEATURES,
        "n_bins": 3,
        "variations": {"scale": (scale, None)},
    }
    with pytest.warns(sf.SufficeWarning, match="overtrained.*event_id"):
        design = quickly(table, priors=PRIORS, **options)
    measured = 1 + design.overtraining.excess[[0, 2], -1].sum() / design.templates.background[0][-1]
    assert design.overtraining.bias > 1 and measured > 1.5 and excess_of_background(design, table) > 1.5


def test_a_pipeline_gets_names_and_weights_with_or_without_routing(events, tmp_path):
    table = events[:3000].assign(kind=np.where(events["jets"][:3000] > 1, "many", "few"))
    columns = make_column_transformer((StandardScaler(), ["mass", "momentum"]), (OneHotEncoder(), ["kind"]))
    pipeline = make_pipeline(columns, make_pipeline(LogisticRegression()))
    options = {"columns": ["mass", "momentum", "kind"], "classifier": pipeline, "n_bins": 4}
    options["variations"] = {"scale": (sf.Shifted({"momentum": 1.2 * table["momentum"]}), None)}
    with sklearn.config_context(enable_metadata_routing=True):
        design = quickly(table, **options)
    assert design.sigma == quickly(table, **options).sigma
    with pytest.warns(sf.SufficeWarning, match="without pickle"):
        design.save(tmp_path / "rule.json")
    assert np.array_equal(
        sf.load_rule(tmp_path / "rule.json").assign(design.outputs(table)), design.assign(table)
    )


def test_a_classifier_that_cannot_take_gaps_says_so(events):
    with pytest.raises(ValueError, match="nan in column 'mass'"):
        quickly(events.assign(mass=events["mass"].mask(events.index == 3)), classifier=LogisticRegression())


def test_features_in_another_unit_are_reported_when_the_rule_is_applied(design, events, tmp_path):
    design.save(tmp_path / "rule.json")
    rule = sf.load_rule(tmp_path / "rule.json")
    for rows, factor in [(events, 1000), (events, 0.001), (events[:1], 1000)]:
        with pytest.warns(sf.SufficeWarning, match="'momentum' is far from .* MeV for GeV"):
            rule.assign(rows.assign(momentum=rows["momentum"] * factor))
    with warnings.catch_warnings(action="error"):
        for rows in (events.nlargest(30, "momentum"), events.nsmallest(30, "mass"), events[:1], events[:0]):
            assert len(rule.assign(rows)) == len(rows)
