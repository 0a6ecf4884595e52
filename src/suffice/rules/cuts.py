"""Bins as a small tree of cuts on named features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suffice.core.arrays import Floats, Labels, Names
from suffice.core.checks import one_of, whole_number
from suffice.core.errors import InputError
from suffice.core.workers import Workers
from suffice.display.summary import Summary
from suffice.rules import saved
from suffice.rules.base import ReadableRule
from suffice.rules.conditions import Between, Case, Clause, Missing, conditions_grid

MOST_LEAVES = 64


class Cut(NamedTuple):
    """Cut number i sends the rows of `leaf` whose feature is at least `threshold` to the new leaf i + 1."""

    leaf: int
    feature: int
    threshold: float | None  # None parts the missing values from all others
    missing: str | None  # "low" or "high"; None if the feature never was missing


@dataclass(frozen=True, repr=False, eq=False)
class CutRule(ReadableRule):
    """A tree of cuts. Its bins are its leaves, from the low side of every cut to the high side.

    Parameters
    ----------
    cuts : sequence of (leaf, feature, threshold, missing)
        Cut number i sends the rows of `leaf` whose feature is at least `threshold` to the new leaf i + 1.
        `missing` is the side of missing values, "low" or "high", or None to refuse them. A threshold of
        None parts them from all others.
    names : sequence of str, or None
    n_features : int
    types, definitions, selection : optional
        What each input holds, the expressions that derive some, and the condition that chose the rows.

    Examples
    --------
    >>> CutRule([(0, 0, 4, None), (1, 1, 7, "low")], ["x", "y"], 2).conditions()
    ['x < 4', 'x >= 4 and (y < 7 or missing)', 'x >= 4 and y >= 7']
    """

    cuts: tuple[Cut, ...]
    names: Names
    n_features: int

    kind = "cuts"

    def __post_init__(self) -> None:
        self.store(n_features=whole_number("n_features", self.n_features, 1))
        self.check_inputs(self.n_features)
        if not isinstance(self.cuts, list | tuple) or len(self.cuts) >= MOST_LEAVES:
            raise InputError(f"cuts must be a list of under {MOST_LEAVES} cuts.")
        self.store(cuts=tuple(self._checked(cut, number) for number, cut in enumerate(self.cuts)))

    def _checked(self, cut: Any, number: int) -> Cut:
        if not isinstance(cut, list | tuple) or len(cut) != len(Cut._fields):
            raise InputError(f"A cut must be (leaf, feature, threshold, missing), not {cut!r}.")
        leaf, feature, threshold, missing = cut
        leaf = whole_number("a cut's leaf", leaf, 0, number)
        feature = whole_number("a cut's feature", feature, 0, self.n_features - 1)
        if threshold is None:
            one_of("the side for missing values of a cut without a threshold", missing, ["high"])
            return Cut(leaf, feature, None, missing)
        if missing is not None:
            one_of("a cut's side for missing values", missing, ["high", "low"])
        threshold = saved.numbers(threshold, "a cut's threshold")
        self.types[feature].check_edges(threshold)
        return Cut(leaf, feature, float(threshold), missing)

    def content(self) -> dict[str, Any]:
        return {"cuts": [cut._asdict() for cut in self.cuts]}

    @classmethod
    def from_content(cls, content: Any, **shared: Any) -> Self:
        (listed,) = saved.entries(content, "cuts")
        cuts = tuple(Cut(*cut) for cut in saved.records(listed, "cuts", *Cut._fields))
        return cls(cuts, n_features=len(shared["types"]), **shared)

    @property
    def n_bins(self) -> int:
        return len(self.cuts) + 1

    @property
    def may_be_missing(self) -> list[int]:
        strict = {cut.feature for cut in self.cuts if cut.missing is None}
        return [feature for feature in range(self.n_features) if feature not in strict]

    def label(self, values: Floats, workers: Workers) -> Labels:
        self.refuse_missing(values)
        leaves = descend(
            self.cuts, np.zeros(len(values), np.int32), lambda cut: goes_high(cut, values[:, cut.feature])
        )
        return np.argsort(self._leaves_in_order()).astype(np.int32)[leaves]

    def cases(self) -> list[Case]:
        """Return the conditions as data: for each bin, one clause on each feature that leads to it."""
        boxes: list[dict[int, tuple[float, float, bool]]] = [{}]
        for cut in self.cuts:
            box, threshold = boxes[cut.leaf], np.inf if cut.threshold is None else cut.threshold
            low, high, missing = box.get(cut.feature, (-np.inf, np.inf, True))
            boxes.append({**box, cut.feature: (max(low, threshold), high, missing and cut.missing == "high")})
            box[cut.feature] = (low, min(high, threshold), missing and cut.missing == "low")
        return [
            Case(number, tuple(_clause(feature, *ends) for feature, ends in boxes[leaf].items()))
            for number, leaf in enumerate(self._leaves_in_order())
        ]

    def summary(self) -> Summary:
        verdict = f"A rule with {self.n_bins} bins, made of cuts."
        return Summary(verdict, self.origin_facts(), [conditions_grid(self.conditions())])

    def _leaves_in_order(self) -> list[int]:
        order = [0]
        for number, cut in enumerate(self.cuts):
            order.insert(order.index(cut.leaf) + 1, number + 1)
        return order


def goes_high(cut: Cut, values: Floats) -> NDArray[np.bool_]:
    if cut.threshold is None:
        return np.isnan(values)
    return ~(values < cut.threshold) if cut.missing == "high" else values >= cut.threshold


def descend(
    cuts: Sequence[Cut], leaves: Labels, test: Callable[[Cut], NDArray[np.bool_]], first: int = 0
) -> Labels:
    """Pass rows through the cuts from number `first` on, changing `leaves` in place."""
    for number, cut in enumerate(cuts[first:], first):
        if (here := leaves == cut.leaf).any():
            leaves += (here & test(cut)) * np.int32(number + 1 - cut.leaf)
    return leaves


def _clause(feature: int, low: float, high: float, or_missing: bool) -> Clause:
    if low >= high and or_missing:
        return Missing(feature)
    if low == np.inf:  # a leaf that no row can reach, which only a tree written by hand has
        return Between(feature, 0.0, 0.0)
    return Between(feature, low if low > -np.inf else None, high if high < np.inf else None, or_missing)
