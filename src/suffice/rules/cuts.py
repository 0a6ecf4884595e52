"""Bins as a small tree of cuts on named features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suffice.core.arrays import Floats, Labels
from suffice.core.checks import one_of, whole_number
from suffice.core.errors import InputError
from suffice.core.inputs import Names, require_finite
from suffice.core.workers import Workers
from suffice.display.summary import Summary
from suffice.rules import saved
from suffice.rules.base import Rule, saved_names
from suffice.rules.edges import conditions_grid, describe

MOST_LEAVES = 64


class Cut(NamedTuple):
    """Cut number i sends the rows of `leaf` whose feature is at least `threshold` to the new leaf i + 1."""

    leaf: int
    feature: int
    threshold: float | None  # None parts the missing values from all others
    missing: str | None  # "low" or "high"; None if the feature never was missing


@dataclass(frozen=True, repr=False, eq=False)
class CutRule(Rule):
    """A tree of cuts. Its bins are its leaves, from the low side of every cut to the high side."""

    cuts: tuple[Cut, ...]
    names: Names
    n_features: int

    kind = "cuts"

    @classmethod
    def from_content(cls, content: Any) -> Self:
        listed, names, n_features = saved.entries(content, "cuts", "names", "n_features")
        names, n_features = saved_names(names), whole_number("n_features", n_features, 1)
        if (
            not isinstance(listed, list)
            or len(listed) >= MOST_LEAVES
            or (names is not None and len(names) != n_features)
        ):
            raise InputError(
                f"there must be a list of under {MOST_LEAVES} cuts, and a name for each feature."
            )
        cuts = tuple(Cut(*saved.entries(cut, *Cut._fields)) for cut in listed)
        for number, cut in enumerate(cuts):
            whole_number("a cut's leaf", cut.leaf, 0, number)
            whole_number("a cut's feature", cut.feature, 0, n_features - 1)
            if cut.threshold is not None:
                saved.numbers(cut.threshold, "a cut's threshold")
            if cut.missing is not None or cut.threshold is None:
                one_of(
                    "a cut's side for missing values",
                    cut.missing,
                    ["high", "low"][: 1 + (cut.threshold is not None)],
                )
        return cls(cuts, names, n_features)

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "cuts": [cut._asdict() for cut in self.cuts]}

    @property
    def n_bins(self) -> int:
        return len(self.cuts) + 1

    @property
    def n_columns(self) -> int:
        return self.n_features

    @property
    def may_be_missing(self) -> list[int]:
        strict = {cut.feature for cut in self.cuts if cut.missing is None}
        return [feature for feature in range(self.n_features) if feature not in strict]

    def label(self, values: Floats, workers: Workers) -> Labels:
        missing = np.isnan(values)
        missing[:, self.may_be_missing] = False
        if missing.any():
            require_finite(np.where(missing, np.nan, 0.0), "the data", self.names)
        leaves = descend(
            self.cuts, np.zeros(len(values), np.int32), lambda cut: goes_high(cut, values[:, cut.feature])
        )
        return np.argsort(self._leaves_in_order()).astype(np.int32)[leaves]

    def conditions(self) -> list[str]:
        """Describe each bin."""
        names = self.names or [f"feature_{j}" for j in range(self.n_features)]
        boxes: list[dict[int, tuple[float, float, bool]]] = [{}]
        for cut in self.cuts:
            box, threshold = boxes[cut.leaf], np.inf if cut.threshold is None else cut.threshold
            low, high, missing = box.get(cut.feature, (-np.inf, np.inf, True))
            boxes.append({**box, cut.feature: (max(low, threshold), high, missing and cut.missing == "high")})
            box[cut.feature] = (low, min(high, threshold), missing and cut.missing == "low")
        parts = (
            [_range(names[j], *ends) for j, ends in boxes[leaf].items()] for leaf in self._leaves_in_order()
        )
        return [" and ".join(texts) or "every row" for texts in parts]

    def summary(self) -> Summary:
        return Summary(
            f"A rule with {self.n_bins} bins, made of cuts.", grids=[conditions_grid(self.conditions())]
        )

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


def _range(name: str, low: float, high: float, or_missing: bool) -> str:
    if low >= high:
        return f"{name} is missing"
    return describe(name, low if low > -np.inf else None, high if high < np.inf else None, or_missing)
