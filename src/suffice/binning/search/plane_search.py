"""Steps of the search over rules.

Each sets the planes from the bins' means, raises those of bins that break a floor, and is judged.
"""

from typing import NamedTuple

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.floors import Floors
from suffice.binning.kernels import lloyd, totals
from suffice.binning.layout import COUNT, SQUARES, WEIGHT, Coordinates, Rows, empty_bins
from suffice.binning.space import Space
from suffice.compiled.sizes import TILE
from suffice.core import progress
from suffice.core.arrays import Floats, Singles
from suffice.core.workers import Workers

MOST_STEPS, PATIENCE, LEAST_GAIN = 80, 4, 2e-6
# Profiling begins from bins that serve all parameters, and gives the nuisances these weights, stage by stage.
NUISANCE_WEIGHTS = (0.3, 0.1, 0.03, 0.01, 0.003, 0.0)
STAGE_STEPS = 12
LIFTS_PER_BIN = 8
SLACK, LIFT_KEPT = 0.003, 0.8  # a bin this far above its floor keeps this share of its lift at each step
POLISH_STEPS = 20


class Candidate(NamedTuple):
    """A place that a search reached, with all that it takes to go on from there."""

    value: float
    planes: Singles  # over working coordinates
    lifts: Floats  # the part of each offset that holds up a floor
    slopes: Floats  # of the interest on the nuisances
    nuisance_weight: float


NOTHING = Candidate(-np.inf, np.empty((0, 0), np.float32), np.empty(0), np.empty((0, 0)), 0.0)


def begin(planes: Singles | Floats, space: Space) -> Candidate:
    slopes = np.zeros((space.n_interest, space.coords.n_nuisance))
    return Candidate(-np.inf, planes.astype(np.float32), np.zeros(len(planes)), slopes, NUISANCE_WEIGHTS[0])


class PlaneSearch:
    """`noise` is twice the inverse of the effective rows, or 0 to judge by these rows alone."""

    def __init__(
        self,
        rows: Rows,
        coords: Coordinates,
        start: Candidate,
        floors: Floors,
        noise: float,
        workers: Workers,
    ) -> None:
        self.rows, self.coords, self.floors, self.noise, self.workers = rows, coords, floors, noise, workers
        self.planes, self.lifts, self.slopes = start.planes.copy(), start.lifts.copy(), start.slopes.copy()
        self.labels, self.bins = passes.unassigned(rows), empty_bins(coords, len(start.planes))
        self.nuisance_weight, self.best = start.nuisance_weight, NOTHING

    def polish(self) -> Candidate:
        self._judge()
        self._stage(POLISH_STEPS)
        return self.best

    def run(self) -> Candidate:
        self._judge()
        if not self.coords.n_nuisance:
            self._stage(MOST_STEPS)
            return self.best
        peak = -np.inf
        for self.nuisance_weight in NUISANCE_WEIGHTS:
            reached = self._stage(STAGE_STEPS)
            if reached < peak:
                break
            peak = reached
        return self.best

    def _stage(self, n_steps: int) -> float:
        top, gained = -np.inf, 0
        for step in range(1, n_steps + 1):
            progress.report("fitting the rule, objective {:.8f}", self.best.value)
            target = passes.nearest_planes(self.bins, self._metric())
            self.lifts -= self.lifts.min()
            if is_lifted := self.lifts.any():
                self.lifts[self.floors.fullness(self.bins.totals) > 1 + SLACK] *= LIFT_KEPT
            target[:, -1] += self.lifts
            np.copyto(self.planes, target, where=self.bins.share[: len(target), None] > 0)
            value = self._judge()
            gained = step if value > top + LEAST_GAIN * (50 if is_lifted else 1) else gained
            top = max(top, value)
            if step - gained >= (PATIENCE if top > -np.inf else 4 * PATIENCE):
                break
        return top

    def _metric(self) -> Floats:
        """The exact profiled metric swings wildly when a nuisance keeps little, so its slopes are damped.

        The efficient score's slopes take one gradient step, sized for the nuisances' full information.
        """
        first = self.coords.n_nuisance
        if not first:
            return passes.gradient(self.coords, self.bins)
        kept, nuisance = passes.binned(self.coords, self.bins), self.bins.root[:first]
        # Only cancelling weights can make a nuisance seem to keep more than all, and the step overshoot.
        size = 1 / max(float(np.linalg.eigvalsh(kept[:first, :first])[-1]), 1.0)
        self.slopes += size * (kept[first:, :first] - self.slopes @ kept[:first, :first])
        efficient = np.hstack([-self.slopes, np.eye(len(self.slopes))])
        inner = efficient @ kept @ efficient.T
        inner += 1e-12 * (1 + inner.trace()) * np.eye(len(inner))
        return np.asarray(
            efficient.T @ np.linalg.solve(inner, efficient) + self.nuisance_weight * nuisance.T @ nuisance
        )

    def _judge(self) -> float:
        """Send the rows to the planes, mend broken floors, and return the value that new rows can expect."""
        self._send()
        allowed = self._mend()
        value = totals.evaluate(self.coords, self.bins)
        if not allowed:
            return -np.inf
        if first := self.coords.n_nuisance:
            # Noise in the nuisances' bin means soaks up the signal, the more so the less they keep.
            value -= self.noise * len(self.slopes) * float(np.square(self.bins.root[:first]).sum())
        if value > self.best.value:
            self.best = Candidate(
                value, self.planes.copy(), self.lifts.copy(), self.slopes.copy(), self.nuisance_weight
            )
        return value

    def _send(self) -> None:
        change = passes.reassign(self.rows, self.planes, self.labels, self.coords, self.workers)
        np.add(self.bins.totals, change, out=self.bins.totals)

    def _mend(self) -> bool:
        """Raise the neediest bin's plane, again and again, as in an auction. Say if all floors then hold."""
        held, n_lifts = self.bins.totals, LIFTS_PER_BIN * len(self.planes)
        for lift in range(n_lifts + 1):
            held[held[:, COUNT] == 0] = 0.0
            if self.floors.hold(held).all():
                return True
            fullness = self.floors.fullness(held)
            # Neighbours at their floor take rows from each other, so later lifts overshoot a little.
            spare = min(max(float(np.minimum(fullness, 2.0).mean()) - 1, 0.0), 0.1)
            higher = self.floors.times(1 + spare * lift / n_lifts)
            if lift == n_lifts or not self._lift(int(fullness.argmin()), higher):
                break
        return False

    def _lift(self, which: int, floors: Floors) -> bool:
        rows, own = self.rows, self.bins.totals[which]
        gaps = np.empty(len(rows.tiles) * TILE, np.float32)
        lloyd.measure_gaps(rows, self.planes, which, gaps)
        gaps = gaps[: len(self.labels)]
        gaps[self.labels == which] = np.inf
        for share in (0.004, 0.04, 0.3, 1.0):
            near = passes.at_most(gaps, passes.rough_quantile(gaps, share), int(2 * share * len(gaps)))
            near = near[gaps[near].argsort()]
            near = near[np.isfinite(gaps[near])]
            weights, steps = rows.weights[near] if len(rows.weights) else np.ones(len(near)), gaps[near]
            met = floors.met(own[WEIGHT] + weights.cumsum(), own[SQUARES] + np.square(weights).cumsum())
            if (ends := met[:-1] & (steps[1:] > steps[:-1])).any():
                rise = (steps[last := ends.argmax()] + steps[last + 1]) / 2
                self.planes[which, -1] += rise
                self.lifts[which] += rise
                self._send()
                return True
        return False
