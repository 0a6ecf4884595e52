import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import suffice as sf
from suffice.samples import collisions

EVENTS, NEW = pd.DataFrame(collisions(12_000)), pd.DataFrame(collisions(60_000, seed=1))
FEATURES, PROCESSES = ["mass", "momentum", "jets"], ["signal", "continuum", "top"]
PRIORS = {"continuum": 0.1, "top": 0.2}


def error(yields, variances, priors, shifts=()):
    """σ(μ) of the first row of yields, from the definition."""
    slopes = np.vstack([yields, *shifts])
    prior = np.diag([*(width**-2.0 for width in priors), *[1.0] * len(shifts)])
    return np.sqrt(np.linalg.inv(slopes / (yields.sum(0) + variances.sum(0)) @ slopes.T + prior)[0, 0])


def sums(events, labels, power=1):
    return np.array(
        [np.bincount(labels, events["weight"] ** power * (events["process"] == name)) for name in PROCESSES]
    )


@pytest.fixture(scope="module")
def design():
    table = EVENTS.assign(
        event_id=np.arange(12_000) * 7, is_signal=EVENTS["process"] == "signal", scaled=2 * EVENTS["weight"]
    )
    variations = {"scale": ("weight_up", "weight_down")}
    return sf.design_categories(
        table, "process", signal="signal", n_bins=6, weights="weight", priors=PRIORS, variations=variations
    )


@pytest.fixture(scope="module")
def outputs(design):
    return pd.DataFrame(design.outputs(EVENTS))


def on_outputs(outputs, **options):
    options = {"signal": "signal", "n_bins": 5, "weights": EVENTS["weight"], "classifier": None, **options}
    return sf.design_categories(outputs, EVENTS["process"], **options)


def test_labels_weights_and_identifiers_are_no_features(design):
    assert design.features == tuple(FEATURES)
    assert {name: design.left_out[name] for name in ("event_id", "is_signal", "scaled")} == {
        "event_id": "an identifier",
        "is_signal": "the process",
        "scaled": "a copy of the weights",
    }


def test_templates_are_what_the_rule_gives_and_meet_the_floors(design):
    labels, own = design.assign(EVENTS), design.templates
    yields, variances = sums(EVENTS, labels), sums(EVENTS, labels, 2)
    np.testing.assert_allclose(own.yields[[own.processes.index(name) for name in PROCESSES]], yields)
    assert (yields[1:].sum(0) ** 2 / variances[1:].sum(0)).min() >= 10 and yields[1:].sum(0).min() > 0


def test_the_quoted_error_holds_on_new_events_and_beats_quantiles(design):
    labels = design.assign(NEW)
    shift = np.bincount(labels, NEW["weight_up"] - NEW["weight_down"]) / 2
    truth = error(sums(NEW, labels), 5 * sums(NEW, labels, 2), [np.inf, 0.1, 0.2], [shift])
    assert design.sigma == pytest.approx(truth, rel=0.06)
    assert design.sigma < design.baselines["quantiles"]["sigma"] and "held-out" in repr(design)


def test_significance_matches_pyhf(design):
    import pyhf

    workspace = pyhf.Workspace(design.to_pyhf())
    model = workspace.model()
    q0 = pyhf.infer.test_statistics.q0(
        0.0,
        workspace.data(model),
        model,
        model.config.suggested_init(),
        model.config.suggested_bounds(),
        model.config.suggested_fixed(),
    )
    assert design.significance == pytest.approx(float(q0) ** 0.5, rel=0.1)


def test_missing_features_are_handled_and_the_design_is_saved(tmp_path):
    features = EVENTS[FEATURES].assign(mass=EVENTS["mass"].mask(np.arange(12_000) % 9 == 0))
    found = sf.design_categories(
        features, EVENTS["process"], signal="signal", n_bins=4, weights=EVENTS["weight"]
    )
    found.save(tmp_path / "design.json")
    assert np.array_equal(sf.load_rule(tmp_path / "design.json").assign(features), found.assign(features))
    assert found.templates.yields.sum() == pytest.approx(EVENTS["weight"].sum())
    with pytest.raises(ValueError, match="nan in column 'mass'"):
        sf.design_categories(
            features, EVENTS["process"], signal="signal", n_bins=4, classifier=LogisticRegression()
        )


