"""Ways in which a correct figure can mislead. They are cheap, so every result looks for all of them."""

import math

import numpy as np

from suffice.binning.layout import COUNT, WEIGHT
from suffice.binning.rows import binned, derive
from suffice.binning.space import REDUNDANT, Space
from suffice.core.arrays import Floats
from suffice.core.errors import listing

FEW_CARRIERS = 30  # below this many effective rows a direction, an efficiency is uncertain by several percent
WEAK_DIRECTION = 0.02
MOSTLY_COUNTING = 0.8
EXACTLY_COUNTING = 1 - 1e-8  # yield scores add up to a constant, even when saved with four digits


def find_cautions(space: Space, totals: Floats, concentration: float) -> tuple[str, ...]:
    """`concentration` is the sum of the rows' squared leverages."""
    found = []
    counts, weights, counting = totals[:, COUNT].tolist(), totals[:, WEIGHT].tolist(), single_bin_share(space)
    if space.rank < len(space.names):
        redundant = [name for name, known in zip(space.names, measurable(space), strict=True) if not known]
        found.append(
            f"The {len(space.names)} columns carry {space.rank} independent "
            f"direction{'s' * (space.rank > 1)}. "
            f"What is zero or redundant in {listing(redundant)} was removed."
        )
    if len(counts) <= space.rank and not space.goal.is_trace and _averages_to_zero(space, counting):
        prior = space.coords.base - np.outer(space.centre(), space.centre())
        if len(counts) < (needed := 1 + int(np.sum(np.linalg.eigvalsh(prior) < REDUNDANT))):
            found.append(
                f"The scores average to zero within their noise, so at least {needed} bins are needed. "
                f"With {len(counts)}, one direction rests on that noise, "
                "and new rows will keep nothing of it."
            )
    if counting > MOSTLY_COUNTING and (space.rank == 1 or counting < EXACTLY_COUNTING):
        found.append(
            f"A single bin already keeps {counting:.1%} along one direction, "
            "because the columns lie far from "
            "zero. Check that they are scores (gradients of a log likelihood) and not raw measurements."
        )
    if concentration * FEW_CARRIERS > space.rank:
        found.append(
            f"A few rows carry the information: about {max(space.rank / concentration, 1):.0f} for each "
            "direction. New rows may give a very different figure. Measure it on other rows, and consider "
            "min_effective_rows."
        )
    if lonely := counts.count(1.0):
        found.append(
            f"{lonely} of the {len(counts)} bins hold{'s' * (lonely == 1)} just one row, "
            "so the figure on these "
            "rows is optimistic. Measure it on other rows, or set min_effective_rows."
        )
    if spoilt := [k for k, weight in enumerate(weights) if weight <= 0 and counts[k]]:
        found.append(
            f"The weight of bin {listing(spoilt)} is not positive, so it is counted as keeping nothing."
        )
    if space.coords.n_nuisance:
        weakest = float(np.linalg.eigvalsh(binned(space.coords, derive(space.coords, totals)[0]))[0])
        if weakest < WEAK_DIRECTION:
            found.append(
                "The binned information is nearly singular: "
                f"one direction keeps {max(weakest, 0):.2%}. The fit "
                "will barely constrain a nuisance parameter. Measure it on other rows, "
                "or add bins or a prior."
            )
    return tuple(found)


def single_bin_share(space: Space) -> float:
    """Return the share that merely counting the rows keeps along the mean score, leaving any prior aside."""
    centre = space.centre()
    if space.goal.prior is None:
        return min(float(centre @ centre), 1.0)
    return min(float(centre @ np.linalg.lstsq(space.scatter() + np.outer(centre, centre), centre)[0]), 1.0)


def measurable(space: Space) -> list[bool]:
    """Say for each parameter whether the rows and the prior determine it."""
    if space.rank == len(space.names):
        return [True] * space.rank
    full = space.moments.information + (0.0 if space.goal.prior is None else space.goal.prior)
    scale = np.sqrt(np.abs(full.diagonal()))
    basis = np.linalg.qr((space.coords.whitening * scale).T)[0]
    return [bool(part > 1 - 1e-8) for part in np.sum(basis**2, axis=1)]


def _averages_to_zero(space: Space, counting: float) -> bool:
    """Apply Hotelling's test, at about five standard deviations."""
    n_rows = space.moments.weight**2 / space.moments.squares
    return n_rows * counting < (1 - counting) * (math.sqrt(space.rank) + 4) ** 2
