"""Systematics in each of their forms, and the score that is learnt for them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from design_helpers import error, quickly, sums

import suffice as sf
from suffice.design.score import _solve
from suffice.samples import collisions


def world(n_rows, seed):
    """A shift of the background along x looks like the signal, except at large y."""
    rng = np.random.default_rng(seed)
    signal = np.c_[rng.normal(0, 1, (n_rows, 2)), rng.exponential(1 / 2, n_rows)]
    background = np.c_[rng.normal((2, 0), (5**0.5, 3), (n_rows, 2)), rng.exponential(1 / 3, n_rows)]
    table = pd.DataFrame(np.vstack([signal, background]), columns=["x", "y", "z"])
    return table.assign(
        process=np.repeat(["signal", "b"], n_rows), weight=np.repeat([50, 1000], n_rows) / n_rows
    )


def moved(table, step):
    is_background = table["process"] == "b"
    return {"x": table["x"] + 0.4 * step * is_background}, {
        "z": table["z"] * np.exp(step / 3 * is_background)
    }


@pytest.fixture(scope="module")
def shifted():
    table = world(15_000, 0)
    pairs = zip(["offset", "rate"], moved(table, 1), moved(table, -1), strict=True)
    variations = {name: (sf.Shifted(up), sf.Shifted(down)) for name, up, down in pairs}
    options = {"signal": "signal", "n_bins": 10, "weights": "weight", "priors": {"b": 0}, "mc_error": False}
    return table, sf.design_categories(table, "process", variations=variations, **options)


def test_the_efficient_score_comes_near_the_unbinned_limit(shifted):
    """The limit is 15.6 events of 50, and bins of a classifier's output give about 20."""
    _, design = shifted
    new = world(60_000, 1)

    def yields(changes):
        return sums(design, design.assign(new.assign(**changes)), new["process"], new["weight"])

    shifts = [
        (yields(up) - yields(down)).sum(0) / 2 for up, down in zip(moved(new, 1), moved(new, -1), strict=True)
    ]
    truth = error(yields({}), np.zeros((2, 10)), [1e-6, np.inf], shifts, signal=1)
    assert "efficient score of the features" in design.method
    assert 50 * truth < 16.5 and design.sigma == pytest.approx(truth, rel=0.06)
    assert 50 * design.baselines["transformation D"]["sigma"] > 19


def test_shifted_templates_are_the_rule_on_the_shifted_events(shifted, tmp_path):
    table, design = shifted
    design.save(tmp_path / "rule.json")
    labels = sf.load_rule(tmp_path / "rule.json").assign(table.assign(**moved(table, -1)[1]))
    expected = sums(design, labels, table["process"], table["weight"])
    np.testing.assert_allclose(design.templates.variations["rate"][1], expected)


def test_six_digits_move_almost_no_event(shifted):
    table, design = shifted
    features = table[["x", "y", "z"]]
    for rounded in (features.map(lambda value: float(f"{value:.6g}")), features + 1e-6):
        assert np.mean(design.assign(rounded) != design.assign(features)) < 0.0005


def test_the_solution_is_that_of_the_formula():
    rng = np.random.default_rng(0)
    functions, signals, nuisances = rng.normal(size=(50, 8)), rng.normal(size=(2, 8)), rng.normal(size=(3, 8))
    square, widths = functions.T @ functions, np.array([1e4, 0.2, 1.0])
    expected = np.linalg.solve(square + nuisances.T * widths**2 @ nuisances, signals.T).T
    assert _solve(square, signals, nuisances, np.array([0, 25, 1.0])) == pytest.approx(expected, rel=1e-5)


@pytest.fixture(scope="module")
def masses(events):
    return events[["mass", "process", "weight"]][:5000]


def test_every_form_of_a_side_gives_the_rule_on_its_events(masses, events):
    mass, process, weight = (masses[name].to_numpy() for name in masses)
    is_top, factors = process == "top", 1 + 0.001 * (mass - 125)
    other = events[5000:10_000].query("process == 'top'")
    passes = (mass * 1.02 < 155) * weight
    table = masses.assign(
        heavy=np.where(is_top, mass + 1, np.nan), sf=factors, top_only=np.where(is_top, 1.1 * weight, np.nan)
    )
    variations = {
        "factors": (sf.ScaleFactors("sf"), sf.ScaleFactors(0.98)),
        "leaving": (sf.Shifted({"mass": mass * 1.02}, passes), "weight"),
        "top": (sf.Shifted({"mass": "heavy"}), "top_only"),
        "generator": (sf.OtherSample(other, "process", "weight"), None),
        "lower": (None, weight * factors),
    }
    design = quickly(table, variations=variations)

    def yields(values, weights, labels=process):
        return sums(design, np.digitize(values, design.edges), labels, weights)

    nominal = yields(mass, weight)
    generator = yields(mass, weight * ~is_top) + yields(other["mass"], other["weight"], other["process"])
    expected = {
        "factors": (yields(mass, weight * factors), 0.98 * nominal),
        "leaving": (yields(mass * 1.02, passes), nominal),
        "top": (yields(mass + is_top, weight), yields(mass, weight * (1 + 0.1 * is_top))),
        "generator": (generator, 2 * nominal - generator),
        "lower": (2 * nominal - yields(mass, weight * factors), yields(mass, weight * factors)),
    }
    assert design.features == ("mass",) and design.roles["heavy"] == "variation"
    for name, sides in expected.items():
        np.testing.assert_allclose(design.templates.variations[name], sides, atol=1e-9, err_msg=name)


