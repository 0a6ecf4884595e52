"""The evidence for a curve that has no noise and follows no formula."""

import math

import numpy as np

from suffice.knees import priors
from suffice.knees.config import Floats
from suffice.knees.evidence import log_sum
from suffice.knees.outline import above_chord
from suffice.knees.pooling import Groups
from suffice.knees.scatter import ROUNDING_STEP, median

# Slopes under the first count as level; the second is the typical change from one slope to the next.
_LEVEL_SLOPES = np.array([0.005, 0.03, 0.2, 1.2])[:, None]
_CHANGES = np.geomspace(0.02, 2, 7)[:, None, None]
# Degrees of freedom. With heavy tails, a running total would pass a whole ladder of steps off as chance.
_HEAVY, _LIGHT = 2, 12


def log_evidence(groups: Groups, least_sd: float, knots: Floats) -> tuple[float, float, float]:
    """Return the evidence for a free curve whose slope changes gradually, and for one whose slope is erratic.

    Slopes are compared by ratio (through asinh), so a steep arm may be rough while a flat one is not. Their
    changes have heavy tails (Student's t), so one of them may be a corner. The
    erratic curve is a running total of independent amounts, which has no knee.
    """
    run = np.diff(groups.x)
    slopes = np.diff(groups.y) / run
    # Rounding makes slopes that are exactly equal, and that must not count as smoothness.
    level = _LEVEL_SLOPES + ROUNDING_STEP * least_sd / run.mean()
    ratios = np.arcsinh(slopes / level)
    stretch = run**2 * (slopes**2 + level**2)
    # The Jacobian, and a flat prior on the one slope that is free.
    constant = -np.log(stretch).sum(1) / 2 - math.log(10 * _LEVEL_SLOPES.size * _CHANGES.size)
    blur = 3 * least_sd**2 / stretch

    def total(squares: Floats, freedom: int) -> float:
        """Sum over levels and scales the density of Student's t, at these squared differences."""
        peak = math.lgamma(freedom / 2 + 0.5) - math.lgamma(freedom / 2) - math.log(freedom * math.pi) / 2
        tails = np.log1p(squares / (freedom * _CHANGES**2)).sum(2) * (freedom + 1) / 2
        return log_sum(constant - tails + squares.shape[1] * (peak - np.log(_CHANGES[..., 0])))

    def scattered(freedom: int, *arms: Floats) -> float:
        typical = np.repeat([median(arm) for arm in arms], [arm.size for arm in arms])
        # Each arm's typical slope, and each border between arms, was chosen to fit.
        chosen = sum(math.log(arm.size) / 2 for arm in arms) + (len(arms) - 1) * math.log(10 * slopes.size)
        return total(np.square(ratios - np.arcsinh(typical / level)) + blur, freedom) - chosen

    gradual = total(np.square(np.diff(ratios)) + blur[:, 1:] + blur[:, :-1], _HEAVY)
    farthest = 1 + np.abs(above_chord(groups.x, groups.y))[1:-1].argmax()
    bent = np.logaddexp(gradual, scattered(_LIGHT, slopes[:farthest], slopes[farthest:]) - math.log(10))
    pieces = [
        piece
        for piece in np.split(
            slopes, np.interp(knots, groups.x, np.arange(slopes.size + 1)).round().astype(int)
        )
        if piece.size
    ]
    return (
        float(bent) + math.log(priors.FREE_CURVE),
        scattered(_HEAVY, *pieces) if len(pieces) > 2 else -math.inf,
        scattered(_LIGHT, slopes) + math.log(priors.RUNNING_TOTAL),
    )
