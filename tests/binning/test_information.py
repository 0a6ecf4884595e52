import json

import numpy as np
import pandas as pd
import pytest
import reference
from criteria_cases import CRITERIA
from hypothesis import given
from hypothesis import strategies as st

import suffice as sf

seeds = st.integers(0, 10**6)


def labelled(seed, kind="heavy", n_rows=60, n_columns=2, n_bins=5):
    scores, weights = reference.table(kind, n_rows, n_columns, seed)
    return scores, np.random.default_rng(seed).permutation(n_rows) % n_bins, weights


@pytest.mark.parametrize("n_rows", [7, 64, 65, 40_000])
@pytest.mark.parametrize("n_columns", [1, 3, 9])
def test_matrices_equal_their_definitions(n_rows, n_columns):
    scores, labels, weights = labelled(0, "heavy", n_rows, n_columns)
    np.testing.assert_allclose(sf.fisher_information(scores, weights), reference.full(scores, weights), 1e-10)
    found = sf.binned_fisher_information(scores, labels, weights, n_bins=7)
    np.testing.assert_allclose(found, reference.binned(scores, labels, weights), 1e-9)


@pytest.mark.parametrize("name", CRITERIA)
@given(seed=seeds, signed=st.booleans())
def test_objective_and_best_move_equal_the_reference(name, seed, signed):
    (criterion, arguments), (scores, labels, weights) = CRITERIA[name], labelled(seed, "normal", 30, 2, 4)
    if signed:
        weights[:3] = -0.2
    report = sf.information_report(scores, labels, weights, criterion=criterion)
    assert report.objective == pytest.approx(
        reference.objective(scores, labels, weights, **arguments), abs=1e-8
    )
    move = sf.exchange_stability_report(scores, labels, weights=weights, criterion=criterion)
    assert move.best_gain == pytest.approx(
        reference.best_gain(scores, labels, weights, **arguments), abs=1e-7
    )


@pytest.mark.parametrize("name", CRITERIA)
@given(seed=seeds)
def test_weights_equal_repeated_rows_and_order_changes_nothing(name, seed):
    scores, labels, weights = labelled(seed, "repeats")
    rows = np.random.default_rng(seed).permutation(np.repeat(np.arange(60), weights.astype(int)))
    weighted = sf.information_report(scores, labels, weights, criterion=CRITERIA[name][0])
    repeated = sf.information_report(scores[rows], labels[rows], criterion=CRITERIA[name][0])
    assert repeated.efficiency == pytest.approx(weighted.efficiency, abs=1e-10)


@pytest.mark.parametrize("name", ["determinant", "profiled", "trace"])
@given(seed=seeds, power=st.integers(-30, 30))
def test_units_change_nothing(name, seed, power):
    scores, labels, weights = labelled(seed)
    plain = sf.information_report(scores, labels, weights, criterion=CRITERIA[name][0])
    scaled = sf.information_report(
        scores * [1, 10.0**power], labels, weights * 10.0**-power, criterion=CRITERIA[name][0]
    )
    assert scaled.rank == 2
    assert scaled.efficiency == pytest.approx(plain.efficiency, abs=1e-10)


def test_report_gives_errors_spectrum_and_bins():
    scores, weights = reference.table("shares", 500, 3)
    labels = scores.argmax(axis=1) + 3 * (scores.max(axis=1) > 0.7)
    report = sf.information_report(pd.DataFrame(scores, columns=list("abc")), labels, weights)
    whole, kept = reference.full(scores, weights), reference.binned(scores, labels, weights)
    np.testing.assert_allclose(report.errors_before, np.sqrt(np.diag(np.linalg.inv(whole))))
    np.testing.assert_allclose(report.errors_after, np.sqrt(np.diag(np.linalg.inv(kept))))
    np.testing.assert_allclose(report.spectrum, np.sort(np.linalg.eigvals(np.linalg.solve(whole, kept)).real))
    np.testing.assert_allclose(report.bin_effective_rows, reference.effective_rows(labels, weights))
    np.testing.assert_allclose(report.bin_means[2], np.average(scores[labels == 2], 0, weights[labels == 2]))
    assert report.parameters == ("a", "b", "c") and not report.warnings
    assert json.loads(json.dumps(report.to_dict()))["bin_rows"] == np.bincount(labels).tolist()
    assert (
        repr(report).startswith(f"6 bins keep {report.efficiency:.2%}") and "<table>" in report._repr_html_()
    )


