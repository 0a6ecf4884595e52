"""A model before and after a merge, side by side."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from suffice.display.summary import Grid
from suffice.likelihood.figures import span
from suffice.likelihood.merging.choice import worsening
from suffice.likelihood.merging.sources import ModelSource

NOTABLE = 0.05
FIGURE_TITLES = {"sigma": "σ(μ)", "significance": "significance", "limit": "95% limit"}


@dataclass(frozen=True, eq=False)
class Comparison:
    before: ModelSource
    after: ModelSource
    floor_cost: Mapping[str, float]

    @cached_property
    def noise(self) -> dict[str, float]:
        """How much larger the first error would be, before and after, without what noise feigns."""
        found = {}
        for name, source in (("before", self.before), ("after", self.after)):
            figures = source.figures
            is_noisy = figures.model.cells.variances.any() and figures.sigma < math.inf
            clean = math.sqrt(figures.linear.covariance(noise=1.0)[0, 0]) if is_noisy else math.nan
            found[name] = clean / figures.sigma - 1
        return found

    def facts(self) -> list[tuple[str, object]]:
        cost = ", ".join(f"{FIGURE_TITLES[name]} {share:+.1%}" for name, share in self.floor_cost.items())
        noise = "unknown: the model gives no simulation errors"
        if not any(map(math.isnan, self.noise.values())):
            before, after = self.noise.values()
            noise = f"may flatter σ(μ) by {before:.1%} before merging, and by {after:.1%} after"
        return [("Loss to the floors", cost or "none"), ("The simulation's noise", noise)]

    def grid(self) -> Grid:
        old, new = self.before.figures, self.after.figures
        rows: list[list[object]] = [
            ["bins", sum(self.before.sizes.values()), sum(self.after.sizes.values()), None]
        ]
        for signal in new.sigmas:
            whose = f" of {signal}" if len(new.sigmas) > 1 else ""
            for name, title in FIGURE_TITLES.items():
                was, now = (getattr(figures, f"{name}s")[signal] for figures in (old, new))
                rows.append([title + whose, was, now, _change(was, now)])
            ends = old.intervals[signal], new.intervals[signal]
            rows.append(
                [f"68% interval{whose}", *map(span, ends), _change(*(high - low for low, high in ends))]
            )
        return Grid("Expected figures, on Asimov data", ["figure", "before", "after", "change"], rows)

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        old, new, found = self.before.figures, self.after.figures, []
        if new.sigma == math.inf:
            found.append(
                "These bins cannot tell the signal from a floating background. Give that a prior, "
                "or use more bins."
            )
        costs = {name: cost for name, cost in self.floor_cost.items() if cost > NOTABLE}
        if costs:
            name = max(costs, key=costs.__getitem__)
            found.append(
                f"The floors on each bin's background make the {FIGURE_TITLES[name]} {costs[name]:.0%} "
                "worse. Simulate more, or lower min_effective_rows or min_weight if you trust sparser bins."
            )
        tied = [group[0] for group in self.before.tied if len(group) > 1]
        if any(self.after.sizes[name] < self.before.sizes[name] for name in tied):
            found.append(
                "Merging removes parameters of a shared shapefactor, which assumes that the shape within "
                "each new bin is known. That can fake a gain: keep those channels if it is not so."
            )
        widths = [high - low for low, high in (old.interval, new.interval)]
        if math.isfinite(sum(widths)) and widths[1] / widths[0] - 1 > worsening(new, old)["sigma"] + NOTABLE:
            found.append(
                f"The 68% interval widens by {widths[1] / widths[0] - 1:.0%}, which is more than σ(μ) does: "
                "the likelihood is far from a parabola. Keep more bins if you quote the interval."
            )
        return (*found, *new.cautions)


def _change(old: float, new: float) -> str | None:
    return f"{new / old - 1:+.1%}" if 0 < old < math.inf and new < math.inf else None