@pytest.mark.parametrize(
    "classifier", [make_pipeline(StandardScaler(), LogisticRegression()), KNeighborsClassifier(30)]
)
def test_another_classifier_is_saved_as_a_rule_on_its_outputs(classifier, tmp_path):
    found = sf.design_categories(
        EVENTS[FEATURES], EVENTS["process"], signal="signal", n_bins=4, priors=PRIORS, classifier=classifier
    )
    with pytest.warns(sf.SufficeWarning, match="without pickle"):
        found.save(tmp_path / "design.json")
    assert np.array_equal(
        sf.load_rule(tmp_path / "design.json").assign(found.outputs(EVENTS)), found.assign(EVENTS)
    )


def test_one_discriminant_of_any_range(outputs):
    logit = np.log(outputs["signal"] / (1 - outputs["signal"]))
    found = on_outputs(logit, priors=PRIORS)
    assert np.array_equal(found.assign(logit), np.digitize(logit, found.edges))


def test_several_signals_and_an_automatic_count(outputs):
    found = on_outputs(outputs, signal=["signal", "top"], n_bins="auto")
    assert (
        list(found.sigmas) == ["signal", "top"]
        and found.n_bins >= 3
        and str(found.n_bins) in found.n_bins_reason
    )


def test_what_limits_the_result(outputs):
    assert (
        on_outputs(outputs, weights=EVENTS["weight"] * 1000, priors=PRIORS).limited_by == "finite simulation"
    )
    assert (
        on_outputs(outputs, priors={"continuum": 0, "top": 0}).limited_by
        == "the number of events in the data"
    )
    assert (
        on_outputs(outputs, weights=EVENTS["weight"] * 100, priors={"signal": 0.5}).limited_by
        == "the normalisations"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signal": "Higgs"}, "'continuum', 'signal', 'top'"),
        ({"priors": {"ZZ": 0.1}}, "priors names 'ZZ'"),
        ({"n_bins": 2}, "3 free normalisations"),
        ({"min_weight": 400}, "At most 3 would fit"),
        (
            {"weights": EVENTS["weight"] * np.where(EVENTS["process"] == "top", -1, 1)},
            "'top' has a yield of -400",
        ),
        ({"weights": (EVENTS["process"] != "top") | (np.arange(12_000) < 20)}, "'top' has .* events.*Merge"),
        ({"variations": {"a": EVENTS["weight"]}}, "pair of weights"),
        ({"classifier": "forest"}, "classifier must be"),
    ],
)
def test_bad_input(outputs, options, message):
    with pytest.raises(sf.InputError, match=message):
        on_outputs(outputs, **options)


def test_missing_labels_and_foreign_outputs(outputs):
    with pytest.raises(ValueError, match="missing at row 5"):
        sf.design_categories(
            outputs, EVENTS["process"].mask(np.arange(12_000) == 5), signal="signal", n_bins=3
        )
    with pytest.raises(ValueError, match="one output for each process"):
        on_outputs(EVENTS[["mass", "momentum"]])


def test_noise_in_a_small_signal_sample_is_not_taken_for_shape():
    from scipy.stats import norm

    ratios, counts = [], []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        values, process = (
            np.r_[rng.normal(0.5, 1, 100), rng.normal(0, 1, 5000)],
            np.repeat(["s", "b"], [100, 5000]),
        )
        options = {"signal": "s", "weights": np.repeat([0.2, 0.04], [100, 5000]), "classifier": None}
        found = sf.design_categories(values, process, n_bins=20, **options)
        yields = np.diff(norm.cdf(np.r_[-np.inf, found.edges, np.inf], [[0.5], [0]])) * [[20], [200]]
        ratios.append(found.sigma / error(yields, yields * [[0.2], [0.04]], [np.inf, np.inf]))
        counts.append(sf.design_categories(values, process, n_bins="auto", **options).n_bins)
    assert np.median(ratios) > 0.85 and np.median(counts) <= 12


def test_columns_that_follow_from_the_sample_are_no_features():
    table = EVENTS[:4000][[*FEATURES, "process", "weight"]]
    sections = table["process"].map({"signal": 0.013, "continuum": 1.26, "top": 0.5})
    table = table.assign(
        sigma_pb=sections, mcWeight=table["weight"] * np.linspace(0.9, 1.1, 4000), empty=np.nan
    )
    found = sf.design_categories(table, "process", signal="SIGNAL", n_bins=4, weights="weight")
    assert found.features == (*FEATURES, "empty")
    with pytest.raises(ValueError, match="weights='mcWeight'"):
        sf.design_categories(table.drop(columns="weight"), "process", signal="signal", n_bins=4)
    with pytest.raises(ValueError, match="not factors"):
        sf.design_categories(
            table,
            "process",
            signal="signal",
            n_bins=4,
            weights="weight",
            variations={"a": np.ones((2, 4000))},
        )
