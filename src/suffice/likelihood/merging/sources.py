"""What merging needs from a model, whether it is a workspace, a datacard or templates."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.errors import InputError
from suffice.core.files import PathLike
from suffice.likelihood.exports.figures import exported_model
from suffice.likelihood.exports.model import Export
from suffice.likelihood.figures import AsimovFigures
from suffice.likelihood.model import Model, side_by_side
from suffice.likelihood.templates import Templates


class ModelSource(ABC):
    """A model in the form that its user has."""

    paths: tuple[Path, ...] = ()  # the files that it was read from

    @property
    @abstractmethod
    def sizes(self) -> Mapping[str, int]:
        """The number of bins in each channel."""

    @property
    @abstractmethod
    def figures(self) -> AsimovFigures: ...

    @abstractmethod
    def merged(self, firsts: Mapping[str, Sequence[int]]) -> Self:
        """Return the same kind of model. `firsts` holds the first old bin of each new bin."""

    @abstractmethod
    def save(self, path: PathLike, inputs: Iterable[PathLike]) -> None: ...

    @abstractmethod
    def to_pyhf(self) -> dict[str, Any] | None: ...

    def outputs(self, path: Path) -> list[Path]:
        """List the files that saving to this path writes."""
        return [path]

    def require_bins(self, sizes: Mapping[str, int], edges: Mapping[str, Floats]) -> None:
        """Refuse to follow the merge of a model that had other bins."""
        for name, size in self.sizes.items():
            if size != sizes.get(name, size):
                raise InputError(f"{name!r} has {size} bins in this model, and {sizes[name]} in the first.")
            if (
                name in edges
                and name in self.edges
                and not np.allclose(self.edges[name], edges[name], 1e-6, 0)
            ):
                raise InputError(f"{name!r} has other edges in this model than in the first.")

    @property
    def slices(self) -> dict[str, slice]:
        return side_by_side(self.sizes)

    @property
    def tied(self) -> list[list[str]]:
        """The channels, in groups that must merge alike."""
        return [[name] for name in self.sizes]

    @property
    def edges(self) -> Mapping[str, Floats]:
        """All edges of each channel that has them."""
        return {}

    @property
    def model(self) -> Model:
        """The model with its yields as they were given, so that merging them adds up."""
        return self.figures.model

    @cached_property
    def yields(self) -> tuple[Floats, Floats, Floats]:
        """By bin: the signals, the background, and the background's variance."""
        model = self.model
        without = model.at(model.point(dict.fromkeys(model.signals.values(), 0.0)))
        background = np.where(np.abs(without.expected) > 1e-60, without.expected, 0.0)
        variance = model.by_bin(model.cells.variances * without.scales**2)
        return model.at(model.point()).expected - background, background, variance


class TemplateSource(ModelSource):
    def __init__(self, templates: Templates) -> None:
        self.templates = templates
        for name, bins in templates.slices.items():
            if not templates.yields[:, bins].any():
                raise InputError(f"The channel {name!r} expects no events. Leave it out.")

    @property
    def sizes(self) -> Mapping[str, int]:
        return {name: bins.stop - bins.start for name, bins in self.templates.slices.items()}

    @property
    def figures(self) -> AsimovFigures:
        return self.templates.figures

    @property
    def edges(self) -> Mapping[str, Floats]:
        return {name: np.r_[-np.inf, inner, np.inf] for name, inner in self.templates.channel_edges.items()}

    @cached_property
    def model(self) -> Model:
        templates = self.templates
        if (templates.yields >= 0).all() and (templates.background[0] > 0).all():
            return templates.figures.model
        return exported_model(Export(templates, repair=False))

    @cached_property
    def yields(self) -> tuple[Floats, Floats, Floats]:
        return self.templates.yields[self.templates.is_signal].sum(axis=0), *self.templates.background

    def merged(self, firsts: Mapping[str, Sequence[int]]) -> Self:
        old = self.templates
        starts = np.concatenate([bins.start + np.array(firsts[name]) for name, bins in old.slices.items()])
        edges = {
            name: inner[np.array(firsts[name][1:], int) - 1] for name, inner in old.channel_edges.items()
        }
        new = replace(
            old,
            yields=np.add.reduceat(old.yields, starts, axis=-1),
            variances=np.add.reduceat(old.variances, starts, axis=-1),
            variations=dict(zip(old.variations, np.add.reduceat(old.varied, starts, axis=-1), strict=True)),
            edges=edges if isinstance(old.edges, Mapping) else next(iter(edges.values()), None),
            channels=old.channels and {name: len(firsts[name]) for name in old.channels},
            observed=None if old.observed is None else np.add.reduceat(old.observed, starts),
        )
        return type(self)(new)

    def save(self, path: PathLike, inputs: Iterable[PathLike]) -> None:
        """The ending of the name chooses the format."""
        own = self.templates
        savers = {".json": own.save_pyhf, ".txt": own.save_combine, ".root": own.save_histograms}
        if (ending := Path(path).suffix.lower()) not in savers:
            raise InputError(f"Cannot write {path}: end it with .json for pyhf, .txt for Combine, or .root.")
        savers[ending](path, inputs)

    def to_pyhf(self) -> dict[str, Any]:
        return self.templates.to_pyhf()
