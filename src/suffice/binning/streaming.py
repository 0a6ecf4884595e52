"""Sources too large to hold: a rule from a sample is refined on the rows near its borders.

One pass keeps those rows and adds up all the others. The rule then moves no further than is sure to leave
every other row in its bin, so the same pass has given its exact totals.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.kernels.borders import clearances
from suffice.binning.kernels.exchange import ROUNDOFF
from suffice.binning.layout import COUNT, Coordinates, LloydOptions, Rows
from suffice.binning.problem import Problem
from suffice.binning.reports.assess import Assessment, Tally
from suffice.binning.sampling import Subsample
from suffice.binning.space import Space
from suffice.compiled.planes import highest_planes
from suffice.compiled.sizes import TILE
from suffice.core.arrays import Floats, Labels, Singles
from suffice.core.blocks import Block, join
from suffice.core.workers import Workers
from suffice.rules.quantizer import Quantizer

BORDER_VALUES = 1 << 22
MOST_BORDER_SHARE = 0.15
MOST_BORDER_PASSES = 3
SETTLED = 1e-4  # another pass is made only for more efficiency than this
STEPS = 12


class Border(NamedTuple):
    inner: Tally  # of the rows that are clear of every border; its concentration is that of all rows
    rows: Block


def refine(problem: Problem, rule: Quantizer, sample: Subsample) -> tuple[Quantizer, Assessment]:
    """Return the refined rule, with its exact figures on all rows."""
    space = problem.space
    workers = problem.workers
    coords = space.coords
    some = passes.make_rows(sample.source.scores, sample.source.weights, coords, workers)
    totals = passes.count_totals(some, rule.label(some.scores, workers), rule.n_bins, coords, workers)
    bins, value = passes.derive(coords, totals)
    planes = passes.nearest_planes(bins, passes.gradient(coords, bins)).astype(np.float32)
    share = min(MOST_BORDER_SHARE, BORDER_VALUES / (some.scores.shape[1] + 1) / space.moments.n_rows)
    for n_passes in range(1, MOST_BORDER_PASSES + 1):
        margins = _clearances(some, planes)[1]
        limit = float(np.quantile(margins, share, weights=1 / sample.chances, method="inverted_cdf"))
        radius = limit - _rounding(planes, space)
        if not (0 < radius < np.inf and value > -np.inf):
            break
        border = _border(problem, planes, limit)
        rows = passes.make_rows(border.rows.scores, border.rows.weights, coords, workers)
        proposal, value = _proposal(rows, planes, border.inner.totals, coords, workers)
        found = [
            _exact(rows, border.inner, own, problem) for own in (planes, _within(radius, planes, proposal))
        ]
        refined, known = max(found, key=lambda pair: pair[1].objective)
        if not known.tally.totals[:, COUNT].all():
            break
        if not space.efficiency(value) > known.efficiency + SETTLED or n_passes == MOST_BORDER_PASSES:
            return refined, known
        rule = refined
        planes = proposal
    return rule, problem.assess(rule)


def _clearances(rows: Rows, planes: Singles) -> tuple[Labels, Singles]:
    labels = np.empty(len(rows.tiles) * TILE, np.int32)
    margins = np.empty(len(labels), np.float32)
    clearances(rows, planes, labels, margins)
    return labels[: len(rows.scores)], margins[: len(rows.scores)]


def _rounding(planes: Singles, space: Space) -> float:
    """Bound the error in a clearance: float32's in two heights, and float64's in the rule's own."""
    single = 4 * (space.rank + 8) * ROUNDOFF * float(np.linalg.norm(planes, axis=1).max())
    return single + space.rounding(space.raw_planes(planes.astype(np.float64)))


def _border(problem: Problem, planes: Singles, limit: float) -> Border:
    task = partial(_split_off_border, problem.space.coords, planes, limit)
    outcomes = iter(problem.source.map(task, problem.workers))
    inner, first = next(outcomes)
    blocks = [first]
    for tally, block in outcomes:
        inner += tally
        blocks.append(block)
    return Border(inner, join(blocks))


def _split_off_border(coords: Coordinates, planes: Singles, limit: float, block: Block) -> Border:
    alone = Workers(1)
    rows = passes.make_rows(block.scores, block.weights, coords, alone)
    labels, margins = _clearances(rows, planes)
    # Strictly below the limit, so that a mass of equal rows cannot flood the border.
    near = np.flatnonzero(margins < limit)
    near = near[block.weights[near] != 0] if len(block.weights) else near
    labels[near] = len(planes)
    totals = passes.count_totals(rows, labels, len(planes) + 1, coords, alone)[:-1]
    return Border(Tally(totals, passes.concentration(rows, coords, alone)), block.part(near))


def _proposal(
    rows: Rows, planes: Singles, inner: Floats, coords: Coordinates, workers: Workers
) -> tuple[Singles, float]:
    """Take Lloyd steps in which only the border's rows move, and return the planes and their value."""
    bins = passes.derive(coords, inner)[0]
    proposal = planes.copy()
    options = LloydOptions(STEPS, 1.6, 0.7, SETTLED / 100 * coords.scale, 0.0)
    return proposal, passes.run_lloyd(rows, coords, proposal, passes.unassigned(rows), bins, options, workers)


def _within(radius: float, planes: Singles, proposal: Singles) -> Floats:
    """Go towards `proposal` until the difference of some two planes has changed by `radius`."""
    change = proposal.astype(np.float64) - planes
    farthest = max(float(np.linalg.norm(change - own, axis=1).max()) for own in change)
    return np.asarray(planes + change * (radius / max(farthest, radius)))


def _exact(
    rows: Rows, inner: Tally, planes: Floats | Singles, problem: Problem
) -> tuple[Quantizer, Assessment]:
    space = problem.space
    workers = problem.workers
    raw = space.raw_planes(planes.astype(np.float64))
    labels = highest_planes(rows.scores, raw, workers)[0]
    totals = inner.totals + passes.count_totals(rows, labels, len(raw), space.coords, workers)
    return Quantizer.from_planes(raw, problem.source.names), Assessment(
        space, Tally(totals, inner.concentration)
    )
