"""Rows made ready for the kernels, and passes over them that use every core."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from suffice.binning.kernels import borders, exchange, lloyd, tiles, totals
from suffice.binning.layout import (
    ALL_PLANES,
    Bins,
    Coordinates,
    LloydOptions,
    LloydState,
    Rows,
    blank_totals,
    empty_bins,
)
from suffice.compiled.sizes import TILE, padded
from suffice.core import progress
from suffice.core.arrays import Floats, Labels, Positions, Singles, read_only
from suffice.core.lazy_matrix import is_lazy
from suffice.core.workers import Workers

Outcome = TypeVar("Outcome")

# A span is the rows of one kernel call: enough to hide the call's cost, few enough to stop promptly.
SPAN_ROWS, SPAN_WORK = 1 << 15, 1 << 28
# Threads take turns to start each call, so once there are spans enough to share, they grow.
ENOUGH_SPANS, MOST_SPAN_ROWS = 16, 1 << 17
STEP_WORK = 1 << 24  # past this, a Lloyd step is worth sharing among threads
USUAL_CHOICES = 3
CACHE_LINE = 64


def over_spans(
    task: Callable[[Rows, slice], Outcome], rows: Rows, per_row: int, workers: Workers
) -> list[Outcome]:
    """Apply `task` to consecutive parts of `rows`, given the multiply-adds that one row costs."""
    n_rows = len(rows.scores)
    usual = min(max(n_rows // ENOUGH_SPANS, SPAN_ROWS), MOST_SPAN_ROWS)
    size = padded(min(usual, SPAN_WORK // per_row), TILE)
    if n_rows <= size and not is_lazy(rows.scores):
        return [task(rows, slice(0, None))]

    def run(start: int) -> Outcome:
        span = slice(start, start + size)
        part = Rows(rows.scores[span], rows.weights[span], rows.tiles[start // TILE : span.stop // TILE])
        return task(part, span)

    return workers.map(run, range(0, n_rows, size), n_rows * (per_row + 64))


def tiles_only(rows: Rows) -> Rows:
    """Leave out scores that would have to be converted, for a kernel that reads none."""
    return rows._replace(scores=read_only(np.empty((len(rows.scores), 0)))) if is_lazy(rows.scores) else rows


def make_rows(scores: Floats, weights: Floats, coords: Coordinates, workers: Workers) -> Rows:
    rank = len(coords.base)
    size = padded(len(scores), TILE) * rank
    memory = np.empty(size + CACHE_LINE, np.float32)
    skip = -memory.__array_interface__["data"][0] % CACHE_LINE // memory.itemsize
    rows = Rows(
        scores if is_lazy(scores) else read_only(scores),
        read_only(weights),
        memory[skip : skip + size].reshape(-1, rank, TILE),
    )
    over_spans(lambda part, _: tiles.fill_tiles(part, coords), rows, coords.whitening.size, workers)
    return rows


def take(
    rows: Rows, positions: Positions, coords: Coordinates, workers: Workers, weights: Floats | None = None
) -> Rows:
    """Copy some rows, with their own weights unless others are given."""
    scores = np.empty((len(positions), rows.scores.shape[1]))
    own = np.empty(len(positions) if weights is None and len(rows.weights) else 0)

    def gather(start: int) -> None:
        part = slice(start, start + SPAN_ROWS)
        if not is_lazy(rows.scores):
            tiles.gather(rows, positions[part], scores[part], own[part])
            return
        scores[part] = rows.scores[positions[part]]
        if len(own):
            own[part] = rows.weights[positions[part]]

    workers.map(gather, range(0, len(positions), SPAN_ROWS), 200 * len(positions))
    return make_rows(scores, own if weights is None else weights, coords, workers)


def within_reach(
    rows: Rows, labels: Labels, positions: Positions, coords: Coordinates
) -> tuple[Rows, Labels, Positions]:
    """Return these arguments as a kernel can read them: as they are, or for lazy scores as copies."""
    if not is_lazy(rows.scores):
        return rows, labels, positions
    return take(rows, positions, coords, Workers(1)), labels.take(positions), np.arange(len(positions))


def unassigned(rows: Rows) -> Labels:
    labels = np.empty(len(rows.scores), np.int32)
    labels.fill(lloyd.UNASSIGNED)
    return labels


def count_totals(rows: Rows, labels: Labels, n_bins: int, coords: Coordinates, workers: Workers) -> Floats:
    def count(part: Rows, span: slice) -> Floats:
        subtotals = blank_totals(n_bins, len(coords.origin))
        totals.add_totals(part.scores, part.weights, labels[span], coords.origin, subtotals)
        return subtotals

    return add_up(over_spans(count, rows, len(coords.origin), workers))


def reassign(
    rows: Rows,
    planes: Singles,
    labels: Labels,
    coords: Coordinates,
    workers: Workers,
    choices: Labels = ALL_PLANES,
) -> Floats:
    """Send each row to its highest plane, and return the change in the totals."""

    def send(part: Rows, span: slice) -> Floats:
        change = blank_totals(len(planes), len(coords.origin))
        lloyd.reassign(part, coords, planes, choices[span.start // TILE :], labels[span], change)
        return change

    return add_up(over_spans(send, rows, _per_row(planes, choices), workers))


def _per_row(planes: Singles, choices: Labels) -> int:
    return USUAL_CHOICES * planes.shape[1] if len(choices) else planes.size


def along_borders(rows: Rows, labels: Labels, planes: Singles, workers: Workers) -> tuple[Positions, Labels]:
    """Order the rows by their nearest border, and list the few planes that then matter to each tile."""
    names = np.empty(len(labels), np.int32)
    over_spans(
        lambda part, span: borders.name_borders(part, planes, labels[span], names[span]),
        rows,
        2 * planes.size,
        workers,
    )
    order = np.empty(len(labels), np.int64)
    choices = np.empty((len(rows.tiles), 1 + min(len(planes), 2 * TILE)), np.int32)
    borders.sort_by_border(names, len(planes), order, choices)
    return order, choices


def run_lloyd(
    rows: Rows,
    coords: Coordinates,
    planes: Singles,
    labels: Labels,
    bins: Bins,
    options: LloydOptions,
    workers: Workers,
    choices: Labels = ALL_PLANES,
) -> float:
    """Take Lloyd steps from `planes`, end on the best ones seen, and return their value.

    `bins` holds the totals of the rows that have labels, and of any others that are to stay as they are.
    """
    if len(labels) * (_per_row(planes, choices) + 64) < STEP_WORK and not is_lazy(rows.scores):
        return lloyd.lloyd_run(rows, coords, planes, choices, labels, bins, options)
    state = LloydState(planes, np.empty((3, *planes.shape), np.float32), np.zeros(lloyd.N_MARKS))
    going = True
    while going:
        progress.report("moving the borders among {:,} rows", len(labels))
        np.add(bins.totals, reassign(rows, planes, labels, coords, workers, choices), out=bins.totals)
        going = lloyd.lloyd_step(coords, bins, state, options)
    return float(state.marks[lloyd.BEST])


def derive(coords: Coordinates, given: Floats) -> tuple[Bins, float]:
    """Return the bins that have these totals, and the criterion's value."""
    bins = empty_bins(coords, len(given))
    bins.totals[:] = given
    return bins, totals.evaluate(coords, bins)


