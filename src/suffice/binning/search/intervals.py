"""The best intervals of an ordered row of cells, for any criterion and floors.

With the metric frozen, a dynamic programme is exact. Its answer is a start, which exact moves of one edge
improve. The criterion lies below its tangent, so the same programme also bounds what else could be better.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from suffice.binning.floors import FloorError, Floors
from suffice.binning.kernels.intervals import cut_grid
from suffice.binning.layout import COUNT, SQUARES, SUMS, WEIGHT, Coordinates
from suffice.binning.rows import derive
from suffice.binning.search.cells import cell_totals, softened, values_with
from suffice.binning.search.thresholds import Thresholds, find_thresholds, thin_places
from suffice.compiled.sizes import GROUP, padded
from suffice.core import progress
from suffice.core.arrays import Floats, Positions
from suffice.core.blocks import Block

Outcome = TypeVar("Outcome")

MOST_GAPS = 1 << 14
MOST_POINTS, COARSE_POINTS = 2048, 192  # that one dynamic programme chooses among
MOST_ENUMERATED_POINTS, ENUMERATION_WORK = 128, 1 << 20
LONGEST, LEAST_LONGEST = 16, 128  # an interval's most points: as a multiple of the mean, and at least
# Past these, other starts and exact moves of single edges are dear, and the frozen metric is nearly exact.
MOST_BINS_TO_RESTART, MOST_EXACT_WORK = 64, 1 << 29
MOST_SLIDES = 8
GAIN, ROUGH_GAIN = 1e-12, 1e-6
RIDGE = 1e-11


class Cutting(NamedTuple):
    value: float
    points: Positions  # bin k holds cells points[k] to points[k + 1] − 1


class Programme:
    """The dynamic programme on some of the points between cells."""

    def __init__(self, cells: "Intervals", points: Positions, n_bins: int, longest: int) -> None:
        self.points = points
        self.coords = cells.coords
        self.longest = longest  # interval, in points
        self.running = cells.running[
            np.pad(points, (0, padded(len(points), GROUP) - len(points)), mode="edge")
        ]
        floors = cells.floors
        breaks = cells.breaks
        firsts, lasts = np.arange(len(points))[:, None], np.arange(len(self.running))
        next_breaks = np.r_[breaks, points[-1]][breaks.searchsorted(points, side="right")]
        allowed = (lasts > firsts) & (
            lasts <= np.minimum(points.searchsorted(next_breaks)[:, None], firsts + longest)
        )
        if floors or floors.column != WEIGHT:
            column, squares = self.running[:, floors.column], self.running[:, SQUARES]
            allowed &= floors.met(column - column[firsts], squares - squares[firsts])
        self.gains = np.where(allowed, 0.0, -np.inf)
        self.ahead = np.full((n_bins + 1, len(lasts)), -np.inf)
        self.ahead[0, len(points) - 1] = 0.0

    def solve(self, root: Floats) -> Positions | None:
        """Return the best points in the metric `root.T @ root`, or None if the floors allow none."""
        whitening = self.coords.whitening
        shares = self.running * self.coords.per_weight
        images = root @ whitening @ shares[:, SUMS : SUMS + whitening.shape[1]].T
        cut_grid(shares[:, WEIGHT].copy(), np.ascontiguousarray(images), self.longest, self.gains, self.ahead)
        if self.ahead[-1, 0] == -np.inf:
            return None
        path = [0]
        for ahead in self.ahead[-2::-1]:
            path.append(int((self.gains[path[-1]] + ahead).argmax()))
        return self.points[path]

    def paths_above(self, least: float) -> Positions:
        """List the paths that gain at least this much in the last metric, or the best few thousand."""
        paths = np.zeros((1, 1), np.int64)
        gained = np.zeros(1)
        most = ENUMERATION_WORK // self.gains.shape[1]
        for ahead in self.ahead[-2::-1]:
            further = gained[:, None] + self.gains[paths[:, -1]]
            bounds = (further + ahead).ravel()
            kept = np.flatnonzero(bounds >= least)
            if len(kept) > most:
                kept = kept[np.argpartition(-bounds[kept], most)[:most]]
            paths = np.column_stack([paths[kept // len(ahead)], kept % len(ahead)])
            gained = further.ravel()[kept]
        return self.points[paths]


class Intervals:
    """`others` are the totals of bins that stay as they are. Each cell in `breaks` begins a bin."""

    def __init__(
        self,
        cells: Floats,
        coords: Coordinates,
        floors: Floors,
        others: Floats | None = None,
        breaks: Sequence[int] = (),
    ) -> None:
        self.running = np.vstack([np.zeros_like(cells[:1]), cells.cumsum(axis=0)])
        self.coords = softened(coords, RIDGE)
        self.floors = floors
        self.others = cells[:0] if others is None else others
        self.breaks = np.array(sorted(set(breaks) - {0}), np.int64)

    def best(self, n_bins: int, most_points: int = MOST_POINTS) -> Cutting:
        rank = len(self.coords.base)
        grid = self._grid(n_bins, COARSE_POINTS)
        fine_grid = self._grid(n_bins, most_points)
        # Among very many bins, a limit on their length saves most of the time and costs next to nothing.
        longest = max(LONGEST * len(fine_grid) // n_bins, LEAST_LONGEST)
        fine = Programme(self, fine_grid, n_bins, longest)
        coarse = Programme(self, grid, n_bins, longest) if len(fine_grid) > 2 * len(grid) else fine
        points = coarse.solve(np.eye(rank))
        if points is None and (coarse is not fine or longest < len(fine_grid)):
            coarse = fine = Programme(self, fine_grid, n_bins, len(fine_grid))
            points = fine.solve(np.eye(rank))
        if points is None:
            raise self.floors.refuse(n_bins, int(np.flatnonzero(fine.ahead[:, 0] > -np.inf).max(initial=0)))
        starts = [points]
        if rank > 1 and n_bins <= MOST_BINS_TO_RESTART:
            # The other starts each favour one direction, as a criterion may.
            favours = [np.diag(np.where(np.arange(rank) == a, 1.0, 0.1)) for a in range(rank)[-4:]]
            starts += [start for start in map(coarse.solve, favours) if start is not None]
        distinct = {start.tobytes(): start for start in starts}.values()
        best = max(
            (self._improve(self._valued(start), coarse, coarse.points) for start in distinct), key=_value
        )
        if len(self.running) > len(coarse.points):
            best = self._improve(best, fine, np.arange(len(self.running)))
        elif len(self.running) <= MOST_ENUMERATED_POINTS:
            best = self._enumerate(best, fine)
        return best

    def totals(self, points: Positions) -> Floats:
        return np.vstack([np.diff(self.running[points], axis=0), self.others])

    def _grid(self, n_bins: int, most_points: int) -> Positions:
        points = thin_places(len(self.running), max(most_points, 2 * n_bins))
        if self.floors and len(points) < len(self.running):
            points = np.union1d(points, np.r_[self._tightest(n_bins), self._quantiles(n_bins)])
        return np.union1d(points, self.breaks)

    def _tightest(self, n_bins: int) -> list[int]:
        """Close each bin as soon as it meets the floors. Tight floors may allow no other points."""
        points = []
        for first, last in pairwise([0, *self.breaks.tolist(), len(self.running) - 1]):
            points.append(first)
            for _ in range(n_bins - 1):
                met = self.floors.hold(self.running[points[-1] : last + 1] - self.running[points[-1]])
                if not met.any():
                    break
                points.append(points[-1] + int(met.argmax()))
        return points

    def _quantiles(self, n_bins: int) -> Positions:
        """List the points around each quantile, by rows and by weight, where `_tightest` may not do."""
        found = []
        for column in (COUNT, self.floors.column):
            below = np.maximum.accumulate(self.running[:, column])
            above = below.searchsorted(np.arange(1, n_bins) / n_bins * below[-1])
            found += [above - 1, above, above + 1]
        return np.concatenate(found).clip(0, len(self.running) - 1)

    def _valued(self, points: Positions) -> Cutting:
        return Cutting(derive(self.coords, self.totals(points))[1], points)

    def _root(self, cutting: Cutting) -> Floats:
        return derive(self.coords, self.totals(cutting.points))[0].root[self.coords.n_nuisance :]

    def _improve(self, best: Cutting, programme: Programme, places: Positions) -> Cutting:
        """Try ever dearer moves, and begin again from the first that gains."""
        rank, n_bins = len(self.coords.base), len(best.points) - 1
        exact_work = rank**2 * (len(places) * (rank + 4 * GROUP) + 4 * n_bins**2)
        is_small = exact_work <= MOST_EXACT_WORK and n_bins <= MOST_BINS_TO_RESTART
        moves = [
            partial(self._solve_again, programme),
            partial(self._move_each_edge if is_small else self._slide, places),
        ]
        least_gain = GAIN if is_small else ROUGH_GAIN * self.coords.scale
        while True:
            progress.report("placing edges, objective {:.8f}", best.value)
            trials = (move(best) for move in moves)
            better = next((trial for trial in trials if trial.value > best.value + least_gain), None)
            if better is None:
                return best
            best = better

    def _solve_again(self, programme: Programme, best: Cutting) -> Cutting:
        points = programme.solve(self._root(best))
        return best if points is None else self._valued(points)

    def _slide(self, places: Positions, best: Cutting) -> Cutting:
        """With the metric frozen, move every other edge at once to its best place between its neighbours."""
        n_columns = self.coords.whitening.shape[1]
        images = self.running[:, SUMS : SUMS + n_columns] @ (self._root(best) @ self.coords.whitening).T
        points = best.points.copy()
        for _ in range(MOST_SLIDES):
            before = points.copy()
            for parity in (0, 1):
                is_fixed = (np.arange(len(points)) % 2 == parity) | np.isin(points, self.breaks)
                is_fixed[[0, -1]] = True
                fixed = points[is_fixed]
                inside = np.union1d(np.setdiff1d(places, fixed, assume_unique=True), points[~is_fixed])
                spans = fixed.searchsorted(inside)
                gains = self._gains(images, fixed[spans - 1], inside) + self._gains(
                    images, inside, fixed[spans]
                )
                order = np.lexsort((-gains, spans))
                tops = order[spans.searchsorted(fixed.searchsorted(points[~is_fixed]))]
                points[~is_fixed] = inside[tops]
            if np.array_equal(points, before):
                break
        return self._valued(points)

    def _gains(self, images: Floats, firsts: Positions, lasts: Positions) -> Floats:
        heads = self.running[lasts, :SUMS] - self.running[firsts, :SUMS]
        moments = images.take(lasts, axis=0) - images.take(firsts, axis=0)
        allowed = self.floors.hold(heads) & (heads[:, WEIGHT] > 0)
        squares = np.einsum("ia,ia->i", moments, moments)
        gains = np.full(len(heads), -np.inf)
        np.divide(squares, heads[:, WEIGHT], out=gains, where=allowed)
        return gains

    def _move_each_edge(self, places: Positions, best: Cutting) -> Cutting:
        """Take out each edge in turn, and put it back wherever it is best. On a fine grid it stays nearby."""
        n_bins = len(best.points) - 1
        for edge in range(1, n_bins):
            if best.points[edge] in self.breaks:
                continue
            rest = np.delete(best.points, edge)
            totals = np.vstack([self.totals(rest), np.zeros_like(self.running[:1])])
            roams = len(places) * n_bins <= 16 * COARSE_POINTS and self.floors.hold(totals[edge - 1])
            for k in range(n_bins - 1) if roams else [edge - 1]:
                inside = places[slice(*places.searchsorted([rest[k] + 1, rest[k + 1]]))]
                middle = self.running[inside]
                halves = np.stack(
                    [middle - self.running[rest[k]], self.running[rest[k + 1]] - middle], axis=1
                )
                values = values_with(self.coords, totals, [k, len(totals) - 1], halves, self.floors)
                if values.max(initial=-np.inf) > best.value + GAIN:
                    best = Cutting(float(values.max()), np.insert(rest, k + 1, inside[values.argmax()]))
        return best

    def _enumerate(self, best: Cutting, programme: Programme) -> Cutting:
        """Try every cutting whose tangent is above the best value, since no other can beat it."""
        programme.solve(self._root(best))
        own = programme.gains[best.points[:-1], best.points[1:]].sum()
        paths = programme.paths_above(own - 1e-9 * abs(own))
        candidates = np.diff(self.running[paths], axis=1)
        values = values_with(
            self.coords, self.totals(best.points), list(range(len(best.points) - 1)), candidates, self.floors
        )
        return (
            Cutting(float(values.max()), paths[values.argmax()])
            if values.max(initial=-np.inf) > best.value
            else best
        )


def _value(cutting: Cutting) -> float:
    return cutting.value


def best_gaps(
    values: Floats,
    block: Block,
    coords: Coordinates,
    floors: Floors,
    n_bins: int,
    round_to: float | str | None = None,
    most_points: int = MOST_POINTS,
) -> tuple[Thresholds, Positions]:
    """Return the places at which the rows' `values` may be cut, and the best. Missing values lie highest."""

    def search(thresholds: Thresholds) -> tuple[Thresholds, Positions]:
        cells = cell_totals(block, thresholds.cells(values), thresholds.n_cells + 1, coords)
        used = cells if cells[-1, COUNT] else cells[:-1]
        return thresholds, Intervals(used, coords, floors).best(n_bins, most_points).points[1:-1] - 1

    return with_enough_gaps(search, values, round_to)


def with_enough_gaps(
    search: Callable[[Thresholds], Outcome], values: Floats, round_to: float | str | None
) -> Outcome:
    """Search among a limited number of gaps, or among all if the floors are too tight for that."""
    try:
        return search(find_thresholds(values, MOST_GAPS, round_to))
    except FloorError:
        if len(values) <= MOST_GAPS:
            raise
    return search(find_thresholds(values, len(values), round_to))
