"""The rule of a design: from features, through a classifier's outputs, to categories."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from suffice.core.arrays import Floats, Labels
from suffice.core.checks import whole_number
from suffice.core.errors import InputError
from suffice.core.inputs import Names, require_finite
from suffice.core.workers import Workers
from suffice.design.calibration import to_shares
from suffice.design.classifier import Committee
from suffice.design.forest import Forest
from suffice.display.summary import Summary, plain
from suffice.rules import saved
from suffice.rules.base import Rule, saved_names
from suffice.rules.edges import EdgeRule
from suffice.rules.quantizer import Quantizer


@dataclass(frozen=True, eq=False)
class Sorter:
    """`cells` cuts the signal's output or the shares, and `groups` numbers its bins."""

    calibration: Floats | None  # turns outputs into shares, for cells that cut those
    signal: Floats  # 1 for each output that is a signal's, else 0
    cells: EdgeRule | Quantizer
    groups: Labels

    def label(self, outputs: Floats, workers: Workers) -> Labels:
        if self.calibration is None:
            return self.groups[self.cells.label(discriminant(outputs, self.signal)[:, None], workers)]
        return self.groups[self.cells.label(to_shares(outputs, self.calibration), workers)]


def discriminant(outputs: Floats, signal: Floats) -> Floats:
    return np.asarray(outputs[:, signal > 0].sum(axis=1))


@dataclass(frozen=True, repr=False, eq=False)
class CategoryRule(Rule):
    """Reads features if it has a classifier, and otherwise a classifier's outputs."""

    names: Names
    n_features: int
    sorter: Sorter
    committee: Committee | None = None

    kind = "design"

    @classmethod
    def from_content(cls, content: Any) -> Self:
        keys = ("names", "n_features", "calibration", "signal", "cells", "groups", "classifier")
        names, n_features, calibration, signal, cells, groups, forests = saved.entries(content, *keys)
        names, n_features = saved_names(names), whole_number("n_features", n_features, 1)
        signal = saved.numbers(signal, "signal", n_features if forests is None else None)
        if calibration is not None:
            calibration = saved.numbers(calibration, "calibration", len(signal), 2 * len(signal) + 1)
        cells = (EdgeRule if isinstance(cells, dict) and "edges" in cells else Quantizer).from_content(cells)
        groups = saved.numbers(groups, "groups", cells.n_bins)
        if (
            set(groups) != set(range(len(set(groups))))
            or not {1} <= set(signal) <= {0, 1}
            or cells.n_columns != (1 if calibration is None else len(signal))
            or (names is not None and len(names) != n_features)
            or not (forests is None or (isinstance(forests, list) and forests and len(signal) > 1))
        ):
            raise InputError("its groups, outputs and features do not fit together.")
        committee = forests and Committee(
            [Forest.from_content(forest, n_features, len(signal)) for forest in forests]
        )
        return cls(names, n_features, Sorter(calibration, signal, cells, groups.astype(np.int32)), committee)

    def to_dict(self) -> dict[str, Any]:
        if self.committee and not self.committee.can_be_saved:
            raise InputError(
                "This classifier cannot be stored without pickle. Save the design, which handles that."
            )
        forests = plain(self.committee.members) if self.committee else None
        return {
            "names": plain(self.names),
            "n_features": self.n_features,
            **plain(self.sorter),
            "classifier": forests,
        }

    def on_outputs(self, processes: tuple[str, ...]) -> Self:
        return replace(self, names=processes, n_features=len(processes), committee=None)

    @property
    def n_bins(self) -> int:
        return int(self.sorter.groups.max()) + 1

    @property
    def n_columns(self) -> int:
        return self.n_features

    @property
    def may_be_missing(self) -> list[int]:
        return list(range(self.n_features)) if self.committee else []

    def outputs(self, values: Floats, workers: Workers) -> Floats:
        require_finite(
            np.where(np.isnan(values), 0.0, values) if self.committee else values, "the data", self.names
        )
        return self.committee.outputs(values, workers) if self.committee else values

    def label(self, values: Floats, workers: Workers) -> Labels:
        return self.sorter.label(self.outputs(values, workers), workers)

    def summary(self) -> Summary:
        reads = "features, through its own classifier" if self.committee else "a classifier's outputs"
        return Summary(
            f"A rule with {self.n_bins} categories. It reads {reads}.",
            [("Columns", ", ".join(self.names or ()) or None)],
        )
