"""What "keeps the most information" means. I is the information in the rows, J what their bins keep.

Use `DOptimality` when all parameters matter, and `ProfiledDOptimality` when some are nuisances.
`NormalizedTrace` averages over directions, so it may give up one direction to gain in others.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from suffice.core.arrays import Floats
from suffice.core.errors import InputError, listing

Parameter = str | int
Prior = ArrayLike | Mapping[Any, float] | None


@dataclass(frozen=True, eq=False)
class DOptimality:
    """Maximise `log det J − log det I`: the smallest joint confidence region, in any units.

    Parameters
    ----------
    prior : matrix, data frame or mapping, optional
        Information from elsewhere, added to both J and I. A mapping gives the diagonal by parameter, so
        `{"background": 1 / 0.1**2}` is a Gaussian constraint of width 0.1. With a prior, the weights must
        add up to the expected number of events.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> scores = np.random.default_rng(0).normal(size=(20_000, 2))
    >>> round(sf.fit_quantizer(scores, n_bins=4, criterion=sf.DOptimality()).efficiency, 2)
    0.64
    """

    prior: Prior = None


@dataclass(frozen=True, eq=False)
class ProfiledDOptimality:
    """Minimise the joint error of some parameters while the others float in the same binned fit.

    Parameters
    ----------
    interest : name, position, or a sequence of them
        The parameters to measure.
    prior : matrix, data frame or mapping, optional
        Information from elsewhere. A mapping gives the diagonal by parameter, as 1 / width². With a prior,
        the weights must add up to the expected number of events.

    Examples
    --------
    >>> import suffice as sf
    >>> from suffice.samples import resonance
    >>> criterion = sf.ProfiledDOptimality("mu", prior={"background": 1 / 0.1**2})
    >>> fit = sf.fit_edges(resonance(), columns="mass", weights="weight", n_bins=5, criterion=criterion)
    >>> fit.report.criterion
    'profiled D-optimality for mu, with a prior'
    """

    interest: Parameter | Sequence[Parameter]
    prior: Prior = None


@dataclass(frozen=True)
class NormalizedTrace:
    """Maximise `tr(I⁻¹J) / rank`, the mean share kept over directions. This is k-means on whitened scores.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> scores = np.random.default_rng(0).normal(size=(20_000, 2))
    >>> round(sf.fit_quantizer(scores, n_bins=2, criterion=sf.NormalizedTrace()).efficiency, 2)
    0.32
    """


Criterion = DOptimality | ProfiledDOptimality | NormalizedTrace


@dataclass(frozen=True)
class Goal:
    """A criterion, checked against a table's columns."""

    name: str
    interest: list[int]
    nuisance: list[int]
    prior: Floats | None
    is_trace: bool


def resolve(criterion: Criterion | None, names: Sequence[str]) -> Goal:
    everything = list(range(len(names)))
    if criterion is None:
        criterion = DOptimality()
    if isinstance(criterion, NormalizedTrace):
        return Goal("normalized trace", everything, [], None, True)
    if isinstance(criterion, DOptimality):
        return Goal("D-optimality", everything, [], _prior_matrix(criterion.prior, names), False)
    if not isinstance(criterion, ProfiledDOptimality):
        raise InputError(
            f"criterion must be DOptimality(), ProfiledDOptimality(interest) or NormalizedTrace(), "
            f"not {criterion!r}."
        )
    given: Any = criterion.interest
    interest = [find_parameter(one, names) for one in ([given] if np.ndim(given) == 0 else given)]
    if not interest or len(set(interest)) < len(interest):
        raise InputError(f"interest must name at least one parameter, and each once, not {given!r}.")
    return Goal(
        f"profiled D-optimality for {', '.join(names[index] for index in interest)}",
        interest,
        [index for index in everything if index not in interest],
        _prior_matrix(criterion.prior, names),
        False,
    )


def find_parameter(parameter: object, names: Sequence[str]) -> int:
    if isinstance(parameter, str) and parameter in names:
        return names.index(parameter)
    if (
        isinstance(parameter, Integral)
        and not isinstance(parameter, bool)
        and 0 <= int(parameter) < len(names)
    ):
        return int(parameter)
    raise InputError(
        f"There is no parameter {parameter!r}. The parameters are {listing(names)}, "
        f"at positions 0 to {len(names) - 1}."
    )


def _prior_matrix(prior: Any, names: Sequence[str]) -> Floats | None:
    if prior is None:
        return None
    size = len(names)
    named = list(prior) if isinstance(prior, Mapping) else list(getattr(prior, "columns", []))
    places = [find_parameter(parameter, names) for parameter in named] or list(range(size))
    try:
        if isinstance(prior, Mapping):
            given = np.diag(np.array(list(prior.values()), float)) if prior else np.zeros((size, size))
        else:
            given = np.atleast_2d(np.asarray(prior, float))
    except (TypeError, ValueError):
        raise InputError("prior must hold numbers: an information matrix, or its diagonal by name.") from None
    if given.shape != (len(places), len(places)):
        raise InputError(
            f"prior must be a {len(places)} by {len(places)} information matrix, not of shape {given.shape}."
        )
    if not np.isfinite(given).all():
        raise InputError("prior must be finite. To fix a parameter, leave its column out of the scores.")
    matrix = np.zeros((size, size))
    matrix[np.ix_(places, places)] = given

    scale = np.sqrt(np.abs(np.diag(matrix)))
    if np.any(uneven := np.abs(matrix - matrix.T) > 1e-8 * np.outer(scale, scale)):
        a, b = np.argwhere(uneven)[0]
        raise InputError(
            f"prior must be symmetric, but its entries for {names[a]!r} and {names[b]!r} are "
            f"{matrix[a, b]:g} and {matrix[b, a]:g}."
        )
    scale[scale == 0] = 1.0
    if np.linalg.eigvalsh(matrix / np.outer(scale, scale))[0] < -1e-10:
        raise InputError(
            "prior must be positive semi-definite, but it gives negative information along some direction. "
            "It is the inverse of a covariance matrix."
        )
    return (matrix + matrix.T) / 2
