"""Mixtures, ratios, classifiers and their closure check."""

import json
import warnings

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from suffice import ClassifierRatios, DensityRatios, InputError, Mixture, Rate, SufficeWarning

MEANS = {"s": 1.5, "b": 0.0, "c": -1.0}
SHAPES = {name: norm(mean).pdf for name, mean in MEANS.items()}
YIELDS = {"s": 10, "b": 200, "c": 50}
PAIR = {"s": 10, "b": 200}
X = np.linspace(-3, 4, 30)


def true_ratios(x):
    return np.column_stack([np.exp(mean * x - mean**2 / 2) for mean in MEANS.values()])


def labelled(seed, counts):
    labels = np.repeat(list(counts), list(counts.values()))
    return np.random.default_rng(seed).normal(
        np.repeat([MEANS[n] for n in counts], list(counts.values()))
    ), labels


@pytest.mark.parametrize("signal", [0, 10])
def test_yield_scores_are_those_of_the_rate(signal):
    yields = YIELDS | {"s": signal}
    rate = Rate(lambda x, **amounts: sum(amounts[name] * SHAPES[name](x) for name in amounts), yields)
    assert Mixture(SHAPES, yields=yields)(X).values == pytest.approx(rate(X).values, rel=1e-6)


def test_fraction_scores_leave_out_the_last_and_average_zero():
    table = Mixture(SHAPES, fractions={"c": 0.2, "s": 0.1, "b": 0.7}).quadrature((-9, 9))
    density = Rate(
        lambda x, c, s: c * SHAPES["c"](x) + s * SHAPES["s"](x) + (1 - c - s) * SHAPES["b"](x),
        {"c": 0.2, "s": 0.1},
    )
    assert table.names == ("c", "s")
    assert table.weights @ table.values == pytest.approx([0, 0], abs=1e-9)
    assert table.values == pytest.approx(density.quadrature((-9, 9)).values, abs=1e-7)


def test_ratios_and_probabilities_give_the_mixtures_scores():
    exact = Mixture(SHAPES, yields=YIELDS)(X)
    priors = {"c": 5, "b": 1, "s": 3}
    joint = true_ratios(X) * [3, 1, 5]
    frame = pl.DataFrame(dict(zip(MEANS, (joint / joint.sum(1, keepdims=True)).T, strict=True)))
    from_ratios = DensityRatios(true_ratios, yields=YIELDS)(X)
    from_frame = ClassifierRatios(None, training_priors=priors, yields=YIELDS)(frame.select("c", "s", "b"))
    assert from_ratios.values == pytest.approx(exact.values)
    assert from_frame.values == pytest.approx(exact.values)
    assert [t.estimated_by for t in (exact, from_ratios, from_frame)] == [
        None,
        "density ratios",
        "a classifier",
    ]


def test_one_column_belongs_to_the_first_of_two_components():
    exact = Mixture({name: SHAPES[name] for name in PAIR}, yields=PAIR)(X).values
    ratio = true_ratios(X)[:, 0]
    classifier = ClassifierRatios(None, training_priors={"b": 1, "s": 1}, yields=PAIR)
    assert DensityRatios(None, yields=PAIR)(ratio).values == pytest.approx(exact)
    assert classifier(pl.Series("output", ratio / (1 + ratio))).values == pytest.approx(exact)
    assert classifier([1.0, 0.0]).values == pytest.approx(np.diag([1 / 10, 1 / 200]))


def test_a_trained_classifier_closes_only_with_its_true_priors():
    counts = {"s": 9000, "b": 3000, "c": 6000}
    x, labels = labelled(0, counts)
    model = LogisticRegression().fit(x[:, None], labels)
    x, labels = labelled(1, dict.fromkeys(MEANS, 2000))
    closure = ClassifierRatios(model, training_priors=counts, yields=YIELDS).closure(x[:, None], labels)
    assert closure.passes and "pass" in repr(closure)
    wrong = ClassifierRatios(model, training_priors=dict.fromkeys(MEANS, 1), yields=YIELDS)
    with pytest.warns(SufficeWarning, match="miscalibrated"):
        closure = wrong.closure(x[:, None], labels)
    assert json.loads(json.dumps(closure.to_dict()))["passes"] is False


def failures(ratios, counts, signed, repeats, **options):
    provider, count = DensityRatios(ratios, yields=YIELDS), 0
    for seed in range(repeats):
        x, labels = labelled(seed, counts)
        weights = np.random.default_rng([seed, 1]).normal(1, 1, len(x)) if signed else None
        with warnings.catch_warnings(action="ignore", category=SufficeWarning):
            count += not provider.closure(x, labels, weights, **options).passes
    return count


@pytest.mark.parametrize("signed", [False, True])
def test_true_ratios_rarely_fail(signed):
    assert failures(true_ratios, {"s": 200, "b": 1500, "c": 400}, signed, 100, tolerance=0) <= 2


@pytest.mark.parametrize("power", [0.7, 1.4])
def test_timid_and_overconfident_ratios_fail(power):
    assert failures(lambda x: true_ratios(x) ** power, dict.fromkeys(MEANS, 2000), False, 5) == 5


def test_an_error_within_the_tolerance_passes_however_many_rows_show_it():
    def slightly_off(x):
        return true_ratios(x) * [1.045, 1, 1]

    counts = dict.fromkeys(MEANS, 150_000)
    assert [failures(slightly_off, counts, False, 1, tolerance=t) for t in (0, 0.05)] == [1, 0]


RATIOS = DensityRatios(None, yields=PAIR)
CLASSIFIER = ClassifierRatios(None, training_priors=PAIR, yields=PAIR)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Mixture(SHAPES), "either yields"),
        (lambda: Mixture(SHAPES, yields=PAIR), "components names 'c'"),
        (lambda: Mixture(SHAPES, yields=YIELDS | {"d": 1}), "lacks 'd'"),
        (lambda: Mixture(SHAPES, yields=YIELDS | {"s": -1}), "'s' in yields"),
        (lambda: Mixture(SHAPES, fractions=YIELDS), "sum to 260"),
        (lambda: Mixture(SHAPES | {"b": norm.logpdf}, yields=YIELDS)(X), "'b' is -5.4.* at row 0"),
        (lambda: Mixture(SHAPES, yields=YIELDS)([0, 99]), "Row 1 has no score"),
        (lambda: RATIOS(np.ones((4, 3))), r"\(4, 3\), not \(4, 2\)"),
        (lambda: RATIOS([1, -2]), "Row 1 of the ratios"),
        (lambda: CLASSIFIER([0.5, 3]), "row 1 sum to 3"),
        (
            lambda: ClassifierRatios(None, training_priors={"s": 0, "b": 1}, yields=PAIR),
            "'s' in training_priors",
        ),
        (lambda: ClassifierRatios(LogisticRegression(), training_priors=PAIR, yields=PAIR), "Fit it first"),
        (lambda: RATIOS.closure([1, 1], ["s", "x"]), "'x' at row 1"),
        (lambda: RATIOS.closure([1, np.nan], ["s", "b"]), "row 1"),
        (lambda: RATIOS.closure(np.ones(60), ["s"] * 57 + ["b"] * 3), "'b' has 3 effective rows"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
