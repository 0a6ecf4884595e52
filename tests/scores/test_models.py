"""Numerical scores against derivatives worked out by hand."""

import numpy as np
import pandas as pd
import pytest

from suffice import InputError, LogDensity, Rate, ScoreFunction, SufficeWarning

pytestmark = pytest.mark.filterwarnings("error::suffice.SufficeWarning")

Z = np.random.default_rng(0).normal(size=500)
U = np.random.default_rng(1).random(500)


def gaussian(x, mean, width):
    return -0.5 * ((x - mean) / width) ** 2 - np.log(width * np.sqrt(2 * np.pi))


def error(found, exact):
    return np.abs(np.ravel(found) - exact).max() / np.sqrt(np.mean(exact**2))


@pytest.mark.parametrize("width", [1e-30, 1e-9, 1e-3, 1, 1e6, 1e30])
@pytest.mark.parametrize("offset", [0, 1e-14, 1, -1e7])
def test_any_scale_and_offset(width, offset):
    mean = offset * width
    x = mean + width * Z
    z = (x - mean) / width
    scores = LogDensity(gaussian, {"mean": mean, "width": width})(x)
    assert (scores.names, scores.estimated_by) == (("mean", "width"), None)
    assert error(scores.values[:, 0], z / width) < 1e-8
    assert error(scores.values[:, 1], (z**2 - 1) / width) < 1e-8


def refusing(x, a):
    if a < 0:
        raise ValueError("negative")
    return 1 + a * x


def peak(x, mass, height=1e-4, width=1e-3):
    return 1 + height * np.exp(-0.5 * ((x - mass) / width) ** 2)


NEAR_PEAK = 125 + 1e-3 * np.r_[Z, 1e3 * Z]
HEADS = (U < 0.5).astype(float)
HARD = {
    "refuses one side": (Rate(refusing, {"a": 0}), U, U),
    "undefined on one side": (Rate(lambda x, a: 1 + np.sqrt(-a) ** 2 * x, {"a": 0}), U, -U),
    "clipped at a bound": (Rate(lambda x, a: 1 + max(a, 0) * x, {"a": 0}, bounds={"a": (0, None)}), U, U),
    "narrow bounds": (Rate(refusing, {"a": 0}, bounds={"a": (0, 1e-4)}), U, U),
    "next to a pole": (
        Rate(lambda x, p: np.where(x, p, 1 - p), {"p": 1 - 2.0**-30}),
        HEADS,
        np.where(HEADS, 1 / (1 - 2.0**-30), -(2.0**30)),
    ),
    "faint narrow peak": (
        Rate(peak, {"mass": 125}),
        NEAR_PEAK,
        (1 - 1 / peak(NEAR_PEAK, 125)) * (NEAR_PEAK - 125) / 1e-6,
    ),
    "kinks": (LogDensity(lambda x, m: -np.abs(x - m), {"m": 0}), Z, np.sign(Z)),
    "hinges": (LogDensity(lambda x, m: np.maximum(m - x, 0), {"m": 0}), Z, 1.0 * (Z < 0)),
    "fast oscillation": (
        Rate(lambda x, w: 2 + np.sin(w * x), {"w": 1e4}),
        U,
        U * np.cos(1e4 * U) / (2 + np.sin(1e4 * U)),
    ),
    "large constant": (LogDensity(lambda x, m: 1e4 + m * x, {"m": 0}), Z, Z),
    "vector of parameters": (LogDensity(lambda x, theta: gaussian(x, theta[0], 1), [0.0]), Z, Z),
}


@pytest.mark.parametrize("case", HARD)
def test_hard_models(case):
    provider, x, exact = HARD[case]
    assert error(provider(x).values, exact) < 1e-6


def test_each_row_is_accurate_when_scores_span_many_orders():
    x = np.logspace(-2, 12, 50)
    assert Rate(lambda x, a: 1 + a * x, {"a": 0})(x).values[:, 0] == pytest.approx(x, rel=1e-7)


def test_a_row_scores_the_same_alone():
    provider = Rate(peak, {"mass": 125})
    together = provider(NEAR_PEAK).values[:, 0]
    alone = [provider(NEAR_PEAK[[row]]).values[0, 0] for row in range(0, 1000, 50)]
    assert alone == pytest.approx(together[::50], abs=1e-7)


@pytest.mark.parametrize("returned", [np.float32, np.float64])
def test_a_model_in_single_precision(returned):
    def model(x, mean):
        return gaussian(x.astype(np.float32), np.float32(mean), np.float32(1)).astype(returned)

    assert error(LogDensity(model, {"mean": 0.3})(Z).values, Z - 0.3) < 2e-3


@pytest.mark.parametrize("rate", [lambda x, a: 1 + x, lambda x, a: 1 + x + np.sin(a) ** 2 * x])
def test_no_first_order_effect_gives_exact_zeros(rate):
    assert not Rate(rate, {"a": 0})(U).values.any()


