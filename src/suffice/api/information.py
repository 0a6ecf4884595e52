"""What given labels keep, whoever made them. Weights may be signed, and scores may be in Dask or files."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from suffice.api.running import running, warn
from suffice.binning import rows as passes
from suffice.binning.criteria import Criterion
from suffice.binning.layout import COUNT, SUMS, WEIGHT, Bins, Coordinates
from suffice.binning.moments import measure
from suffice.binning.reports.assess import Labeller, assess
from suffice.binning.reports.base import TableResult
from suffice.binning.reports.held_out import USUAL_CONFIDENCE, judge
from suffice.binning.reports.report import InformationReport
from suffice.binning.reports.stability import SINGULAR_LABELS, StabilityReport, best_single_move
from suffice.binning.search.cells import cell_totals
from suffice.binning.space import make_space
from suffice.compiled.sizes import STRIP, padded
from suffice.core.arrays import Floats, Positions
from suffice.core.blocks import Block
from suffice.core.checks import share
from suffice.core.errors import InputError
from suffice.core.workers import Workers
from suffice.display.summary import Summary
from suffice.inputs.labelled import open_labelled
from suffice.inputs.scores import open_scores
from suffice.inputs.tables import ColumnNames


@dataclass(frozen=True, repr=False, eq=False)
class RetentionUncertainty(TableResult):
    """What fixed bins keep on rows that did not choose them.

    Attributes
    ----------
    estimate : float
        The held-out efficiency, with the noise of few rows taken out.
    confidence_interval : (float, float)
        At the level `confidence`.
    standard_error : float
    carriers : float
        The effective number of rows that inform each direction. Under about 30, the interval is too narrow.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> scores = np.random.default_rng(0).normal(size=20_000)
    >>> round(sf.retention_uncertainty(scores, scores > 0).standard_error, 3)
    0.002
    """

    estimate: float
    confidence_interval: tuple[float, float]
    standard_error: float
    carriers: float
    warnings: tuple[str, ...]
    confidence: float = USUAL_CONFIDENCE

    def summary(self) -> Summary:
        low, high = self.confidence_interval
        verdict = (
            f"The bins keep {self.estimate:.2%} of the information "
            f"({100 * self.confidence:g}% interval {low:.2%} to {high:.2%})."
        )
        return Summary(
            verdict,
            [("Rows that carry it", round(self.carriers)), *self.roles.facts()],
            warnings=self.warnings,
        )


def fisher_information(scores: Any, weights: Any = None, *, columns: ColumnNames = None) -> Floats:
    """Return the full information, `Σ w s sᵀ`. Scores are never centred.

    Parameters
    ----------
    scores : array, data frame, Dask collection, paths or opened table
        `[rows, parameters]`: gradients of each event's log likelihood. Do not centre them.
    weights : array, column name or False, optional
        They may be signed. False says that there are none, where a column looks like some.
    columns : names, optional
        The columns that are scores. By default, all numeric ones but weights and identifiers.

    Returns
    -------
    array
        `[parameters, parameters]`.

    Examples
    --------
    >>> import suffice as sf
    >>> sf.fisher_information([[1, 0], [1, 2]]).tolist()
    [[2.0, 2.0], [2.0, 4.0]]
    """
    with running(None) as workers:
        return measure(open_scores(scores, weights, columns).source, workers).information.copy()


def binned_fisher_information(
    scores: Any, labels: Any, weights: Any = None, *, n_bins: int | None = None, columns: ColumnNames = None
) -> Floats:
    """Return the binned information, `Σ m mᵀ / W` over the bins whose weight W is positive.

    Parameters
    ----------
    scores : array, data frame, Dask collection, paths or opened table
        `[rows, parameters]`: gradients of each event's log likelihood. Do not centre them.
    labels : array of whole numbers from 0, column name, rule or fit
        A rule reads its columns from the same table, and those of edges and cuts are then no scores.
    weights : array, column name or False, optional
        They may be signed. False says that there are none, where a column looks like some.
    n_bins : int, optional
        By default, one more than the highest label.
    columns : names, optional
        The columns that are scores. By default, all numeric ones but weights and identifiers.

    Returns
    -------
    array
        `[parameters, parameters]`.

    Examples
    --------
    >>> import suffice as sf
    >>> sf.binned_fisher_information([1.0, 3.0, -2.0, -2.0], [0, 0, 1, 1]).round(9).tolist()
    [[16.0]]
    """
    with running(None) as workers:
        source, labeller, n_bins, _ = open_labelled(scores, labels, weights, columns, n_bins, workers)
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
    columns: ColumnNames = None,
) -> InformationReport:
    """Say how much of the information some labels keep, along which directions, and in which bins.

    Parameters
    ----------
    scores : array, data frame, Dask collection, paths or opened table
        `[rows, parameters]`: gradients of each event's log likelihood. Do not centre them.
    labels : array of whole numbers from 0, column name, rule or fit
        A rule reads its columns from the same table, and those of edges and cuts are then no scores.
    weights : array, column name or False, optional
        They may be signed. False says that there are none, where a column looks like some.
    criterion : DOptimality, ProfiledDOptimality or NormalizedTrace, optional
        What to keep information about. By default, all parameters jointly.
    n_bins : int, optional
        By default, one more than the highest label.
    columns : names, optional
        The columns that are scores. By default, all numeric ones but weights and identifiers.

    Returns
    -------
    InformationReport
        With `.efficiency`, the share kept along each direction, and each parameter's error before and after.

    Examples
    --------
    >>> import suffice as sf
    >>> round(sf.information_report([1.0, 3.0, -2.0, -2.0], [0, 0, 1, 1]).efficiency, 3)
    0.889
    """
    with running(None) as workers:
        source, labeller, n_bins, roles = open_labelled(scores, labels, weights, columns, n_bins, workers)
        report = assess(source, make_space(source, criterion, workers), labeller, n_bins, workers).report
    warn(report.warnings)
    return replace(report, roles=roles)


def retention_uncertainty(
    scores: Any,
    labels: Any,
    *,
    weights: Any = None,
    criterion: Criterion | None = None,
    confidence: float = USUAL_CONFIDENCE,
    columns: ColumnNames = None,
) -> RetentionUncertainty:
    """Give the held-out efficiency, and its interval, of bins that were not chosen on these rows.

    The estimate is the plain efficiency less what the noise in the bins' means adds to it. The interval comes
    from each row's first-order influence, and takes the rows as independent.

    Parameters
    ----------
    scores : array, data frame, Dask collection, paths or opened table
        `[rows, parameters]`: gradients of each event's log likelihood. Do not centre them.
    labels : array of whole numbers from 0, column name, rule or fit
        A rule reads its columns from the same table, and those of edges and cuts are then no scores.
    weights : array, column name or False, optional
        They may be signed. False says that there are none, where a column looks like some.
    criterion : DOptimality, ProfiledDOptimality or NormalizedTrace, optional
        What to keep information about. By default, all parameters jointly.
    confidence : float
        The level of the interval.
    columns : names, optional
        The columns that are scores. By default, all numeric ones but weights and identifiers.

    Returns
    -------
    RetentionUncertainty
        With `.estimate`, `.standard_error` and `.confidence_interval`.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> scores = np.random.default_rng(0).normal(size=20_000)
    >>> low, high = sf.retention_uncertainty(scores, scores > 0).confidence_interval
    >>> low < 2 / np.pi < high
    True
    """
    confidence = share("confidence", confidence)
    with running(None) as workers:
        source, labeller, n_bins, roles = open_labelled(scores, labels, weights, columns, None, workers)
        known = assess(source, make_space(source, criterion, workers), labeller, n_bins, workers)
        figure = judge(source, known, labeller, workers, confidence=confidence)
    warn(known.warnings)
    return RetentionUncertainty(
        figure.efficiency,
        figure.interval,
        figure.standard_error,
        known.report.carriers,
        known.warnings,
        confidence,
        roles=roles,
    )


def exchange_stability_report(
    scores: Any,
    labels: Any,
    *,
    weights: Any = None,
    criterion: Criterion | None = None,
    columns: ColumnNames = None,
) -> StabilityReport:
    """Say whether moving any one row to another bin that is in use would gain over 1e-10.

    Parameters
    ----------
    scores : array, data frame, Dask collection, paths or opened table
        `[rows, parameters]`: gradients of each event's log likelihood. Do not centre them.
    labels : array of whole numbers from 0, column name, rule or fit
        A rule reads its columns from the same table, and those of edges and cuts are then no scores.
    weights : array, column name or False, optional
        They may be signed. False says that there are none, where a column looks like some.
    criterion : DOptimality, ProfiledDOptimality or NormalizedTrace, optional
        What to keep information about. By default, all parameters jointly.
    columns : names, optional
        The columns that are scores. By default, all numeric ones but weights and identifiers.

    Returns
    -------
    StabilityReport
        With `.stable`, and the best move as `.row`, `.to_bin` and `.best_gain`.

    Examples
    --------
    >>> import suffice as sf
    >>> move = sf.exchange_stability_report([-2.0, -1.0, 1.0, 2.0], [0, 0, 0, 1])
    >>> move.stable, move.row, move.to_bin
    (False, 2, 1)
    """
    with running(None) as workers:
        source, labeller, n_bins, roles = open_labelled(scores, labels, weights, columns, None, workers)
        space = make_space(source, criterion, workers)
        known = assess(source, space, labeller, n_bins, workers)
        totals = known.tally.totals
        if (spoilt := (totals[:, WEIGHT] <= 0) & (totals[:, COUNT] > 0)).any():
            raise InputError(
                f"The weight of bin {spoilt.argmax()} is not positive. Merge it with another bin."
            )
        if known.objective == -np.inf:
            return replace(SINGULAR_LABELS, roles=roles)
        used = np.flatnonzero(totals[:, COUNT])
        bins = passes.derive(space.coords, totals[used])[0]
        moves = source.map(
            partial(_best_move, space.coords, bins, labeller, used, space.moments.signed), workers
        )
        return replace(max(moves, key=lambda move: move.best_gain), roles=roles)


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
