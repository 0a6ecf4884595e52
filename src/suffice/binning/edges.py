"""Bins along one observable."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from suffice.binning.axes import make_axis
from suffice.binning.cells import cell_totals, values_with
from suffice.binning.fitting import Problem
from suffice.binning.intervals import Intervals
from suffice.binning.layout import COUNT
from suffice.binning.rules import Rule, saved_names
from suffice.binning.starting import TooFewRows
from suffice.core import saved
from suffice.core.arrays import Floats, Labels, read_only
from suffice.core.blocks import MemorySource
from suffice.core.checks import whole_number
from suffice.core.errors import InputError
from suffice.core.inputs import MOST_BINS, Names, require_finite
from suffice.core.workers import Workers
from suffice.display.summary import Grid, Summary

MOST_GAPS = 1 << 14


@dataclass(frozen=True, repr=False, eq=False)
class EdgeRule(Rule):
    """Bin k holds `edges[k - 1] <= value < edges[k]`, as `numpy.digitize` has it, and the ends are open.

    Missing values go to `missing_bin`. If that is None, none were seen in the fit, and they are refused.
    """

    edges: Floats
    names: Names = None
    missing_bin: int | None = None

    kind = "edges"

    @classmethod
    def from_content(cls, content: Any) -> Self:
        edges, names, missing_bin = saved.entries(content, "edges", "names", "missing_bin")
        edges, names = saved.numbers(edges, "edges", None), saved_names(names)
        if len(edges) >= MOST_BINS or not (edges[1:] > edges[:-1]).all():
            raise InputError(f"edges must rise strictly, and be fewer than {MOST_BINS}.")
        if names is not None and len(names) != 1:
            raise InputError("names must hold one name.")
        if missing_bin is not None:
            whole_number("missing_bin", missing_bin, 0, len(edges) + 1)
        return cls(read_only(edges), names, missing_bin)

    @property
    def n_bins(self) -> int:
        return max(len(self.edges), self.missing_bin or 0) + 1

    @property
    def n_columns(self) -> int:
        return 1

    @property
    def may_be_missing(self) -> list[int]:
        return [] if self.missing_bin is None else [0]

    def label(self, values: Floats, workers: Workers) -> Labels:
        labels = np.searchsorted(self.edges, values[:, 0], side="right").astype(np.int32)
        missing = np.isnan(values)
        if self.missing_bin is not None:
            labels[missing[:, 0]] = self.missing_bin
        elif missing.any():
            require_finite(np.where(missing, np.nan, 0.0), "the data", self.names)
        return labels

    def conditions(self) -> list[str]:
        """Describe each bin."""
        name, ends = self.names[0] if self.names else "value", [None, *np.asarray(self.edges).tolist(), None]
        texts = [describe(name, ends[k], ends[k + 1], k == self.missing_bin) for k in range(len(ends) - 1)]
        return texts + [f"{name} is missing"] * (self.n_bins - len(texts))

    def summary(self) -> Summary:
        return Summary(
            f"A rule with {self.n_bins} bins along one observable.",
            grids=[conditions_grid(self.conditions())],
        )


def conditions_grid(conditions: list[str]) -> Grid:
    return Grid("Conditions", ["bin", "holds"], list(enumerate(conditions)))


def describe(name: str, low: float | None, high: float | None, or_missing: bool) -> str:
    least, most = (None if end is None else repr(end).removesuffix(".0") for end in (low, high))
    if least and most:
        text = f"{least} <= {name} < {most}"
    else:
        text = f"{name} >= {least}" if least else f"{name} < {most}" if most else f"{name} is present"
    return f"({text} or missing)" if or_missing else text


def search_edges(
    problem: Problem, source: MemorySource, n_bins: int, name: Names, round_to: float | str | None
) -> EdgeRule:
    """Missing values get one more bin, or join the best of the others if theirs would break a floor."""
    frame, floors, values = problem.space.frame, problem.floors, source.features[:, 0]
    axis = make_axis(values[source.weights != 0] if len(source.weights) else values, MOST_GAPS, round_to)
    if axis.n_cells < n_bins:
        raise TooFewRows(
            f"The values allow {axis.n_cells} bin{'s' * (axis.n_cells > 1)}, not {n_bins}: they have too few "
            + (
                "distinct values."
                if round_to is None
                else "round numbers between them. Give a smaller round_to."
            )
        )
    cells, missing = np.split(cell_totals(source.whole, axis.cells(values), axis.n_cells + 1, frame), [-1])
    alone = bool(floors.hold(missing)[0])
    intervals = Intervals(cells, frame, floors, missing if alone else None)
    points = intervals.best(n_bins).points
    missing_bin = n_bins if alone else None
    if not alone and (missing[0, COUNT] or np.isnan(values).any()):
        totals = intervals.totals(points)
        joined = (totals + missing)[:, None]
        worth = [values_with(intervals.frame, totals, [k], joined[k : k + 1], floors) for k in range(n_bins)]
        missing_bin = int(np.argmax(worth))
    return EdgeRule(read_only(np.array([axis.edge(point - 1) for point in points[1:-1]])), name, missing_bin)
