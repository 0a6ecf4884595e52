"""`confirm_segmented_model` against its definition, written out slowly."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from knees.curve_helpers import corner, noise

from suffice import InputError, PreparedCurve, Reason, RobustKneeConfig, confirm_segmented_model, robust_knee


def slope(x, y, distance):
    side = np.flatnonzero((distance >= 0.03) & (distance <= 0.15))
    if side.size < 3:
        outwards = np.flatnonzero(distance > 0)[:: 1 if distance[-1] > 0 else -1]
        side = outwards[1:4]
    return np.median([(y[a] - y[b]) / (x[a] - x[b]) for a, b in combinations(side, 2) if x[a] != x[b]])


def errors(x, y, knee, train, test):
    columns = np.transpose([np.ones_like(x), x, np.maximum(x - knee, 0)])
    fits = [columns[test, :size] @ np.linalg.lstsq(columns[train, :size], y[train])[0] for size in (2, 3)]
    return np.square(fits - y[test]).sum(1)


def by_definition(x, y, knee):
    n, rows = x.size, np.arange(x.size)
    left, right = slope(x, y, knee - x), slope(x, y, x - knee)
    bic = n * np.log(np.maximum(errors(x, y, knee, rows, rows), 1e-12) / n) + np.array([3, 4]) * np.log(n)
    held_out = np.zeros(2)
    for start, stop in pairwise(np.linspace(0, n, max(2, min(5, n // 4)) + 1).astype(int)):
        train = np.delete(rows, slice(start, stop))
        if (x[train] < knee).sum() >= 2 and (x[train] > knee).sum() >= 2:
            held_out += errors(x, y, knee, train, rows[start:stop])
    contrast = abs(left - right) / (abs(left) + abs(right) + 1e-9)
    return left, right, contrast, bic[0] - bic[1], (held_out[0] - held_out[1]) / (held_out[0] + 1e-9)


@pytest.mark.parametrize("seed", range(40))
def test_the_figures_follow_the_definition(seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.random(rng.choice([10, 17, 40, 150]))).repeat(1 + (seed % 4 == 0))
    y = corner(x, rng.uniform(0.1, 0.9), rng.choice([0.01, 0.3]), seed)
    knee = rng.uniform(x[3 + 4 * (seed % 4 == 0)], x[-4 - 4 * (seed % 4 == 0)])
    if seed % 4 == 0:
        knee = float(np.median(x))
    found = confirm_segmented_model(PreparedCurve(x, y), knee, RobustKneeConfig())
    *_, contrast, bic, cv = expected = by_definition(x, y, knee)
    figures = found.m_left, found.m_right, found.slope_contrast, found.bic_improvement, found.cv_improvement
    assert figures == pytest.approx(expected, rel=1e-5, abs=1e-7, nan_ok=True)
    assert found.passes == (contrast >= 0.3 and bic >= 10 and cv >= 0.1)
    assert (found.reason is Reason.WEAK_SLOPE_CHANGE) == (contrast < 0.3)


def test_a_side_with_too_few_points_is_not_measured():
    x = np.linspace(0, 1, 10)
    found = confirm_segmented_model(PreparedCurve(x, corner(x, x[2])), x[2])
    assert (found.passes, found.measured, found.reason) == (False, False, Reason.WEAK_SLOPE_CHANGE)
    assert np.isnan([found.m_left, found.m_right]).all()
    assert (found.slope_contrast, found.bic_improvement, found.cv_improvement) == (0, 0, 0)


def test_the_thresholds_come_from_the_config():
    x = np.linspace(0, 1, 60)
    curve = PreparedCurve(x, corner(x, 0.4, 0.01))
    assert confirm_segmented_model(curve, 0.4).passes
    for options in ({"min_bic_improvement": 1e4}, {"min_cv_improvement": 1}):
        found = confirm_segmented_model(curve, 0.4, RobustKneeConfig(**options))
        assert found.reason is Reason.SEGMENTED_MODEL_NOT_BETTER


def test_large_windows_sample_pairs_by_the_seed():
    x = np.linspace(0, 1, 20_000)
    curve = PreparedCurve(x, corner(x, 0.3, 0.01))
    slopes = [confirm_segmented_model(curve, 0.3, RobustKneeConfig(random_seed=s)).m_left for s in (0, 0, 1)]
    assert slopes[0] == slopes[1] != slopes[2]
    assert slopes == pytest.approx([3] * 3, rel=0.01)


@pytest.mark.parametrize(
    ("curve", "knee", "message"),
    [
        (PreparedCurve([0, 1, 2], [0, 1, 1]), 0.5, "Scale it"),
        (PreparedCurve([0, 0.5, 1], [0, np.nan, 1]), 0.5, "y_scaled is missing or infinite at row 1"),
        (PreparedCurve([0, 0.5, 1], [0, 1, 1]), 1.5, "knee_x_norm"),
        (([0, 1], [0, 1]), 0.5, "PreparedCurve"),
    ],
)
def test_bad_input_raises(curve, knee, message):
    with pytest.raises(InputError, match=message):
        confirm_segmented_model(curve, knee)


def test_a_failed_confirmation_is_shown_and_decides_nothing():
    y = corner(range(60), 20) + noise(60, 0.01)
    passed, failed = (
        robust_knee(y, config=RobustKneeConfig(min_bic_improvement=least)) for least in (10, 1e4)
    )
    assert (passed.confirmation.passes, passed.warnings) == (True, ())
    assert (failed.confirmation.passes, failed.knee_x) == (False, 20)
    assert failed.warnings == ()
    assert "fails" in str(failed)
    assert failed.to_dict()["confirmation"]["reason"] == "SEGMENTED_MODEL_NOT_BETTER"
