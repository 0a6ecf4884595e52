"""From the totals of a feature's cells to its bins: the most log likelihood, less a price for each cut.

A price is half a quantile of χ², so that it means the same for any number of classes. The first cut costs
most, because it decides whether the feature says anything. The constants were set on simulated tables.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from suffice.binning.cells import Floors
from suffice.binning.trends import Path, best_path
from suffice.core.arrays import Floats, Labels, Positions
from suffice.outcomes.families import SQUARES, WEIGHT, Family

# The share of noise features that are cut. It falls as 1 / √rows, since a large table can afford to be strict.
MOST_FALSE_ALARMS, FEWEST_FALSE_ALARMS, ALARMS_AT_ONE_ROW = 0.1, 0.01, 3.0
# The parts of it that go to a test for a step and to one for a slope, which overlap.
STEP_PART, SLOPE_PART = 0.35, 0.7
MISSING_FALSE_ALARMS = 0.01  # for a bin of missing values, when the others have no cut
# Neighbouring cuts are correlated, so g places for one are worth about g to this power independent tests.
TESTS_PER_PLACE = 0.7
# For each trend, the tails of χ² that price a further cut and the trend itself. A trend forbids most of the
# cuts that noise offers, so its cuts can be cheap.
PRICES = {
    "increasing": (0.65, 1.0),
    "decreasing": (0.65, 1.0),
    "peak": (0.65, 0.002),
    "valley": (0.65, 0.002),
    "free": (0.002, 1.0),
}
GROUP_TAIL = 0.4  # prices a further group of levels
# A bin pays half the log of how far its share falls short of the larger of these. Where the likelihood is flat, as along a
# gentle trend, even bins do best on new rows.
USUAL_SHARE, USUAL_ROWS = 1 / 8, 40
LEAST_SHARE = 0.002  # of a feature's gain, which every cut must add however many rows there are
# A few clear steps are preferred to a trend if they fit better than a polynomial, each paying these nats.
STEP_COST, DEGREE_COST, MOST_DEGREES = 4.0, 1.0, 3
FLAT_TAIL = 0.05
# Sorting L levels of noise and halving them gains L / π nats on those rows, and loses as much on others.
# So each level adds to the first cut's price: enough to keep false alarms rare, and with many levels enough to
# make up for that loss. Later cuts gain the smaller steps of a normal distribution's best quantisers.
FIRST_ORDERING, ORDERING_LOSS, LATER_ORDERING = 0.6, 0.75, 0.05
# Several steps together, as of a peak, must beat the price of one by this much to be as rare in noise.
SEVERAL_STEPS = 3.5
FEWEST_POINTS, MOST_POINTS = 20, 64  # a finer grid only gives noise more places to choose from
FEW_CELLS = 48  # that are all searched


@dataclass(frozen=True)
class Settings:
    family: Family
    min_share: float
    min_effective_rows: float
    trends: Sequence[str] = tuple(PRICES)
    most_bins: int | None = None

    def floors(self, totals: Floats) -> Floors:
        weight = float(totals[WEIGHT].sum())
        # Differences of running sums leave an empty interval a trace of weight.
        return Floors(max(self.min_share, 1e-9) * weight, self.min_effective_rows)

    def false_alarms(self, totals: Floats) -> float:
        level = ALARMS_AT_ONE_ROW / math.sqrt(max(totals[WEIGHT].sum(), 1.0))
        return min(max(level, FEWEST_FALSE_ALARMS), MOST_FALSE_ALARMS)

    def price(self, tail: float) -> float:
        return float(chdtri(self.family.degrees, tail)) / 2


class Split(NamedTuple):
    margin: float  # by which the best intervals beat a single one; they are kept if it is positive
    bins: Labels  # of each cell
    trend: str | None = None


class Grouping(NamedTuple):
    """Cells are the ordinary ones, then each special code, then the missing values."""

    margin: float  # the largest of the evidence for any bin, and the statistic of the permutation test
    bins: Labels  # of every cell, even an empty one
    n_intervals: int
    trend: str | None


def group_cells(totals: Floats, n_ordinary: int, is_ordered: bool, settings: Settings) -> Grouping:
    """Return the bins of a feature, from its totals `[statistics, cells]`."""
    family, floors = settings.family, settings.floors(totals)
    totals = totals[: family.n_searched]
    ordinary, extra = totals[:, :n_ordinary], totals[:, n_ordinary:]
    split = (_split_ordered if is_ordered else _split_levels)(ordinary, floors, settings)
    own = split.bins if split.margin > 0 else np.zeros(n_ordinary, np.int32)
    n_intervals = int(own.max()) + 1
    bins = np.concatenate([own, np.full(extra.shape[1], -1, np.int32)])
    is_filled = totals[WEIGHT] > 0
    margin = split.margin
    if is_filled[n_ordinary:].any():
        whole = ordinary.sum(axis=1, keepdims=True)
        gains = family.likelihood(extra) + family.likelihood(whole) - family.likelihood(extra + whole)
        is_large = _hold(floors, extra) & _hold(floors, whole)
        margins = np.where(is_large, gains - settings.price(MISSING_FALSE_ALARMS), -np.inf)
        margin = max(margin, float(margins.max()))
        # The user asked for the special codes' bins. Missing values must earn theirs.
        is_apart = is_filled[n_ordinary:].copy()
        is_apart[-1] = is_large[-1] and (n_intervals > 1 or margins[-1] > 0)
        if not is_filled[:n_ordinary].any():
            first = int(is_filled[n_ordinary:].argmax())
            bins[n_ordinary + first], is_apart[first] = 0, False
        bins[n_ordinary:][is_apart] = n_intervals + np.arange(is_apart.sum())
    if not is_ordered:
        bins[:n_ordinary][~is_filled[:n_ordinary]] = -1 if n_intervals > 1 else 0
    _place_the_rest(totals, bins, n_intervals, family)
    return Grouping(margin, bins, n_intervals, split.trend if n_intervals > 1 else None)


def merged(totals: Floats, bins: Labels) -> Floats:
    """Add cells up into bins, along the second axis. Cells of bin −1 are left out."""
    n_bins = bins.max() + 2
    return np.array([np.bincount(bins + 1, statistic, n_bins)[1:] for statistic in totals])


def _place_the_rest(totals: Floats, bins: Labels, n_intervals: int, family: Family) -> None:
    """A cell without a bin joins the interval whose mean is nearest its own, which keeps any trend.

    An empty one, such as missing values that were never seen, joins that nearest to the overall mean.
    """
    if n_intervals == 1:
        bins[bins < 0] = 0
        return
    intervals = merged(totals, bins)[:, :n_intervals]
    is_empty = totals[WEIGHT] <= 0
    joining = np.column_stack([totals.sum(axis=1), totals[:, (bins < 0) & ~is_empty]])
    places = [_places(part, family) for part in (intervals, joining)]
    nearest = np.square(places[0][:, :, None] - places[1][:, None]).sum(axis=0).argmin(axis=0)
    bins[(bins < 0) & ~is_empty] = nearest[1:]
    bins[bins < 0] = nearest[0]


def _places(totals: Floats, family: Family) -> Floats:
    return family.mean(totals)[None] if family.degrees == 1 else family.scores(totals) / totals[WEIGHT]


def _split_ordered(cells: Floats, floors: Floors, settings: Settings) -> Split:
    """Describe a gentle curve by many cheap cuts, or sharp steps by a few that each stand out."""
    family, running = settings.family, running_sums(cells)
    points = _grid(running[WEIGHT], floors.weight)
    gains, means = _intervals(running[:, points], floors, family)
    one_cut = gains[:, 0] + gains[-1]
    n_places = np.isfinite(one_cut).sum()
    if not n_places:
        return _whole(cells)
    alarms = settings.false_alarms(cells)
    first = settings.price(alarms * STEP_PART / n_places**TESTS_PER_PLACE if n_places > 1 else alarms)
    coarse = np.diff(running[:, points])
    least = LEAST_SHARE * _gain(coarse, family)
    path, trend = _best_trend(gains, means, running[WEIGHT, points], least, settings)
    if path.value == -np.inf:
        return _whole(cells)
    curves = _polynomial_gains(coarse, family)
    margin = max(one_cut.max(), path.value - SEVERAL_STEPS) - float(family.likelihood(running[:, -1])) - first
    margin = max(margin, curves[0] - settings.price(alarms * SLOPE_PART))
    cuts = points[path.points]
    if margin > 0 and len(points) > 3:
        price = max(first, least)
        steps = points[best_path(gains - price, means, trend, settings.most_bins).points]
        if len(points) < running.shape[1]:
            finer = np.union1d(points, _sharper_cuts(running, points, steps, family))
            gains, means = _intervals(running[:, finer], floors, family)
            steps = finer[best_path(gains - price, means, trend, settings.most_bins).points]
        if settings.most_bins == 2 or _is_stepwise(cells, running, steps, curves, family):
            cuts = steps
    return Split(margin, _bins_between(cuts), _trend_of(np.diff(running[:, cuts]), family))


def _best_trend(
    gains: Floats, means: Floats, running_weight: Floats, least_price: float, settings: Settings
) -> tuple[Path, str]:
    """Return the best intervals of any allowed trend. Their value counts the price of all cuts but one."""
    usual = max(USUAL_SHARE * running_weight[-1], USUAL_ROWS)
    gains = gains + np.log(np.maximum((running_weight[:, None] - running_weight) / usual, 1e-300)) / 2
    found = []
    for trend in settings.trends:
        cut_tail, trend_tail = PRICES[trend]
        price = max(settings.price(cut_tail), least_price)
        path = best_path(gains - price, means, trend, settings.most_bins)
        found.append((Path(path.value + 2 * price - settings.price(trend_tail), path.points), trend))
    return max(found, key=lambda pair: pair[0].value)


def _is_stepwise(cells: Floats, running: Floats, steps: Positions, curves: Floats, family: Family) -> bool:
    """Whether the steps fit better than any of the polynomials, and leave no slope between them."""
    stepwise = _score_gain(np.diff(running[:, steps]), family) - STEP_COST * (len(steps) - 2)
    if stepwise <= max(curves - DEGREE_COST * np.arange(1, len(curves) + 1)):
        return False
    slopes = np.concatenate([_polynomial_gains(cells[:, a:b], family)[:1] for a, b in pairwise(steps)])
    return not len(slopes) or bool(2 * slopes.sum() < chdtri(family.degrees * len(slopes), FLAT_TAIL))


def _polynomial_gains(cells: Floats, family: Family) -> Floats:
    """Return half the χ² of a line in the ranks, of a parabola, and so on."""
    filled = cells[:, cells[WEIGHT] > 0]
    weights = filled[WEIGHT]
    scores = family.scores(filled)
    ranks = (2 * weights.cumsum() - weights) / weights.sum() - 1
    powers = np.vander(ranks, min(MOST_DEGREES + 1, len(ranks)), increasing=True)
    orthonormal = np.linalg.qr(powers * np.sqrt(weights)[:, None])[0][:, 1:]
    return np.asarray(np.square(scores / np.sqrt(weights) @ orthonormal).sum(axis=0).cumsum() / 2)


def _score_gain(bins: Floats, family: Family) -> float:
    """Return half the χ² of some bins."""
    scores = family.scores(bins)
    return float((scores**2 / bins[WEIGHT]).sum() - (scores.sum(axis=1) ** 2).sum() / bins[WEIGHT].sum()) / 2


def _sharper_cuts(running: Floats, points: Positions, cuts: Positions, family: Family) -> list[int]:
    """Return the best place for each cut between the grid's points on either side of it."""
    sharper = []
    for before, cut, after in zip(cuts, cuts[1:], cuts[2:], strict=False):
        place = points.searchsorted(cut)
        trials = np.arange(points[place - 1] + 1, points[place + 1])
        low, high = (
            running[:, trials] - running[:, before, None],
            running[:, after, None] - running[:, trials],
        )
        sharper.append(int(trials[np.argmax(family.likelihood(low) + family.likelihood(high))]))
    return sharper


