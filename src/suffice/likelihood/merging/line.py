"""The bins of all channels as one line of cells, on which a binning is a rising array of points.

Bin k holds the cells from points[k] up to points[k + 1]. Channels that must merge alike lie side by side, as
the rows of the same cells.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from suffice.binning.floors import Floors
from suffice.core.arrays import Floats, Positions
from suffice.likelihood.model import Flags

Firsts = dict[str, list[int]]


class Line:
    """`background` holds each bin's yield and variance, on which the floors are set."""

    def __init__(
        self,
        channels: Mapping[str, slice],
        tied: Sequence[Sequence[str]],
        keep: Collection[str],
        background: tuple[Floats, Floats],
    ) -> None:
        self.channels, self.groups = channels, tied
        sizes = [channels[group[0]].stop - channels[group[0]].start for group in tied]
        self.starts: Positions = np.cumsum([0, *sizes])
        self.size = int(self.starts[-1])
        # The model's bin in each row of each cell, or −1.
        self.bins = np.full((self.size, max(map(len, tied))), -1)
        self.is_fixed = np.zeros(self.size + 1, bool)
        self.is_fixed[self.starts] = True
        for group, start, size in zip(tied, self.starts, sizes, strict=False):
            for row, name in enumerate(group):
                self.bins[start : start + size, row] = channels[name].start + np.arange(size)
            if any(name in keep for name in group):
                self.is_fixed[start : start + size] = True
        # What a bin that starts at each point adds to the count.
        self.widths: Positions = np.append((self.bins >= 0).sum(axis=1), 0)
        self._background = self.running(np.array(background))

    @property
    def finest(self) -> Positions:
        return np.arange(self.size + 1)

    @property
    def coarsest(self) -> Positions:
        return np.flatnonzero(self.is_fixed)

    def count(self, points: Positions) -> int:
        return int(self.widths[points].sum())

    def running(self, table: Floats) -> Floats:
        """Turn [columns, bins] into sums over the cells before each point, [points, rows, columns]."""
        sums = np.zeros((self.size + 1, self.bins.shape[1], len(table)))
        sums[1:] = table.T[self.bins]
        sums[1:][self.bins < 0] = 0.0
        return np.cumsum(sums, axis=0, out=sums)

    def meets(self, floors: Floors | None, starts: Positions, stops: Positions) -> Flags:
        """Say which bins have enough background. Without floors, even an empty one will do."""
        if floors is None:
            return np.ones(np.broadcast(starts, stops).shape, bool)
        sums = self._background[stops] - self._background[starts]
        return np.asarray((floors.met(sums[..., 0], sums[..., 1]) | (self.bins[starts] < 0)).all(axis=-1))

    def tightest(self, floors: Floors, count: int) -> Positions:
        """Close up to `count` bins, each as soon as both it and the rest of its channel meet the floors."""
        points, spare = [0], count - self.count(self.coarsest)
        for stop in self.coarsest[1:]:
            while points[-1] < stop:
                start, ends = np.array(points[-1]), np.arange(points[-1] + 1, stop if spare > 0 else 0)
                enough = self.meets(floors, start, ends) & self.meets(floors, ends, np.array(stop))
                points.append(int(ends[enough.argmax()] if enough.any() else stop))
                spare -= int(self.widths[start]) if enough.any() else 0
        return np.array(points)

    def firsts(self, points: Positions) -> Firsts:
        """Return the first old bin of each new bin, by channel."""
        found: Firsts = {}
        for group, start, stop in zip(self.groups, self.starts, self.starts[1:], strict=False):
            found |= {name: (points[(start <= points) & (points < stop)] - start).tolist() for name in group}
        return {name: found[name] for name in self.channels}
