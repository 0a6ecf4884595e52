"""A reweighted sample of a source, small enough to search in memory.

Rows are drawn evenly, which keeps effective rows in proportion, or by worth: half by weight and half by
information. A stream's first pass draws both kinds before it knows the totals, and thins them as it learns.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.kernels import coreset
from suffice.binning.layout import LOG_DET, Coordinates
from suffice.binning.moments import Moments, block_moments, checked
from suffice.binning.space import REDUNDANT, Space
from suffice.compiled.sizes import STRIP, padded
from suffice.core import seeds
from suffice.core.arrays import Floats, Positions
from suffice.core.blocks import Block, MemorySource, Source, join, source_like
from suffice.core.workers import Workers

SAMPLE_VALUES, POOL_FEATURE_VALUES = 1 << 21, 1 << 22
MOST_SAMPLE_ROWS = 400_000
# The first pass's rows will not do if they miss this share of the worth, or multiply the variance this much.
MOST_MISSED, MOST_VARIANCE = 0.1, 3.0
EVENLY, BY_WORTH, THINNING = range(3)  # streams of random numbers


class Subsample(NamedTuple):
    source: MemorySource  # reweighted to stand for all rows
    chances: Floats  # with which each row was drawn; empty if all rows are here

    @property
    def is_whole(self) -> bool:
        return not len(self.chances)


class Drawn(NamedTuple):
    block: Block  # with the rows' own weights
    chances: Floats


@dataclass(frozen=True, eq=False)
class Pool:
    """The rows that were drawn in the first pass over `source`, enough for samples of `size`."""

    source: Source
    size: int
    evenly: Drawn
    by_worth: Drawn
    gaps: Block


def survey(source: Source, seed: int, workers: Workers) -> tuple[Moments, Pool]:
    """Add up a stream's moments, and draw from it, in one pass."""
    outcomes = iter(source.map(partial(_survey_block, seed), workers))
    moments, size, even_part, worth_part, gaps = next(outcomes)
    evenly, by_worth = [even_part], [worth_part]
    generator = seeds.generator(seed, THINNING)
    n_held = 0
    for more, _, even_part, worth_part, own_gaps in outcomes:
        moments += more
        evenly.append(even_part)
        by_worth.append(worth_part)
        gaps = join([gaps, own_gaps]).gaps() if len(own_gaps.scores) else gaps
        n_held += len(even_part.chances)
        if n_held > size:
            evenly = [_thinned(_joined(evenly), size / moments.n_rows, generator)]
            by_worth = [_joined(by_worth)]
            if coords := _rough_coordinates(moments):
                by_worth = [_thinned(by_worth[0], size * _worth(by_worth[0].block, coords), generator)]
            n_held = 0
    return checked(source, moments, workers), Pool(source, size, _joined(evenly), _joined(by_worth), gaps)