def binned(coords: Coordinates, bins: Bins) -> Floats:
    """Return J, with any prior, in working coordinates."""
    return np.asarray(coords.base + (bins.means * bins.share) @ bins.means.T)


def nearest_planes(bins: Bins, metric: Floats) -> Floats:
    """Return the planes that send a row to the mean that is nearest in `metric`."""
    means = bins.means[:, : len(bins.totals)]
    planes = np.empty((means.shape[1], len(means) + 1))
    planes[:, :-1] = slopes = means.T @ metric
    planes[:, -1] = -0.5 * np.einsum("ka,ak->k", slopes, means)
    return planes


def gradient(coords: Coordinates, bins: Bins) -> Floats:
    """Return the criterion's own metric: its gradient in J."""
    root = bins.root[coords.n_nuisance :]
    return root.T @ root


def concentration(rows: Rows, coords: Coordinates, workers: Workers) -> float:
    return sum(over_spans(lambda part, _: tiles.concentration(part, coords), tiles_only(rows), 1, workers))


def move_margins(
    rows: Rows, labels: Labels, bins: Bins, coords: Coordinates, workers: Workers, caution: float = 1.0
) -> Singles:
    """Return each row's margin, as `kernels.exchange.screen` defines it."""
    margins = np.empty(len(rows.tiles) * TILE, np.float32)

    def check(part: Rows, span: slice) -> None:
        exchange.move_margins(part, coords, bins, labels[span], caution, margins[span])

    over_spans(check, tiles_only(rows), bins.means.size + 4 * len(bins.share), workers)
    return margins[: len(labels)]


def best_moves(
    rows: Rows, labels: Labels, bins: Bins, coords: Coordinates, positions: Positions
) -> tuple[Floats, Labels]:
    """Return the exact gain, or 0, and the bin of each listed row's best move."""
    gains = np.empty(len(positions))
    targets = np.empty(len(positions), np.int32)
    for part in slices(len(positions), bins.means.size):
        some, own, places = within_reach(rows, labels, positions[part], coords)
        exchange.best_moves(some, coords, bins, own, places, gains[part], targets[part])
    return gains, targets


def slices(count: int, per_item: int) -> list[slice]:
    """Cut work that must be done in order into calls short enough to stop promptly."""
    size = max(SPAN_WORK // (8 * per_item + 256), 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def at_most(margins: Singles, limit: float, expected: int) -> Positions:
    """List the rows whose margin is at most `limit`."""
    positions = np.empty(expected, np.int64)
    count = exchange.collect(margins, limit, positions)
    return positions[:count] if count <= expected else at_most(margins, limit, count)


def all_at_most(margins: Singles, limit: float, share: float, workers: Workers) -> Positions:
    """Do as `at_most` on every core, expecting this share of the rows."""
    if len(margins) <= 2 * MOST_SPAN_ROWS:
        return at_most(margins, limit, int(share * len(margins)))

    def collect(start: int) -> Positions:
        return start + at_most(margins[start : start + MOST_SPAN_ROWS], limit, int(share * MOST_SPAN_ROWS))

    return np.concatenate(workers.map(collect, range(0, len(margins), MOST_SPAN_ROWS), 32 * len(margins)))


def rough_quantile(margins: Singles, share: float) -> float:
    if share >= 1:
        return np.inf
    some = margins[:: len(margins) // 512 | 1].copy()
    some.partition(place := int(len(some) * share))
    return float(some[place])


def add_up(parts: list[Floats]) -> Floats:
    return sum(parts[1:], parts[0])
