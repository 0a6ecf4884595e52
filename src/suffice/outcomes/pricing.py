"""What the searches of ordered cells and of labels share: settings, prices, and the table of intervals.

Bins maximise the log likelihood less a price for each cut. A price is half a quantile of χ², so that it means
the same for any number of classes. The first cut costs most, because it decides whether the feature says
anything. The constants of the searches were chosen by cross-validation on public tables, and their false
alarms measured on simulated noise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from suffice.binning.cells import Floors
from suffice.binning.trends import TRENDS
from suffice.core.arrays import Floats, Labels, Positions
from suffice.outcomes.families import SQUARES, WEIGHT, Family

# The share of noise features that are cut. It falls as 1 / √rows, since a large table can be strict for free.
MOST_FALSE_ALARMS, FEWEST_FALSE_ALARMS, ALARMS_AT_ONE_ROW = 0.1, 0.01, 3.0
LEAST_SHARE = 0.002  # of a feature's gain, which every cut must add however many rows there are
FEWEST_POINTS, MOST_POINTS = 20, 64  # a finer grid only gives noise more places to choose from
FEW_CELLS = 48  # that are all searched
TAIL_STEPS = 2.0 ** np.arange(32)


@dataclass(frozen=True)
class Settings:
    family: Family
    min_share: float
    min_effective_rows: float
    trends: Sequence[str] = tuple(TRENDS)
    most_bins: int | None = None

    def floors(self, weight: float) -> Floors:
        # Differences of running sums leave an empty interval a trace of weight.
        return Floors(max(self.min_share, 1e-9) * weight, self.min_effective_rows)

    def price(self, tail: float) -> float:
        return half_chi_square(self.family.degrees, tail)


class PricedSplit(NamedTuple):
    margin: float  # by which the evidence for any cut exceeds its price
    bins: Labels | None = None  # of each cell, if the margin is positive
    trend: str | None = None


NO_SPLIT = PricedSplit(-np.inf)


class IntervalTable(NamedTuple):
    """Every interval between some points, as `[end, start]`. The whole range is not one of them."""

    points: Positions
    running: Floats  # the totals up to each point
    gains: Floats  # log likelihoods, or −inf where a floor is broken
    means: Floats
    whole: float  # the log likelihood of one bin
    least_price: float


def intervals_between(running: Floats, points: Positions, floors: Floors, family: Family) -> IntervalTable:
    running = running.take(points, axis=1)
    totals = running[:, :, None] - running[:, None]
    likelihoods = family.likelihood(totals)
    gains = np.where(hold(floors, totals), likelihoods, -np.inf)
    gains[-1, 0] = -np.inf
    whole = float(likelihoods[-1, 0])
    strength = float(likelihoods.trace(-1)) - whole - family.degrees * (len(points) - 2) / 2
    return IntervalTable(points, running, gains, family.mean(totals), whole, LEAST_SHARE * strength)


def grid(running_weight: Floats, least_weight: float) -> Positions:
    """Choose the points between cells that a search may use: quantiles, and a few more in each tail."""
    n_cells, weight = len(running_weight) - 1, float(running_weight[-1])
    count = int(min(max(math.sqrt(weight) / 2, FEWEST_POINTS), MOST_POINTS))
    if n_cells <= max(count, FEW_CELLS):
        return np.arange(n_cells + 1)
    step, tails = weight / count, least_weight * TAIL_STEPS
    tails = tails[(tails < 0.75 * step) & (tails > step / 16)]
    points = running_weight.searchsorted(np.concatenate([np.arange(1, count) * step, tails]) * (1 - 1e-12))
    is_chosen = np.zeros(n_cells + 1, bool)
    is_chosen[0] = is_chosen[-1] = is_chosen[points] = True
    is_chosen[running_weight.searchsorted(weight - tails * (1 - 1e-12), side="right") - 1] = True
    # A value that many rows share gets a point on either side.
    is_chosen[points[running_weight[points] - running_weight[points - 1] > step] - 1] = True
    return is_chosen.nonzero()[0]


def false_alarms(weight: float) -> float:
    return min(max(ALARMS_AT_ONE_ROW / math.sqrt(max(weight, 1.0)), FEWEST_FALSE_ALARMS), MOST_FALSE_ALARMS)


@lru_cache(maxsize=1024)
def half_chi_square(degrees: int, tail: float) -> float:
    return float(chdtri(degrees, tail)) / 2


def hold(floors: Floors, totals: Floats) -> NDArray[np.bool_]:
    return floors.met(totals[WEIGHT], totals[SQUARES])


def running_sums(cells: Floats) -> Floats:
    running = np.zeros((len(cells), cells.shape[1] + 1))
    cells.cumsum(axis=1, out=running[:, 1:])
    return running


def between(running: Floats, points: Positions) -> Floats:
    """Return the totals of the intervals between neighbouring points."""
    return running.take(points[1:], axis=1) - running.take(points[:-1], axis=1)


def bins_between(points: Positions) -> Labels:
    return np.arange(len(points) - 1, dtype=np.int32).repeat(points[1:] - points[:-1])
