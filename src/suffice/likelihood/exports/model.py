"""The fit that the pyhf workspace and the Combine datacard both describe."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.errors import InputError, SufficeWarning, listing
from suffice.likelihood.exports import names
from suffice.likelihood.model import Flags

if TYPE_CHECKING:
    from suffice.likelihood.templates import Templates

# Past this, pyhf's polynomial between the down and up factors no longer follows a log-normal.
WIDEST_PRIOR = 2.0
_RANGE_IN_ERRORS = 10
_USUAL_RANGE, _WIDEST_RANGE = 10.0, 1e9
_NOTABLE_CHANGE = 0.05


@dataclass(frozen=True)
class Sample:
    """One process in one channel, under its exported name. No yield is negative."""

    name: str
    yields: Floats
    variances: Floats
    variations: dict[str, tuple[Floats, Floats]]  # only those that change it
    is_signal: bool
    strength: str | None  # the name of its free factor, if it has one
    prior_factor: float | None  # what one standard deviation multiplies the yield by


@dataclass(frozen=True)
class Channel:
    name: str
    samples: list[Sample]  # the process of interest first
    observed: Floats


class Export:
    """Templates as a fit can take them. Bins that no fit could take are emptied, and `check` refuses them."""

    def __init__(self, templates: "Templates", repair: bool = True) -> None:
        self.templates, self.repair = templates, repair
        self.names = names.exported_names(templates.processes, templates.variations, templates.slices)
        self.interest = templates.processes.index(templates.signals[0])
        self.is_free = templates.is_signal | [p not in templates.priors for p in templates.processes]
        self.yields = self._repaired(templates.yields)

    def strength(self, process: str) -> str:
        is_interest = process == self.templates.signals[0]
        return names.POI if is_interest else names.strength(self.names.processes[process])

    @cached_property
    def unfit_bins(self) -> Flags:
        """Bins with something in them, whose background is missing, cancels, or is outweighed."""
        yields, is_signal = self.templates.yields, self.templates.is_signal
        unfit = (yields.sum(axis=0) <= 0) | (
            (yields[~is_signal].sum(axis=0) <= 0) & yields[~is_signal].any(axis=0)
        )
        if len(yields) > 1:
            unfit |= np.delete(yields, self.interest, axis=0).sum(axis=0) <= 0
        return np.asarray(unfit & yields.any(axis=0))

    @cached_property
    def varied(self) -> Floats:
        return self._repaired(self.templates.varied)

    @cached_property
    def channels(self) -> list[Channel]:
        templates = self.templates
        counts = self.yields.sum(axis=0) if templates.observed is None else templates.observed
        order = sorted(range(len(templates.processes)), key=lambda p: p != self.interest)
        return [
            Channel(
                self.names.channels[name],
                [self._sample(p, bins) for p in order if self.yields[p, bins].any()]
                or [self._sample(order[0], bins)],
                counts[bins],
            )
            for name, bins in templates.slices.items()
        ]

    @cached_property
    def ranges(self) -> dict[str, float]:
        """The upper bound of each free strength: far enough that no interval or limit meets it."""
        templates = self.templates
        free = [p for p, is_free in zip(templates.processes, self.is_free, strict=True) if is_free]
        linear = templates.with_sums(self.yields, templates.variances, self.varied).linear()
        # A variation that moves the same way up and down has no slope, yet it widens the interval.
        lopsided = (self.varied.mean(axis=1) - self.yields).sum(axis=1)
        linear = replace(
            linear,
            slopes=np.vstack([linear.slopes, lopsided]),
            prior=np.concatenate([linear.prior, np.ones(len(lopsided))]),
        )
        errors = np.sqrt(linear.full_covariance().diagonal())
        most = np.clip(np.ceil(1 + _RANGE_IN_ERRORS * errors), _USUAL_RANGE, _WIDEST_RANGE)
        rows = templates.scaled_processes
        return {self.strength(p): float(most[rows.index(templates.processes.index(p))]) for p in free}

    @cached_property
    def repairs(self) -> tuple[str, ...]:
        templates, found = self.templates, []
        processes, variations = np.array(templates.processes), np.array(list(templates.variations))
        if (negative := (templates.yields < 0).any(axis=1)).any():
            found.append(
                f"The negative yields of {listing(processes[negative])} are exported as 0, "
                "and the rest of their bins shrink to keep the totals."
            )
        if (negative := ((templates.varied < 0) & (templates.yields >= 0)).any(axis=(1, 2, 3))).any():
            found.append(f"The negative yields under {listing(variations[negative])} are exported as 0.")
        for channel, bins in templates.slices.items():
            absent = ~self.yields[:, bins].any(axis=1) & self.varied[..., bins].any(axis=(0, 1, 3))
            if absent.any():
                found.append(
                    f"In {channel!r} the variations of {listing(processes[absent])} are left out, "
                    "since there is no nominal yield to vary."
                )
        return tuple(found)

    def check(self) -> None:
        """Refuse what a fit cannot take, and warn if a repair matters."""
        templates = self.templates
        for process, total in zip(templates.processes, templates.yields.sum(axis=1), strict=True):
            if total <= 0:
                raise InputError(
                    f"The yield of {process!r} is {total:g}, and a fit needs it positive. "
                    "Merge it with another process, or leave it out."
                )
            if (prior := templates.priors.get(process, 0)) > WIDEST_PRIOR:
                raise InputError(
                    f"The prior of {process!r} is {prior:.0%}, and a fit can take {WIDEST_PRIOR:.0%} "
                    "at most. Give a fraction (0.1 for 10%), or no prior to let a background float freely."
                )
        if self.unfit_bins.any():
            index = int(self.unfit_bins.argmax())
            background, total = templates.background[0][index], templates.yields[:, index].sum()
            what, value = ("background", background) if background <= 0 else ("total yield", total)
            raise InputError(
                f"The {what} in {templates.describe_bin(index)} is {value:g}, and a fit needs it "
                "positive. Use fewer bins, or more simulated events."
            )
        for name, bins in templates.slices.items():
            if not self.yields[:, bins].any():
                raise InputError(f"The channel {name!r} expects no events. Leave it out.")
        if (
            templates.observed is not None
            and (unexpected := (templates.observed > 0) & ~self.yields.any(axis=0)).any()
        ):
            raise InputError(
                f"There are data in {templates.describe_bin(int(unexpected.argmax()))}, where nothing is "
                "expected, so no fit could describe them. Use fewer bins, or more simulated events."
            )
        self._warn_if_changed()

    def _sample(self, p: int, bins: slice) -> Sample:
        templates, yields, varied = self.templates, self.yields[p, bins], self.varied[:, :, p, bins]
        process = templates.processes[p]
        changes = (varied != yields).any(axis=(1, 2))
        prior = templates.priors.get(process)
        return Sample(
            self.names.processes[process],
            yields,
            # pyhf's factor on a signal cannot move an empty bin, so Combine must not either.
            templates.variances[p, bins] * ((yields > 0) | (process not in templates.signals)),
            {
                name: (varied[j, 0], varied[j, 1])
                for j, name in enumerate(self.names.variations.values())
                if changes[j]
            },
            process in templates.signals,
            self.strength(process) if self.is_free[p] else None,
            # With exp(prior), and not 1 + prior, the relative error at the nominal yield is the prior.
            math.exp(prior) if prior else None,
        )

    def _repaired(self, table: Floats) -> Floats:
        """Zero the negative yields, and shrink the rest of their bins so that the totals stay as they were.

        Backgrounds make up for each other first, which leaves the signal as it is.
        """
        if not self.repair:
            return table
        table, is_signal = table * ~self.unfit_bins, self.templates.is_signal
        for group in (~is_signal, np.ones_like(is_signal)):
            positive = np.maximum(table[..., group, :], 0)
            held = positive.sum(axis=-2, keepdims=True)
            total = np.maximum(table[..., group, :].sum(axis=-2, keepdims=True), 0)
            table[..., group, :] = positive * np.divide(
                total, held, out=np.ones_like(held), where=total < held
            )
        return table

    def _warn_if_changed(self) -> None:
        templates = self.templates
        if not (templates.yields < 0).any():
            return
        repaired = templates.with_sums(self.yields, templates.variances, self.varied)
        after, before = (math.sqrt(own.linear().covariance()[0, 0]) for own in (repaired, templates))
        if not math.isclose(after, before, rel_tol=_NOTABLE_CHANGE):
            warnings.warn(
                f"A fit cannot take negative yields. Without them the error on {templates.signals[0]!r} is "
                f"{after:.3g}, not {before:.3g}. Merge the processes that have them, or use fewer bins.",
                SufficeWarning,
                stacklevel=5,
            )
