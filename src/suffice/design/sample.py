"""The nominal events that the models learn from: all of them, or of a large process a random share."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.errors import InputError
from suffice.design.simulation import Batch, Simulation, joined

LEAST_EVENTS = 20  # of a process, so that every training fold has some
MOST_EVENTS, MOST_VALUES = 600_000, 1 << 24
THINNING = 2**-0.25  # shares are powers of this, so that the order of reading makes no difference


@dataclass(frozen=True, eq=False)
class LearningSample:
    events: Batch
    shares: Floats  # [processes] of their events that it holds
    yields: Floats  # [processes] Σw and Σw² over all events
    squares: Floats

    @cached_property
    def weights(self) -> Floats:
        """Signed weights that stand for all events."""
        return self.events.weights / self.shares[self.events.processes]

    @cached_property
    def sizes(self) -> Floats:
        """Positive weights that add up to each process's yield."""
        sizes, processes = np.abs(self.events.weights), self.events.processes
        return np.asarray(sizes * (self.yields / np.bincount(processes, sizes))[processes])


class _Reservoir:
    def __init__(self, n_processes: int, most: int) -> None:
        self.most = most
        self.batches: list[Batch] = []
        self.shares = np.ones(n_processes)
        self.sums = np.zeros((3, n_processes))  # of 1, w and w²
        self.n_unthinned = 0

    def add(self, batch: Batch) -> None:
        for power, sums in enumerate(self.sums):
            sums += np.bincount(batch.processes, batch.weights**power * (batch.weights != 0), len(sums))
        self._keep(batch)

    def merge(self, other: Self) -> None:
        self.sums += other.sums
        self.shares = np.minimum(self.shares, other.shares)
        for batch in other.batches:
            self._keep(batch)

    def thinned(self) -> Batch:
        events = joined(self.batches)
        priorities = events.priorities
        for process in range(len(self.shares)):
            own = priorities[events.processes == process]
            while np.count_nonzero(own < self.shares[process]) > self.most:
                self.shares[process] *= THINNING
        self.batches = [events.take(events.is_sampled(self.shares))]
        self.n_unthinned = 0
        return self.batches[0]

    def _keep(self, batch: Batch) -> None:
        self.batches.append(batch.take(batch.is_sampled(self.shares) & (batch.weights != 0)))
        self.n_unthinned += len(self.batches[-1].weights)
        if self.n_unthinned > self.most:
            self.thinned()


def draw_sample(simulation: Simulation) -> LearningSample:
    n_processes = len(simulation.processes)
    most = min(MOST_EVENTS, MOST_VALUES // len(simulation.layout.types)) // n_processes
    reservoir = simulation.add_up(partial(_Reservoir, n_processes, most), "sampling", only_nominal=True)
    counts, yields, squares = reservoir.sums
    for name, count, total in zip(simulation.processes, counts, yields, strict=True):
        if count < LEAST_EVENTS:
            raise InputError(
                f"The process {name!r} has {count:.0f} events with weight, and needs at least "
                f"{LEAST_EVENTS}. Merge it with a similar process, or simulate more."
            )
        if total <= 0:
            raise InputError(
                f"The process {name!r} has a yield of {total:g}, which must be positive. "
                "Merge it with a similar process, or simulate more."
            )
    events = reservoir.thinned()
    if simulation.layout.has_ids:
        for code, name in enumerate(simulation.processes):
            if len(np.unique(events.values[events.processes == code, -1])) < LEAST_EVENTS // 2:
                raise InputError(
                    f"event_id takes too few values in the process {name!r} to tell its events apart. "
                    "Name a column such as the event number, or none."
                )
    return LearningSample(events, reservoir.shares, yields, squares)
