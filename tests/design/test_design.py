"""What a design quotes, and how it chooses."""

import json

import numpy as np
import pandas as pd
import pytest
from design_helpers import FEATURES, PRIORS, error, quickly, sums
from matplotlib.figure import Figure
from scipy.stats import norm

import suffice as sf
from suffice.samples import collisions


def test_templates_are_what_the_rule_gives_and_meet_the_floors(design, events):
    labels, own = design.assign(events), design.templates
    np.testing.assert_allclose(own.yields, sums(design, labels, events["process"], events["weight"]))
    np.testing.assert_allclose(own.variances, sums(design, labels, events["process"], events["weight"] ** 2))
    np.testing.assert_allclose(
        own.variations["scale"][1], sums(design, labels, events["process"], events["weight_down"])
    )
    background, variance = own.background
    assert (background**2 / variance).min() >= 10 and background.min() > 0


def test_the_quoted_error_holds_on_new_events_and_beats_the_usual_bins(design):
    new = collisions(60_000, seed=1)
    labels = design.assign(new)
    yields, variances = (sums(design, labels, new["process"], new["weight"] ** power) for power in (1, 2))
    shift = np.bincount(labels, new["weight_up"] - new["weight_down"]) / 2
    truth = error(yields, 5 * variances, [0.1, np.inf, 0.2], [shift], signal=1)
    assert design.sigma == pytest.approx(truth, rel=0.06) and "held-out" in repr(design)
    assert list(design.baselines) == ["quantiles", "equal widths", "transformation D"]
    assert design.sigma < min(own["sigma"] for own in design.baselines.values())
    for figure in ("significance", "limit", "interval"):
        assert getattr(design, figure) == pytest.approx(getattr(design.templates, figure), rel=0.1)


def test_transformation_d_gives_each_bin_the_same_share_of_signal_plus_background():
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(2, 1, 20_000), rng.normal(0, 1, 20_000)]
    table = {
        "x": values,
        "process": np.repeat(["signal", "b"], 20_000),
        "weight": np.repeat([0.002, 0.05], 20_000),
    }
    found = quickly(table, n_bins=4, priors={"b": 0}, mc_error=False)
    edges = np.r_[-np.inf, np.quantile(values, [0.25, 0.5, 0.75]), np.inf]
    signal, background = np.diff(norm.cdf(edges, [[2], [0]])) * [[40], [1000]]
    expected = np.sum(signal**2 / (signal + background)) ** -0.5
    assert found.baselines["transformation D"]["sigma"] == pytest.approx(expected, rel=0.02)


def test_one_discriminant_of_any_range(outputs):
    logit = np.log(outputs["signal"] / (1 - outputs["signal"])).to_numpy()
    found = quickly(logit, process=outputs["process"], weights=outputs["weight"], priors=PRIORS)
    assert np.array_equal(found.assign(logit), np.digitize(logit, found.edges))


def test_several_signals_have_a_figure_each(outputs):
    found = quickly(outputs, signal=["signal", "top"], n_bins=6)
    assert list(found.sigmas) == list(found.limits) == list(found.significances) == ["signal", "top"]
    assert found.sigmas == pytest.approx(found.templates.sigmas, rel=0.1)
    assert found.sigma < 0.7 * found.baselines["quantiles"]["sigma"] and found.edges is None


@pytest.mark.parametrize(
    ("factor", "priors", "cause"),
    [
        (1000, PRIORS, "finite simulation"),
        (1, {"continuum": 0, "top": 0}, "the number of events in the data"),
        (100, {"signal": 0.5}, "the normalisations"),
    ],
)
def test_what_limits_the_result(outputs, factor, priors, cause):
    table = outputs[["signal", "process"]].rename(columns={"signal": "output"})
    assert quickly(table, weights=outputs["weight"] * factor, priors=priors).limited_by == cause


def search(scale):
    rng = np.random.default_rng(0)
    return {
        "mass": np.r_[rng.exponential(3, 5000), rng.exponential(1, 40_000)],
        "process": np.repeat(["signal", "b"], [5000, 40_000]),
        "weight": np.repeat([scale * 8 / 5000, 400 / 40_000], [5000, 40_000]),
    }


