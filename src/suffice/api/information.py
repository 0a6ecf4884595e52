"""What given labels keep, whoever made them. Weights may be signed, and scores may be in Dask or files."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from suffice.api.sources import in_memory, open_source, running, warn
from suffice.binning import rows as passes
from suffice.binning.criteria import Criterion
from suffice.binning.layout import COUNT, SUMS, WEIGHT, Bins, Coordinates
from suffice.binning.moments import measure
from suffice.binning.reports.assess import Labeller, assess, given_labels
from suffice.binning.reports.report import InformationReport
from suffice.binning.reports.stability import SINGULAR_LABELS, StabilityReport, best_single_move
from suffice.binning.reports.uncertainty import measure_error
from suffice.binning.search.cells import cell_totals
from suffice.binning.space import make_space
from suffice.compiled.sizes import STRIP, padded
from suffice.core.arrays import Floats, Labels, Positions
from suffice.core.blocks import Block, Source
from suffice.core.checks import whole_number
from suffice.core.errors import InputError
from suffice.core.inputs import MOST_BINS, as_labels, is_dask
from suffice.core.workers import Workers
from suffice.display.summary import Result, Summary
from suffice.rules.quantizer import Quantizer


@dataclass(frozen=True, repr=False, eq=False)
class RetentionUncertainty(Result):
    """A fixed rule's efficiency, with its 95% interval and the effective rows that inform each direction."""

    estimate: float
    confidence_interval: tuple[float, float]
    standard_error: float
    carriers: float
    warnings: tuple[str, ...]

    def summary(self) -> Summary:
        low, high = self.confidence_interval
        verdict = (
            f"The bins keep {self.estimate:.2%} of the information (95% interval {low:.2%} to {high:.2%})."
        )
        return Summary(verdict, [("Rows that carry it", round(self.carriers))], warnings=self.warnings)


def fisher_information(scores: Any, weights: Any = None) -> Floats:
    """Return the full information, `Σ w s sᵀ`. Scores are never centred."""
    with running(None) as workers:
        return measure(open_source(scores, weights), workers).information.copy()


def binned_fisher_information(
    scores: Any, labels: Any, weights: Any = None, *, n_bins: int | None = None
) -> Floats:
    """Return the binned information, `Σ m mᵀ / W` over the bins whose weight W is positive."""
    with running(None) as workers:
        source, labeller, n_bins = _labelled(scores, labels, weights, n_bins, workers)
        measure(source, workers)
        unmoved = Coordinates(
            np.zeros(padded(source.n_columns, STRIP)), np.empty((0, 0)), np.empty((0, 0)), 1.0, 0, 0
        )
        totals = source.add_up(partial(_raw_totals, unmoved, labeller, n_bins), workers)
    spoilt = np.flatnonzero((totals[:, WEIGHT] <= 0) & (totals[:, COUNT] > 0))
    warn(f"The weight of bin {k} is not positive, so it is counted as keeping nothing." for k in spoilt)
    totals = totals[totals[:, WEIGHT] > 0]
    scaled = totals[:, SUMS : SUMS + source.n_columns] / np.sqrt(totals[:, WEIGHT, None])
    return np.asarray(scaled.T @ scaled)


def information_report(
    scores: Any,
    labels: Any,
    weights: Any = None,
    *,
    criterion: Criterion | None = None,
    n_bins: int | None = None,
) -> InformationReport:
    """Say how much of the information some labels keep, along which directions, and in which bins.

    Parameters
    ----------
    scores : array, data frame, Dask collection or paths
        `[rows, parameters]`.
    labels : array of whole numbers from 0, or a `Quantizer`
    weights : array or column name, optional
    criterion : optional
        What `efficiency` measures; `DOptimality()` by default.
    """
    with running(None) as workers:
        source, labeller, n_bins = _labelled(scores, labels, weights, n_bins, workers)
        report = assess(source, make_space(source, criterion, workers), labeller, n_bins, workers).report
    warn(report.warnings)
    return report