def _trend_of(bins: Floats, family: Family) -> str | None:
    if family.degrees > 1:
        return None
    rises = np.diff(family.mean(bins)) > 0
    turns = np.count_nonzero(np.diff(rises))
    return [("decreasing", "increasing"), ("valley", "peak"), ("free", "free")][min(turns, 2)][int(rises[0])]


def _split_levels(cells: Floats, floors: Floors, settings: Settings) -> Split:
    """Group levels in the order of their shrunken means, or else part a few that stand out from the rest."""
    family = settings.family
    filled = np.flatnonzero(cells[WEIGHT] > 0)
    if len(filled) < 2:
        return _whole(cells)
    levels, n_levels = cells[:, filled], len(filled)
    weights, scores = levels[WEIGHT], family.scores(levels)
    scores = scores - scores.sum(axis=1, keepdims=True) * (weights / weights.sum())
    if len(scores) > 1:
        direction = np.linalg.eigh(scores / weights @ scores.T)[1][:, -1]
        scores = direction[None] * np.sign(direction[-1] or 1.0) @ scores
    # The levels' true variance, from the excess of χ², says how many rows of noise each mean is worth.
    excess = float((scores[0] ** 2 / weights).sum()) - (n_levels - 1)
    prior_rows = weights.sum() / max(excess, np.sqrt(n_levels))
    order = np.argsort(scores[0] / (weights + prior_rows), kind="stable")
    running = running_sums(levels[:, order])

    spare = n_levels - 2 + np.sqrt((n_levels - 2) * (family.degrees - 1))
    first = max(settings.price(settings.false_alarms(cells)) + FIRST_ORDERING * spare, ORDERING_LOSS * spare)
    later = settings.price(GROUP_TAIL) + LATER_ORDERING * spare
    split = _split_running(running, _grid(running[WEIGHT], floors.weight), first, later, floors, settings)
    if split.margin <= 0 and n_levels > 3:
        whole = running[:, -1:]
        alone = family.likelihood(levels) + family.likelihood(whole - levels) - family.likelihood(whole)
        price = settings.price(FEWEST_FALSE_ALARMS / n_levels)
        stands_out = alone > price
        if stands_out.any():
            sides = np.sign(scores[0]) * stands_out
            order = np.argsort(sides, kind="stable")
            points = np.unique([0, (sides < 0).sum(), (sides <= 0).sum(), n_levels])
            apart = _split_running(running_sums(levels[:, order]), points, price, price, floors, settings)
            if apart.margin <= 0:
                return _whole(cells)._replace(margin=max(split.margin, apart.margin))
            split = apart
    bins = np.zeros(cells.shape[1], np.int32)
    bins[filled[order]] = split.bins
    return Split(split.margin, bins)


