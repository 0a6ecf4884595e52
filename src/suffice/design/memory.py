"""Simulation that is held in memory, with each side of its variations kept in the least space."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from suffice.core.arrays import Floats
from suffice.design.simulation import Batch, no_changes

VALUES_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class VariedEvents:
    """`weights` are the nominal events' on this side. `moved` replaces columns, and `others` are added."""

    weights: Floats
    moved: Mapping[int, Floats] = field(default_factory=dict)
    others: Batch | None = None

    def moves(self, nominal: Batch, rows: slice) -> Floats:
        """Return 1 for each of these events whose values change, and 0 for the rest."""
        moves = np.zeros(len(nominal.weights), bool)
        for column, values in self.moved.items():
            old, new = nominal.values[:, column], values[rows]
            moves |= (old != new) & ~(np.isnan(old) & np.isnan(new))
        return moves.astype(np.float64)


@dataclass(frozen=True, eq=False)
class HeldEvents:
    """`spans` are the runs of nominal rows from each file. A side of None is mirrored."""

    nominal: Batch
    spans: Sequence[tuple[str, int, int]]
    sides: Sequence[VariedEvents | None]
    observed: Batch | None

    def batches(self, only_nominal: bool) -> Iterator[Batch]:
        size = VALUES_AT_ONCE // (self.nominal.values.shape[1] + len(self.sides) + 4)
        for source, start, stop in self.spans:
            for first in range(start, stop, size):
                rows = slice(first, min(first + size, stop))
                batch = self.nominal.take(rows)._replace(source=source)
                yield from [batch] if only_nominal else self._varied(batch, rows)
        if only_nominal:
            return
        yield from (side.others for side in self.sides if side and side.others)
        if self.observed:
            yield self.observed

    def _varied(self, nominal: Batch, rows: slice) -> Iterator[Batch]:
        changes = np.zeros((len(self.sides), len(nominal.weights)))
        for number, side in enumerate(self.sides):
            if side is None:
                continue
            weights = side.weights[rows]
            leaving = weights * side.moves(nominal, rows) if side.moved else 0.0
            changes[number] = weights - leaving - nominal.weights
            if len(movers := np.flatnonzero(leaving)):
                moved = nominal.take(movers)
                for column, values in side.moved.items():
                    moved.values[:, column] = values[rows][movers]
                yield moved._replace(side=number, weights=weights[movers], changes=no_changes(len(movers)))
        yield nominal._replace(changes=np.ascontiguousarray(changes.T))
