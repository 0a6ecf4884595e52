"""Sources too large to hold: search on a sample of the whole, then refine on the rows near the borders."""

from functools import partial
from typing import NamedTuple

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.kernels import coreset
from suffice.binning.layout import COUNT, Bins, Coordinates, Rows
from suffice.binning.search.settle import Labelling
from suffice.binning.space import Space
from suffice.core import seeds
from suffice.core.arrays import Floats, Labels
from suffice.core.blocks import Block, MemorySource, Source, held, join
from suffice.core.workers import Workers
from suffice.rules.quantizer import Quantizer

SAMPLE_VALUES, BORDER_VALUES = 1 << 21, 1 << 22
MOST_SAMPLE_ROWS = 400_000
MOST_BORDER_SHARE = 0.15
MOST_BORDER_PASSES = 3
SETTLED = 1e-4  # a border pass that gains less efficiency than this is the last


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
            else held(join(list(source.map(_same, workers))), source)
        )
        return Subsample(whole, np.empty(0))
    task = (
        partial(_draw_evenly, size / space.moments.n_rows)
        if evenly
        else partial(_draw_by_worth, space.coords, size)
    )
    blocks, chances = zip(*source.map(partial(task, seed), workers), strict=True)
    return Subsample(held(join(blocks), source), np.concatenate(chances))


def refine(source: Source, space: Space, rule: Quantizer, sample: Subsample, workers: Workers) -> Quantizer:
    """Settle the rows near the borders against the exact totals of all the others."""
    coords = space.coords
    some = passes.make_rows(sample.source.scores, sample.source.weights, coords, workers)
    share = min(MOST_BORDER_SHARE, BORDER_VALUES / (source.n_columns + 1) / space.moments.n_rows)
    for _ in range(MOST_BORDER_PASSES):
        labels = rule.label(some.scores, workers)
        bins = passes.derive(coords, passes.count_totals(some, labels, rule.n_bins, coords, workers))[0]
        margins = passes.move_margins(some, labels, bins, coords, workers)
        limit = float(np.quantile(margins, share, weights=1 / sample.chances, method="inverted_cdf"))
        inner, borders = np.zeros_like(bins.totals), []
        for totals, border in source.map(partial(_split_off_border, coords, rule, bins, limit), workers):
            inner += totals
            borders.append(border)
        border = join(borders)
        del borders
        if not len(border.scores):
            break
        rows = passes.make_rows(border.scores, border.weights, coords, workers)
        state = Labelling(rows, coords, rule.label(rows.scores, workers), rule.n_bins, workers, inner)
        state.recount()
        before = space.efficiency(state.value)
        state.settle()
        if not state.bins.totals[:, COUNT].all() or state.value == -np.inf:
            break
        planes = state.planes()
        rule = Quantizer.from_planes(space.raw_planes(planes), rule.names)
        if space.efficiency(state.value) - before < SETTLED:
            break
    return rule


def _same(block: Block) -> Block:
    return block


def _ready(block: Block, coords: Coordinates) -> Rows:
    return passes.make_rows(block.scores, block.weights, coords, Workers(1))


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
    count = coreset.draw_sample(_ready(block, coords), coords, size, own_seed, positions, weights)
    return _drawn(
        block, positions[:count].astype(np.int32), block.all_weights()[positions[:count]] / weights[:count]
    )


def _split_off_border(
    coords: Coordinates, rule: Quantizer, bins: Bins, limit: float, block: Block
) -> tuple[Floats, Block]:
    """Return the totals of the rows that are safely inside their bins, and the other rows themselves."""
    rows, labels, alone = _ready(block, coords), rule.label_block(block), Workers(1)
    # Strictly below the limit, so that a mass of equal rows cannot flood the border.
    near = np.flatnonzero(passes.move_margins(rows, labels, bins, coords, alone) < limit)
    near = near[block.weights[near] != 0] if len(block.weights) else near
    labels[near] = rule.n_bins
    return passes.count_totals(rows, labels, rule.n_bins + 1, coords, alone)[:-1], block.part(near)
