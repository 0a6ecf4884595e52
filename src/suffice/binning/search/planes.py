"""The one search over rules, for when free labels will not do: signed weights, floors and profiling.

A label then depends on the score alone, so that no row can be picked for its sign. Each step aims the planes
at the bins' means, raises those of bins that break a floor, and is judged by its exact value.
"""

from typing import NamedTuple

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.floors import FloorError, Floors
from suffice.binning.kernels import batch, totals
from suffice.binning.layout import COUNT, SQUARES, TILE, WEIGHT, Frame, Rows, empty_bins
from suffice.binning.search.axes import make_axis
from suffice.binning.search.cells import cell_totals
from suffice.binning.search.intervals import Intervals
from suffice.binning.search.line import line_direction, project
from suffice.binning.search.race import Race
from suffice.binning.search.starting import filled_planes
from suffice.binning.space import Space
from suffice.core import progress
from suffice.core.arrays import Floats, Singles, read_only
from suffice.core.blocks import Block
from suffice.core.workers import Workers

MOST_STEPS, PATIENCE, LEAST_GAIN = 80, 4, 2e-6
# Profiling begins from bins that serve all parameters, and gives the nuisances this much say, stage by stage.
NUISANCE_SAY = (0.3, 0.1, 0.03, 0.01, 0.003, 0.0)
STAGE_STEPS = 12
LIFTS_PER_BIN = 8
LIFT_KEPT = 0.85  # a step keeps this share of each lift, so that one no longer needed fades
SLAB_GAPS = 1 << 14


class Candidate(NamedTuple):
    value: float
    planes: Singles  # over working coordinates


NOTHING = Candidate(-np.inf, np.empty((0, 0), np.float32))


def search_planes(
    rows: Rows,
    space: Space,
    n_bins: int,
    floors: Floors,
    seed: int,
    workers: Workers,
    for_new_rows: bool = True,
    starts: list[Singles] | None = None,
) -> Floats:
    """Return the best planes found, over working coordinates."""
    best = NOTHING
    could_fit = n_bins * floors.weight <= space.moments.weight and n_bins * floors.effective_rows <= len(
        rows.scores
    )
    if (direction := line_direction(space)) is None and could_fit:
        for planes in starts or find_starts(rows, space, n_bins, seed, workers):
            best = max(best, Walk(rows, space, planes, floors, workers, for_new_rows).run(), key=_value)
    if best is NOTHING:
        slabs = _slabs(rows, space, n_bins, floors, direction)
        if direction is None:
            best = Walk(rows, space, slabs.astype(np.float32), floors, workers, for_new_rows).run()
        if best is NOTHING:
            return slabs
    return best.planes.astype(np.float64)


def unsigned(rows: Rows, space: Space) -> tuple[Rows, Frame]:
    """Return the plainer problem that starts are found on: no signs, and no nuisances."""
    frame = space.frame._replace(n_nuisance=0)
    if not space.moments.signed:
        return rows, frame
    sizes = read_only(np.abs(rows.weights))
    return rows._replace(weights=sizes), frame._replace(per_weight=1 / sizes.sum())


def find_starts(rows: Rows, space: Space, n_bins: int, seed: int, workers: Workers) -> list[Singles]:
    rows, frame = unsigned(rows, space)
    race = Race(rows, frame, n_bins, seed, workers)
    starts = []
    for runner in race.distinct(race.heats(n_bins), 3, np.inf):
        if runner.planes[:, -1].min() < -1e29:  # the cells ran out before the bins did
            filled_planes(rows, frame, runner.planes, workers)
        starts.append(runner.planes)
    return starts


