"""Three classical checks of a candidate knee. The method is elbow-helper's, by Warith Harchaoui."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from suffice.core.errors import InputError
from suffice.display.summary import Result, Summary
from suffice.knees.config import Floats, RobustKneeConfig, check_number, resolve
from suffice.knees.inputs import finite_pair
from suffice.knees.reasons import Reason
from suffice.knees.scatter import median

WINDOW_POINTS = 3
MOST_POINTS_FOR_ALL_PAIRS = 1000
SAMPLED_PAIRS = 200_000


@dataclass(frozen=True, eq=False)
class PreparedCurve:
    """A curve whose axes are both scaled to [0, 1]. The points may come in any order."""

    x_norm: ArrayLike
    y_scaled: ArrayLike


@dataclass(frozen=True, repr=False, eq=False)
class SegmentEvidence(Result):
    """What `confirm_segmented_model` measured, on the unit square.

    With too few points on a side, `measured` is false, the slopes are NaN and the other figures are zero.
    """

    passes: bool
    slope_contrast: float
    m_left: float
    m_right: float
    bic_improvement: float
    cv_improvement: float
    reason: Reason | None

    @property
    def measured(self) -> bool:
        return not math.isnan(self.m_left)

    def describe(self) -> str:
        if not self.measured:
            return "not measured: it needs four points on each side"
        return (
            f"{'passes' if self.passes else 'fails'}: slope contrast {self.slope_contrast:.2f}, "
            f"BIC gain {self.bic_improvement:,.1f}, cross-validation gain {self.cv_improvement:.0%}"
        )

    def summary(self) -> Summary:
        return Summary(f"Confirmation {self.describe()}.")


@dataclass(frozen=True, eq=False)
class Confirmation:
    """A knee on the unit square, with all that is needed to check it later."""

    x: Floats
    y: Floats
    place: float
    concave: bool
    is_steep_first: bool
    config: RobustKneeConfig

    def evidence(self) -> SegmentEvidence:
        """Mirror the curve to be concave and increasing, as the folds are not symmetric, and check it."""
        x, place = self.x, self.place
        y = self.y if self.concave else 1 - self.y
        if not self.is_steep_first:
            x = (1 - x).round(13)
            place = float(np.round(1 - place, 13))
        if (x[1:] == x[:-1]).any():
            # Repeats are ordered anew, since the folds may cut through them.
            order = np.lexsort((y, x))
            return _confirm_sorted(x[order], y[order], place, self.config)
        step = 1 if self.is_steep_first else -1
        return _confirm_sorted(x[::step], y[::step], place, self.config)


def confirm_segmented_model(
    prepared: PreparedCurve, knee_x_norm: float, config: RobustKneeConfig | None = None
) -> SegmentEvidence:
    """Check that a broken line with its corner at `knee_x_norm` describes a curve better than a line.

    The Theil-Sen slopes beside the corner must differ, and the broken line must win on BIC and on blocked
    cross-validation. The folds are not mirror-symmetric, so orient curves alike before comparing them.

    Parameters
    ----------
    prepared : PreparedCurve
        The curve, on the unit square.
    knee_x_norm : float
        The candidate, between 0 and 1.
    config : RobustKneeConfig, optional
        The windows, folds and thresholds.

    Returns
    -------
    SegmentEvidence

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> x = np.arange(60)
    >>> y = np.interp(x, [0, 20, 59], [0, 10, 12]) + np.random.default_rng(0).normal(0, 0.05, 60)
    >>> curve = sf.PreparedCurve(x_norm=x / 59, y_scaled=y / 12)
    >>> sf.confirm_segmented_model(curve, 20 / 59, sf.RobustKneeConfig()).passes
    True
    """
    if not isinstance(prepared, PreparedCurve):
        raise InputError(f"prepared must be a PreparedCurve, not {type(prepared).__name__}.")
    check_number("knee_x_norm", knee_x_norm, 0, 1)
    x, y = finite_pair(prepared.x_norm, prepared.y_scaled, ("x_norm", "y_scaled"))
    if x.size and (x.min() < -1e-9 or x.max() > 1 + 1e-9):
        raise InputError(f"x_norm runs from {x.min():g} to {x.max():g}. Scale it to [0, 1].")
    order = np.argsort(x, kind="stable")
    return _confirm_sorted(x[order], y[order], float(knee_x_norm), resolve(config))


def _confirm_sorted(x: Floats, y: Floats, knee: float, config: RobustKneeConfig) -> SegmentEvidence:
    below, above = int(x.searchsorted(knee, "left")), int(x.searchsorted(knee, "right"))
    near, far = sorted(config.slope_left_window)
    left = _window(x, knee - far, knee - near, slice(max(below - 1 - WINDOW_POINTS, 0), max(below - 1, 0)))
    near, far = sorted(config.slope_right_window)
    right = _window(x, knee + near, knee + far, slice(above + 1, above + 1 + WINDOW_POINTS))
    m_left, m_right = (_theil_sen(x[side], y[side], config.random_seed) for side in (left, right))
    if math.isnan(m_left + m_right):
        return SegmentEvidence(False, 0.0, math.nan, math.nan, 0.0, 0.0, Reason.WEAK_SLOPE_CHANGE)

    contrast = abs(m_left - m_right) / (abs(m_left) + abs(m_right) + 1e-9)
    bic, cv = _gains_over_line(x, y, knee, below, above, config.cv_folds)
    reason = None
    if contrast < config.min_slope_contrast:
        reason = Reason.WEAK_SLOPE_CHANGE
    elif bic < config.min_bic_improvement or cv < config.min_cv_improvement:
        reason = Reason.SEGMENTED_MODEL_NOT_BETTER
    return SegmentEvidence(reason is None, contrast, m_left, m_right, bic, cv, reason)


def _window(x: Floats, low: float, high: float, fallback: slice) -> slice:
    start, stop = x.searchsorted(low, "left"), x.searchsorted(high, "right")
    return slice(start, stop) if stop - start >= WINDOW_POINTS else fallback


def _theil_sen(x: Floats, y: Floats, seed: int) -> float:
    if x.size < WINDOW_POINTS:
        return math.nan
    if x.size > MOST_POINTS_FOR_ALL_PAIRS:
        first, second = np.random.default_rng(seed).integers(0, x.size, (2, SAMPLED_PAIRS))
        run, rise = x[first] - x[second], y[first] - y[second]
        usable = run != 0
    else:
        run, rise = x[:, None] - x, y[:, None] - y
        usable = run > 0
    return median(rise[usable] / run[usable]) if usable.any() else math.nan


def _gains_over_line(
    x: Floats, y: Floats, knee: float, below: int, above: int, most_folds: int
) -> tuple[float, float]:
    """Return the broken line's gains in BIC and in cross-validated error."""
    n = x.size
    edges = np.linspace(0, n, max(2, min(most_folds, n // 4)) + 1).astype(int).tolist()
    folds = [
        slice(start, stop)
        for start, stop in pairwise(edges)
        if below - max(min(stop, below) - start, 0) >= 2 and n - above - max(stop - max(start, above), 0) >= 2
    ]
    # With the hinge on the shorter side, the columns stay well apart. The fitted broken line is the same.
    hinge = np.maximum(x - knee if knee > 0.5 else knee - x, 0)
    columns = np.array([np.ones(n), x - knee, hinge / hinge.max(), y])
    total = columns @ columns.T
    grams = np.array([total, *(total - columns[:, fold] @ columns[:, fold].T for fold in folds)])
    # Each fit is stored as the combination of the columns that gives its residuals.
    fits = np.zeros((len(grams), 2, 4))
    fits[:, :, 3] = -1
    for model, size in enumerate((2, 3)):
        # The ridge is far below rounding error, except where repeated x values leave a fold singular.
        normal = grams[:, :size, :size] * (1 + 1e-14 * np.eye(size))
        fits[:, model, :size] = np.linalg.solve(normal, grams[:, :size, 3:])[..., 0]
    errors = [
        np.square(fit @ columns[:, rows]).sum(1) for fit, rows in zip(fits, [slice(n), *folds], strict=True)
    ]
    line, broken = np.maximum(errors[0], 1e-12)
    bic = n * math.log(line / broken) - math.log(n)
    line, broken = sum(errors[1:], np.zeros(2))
    return bic, float((line - broken) / (line + 1e-9))