def _split_running(
    running: Floats, points: Positions, first: float, later: float, floors: Floors, settings: Settings
) -> Split:
    family = settings.family
    gains, means = _intervals(running[:, points], floors, family)
    price = max(later, LEAST_SHARE * _gain(np.diff(running[:, points]), family))
    path = best_path(gains - price, means, "free", settings.most_bins)
    if path.value == -np.inf:
        return _whole(running[:, 1:])
    margin = path.value - float(family.likelihood(running[:, -1])) + 2 * price - first
    return Split(margin, _bins_between(points[path.points]))


def _intervals(running: Floats, floors: Floors, family: Family) -> tuple[Floats, Floats]:
    """Return the gain and the mean of each interval, `[end, start]`. The whole range is not one of them."""
    totals = running[:, :, None] - running[:, None]
    is_allowed = _hold(floors, totals)
    is_allowed[-1, 0] = False
    allowed = totals[:, is_allowed]
    gains, means = np.full(is_allowed.shape, -np.inf), np.zeros(is_allowed.shape)
    gains[is_allowed] = family.likelihood(allowed)
    means[is_allowed] = family.mean(allowed)
    return gains, means


def _grid(running_weight: Floats, least_weight: float) -> Positions:
    """Choose the points between cells that a search may use: quantiles, and a few more in each tail."""
    n_cells, weight = len(running_weight) - 1, running_weight[-1]
    count = int(min(max(np.sqrt(weight) / 2, FEWEST_POINTS), MOST_POINTS))
    if n_cells <= max(count, FEW_CELLS):
        return np.arange(n_cells + 1)
    tails = least_weight * 2.0 ** np.arange(32)
    tails = tails[(tails < 0.75 * weight / count) & (tails > weight / count / 16)]
    lower = np.concatenate([np.arange(1, count) * (weight / count), tails])
    points = running_weight.searchsorted(lower * (1 - 1e-12))
    upper = running_weight.searchsorted(weight - tails * (1 - 1e-12), side="right") - 1
    # A value that many rows share gets a point on either side.
    is_heavy = running_weight[points] - running_weight[points - 1] > weight / count
    return np.unique(np.concatenate([[0, n_cells], points, upper, points[is_heavy] - 1]))


def running_sums(cells: Floats) -> Floats:
    running = np.zeros((len(cells), cells.shape[1] + 1))
    np.cumsum(cells, axis=1, out=running[:, 1:])
    return running


def _gain(cells: Floats, family: Family) -> float:
    """What the cells gain over one bin, less what noise would."""
    noise: float = family.degrees * (cells.shape[1] - 1) / 2
    return float(family.likelihood(cells).sum() - family.likelihood(cells.sum(axis=1))) - noise


def _hold(floors: Floors, totals: Floats) -> np.ndarray:
    return floors.met(totals[WEIGHT], totals[SQUARES])


def _bins_between(cuts: Positions) -> Labels:
    return np.repeat(np.arange(len(cuts) - 1, dtype=np.int32), np.diff(cuts))


def _whole(cells: Floats) -> Split:
    return Split(-np.inf, np.zeros(cells.shape[1], np.int32))
