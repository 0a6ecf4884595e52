"""Fine cells along a discriminant. All events are added up in them once, and every candidate merges them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from suffice.binning.cells import Thresholds, TooFewRows, voronoi_cells
from suffice.core.arrays import Floats, Labels
from suffice.core.workers import Workers
from suffice.design.simulation import Layout
from suffice.rules.design import ChannelBins, label_channels
from suffice.rules.discriminants import Discriminant
from suffice.rules.edges import EdgeRule
from suffice.rules.quantizer import Quantizer

WHOLE_CHANNEL = ChannelBins(None, np.zeros(1, np.int32))
RESOLVED = 1e-9  # values closer than this share of their size may be one value, rounded in two ways


@dataclass(frozen=True, eq=False)
class CellGrid:
    """Cells are numbered through all channels. A kept channel is one cell."""

    discriminant: Discriminant
    channels: Sequence[ChannelBins]
    places: Floats  # [cells, numbers] each cell's mean discriminant, whitened if it has several numbers
    extents: Floats  # [channels, 2] the least and the greatest first number
    strength: float = 1.0  # of the signal, at which a score was learnt

    @property
    def n_cells(self) -> int:
        return len(self.places)

    @property
    def is_line(self) -> bool:
        return bool(self.places.shape[1] == 1)

    @cached_property
    def channel_of(self) -> Labels:
        sizes = [channel.n_bins for channel in self.channels]
        return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

    @cached_property
    def is_cut(self) -> NDArray[np.bool_]:
        return np.array([channel.cells is not None for channel in self.channels])[self.channel_of]

    def merged(self, groups: Labels) -> list[ChannelBins]:
        """Return the bins of a rule that joins the cells into these groups."""
        bins = []
        for code, channel in enumerate(self.channels):
            own = groups[self.channel_of == code]
            own = own - own.min()
            if isinstance(channel.cells, EdgeRule):
                edges = channel.cells.edges[own[1:] != own[:-1]]
                bins.append(ChannelBins(EdgeRule(edges), np.arange(len(edges) + 1, dtype=np.int32)))
            else:
                bins.append(ChannelBins(channel.cells, own))
        return bins


@dataclass(frozen=True, eq=False)
class GridMaker:
    """Lays grids over the learning sample."""

    layout: Layout
    codes: Labels  # each event's channel
    is_signal: NDArray[np.bool_]
    weights: Floats  # signed
    sizes: Floats  # positive

    def line(
        self, discriminant: Discriminant, values: Floats, n_cells: int, n_even: Sequence[int] = ()
    ) -> CellGrid:
        """For each count in `n_even`, the edges of the usual binnings are among the grid's."""
        channels = []
        for code, is_kept in enumerate(self.layout.is_kept):
            rows = self.codes == code
            if is_kept or not rows.any():
                channels.append(WHOLE_CHANNEL)
                continue
            edges = _edges(values[rows], self.weights[rows], self.is_signal[rows], n_cells, n_even)
            channels.append(ChannelBins(EdgeRule(edges), np.arange(len(edges) + 1, dtype=np.int32)))
        cells = label_channels(channels, self.codes, values[None])
        count = sum(channel.n_bins for channel in channels)
        sizes = np.bincount(cells, self.sizes, count).clip(min=1e-300)
        places = np.bincount(cells, self.sizes * values, count) / sizes
        return CellGrid(discriminant, channels, places[:, None], self._extents(values))

    def mosaic(
        self, discriminant: Discriminant, numbers: Floats, n_cells: int, seed: int, workers: Workers
    ) -> CellGrid | None:
        """Return compact cells over several numbers, unless those take too few values."""
        channels, places = [], []
        for code, is_kept in enumerate(self.layout.is_kept):
            rows = np.flatnonzero(self.codes == code)
            if is_kept or not len(rows):
                channels.append(WHOLE_CHANNEL)
                places.append(np.zeros((1, len(numbers))))
                continue
            try:
                found = voronoi_cells(
                    numbers[:, rows].T, self.sizes[rows], n_cells, seed=seed, workers=workers
                )
            except TooFewRows:
                return None
            cells = Quantizer.from_planes(found.planes, None)
            channels.append(ChannelBins(cells, np.arange(cells.n_bins, dtype=np.int32)))
            places.append(np.pad(found.places, [(0, 0), (0, len(numbers) - found.places.shape[1])]))
        return CellGrid(discriminant, channels, np.vstack(places), self._extents(numbers[0]))

    def _extents(self, values: Floats) -> Floats:
        channels = (values[self.codes == code] for code in range(len(self.layout.is_kept)))
        return np.array([(own.min(), own.max()) if len(own) else (0.0, 0.0) for own in channels])


def _edges(
    values: Floats, weights: Floats, is_signal: NDArray[np.bool_], n_cells: int, n_even: Sequence[int]
) -> Floats:
    """The floors are on the background, so the grid is finest where few of its events are left."""
    order = values.argsort()
    values, weights, is_signal = values[order], weights[order], is_signal[order]
    background = values if is_signal.all() else values[~is_signal]
    tail = np.geomspace(1, len(background) // 2 + 1, n_cells // 4).astype(np.int64) - 1
    ranks = np.r_[np.linspace(0, len(background) - 1, n_cells // 2).astype(np.int64), tail[::2], -1 - tail]
    targets = [background[ranks], _quantiles(values, weights * is_signal, n_cells // 8)]
    for count in n_even:
        targets.append(np.linspace(values[0], values[-1], count + 1)[1:-1])
        targets += [_quantiles(values, own, count) for own in (weights, balanced(weights, is_signal))]
    gaps = np.flatnonzero(np.diff(values) > RESOLVED * np.abs(values[1:]))
    thresholds = Thresholds(values[gaps], values[gaps + 1])
    chosen = np.unique(thresholds.above.searchsorted(np.concatenate(targets), side="right"))
    chosen = np.arange(len(gaps)) if len(gaps) <= n_cells else chosen[chosen < len(gaps)]
    return np.array([thresholds.edge(gap) for gap in chosen.tolist()])


def balanced(weights: Floats, is_signal: NDArray[np.bool_]) -> Floats:
    """Give the signal and the background the same total, along the first axis."""
    totals = np.abs([weights[~is_signal].sum(), weights[is_signal].sum()]).clip(min=1e-300)
    return np.asarray((weights.T / totals[is_signal.astype(np.int64)]).T)


def _quantiles(ordered: Floats, weights: Floats, count: int) -> Floats:
    below = np.maximum.accumulate(weights.cumsum())
    places = below.searchsorted(below[-1] * np.arange(1, count) / count)
    return np.asarray(ordered[places.clip(max=len(ordered) - 1)])
