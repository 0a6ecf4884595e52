"""How many knots a broken line needs, and where. Dynamic programming gives a start for every count."""

import math
from dataclasses import dataclass

import numpy as np

from suffice.knees import priors
from suffice.knees.broken_line import SHARP, BatchFit, BrokenLine, tents
from suffice.knees.config import Floats
from suffice.knees.evidence import Regression, log_sum
from suffice.knees.noise import Noise
from suffice.knees.outline import above_chord
from suffice.knees.pooling import Groups

MOST_KNOTS = 24


@dataclass(frozen=True)
class LineSearch:
    """The broken line that describes a curve best, and the evidence for all those of two knots or more."""

    line: BrokenLine
    regression: Regression
    log_evidence: float  # with the prior
    spiky: BrokenLine | None  # a far better fit that follows a few samples out and back, if there is one

    @property
    def is_smooth(self) -> bool:
        """Whether the knots only trace one bend: all turn one way, and the chief runs into the next."""
        turns = np.diff(self.line.slopes)
        chief = int(np.abs(turns).argmax())
        rounded, straight = (lengths[max(chief - 1, 0) : chief + 1] for lengths in self.line.between_knots())
        is_round = self.line.widths[chief] > 1 / self.regression.groups.x.size
        runs_on = not rounded.size or (straight < 1.5 * rounded).any()
        return bool(turns.min() * turns.max() > 0 and is_round and runs_on)

    def smoothed(self) -> tuple[Floats, float]:
        """Return the fit at the groups, with any drifting part of its residuals, and its uncertainty."""
        regression = self.regression
        model = int(regression.log_evidence.argmax())
        blur = regression.noise.blur(model, regression.levels[model])
        # The fit's own error, of which about half differs from one place to the next.
        error = (
            math.sqrt(regression.levels[model] * self.line.places.size / regression.groups.weight.sum()) / 2
        )
        blur = math.hypot(blur, error)
        return regression.smoothed(regression.groups.y, model), blur