def test_raw_measurements_are_called_out():
    heights = np.random.default_rng(0).normal(170, 10, 400)
    with pytest.warns(sf.SufficeWarning, match="single bin already keeps 99.7%"):
        report = sf.information_report(heights, heights > 170)
    assert report.single_bin_efficiency == pytest.approx(heights.mean() ** 2 / np.mean(heights**2))


def test_singular_labels_keep_nothing_and_are_not_stable():
    scores = reference.table("normal", 100, 3)[0]
    labels = scores[:, 0] > 0
    report = sf.information_report(scores, labels)
    assert report.efficiency == 0 and np.isinf(report.errors_after).all()
    assert not sf.exchange_stability_report(scores, labels).stable


def test_a_bin_without_positive_weight_keeps_nothing():
    scores, labels, weights = labelled(1, "shares", 300)
    weights[labels == 4] *= -0.01
    with pytest.warns(sf.SufficeWarning, match="bin '4' is not positive"):
        report = sf.information_report(scores, labels, weights)
    assert report.objective == pytest.approx(reference.objective(scores, labels, weights))


def test_unused_labels_do_not_unsettle_stable_ones():
    scores = reference.table("normal", 300, 2)[0]
    labels = sf.optimize_partition(scores, n_bins=4).labels
    assert sf.exchange_stability_report(scores, 2 * labels + 1).stable


@pytest.mark.parametrize("name", ["determinant", "profiled", "trace"])
@pytest.mark.parametrize("signed", [False, True])
def test_the_interval_covers_as_often_as_it_says(name, signed):
    rng, criterion = np.random.default_rng(5), CRITERIA[name][0]

    def draw(n_rows):
        scores = rng.normal(size=(n_rows, 2)) @ [[1, 0.5], [0, 1]]
        weights = rng.uniform(0.5, 1.5, n_rows) * np.where(rng.random(n_rows) < 0.1 * signed, -1, 1)
        return scores, np.digitize(scores[:, 0], [-0.6, 0.6]) + 3 * (scores[:, 1] > 0), weights

    truth = sf.information_report(*draw(2_000_000), criterion=criterion).efficiency
    covered = 0
    for _ in range(500):
        scores, labels, weights = draw(1000)
        low, high = sf.retention_uncertainty(
            scores, labels, weights=weights, criterion=criterion
        ).confidence_interval
        covered += low <= truth <= high
    assert 0.92 <= covered / 500 <= 0.98


@pytest.mark.parametrize("prior", [None, np.diag([0.0, 0.0, 40.0, 0.0])])
def test_efficient_scores_are_residuals_of_the_regression(prior):
    rng = np.random.default_rng(0)
    scores, weights = rng.normal(size=(300, 4)) @ rng.normal(size=(4, 4)) * [1, 1e5, 1, 1], rng.random(300)
    full = (scores.T * weights) @ scores + (0 if prior is None else prior)
    expected = scores[:, [3, 0]] - scores[:, 1:3] @ np.linalg.solve(full[1:3, 1:3], full[1:3, [3, 0]])
    found = sf.efficient_scores(scores, interest=[3, 0], weights=weights, prior=prior)
    np.testing.assert_allclose(found.values, expected, atol=1e-9)
    assert found.names == ("score_3", "score_0") and np.array_equal(found.weights, weights)


def test_the_level_of_an_interval():
    scores = np.random.default_rng(0).normal(size=5000)
    found = sf.retention_uncertainty(scores, scores > 0, confidence=0.6827)
    assert np.ptp(found.confidence_interval) == pytest.approx(2 * found.standard_error, rel=1e-3)
    assert "68.27% interval" in repr(found)
    with pytest.raises(sf.InputError, match="confidence must be a share"):
        sf.retention_uncertainty(scores, scores > 0, confidence=95)
