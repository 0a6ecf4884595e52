"""Sources too large to hold: search on a sample of the whole, then refine on the rows near the borders."""

from functools import partial

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.layout import COUNT, Bins, Coordinates
from suffice.binning.sampling import Subsample
from suffice.binning.search.settle import Labelling
from suffice.binning.space import Space
from suffice.core.arrays import Floats
from suffice.core.blocks import Block, Source, join
from suffice.core.workers import Workers
from suffice.rules.quantizer import Quantizer

BORDER_VALUES = 1 << 22
MOST_BORDER_SHARE = 0.15
MOST_BORDER_PASSES = 3
SETTLED = 1e-4  # a border pass that gains less efficiency than this is the last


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


def _split_off_border(
    coords: Coordinates, rule: Quantizer, bins: Bins, limit: float, block: Block
) -> tuple[Floats, Block]:
    """Return the totals of the rows that are safely inside their bins, and the other rows themselves."""
    alone = Workers(1)
    rows = passes.make_rows(block.scores, block.weights, coords, alone)
    labels = rule.label_block(block)
    # Strictly below the limit, so that a mass of equal rows cannot flood the border.
    near = np.flatnonzero(passes.move_margins(rows, labels, bins, coords, alone) < limit)
    near = near[block.weights[near] != 0] if len(block.weights) else near
    labels[near] = rule.n_bins
    return passes.count_totals(rows, labels, rule.n_bins + 1, coords, alone)[:-1], block.part(near)
