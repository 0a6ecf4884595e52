"""From the totals of a feature's cells to its bins, with a place for special codes and missing values."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from suffice.core.arrays import Floats, Labels
from suffice.outcomes.families import WEIGHT, Family
from suffice.outcomes.levels import split_levels
from suffice.outcomes.ordered import split_ordered
from suffice.outcomes.pricing import FEWEST_FALSE_ALARMS, Settings, hold


class Grouping(NamedTuple):
    """Cells are the ordinary ones, then each special code, then the missing values."""

    margin: float  # the largest of the evidence for any bin, and the statistic of the permutation test
    bins: Labels  # of every cell, even an empty one
    n_intervals: int
    trend: str | None


def group_cells(totals: Floats, n_ordinary: int, is_ordered: bool, settings: Settings) -> Grouping:
    """Return the bins of a feature, from its totals `[statistics, cells]`."""
    family, floors = settings.family, settings.floors(float(totals[WEIGHT].sum()))
    totals = totals[: family.n_searched]
    ordinary, extra = totals[:, :n_ordinary], totals[:, n_ordinary:]
    is_apart, whole = extra[WEIGHT] > 0, ordinary.sum(axis=1, keepdims=True)
    local = settings
    if is_apart.any() and whole[WEIGHT, 0]:
        local = replace(settings, family=family.among(whole[:, 0]))
    margin, own, trend = (split_ordered if is_ordered else split_levels)(ordinary, floors, local)
    bins = np.full(totals.shape[1], -1, np.int32)
    bins[:n_ordinary] = 0 if own is None else own
    n_intervals = 1 if own is None else int(own.max()) + 1
    if is_apart.any():
        gains = family.likelihood(extra) + family.likelihood(whole) - family.likelihood(extra + whole)
        is_large = hold(floors, extra) & hold(floors, whole)
        margins = np.where(is_large, gains - settings.price(FEWEST_FALSE_ALARMS), -np.inf)
        margin = max(margin, float(margins.max()))
        if not whole[WEIGHT, 0]:  # bin 0 would be empty, so the first of the others takes it
            is_apart[is_apart.argmax()] = False
            is_large = hold(floors, extra)
        # The user asked for the special codes' bins. Missing values must earn theirs.
        is_apart[-1] &= is_large[-1] and (n_intervals > 1 or margins[-1] > 0 or not whole[WEIGHT, 0])
        bins[n_ordinary:][is_apart] = n_intervals + np.arange(is_apart.sum())
    _place_the_rest(totals, bins, n_intervals, family)
    return Grouping(margin, bins, n_intervals, trend)


def merged(totals: Floats, bins: Labels) -> Floats:
    """Add cells up into bins, along the second axis. Cells of bin −1 are left out."""
    return np.asarray(totals @ (bins[:, None] == np.arange(bins.max() + 1)).astype(np.float64))


def _place_the_rest(totals: Floats, bins: Labels, n_intervals: int, family: Family) -> None:
    """A cell without a bin joins the interval whose mean is nearest its own, which keeps any trend.

    An empty one, such as missing values that were never seen, joins that nearest to the overall mean.
    """
    rest = (bins < 0).nonzero()[0]
    if n_intervals == 1:
        bins[rest] = 0
        return
    joining = totals.take(rest, axis=1)
    joining = np.where(joining[WEIGHT] > 0, joining, totals.sum(axis=1, keepdims=True))
    both = np.concatenate([merged(totals, bins)[:, :n_intervals], joining], axis=1)
    places = family.mean(both)[None] if family.degrees == 1 else family.scores(both) / both[WEIGHT]
    distances = np.square(places[:, :n_intervals, None] - places[:, None, n_intervals:]).sum(axis=0)
    bins[rest] = distances.argmin(axis=0)
