"""A model with fewer bins."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from suffice.binning.floors import Floors
from suffice.core.arrays import Floats
from suffice.core.checks import one_of
from suffice.core.errors import InputError, listing
from suffice.core.files import PathLike
from suffice.display.summary import Result, Summary, plain
from suffice.likelihood.datacards.source import Datacard
from suffice.likelihood.figures import Figures, HasFigures
from suffice.likelihood.merging.choice import Chooser, ChosenBins, SensitivityCurve, worsening
from suffice.likelihood.merging.comparison import FIGURE_TITLES, Comparison
from suffice.likelihood.merging.reading import read_model
from suffice.likelihood.merging.sources import ModelSource, TemplateSource
from suffice.likelihood.templates import Templates
from suffice.likelihood.workspaces.source import Workspace

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PICTURES = 24


@dataclass(frozen=True, repr=False, eq=False)
class Rebinned(HasFigures, Result):
    """A model whose adjacent bins were merged, with what that costs.

    Attributes
    ----------
    firsts : mapping of channel to list of int
        The first old bin of each new bin, counted from 0.
    edges : mapping of channel to array
        All new edges, where the model has them.
    sigma, interval, significance, limit
        The merged model's figures for the first signal: the Fisher error on its strength, the 68% interval,
        the discovery significance and the median 95% CLs limit. Their plurals hold every signal's.
    before : Figures
        The same for the unmerged model.
    floor_cost : mapping
        By what share the floors worsen "sigma", "significance" and "limit". Empty if they never bind.
    noise : mapping
        By what share the simulation's noise may flatter `sigma`, "before" and "after".
    workspace : dict or None
        The merged pyhf workspace. None for a datacard.
    templates : Templates or None
        The merged templates, if templates were given.

    Examples
    --------
    >>> from suffice import Templates, rebin
    >>> def point(signal):
    ...     return Templates(("s", "b"), ("s",), [signal, [90, 90, 9, 9]], [[0] * 4] * 2, {"b": 0.1})
    >>> result = rebin(point([1, 1, 6, 6]))
    >>> result.apply(point([1, 2, 3, 4])).templates.yields[0]
    array([3., 7.])
    """

    _original: ModelSource
    _choice: ChosenBins
    _chooser: Chooser | None
    _inputs: tuple[Path, ...] = ()  # of the model whose merge this one follows

    @classmethod
    def given(cls, source: ModelSource, firsts: Any) -> "Rebinned":
        """Merge a model as `firsts` says."""
        checked = _checked(firsts, source)
        return cls(source, ChosenBins(checked, source.merged(checked), None, {}, ()), None)

    @property
    def firsts(self) -> dict[str, list[int]]:
        return {name: list(own) for name, own in self._choice.firsts.items()}

    @property
    def n_bins(self) -> int:
        return sum(self._choice.source.sizes.values())

    @property
    def n_bins_reason(self) -> str | None:
        return self._choice.reason

    @property
    def edges(self) -> Mapping[str, Floats]:
        return self._choice.source.edges

    @property
    def figures(self) -> Figures:  # type: ignore[override]
        return self._choice.source.figures

    @property
    def before(self) -> Figures:
        return self._original.figures

    @property
    def floor_cost(self) -> Mapping[str, float]:
        return self._choice.floor_cost

    @property
    def noise(self) -> Mapping[str, float]:
        return self._comparison.noise

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self._choice.warnings, *self._comparison.warnings)

    @cached_property
    def workspace(self) -> dict[str, Any] | None:
        source = self._choice.source
        # Merging copies, so that changing the result never changes the input.
        return (source.merged(self.firsts) if source is self._original else source).to_pyhf()

    @property
    def templates(self) -> Templates | None:
        source = self._choice.source
        return source.templates if isinstance(source, TemplateSource) else None

    @cached_property
    def curve(self) -> SensitivityCurve:
        """The search's estimate of each figure against the number of bins."""
        return (self._chooser or Chooser(self._original, Floors())).curve()

    @cached_property
    def _comparison(self) -> Comparison:
        return Comparison(self._original, self._choice.source, self.floor_cost)

    def apply(
        self, model: Any, *, mass: float | None = None, patch: Any = None, patch_name: str | None = None
    ) -> "Rebinned":
        """Merge another model with the same bins alike, such as another point of a signal grid.

        Parameters
        ----------
        model : dict, path or Templates
            A workspace, a datacard or templates. It needs a signal only if its figures are read.
        mass : float, optional
            What $MASS stands for in a datacard. By default the same as for this result.
        patch, patch_name : optional
            A workspace's signal as a JSON patch, or as a pyhf patch set and the name of one of its patches.

        Returns
        -------
        Rebinned
        """
        own = self._original
        if mass is None and isinstance(own, Datacard) and not isinstance(model, Mapping | Templates):
            mass = None if own.mass is None else float(own.mass)
        other = read_model(model, mass, patch, patch_name)
        if isinstance(own, Workspace) and isinstance(other, Workspace):
            other = other.measuring(own)
        other.require_bins(own.sizes, own.edges)
        return replace(Rebinned.given(other, self.firsts), _inputs=(*self._inputs, *own.paths))

    def save(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        """Write the same kind of model as was read. No file that it came from is overwritten, nor `inputs`.

        A datacard's histograms go to ``<stem>.shapes.root`` beside it. Templates are written for pyhf if the
        name ends in .json, for Combine if in .txt, and as histograms if in .root.
        """
        self._choice.source.save(path, [*inputs, *self._inputs])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw how much each figure loses against the number of bins, and mark this result."""
        from suffice.display.rebin_plots import draw_losses

        own = worsening(self.figures, self.before)
        lines = {FIGURE_TITLES[name]: (losses, own[name]) for name, losses in self.curve.losses.items()}
        return draw_losses(self.curve.counts, lines, self.n_bins, ax)

    def plot_channel(self, channel: str, ax: "Axes | None" = None) -> "Axes":
        """Draw one channel's signal and background in the old bins and in the new."""
        from suffice.display.rebin_plots import draw_merge

        source = self._original
        one_of("channel", channel, list(source.sizes))
        signal, background, _ = (own[source.slices[channel]] for own in source.yields)
        return draw_merge(channel, signal, background, self.firsts[channel], source.edges.get(channel), ax)

    def plots(self) -> dict[str, Callable[..., "Axes"]]:
        """Return what a report draws, by title: `plot`, and `plot_channel` of the first 24 channels."""
        channels = [name for name, size in self._original.sizes.items() if size > 1][:MOST_PICTURES]
        merges = {f"Old and new bins of {name}": partial(self.plot_channel, name) for name in channels}
        return {"Loss against the number of bins": self.plot, **merges}

    def summary(self) -> Summary:
        old = self._original.sizes
        facts: list[tuple[str, object]] = (
            [("Why this many", self.n_bins_reason)] if self.n_bins_reason else []
        )
        facts += self._comparison.facts()[self._chooser is None :]
        for name, firsts in self.firsts.items():
            runs = (f"{a}" if b == a + 1 else f"{a}-{b - 1}" for a, b in pairwise([*firsts, old[name]]))
            facts.append((f"Old bins of {name}", " | ".join(runs)))
            if name in self.edges:
                facts.append((f"Edges of {name}", ", ".join(f"{edge:.7g}" for edge in self.edges[name])))
        verdict = f"{sum(old.values()):,} bins become {self.n_bins:,}, which give {self.figures.sentence()}."
        return Summary(verdict, facts, [self._comparison.grid()], self.warnings)

    def to_dict(self) -> dict[str, Any]:
        names = ("before", "n_bins", "n_bins_reason", "firsts", "edges", "floor_cost", "noise", "warnings")
        return {
            **self.figures.to_dict(),
            **{name: plain(getattr(self, name)) for name in names},
            "old_bins": plain(self._original.sizes),
            "old_edges": plain(self._original.edges),
        }


def _checked(firsts: Any, source: ModelSource) -> dict[str, list[int]]:
    if not isinstance(firsts, Mapping) or set(firsts) != set(source.sizes):
        given = f", and has {listing(firsts)}" if isinstance(firsts, Mapping) else ""
        raise InputError(
            f"The merge must have an entry for each of the channels {listing(source.sizes)}{given}."
        )
    found = {}
    for name, size in source.sizes.items():
        own = firsts[name].tolist() if isinstance(firsts[name], np.ndarray) else firsts[name]
        is_whole = isinstance(own, Sequence) and all(isinstance(first, int | np.integer) for first in own)
        if not is_whole or list(own[:1]) != [0] or any(a >= b for a, b in pairwise([*own, size])):
            raise InputError(
                f"The firsts of {name!r} must be whole numbers that rise from 0 and stay below {size}."
            )
        found[name] = list(map(int, own))
    for group in source.tied:
        if any(found[name] != found[group[0]] for name in group):
            raise InputError(f"The channels {listing(group)} share a shapefactor, so they must merge alike.")
    return found