class Walk:
    """Steps from one start."""

    def __init__(
        self, rows: Rows, space: Space, planes: Singles, floors: Floors, workers: Workers, for_new_rows: bool
    ) -> None:
        self.rows, self.frame, self.floors, self.workers = rows, space.frame, floors, workers
        self.planes, self.lifts = planes.copy(), np.zeros(len(planes), np.float32)
        self.labels, self.bins = passes.unassigned(rows), empty_bins(self.frame, len(planes))
        self.slopes = np.zeros((space.n_interest, self.frame.n_nuisance))  # of the interest on the nuisances
        self.noise = 2 * space.moments.squares * self.frame.per_weight**2 if for_new_rows else 0.0
        self.best = NOTHING

    def run(self) -> Candidate:
        self._judge()
        if not self.frame.n_nuisance:
            self._stage(0.0, MOST_STEPS)
            return self.best
        peak = -np.inf
        for say in NUISANCE_SAY:
            reached = self._stage(say, STAGE_STEPS)
            if reached < peak:
                break
            peak = reached
        return self.best

    def _stage(self, say: float, n_steps: int) -> float:
        top, stalls = -np.inf, 0
        for _ in range(n_steps):
            progress.report("fitting the rule, objective {:.8f}", self.best.value)
            target = passes.nearest_planes(self.bins, self._metric(say))
            self.lifts = LIFT_KEPT * (self.lifts - self.lifts.min())
            target[:, -1] += self.lifts
            np.copyto(self.planes, target, where=self.bins.share[: len(target), None] > 0)
            value = self._judge()
            stalls = 0 if value > top + LEAST_GAIN else stalls + 1
            top = max(top, value)
            if stalls >= (PATIENCE if top > -np.inf else 2 * PATIENCE):
                break
        return top

    def _metric(self, say: float) -> Floats:
        """The exact profiled metric swings wildly when a nuisance keeps little, so its slopes are damped.

        The efficient score's slopes take one gradient step, sized for the nuisances' full information.
        """
        first = self.frame.n_nuisance
        if not first:
            return passes.gradient(self.frame, self.bins)
        kept, nuisance = passes.binned(self.frame, self.bins), self.bins.root[:first]
        self.slopes += kept[first:, :first] - self.slopes @ kept[:first, :first]
        efficient = np.hstack([-self.slopes, np.eye(len(self.slopes))])
        inner = efficient @ kept @ efficient.T + 1e-12 * np.eye(len(efficient))
        return np.asarray(efficient.T @ np.linalg.solve(inner, efficient) + say * nuisance.T @ nuisance)

    def _judge(self) -> float:
        """Send the rows to the planes, mend broken floors, and return the value that new rows can expect."""
        self._send()
        allowed = self._mend()
        value = totals.evaluate(self.frame, self.bins)
        if not allowed:
            return -np.inf
        if first := self.frame.n_nuisance:
            # Noise in the nuisances' bin means soaks up the signal, the more so the less they keep.
            value -= self.noise * len(self.slopes) * float(np.square(self.bins.root[:first]).sum())
        if value > self.best.value:
            self.best = Candidate(value, self.planes.copy())
        return value

    def _send(self) -> None:
        change = passes.reassign(self.rows, self.planes, self.labels, self.frame, self.workers)
        np.add(self.bins.totals, change, out=self.bins.totals)

    def _mend(self) -> bool:
        """Raise the neediest bin's plane, again and again, as in an auction. Say if all floors then hold."""
        held, n_bins = self.bins.totals, len(self.planes)
        for lift in range(LIFTS_PER_BIN * n_bins):
            held[held[:, COUNT] == 0] = 0.0
            if self.floors.hold(held).all():
                return True
            fullness = self.floors.fullness(held)
            # Neighbours at their floor take rows from each other, so later lifts overshoot a little.
            spare = min(float(np.minimum(fullness, 2.0).mean()) - 1, 0.1)
            if not self._lift(
                int(fullness.argmin()),
                self.floors.times(1 + max(spare, 0.0) * lift / (LIFTS_PER_BIN * n_bins)),
            ):
                return False
        return bool(self.floors.hold(held).all())

    def _lift(self, which: int, floors: Floors) -> bool:
        rows, own = self.rows, self.bins.totals[which]
        gaps = np.empty(len(rows.tiles) * TILE, np.float32)
        batch.measure_gaps(rows, self.planes, which, gaps)
        gaps = gaps[: len(self.labels)]
        gaps[self.labels == which] = np.inf
        size = 64
        while (size := 8 * size) < 8 * max(len(gaps), 512):
            near = np.argpartition(gaps, size)[:size] if size < len(gaps) else np.arange(len(gaps))
            near = near[gaps[near].argsort()]
            near = near[np.isfinite(gaps[near])]
            weights, steps = rows.weights[near] if len(rows.weights) else np.ones(len(near)), gaps[near]
            met = floors.met(own[WEIGHT] + weights.cumsum(), own[SQUARES] + np.square(weights).cumsum())
            if (ends := met[:-1] & (steps[1:] > steps[:-1])).any():
                rise = steps[ends.argmax() :][:2].mean()
                self.planes[which, -1] += rise
                self.lifts[which] += rise
                self._send()
                return True
        return False


def _slabs(rows: Rows, space: Space, n_bins: int, floors: Floors, line: Floats | None) -> Floats:
    """Cut along one direction. That is exact on a line, and elsewhere meets any floors that can be met so."""
    frame, scatter = space.frame, space.scatter()
    axes = [np.linalg.eigh(scatter)[1][:, -1], *(np.eye(space.rank)[::-1][:3] if line is None else [])]
    refusals = []
    for axis in axes:
        direction = axis @ frame.whitening
        values = project(rows.scores, direction) - direction @ space.moments.mean
        grid = make_axis(values, SLAB_GAPS)
        cells = cell_totals(Block(rows.scores, rows.weights, 0), grid.cells(values), grid.n_cells, frame)
        try:
            gaps = Intervals(cells, frame, floors).best(n_bins).points[1:-1] - 1
        except FloorError as refusal:
            refusals.append(refusal)
            continue
        edges, steps = (grid.below[gaps] + grid.above[gaps]) / 2, np.arange(n_bins) - n_bins // 2
        offsets = -np.r_[0.0, edges.cumsum()]
        return np.column_stack([np.outer(steps, axis), offsets - offsets[n_bins // 2]])
    raise max(refusals, key=lambda refusal: refusal.most_bins)


def _value(candidate: Candidate) -> float:
    return candidate.value
