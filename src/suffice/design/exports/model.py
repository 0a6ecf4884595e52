"""The fit that the pyhf workspace and the Combine datacard both describe."""

import math
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from suffice.core.arrays import Floats
from suffice.core.errors import InputError, SufficeWarning
from suffice.design.exports import names

if TYPE_CHECKING:
    from suffice.design.templates import Templates

# Past this, pyhf's polynomial between the down and up factors no longer follows a log-normal.
_WIDEST_PRIOR = 2.0
_RANGE_IN_ERRORS = 10
_USUAL_RANGE, _WIDEST_RANGE = 10.0, 1e9
_NOTABLE_CHANGE = 0.05


@dataclass(frozen=True)
class Sample:
    """One process under its exported name. No yield is negative."""

    name: str
    yields: Floats
    variances: Floats
    variations: dict[str, tuple[Floats, Floats]]  # only those that change it
    is_interest: bool
    most_strength: float | None  # None unless the yield is free
    prior_factor: float | None  # what one standard deviation multiplies the yield by


def samples(templates: "Templates") -> list[Sample]:
    """Return the processes of the fit, the one of interest first."""
    is_signal = np.array([process in templates.signals for process in templates.processes])
    _check(templates, is_signal)
    spelled, spelled_variations = names.exported_names(templates.processes, templates.variations)
    yields = _without_negatives(templates.yields, is_signal)
    variations = {
        spelled_variations[name]: (_without_negatives(up, is_signal), _without_negatives(down, is_signal))
        for name, (up, down) in templates.variations.items()
    }
    is_free = is_signal | [process not in templates.priors for process in templates.processes]
    errors = _errors(templates, yields, is_free)
    _warn_if_changed(templates, errors, _errors(templates, templates.yields, is_free))
    most = np.clip(np.ceil(1 + _RANGE_IN_ERRORS * errors), _USUAL_RANGE, _WIDEST_RANGE)
    found = [
        Sample(
            spelled[process],
            yields[p],
            templates.variances[p],
            {
                name: (up[p], down[p])
                for name, (up, down) in variations.items()
                if (up[p] != yields[p]).any() or (down[p] != yields[p]).any()
            },
            process == templates.signals[0],
            float(most[p]) if is_free[p] else None,
            # With exp(prior), and not 1 + prior, the relative error at the nominal yield is the prior.
            math.exp(prior) if (prior := templates.priors.get(process)) else None,
        )
        for p, process in enumerate(templates.processes)
    ]
    return sorted(found, key=lambda sample: not sample.is_interest)


def _check(templates: "Templates", is_signal: NDArray[np.bool_]) -> None:
    for process, total in zip(templates.processes, templates.yields.sum(1), strict=True):
        if total <= 0:
            raise InputError(
                f"The yield of {process!r} is {total:g}, and a fit needs it positive. "
                "Merge it with another process, or leave it out."
            )
        if (prior := templates.priors.get(process, 0)) > _WIDEST_PRIOR:
            raise InputError(
                f"The prior of {process!r} is {prior:.0%}, and a fit can take {_WIDEST_PRIOR:.0%} at most. "
                "Give a fraction (0.1 for 10%), or no prior to let a background float freely."
            )
    for what, yields in (("background", templates.yields[~is_signal]), ("total yield", templates.yields)):
        if (bad := (yields.sum(0) <= 0) & yields.any(0)).any():
            raise InputError(
                f"The {what} in bin {bad.argmax()} is {yields.sum(0)[bad.argmax()]:g}, and a fit needs it "
                "positive. Use fewer bins, or more simulated events."
            )


def _without_negatives(yields: Floats, is_signal: NDArray[np.bool_]) -> Floats:
    """Zero the negative yields, and shrink the rest of their bins so that the totals stay as they were.

    Backgrounds make up for each other first, which leaves the signal as it is.
    """
    yields = yields.copy()
    for group in (~is_signal, np.ones_like(is_signal)):
        positive = np.maximum(yields[group], 0)
        held, total = positive.sum(0), np.maximum(yields[group].sum(0), 0)
        yields[group] = positive * np.divide(total, held, out=np.ones_like(held), where=total < held)
    return yields


def _errors(templates: "Templates", yields: Floats, is_free: NDArray[np.bool_]) -> Floats:
    """The error on each free strength, from the covariance of the bins with all constraints folded in."""
    variance = yields.sum(0) + templates.mc_error * templates.variances.sum(0)
    scale = np.sqrt(np.where(variance > 0, variance, 1))
    shifts = [
        templates.priors.get(name, 0) * row for name, row in zip(templates.processes, yields, strict=True)
    ]
    shifts += [(up - down).sum(0) / 2 for up, down in templates.variations.values()]
    slopes = np.vstack([yields[is_free], *shifts]) / scale
    # The faint prior on free strengths keeps one that cannot be measured finite.
    pulls = np.diag(np.r_[np.full(is_free.sum(), 1 / _WIDEST_RANGE), np.ones(len(shifts))])
    root = np.linalg.inv(np.linalg.qr(np.vstack([slopes.T, pulls]), mode="r"))
    errors = np.zeros(len(yields))
    errors[is_free] = np.linalg.norm(root[: is_free.sum()], axis=1)
    return errors


def _warn_if_changed(templates: "Templates", errors: Floats, signed_errors: Floats) -> None:
    interest = templates.processes.index(templates.signals[0])
    after, before = errors[interest], signed_errors[interest]
    if abs(after / before - 1) > _NOTABLE_CHANGE:
        warnings.warn(
            f"A fit cannot take negative yields. Without them the error on {templates.signals[0]!r} is "
            f"{after:.3g}, not {before:.3g}. Merge the processes that have them, or use fewer bins.",
            SufficeWarning,
            stacklevel=5,
        )
