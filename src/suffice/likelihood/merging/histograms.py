"""Finely binned histograms of each process, merged by the same search as any other model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from suffice.binning.floors import Floors
from suffice.core.arrays import Floats
from suffice.core.errors import InputError, listing
from suffice.core.values import as_vector, class_name, require_finite
from suffice.display.summary import Grid, Summary, plain
from suffice.likelihood.builder import MOST_BINS
from suffice.likelihood.figures import Figures, Objective
from suffice.likelihood.merging.choice import Chooser
from suffice.likelihood.merging.comparison import Comparison
from suffice.likelihood.merging.sources import TemplateSource
from suffice.likelihood.results import Categories
from suffice.likelihood.roles import fit_roles
from suffice.likelihood.templates import Templates

MOST_AUTO_BINS = 24
NOTABLE_FLOW = 0.01  # of a process's yield
DOMINANT_COST = 2**0.5 - 1  # past which the floors add more to a figure than all else, in quadrature


@dataclass(frozen=True, repr=False, eq=False)
class MergedHistograms(Categories):
    """Histograms in fewer bins. They cannot be split, so no figure here is held out.

    Attributes
    ----------
    edges, all_edges : array
        The inner edges, and the same with both outer ones.
    sigma, interval, significance, limit
        The exported fit's figures for the first signal: the Fisher error on its strength, the 68% interval,
        the discovery significance and the median 95% CLs limit. Their plurals hold every signal's.
    before : Figures
        The same for the fine bins.
    floor_cost : mapping
        By what share the floors worsen "sigma", "significance" and "limit". Empty if they never bind.
    flow : mapping of process to (underflow, overflow)
        What the flow bins hold, where they hold anything.
    templates : Templates

    Examples
    --------
    >>> from suffice import merge_histograms
    >>> fine = {"s": ([1, 1, 6, 6], [0] * 4), "b": ([90, 90, 9, 9], [1] * 4)}
    >>> merged = merge_histograms(fine, signal="s", n_bins=2, priors={"b": 0.1})
    >>> merged.to_pyhf()["observations"][0]["data"]
    [182.0, 30.0]
    """

    all_edges: Floats
    flow: Mapping[str, tuple[float, float]]
    _comparison: Comparison
    _has_flow: bool

    @property
    def before(self) -> Figures:
        return self._comparison.before.figures

    @property
    def floor_cost(self) -> Mapping[str, float]:
        return self._comparison.floor_cost

    @property
    def limited_by(self) -> str:
        if max(self.floor_cost.values(), default=0.0) > DOMINANT_COST:
            return "the floors on each bin's background"
        return super().limited_by

    def to_dict(self) -> dict[str, Any]:
        return {
            **super().to_dict(),
            **{name: plain(getattr(self, name)) for name in ("edges", "before", "floor_cost")},
        }

    def summary(self) -> Summary:
        grids = [self._comparison.grid()]
        if self.flow:
            title = "Added to the outer bins (flow=False leaves it out)" if self._has_flow else "Left out"
            grids.append(
                Grid(title, ["process", "underflow", "overflow"], [[p, *own] for p, own in self.flow.items()])
            )
        where = "on the histograms that chose them (nothing can be held out)"
        return self._summary(where, self._comparison.facts(), grids)


class FineBins:
    """Reads histograms that must all have the same bins. With `flow`, the flow bins join the outer ones."""

    def __init__(self, edges: Any, flow: bool) -> None:
        self.edges = None if edges is None else as_vector(edges, "edges")
        self.flow = flow
        self.flows: dict[str, tuple[float, float]] = {}  # by the description of each histogram
        self._categories: list[Any] | None = None

    def read(self, given: Any, what: str) -> tuple[Floats, Floats | None]:
        if hasattr(given, "axes"):
            return self._read_object(given, what)
        is_pair = isinstance(given, tuple | list) and len(given) == 2 and np.ndim(given[0]) == 1
        values = as_vector(given[0] if is_pair else given, what)
        self.edges = np.arange(len(values) + 1.0) if self.edges is None else self.edges
        if len(values) != len(self.edges) - 1:
            raise InputError(f"{what} has {len(values)} bins, where {len(self.edges) - 1} are expected.")
        return values, as_vector(given[1], f"{what}, in its variances,", len(values)) if is_pair else None

    def _read_object(self, given: Any, what: str) -> tuple[Floats, Floats | None]:
        if getattr(given, "kind", "COUNT") != "COUNT":
            raise InputError(f"{what} holds means, not yields. Fill it with Weight storage.")
        given = given.to_hist() if hasattr(given, "classname") else given  # as uproot reads it
        if len(given.axes) != 1 or not hasattr(given.axes[0], "edges") or not len(given.axes[0]):
            raise InputError(f"{what} must have one numeric axis.")
        axis = given.axes[0]
        self._check_axis(axis, what)
        inside = slice(int(axis.traits.underflow), int(axis.traits.underflow) + len(axis))

        def folded(contents: Any) -> Floats:
            values = np.array(contents[inside], np.float64)
            if self.flow:
                values[0] += contents[: inside.start].sum()
                values[-1] += contents[inside.stop :].sum()
            return values

        values, variances = given.values(flow=True), given.variances(flow=True)
        self.flows[what] = float(values[: inside.start].sum()), float(values[inside.stop :].sum())
        return folded(values), None if variances is None else folded(variances)

    def _check_axis(self, axis: Any, what: str) -> None:
        if not axis.traits.ordered:
            categories = list(axis)
            self._categories = self._categories or categories
            if categories != self._categories:
                raise InputError(
                    f"{what} has the categories {listing(categories)}, where another has "
                    f"{listing(self._categories)}. Only adjacent bins merge, so give every axis the same "
                    "list, in the order that you want, and no growth."
                )
        edges = np.asarray(axis.edges, np.float64)
        self.edges = edges if self.edges is None else self.edges
        if edges.shape != self.edges.shape or not np.allclose(edges, self.edges, rtol=1e-9, atol=0):
            raise InputError(f"{what} has other edges than the rest. Give them all the same fine bins.")


def read_templates(
    fine: FineBins, histograms: Any, signal: Any, priors: Any, variations: Any, mc_error: bool
) -> Templates:
    if not isinstance(histograms, Mapping) or not isinstance(variations or {}, Mapping):
        raise InputError(
            "histograms must map processes to histograms, and variations must map names to (up, down)."
        )
    processes = tuple(map(class_name, histograms))
    signals, errors = fit_roles(processes, signal, priors)
    read = [_nominal(fine, given, name) for name, given in zip(processes, histograms.values(), strict=True)]
    yields, variances = np.array(read).transpose(1, 0, 2)
    if fine.edges is None or not (np.diff(fine.edges) > 0).all() or len(fine.edges) > MOST_BINS + 1:
        raise InputError(f"edges must rise strictly, and make at most {MOST_BINS:,} bins.")
    varied = {
        str(name): _varied(fine, processes, yields, str(name), pair)
        for name, pair in (variations or {}).items()
    }
    return Templates(processes, signals, yields, variances, errors, varied, bool(mc_error), fine.edges[1:-1])


def merge(
    fine: FineBins,
    templates: Templates,
    n_bins: int | None,
    objective: Objective | None,
    floors: Floors,
    tolerance: float,
) -> MergedHistograms:
    source = TemplateSource(templates)
    chooser, least = Chooser(source, floors), templates.least_bins
    if n_bins is not None and n_bins < least:
        raise InputError(
            f"{'1 bin' if n_bins == 1 else f'{n_bins} bins'} cannot measure {least} free normalisations. "
            "Ask for at least that many, or give the backgrounds priors."
        )
    chooser.require_floors(n_bins or least)
    if n_bins is None:
        choice = chooser.fewest(objective, tolerance, max(MOST_AUTO_BINS, least))
    else:
        choice = chooser.with_count(n_bins, objective or "error")
    assert isinstance(choice.source, TemplateSource) and fine.edges is not None
    comparison, merged = Comparison(source, choice.source, choice.floor_cost), choice.source.templates
    flow = {p: own for p in templates.processes if any(own := fine.flows.get(_described(p), (0.0, 0.0)))}
    return MergedHistograms(
        merged.figures,
        merged,
        choice.reason,
        (*_flow_warnings(templates, flow if fine.flow else {}), *comparison.warnings),
        np.r_[fine.edges[0], merged.edges, fine.edges[-1]],
        flow,
        comparison,
        fine.flow,
    )


def _described(process: str) -> str:
    return f"The histogram of {process!r}"


def _flow_warnings(templates: Templates, flow: Mapping[str, tuple[float, float]]) -> list[str]:
    shares = {p: sum(own) / templates.yields[templates.processes.index(p)].sum() for p, own in flow.items()}
    notable = [f"{share:.0%} of {process!r}" for process, share in shares.items() if share > NOTABLE_FLOW]
    if not notable:
        return []
    return [
        f"The flow bins hold {', '.join(notable)}, and join the outer bins. Entries that were NaN land "
        "in the overflow: pass flow=False to leave them all out."
    ]


def _nominal(fine: FineBins, given: Any, process: str) -> tuple[Floats, Floats]:
    what = _described(process)
    values, variances = fine.read(given, what)
    if variances is None:
        raise InputError(
            f"{what} has no variances. Give (values, variances), or fill it with Weight storage."
        )
    require_finite(np.column_stack([values, variances]), what, ("values", "variances"))
    if values.sum() <= 0 or variances.min() < 0:
        raise InputError(f"{what} needs a positive yield (it has {values.sum():g}) and no negative variance.")
    return values, variances


def _varied(fine: FineBins, processes: tuple[str, ...], nominal: Floats, name: str, pair: Any) -> Any:
    """A process that a variation leaves out stays as it is, and a down of None mirrors the up."""
    what = f"The variation {name!r}"
    is_pair = isinstance(pair, tuple | list) and len(pair) == 2
    if not (is_pair and isinstance(pair[0], Mapping) and isinstance(pair[1], Mapping | None)):
        raise InputError(f"{what} must be (up, down), each mapping processes to histograms.")

    def table(side: Mapping[Any, Any]) -> Floats:
        yields = nominal.copy()
        for process, given in side.items():
            if class_name(process) not in processes:
                raise InputError(f"{what} names the unknown process {process!r}.")
            yields[processes.index(class_name(process))] = fine.read(given, what)[0]
        require_finite(yields.T, f"the variation {name!r}", processes)
        return yields

    return table(pair[0]), None if pair[1] is None else table(pair[1])
