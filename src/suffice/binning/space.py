"""Working coordinates for a table and a criterion: which directions carry information, and how much."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from suffice.binning.criteria import Criterion, Goal, resolve
from suffice.binning.layout import LOG_DET, TRACE, Coordinates
from suffice.binning.moments import Moments, measure, remeasure
from suffice.compiled.sizes import STRIP, padded
from suffice.core.arrays import Floats
from suffice.core.blocks import Source, column_names
from suffice.core.errors import InputError, counted, listing
from suffice.core.workers import Workers

# With columns scaled to unit information, a direction below this is a redundancy and its rounding:
# the columns agree to six digits, as they do when saved as float32 or as text.
REDUNDANT = 1e-12
# Below this, rounding in I would reach the objective's tenth decimal, so I is measured again.
ILL_CONDITIONED = 1e-4
THIN = 1e-10  # scores lie on a line when their variance across it is below this share


@dataclass(frozen=True)
class Space:
    coords: Coordinates
    goal: Goal
    names: tuple[str, ...]
    moments: Moments
    estimated_by: str | None

    @property
    def rank(self) -> int:
        return len(self.coords.base)

    @property
    def n_interest(self) -> int:
        return self.rank - self.coords.n_nuisance

    def efficiency(self, objective: float) -> float:
        return objective if self.goal.is_trace else float(np.exp(objective / self.n_interest))

    def centre(self) -> Floats:
        """Return the mean score, which working coordinates leave out."""
        return self.coords.whitening @ self.moments.mean

    def scatter(self) -> Floats:
        """Return the information that is left to win: the covariance of the rows, in working coordinates."""
        return np.eye(self.rank) - self.coords.base

    @cached_property
    def line(self) -> Floats | None:
        """If the scores lie on one line, through zero or not, what projects a row onto it."""
        if self.rank == 1:
            return np.asarray(self.coords.whitening[0])
        scatter = self.scatter()
        whole = float(scatter.trace()) ** 2
        if whole - float(np.vdot(scatter, scatter)) > THIN * whole:
            return None
        return np.asarray(scatter[scatter.diagonal().argmax()] @ self.coords.whitening)

    def least_bins(self) -> int:
        """Each bin after the first informs one more direction than the prior and the mean score do."""
        if self.goal.is_trace:
            return 1
        return 1 + int(np.sum(np.linalg.eigvalsh(self.coords.base) < REDUNDANT))

    def check_bins(self, n_bins: int) -> None:
        if n_bins <= self.rank and n_bins < (least := self.least_bins()):
            why = ""
            if least > self.rank:
                why = "Scores that average to zero need one bin more than there are parameters. "
            raise InputError(
                f"{counted(n_bins, 'bin')} cannot measure {counted(self.rank, 'independent parameter')}. "
                f"{why}Ask for at least {least} bins, or add a prior."
            )

    def raw_planes(self, planes: Floats) -> Floats:
        """Turn planes over working coordinates into planes over the caller's scores."""
        slopes = planes[:, :-1] @ self.coords.whitening
        return np.column_stack([slopes, planes[:, -1] - slopes @ self.coords.origin[: slopes.shape[1]]])

    def rounding(self, raw_planes: Floats) -> float:
        """Bound float64's error in the difference of two heights, for each unit of the length of (x, 1).

        A score is its mean plus at most the root of its mean square times |x|.
        """
        sizes = np.sqrt(np.abs(self.moments.information.diagonal()) / self.moments.weight)
        heights = np.abs(raw_planes[:, :-1]) @ (2 * sizes) + np.abs(raw_planes[:, -1])
        return float(4 * (len(sizes) + 8) * 2.0**-53 * heights.max())


def make_space(
    source: Source,
    criterion: Criterion | None,
    workers: Workers,
    names: tuple[str, ...] = (),
    moments: Moments | None = None,
) -> Space:
    """`moments` are the source's own, if they are known already."""
    names = names or column_names(source)
    goal = resolve(criterion, names)
    moments = moments or measure(source, workers)
    mean = moments.mean
    prior = None if goal.prior is None else goal.prior / moments.weight
    full = moments.information / moments.weight
    whitening, n_nuisance, weakest = _whiten(full if prior is None else full + prior, goal, names)

    def base() -> Floats:
        centre = whitening @ mean
        return centre[:, None] * centre + (0.0 if prior is None else whitening @ prior @ whitening.T)

    if weakest < ILL_CONDITIONED:
        again = remeasure(source, mean, whitening, workers)
        drift = np.outer(again.mean, whitening @ mean)
        full = again.information / again.weight + drift + drift.T + base()
        # A triangular correction keeps the nuisance directions first.
        whitening = np.ascontiguousarray(np.linalg.solve(np.linalg.cholesky(full), whitening))
    origin = np.zeros(padded(len(names), STRIP))
    origin[: len(names)] = mean
    code = TRACE if goal.is_trace else LOG_DET
    return Space(
        Coordinates(origin, whitening, base(), 1 / moments.weight, n_nuisance, code),
        goal,
        names,
        moments,
        source.estimated_by,
    )


def _whiten(full: Floats, goal: Goal, names: tuple[str, ...]) -> tuple[Floats, int, float]:
    """Return rows that whiten `full`, how many are nuisances, and the weakest direction's strength."""
    scale = np.array([abs(entry) ** -0.5 if entry else 0.0 for entry in full.diagonal().tolist()])
    scaled = full * scale * scale[:, None]
    rows, weakest = _informative(scaled)
    if not len(rows):
        raise InputError("Every score is zero, so the rows carry no information.")
    if not goal.nuisance:
        return rows * scale, 0, weakest

    axes = np.eye(len(names))
    nuisance = _informative(scaled[np.ix_(goal.nuisance, goal.nuisance)])[0] @ axes[goal.nuisance]
    efficient = axes[goal.interest] - axes[goal.interest] @ scaled @ nuisance.T @ nuisance
    interest = _informative(efficient @ scaled @ efficient.T)[0] @ efficient
    if len(interest) < len(goal.interest):
        raise InputError(
            f"The scores cannot measure {listing(names[index] for index in goal.interest)}: that information "
            "is zero, or is also carried by the other parameters. Leave one of them out, or give it a prior."
        )
    return np.vstack([nuisance, interest]) * scale, len(nuisance), weakest


def _informative(scaled: Floats) -> tuple[Floats, float]:
    strengths, directions = np.linalg.eigh(scaled)
    if strengths[0] < -REDUNDANT:
        raise InputError(
            "The negative weights outweigh the positive ones along some direction, so the full information "
            "is indefinite. More simulated events are needed, or fewer parameters."
        )
    first = int(strengths.searchsorted(REDUNDANT))
    rows = np.ascontiguousarray((directions[:, first:] / np.sqrt(strengths[first:])).T)
    return rows, float(strengths[first]) if len(rows) else 0.0
