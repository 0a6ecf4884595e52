"""The ways of merging a grid's cells into categories, which a design chooses among.

Optimising labelled yields freely chases their noise. Calibrated shares give smooth yields, which are less
noisy but may overpromise, so most candidates are fitted to those, or to a blend of both.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import itemgetter

import numpy as np

from suffice.binning.cells import Cells, Floors, best_groups, best_intervals, merge_to_floors
from suffice.core.arrays import Floats, Labels, Positions
from suffice.core.workers import Workers
from suffice.design.grids import CellGrid, balanced
from suffice.design.tally import FilledGrid
from suffice.likelihood.templates import Templates, sum_by
from suffice.rules.discriminants import EfficientScore
from suffice.rules.edges import EdgeRule

QUANTILES, EQUAL_WIDTHS, TRANSFORMATION_D = BASELINES = "quantiles", "equal widths", "transformation D"
BLEND = 0.3  # of the labelled yields
FEW_NUISANCES = 8  # that the full search takes on all events
FEW_IN_A_TRIAL = 4  # and in each of the many trials
ROUNDS = 4
SETTLED = 0.002  # a change in the log variance, below which further rounds gain nothing
RIDGE = 1e-9  # so that redundant nuisances do no harm


@dataclass(frozen=True, eq=False)
class Sums:
    """What a candidate is fitted to. The floors hold for `counted`."""

    grid: CellGrid
    labelled: Templates
    smooth: Floats  # [processes, cells]
    counted: Templates
    is_whole: bool  # or only a half, for a trial
    _cells: dict[tuple[float, float], Cells] = field(default_factory=dict)

    def cells(self, blend: float, strength: float) -> Cells:
        """Return the cells that may be merged, with the kept channels' information as a prior."""
        if (blend, strength) not in self._cells:
            own, is_cut = self.labelled, self.grid.is_cut
            per_yield = own.variances.sum(axis=1) / np.abs(own.yields.sum(axis=1)).clip(min=1e-300)
            # A kept channel needs no smoothing, and the classifier may never have seen it.
            yields = np.where(is_cut, self.smooth, own.yields)
            smooth = own.with_sums(yields, yields * per_yield[:, None], own.varied)
            linear = smooth.blended(own, blend).linear(strength)
            is_kept = ~is_cut & linear.usable
            kept = linear.slopes[:, is_kept]
            prior = np.diag(linear.prior) + kept / linear.variance[is_kept] @ kept.T
            weights, squares = (sums[is_cut] for sums in self.counted.background)
            self._cells[blend, strength] = Cells(
                linear.variance[is_cut],
                linear.slopes.T[is_cut],
                prior,
                range(linear.n_signals),
                weights,
                squares,
            )
        return self._cells[blend, strength]


@dataclass(frozen=True, eq=False)
class Candidate:
    """`merge(sums, n)` numbers n bins among the cells that may be merged, or raises `FloorError`."""

    name: str
    filled: FilledGrid
    merge: Callable[[Sums, int], Labels]

    def groups(self, sums: Sums, n_bins: int) -> Labels:
        """Return each cell's category, numbered through all channels."""
        grid = self.filled.grid
        own = np.zeros(grid.n_cells, np.int64)
        own[grid.is_cut] = self.merge(sums, n_bins - int(np.count_nonzero(~grid.is_cut)))
        return np.unique(grid.channel_of * np.int64(grid.n_cells) + own, return_inverse=True)[1].astype(
            np.int32
        )


