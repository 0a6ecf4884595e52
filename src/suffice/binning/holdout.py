"""A random share of any source's rows, reweighted to stand for all of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from suffice.core import seeds
from suffice.core.blocks import Block, MemorySource, Outcome, Source, Sum, held
from suffice.core.workers import Workers

LEAST_HELD_ROWS = 20


@dataclass(frozen=True)
class Side:
    share: float  # that is held out
    is_held: bool
    seed: int

    def has(self, block: Block) -> NDArray[np.bool_]:
        """Decide by the row's number alone, so that blocks of any size agree."""
        generator = np.random.Generator(seeds.stream(self.seed).advance(block.start))
        held_out = generator.random(len(block.scores)) < self.share
        return held_out if self.is_held else ~held_out

    def reweighted(self, block: Block) -> Block:
        kept = self.share if self.is_held else 1 - self.share
        return block._replace(weights=block.all_weights() * self.has(block) / kept)


class Streamed:
    def __init__(self, source: Source, side: Side) -> None:
        self.source, self.side = source, side
        self.names, self.n_columns, self.estimated_by = source.names, source.n_columns, source.estimated_by

    def map(self, task: Callable[[Block], Outcome], workers: Workers) -> Iterable[Outcome]:
        return self.source.map(partial(_on_side, self.side, task), workers)

    def add_up(self, task: Callable[[Block], Sum], workers: Workers) -> Sum:
        return self.source.add_up(partial(_on_side, self.side, task), workers)

    def locate(self, row: int) -> str:
        return self.source.locate(row)


def split(source: Source, share: float, seed: int) -> tuple[Source, Source]:
    """Return the rows to train on, and those held out. Each side keeps the other's rows, without weight."""
    sides = (Side(share, False, seed), Side(share, True, seed))
    train, rest = (
        held(side.reweighted(source.whole), source)
        if isinstance(source, MemorySource)
        else Streamed(source, side)
        for side in sides
    )
    return train, rest


def _on_side(side: Side, task: Callable[[Block], Outcome], block: Block) -> Outcome:
    return task(side.reweighted(block))
