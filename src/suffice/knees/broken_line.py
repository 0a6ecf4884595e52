"""Curves with several changes: straight pieces whose joints may be rounded. All on the unit square.

    y = a + b x + Σ c_j h(x; p_j, w_j)

h is the hinge max(x − p, 0), with a parabola in its place within w of the knot p (Chiu's bent cable). A jump
or a short ramp is two knots close together. Levenberg-Marquardt steps fit the places and widths.
"""

import math
from dataclasses import dataclass

import numpy as np

from suffice.knees import priors
from suffice.knees.config import Floats, Mask
from suffice.knees.evidence import Regression, log_sum
from suffice.knees.noise import Noise
from suffice.knees.pooling import Groups

SHARP = 1e-12  # a half-width that rounds nothing, and can still be divided by
MOST_STEPS = 12


@dataclass(frozen=True)
class BrokenLine:
    """A fit. `slopes` belong to the straight pieces: there is one more than there are knots."""

    places: Floats
    widths: Floats  # half-widths of the rounding
    start: float  # the value at 0
    slopes: Floats

    def __call__(self, x: Floats) -> Floats:
        values = self.start + self.slopes[0] * x
        for place, width, turn in zip(self.places, self.widths, np.diff(self.slopes), strict=True):
            values = values + turn * _hinges(x, place, width)[0]
        return np.asarray(values)

    def between_knots(self) -> tuple[Floats, Floats]:
        """Return how much of each inner piece is rounded, and how much is straight."""
        rounded = self.widths[1:] + self.widths[:-1]
        return rounded, np.diff(self.places) - rounded

    def polyline(self) -> tuple[Floats, Floats]:
        """Return enough points to draw the line, with each rounding in 16 steps."""
        is_round = self.widths > 1e-6
        arcs = self.places[is_round, None] + self.widths[is_round, None] * np.linspace(-1, 1, 17)
        x = np.unique(np.concatenate([[0, 1], self.places, arcs.ravel()]).clip(0, 1))
        return x, self(x)

    @property
    def vertices(self) -> tuple[Floats, Floats]:
        """The ends of the curve, and the points where its straight pieces would meet."""
        x = np.concatenate([[0], self.places, [1]])
        return x, self.start + np.append(0, (self.slopes * np.diff(x)).cumsum())


def line_through(groups: Groups, places: Floats, widths: Floats) -> BrokenLine:
    """Return the least-squares broken line with these knots. With none, it is straight."""
    root = np.sqrt(groups.weight)
    hinges = _hinges(groups.x, places[:, None], widths[:, None])[0]
    columns = np.vstack([np.ones(root.size), _rises(groups.x, places[None], hinges[None])[0]])
    start, *rises = np.linalg.lstsq((columns * root).T, groups.y * root)[0]
    return BrokenLine(places, widths, float(start), np.array(rises) / _gaps(places[None])[0])


def settled_corner(groups: Groups, place: float) -> BrokenLine:
    """Return the best line with one corner near `place`, which may be rounded."""
    return BatchFit(groups, [np.array([place])], priors.WIDEST_ROUNDING).line(0)


def tents(line: BrokenLine, x: Floats) -> Floats:
    """Return a column for each knot, which is 1 at its vertex and 0 at all others, as [knots, points]."""
    rises = _rises(x, line.places[None], _hinges(x, line.places[:, None], line.widths[:, None])[0][None])[0]
    return np.asarray(rises[:-1] - rises[1:])


def standard_errors(line: BrokenLine, groups: Groups, noise: Noise) -> tuple[Floats, Floats, int]:
    """Return the standard errors of the places and of the slopes, and their degrees of freedom.

    The fit is linearised in its places and widths. It was made by weighted least squares, so its covariance
    is A C Aᵀ, where A maps the data to the parameters and C is the noise's covariance. The errors are
    averaged over the noise models by their posterior.
    """
    x, count = groups.x, line.places.size
    hinges, passed = _hinges(x, line.places[:, None], line.widths[:, None])
    turns = np.diff(line.slopes)[:, None]
    rises = _rises(x, line.places[None], hinges[None])[0]
    columns = np.vstack([np.ones(x.size), rises - 0.5, *_derivatives(turns, passed)])
    regression = Regression(groups, noise, tents(line, x))
    freedom = max(x.size - 2 - 2 * count, 1)
    variances = regression.mode_variances() * max(x.size - 2 - count, 1) / freedom
    chances = np.exp(regression.log_evidence - log_sum(regression.log_evidence))
    weighted = columns * groups.weight
    gram = weighted @ columns.T
    # Knots with no point between them have no place of their own. The ridge holds them where they are.
    ridge = 1e-9 * gram.diagonal() + 1e-30
    # A width is no more in doubt than its prior says.
    ridge[2 * count + 2 :] += chances @ variances[:, -1] * 12 / priors.WIDEST_ROUNDING**2
    operator = np.linalg.solve(gram + np.diag(ridge), weighted)
    of_slopes = operator[1 : count + 2] / _gaps(line.places[None]).T
    of_places = operator[count + 2 : 2 * count + 2]
    errors = [
        np.sqrt(np.square(rows @ noise.modes.inverse.T) @ variances.T) @ chances
        for rows in (of_places, of_slopes)
    ]
    return errors[0], errors[1], freedom + groups.repeat_freedom


