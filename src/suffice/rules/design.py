"""The rule of a design: from features, through a classifier's outputs, to categories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from suffice.core.arrays import Floats, Labels, Names, Positions
from suffice.core.checks import whole_number
from suffice.core.errors import InputError
from suffice.core.values import require_finite
from suffice.core.workers import Workers
from suffice.display.summary import Summary
from suffice.rules import saved
from suffice.rules.base import Rule
from suffice.rules.edges import EdgeRule
from suffice.rules.forest import Forest
from suffice.rules.quantizer import Quantizer

FLOOR = 1e-3  # keeps the logarithm of a tiny output from dominating


@dataclass(frozen=True, eq=False)
class Committee:
    members: Sequence[Any]  # each has predict_proba

    @property
    def can_be_saved(self) -> bool:
        return all(isinstance(member, Forest) for member in self.members)

    def outputs(self, values: Floats, workers: Workers, folds: Positions | None = None) -> Floats:
        folds = (
            (fingerprints(values) % np.uint64(len(self.members))).astype(np.int64) if folds is None else folds
        )
        used = np.unique(folds).tolist() or [0]

        def predict(fold: int) -> Floats:
            return np.asarray(self.members[fold].predict_proba(values[folds == fold]))

        parts = workers.map(predict, used, 2000 * len(values) * self.can_be_saved)
        found = np.empty((len(values), parts[0].shape[1]))
        for fold, part in zip(used, parts, strict=True):
            found[folds == fold] = part
        return found


def fingerprints(values: Floats) -> Any:
    """Hash each row at float32 precision, which survives the usual ways of saving it."""
    state = np.zeros(len(values), np.uint64)
    for column in values.T:
        bits = (np.nan_to_num(column, nan=1.25e37).clip(-3e38, 3e38).astype(np.float32) + np.float32(0)).view(
            np.uint32
        )
        state = (state ^ bits) * np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(29)
    return state >> np.uint64(8)


def to_shares(outputs: Floats, calibration: Floats) -> Floats:
    """Apply `calibration`, [processes, 2 × processes + 1], to `[rows, processes]`."""
    return np.ascontiguousarray(softmax(calibration @ share_terms(outputs)).T)


def share_terms(outputs: Floats) -> Floats:
    chances = np.ascontiguousarray(outputs.T).clip(min=1e-12)
    chances /= chances.sum(axis=0)
    return np.vstack([np.sqrt(chances), np.log(chances + FLOOR), np.ones(len(outputs))])


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))


@dataclass(frozen=True, eq=False)
class Sorter:
    """`cells` cuts the signal's output or the shares, and `groups` numbers its bins."""

    calibration: Floats | None  # turns outputs into shares, for cells that cut those
    signal: Floats  # 1 for each output that is a signal's, else 0
    cells: EdgeRule | Quantizer
    groups: Labels

    def __post_init__(self) -> None:
        signal = saved.numbers(self.signal, "signal", None)
        if not {1} <= set(signal) <= {0, 1}:
            raise InputError("signal must hold 1 for each signal's output, and 0 for the others.")
        if self.calibration is not None:
            calibration = saved.numbers(self.calibration, "calibration", len(signal), 2 * len(signal) + 1)
            object.__setattr__(self, "calibration", calibration)
        if self.cells.n_columns != (1 if self.calibration is None else len(signal)):
            raise InputError("The cells must read the signal's output, or every process's share.")
        groups = saved.numbers(self.groups, "groups", self.cells.n_bins)
        if set(groups) != set(range(len(set(groups)))):
            raise InputError("groups must number the categories from 0, and skip none.")
        object.__setattr__(self, "signal", signal)
        object.__setattr__(self, "groups", groups.astype(np.int32))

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
    reads_only_numbers = True

    def __post_init__(self) -> None:
        self.store(n_features=whole_number("n_features", self.n_features, 1))
        self.check_inputs(self.n_features)
        n_outputs = len(self.sorter.signal)
        if self.committee is None:
            if n_outputs != self.n_features:
                raise InputError(f"The rule cuts {n_outputs} outputs, but reads {self.n_features}.")
        elif not self.committee.members:
            raise InputError("The classifier has no models.")
        elif self.committee.can_be_saved:
            for forest in self.committee.members:
                forest.check_fits(self.n_features, n_outputs)

    def content(self) -> dict[str, Any]:
        if self.committee and not self.committee.can_be_saved:
            raise InputError(
                "This classifier cannot be stored without pickle. Save the design, which handles that."
            )
        sorter = self.sorter
        return {
            "calibration": None if sorter.calibration is None else sorter.calibration.tolist(),
            "signal": sorter.signal.tolist(),
            "cells": sorter.cells.to_dict(),
            "groups": sorter.groups.tolist(),
            "classifier": self.committee and [forest.content() for forest in self.committee.members],
        }

    @classmethod
    def from_content(cls, content: Any, **shared: Any) -> Self:
        keys = ("calibration", "signal", "cells", "groups", "classifier")
        calibration, signal, cells, groups, forests = saved.entries(content, *keys)
        if not isinstance(cells, dict) or cells.get("kind") not in ("edges", "planes"):
            raise InputError("cells must be a rule of edges or of planes.")
        cells = dict(cells)
        cells_class = EdgeRule if cells.pop("kind") == "edges" else Quantizer
        sorter = Sorter(calibration, signal, cells_class.from_entries(cells), groups)
        committee = None
        if forests is not None:
            listed = saved.records(forests, "classifier", "baseline", "roots", "links", "numbers")
            committee = Committee([Forest(*arrays) for arrays in listed])
        return cls(n_features=len(shared["types"]), sorter=sorter, committee=committee, **shared)

    def on_outputs(self, processes: tuple[str, ...]) -> Self:
        return replace(
            self, names=processes, n_features=len(processes), committee=None, types=(), definitions={}
        )

    @property
    def n_bins(self) -> int:
        return int(self.sorter.groups.max()) + 1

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
            [("Columns", ", ".join(self.names or ()) or None), *self.origin_facts()],
        )
