"""Bins along one observable."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from suffice.core.arrays import Floats, Labels, read_only
from suffice.core.checks import whole_number
from suffice.core.errors import InputError
from suffice.core.inputs import MOST_BINS, Names, require_finite
from suffice.core.workers import Workers
from suffice.display.summary import Grid, Summary
from suffice.rules import saved
from suffice.rules.base import Rule, saved_names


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
