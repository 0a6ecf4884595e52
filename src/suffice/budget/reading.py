"""From a curve to a recommended count, and the sentence that says why."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from suffice.budget.curve import EfficiencyCurve
from suffice.budget.fewest import fewest_within
from suffice.core.arrays import Floats

LEVELS, DEFAULT_LEVEL = (0.90, 0.95, 0.99), 0.95
COLLAPSE = 2.0  # a corner's last gain in −log(1 − efficiency) is this many times any later one
EVERYTHING = 1e-9  # a loss this small is rounding
NOISE = 2.0  # standard errors
LEAST_FLAT_COUNTS = 3  # that must gain nothing, before the curve counts as flat


class Reading(NamedTuple):
    n_bins: int
    kind: str
    reason: str


def figures(curve: EfficiencyCurve) -> tuple[Floats, str]:
    """Return the figures to decide on, and the words that say what they are."""
    if np.isnan(curve.held_out).all():
        return curve.training, "on the training rows (there are too few to hold any out)"
    return curve.held_out, "on held-out rows"


def first_reaching(curve: EfficiencyCurve, level: float) -> int | None:
    at = fewest_within(1 - figures(curve)[0], 1 - level, best=0.0)
    return None if at is None else int(curve.counts[at])


def read(curve: EfficiencyCurve, target: float | None, lie_apart: Callable[[int], bool]) -> Reading:
    """`lie_apart` says whether the bins of a count have next to no rows near their borders."""
    kept, where = figures(curve)

    def keeps(n_bins: int) -> str:
        figure = kept[n_bins - curve.counts[0]]
        told = (
            f"{figure:.1%} {where}"
            if figure == figure
            else f"{curve.training[n_bins - curve.counts[0]]:.1%} on the training rows"
        )
        return f"{n_bins} bin{'s keep' if n_bins > 1 else ' keeps'} {told}"

    flat, last = _flat_from(curve), int(curve.counts[~np.isnan(kept)][-1])
    if target is not None:
        if n_bins := first_reaching(curve, target):
            return Reading(
                n_bins, "target", f"{keeps(n_bins)}, and no fewer reach the target of {100 * target:g}%."
            )
        best = int(curve.counts[np.nanargmax(kept)])
        reason = (
            f"No count up to {last} reaches the target of {100 * target:g}%: {keeps(best)}. "
            f"{_outlook(curve, target, flat)}"
        )
        return Reading(best, "target not reached", reason)
    if n_bins := _corner(curve, lie_apart):
        reason = f"The scores fall into {n_bins} natural groups: {keeps(n_bins)}, and further gains collapse."
        return Reading(n_bins, "corner", reason)
    default = first_reaching(curve, DEFAULT_LEVEL)
    if flat and flat < (default or math.inf):
        return Reading(flat, "noise", f"{keeps(flat)}, and what more bins gain there is within its noise.")
    if not default and curve.ending == "floor":
        last = int(curve.counts[-1])
        return Reading(
            last, "floor", f"{keeps(last)}, and more would break a floor or gain nothing under it."
        )
    if not default and last < curve.counts[-1]:
        return Reading(last, "noise", f"{keeps(last)}, and the rows are too few to measure any more.")
    levels = ", ".join(
        f"{level:.0%} takes {first_reaching(curve, level) or f'over {last}'}" for level in LEVELS
    )
    lead = f"Returns diminish smoothly, so no count is natural{_bend(curve)}: {levels}."
    if default:
        return Reading(
            default,
            "smooth",
            f"{lead} The default is the fewest that keep {DEFAULT_LEVEL:.0%}: {keeps(default)}.",
        )
    reason = (
        f"{lead} The default of {DEFAULT_LEVEL:.0%} is out of reach, "
        f"so this is the most that were tried: {keeps(last)}."
    )
    return Reading(last, "smooth", f"{reason} {_outlook(curve, DEFAULT_LEVEL, flat)}")


def read_readable(curve: EfficiencyCurve) -> Reading:
    """The features limit what edges or cuts can keep, so the default is a share of the best figure."""
    kept, where = figures(curve)
    best = int(np.nanargmax(kept))
    slack = np.maximum(
        (1 - DEFAULT_LEVEL) * abs(kept[best]), NOISE * np.nan_to_num(curve.gain_noise[:, best])
    )
    n_bins = int(curve.counts[fewest_within(-kept, slack)])
    reason = (
        f"{n_bins} is the fewest that keep {DEFAULT_LEVEL:.0%} of the best figure {where}, "
        "or are within its noise. "
        f"The best was {kept[best]:.1%}, among counts up to {curve.counts[-1]}."
    )
    if curve.bands[best, 0] <= 0:
        reason += " That is within noise of nothing, so these bins may mean nothing."
    return Reading(n_bins, "smooth", reason)


def _corner(curve: EfficiencyCurve, lie_apart: Callable[[int], bool]) -> int | None:
    losses = np.maximum(1 - curve.training, EVERYTHING)
    gains = np.diff(-np.log(losses), prepend=0.0)
    for at in np.flatnonzero(curve.counts > 1)[::-1].tolist():
        collapses = at + 1 < len(gains) and gains[at] > COLLAPSE * gains[at + 1 :].max() and gains[at] > 0
        if (collapses or (losses[at] == EVERYTHING and gains[at] > 0)) and lie_apart(int(curve.counts[at])):
            return int(curve.counts[at])
    return None


def _flat_from(curve: EfficiencyCurve) -> int | None:
    """Return the first count that no later one beats by more than the noise of their difference."""
    held = curve.held_out[~np.isnan(curve.held_out)]
    for at in range(len(held) - (LEAST_FLAT_COUNTS if curve.ending != "rows" else 0)):
        if (
            held[at] > held.max() / 2
            and (held[at:] - held[at] <= NOISE * curve.gain_noise[at, at : len(held)]).all()
        ):
            return int(curve.counts[at])
    return None


def _bend(curve: EfficiencyCurve) -> str:
    from suffice.knees.config import Options
    from suffice.knees.inputs import Readings, read_columns
    from suffice.knees.screened import screen
    from suffice.knees.single import single_knee

    readings = Readings(*read_columns(curve.counts, curve.training))
    knee = single_knee(screen(readings, Options()), "concave", "increasing")
    return f" (the curve bends near {knee.knee_x:g}, but that moves with max_bins)" if knee.is_clear else ""


def _outlook(curve: EfficiencyCurve, level: float, flat: int | None) -> str:
    """Extend the loss as a power of the count, which is how it falls for any smooth density."""
    if curve.ending == "floor":
        return "The floors allow no more."
    kept = figures(curve)[0]
    late = np.flatnonzero(kept < 1)[len(kept) // 2 :]
    power = np.polyfit(np.log(curve.counts[late]), np.log1p(-kept[late]), 1)[0] if len(late) > 1 else np.nan
    if flat or curve.ending == "rows" or power >= 0:
        return "More bins are unlikely to reach it without more rows."
    if np.isnan(power):
        return "Raise max_bins to see how many would."
    log_count = math.log(curve.counts[late[-1]]) + math.log((1 - level) / (1 - kept[late[-1]])) / power
    if log_count > math.log(1e5):
        return "It would probably take over 100,000."
    return (
        f"It would probably take about {max(float(f'{math.exp(log_count):.2g}'), curve.counts[-1] + 1):,.0f}."
    )
