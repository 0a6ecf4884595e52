"""The noise models: independent, correlated, drifting and seasonal, each of even or changing size.

Group i holds n_i points (or that much inverse variance), and its noise has the relative size s_i. Let
D = diag(√n_i / s_i), so that independent noise has the covariance σ² D⁻². Let L be the matrix of

    Σ_i (e_{i+1} − e_i)² / (d_i s_i s_{i+1}),    d_i = the samples from one group's middle to the next,

which is the precision of a random walk, and let D⁻¹ L D⁻¹ = U diag(λ) Uᵀ, with λ scaled to a squared
frequency per sample. Every model has the covariance

    C = σ² D⁻¹ U diag(v(λ)) Uᵀ D⁻¹

and they differ only in the spectrum v:

    independent    1
    correlated     1 / (1 + τ² λ)        AR(1) with a memory of τ samples
    smoothed       1 / (1 + τ² λ)^k      k = 2 or 3, as after a moving average
    drifting       1 + ω² / λ            plus a random walk, which leads below the frequency ω
    seasonal       1 + a / (1 + (j − j₀)²)    plus a cycle near mode j₀

The columns of U are cosines when the groups are alike. So a curve is transformed once, by D U, and each model
is then only a vector of weights 1 / v.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from suffice.knees import priors
from suffice.knees.config import Floats, Mask
from suffice.knees.pooling import Groups
from suffice.knees.scatter import rounding_error


@dataclass(frozen=True, eq=False)
class Modes:
    """The basis for one layout of groups, and the noise models that do not depend on the curve."""

    basis: Floats  # [groups, modes]: values @ basis are independent under every model
    inverse: Floats  # [modes, groups]
    frequency: Floats  # squared
    gain: Floats  # [modes]: the variance that unit noise in every group gives
    reach: float  # the variance that unit noise in every mode gives, averaged over the groups
    log_determinant: float
    spectra: Floats  # [models, modes]: variances
    prior: Floats
    drifts: Mask


@dataclass(frozen=True)
class Noise:
    """Noise models for one curve. The first is independent noise."""

    modes: Modes
    weights: Floats  # [models, modes]: inverse variances, up to a common scale
    log_prior: Floats  # [models], with the log determinant
    drifts: Mask  # [models]: whether its slow part could equally be a misfit of the shape
    floor: Floats  # [models]: the least residual sum of squares
    least_sd: float  # the same for one group's value
    scatter: Floats  # [models]: the sum of squares among repeats, in units of the model's fastest noise

    @property
    def is_slow(self) -> Mask:
        """Whether each model drifts or has a season, and so can imitate changes."""
        return self.drifts | (np.arange(self.drifts.size) >= self.modes.prior.size)

    @property
    def is_pure_walk(self) -> Mask:
        """Whether each model is the walk without independent noise: the last before the seasonal ones."""
        return np.asarray(np.arange(self.drifts.size) == self.modes.prior.size - 1)

    def slow_share(self, model: int) -> Floats:
        """Return the drifting part's share of each mode's variance."""
        return np.asarray(np.maximum(1 - self.weights[model], 0) * self.drifts[model])

    def blur(self, model: int, variance: float) -> float:
        """Return what a Wiener filter leaves uncertain of the drift, averaged over modes and groups."""
        return (
            math.sqrt(variance * self.slow_share(model).mean() * self.modes.reach)
            if self.drifts[model]
            else 0.0
        )


def noise_families(groups: Groups) -> list[Noise]:
    """Return the models of even size and, if the scatter suggests a changing size, those too."""
    y = groups.sample_y
    rounding = rounding_error(y)
    # Rounding errors do not average out along a run of equal values.
    run = groups.x.size / (1 + np.count_nonzero(np.abs(y[1:] - y[:-1]) > 1e-9))
    least_sd = max(priors.LEAST_NOISE, rounding * math.sqrt(min(run, 1)))
    families = [_models(groups, np.ones(groups.x.size), least_sd, 1)]
    if (
        not groups.known_sd
        and (proposal := _size_profile(groups, max(rounding, priors.LEAST_NOISE))) is not None
    ):
        profile, prior = proposal
        families.append(_models(groups, profile, least_sd, prior))
    return families


def _models(groups: Groups, profile: Floats, least_sd: float, share: float) -> Noise:
    modes = _modes(np.array([groups.weight, groups.rank, profile]).tobytes())
    seasons = _seasonal_spectra(groups, modes.basis, modes.frequency)
    chance = priors.SEASONAL / profile.size / max(len(seasons), 1)  # the period was picked among as many
    weights = 1 / np.concatenate([modes.spectra, seasons])
    log_prior = np.log(share * np.concatenate([modes.prior, [chance] * len(seasons)]))
    if groups.is_scatter:
        log_prior[1:] += math.log(priors.DEPENDENT_IN_SCATTER)
    elif groups.repeat_freedom:
        log_prior[1:] += math.log(priors.DEPENDENT_WITH_REPEATS)
    log_prior += np.log(weights).sum(1) / 2 + modes.log_determinant
    drifts = np.concatenate([modes.drifts, np.zeros(len(seasons), bool)])
    floor = weights @ modes.gain * least_sd**2
    scatter = (groups.repeat_squares + groups.repeat_freedom / profile.size * least_sd**2) @ profile**-2.0
    return Noise(modes, weights, log_prior, drifts, floor, least_sd, scatter * weights.max(1))


@lru_cache(maxsize=16)
def _modes(layout: bytes) -> Modes:
    count, ranks, profile = np.frombuffer(layout).reshape(3, -1)
    length = ranks[-1] + ranks[0]
    # A constant is a mode whatever the sizes, since the walk's precision sees only differences.
    precision = count / profile**2 * length / count.sum()
    step_variance = np.diff(ranks) * profile[1:] * profile[:-1]
    steps = np.diff(np.diag(precision**-0.5), axis=0) / np.sqrt(step_variance)[:, None]
    frequency, modes = np.linalg.eigh(steps.T @ steps)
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
    chances = [priors.INDEPENDENT, priors.CORRELATED, priors.SMOOTHED, priors.BLURRED_WALK, priors.WALK]
    sizes = [len(kind) for kind in kinds]
    prior = np.repeat(np.divide(chances, sizes), sizes)
    scale = np.sqrt(count) / profile
    basis, inverse = modes * scale[:, None], modes.T / scale
    return Modes(
        basis=basis,
        inverse=inverse,
        frequency=frequency,
        gain=np.square(basis).sum(0),
        reach=float(np.square(inverse).sum(0).mean()),
        log_determinant=float(np.log(scale).sum()),
        spectra=np.vstack(kinds),
        prior=prior,
        drifts=np.repeat([False, False, False, True, True], sizes),
    )


def _size_profile(groups: Groups, least_sd: float) -> tuple[Floats, float] | None:
    """Propose how the noise's size changes, if at all: with x or with the level of y. Give its prior too."""
    size = groups.x.size
    if size < 12:
        return None
    # A wide average, so that a point's own noise does not decide how much it counts.
    window = np.ones(2 * max(size // 16, 1) + 1)
    level = np.convolve(groups.y * groups.count, window, "same") / np.convolve(groups.count, window, "same")
    level = (level - level.min()) / max(np.ptp(level), 1e-12)
    drivers = np.array([groups.x, 1 - groups.x, level, 1 - level])
    profiles = np.vstack([np.ones(size), drivers + 0.02, drivers + 0.1, drivers + 0.5])
    scaled = np.hypot(groups.rough, least_sd) / profiles
    # A corner makes the two or three largest distances, and they say nothing of the noise.
    scaled = np.minimum(scaled, np.sort(scaled)[:, -4:-3])
    score = -np.log(scaled @ groups.width) * groups.width.sum() - np.log(profiles) @ groups.width
    # Neighbouring distances share points, which doubles chance gains, so even noise starts ahead.
    score[0] += 2
    if not (best := int(score.argmax())):
        return None
    # A size read from y marks where the curve departs, so it pays for that place as a shape would.
    return profiles[best], priors.CHANGING_SIZE / (size if (best - 1) % 4 >= 2 else 1)


def _seasonal_spectra(groups: Groups, basis: Floats, frequency: Floats) -> Floats:
    """Return independent noise plus a cycle, in three strengths, at the period where slopes vary most."""
    first = 2 * priors.FEWEST_CYCLES
    if frequency.size < 4 * first:
        return np.empty((0, frequency.size))
    coordinates = (groups.y - groups.y[0] - (groups.y[-1] - groups.y[0]) * groups.x) @ basis
    power = np.square(coordinates) * np.minimum(frequency, frequency[frequency.size // 4])
    peak = first + int(power[first:].argmax())
    # A cycle that does not stand out from the modes around it can change no verdict, and costs time.
    around = power[max(peak - 7, 1) : peak + 8]
    cycle = power[peak - 1 : peak + 2].sum()
    if cycle < priors.CYCLE_CONTRAST * (around.sum() - cycle):
        return np.empty((0, frequency.size))
    near = np.arange(peak - 1, min(peak + 2, power.size))
    centre = near @ (power[near] + 1e-300) / (power[near] + 1e-300).sum()
    line = 1 / (1 + np.square(np.arange(power.size) - centre))
    return np.asarray(1 + np.array([[30.0], [300.0], [5000.0]]) * line)
