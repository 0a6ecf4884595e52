"""Seeded cases that cross criteria, weights, floors and kinds of rule, checked against the definitions."""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import reference

import suffice as sf

WEIGHTS = {
    "unit": lambda rng, n: np.ones(n),
    "uneven": lambda rng, n: rng.lognormal(0, 1.5, n),
    "signed": lambda rng, n: np.where(rng.random(n) < 0.12, -1.0, 1.0),
    "some zero": lambda rng, n: (rng.random(n) < 0.7) * 1.0,
    "one dominant": lambda rng, n: np.r_[1e4, np.ones(n - 1)],
}
VERBS = ["optimize_partition", "fit_quantizer", "fit_quantizer", "fit_edges", "fit_cuts"]


def make_case(seed):
    rng = np.random.default_rng([7, seed])
    n_rows, n_columns = int(rng.choice([7, 40, 300, 2500])), int(rng.integers(1, 5))
    scores = reference.table(rng.choice(reference.KINDS), n_rows, n_columns, seed)[0]
    if rng.random() < 0.2:
        scores = scores[rng.integers(0, 6, n_rows)]
    weights = WEIGHTS[rng.choice(list(WEIGHTS))](rng, n_rows)
    prior = np.diag(rng.choice([0.0, 3.0], n_columns))
    criterion, definition = [
        (None, {}),
        (sf.NormalizedTrace(), {"trace": True}),
        (sf.DOptimality(prior), {"prior": prior}),
        (sf.ProfiledDOptimality(0, prior), {"prior": prior, "nuisance": list(range(1, n_columns))}),
    ][rng.integers(4)]
    verb, n_bins = VERBS[seed % len(VERBS)], int(rng.integers(2, 13))
    floors = {}
    if verb != "optimize_partition" and rng.random() < 0.6:
        whole = {"min_weight": weights.sum(), "min_effective_rows": weights.sum() ** 2 / (weights @ weights)}
        name = rng.choice(list(whole))
        floors[name] = max(rng.choice([0.3, 0.8, 0.98]) * whole[name] / n_bins, 0.0)
    features = scores + rng.normal(size=scores.shape)
    features[rng.random(features.shape) < rng.choice([0, 0.05])] = np.nan
    data = {"fit_edges": [features[:, 0], scores], "fit_cuts": [features, scores]}.get(verb, [scores])
    options = {"n_bins": n_bins, "weights": weights, "criterion": criterion, **floors}
    return verb, data, options, definition


def check_case(seed):
    """Return whether the case had an answer. A refusal is an `InputError`, and anything else is a fault."""
    verb, data, options, definition = make_case(seed)
    scores, weights = data[-1], options["weights"]
    try:
        found = getattr(sf, verb)(*data, **options)
    except sf.InputError:
        return False
    labels = found.labels if verb == "optimize_partition" else found.assign(data[0])
    sums = np.bincount(labels, weights, found.n_bins)
    assert found.n_bins >= options["n_bins"] and sums.min() > options.get("min_weight", 0) * (1 - 1e-9)
    assert reference.effective_rows(labels, weights).min() >= options.get("min_effective_rows", 0) * (
        1 - 1e-9
    )
    assert np.all(np.diff(found.objective_history[np.isfinite(found.objective_history)]) > -1e-10)
    if found.report.rank == scores.shape[1] and found.report.spectrum.min() > 1e-6:
        expected = reference.objective(scores, labels, weights, **definition)
        assert found.objective == pytest.approx(expected, abs=1e-7)
        if found.exchange_stable and len(scores) <= 40:
            assert reference.best_gain(scores, labels, weights, **definition) < 1e-7
    return True


def test_every_fit_is_what_it_says_or_is_refused():
    assert sum(check_case(seed) for seed in range(120)) > 60


def test_kernels_stay_within_bounds(request, tmp_path):
    """Run other cases with every index checked, which needs kernels that are compiled for it."""
    kept = getattr(request.config, "cache", None)
    environment = {
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_CACHE_DIR": str(kept.mkdir("checked_kernels") if kept else tmp_path),
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent.parent), *sys.path]),
    }
    subprocess.run([sys.executable, __file__], env=os.environ | environment, check=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sf.SufficeWarning)
    generator = np.random.default_rng(0)
    # More bins than distinct scores, and then enough rows and bins for coresets and sorted borders.
    sf.fit_edges(generator.normal(size=500), sf.outcome_scores(generator.integers(0, 3, 500)), n_bins=20)
    sf.optimize_partition(generator.normal(size=(40_000, 5)), n_bins=40)
    assert sum(check_case(seed) for seed in range(200, 280)) > 40
