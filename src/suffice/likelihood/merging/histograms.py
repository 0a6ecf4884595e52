"""Finely binned histograms, merged under the same objective and floors as a design."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from suffice.binning.cells import FloorError, Floors
from suffice.core.arrays import Floats, Labels
from suffice.core.errors import InputError
from suffice.core.values import as_vector, require_finite
from suffice.design.design import Categories, check_count, figures, unmeasured
from suffice.design.grouping import best_edges
from suffice.design.model import FitModel, Ledger, process_name, sum_by
from suffice.design.selection import AUTO_SLACK
from suffice.display.summary import Summary, plain
from suffice.likelihood.templates import Templates

MOST_FINE_BINS = 100_000
MOST_AUTO_BINS = 24


@dataclass(frozen=True, repr=False, eq=False)
class MergedHistograms(Categories):
    """`all_edges` includes both outer ones. Histograms cannot be split, so no figure here is held out."""

    all_edges: Floats

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "edges": plain(self.edges)}

    def summary(self) -> Summary:
        return self._summary("on the histograms that chose them (nothing can be held out)", [], [])


class FineBins:
    """Reads histograms that must all have the same edges. Underflow and overflow join the outer bins."""

    def __init__(self, edges: Any) -> None:
        self.edges = None if edges is None else as_vector(edges, "edges")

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
        given = given.to_hist() if hasattr(given, "classname") else given  # as uproot reads it
        if len(given.axes) != 1 or not hasattr(given.axes[0], "edges"):
            raise InputError(f"{what} must have one numeric axis.")
        edges, first = np.asarray(given.axes[0].edges, np.float64), int(given.axes[0].traits.underflow)
        self.edges = edges if self.edges is None else self.edges
        if edges.shape != self.edges.shape or not np.allclose(edges, self.edges, rtol=1e-9, atol=0):
            raise InputError(f"{what} has other edges than the rest. Give them all the same fine bins.")
        values, variances = given.values(flow=True), given.variances(flow=True)
        places = (np.arange(len(values)) - first).clip(0, len(edges) - 2).astype(np.int32)
        folded = sum_by(
            places, np.array([values] if variances is None else [values, variances]), len(edges) - 1
        )
        return folded[0], None if variances is None else folded[1]


def merge(
    histograms: Any,
    edges: Any,
    signal: Any,
    priors: Any,
    variations: Any,
    mc_error: bool,
    n_bins: int | None,
    floors: Floors,
) -> MergedHistograms:
    if not isinstance(histograms, Mapping) or not isinstance(variations or {}, Mapping):
        raise InputError(
            "histograms must map processes to histograms, and variations must map names to (up, down)."
        )
    fine, variations = FineBins(edges), variations or {}
    model = FitModel.given(
        [process_name(key) for key in histograms], signal, priors, map(str, variations), mc_error
    )
    read = [
        _nominal(fine, given, name) for name, given in zip(model.processes, histograms.values(), strict=True)
    ]
    yields, variances = np.array(read).transpose(1, 0, 2)
    if fine.edges is None or not (np.diff(fine.edges) > 0).all() or len(fine.edges) > MOST_FINE_BINS + 1:
        raise InputError(f"edges must rise strictly, and make at most {MOST_FINE_BINS:,} bins.")
    varied = {str(name): _varied(fine, model, yields, str(name), pair) for name, pair in variations.items()}
    shifts = np.array([(up - down).sum(axis=0) / 2 for up, down in varied.values()]).reshape(
        -1, yields.shape[1]
    )
    ledger, reason = Ledger(yields, variances, shifts), None

    def groups_for(count: int) -> Labels:
        firsts = best_edges(model, ledger, ledger, count, floors)
        return firsts.searchsorted(np.arange(yields.shape[1]), side="right").astype(np.int32)

    if n_bins is None:
        errors: dict[int, float] = {}
        for count in range(model.least_bins, max(MOST_AUTO_BINS, model.least_bins) + 1):
            try:
                errors[count] = model.joint_error(ledger.grouped(groups_for(count), count))
            except FloorError:
                if not errors:
                    raise
                break
        n_bins = next(
            count for count, error in errors.items() if error <= min(errors.values()) * (1 + AUTO_SLACK)
        )
        reason = (
            f"{n_bins} is the fewest whose error is within {AUTO_SLACK:.0%} of the least, "
            f"up to {max(errors)} bins."
        )
    check_count(model, n_bins)
    groups = groups_for(n_bins)
    merged, all_edges = (
        ledger.grouped(groups, n_bins),
        fine.edges[np.r_[groups.searchsorted(np.arange(n_bins)), -1]],
    )
    pairs = {
        name: (sum_by(groups, up, n_bins), sum_by(groups, down, n_bins))
        for name, (up, down) in varied.items()
    }
    templates = Templates(
        model.processes,
        model.signals,
        merged.yields,
        merged.variances,
        model.priors,
        pairs,
        mc_error,
        all_edges[1:-1],
    )
    found = figures(model, [merged])
    return MergedHistograms(
        **found,
        n_bins=n_bins,
        n_bins_reason=reason,
        templates=templates,
        warnings=unmeasured(found["sigma"]),
        all_edges=all_edges,
    )


def _nominal(fine: FineBins, given: Any, process: str) -> tuple[Floats, Floats]:
    what = f"The histogram of {process!r}"
    values, variances = fine.read(given, what)
    if variances is None:
        raise InputError(
            f"{what} has no variances. Give (values, variances), or fill it with Weight storage."
        )
    require_finite(np.column_stack([values, variances]), what, ("values", "variances"))
    if values.sum() <= 0 or variances.min() < 0:
        raise InputError(f"{what} needs a positive yield (it has {values.sum():g}) and no negative variance.")
    return values, variances


def _varied(fine: FineBins, model: FitModel, nominal: Floats, name: str, pair: Any) -> tuple[Floats, Floats]:
    """A process that a variation leaves out stays as it is."""
    if not (
        isinstance(pair, tuple | list) and len(pair) == 2 and all(isinstance(side, Mapping) for side in pair)
    ):
        raise InputError(f"The variation {name!r} must be (up, down), each mapping processes to histograms.")
    tables = nominal.copy(), nominal.copy()
    for table, side in zip(tables, pair, strict=True):
        for process, given in side.items():
            if process_name(process) not in model.processes:
                raise InputError(f"The variation {name!r} names the unknown process {process!r}.")
            table[model.processes.index(process_name(process))] = fine.read(given, f"The variation {name!r}")[
                0
            ]
        require_finite(table.T, f"the variation {name!r}", model.processes)
    return tables