def test_the_size_of_a_signal_cannot_spoil_the_limit():
    options = {"priors": {"b": 0.1}, "columns": ["mass"]}
    best = quickly(search(1), n_bins=12, objective="limit", **options)
    scaled = quickly(search(100), n_bins="auto", **options)
    assert 100 * scaled.templates.limit == pytest.approx(best.templates.limit, rel=0.04)
    assert "the limit" in scaled.n_bins_reason and "asymptotic" in repr(scaled)


def test_each_objective_wins_its_own_figure():
    error, limit = (
        quickly(search(100), n_bins=3, objective=objective, priors={"b": 0.1}).templates
        for objective in ("error", "limit")
    )
    assert error.sigma < limit.sigma and limit.limit < 0.9 * error.limit


def test_noise_in_a_small_signal_sample_is_not_taken_for_shape():
    ratios, counts = [], []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        table = {
            "x": np.r_[rng.normal(0.5, 1, 100), rng.normal(0, 1, 5000)],
            "process": np.repeat(["signal", "b"], [100, 5000]),
            "weight": np.repeat([0.2, 0.04], [100, 5000]),
        }
        found = quickly(table, n_bins=20)
        yields = np.diff(norm.cdf(np.r_[-np.inf, found.edges, np.inf], [[0.5], [0]])) * [[20], [200]]
        ratios.append(found.sigma / error(yields, yields * [[0.2], [0.04]], [np.inf, np.inf]))
        if seed > 3:
            counts.append(quickly(table, n_bins="auto").n_bins)
    assert np.mean(ratios) > 0.97 and max(counts) <= 6
    assert found.figures.scatter["sigma"] > 0.05 and "Scatter" in repr(found)


def test_threads_change_nothing(outputs):
    one, two = (quickly(outputs[:4000], n_bins=4, n_threads=count) for count in (1, 2))
    assert one.rule.to_dict() == two.rule.to_dict() and one.sigma == two.sigma


def test_the_report_has_every_picture(design):
    plots = design.plots()
    assert list(plots) == [
        "Expected yields",
        "The discriminant",
        "Overtraining check",
        "Signal over background",
        "Nuisances by impact",
        "The largest variations",
        "Figures against the number of bins",
    ]
    axes = {caption: draw(Figure().add_subplot()) for caption, draw in plots.items()}
    assert len(axes["The discriminant"].lines) == design.n_bins - 1
    assert len(axes["Nuisances by impact"].patches) == len(design.impacts()) == 3
    assert design.by_count[design.n_bins]["sigma"] == design.sigma < design.by_count[2]["sigma"]
    assert json.loads(json.dumps(design.to_dict()))["features"] == FEATURES


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signal": "Higgs"}, "'continuum', 'signal', 'top'"),
        ({"priors": {"ZZ": 0.1}}, "priors names 'ZZ'"),
        ({"n_bins": 2}, "3 free normalisations"),
        ({"min_weight": 400}, "At most 3 would fit"),
        ({"objective": "size"}, "objective must be one of"),
        ({"classifier": "forest"}, "classifier must be"),
        ({"event_id": np.zeros(12_000, int)}, "event_id takes too few values"),
        ({"event_id": np.arange(12_000) / 2}, "whole number"),
        ({"columns": ["signal", "top"]}, "one output for each process"),
    ],
)
def test_bad_input(outputs, options, message):
    with pytest.raises(sf.InputError, match=message):
        quickly(outputs, **options)


def test_a_process_needs_events_and_a_yield(outputs):
    is_top = outputs["process"] == "top"
    with pytest.raises(sf.InputError, match="'top' has a yield of -400"):
        quickly(outputs.assign(weight=outputs["weight"].mask(is_top, -outputs["weight"])))
    with pytest.raises(sf.InputError, match=r"'top' has 5 events.*Merge"):
        quickly(pd.concat([outputs[~is_top], outputs[is_top][:5]]))