def list_candidates(
    grids: Sequence[FilledGrid], strengths: Sequence[float], floors: Floors, seed: int
) -> list[Candidate]:
    """The first grid is along the classifier's signal output."""
    output = grids[0]
    found = [Candidate(name, output, partial(_usual_bins, name)) for name in BASELINES]
    has_shares = output.sums.smooth.any()
    blends = {"smooth": 0.0, "blended": BLEND} if has_shares else {"labelled": 1.0}
    for strength in strengths:
        for word, blend in blends.items():
            found.append(
                Candidate(f"edges on {word} yields", output, partial(_edges, blend, strength, floors))
            )
    for filled in grids[1:]:
        score = filled.grid.discriminant
        if not isinstance(score, EfficientScore):
            merges = (partial(_grouped, strength, floors, seed) for strength in strengths)
            found += [Candidate("cells of the shares, grouped", filled, merge) for merge in merges]
            continue
        name = f"efficient score of the {'features' if score.basis else 'shares'}"
        strength = filled.grid.strength
        if filled.grid.is_line:
            found.append(Candidate(f"edges on the {name}", filled, partial(_score_edges, strength, floors)))
            merge = partial(_edges, BLEND, strength, floors)
            found.append(Candidate(f"edges on the {name}, fitted to blended yields", filled, merge))
        else:
            merge = partial(_grouped, strength, floors, seed)
            found.append(Candidate(f"cells of the {name}, grouped", filled, merge))
    return found