def _hinges(x: Floats, places: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """Return h and its slope s, which goes from 0 to 1. Then ∂h/∂p = −s and ∂h/∂w = s (1 − s)."""
    past = x - (places - widths)
    passed = np.minimum(np.maximum(past / (2 * widths), 0), 1)
    return passed * (past - passed * widths), passed


def _derivatives(turns: Floats, passed: Floats) -> tuple[Floats, Floats]:
    """Return the derivatives by the places and by the widths.

    The first are shifted by a constant, which the fit absorbs, so that a mirrored curve is treated alike.
    """
    return turns * (0.5 - passed), turns * passed * (1 - passed)


def _gaps(places: Floats) -> Floats:
    """Return the length of each piece, as [fits, pieces]."""
    gaps = np.empty((len(places), places.shape[1] + 1))
    gaps[:, :-1] = places
    gaps[:, -1] = 1
    gaps[:, 1:] -= places
    return np.maximum(gaps, SHARP)


def _rises(x: Floats, places: Floats, hinges: Floats) -> Floats:
    """Return columns that each climb from 0 to 1 along one piece. Unlike hinges, they stay well apart."""
    rises = np.empty((len(places), places.shape[1] + 1, x.size))
    rises[:, 0] = x
    rises[:, 1:] = hinges
    rises[:, :-1] -= hinges
    rises /= _gaps(places)[:, :, None]
    return rises


class BatchFit:
    """Broken lines fitted side by side. A fit with fewer knots than the longest parks the rest at x = 1."""

    def __init__(self, groups: Groups, starts: list[Floats], widest: float, tolerance: float = 0.2) -> None:
        self.x, self.widest = groups.x, widest
        self.root_weight = np.sqrt(groups.weight / groups.weight.sum())
        # The values and the columns are centred, so that the ridge treats a mirrored curve alike.
        self.y = (groups.y - 0.5) * self.root_weight
        self.counts = np.array([start.size for start in starts])
        self.is_used: Mask = np.arange(self.counts.max()) < self.counts[:, None]
        self.places = np.ones(self.is_used.shape)
        self.places[self.is_used] = np.concatenate(starts)
        self.widths = self._widest(self.places) / 3
        self.columns, self.coefficients, self.squares = self._solved(self.places, self.widths)
        reach = np.ones((len(starts), 1))
        for _ in range(MOST_STEPS if widest > SHARP else 3 * MOST_STEPS):
            places, widths = self._stepped(reach)
            trial = (places, widths, *self._solved(places, widths))
            gain = 1 - trial[-1] / self.squares
            is_better = gain > 0
            state = (self.places, self.widths, self.columns, self.coefficients, self.squares)
            for old, new in zip(state, trial, strict=True):
                old[is_better] = new[is_better]
            reach[~is_better] /= 3
            # `tolerance` is a change in χ².
            if ((np.abs(gain) * self.x.size < tolerance) | (reach[:, 0] < tolerance / 4)).all():
                break

    def line(self, at: int) -> BrokenLine:
        count = self.counts[at]
        slopes = self.coefficients[at, 1:] / _gaps(self.places)[at]
        start = float(0.5 + self.coefficients[at, 0] - self.coefficients[at, 1:].sum() / 2)
        return BrokenLine(self.places[at, :count], self.widths[at, :count], start, slopes[: count + 1])

    def log_priors(self, least_sd: float) -> Floats:
        """Return the log of each fit's prior, times the share of it that the places and widths keep.

        Places are uniform, in any order, but short pieces are favoured.
        """
        gaps = _gaps(self.places)
        orders = np.array([math.lgamma(count + 1) for count in self.counts])
        short = (np.log1p(priors.SHORT_PIECE / gaps[:, 1:-1]) * self.is_used[:, 1:]).sum(1)
        # The first vertex sets the scale on which the others leave the chord.
        rises = self.coefficients[:, 1:]
        heights = rises.cumsum(1)[:, :-1] - rises.sum(1, keepdims=True) * self.places
        departure = np.clip(2 * np.abs(heights).max(1), priors.LEAST_DEPARTURE, 1)
        knots = self.counts * math.log(priors.EACH_KNOT) - (self.counts - 1) * np.log(departure)
        return np.asarray(orders + short + knots + self._log_occam(gaps, least_sd))

    def _log_occam(self, gaps: Floats, least_sd: float) -> Floats:
        """Return the log of the share of their prior that each fit's places and widths keep, by Laplace."""
        size, linear = self.x.size, self.coefficients.shape[1]
        variance = self.squares / np.maximum(size - 2 - 2 * self.counts, 1) + least_sd**2 / size
        gram = self._gram(self.columns) / (2 * np.pi * variance[:, None, None])
        # No place is in doubt by more than the room beside it, nor any width by more than its range.
        room = np.where(self.is_used, np.minimum(gaps[:, :-1], gaps[:, 1:]), 1)
        ranges = np.concatenate([room, np.full(room.shape, self.widest)], axis=1)
        _diagonals(gram)[:, linear:] += ranges**-2
        # A Cholesky factor's last entries belong to the last columns, with the earlier ones fitted away.
        of_places, of_widths = np.split(_diagonals(np.linalg.cholesky(gram))[:, linear:], 2, axis=1)
        # Half of the prior is on a sharp corner, which pays nothing for its width.
        widths = np.logaddexp(-np.log(of_widths * self.widest), -np.square(self.widths * of_widths) / 2)
        return np.asarray(((widths - np.log(2 * of_places)) * self.is_used).sum(1))

    def _widest(self, places: Floats) -> Floats:
        """Roundings may overlap, as on an S-curve, but never reach the next knot."""
        gaps = _gaps(places)
        return np.minimum(0.7 * np.minimum(gaps[:, :-1], gaps[:, 1:]), self.widest)

    def _gram(self, columns: Floats) -> Floats:
        gram = columns @ columns.transpose(0, 2, 1)
        diagonal = _diagonals(gram)
        diagonal += 1e-10 * diagonal + 1e-20
        return np.asarray(gram)

    def _solved(self, places: Floats, widths: Floats) -> tuple[Floats, Floats, Floats]:
        """Fit the heights. Return the model's derivatives, the heights and the mean squared error."""
        fits, count = places.shape
        hinges, passed = _hinges(self.x, places[:, :, None], widths[:, :, None])
        hinges *= self.is_used[:, :, None]
        columns = np.empty((fits, 3 * count + 2, self.x.size))
        linear = columns[:, : count + 2]
        linear[:, 0] = 1
        linear[:, 1:] = _rises(self.x, places, hinges) - 0.5
        linear[:, 2:] *= self.is_used[:, :, None]
        linear *= self.root_weight
        coefficients = np.linalg.solve(self._gram(linear), (linear @ self.y)[:, :, None])[:, :, 0]
        slopes = coefficients[:, 1:] / _gaps(places)
        turns = (np.diff(slopes) * self.is_used)[:, :, None] * self.root_weight
        columns[:, count + 2 :] = np.concatenate(_derivatives(turns, passed), axis=1)
        residual = self.y - (coefficients[:, None] @ linear)[:, 0]
        return columns, coefficients, np.square(residual).sum(1) + 1e-20

    def _stepped(self, reach: Floats) -> tuple[Floats, Floats]:
        count = len(self.places.T)
        gaps = _gaps(self.places)
        gram = self._gram(self.columns)
        # Damping: a move as long as the shorter piece beside a knot must gain as much as is left to gain.
        room = np.minimum(gaps[:, :-1], gaps[:, 1:]) * reach
        damping = 0.05 * self.squares[:, None] / room**2
        _diagonals(gram)[:, count + 2 :] += np.concatenate([damping, damping], axis=1)
        step = np.linalg.solve(gram, (self.columns @ self.y)[:, :, None])[:, count + 2 :, 0]
        step[:, :count] = np.minimum(np.maximum(step[:, :count], -0.45 * gaps[:, :-1]), 0.45 * gaps[:, 1:])
        places = np.minimum(np.maximum(self.places + reach * step[:, :count], self.x[1]), self.x[-2])
        places[~self.is_used] = 1
        widths = np.maximum(self.widths + reach * step[:, count:], self.widths / 4)
        return places, np.minimum(widths, self._widest(places))


def _diagonals(matrices: Floats) -> Floats:
    """Return a view that can be written to."""
    return np.asarray(np.einsum("ijj->ij", matrices))
