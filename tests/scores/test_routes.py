"""One model with a known likelihood, reached by every route: a Gaussian signal on a wider background."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

import suffice

FRACTION, BOX, N_BINS = 0.2, (-16, 16), 4
FRACTIONS = {"signal": FRACTION, "background": 1 - FRACTION}
SIGNAL, BACKGROUND = norm(1, 0.7), norm(0, 2)
MIXTURE = suffice.Mixture({"signal": SIGNAL.pdf, "background": BACKGROUND.pdf}, fractions=FRACTIONS)


def density(x, signal=FRACTION):
    return signal * SIGNAL.pdf(x) + (1 - signal) * BACKGROUND.pdf(x)


def draw(rng, n, fraction=FRACTION):
    is_signal = rng.random(n) < fraction
    return np.where(is_signal, rng.normal(1, 0.7, n), rng.normal(0, 2, n)), is_signal


def routes(x):
    """Each route's provider, and the observations in the form that it reads."""
    train, is_signal = draw(np.random.default_rng(1), 40_000, 0.6)
    model = LogisticRegression(C=1e4).fit(np.c_[train, train**2], np.where(is_signal, "signal", "background"))
    priors = {"signal": 0.6, "background": 0.4}
    weights = {f"w{f}": density(x, f) / density(x) for f in (FRACTION, 0.15, 0.4)}
    varied = suffice.VariedWeights("w0.2", {"signal": {0.15: "w0.15", 0.4: "w0.4"}}, at={"signal": FRACTION})
    return {
        "function": (
            suffice.ScoreFunction(lambda x: (SIGNAL.pdf(x) - BACKGROUND.pdf(x)) / density(x), "signal"),
            x,
        ),
        "log density": (
            suffice.LogDensity(lambda x, signal: np.log(density(x, signal)), {"signal": FRACTION}),
            x,
        ),
        "rate": (suffice.Rate(lambda x, signal: 300 * density(x, signal), {"signal": FRACTION}), x),
        "mixture": (MIXTURE, x),
        "weights": (varied, weights),
        "ratios": (
            suffice.DensityRatios(lambda x: SIGNAL.pdf(x) / BACKGROUND.pdf(x), fractions=FRACTIONS),
            x,
        ),
        "classifier": (
            suffice.ClassifierRatios(model, training_priors=priors, fractions=FRACTIONS),
            np.c_[x, x**2],
        ),
    }


@pytest.fixture(scope="module")
def fit():
    return suffice.fit_quantizer(MIXTURE.quadrature(BOX), n_bins=N_BINS)


@pytest.fixture(scope="module")
def truth(fit):
    """Each component's probability in each bin, from distribution functions and not from scores."""
    edges = np.linspace(*BOX, 100_001)
    labels = MIXTURE.assign(fit.quantizer, (edges[1:] + edges[:-1]) / 2)
    return [np.bincount(labels, np.diff(shape.cdf(edges))) for shape in (SIGNAL, BACKGROUND)]


def binned_information(signal, background):
    return np.sum((signal - background) ** 2 / (FRACTION * signal + (1 - FRACTION) * background))


def test_quadrature_gives_the_true_efficiency(fit, truth):
    x = np.linspace(*BOX, 10_001)
    full = np.trapezoid((SIGNAL.pdf(x) - BACKGROUND.pdf(x)) ** 2 / density(x), x)
    assert fit.efficiency == pytest.approx(binned_information(*truth) / full, abs=1e-4)


def test_every_route_gives_the_same_efficiency_within_its_error(fit):
    x, _ = draw(np.random.default_rng(0), 20_000)
    labels = MIXTURE.assign(fit.quantizer, x)
    for name, (provider, observations) in routes(x).items():
        scores = provider(observations)
        own_labels = suffice.fit_quantizer(scores, n_bins=N_BINS).quantizer.assign(scores)
        for bins in (labels, own_labels):
            low, high = suffice.retention_uncertainty(scores, bins).confidence_interval
            assert low < fit.efficiency < high < low + 0.005, name
        agreement = np.mean(provider.assign(fit.quantizer, observations) == labels)
        assert agreement > (0.98 if name == "classifier" else 0.9999), name
        report = repr(suffice.information_report(scores, labels))
        assert scores.estimated_by is None or scores.estimated_by in " ".join(report.split()), name


def test_pseudo_experiments_have_the_predicted_spread(fit, truth):
    n_trials, n_events = 2000, 1000
    labels = MIXTURE.assign(fit.quantizer, draw(np.random.default_rng(2), n_trials * n_events)[0])
    counts = (labels.reshape(n_trials, n_events, 1) == np.arange(N_BINS)).sum(1)
    trials = np.linspace(0, 0.5, 1001)
    likelihood = counts @ np.log(np.outer(truth[0], trials) + np.outer(truth[1], 1 - trials))
    estimates = trials[likelihood.argmax(1)]
    information = suffice.fisher_information(MIXTURE.quadrature(BOX))[0, 0]
    predicted = (n_events * information * fit.efficiency) ** -0.5
    assert estimates.std() == pytest.approx(predicted, rel=3 / np.sqrt(2 * n_trials))
    assert estimates.mean() == pytest.approx(FRACTION, abs=3 * predicted / np.sqrt(n_trials))


def test_an_outcomes_efficiency_is_the_share_of_variance_explained():
    rng = np.random.default_rng(3)
    x = rng.normal(size=2000)
    y = 50 + np.tanh(x) + rng.normal(size=2000)
    labels = np.digitize(x, [-1, 0, 1])
    means = np.bincount(labels, y) / np.bincount(labels)
    report = suffice.information_report(suffice.outcome_scores(y), labels)
    assert report.efficiency == pytest.approx(means[labels].var() / y.var())