def retention_uncertainty(
    scores: Any, labels: Any, *, weights: Any = None, criterion: Criterion | None = None
) -> RetentionUncertainty:
    """Give a 95% interval for the efficiency of a rule that was not fitted on these rows.

    The interval comes from each row's first-order influence, and takes the rows as independent.
    """
    with running(None) as workers:
        source, labeller, n_bins = _labelled(scores, labels, weights, None, workers)
        known = assess(source, make_space(source, criterion, workers), labeller, n_bins, workers)
        known, error = measure_error(source, known, labeller, workers)
    assert known.interval is not None
    warn(known.warnings)
    return RetentionUncertainty(
        known.efficiency, known.interval, error, known.report.carriers, known.warnings
    )


def exchange_stability_report(
    scores: Any, labels: Any, *, weights: Any = None, criterion: Criterion | None = None
) -> StabilityReport:
    """Say whether moving any one row to another bin that is in use would gain over 1e-10."""
    with running(None) as workers:
        source, labeller, n_bins = _labelled(scores, labels, weights, None, workers)
        space = make_space(source, criterion, workers)
        known = assess(source, space, labeller, n_bins, workers)
        totals = known.tally.totals
        if (spoilt := (totals[:, WEIGHT] <= 0) & (totals[:, COUNT] > 0)).any():
            raise InputError(
                f"The weight of bin {spoilt.argmax()} is not positive. Merge it with another bin."
            )
        if known.objective == -np.inf:
            return SINGULAR_LABELS
        used = np.flatnonzero(totals[:, COUNT])
        bins = passes.derive(space.coords, totals[used])[0]
        moves = source.map(
            partial(_best_move, space.coords, bins, labeller, used, space.moments.signed), workers
        )
        return max(moves, key=lambda move: move.best_gain)


class Labelled(NamedTuple):
    source: Source
    labeller: Labeller
    n_bins: int


def _labelled(scores: Any, labels: Any, weights: Any, n_bins: int | None, workers: Workers) -> Labelled:
    n_bins = None if n_bins is None else whole_number("n_bins", n_bins, 1, MOST_BINS)
    if isinstance(labels, Quantizer):
        source = open_source(scores, weights, labels.names)
        labels.check_width(source.n_columns)
        return Labelled(source, labels.label_block, labels.n_bins)
    if is_dask(scores):
        from suffice.tables.dask_source import DaskSource

        source, labeller = DaskSource(scores, weights, None, labels), partial(_carried_labels, n_bins)
        return Labelled(
            source, labeller, n_bins or max(source.map(partial(_highest_label, labeller), workers)) + 1
        )
    source = in_memory(scores, weights, "A report on given labels")
    checked = as_labels(labels, "labels", len(source.scores), n_bins)
    return Labelled(source, given_labels(checked), n_bins or int(checked.max()) + 1)


def _carried_labels(n_bins: int | None, block: Block) -> Labels:
    return as_labels(block.features, "labels", len(block.scores), n_bins, block.start)


def _highest_label(labeller: Labeller, block: Block) -> int:
    return int(labeller(block).max())


def _raw_totals(coords: Coordinates, labeller: Labeller, n_bins: int, block: Block) -> Floats:
    return cell_totals(block, labeller(block), n_bins, coords)


def _best_move(
    coords: Coordinates, bins: Bins, labeller: Labeller, used: Positions, signed: bool, block: Block
) -> StabilityReport:
    alone = Workers(1)
    rows = passes.make_rows(block.scores, block.weights, coords, alone)
    labels = np.minimum(used.searchsorted(labeller(block)), len(used) - 1).astype(np.int32)
    move = best_single_move(rows, coords, labels, bins, alone, signed)
    if move.row is None or move.to_bin is None:
        return move
    return replace(move, row=block.start + move.row, to_bin=int(used[move.to_bin]))