def _edges(blend: float, strength: float, floors: Floors, sums: Sums, n_bins: int) -> Labels:
    cells = sums.cells(blend, strength)
    n_signals = len(sums.labelled.signals)
    if cells.derivatives.shape[1] <= n_signals + (FEW_NUISANCES if sums.is_whole else FEW_IN_A_TRIAL):
        return _intervals(cells, sums.grid, n_bins, floors)
    # The full search slows with every nuisance. They drop out of it once the way that they follow the signals
    # is fixed, so that way and the bins are found in turn. Half steps keep the two from oscillating.
    # A few nuisances without a prior stay in, since only the bins can measure them.
    prior = np.asarray(cells.prior)
    free = n_signals + np.flatnonzero(prior.diagonal()[n_signals:] == 0)
    searched = [*range(n_signals), *free[:FEW_IN_A_TRIAL].tolist()]
    places = np.arange(len(cells.weights))
    covariance = _covariance(cells, (places * 2 * n_bins // len(places)).astype(np.int32), searched)
    following = covariance @ np.linalg.inv(covariance[searched])
    found: list[tuple[float, Labels]] = []
    for _ in range(ROUNDS):
        fewer = replace(
            cells, derivatives=cells.derivatives @ following, prior=following.T @ prior @ following
        )
        bins = _intervals(fewer, sums.grid, n_bins, floors)
        covariance = _covariance(cells, bins, searched)
        found.append((np.linalg.slogdet(covariance[:n_signals, :n_signals])[1], bins))
        if len(found) > 1 and abs(found[-1][0] - found[-2][0]) < SETTLED:
            break
        following = (following + covariance @ np.linalg.inv(covariance[searched])) / 2
    return min(found, key=itemgetter(0))[1]


def _covariance(cells: Cells, bins: Labels, some: list[int]) -> Floats:
    """Return that of all parameters with some of them, `[parameters, some]`."""
    information = _information(_added(cells, bins))
    information += np.diag(RIDGE * information.diagonal() + 1e-200)
    return np.asarray(np.linalg.solve(information, np.eye(len(information))[:, some]))


def _information(cells: Cells) -> Floats:
    is_filled = cells.weights > 0
    slopes = cells.derivatives[is_filled]
    return np.asarray(slopes.T / cells.weights[is_filled] @ slopes + np.asarray(cells.prior))


def _score_edges(strength: float, floors: Floors, sums: Sums, n_bins: int) -> Labels:
    """Keep the most of the score's own variance, which no noise in the labels can mislead."""
    cells, scores = sums.cells(0.0, strength), sums.grid.places[sums.grid.is_cut]
    own = replace(cells, derivatives=cells.weights[:, None] * scores, prior=None, interest=None)
    return _intervals(own, sums.grid, n_bins, floors)


def _intervals(cells: Cells, grid: CellGrid, n_bins: int, floors: Floors) -> Labels:
    channels = grid.channel_of[grid.is_cut]
    firsts = best_intervals(cells, n_bins, floors, (np.flatnonzero(np.diff(channels)) + 1).tolist())
    return firsts.searchsorted(np.arange(len(channels)), side="right").astype(np.int32)


def _grouped(strength: float, floors: Floors, seed: int, sums: Sums, n_bins: int) -> Labels:
    """Group each channel's cells freely, and number its bins in order of purity."""
    grid, cells = sums.grid, sums.cells(BLEND, strength)
    channels, places = grid.channel_of[grid.is_cut], grid.places[grid.is_cut]
    members = [np.flatnonzero(channels == channel) for channel in np.unique(channels)]
    groups = np.empty(len(channels), np.int32)
    for rows, count in zip(members, _allot(cells, grid, members, n_bins, floors), strict=True):
        others = _some(cells, np.setdiff1d(np.arange(len(channels)), rows))
        own = replace(_some(cells, rows), prior=_information(others))
        joined = merge_to_floors(own, places[rows], floors)
        own = _added(own, joined)
        if len(own.weights) < count or own.weights.min() <= 0:
            raise floors.refuse(n_bins, n_bins - count + min(len(own.weights), count - 1))
        bins = best_groups(own, count, seed=seed, workers=Workers(1))
        groups[rows] = _purity(_added(own, bins)).argsort().argsort()[bins][joined]
    return groups


def _allot(
    cells: Cells, grid: CellGrid, members: Sequence[Positions], n_bins: int, floors: Floors
) -> list[int]:
    """Share the bins among the channels as intervals in order of purity would."""
    if len(members) == 1:
        return [n_bins]
    purity = _purity(cells)
    order = np.concatenate([rows[purity[rows].argsort()] for rows in members])
    bins = _intervals(_some(cells, order), grid, n_bins, floors)
    return [len(np.unique(bins[rows])) for rows in members]


def _purity(cells: Cells) -> Floats:
    return np.asarray(cells.derivatives[:, cells.interest].sum(axis=1) / cells.weights.clip(min=1e-300))


def _some(cells: Cells, rows: Positions) -> Cells:
    return _changed(cells, lambda table: table[rows])


def _added(cells: Cells, groups: Labels) -> Cells:
    return _changed(cells, lambda table: sum_by(groups, table.T, int(groups.max()) + 1).T)


def _changed(cells: Cells, change: Callable[[Floats], Floats]) -> Cells:
    tables = ("weights", "derivatives", "floor_weights", "floor_squares")
    changed = {name: change(getattr(cells, name)) for name in tables}
    return Cells(prior=cells.prior, interest=cells.interest, **changed)


def _usual_bins(name: str, sums: Sums, n_bins: int) -> Labels:
    """Cut the signal's output as analyses commonly do, at the grid's nearest edges, and ignore the floors.

    Transformation D gives each bin the same s/S + b/B, as TRExFitter does with equal weights for both.
    """
    grid, own = sums.grid, sums.labelled
    codes = np.unique(grid.channel_of[grid.is_cut])
    groups = []
    for code, bins in zip(codes, np.array_split(np.arange(n_bins), len(codes)), strict=True):
        cells, yields = grid.channels[code].cells, own.yields[:, grid.channel_of == code]
        assert isinstance(cells, EdgeRule)
        if name == EQUAL_WIDTHS:
            least, most = grid.extents[code]
            reached = (cells.edges - least) / (most - least)
        else:
            below = (yields if name == QUANTILES else balanced(yields, own.is_signal)).sum(axis=0).cumsum()
            reached = np.maximum.accumulate(below[:-1]) / (below[-1] or 1.0)
        begins = np.zeros(yields.shape[1], np.int32)
        if len(reached):
            begins[1 + np.abs(reached[:, None] - np.arange(1, len(bins)) / len(bins)).argmin(axis=0)] = 1
        groups.append(begins.cumsum())
    return np.concatenate(groups).astype(np.int32)
