"""Labelled simulation as a stream of batches, wherever it is kept.

Every systematic has two sides, numbered 2j for up and 2j + 1 for down. A side is what it changes in the
weights of the nominal events, plus any events that it adds. Varied weights change and add nothing else.
Shifted features and other samples take the nominal events' weight away, and add events in their place.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from suffice.core import progress
from suffice.core.arrays import Floats, Labels, Names, Positions
from suffice.core.columns import matches
from suffice.core.errors import InputError, listing, require
from suffice.core.roles import Roles
from suffice.core.values import class_name
from suffice.rules.inputs import IDENTIFIER, InputType

NOMINAL, OBSERVED = -1, -2  # in place of a side's number
CHANNEL, EVENT_ID = "channel", "event_id"  # the names of such columns that came without one
IDENTITY = "event identifier"  # that column's role
N_FOLDS = 4  # that the models are cross-fitted on
N_GROUPS = 8  # that are dealt into halves to validate the bins
MOST_CATEGORIES, MOST_PROCESSES, MOST_VARIATIONS, MOST_CHANNELS = 100, 50, 200, 50


class Batch(NamedTuple):
    """Some events.

    Each has a draw between 0 and 1, which its varied copies share if they can be matched with it. Its leading
    digits give the event's fold, the next its group, and the rest its priority for the learning sample.
    """

    source: str  # the nominal file that they are in or stand in for, or "" in memory
    side: int
    values: Floats  # [events, columns] as the rule encodes them
    processes: Labels
    weights: Floats
    draws: Floats
    changes: Floats  # [events, sides] for nominal events; no columns otherwise

    @property
    def folds(self) -> Positions:
        return (self.draws * N_FOLDS).astype(np.int64)

    @property
    def groups(self) -> Positions:
        return (self.draws * (N_FOLDS * N_GROUPS)).astype(np.int64) % N_GROUPS

    @property
    def priorities(self) -> Floats:
        return self.draws * (N_FOLDS * N_GROUPS) % 1

    def is_sampled(self, shares: Floats) -> NDArray[np.bool_]:
        """Whether each event is in a learning sample with these shares of the processes."""
        return self.priorities < shares[self.processes]

    def take(self, rows: slice | Positions | NDArray[np.bool_]) -> "Batch":
        arrays: list[Any] = [array[rows] for array in self[2:]]
        return Batch(self.source, self.side, *arrays)

    def pieces(self, size: int) -> Iterator["Batch"]:
        return (self.take(slice(start, start + size)) for start in range(0, len(self.weights), size))


def joined(batches: Sequence[Batch]) -> Batch:
    arrays = zip(*(batch[2:] for batch in batches), strict=True)
    return Batch(batches[0].source, batches[0].side, *map(np.concatenate, arrays))


def no_changes(n_events: int) -> Floats:
    return np.empty((n_events, 0))


@dataclass(frozen=True)
class Layout:
    """The columns of a batch: the features, then any channel, then any identifier."""

    names: Names
    types: tuple[InputType, ...]
    n_features: int
    channels: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    definitions: Mapping[str, str] = field(default_factory=dict)
    selection: str | None = None

    @property
    def channel_column(self) -> int | None:
        return self.n_features if self.channels else None

    @property
    def has_ids(self) -> bool:
        return self.types[-1] == IDENTIFIER

    @property
    def n_inputs(self) -> int:
        """The columns that may be learnt from."""
        return len(self.types) - self.has_ids

    @property
    def is_kept(self) -> NDArray[np.bool_]:
        return np.array([channel in self.keep for channel in self.channels] or [False])

    def channel_codes(self, values: Floats) -> Labels:
        return (
            values[:, self.n_features].astype(np.int32) if self.channels else np.zeros(len(values), np.int32)
        )


def channel_type(channels: Sequence[str]) -> InputType:
    """The last group holds whatever is in no channel. A rule spells flags in lower case."""
    if len(channels) > MOST_CHANNELS:
        raise InputError(f"There are {len(channels):,} channels, and the limit is {MOST_CHANNELS}.")
    groups = [[name.lower() if name in ("True", "False") else name] for name in channels]
    return InputType("category", [*groups, []], len(channels))


def kept_channels(keep: Any, channels: Sequence[str]) -> tuple[str, ...]:
    found: list[str] = []
    for name in map(class_name, [keep] if np.isscalar(keep) else keep if keep is not None else ()):
        if not (alike := matches(name, channels)):
            known = f"the channels are {listing(channels)}" if channels else "there are no channels"
            raise InputError(f"keep names {name!r}, but {known}.")
        found += alike
    return tuple(dict.fromkeys(found))


class Part(Protocol):
    """What one worker can read by itself, such as a file with all its trees."""

    def batches(self, only_nominal: bool) -> Iterator[Batch]: ...


class Accumulator(Protocol):
    def add(self, batch: Batch) -> None: ...

    def merge(self, other: Self) -> None: ...


Total = TypeVar("Total", bound=Accumulator)


@dataclass(frozen=True)
class Simulation:
    layout: Layout
    processes: tuple[str, ...]
    variations: tuple[str, ...]
    parts: Sequence[Part]
    roles: Roles
    mirrored: frozenset[int] = frozenset()  # the sides that were not given
    # Sides of a process that come from other files, and so match the nominal ones only as a whole.
    pooled: frozenset[tuple[int, int]] = frozenset()
    moving: frozenset[int] = frozenset()  # the columns that some variation may shift
    has_data: bool = False
    paths: Sequence[Path] = ()
    on_cluster: bool = False

    @property
    def n_sides(self) -> int:
        return 2 * len(self.variations)

    def add_up(self, start: Callable[[], Total], stage: str, only_nominal: bool = False) -> Total:
        """Pass every batch to an accumulator that `start` makes."""
        if self.on_cluster:
            return self._add_up_on_dask(start, stage, only_nominal)
        total, n_events = start(), 0
        for part in self.parts:
            for batch in part.batches(only_nominal):
                progress.report("{}, after {:,} events", stage, n_events)
                total.add(batch)
                n_events += len(batch.weights)
        return total

    def with_mirrors(self, changes: Floats) -> Floats:
        """Fill in the sides that were not given, along the first axis."""
        for side in self.mirrored:
            changes[side] = -changes[side ^ 1]
        return changes

    def _add_up_on_dask(self, start: Callable[[], Total], stage: str, only_nominal: bool) -> Total:
        """Each part is one task, and is read where that runs. Only the sums travel."""
        dask = require("dask", "dask", "A scheduler")
        progress.report("{} on the cluster", stage)
        read = dask.delayed(partial(_add_part, start, only_nominal), traverse=False)
        totals = [read(dask.delayed(part, traverse=False)) for part in self.parts]
        while len(totals) > 1:
            totals = [dask.delayed(_merged)(start, totals[at : at + 4]) for at in range(0, len(totals), 4)]
        total: Total = totals[0].compute()
        return total


def side_name(variations: Sequence[str], side: int) -> str:
    return f"{'down' if side % 2 else 'up'} side of the variation {variations[side // 2]!r}"


def _add_part(start: Callable[[], Total], only_nominal: bool, part: Part) -> Total:
    total = start()
    for batch in part.batches(only_nominal):
        total.add(batch)
    return total


def _merged(start: Callable[[], Total], totals: Sequence[Total]) -> Total:
    merged = start()
    for total in totals:
        merged.merge(total)
    return merged
