"""Fits of rules that bin new rows: free-form bins in score space, edges along an observable, and cuts."""

from collections.abc import Sequence
from typing import Any, Literal

from suffice.api.problems import Request, Validation, pose, shared_fields
from suffice.api.readable import CUTS, EDGES, fit_readable
from suffice.api.sources import open_source, running, warn
from suffice.binning.criteria import Criterion
from suffice.binning.fitting import fit_planes
from suffice.binning.reports.results import CutsFit, EdgesFit, QuantizerFit
from suffice.binning.search.ceiling import ceiling
from suffice.binning.search.configs import Config, choose_seed
from suffice.budget.choose import choose
from suffice.core.checks import bin_count
from suffice.core.inputs import MOST_BINS

Count = int | Literal["auto"]
Rounding = float | Literal["auto"] | None


def fit_quantizer(
    scores: Any,
    *,
    n_bins: Count,
    weights: Any = None,
    criterion: Criterion | None = None,
    config: Config = None,
    validation: Validation = None,
    min_weight: float | None = None,
    min_effective_rows: float | None = None,
    columns: Sequence[str] | None = None,
    seed: int | None = None,
    n_threads: int | None = None,
) -> QuantizerFit:
    """Fit the free-form rule that keeps the most information.

    Parameters
    ----------
    scores : array, data frame, Dask collection, or paths
        `[rows, parameters]`. Large files are streamed, and Dask rows stay on their workers.
    n_bins : int or "auto"
        "auto" takes the count that `choose_n_bins` recommends.
    weights : array or column name, optional
        They may be signed.
    criterion : optional
        `DOptimality()` by default.
    validation : scores, `(scores, weights)`, or a share such as 0.25, optional
        Rows to measure the rule on. A share holds out that part of the given rows.
    min_weight, min_effective_rows : float, optional
        The least Σw and (Σw)² / Σw² of every bin. With signed weights the second defaults to 9.
    columns : names, optional
        The columns that are scores; by default, all but the weights.
    """
    count, seed = bin_count(n_bins, MOST_BINS), choose_seed(config, seed)
    with running(n_threads) as workers:
        source = open_source(scores, weights, columns)
        request = Request(weights, criterion, min_weight, min_effective_rows, validation, seed)
        problem, held = pose(source, request, workers)
        reason = None
        if count is None:
            budget = choose(problem)
            count, reason = budget.n_bins, budget.reason
        fitted = fit_planes(problem, count, config)
        fields = shared_fields(fitted, problem, held, reason)
        fit = QuantizerFit(**fields, ceiling=ceiling(problem.source, problem.space, count))
    warn(fit.warnings)
    return fit


def fit_edges(
    values: Any,
    scores: Any,
    *,
    n_bins: Count,
    weights: Any = None,
    criterion: Criterion | None = None,
    round_to: Rounding = None,
    validation: Validation = None,
    min_weight: float | None = None,
    min_effective_rows: float | None = None,
    seed: int | None = None,
    n_threads: int | None = None,
) -> EdgesFit:
    """Find the edges along one observable that keep the most information about any number of parameters.

    Parameters
    ----------
    values : array or series
        The observable. Missing values get a bin of their own, after the `n_bins` others.
    round_to : float or "auto", optional
        Allow only multiples of this step as edges.
    validation : `(values, scores)`, `(values, scores, weights)`, or a share, optional

    The other parameters are as for `fit_quantizer`.
    """
    request = Request(weights, criterion, min_weight, min_effective_rows, validation, choose_seed(None, seed))
    fit = EdgesFit(**fit_readable(EDGES, values, scores, n_bins, round_to, request, n_threads))
    warn(fit.warnings)
    return fit


def fit_cuts(
    features: Any,
    scores: Any,
    *,
    n_bins: Count,
    weights: Any = None,
    criterion: Criterion | None = None,
    round_to: Rounding = None,
    validation: Validation = None,
    min_weight: float | None = None,
    min_effective_rows: float | None = None,
    seed: int | None = None,
    n_threads: int | None = None,
) -> CutsFit:
    """Find a small tree of cuts on `features`, a data frame or array, that keeps the most information.

    A cut sends missing values to the side where they keep most, or parts them from all others.
    The other parameters are as for `fit_edges`.
    """
    request = Request(weights, criterion, min_weight, min_effective_rows, validation, choose_seed(None, seed))
    fit = CutsFit(**fit_readable(CUTS, features, scores, n_bins, round_to, request, n_threads))
    warn(fit.warnings)
    return fit
