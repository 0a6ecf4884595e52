"""Bins along one observable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from suffice.core.arrays import Floats, Labels, Names
from suffice.core.checks import whole_number
from suffice.core.errors import InputError
from suffice.core.limits import MOST_BINS
from suffice.core.workers import Workers
from suffice.display.summary import Summary
from suffice.rules import saved
from suffice.rules.base import ReadableRule
from suffice.rules.conditions import (
    BRIEF_NAME,
    Between,
    Case,
    Missing,
    OneOf,
    brief,
    conditions_grid,
    describe,
)
from suffice.rules.inputs import DATE, as_days


@dataclass(frozen=True, repr=False, eq=False)
class EdgeRule(ReadableRule):
    """Bin k holds `edges[k - 1] <= value < edges[k]`, as `numpy.digitize` has it, and the ends are open.

    Parameters
    ----------
    edges : numbers, or an array of datetime64
        They must rise strictly.
    names : sequence of one str, optional
        The column that the rule reads.
    missing_bin : int, optional
        Where missing values go. Without it they are refused.
    special : mapping, optional
        The bin of each special code, such as −999, whichever interval it lies in. Bins that are not
        intervals are numbered after those that are.
    types, definitions, selection : optional
        What the input holds, the expression that derives it, and the condition that chose the rows.

    Examples
    --------
    >>> rule = EdgeRule([18, 65], ["age"], missing_bin=3, special={-1: 4})
    >>> rule.conditions()
    ['age < 18', '18 <= age < 65', 'age >= 65', 'age is missing', 'age is -1']
    >>> rule.assign([17, 18, float("nan"), -1]).tolist()
    [0, 1, 3, 4]
    """

    edges: Floats
    names: Names = None
    missing_bin: int | None = None
    special: Mapping[float, int] = field(default_factory=dict, kw_only=True)

    kind = "edges"

    def __post_init__(self) -> None:
        if isinstance(self.edges, np.ndarray) and self.edges.dtype.kind == "M":
            self.store(edges=as_days(self.edges, "edges"), types=(DATE,))
        self.check_inputs(1)
        edges = saved.numbers(self.edges, "edges", None)
        if len(edges) >= MOST_BINS or not (edges[1:] > edges[:-1]).all():
            raise InputError(f"edges must rise strictly, and be fewer than {MOST_BINS}.")
        self.types[0].check_edges(edges)
        if not isinstance(self.special, Mapping) or (self.special and self.types[0].kind != "number"):
            raise InputError("special must map codes to bins, and only numbers can have such codes.")
        codes = saved.numbers(list(self.special), "special", None).tolist() if self.special else []
        bins = [whole_number("a special code's bin", number, 0) for number in self.special.values()]
        self.store(edges=edges, special=dict(zip(codes, bins, strict=True)))
        if self.missing_bin is not None:
            self.store(missing_bin=whole_number("missing_bin", self.missing_bin, 0))
        if len({*range(len(edges) + 1), *bins, self.missing_bin or 0}) != self.n_bins:
            raise InputError(
                "missing_bin and the bins of special codes must leave no number unused "
                f"after the last interval's, {len(edges)}."
            )

    def content(self) -> dict[str, Any]:
        special = [{"value": code, "bin": number} for code, number in self.special.items()]
        return {"edges": self.edges.tolist(), "missing_bin": self.missing_bin, "special": special}

    @classmethod
    def from_content(cls, content: Any, **shared: Any) -> Self:
        edges, missing_bin, listed = saved.entries(content, "edges", "missing_bin", "special")
        pairs = saved.records(listed, "special", "value", "bin")
        codes = saved.numbers([code for code, _ in pairs], "special", None).tolist()
        special = {code: number for code, (_, number) in zip(codes, pairs, strict=True)}
        return cls(edges, missing_bin=missing_bin, special=special, **shared)

    @property
    def n_bins(self) -> int:
        return max(len(self.edges), self.missing_bin or 0, *self.special.values()) + 1

    @property
    def may_be_missing(self) -> list[int]:
        return [] if self.missing_bin is None else [0]

    def label(self, values: Floats, workers: Workers) -> Labels:
        column = values[:, 0]
        labels = np.searchsorted(self.edges, column, side="right").astype(np.int32)
        if self.missing_bin is None:
            self.refuse_missing(values)
        else:
            labels[np.isnan(column)] = self.missing_bin
        for code, number in self.special.items():
            labels[column == code] = number
        return labels

    def cases(self) -> list[Case]:
        cases = []
        if self.missing_bin is not None and self.missing_bin > len(self.edges):
            cases.append(Case(self.missing_bin, (Missing(0),)))
        for number in sorted(set(self.special.values())):
            codes = tuple(code for code, its in self.special.items() if its == number)
            cases.append(Case(number, (OneOf(0, codes),)))
        ends = [None, *self.edges.tolist(), None]
        intervals = (Between(0, ends[k], ends[k + 1], k == self.missing_bin) for k in range(len(ends) - 1))
        return cases + [Case(k, (interval,)) for k, interval in enumerate(intervals)]

    def column_names(self) -> Sequence[str]:
        return self.names or ["value"]

    def bin_labels(self) -> list[str]:
        """Describe each bin briefly, without the column's name."""
        return [brief(text) for text in describe(self.cases(), [BRIEF_NAME], self.types)]

    def summary(self) -> Summary:
        verdict = f"A rule with {self.n_bins} bins along one observable."
        return Summary(verdict, self.origin_facts(), [conditions_grid(self.conditions())])
