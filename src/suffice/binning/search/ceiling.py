"""The most that any bins can keep about one parameter of interest.

Profiling on the binned nuisances loses at least as much as subtracting their full regression does. What
that leaves is the efficient score, one number a row, whose best intervals are known exactly.
"""

from dataclasses import dataclass

import numpy as np

from suffice.binning.reports.base import TableResult
from suffice.binning.rows import binned, derive
from suffice.binning.search.cells import cell_totals
from suffice.binning.search.line import best_intervals, project
from suffice.binning.space import Space
from suffice.core.arrays import Labels
from suffice.core.blocks import MemorySource, Source
from suffice.display.summary import Summary


@dataclass(frozen=True, repr=False, eq=False)
class EfficientScoreBound(TableResult):
    """The most that any bins can keep about one parameter while the others float.

    Attributes
    ----------
    efficiency, upper_bound : float
        No labels have a higher profiled efficiency, or objective.
    labels : array of int32
        The best intervals of the efficient score. Their own profiled value may be far lower.
    interest : str
    n_bins : int

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> scores = np.random.default_rng(0).normal(size=(20_000, 2))
    >>> round(sf.efficient_score_bound(scores, interest=0, n_bins=2).efficiency, 2)
    0.64
    """

    upper_bound: float
    efficiency: float
    labels: Labels
    interest: str
    n_bins: int

    def summary(self) -> Summary:
        return Summary(
            f"No {self.n_bins} bins keep more than {self.efficiency:.2%} of the profiled information "
            f"about {self.interest}.",
            [("Upper bound on the objective", self.upper_bound), *self.roles.facts()],
        )


def find_bound(source: MemorySource, space: Space, n_bins: int) -> EfficientScoreBound:
    coords = space.coords
    labels = best_intervals(project(source.scores, coords.whitening[-1]), source.weights, n_bins)
    kept = float(binned(coords, derive(coords, cell_totals(source.whole, labels, n_bins, coords))[0])[-1, -1])
    bound = float(np.log(kept)) if kept > 0 else -np.inf
    return EfficientScoreBound(bound, kept, labels, space.names[space.goal.interest[0]], n_bins)


def ceiling(source: Source, space: Space, n_bins: int) -> float | None:
    """Return the highest possible efficiency of a profiled result, where the bound is valid."""
    applies = space.goal.nuisance and space.n_interest == 1 and not space.moments.signed
    return (
        find_bound(source, space, n_bins).efficiency if applies and isinstance(source, MemorySource) else None
    )
