"""What designs and merged histograms share: templates, the figures to quote for them, and their exports."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from suffice.binning.floors import effective_rows
from suffice.core.files import PathLike
from suffice.display.summary import Grid, Result, Summary, plain
from suffice.likelihood.figures import Figures, HasFigures, span
from suffice.likelihood.templates import Templates

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Categories(HasFigures, Result):
    """`sigma`, `interval`, `significance` and `limit` are the first signal's, and their plurals have all."""

    figures: Figures
    templates: Templates
    n_bins_reason: str | None
    warnings: tuple[str, ...]

    @property
    def n_bins(self) -> int:
        return self.templates.n_bins

    @property
    def edges(self) -> Any:
        """The inner edges, if the categories are intervals of one number."""
        return self.templates.edges

    @property
    def limited_by(self) -> str:
        """What contributes over half of the first strength's variance."""
        return self.figures.limited_by

    @property
    def sigma_without(self) -> Mapping[str, float]:
        """`sigma` without finite simulation, without the normalisations, and without the variations."""
        return self.figures.sigma_without

    def exported_names(self) -> dict[str, dict[str, str]]:
        """Return what the exports call the ``"processes"``, ``"variations"`` and any ``"channels"``."""
        return self.templates.exported_names()

    def to_hist(self, channel: str | None = None) -> dict[str, Any]:
        """Return a weighted `hist.Hist` for each process, over the bin numbers of one channel or of all."""
        return self.templates.to_hist(channel)

    def to_pyhf(self) -> dict[str, Any]:
        """Return a pyhf workspace."""
        return self.templates.to_pyhf()

    def save_pyhf(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        """Write the pyhf workspace as JSON. `path` must not be one of `inputs`."""
        self.templates.save_pyhf(path, inputs)

    def save_combine(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> PathLike:
        """Write a Combine datacard, and its ROOT shapes file beside it. Return the path of the latter."""
        return self.templates.save_combine(path, inputs)

    def save_histograms(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        """Write the nominal and varied yields, exactly as they are, as histograms in a ROOT file."""
        self.templates.save_histograms(path, inputs)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the stacked templates."""
        return self.templates.plot(ax)

    def to_dict(self) -> dict[str, Any]:
        own = super().to_dict()
        derived = {name: plain(getattr(self, name)) for name in ("n_bins", "limited_by", "sigma_without")}
        return {**own.pop("figures"), **derived, **own}

    def _summary(self, where: str, facts: Sequence[tuple[str, object]], grids: Sequence[Grid]) -> Summary:
        own, figures = self.templates, self.figures
        count = "1 category gives" if self.n_bins == 1 else f"{self.n_bins} categories give"
        facts = [*facts, ("68% interval", span(self.interval))]
        if figures.scatter:
            scatters = (f"{name} ±{share:.1%}" for name, share in figures.scatter.items())
            facts.append(("Scatter from the simulation", ", ".join(scatters)))
        facts.append(("Limited by", self.limited_by))
        facts += [(f"σ(μ) without {name}", error) for name, error in self.sigma_without.items()]
        for channel, edges in own.channel_edges.items():
            title = "Edges" if len(own.slices) == 1 else f"Edges in {channel}"
            facts.append((title, ", ".join(map(repr, edges.tolist())) or None))
        if self.n_bins_reason:
            facts.append(("Why this many", self.n_bins_reason))
        facts += [("In the exports", repair) for repair in own.repairs]
        each_signal = [figures.grid("Each signal, while the others float")] if len(own.signals) > 1 else []
        yields = own.grid(**{"effective background rows": effective_rows(*own.background)})
        return Summary(
            f"{count} {figures.sentence()}, {where}.",
            facts,
            [*each_signal, *grids, yields],
            list(dict.fromkeys([*self.warnings, *figures.cautions])),
        )
