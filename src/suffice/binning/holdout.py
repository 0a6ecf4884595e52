"""A share of any source's rows, reweighted to stand for all of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suffice.binning.moments import Moments, measure
from suffice.core import folds
from suffice.core.blocks import Block, MemorySource, Outcome, Source, Sum, source_like
from suffice.core.errors import InputError
from suffice.core.workers import Workers

LEAST_HELD_ROWS = 20
LEAST_OF_A_CLASS = 5  # held-out rows; a rate's error is not known from fewer
CONSTANT = 1e-10  # a score whose variance is less than this share of its mean square does not vary


@dataclass(frozen=True)
class Side:
    share: float  # that is held out
    is_held_out: bool
    seed: int
    strata: folds.Strata = None  # only for rows in memory, which are one block

    def has(self, block: Block) -> NDArray[np.bool_]:
        drawn = folds.draws(len(block.scores), self.seed, start=block.start, strata=self.strata)
        return drawn < self.share if self.is_held_out else drawn >= self.share

    def reweighted(self, block: Block) -> Block:
        kept = self.share if self.is_held_out else 1 - self.share
        return block._replace(weights=block.all_weights() * self.has(block) / kept)

    def of(self, source: Source) -> Source:
        """The other side's rows stay, without weight, so that every row keeps its number."""
        if isinstance(source, MemorySource):
            return source_like(self.reweighted(source.whole), source)
        return StreamedSide(source, self)


class StreamedSide:
    def __init__(self, source: Source, side: Side) -> None:
        self.source, self.side = source, side
        self.names, self.n_columns, self.estimated_by = source.names, source.n_columns, source.estimated_by

    def map(self, task: Callable[[Block], Outcome], workers: Workers) -> Iterable[Outcome]:
        return self.source.map(partial(_on_side, self.side, task), workers)

    def add_up(self, task: Callable[[Block], Sum], workers: Workers) -> Sum:
        return self.source.add_up(partial(_on_side, self.side, task), workers)

    def locate(self, row: int) -> str:
        return self.source.locate(row)


class Split(NamedTuple):
    training: Source
    held_out: Source


def split(source: Source, share: float, seed: int, outcome: str | None, workers: Workers) -> Split | str:
    """Return the two sides, or why these rows cannot give an honest held-out figure."""
    whole = measure(source, workers)
    if whole.n_rows * min(share, 1 - share) < LEAST_HELD_ROWS:
        raise InputError(
            f"{whole.n_rows} rows are too few to hold out a share of {share:g}. Leave validation out."
        )
    strata = strata_of(source, outcome)
    if strata is not None and (rarest := _rarest(strata)) * share < LEAST_OF_A_CLASS:
        return (
            f"The rarest class has {rarest} rows, too few to hold any out. "
            "So all rows were fitted, and these figures are optimistic."
        )
    sides = Split(*(Side(share, is_held_out, seed, strata).of(source) for is_held_out in (False, True)))
    # Any bins keep all of a constant score. A stream is too long for that to happen by chance.
    if isinstance(source, MemorySource) and any(
        _varying(measure(s, workers)) < _varying(whole) for s in sides
    ):
        return (
            "So few rows carry some score that it is constant on one side of the split. "
            "So all rows were fitted, and these figures are optimistic."
        )
    return sides


def strata_of(source: Source, outcome: str | None) -> folds.Strata:
    """Return each row's class, if the scores are centred indicators of classes. 0 marks no weight."""
    if outcome != "classes" or not isinstance(source, MemorySource):
        return None
    classes = 1 + (source.scores > 0) @ np.arange(1, source.n_columns + 1)
    return np.where(source.whole.all_weights() != 0, classes, 0)


def _rarest(strata: NDArray[np.integer]) -> int:
    counts = np.bincount(strata)[1:]
    return int(counts[counts > 0].min())


def _varying(moments: Moments) -> int:
    squares = moments.information.diagonal() / moments.weight
    return int(np.sum(np.abs(squares - moments.mean**2) > CONSTANT * np.abs(squares)))


def _on_side(side: Side, task: Callable[[Block], Outcome], block: Block) -> Outcome:
    return task(side.reweighted(block))