def test_a_shift_of_zero_changes_no_template(masses):
    same = sf.OtherSample(masses.copy(), "process", "weight")
    design = quickly(masses, variations={"none": (sf.Shifted({"mass": masses["mass"] + 0}), same)})
    assert all(np.array_equal(side, design.templates.yields) for side in design.templates.variations["none"])
    assert design.sigma == pytest.approx(quickly(masses).sigma)


def test_bare_arrays_are_shifted_by_position(masses):
    mass = masses["mass"].to_numpy()
    options = {"process": masses["process"], "weights": masses["weight"]}
    design = quickly(mass, variations={"scale": (sf.Shifted({0: mass + 1}), None)}, **options)
    expected = sums(design, design.assign(mass + 1), *options.values())
    np.testing.assert_allclose(design.templates.variations["scale"][0], expected)


def test_scale_factors_given_as_weights_are_caught_for_each_process(masses):
    """The total is hardly changed, so only the signal's own yield shows the slip."""
    slip = masses["weight"].mask(masses["process"] == "signal", 0.3)
    assert slip.sum() < 2 * masses["weight"].sum()
    with pytest.raises(sf.InputError, match=r"down side of the variation 'b' .* 'signal' from .*not factors"):
        quickly(masses, variations={"b": ("weight", slip)})


def test_bad_sides_are_named(masses):
    mass, weight = masses["mass"], masses["weight"]
    for side, message in [
        (weight[:-1], r"up side of the variation 'a' must hold one number for each of the 5,000 rows"),
        (weight.mask(weight.index == 7), "nan in the up side of the variation 'a', at row 7, in the process"),
        (sf.Shifted({"mass": mass[:10]}), "mass in the up side of the variation 'a' must hold"),
        (sf.Shifted({"pt": mass + 1}), "'pt' is shifted, but it is none of the features 'mass'"),
        (sf.Shifted({"mass": "mass_up"}), "no column 'mass_up'"),
        (sf.OtherSample(masses, "process"), "needs its own"),
        (sf.OtherSample(masses, "ZZ", "weight"), "'ZZ' is none of the processes"),
        (sf.OtherSample(masses[["weight"]], "top", "weight"), "variation 'a' has no column 'mass'"),
        (sf.OtherSample(masses, "top", 10 * weight), "changes the yield of 'top'"),
    ]:
        with pytest.raises(sf.InputError, match=message):
            quickly(masses, variations={"a": (side, None)})
    with pytest.raises(sf.InputError, match="must be a pair"):
        quickly(masses, variations={"a": sf.Shifted({"mass": mass})})


def test_a_shift_that_a_selection_would_miss_is_refused(masses, tmp_path):
    pl.from_pandas(masses.assign(up=masses["mass"] + 1)).write_parquet(tmp_path / "all.parquet")
    table = sf.open_table(tmp_path / "all.parquet", where="mass > 110")
    with pytest.raises(sf.InputError, match="the selection or another feature is computed from it"):
        quickly(table, variations={"a": (sf.Shifted({"mass": "up"}), None)})


def test_many_weak_variations_do_not_keep_the_bins_from_measuring_floating_backgrounds():
    events = collisions()
    weights, momentum = events["weight"], events["momentum"] / events["momentum"].std()
    few = {"energy": tuple(sf.Shifted({"mass": factor * events["mass"]}) for factor in (1.03, 0.97))}
    ripples = {f"ripple {j}": 0.01 * np.sin(j * momentum / 2) for j in range(1, 9)}
    many = few | {name: (weights * (1 + size), weights * (1 - size)) for name, size in ripples.items()}
    plain, crowded = (
        sf.design_categories(events, "process", signal="signal", weights="weight", n_bins=6, variations=given)
        for given in (few, many)
    )
    assert crowded.templates.sigma < 1.15 * plain.templates.sigma