@pytest.mark.parametrize(
    "rate",
    [
        lambda x, a: 1 + np.sqrt(a) * x,
        lambda x, a: 1 + max(a, 0) * x,
        lambda x, a: np.round(1 + a * x, 2),
        lambda x, a: 1 + a * x + 1e-3 * np.sin(1e18 * (a + 1e-3) * x),
    ],
)
def test_a_rough_model_gives_a_warning(rate):
    with pytest.warns(SufficeWarning, match="'a' are unreliable") as caught:
        Rate(rate, {"a": 0})(U)
    assert caught[0].filename == __file__


def test_frames_and_weights_pass_through():
    frame = pd.DataFrame({"x": np.r_[Z[:3], np.nan]})
    scores = LogDensity(lambda t, m: gaussian(t["x"], m, 1), {"m": 0})(frame, [1, 2, 3, 0])
    assert scores.values[:, 0] == pytest.approx([*Z[:3], 0])
    assert scores.weights.tolist() == [1, 2, 3, 0]


def test_a_score_function_names_its_columns():
    assert ScoreFunction(lambda x: x)(Z).names == ("score_0",)
    assert ScoreFunction(lambda x: x, "mean", estimated_by="a network")(Z).estimated_by == "a network"
    picked = ScoreFunction(lambda x: {"a": x, "b": 2 * x, "c": x}, ["b", "a"])([1.0])
    assert (picked.names, picked.values.tolist()) == (("b", "a"), [[2, 1]])


def information(table):
    return table.values.T * table.weights @ table.values


def test_quadrature_gives_the_known_information():
    table = LogDensity(gaussian, {"mean": 1, "width": 2}).quadrature((-99, 101))
    assert information(table) == pytest.approx(np.diag([0.25, 0.5]), abs=1e-8)
    rate = Rate(lambda x, mean: 50 * np.exp(gaussian(x, mean, 1)), {"mean": 0})
    assert information(rate.quadrature((-60, 60))) == pytest.approx(np.array([[50]]))


def test_quadrature_passes_the_grid_in_the_form_of_the_box():
    named = LogDensity(lambda t, m: gaussian(t["x"], m, 1) + gaussian(t["y"], m, 2), {"m": 0})
    assert information(named.quadrature({"x": (-7, 7), "y": (-14, 14)}, n_points=64)) == pytest.approx(1.25)
    table = ScoreFunction(lambda x: x).quadrature(
        [(-6, 6)] * 3, density=lambda x: np.exp(gaussian(x, 0, 1).sum(1))
    )
    assert information(table) == pytest.approx(np.eye(3), abs=1e-5)


def test_quadrature_warns_of_a_poor_box():
    model = LogDensity(gaussian, {"mean": 0, "width": 1})
    with pytest.warns(SufficeWarning, match="integrates to 0.6827") as caught:
        model.quadrature((-1, 1))
    assert caught[0].filename == __file__
    with pytest.warns(SufficeWarning, match="half as fine"):
        model.quadrature((-50, 50), n_points=32)


STANDARD = LogDensity(gaussian, {"mean": 0, "width": 1})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LogDensity(Z, {"a": 0}), "must be a function"),
        (lambda: LogDensity(gaussian, 1.0), "at must be a dictionary"),
        (lambda: LogDensity(gaussian, {"mean": np.nan}), "'mean' in at"),
        (lambda: Rate(refusing, {"a": 0}, bounds={"b": (0, 1)}), "bounds names 'b'"),
        (lambda: Rate(refusing, {"a": 2}, bounds={"a": (0, 1)}), "outside its bounds"),
        (lambda: Rate(refusing, {"a": 1})([0.0, -1.0]), "Row 1 has no score for 'a'"),
        (lambda: LogDensity(lambda x, a: (a * x).sum(), {"a": 1})(Z), "each of the 500 rows"),
        (lambda: STANDARD(1.0), "single observation in a list"),
        (lambda: STANDARD(Z, U[:3]), "weights must hold"),
        (lambda: STANDARD.assign("rule.json", Z), "fitted rule"),
        (lambda: ScoreFunction(lambda x: [x, x])(Z), r"shape \(2, 500\)"),
        (lambda: ScoreFunction(lambda x: x, "m")([0, np.inf]), "'m' of the scores, at row 1"),
        (lambda: ScoreFunction(lambda x: x).quadrature((0, 1)), "density="),
        (lambda: STANDARD.quadrature((1, 0)), "low below high"),
        (lambda: STANDARD.quadrature((0, np.inf)), "must be finite"),
        (lambda: STANDARD.quadrature((100, 101)), "zero all over"),
        (lambda: STANDARD.quadrature([(0, 1)] * 5), "1 to 4"),
        (lambda: STANDARD.quadrature([(0, 1)] * 3, n_points=200), "limit is 4,194,304"),
        (lambda: Rate(refusing, {"a": 1}).quadrature((-2, 0)), "cannot be negative"),
        (lambda: LogDensity(lambda x, a: np.log(a * x), {"a": 2}).quadrature((-1, 1)), "not finite at"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
