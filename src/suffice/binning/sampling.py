"""A reweighted sample of a source, small enough to search in memory."""

from functools import partial
from typing import NamedTuple

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.kernels import coreset
from suffice.binning.layout import Coordinates
from suffice.binning.space import Space
from suffice.core import seeds
from suffice.core.arrays import Floats, Labels
from suffice.core.blocks import Block, MemorySource, Source, join, source_like
from suffice.core.workers import Workers

SAMPLE_VALUES = 1 << 21
MOST_SAMPLE_ROWS = 400_000


class Subsample(NamedTuple):
    source: MemorySource  # reweighted to stand for all rows
    chances: Floats  # with which each row was drawn; empty if all rows are here

    @property
    def is_whole(self) -> bool:
        return not len(self.chances)


def draw(
    source: Source, space: Space, evenly: bool, seed: int, workers: Workers, most_rows: int = MOST_SAMPLE_ROWS
) -> Subsample:
    """Draw by weight and information, or `evenly`, which keeps effective rows in proportion."""
    size = min(most_rows, SAMPLE_VALUES // source.n_columns)
    if space.moments.n_rows <= size:
        whole = (
            source
            if isinstance(source, MemorySource)
            else source_like(join(list(source.map(_same, workers))), source)
        )
        return Subsample(whole, np.empty(0))
    task = (
        partial(_draw_evenly, size / space.moments.n_rows)
        if evenly
        else partial(_draw_by_worth, space.coords, size)
    )
    blocks, chances = zip(*source.map(partial(task, seed), workers), strict=True)
    return Subsample(source_like(join(blocks), source), np.concatenate(chances))


def _same(block: Block) -> Block:
    return block


def _drawn(block: Block, positions: Labels, chances: Floats) -> tuple[Block, Floats]:
    part = block.part(positions)
    gaps = block.gaps()
    return join([part._replace(weights=part.all_weights() / chances), gaps]), np.r_[
        chances, np.ones(len(gaps.scores))
    ]


def _draw_evenly(chance: float, seed: int, block: Block) -> tuple[Block, Floats]:
    generator, n_rows = seeds.generator(seed, block.start), len(block.scores)
    positions = np.sort(generator.choice(n_rows, generator.binomial(n_rows, chance), replace=False))
    return _drawn(block, positions.astype(np.int32), np.full(len(positions), chance))


def _draw_by_worth(coords: Coordinates, size: int, seed: int, block: Block) -> tuple[Block, Floats]:
    positions, weights = np.empty(len(block.scores), np.int64), np.empty(len(block.scores))
    own_seed = int(seeds.generator(seed, block.start).integers(1 << 62))
    count = coreset.draw_sample(
        passes.make_rows(block.scores, block.weights, coords, Workers(1)),
        coords,
        size,
        own_seed,
        positions,
        weights,
    )
    return _drawn(
        block, positions[:count].astype(np.int32), block.all_weights()[positions[:count]] / weights[:count]
    )
