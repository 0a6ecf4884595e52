"""Steps of the search over rules.

Each sets the planes from the bins' means, and lifts those of bins that a floor holds up. Most steps leave
some bins a little short, and are judged by the Lagrangian. Only planes that meet every floor are kept.
"""

from typing import NamedTuple

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.floors import Floors
from suffice.binning.kernels import lloyd, totals
from suffice.binning.kernels.profiling import profiled_planes
from suffice.binning.layout import LloydOptions, Rows
from suffice.binning.search.lifts import LiftedPlanes
from suffice.binning.space import Space
from suffice.core import progress
from suffice.core.arrays import Floats, Singles
from suffice.core.workers import Workers

PATIENCE = 3
LEAST_GAIN = 1e-5  # in the logarithm of the efficiency
REACH, MOMENTUM = 1.3, 0.5
# Profiling begins from bins that serve all parameters, and gives the nuisances these weights, stage by stage.
NUISANCE_WEIGHTS = (0.3, 0.1, 0.03, 0.01, 0.003, 0.0)
STAGE_STEPS = 12
DEAR_STEP, DEAR_STAGE_STEPS = 1 << 29, 5  # past so many multiply-adds a step, a stage has only these
# A bin far below its floor grows by this factor a step, so that its mean and its neighbours can follow.
GROWTH, LEAST_LEVEL = 1.7, 0.03
EXACT_STEPS = 6


class SearchState(NamedTuple):
    """A place that a search reached, with all that it takes to go on from there."""

    value: float
    planes: Singles  # over working coordinates
    lifts: Floats  # the part of each offset that holds up a floor
    slopes: Floats  # of the interest on the nuisances
    stage: int  # of NUISANCE_WEIGHTS


NOTHING = SearchState(-np.inf, np.empty((0, 0), np.float32), np.empty(0), np.empty((0, 0)), 0)


def begin(planes: Singles | Floats, space: Space) -> SearchState:
    slopes = np.zeros((space.n_interest, space.coords.n_nuisance))
    return SearchState(-np.inf, planes.astype(np.float32), np.zeros(len(planes)), slopes, 0)


class PlaneSearch:
    """`noise` is twice the inverse of the effective rows, or 0 to judge by these rows alone."""

    def __init__(
        self, rows: Rows, space: Space, start: SearchState, floors: Floors, noise: float, workers: Workers
    ) -> None:
        self.space = space
        self.coords = coords = space.coords
        self.floors = floors
        self.noise = noise
        self.least_gain = LEAST_GAIN * coords.scale
        self.state = LiftedPlanes(rows, coords, start.planes, start.lifts, workers)
        self.slopes = start.slopes.copy()
        self.stage = start.stage
        self.top = NOTHING  # by the Lagrangian
        self.best = NOTHING  # among those that meet the floors

    def iterate(self, n_steps: int) -> None:
        """Take steps until they stall."""
        state = self.state
        if not self.coords.n_nuisance and not state.lifts.any():
            options = LloydOptions(n_steps, 1.6, 0.7, self.least_gain / 5, 0.0)
            passes.run_lloyd(
                state.rows, self.coords, state.planes, state.labels, state.bins, options, state.workers
            )
            if state.meet(self.floors):
                self._judge()
                return
        if self.floors and not state.meet(self.floors):
            self._grow_short_bins()
        velocity = np.zeros_like(state.planes)
        peak = -np.inf
        stalls = 0
        for step in range(n_steps):
            pull = self._target() - state.planes
            # The profiled metric trails the bins, and momentum would set the two swinging.
            accelerate = step and not stalls and not self.coords.n_nuisance
            velocity = MOMENTUM * velocity + REACH * pull if accelerate else pull
            self._step(state.planes + velocity, self.floors)
            value = self._judge()
            stalls = 0 if value > peak + self.least_gain else stalls + 1
            peak = max(peak, value)
            if stalls >= (PATIENCE if peak > -np.inf else 4 * PATIENCE):
                return

    def run(self, n_steps: int) -> None:
        """Iterate, and when profiling go on to each further stage for as long as that gains."""
        if not self.coords.n_nuisance:
            self.iterate(n_steps)
            return
        step_work = self.state.rows.tiles.size * len(self.state.planes)
        while self.stage < len(NUISANCE_WEIGHTS):
            self.iterate(min(n_steps, STAGE_STEPS if step_work < DEAR_STEP else DEAR_STAGE_STEPS))
            if self.top.stage < self.stage:
                return
            self.stage += 1

    def finish(self) -> Floats | None:
        """From the best place so far, take steps that meet the floors exactly. Return the best planes."""
        if self.top.value > self.best.value:
            self._return_to(self.top)
            for _ in range(EXACT_STEPS):
                before = self.best.value
                if not self.state.settle(self.floors):
                    break
                self._judge()
                if not self.best.value > before + self.least_gain:
                    break
                self._step(self._target(), self.floors)
        if self.best is NOTHING:
            return None
        if not self.floors:
            return self.best.planes.astype(np.float64)
        # The rule works in float64, so a row on a border may change sides and leave its bin short.
        self._return_to(self.best)
        for _ in range(EXACT_STEPS):
            self.state.label_by(self.space.raw_planes(self.state.planes.astype(np.float64)))
            if self.state.meet(self.floors):
                return self.state.planes.astype(np.float64)
            if not self.state.settle(self.floors):
                break
        return self.best.planes.astype(np.float64)

    def _return_to(self, place: SearchState) -> None:
        self.state.restore(place.planes, place.lifts)
        self.slopes = place.slopes.copy()
        self.stage = place.stage

    def _grow_short_bins(self) -> None:
        level = LEAST_LEVEL
        while (level := GROWTH * max(level, self.floors.fullness(self.state.bins.totals).min())) < 1:
            self._step(self._target(), self.floors.times(level))

    def _target(self) -> Singles:
        """Return the planes of the nearest mean, with their lifts."""
        state = self.state
        target = state.planes.copy()
        target[:, -1] -= state.lifts
        totals.evaluate(self.coords, state.bins)
        if self.coords.n_nuisance:
            profiled_planes(self.coords, state.bins, self.slopes, NUISANCE_WEIGHTS[self.stage], target)
        else:
            lloyd.planes_from_means(self.coords, state.bins, target)
        target[:, -1] += state.lifts
        return target

    def _step(self, planes: Singles, floors: Floors) -> None:
        progress.report("fitting the rule, objective {:.8f}", self.top.value)
        self.state.move_to(planes)
        if self.state.lifts.any() or not self.state.meet(floors):
            self.state.balance(floors)

    def _judge(self) -> float:
        """Return the value that new rows can expect once the floors are met exactly, and note the best."""
        state = self.state
        value = totals.evaluate(self.coords, state.bins)
        if first := self.coords.n_nuisance:
            # Noise in the nuisances' bin means soaks up the signal, the more so the less they keep.
            root = state.bins.root[:first]
            value -= self.noise * len(self.slopes) * float(np.vdot(root, root))
        here = SearchState(value, state.planes.copy(), state.lifts.copy(), self.slopes.copy(), self.stage)
        if value > self.best.value and state.meet(self.floors):
            self.best = here
        if state.lifts.any():
            # A plane's height is half of what a unit of weight adds to the value. Planes that are lifted
            # much too far would seem to have much to gain, so only a net cost counts.
            value -= 2 * self.coords.per_weight * max(float(state.lifts @ state.needs(self.floors)), 0.0)
        if value >= self.top.value:
            self.top = here._replace(value=value)
        return value