def draw(
    source: Source,
    space: Space,
    evenly: bool,
    seed: int,
    workers: Workers,
    most_rows: int = MOST_SAMPLE_ROWS,
    pool: Pool | None = None,
) -> Subsample:
    """Draw from the pool if it will do, and otherwise make a pass."""
    n_rows = space.moments.n_rows
    size = min(most_rows, SAMPLE_VALUES // source.n_columns)
    pool = pool if pool and pool.source is source and min(size, n_rows) <= pool.size else None
    if n_rows <= size:
        if isinstance(source, MemorySource):
            return Subsample(source, np.empty(0))
        whole = pool.evenly.block if pool else join(list(source.map(_same, workers)))
        return Subsample(source_like(whole, source), np.empty(0))
    if pool and (drawn := _from_pool(pool, space, evenly, size, seed)):
        return _reweighted(drawn, pool.gaps, source)
    task = partial(_evenly, size / n_rows) if evenly else partial(_by_worth, space.coords, size)
    parts, gaps = zip(*source.map(partial(_with_gaps, partial(task, seed)), workers), strict=True)
    return _reweighted(_joined(parts), join(gaps).gaps(), source)


def _survey_block(seed: int, block: Block) -> tuple[Moments, int, Drawn, Drawn, Block]:
    """Draw as if the stream ended here, which is at least as many rows as will be needed."""
    n_rows, n_columns = block.scores.shape
    size = min(
        MOST_SAMPLE_ROWS, SAMPLE_VALUES // n_columns, POOL_FEATURE_VALUES // (block.features.shape[1] + 1)
    )
    chance = size / (block.start + n_rows)
    moments = block_moments(block)
    coords = _rough_coordinates(moments)
    by_worth = _by_worth(coords, chance * n_rows, seed, block) if coords else _evenly(0.0, seed, block)
    return moments, size, _evenly(chance, seed, block), by_worth, block.gaps()


def _rough_coordinates(moments: Moments) -> Coordinates | None:
    """Whiten the scatter about the mean. Signed or unusable values give None, and are not drawn by worth."""
    if moments.signed or not moments.weight > 0 or not np.isfinite(moments.matrix).all():
        return None
    mean = moments.mean
    scale = np.sqrt(moments.information.diagonal() / moments.weight)
    scale[scale == 0] = 1.0
    scatter = (moments.information / moments.weight - np.outer(mean, mean)) / scale / scale[:, None]
    strengths, directions = np.linalg.eigh(scatter)
    whitening = (directions / np.sqrt(np.maximum(strengths, REDUNDANT))).T / scale
    origin = np.zeros(padded(len(mean), STRIP))
    origin[: len(mean)] = mean
    base = np.diag(np.where(strengths > REDUNDANT, 0.0, 1.0))
    return Coordinates(origin, np.ascontiguousarray(whitening), base, 1 / moments.weight, 0, LOG_DET)


def _worth(block: Block, coords: Coordinates) -> Floats:
    """Return each row's share of the worth, as `kernels.coreset.draw_sample` defines it."""
    places = (block.scores - coords.origin[: block.scores.shape[1]]) @ coords.whitening.T
    scatter = max(len(coords.base) - coords.base.trace(), coreset.LEAST_SCATTER)
    lengths = np.einsum("ia,ia->i", places, places) / scatter
    return np.asarray(block.all_weights() * coords.per_weight * (1 + lengths) / 2)


def _from_pool(pool: Pool, space: Space, evenly: bool, size: int, seed: int) -> Drawn | None:
    generator = seeds.generator(seed, THINNING, size)
    if evenly:
        return _thinned(pool.evenly, size / space.moments.n_rows, generator)
    worth = _worth(pool.by_worth.block, space.coords)
    chances = pool.by_worth.chances
    wanted = np.minimum(size * worth, 1.0)
    shortfalls = wanted / chances
    variance = shortfalls @ np.maximum(shortfalls, 1.0) / max(shortfalls.sum(), 1.0)
    if abs(np.sum(worth / chances) - 1) > MOST_MISSED or variance > MOST_VARIANCE:
        return None
    return _thinned(pool.by_worth, wanted, generator)


def _thinned(drawn: Drawn, most: Floats | float, generator: np.random.Generator) -> Drawn:
    """Drop rows at random, so that none has had more than this chance."""
    chances = np.minimum(drawn.chances, most)
    kept = np.flatnonzero(generator.random(len(chances)) * drawn.chances < chances)
    return Drawn(drawn.block.part(kept), chances[kept])


def _joined(parts: Iterable[Drawn]) -> Drawn:
    blocks, chances = zip(*parts, strict=True)
    return Drawn(join(blocks), np.concatenate(chances))


def _reweighted(drawn: Drawn, gaps: Block, source: Source) -> Subsample:
    block = drawn.block._replace(weights=drawn.block.all_weights() / drawn.chances)
    return Subsample(
        source_like(join([block, gaps]), source), np.r_[drawn.chances, np.ones(len(gaps.scores))]
    )


def _same(block: Block) -> Block:
    return block


def _with_gaps(task: "partial[Drawn]", block: Block) -> tuple[Drawn, Block]:
    return task(block), block.gaps()


def _evenly(chance: float, seed: int, block: Block) -> Drawn:
    generator = seeds.generator(seed, EVENLY, block.start)
    n_rows = len(block.scores)
    chance = min(chance, 1.0)
    positions: Positions = np.sort(
        generator.choice(n_rows, generator.binomial(n_rows, chance), replace=False)
    )
    return Drawn(block.part(positions), np.full(len(positions), chance))


def _by_worth(coords: Coordinates, size: float, seed: int, block: Block) -> Drawn:
    rows = passes.make_rows(block.scores, block.weights, coords, Workers(1))
    positions = np.empty(len(block.scores), np.int64)
    weights = np.empty(len(block.scores))
    own_seed = int(seeds.generator(seed, BY_WORTH, block.start).integers(1 << 62))
    count = coreset.draw_sample(rows, coords, size, own_seed, positions, weights)
    part = block.part(positions[:count])
    return Drawn(part, part.all_weights() / weights[:count])
