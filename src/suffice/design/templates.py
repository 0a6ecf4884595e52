"""Expected yields by process and bin, with what a fit needs to know about them."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from suffice.core.arrays import Floats, read_only
from suffice.core.checks import non_negative
from suffice.core.errors import InputError, listing
from suffice.core.files import PathLike, write_text
from suffice.core.inputs import as_numbers
from suffice.design.exports import datacard, histograms, names, workspace
from suffice.display.summary import Grid, Result, Summary


@dataclass(frozen=True, repr=False, eq=False)
class Templates(Result):
    """Binned yields of each process, ready to export to hist, pyhf and Combine.

    Parameters
    ----------
    processes : tuple of str
    signals : tuple of str
        The processes with a free strength. The first is the parameter of interest.
    yields, variances : array, [processes, bins]
        Sums of weights, and of squared weights.
    priors : mapping of process to float
        Relative errors on yields. A background without one floats freely, and 0 fixes it.
        On a signal it adds a constrained normalisation to the free strength.
    variations : mapping of name to (up, down)
        Absolute yields, each [processes, bins], at plus and minus one standard deviation
        of a nuisance parameter that all processes share.
    mc_error : bool
        Whether fits allow for the variances.
    edges : array or None
        The inner edges, if the bins are intervals of one observable.

    Examples
    --------
    >>> Templates(("s", "b"), ("s",), [[1, 9], [90, 10]], [[0, 0], [4, 1]]).to_pyhf()["observations"]
    [{'name': 'categories', 'data': [91.0, 19.0]}]
    """

    processes: tuple[str, ...]
    signals: tuple[str, ...]
    yields: Floats
    variances: Floats
    priors: Mapping[str, float] = field(default_factory=dict)
    variations: Mapping[str, tuple[Floats, Floats]] = field(default_factory=dict)
    mc_error: bool = True
    edges: Floats | None = None

    def __post_init__(self) -> None:
        def keep(name: str, value: object) -> None:
            object.__setattr__(self, name, value)

        keep("processes", _distinct(self.processes, "processes"))
        keep("signals", _distinct(self.signals, "signals"))
        keep("priors", {str(p): non_negative(f"The prior of {p!r}", e) for p, e in self.priors.items()})
        for what, given in (("signals", self.signals), ("priors", self.priors)):
            if unknown := [name for name in given if name not in self.processes]:
                raise InputError(
                    f"{what} names {listing(unknown)}, but the processes are {listing(self.processes)}."
                )
        keep("yields", self._table(self.yields, "yields", None))
        keep("variances", self._table(self.variances, "variances", self.n_bins, least=0))
        keep("variations", {str(name): self._pair(name, pair) for name, pair in self.variations.items()})
        if self.edges is not None:
            edges = as_numbers(self.edges, "edges")
            if edges.shape != (self.n_bins - 1,) or np.isnan(edges).any() or (edges[1:] < edges[:-1]).any():
                raise InputError(f"edges must be the {self.n_bins - 1} inner edges, in rising order.")
            keep("edges", read_only(edges.copy()))

    def _table(self, data: Any, what: str, n_bins: int | None, least: float = -np.inf) -> Floats:
        table = as_numbers(data, what)
        if table.ndim != 2 or not table.size or table.shape != (len(self.processes), n_bins or len(table.T)):
            raise InputError(
                f"{what} must have one row for each process and one column for each bin, "
                f"({len(self.processes)}, {n_bins or 'bins'}), but has the shape {table.shape}."
            )
        if (bad := ~np.isfinite(table) | (table < least)).any():
            row, column = np.argwhere(bad)[0]
            raise InputError(
                f"{what} has {table[row, column]:g} for {self.processes[row]!r} in bin {column}. "
                f"It must be finite{' and not negative' * (least == 0)}."
            )
        return read_only(table.copy())

    def _pair(self, name: str, pair: Any) -> tuple[Floats, Floats]:
        if not hasattr(pair, "__len__") or isinstance(pair, Mapping) or len(pair) != 2:
            raise InputError(f"The variation {name!r} must be a pair of tables of yields: (up, down).")
        up, down = (self._table(side, f"The variation {name!r}", self.n_bins) for side in pair)
        return up, down

    @property
    def n_bins(self) -> int:
        return int(self.yields.shape[1])

    def exported_names(self) -> dict[str, dict[str, str]]:
        """Return what files and workspaces call each of the ``"processes"`` and ``"variations"``."""
        processes, variations = names.exported_names(self.processes, self.variations)
        return {"processes": processes, "variations": variations}

    def to_hist(self) -> dict[str, Any]:
        """Return a weighted `hist.Hist` for each process, over the bin numbers."""
        return histograms.by_process(self)

    def to_pyhf(self) -> dict[str, Any]:
        """Return a pyhf workspace whose observations are the expected yields. It needs no extra."""
        return workspace.build(self)

    def save_pyhf(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        """Write `to_pyhf` as JSON. `path` must not be one of `inputs`."""
        write_text(path, json.dumps(self.to_pyhf(), indent=2) + "\n", inputs)

    def save_combine(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> PathLike:
        """Write a Combine datacard, and its ROOT shapes file beside it. Return the path of the latter."""
        return datacard.save(self, path, inputs)

    def save_histograms(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        """Write the nominal and varied yields, exactly as they are, as histograms in a ROOT file."""
        histograms.save(self, path, inputs)

    def summary(self) -> Summary:
        rows = [[k, *row] for k, row in enumerate(self.yields.T.tolist())]
        facts = [("signals", ", ".join(self.signals)), ("variations", ", ".join(self.variations) or None)]
        return Summary(
            f"Templates of {listing(self.processes)} in {self.n_bins} bin{'s' * (self.n_bins != 1)}.",
            facts,
            [Grid("Expected yields", ["bin", *self.processes], rows)],
        )


def _distinct(given: Iterable[object], what: str) -> tuple[str, ...]:
    texts = (given,) if isinstance(given, str) else tuple(map(str, given))
    if not texts or len(set(texts)) < len(texts):
        raise InputError(f"{what} must hold one name or more, each once, but holds [{listing(texts)}].")
    return texts
