"""Checks that each variation leaves each process, in each file, a plausible yield."""

from collections import defaultdict
from functools import partial
from typing import Self

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.errors import InputError
from suffice.design.simulation import NOMINAL, OBSERVED, Batch, Simulation, side_name

PLAUSIBLE = 3.0  # the largest factor on a yield
DEVIATIONS = 3.0  # of the nominal yield's own noise, that a few migrating events may explain


class SideYields:
    """For each source, `[2 + sides, processes]`: Σw, Σw², and what each side changes in Σw."""

    def __init__(self, n_processes: int, n_sides: int) -> None:
        self.sums: dict[str, Floats] = defaultdict(partial(np.zeros, (2 + n_sides, n_processes)))

    def add(self, batch: Batch) -> None:
        if batch.side == OBSERVED:
            return
        sums = self.sums[batch.source]
        if batch.side != NOMINAL:
            sums[2 + batch.side] += np.bincount(batch.processes, batch.weights, sums.shape[1])
            return
        members = batch.processes == np.arange(sums.shape[1])[:, None]
        sums += (members @ np.column_stack([batch.weights, batch.weights**2, batch.changes])).T

    def merge(self, other: Self) -> None:
        for source, sums in other.sums.items():
            self.sums[source] += sums

    def check(self, simulation: Simulation) -> None:
        if not self.sums:
            return
        is_pooled = np.zeros((simulation.n_sides, len(simulation.processes)), bool)
        for place in simulation.pooled:
            is_pooled[place] = True
        for source, sums in self.sums.items():
            _check(simulation, sums, ~is_pooled, [source])
        for side, process in simulation.pooled:
            sources = [source for source, sums in self.sums.items() if sums[2 + side, process] > 0]
            is_this = np.zeros_like(is_pooled)
            is_this[side, process] = True
            _check(simulation, np.sum(list(self.sums.values()), axis=0), is_this, sources)


def _check(simulation: Simulation, sums: Floats, is_checked: Floats, sources: list[str]) -> None:
    nominal, squares, changes = sums[0], sums[1], sums[2:]
    varied = nominal + changes
    is_far = (varied * PLAUSIBLE < nominal) | (varied > PLAUSIBLE * nominal)
    is_bad = is_checked & is_far & (changes**2 > DEVIATIONS**2 * squares) & (nominal > 0)
    for side, process in np.argwhere(is_bad)[:1]:
        where = f" in {', '.join(sources[:3])}" if any(sources) else ""
        raise InputError(
            f"The {side_name(simulation.variations, side)} changes the yield of "
            f"{simulation.processes[process]!r}{where} from {nominal[process]:.4g} to "
            f"{varied[side, process]:.4g}. Varied weights must be whole weights, not factors on the nominal "
            "ones, and another sample must be normalised like the nominal one. "
            "Give factors as ScaleFactors, or as factor in an analysis file."
        )
