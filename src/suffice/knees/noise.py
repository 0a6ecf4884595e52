"""The noise models: independent, correlated, wandering and seasonal, each of even or changing size.

All are diagonal in one basis, the vibration modes of a string with a bead at each group (cosines, when the
groups are alike). So a curve is transformed once, and each model is then only a vector of weights.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from suffice.knees.config import Floats, Mask

if TYPE_CHECKING:
    from suffice.knees.pooling import Groups

# No curve is trusted beyond this share of its range, so that exact data have a finite likelihood.
LEAST_NOISE = 1e-4
# Prior probabilities of the kinds of noise.
INDEPENDENT, CORRELATED, SMOOTHED, WALK, BLURRED_WALK, SEASONAL = 0.5, 0.2, 0.05, 0.15, 0.05, 0.05
FEWEST_CYCLES = 3


@dataclass(frozen=True)
class Noise:
    """Noise models for one curve. The first is independent noise."""

    basis: Floats  # [groups, modes]: values @ basis are independent under every model
    inverse: Floats  # [modes, groups]
    weights: Floats  # [models, modes]: inverse variances, up to a common scale
    log_prior: Floats  # [models], with the log determinant
    wanders: Mask  # [models]: whether its slow part could equally be a misfit of the shape
    slow_share: Floats  # [models, modes]: that part's share of each mode's variance
    floor: Floats  # [models]: the least residual sum of squares
    least_sd: float  # the same for one group's value
    scatter: Floats  # [models]: the sum of squares among repeats, in units of the model's fastest noise


def median(values: Floats) -> float:
    # np.median costs ten times as much on short arrays.
    ordered = np.sort(values)
    return float(ordered[values.size // 2] + ordered[(values.size - 1) // 2]) / 2


def roughness(x: Floats, y: Floats, count: Floats | None = None) -> Floats:
    """Return each inner point's distance from the line between its neighbours, scaled to one point's noise."""
    before = (x[2:] - x[1:-1]) / (x[2:] - x[:-2])
    after = 1 - before
    if count is None:
        variance = 1 + before**2 + after**2
    else:
        variance = 1 / count[1:-1] + before**2 / count[:-2] + after**2 / count[2:]
    return (y[1:-1] - before * y[:-2] - after * y[2:]) / np.sqrt(variance)


def rounding_error(y: Floats) -> float:
    """Return the standard deviation that rounding adds, judged from values that repeat, or else zero."""
    gaps = np.diff(np.sort(y))
    distinct = gaps[gaps > 1e-9]
    # Two or three levels are a step, and one repeated level is a plateau.
    tied = gaps <= 1e-9
    repeated_levels = np.count_nonzero(tied) - np.count_nonzero(tied[1:] & tied[:-1])
    return float(distinct.min()) / math.sqrt(12) if distinct.size >= 3 and repeated_levels >= 2 else 0.0


def noise_models(groups: "Groups", y: Floats) -> Noise:
    profile = _size_profile(groups)
    modes, frequency, spectra, prior, wanders = _spectra(
        np.array([groups.count, groups.rank, profile]).tobytes()
    )
    scale = np.sqrt(groups.count) / profile
    basis = modes * scale[:, None]
    seasons = _seasonal_spectra(groups, basis, frequency)
    chance = SEASONAL / frequency.size / max(len(seasons), 1)  # the period was picked among as many
    weights = 1 / np.concatenate([spectra, seasons])
    log_prior = np.log(np.append(prior, [chance] * len(seasons)))
    log_prior += np.log(weights).sum(1) / 2 + np.log(scale).sum()
    wanders = np.append(wanders, np.zeros(len(seasons), bool))

    # Rounding errors do not average out along a run of equal values.
    size = y.size / groups.x.size
    run = y.size / (1 + np.count_nonzero(np.abs(np.diff(y)) > 1e-9))
    least_sd = max(LEAST_NOISE, rounding_error(y) * math.sqrt(min(run / size, 1)))
    floor = weights @ (np.square(basis).sum(0) * least_sd**2)
    slow_share = np.where(wanders[:, None], np.clip(1 - weights, 0, 1), 0)
    scatter = (groups.repeat_squares + groups.repeat_freedom / profile.size * least_sd**2) @ profile**-2.0
    return Noise(
        basis,
        modes.T / scale,
        weights,
        log_prior,
        wanders,
        slow_share,
        floor,
        least_sd,
        scatter * weights.max(1),
    )


@lru_cache(maxsize=16)
def _spectra(layout: bytes) -> tuple[Floats, Floats, Floats, Floats, Mask]:
    """Return the modes and their squared frequencies, then the variances and priors of the fixed models."""
    count, ranks, profile = np.frombuffer(layout).reshape(3, -1)
    length = ranks[-1] + ranks[0]
    # Where the noise is larger, the beads are lighter and the string is slacker. A constant stays a mode.
    mass = count / profile**2 * length / count.sum()
    slack = np.diff(ranks) * profile[1:] * profile[:-1]
    stretch = np.diff(np.diag(mass**-0.5), axis=0) / np.sqrt(slack)[:, None]
    frequency, modes = np.linalg.eigh(stretch.T @ stretch)
    # A walk has no level of its own; a very slow return gives it a finite variance.
    frequency = np.maximum(frequency, 0) + (0.3 / length) ** 2
    memories = np.geomspace(0.7, max(length / 6, 2), 4 if length <= ranks.size else 7)
    correlated = 1 / (1 + frequency * memories[:, None] ** 2)
    smoothed = 1 / (1 + frequency * np.array([[1.0], [4.0]])) ** np.array([[3], [2]])
    # Independent noise plus a walk that outweighs it in the slowest few modes, or in most, or in all.
    crossings = np.geomspace(3, max(ranks.size / 2, 4), 4) * np.pi / length
    blurred = 1 + crossings[:, None] ** 2 / frequency
    walk = 1 + 100 * frequency[-1] / frequency
    kinds = [np.ones((1, ranks.size)), correlated, smoothed, blurred, walk[None]]
    sizes = [len(kind) for kind in kinds]
    prior = np.repeat(np.divide([INDEPENDENT, CORRELATED, SMOOTHED, BLURRED_WALK, WALK], sizes), sizes)
    return modes, frequency, np.vstack(kinds), prior, np.repeat([False, False, False, True, True], sizes)


def _size_profile(groups: "Groups") -> Floats:
    """Choose how the noise's size changes: not at all, or steadily with x, or with the level of y."""
    size = groups.x.size
    if size < 12:
        return np.ones(size)
    # A wide average, so that a point's own noise does not decide how much it counts.
    window = np.ones(2 * max(size // 16, 1) + 1)
    level = np.convolve(groups.y * groups.count, window, "same") / np.convolve(groups.count, window, "same")
    level = (level - level.min()) / max(np.ptp(level), 1e-12)
    drivers = np.array([groups.x, 1 - groups.x, level, 1 - level])
    profiles = np.vstack([np.ones(size), drivers + 0.1, drivers + 0.5])
    squares = np.square(roughness(groups.x, groups.y, groups.count)) + LEAST_NOISE**2
    scaled = squares / np.square(profiles[:, 1:-1])
    # A corner makes the two or three largest distances, and they say nothing of the noise.
    scaled = np.minimum(scaled, np.sort(scaled)[:, -4:-3])
    score = -np.log(scaled.sum(1)) * (size - 2) / 2 - np.log(profiles[:, 1:-1]).sum(1)
    # Neighbouring distances share points, which doubles chance gains, so even noise starts well ahead.
    score[0] += 6
    return np.asarray(profiles[score.argmax()])


def _seasonal_spectra(groups: "Groups", basis: Floats, frequency: Floats) -> Floats:
    """Return independent noise plus a cycle, in three strengths, at the period where slopes vary most."""
    first = 2 * FEWEST_CYCLES
    if frequency.size < 4 * first:
        return np.empty((0, frequency.size))
    coordinates = (groups.y - groups.y[0] - (groups.y[-1] - groups.y[0]) * groups.x) @ basis
    power = np.square(coordinates) * np.minimum(frequency, frequency[frequency.size // 4])
    peak = first + int(power[first:].argmax())
    near = np.arange(peak - 1, min(peak + 2, power.size))
    centre = near @ (power[near] + 1e-300) / (power[near] + 1e-300).sum()
    line = 1 / (1 + np.square(np.arange(power.size) - centre))
    return np.asarray(1 + np.array([[30.0], [300.0], [5000.0]]) * line)