def search_broken_lines(groups: Groups, families: list[Noise]) -> LineSearch | None:
    """Fit a broken line for each count of knots, as long as they all matter, and compare their evidence."""
    most = min(MOST_KNOTS, groups.x.size // priors.POINTS_PER_KNOT - 1)
    if most < 2:
        return None
    price = (priors.LEAST_KNOT_GAIN * np.ptp(above_chord(groups.x, groups.y))) ** 2
    fits = BatchFit(groups, _best_polylines(groups, most, price), priors.WIDEST_ROUNDING)
    worthwhile = max(1 + int((fits.squares + price * fits.counts).argmin()), 2)
    log_priors = fits.log_priors(families[0].least_sd)
    discount = slow_noise_discount(groups)
    lines, regressions, evidences, merits = [], [], [], []
    for at in range(worthwhile):
        line = fits.line(at)
        columns = tents(line, groups.x)
        for noise in families:
            regression = Regression(groups, noise, columns)
            lines.append(line)
            regressions.append(regression)
            evidences.append(log_sum(regression.log_evidence) + log_priors[at])
            discounts = np.where(noise.is_slow, discount, 0)
            merits.append(log_sum(regression.log_evidence - discounts) + log_priors[at])
    is_spiky = np.array([_is_spiky(line, groups) for line in lines])
    best, overall = int(np.where(is_spiky, -np.inf, merits).argmax()), int(np.argmax(merits))
    counted = [evidences[at] for at, line in enumerate(lines) if line.places.size > 1 and not is_spiky[at]]
    return LineSearch(
        lines[best],
        regressions[best],
        log_sum(np.array(counted)) if counted else -math.inf,
        lines[overall] if merits[overall] > merits[best] + priors.WILD**2 / 2 else None,
    )


def slow_noise_discount(groups: Groups) -> float:
    """In a scatter, noise that drifts has paid its price in the prior already."""
    return 0 if groups.is_scatter else priors.SLOW_NOISE_DISCOUNT


def _is_spiky(line: BrokenLine, groups: Groups) -> bool:
    """Whether the line turns out and back within a few samples. That is what outliers do, and not curves."""
    if line.places.size < 2:
        return False
    x, y = line.vertices
    ranks = np.interp(x, groups.x, groups.rank)
    # Pooling smears a spike over three groups.
    longest = max(priors.LONGEST_SPIKE + 1, min(3 * groups.width.max(), 4 * priors.LONGEST_SPIKE))
    rises = np.diff([y, above_chord(x, y)])
    out, back = rises[:, :-1], rises[:, 1:]
    # A jump that overshoots a little is no spike.
    returns = np.abs(out + back) < 0.75 * np.maximum(np.abs(out), np.abs(back))
    is_brief = (ranks[2:] - ranks[:-2] <= longest) & (x[2:] - x[:-2] <= longest / groups.x.size)
    return bool((returns & is_brief).any())


def least_squares_line(groups: Groups, count: int) -> BrokenLine:
    """Return the broken line with `count` sharp knots that fits best, from several starts."""
    polylines = _best_polylines(groups, min(count + 1, groups.x.size - 2), None)
    starts = [polylines[count - 1], np.quantile(groups.x, np.arange(1, count + 1) / (count + 1))]
    starts += [np.delete(longer, at) for longer in polylines[count:] for at in range(count + 1)]
    fits = BatchFit(groups, starts, SHARP, tolerance=1e-9)
    return fits.line(int(fits.squares.argmin()))


def _best_polylines(groups: Groups, most: int, price: float | None) -> list[Floats]:
    """Return the inner vertices of the best polylines through 1, 2, and up to `most` of the points.

    Given the `price` of a knot in mean squared error, stop at the last count that may be worth it.
    """
    x, y, size = groups.x, groups.y, groups.x.size
    weight = groups.weight / groups.weight.sum()
    # Measured from each piece's own first point, so that short pieces lose no digits.
    run, rise = x - x[:, None], y - y[:, None]
    is_later = run > 0
    terms = np.array([run * run, run * rise, rise * rise]) * weight
    xx, xy, yy = sums = (terms * is_later).cumsum(2)
    slope = rise / np.where(is_later, run, 1)
    piece = np.where(is_later, yy - slope * (2 * xy - slope * xx), np.inf)
    # The first and the last piece need not pass through the curve's ends, which are as noisy as any point.
    ends = np.array([(terms * ~is_later).sum(2), sums[:, :, -1]])[:, :, 1:-1]
    first, last = ends[:, 2] - ends[:, 1] ** 2 / ends[:, 0]

    arriving = np.ascontiguousarray(piece[1:-1, 1:-1].T)
    total, inner = first, np.arange(size - 2)
    previous: list[list[int]] = []
    polylines: list[Floats] = []
    squares: list[float] = []
    for _ in range(most):
        whole = total + last
        path = [int(whole.argmin())]
        squares.append(max(float(whole[path[0]]), 0))
        for step in reversed(previous):
            path.append(step[path[-1]])
        polylines.append(x[1:-1][path[::-1]])
        if price is not None and len(squares) >= 2 * _worthwhile(squares, size, price) + 4:
            break
        longer = arriving + total
        before = longer.argmin(1)
        total = longer[inner, before]
        previous.append(before.tolist())
    return polylines if price is None else polylines[: max(_worthwhile(squares, size, price), 2)]


def _worthwhile(squares: list[float], size: int, price: float) -> int:
    """Return the count beyond which knots fit independent noise, by BIC, or gain less than their price."""
    counts = range(len(squares))
    by_noise = min(counts, key=lambda k: size * math.log(squares[k] + 1e-12) + 2 * k * math.log(size))
    return 1 + min(by_noise, min(counts, key=lambda k: squares[k] + price * k))
