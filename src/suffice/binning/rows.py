"""Rows made ready for the kernels, and passes over them that use every core."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from suffice.binning.kernels import batch, exchange, standins, tiles, totals
from suffice.binning.layout import GROUP, TILE, Bins, Frame, Rows, blank_totals, padded
from suffice.core.arrays import Floats, Labels, Positions, Singles, read_only
from suffice.core.workers import Workers

Outcome = TypeVar("Outcome")

# A span is the rows of one kernel call: enough to hide the call's cost, few enough to stop promptly.
SPAN_ROWS, SPAN_WORK = 1 << 15, 1 << 28
CACHE_LINE = 64


def over_spans(task: Callable[[Rows, slice], Outcome], rows: Rows, per_row: int, workers: Workers) -> list[Outcome]:
    """Apply `task` to consecutive parts of `rows`, given the multiply-adds that one row costs."""
    n_rows, size = len(rows.scores), min(SPAN_ROWS, padded(SPAN_WORK // per_row, TILE))
    if n_rows <= size:
        return [task(rows, slice(None))]

    def run(start: int) -> Outcome:
        span = slice(start, start + size)
        part = Rows(rows.scores[span], rows.weights[span], rows.tiles[start // TILE : span.stop // TILE])
        return task(part, span)

    return workers.map(run, range(0, n_rows, size), n_rows * (per_row + 64))


def make_rows(scores: Floats, weights: Floats, frame: Frame, workers: Workers) -> Rows:
    rank = len(frame.base)
    size = padded(len(scores), TILE) * rank
    memory = np.empty(size + CACHE_LINE, np.float32)
    skip = -memory.__array_interface__["data"][0] % CACHE_LINE // memory.itemsize
    rows = Rows(read_only(scores), read_only(weights), memory[skip : skip + size].reshape(-1, rank, TILE))
    over_spans(lambda part, _: tiles.fill_tiles(part, frame), rows, frame.whitening.size, workers)
    return rows


def take(rows: Rows, positions: Positions, frame: Frame, workers: Workers, weights: Floats | None = None) -> Rows:
    """Copy some rows, with their own weights unless others are given."""
    scores = np.empty((len(positions) + GROUP, rows.scores.shape[1]))
    tiles.gather(rows.scores, positions, scores)
    if weights is None:
        weights = rows.weights.take(positions) if len(rows.weights) else rows.weights
    return make_rows(scores[: len(positions)], weights, frame, workers)


def draw(rows: Rows, frame: Frame, rate: float, seed: int) -> tuple[Positions, Floats]:
    """Choose rows, half by weight and half by information, and give the weights that undo the choice.

    A table's rows yield about `rate` in all, or fewer when some are so heavy that they are certain.
    """
    scatter = max(len(frame.base) - float(frame.base.trace()), 1e-12)
    room = min(len(rows.scores), int(1.5 * rate) + TILE)
    while True:
        positions, weights = np.empty(room, np.int64), np.empty(room)
        count = standins.draw_sample(rows, frame, rate / 2, rate / 2 / scatter, seed, positions, weights)
        if count <= room:
            return positions[:count], weights[:count]
        room = count


def choose(rows, size, frame, seed):
    rate = float(size)
    positions, weights = draw(rows, frame, rate, seed)
    while len(positions) < 0.7 * size and rate < 1e30:
        rate *= (size / max(len(positions), 1)) ** 2
        positions, weights = draw(rows, frame, rate, seed)
    return positions, weights

def sample(rows, size, frame, seed, workers):
    positions, weights = choose(rows, size, frame, seed)
    return take(rows, positions, frame, workers, weights)

def condense(rows, size, frame, seed, workers):
    centres = choose(rows, size, frame, seed)[0]
    rank = len(frame.base)
    n_hubs = min(len(centres), int(1.2 * len(centres) ** 0.5))
    hubs, planes, ends = np.empty((n_hubs, rank + 1), np.float32), np.empty((len(centres), rank + 1), np.float32), np.empty(n_hubs + 1, np.int64)
    standins.arrange(rows, centres, hubs, planes, ends)
    def add(part, _):
        t = blank_totals(len(centres), len(frame.origin))
        standins.condense(part, frame, hubs, planes, ends, t)
        return t
    t = add_up(over_spans(add, rows, 2 * hubs.size, workers))
    t = t.compress(t[:, 0] > 0, axis=0)
    d = rows.scores.shape[1]
    w = t[:, 0].copy()
    return make_rows(t[:, 4:4 + d] / w[:, None] + frame.origin[:d], w, frame, workers)


def unassigned(rows: Rows) -> Labels:
    labels = np.empty(len(rows.scores), np.int32)
    labels.fill(batch.UNASSIGNED)
    return labels


def count_totals(rows: Rows, labels: Labels, n_bins: int, frame: Frame, workers: Workers) -> Floats:
    def count(part: Rows, span: slice) -> Floats:
        subtotals = blank_totals(n_bins, len(frame.origin))
        totals.add_totals(part.scores, part.weights, labels[span], frame.origin, subtotals)
        return subtotals

    return add_up(over_spans(count, rows, len(frame.origin), workers))


def reassign(rows: Rows, planes: Singles, labels: Labels, frame: Frame, workers: Workers) -> Floats:
    """Send each row to its highest plane, and return the change in the totals."""

    def send(part: Rows, span: slice) -> Floats:
        change = blank_totals(len(planes), len(frame.origin))
        batch.reassign(part, frame, planes, labels[span], change)
        return change

    return add_up(over_spans(send, rows, planes.size, workers))


def screen(
    rows: Rows, labels: Labels, bins: Bins, frame: Frame, workers: Workers, caution: float = 1.0, as_gain: bool = False
) -> Singles:
    """Return each row's margin, as `kernels.exchange.screen` defines it."""
    margins = np.empty(len(rows.tiles) * TILE, np.float32)

    def check(part: Rows, span: slice) -> None:
        exchange.screen(part, frame, bins, labels[span], caution, as_gain, margins[span])

    over_spans(check, rows, bins.means.size + 4 * len(bins.share), workers)
    return margins[: len(labels)]


def at_most(margins: Singles, limit: float, expected: int) -> Positions:
    """List the rows whose margin is at most `limit`."""
    positions = np.empty(expected, np.int64)
    count = exchange.collect(margins, limit, positions)
    return positions[:count] if count <= expected else at_most(margins, limit, count)


def add_up(parts: list[Floats]) -> Floats:
    return sum(parts[1:], parts[0])
