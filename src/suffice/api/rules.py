"""Fits of rules that bin new rows: free-form bins in score space, edges along an observable, and cuts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from suffice.api.problems import Validation, pose, shared_fields, with_features
from suffice.api.sources import open_source, running, warn
from suffice.binning.criteria import Criterion
from suffice.binning.fitting import Fitted, Problem, fit_planes, fit_rule
from suffice.binning.floors import FloorError
from suffice.binning.reports.results import CutsFit, EdgesFit, QuantizerFit
from suffice.binning.rules.base import Rule
from suffice.binning.rules.cuts import MOST_LEAVES, CutRule
from suffice.binning.rules.edges import EdgeRule
from suffice.binning.rules.quantizer import Quantizer
from suffice.binning.search import trees
from suffice.binning.search.ceiling import ceiling
from suffice.binning.search.configs import Config, choose_seed
from suffice.binning.search.edges import search_edges
from suffice.binning.search.starting import TooFewRows
from suffice.core import saved
from suffice.core.blocks import MemorySource
from suffice.core.checks import bin_count
from suffice.core.errors import InputError
from suffice.core.files import PathLike
from suffice.core.inputs import MOST_BINS

Count = int | Literal["auto"]
Rounding = float | Literal["auto"] | None
MOST_AUTO_EDGES, MOST_AUTO_CUTS = 24, 12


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
        problem, held = pose(
            source, criterion, min_weight, min_effective_rows, validation, weights, seed, workers
        )
        reason = None
        if count is None:
            from suffice.budget.choose import choose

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
    count = bin_count(n_bins, MOST_BINS)
    with running(n_threads) as workers:
        source, names = with_features(values, scores, weights, "values")
        problem, held = pose(
            source,
            criterion,
            min_weight,
            min_effective_rows,
            validation,
            weights,
            choose_seed(None, seed),
            workers,
            names,
        )

        def search(posed: Problem, rows: MemorySource, count: int) -> EdgeRule:
            return search_edges(posed, rows, count, names.given, round_to)

        fit = EdgesFit(**_readable(problem, held, search, count, MOST_AUTO_EDGES, None))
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
    count = bin_count(n_bins, MOST_LEAVES)
    with running(n_threads) as workers:
        source, names = with_features(features, scores, weights, "features")
        problem, held = pose(
            source,
            criterion,
            min_weight,
            min_effective_rows,
            validation,
            weights,
            choose_seed(None, seed),
            workers,
            names,
        )

        def search(posed: Problem, rows: MemorySource, count: int) -> CutRule:
            return trees.search_cuts(posed, rows, count, names.given, round_to)

        fit = CutsFit(**_readable(problem, held, search, count, MOST_AUTO_CUTS, trees.MOST_ROWS))
    warn(fit.warnings)
    return fit


def load_rule(path: PathLike) -> Rule:
    """Load a saved rule of any kind."""
    with saved.open_document(path) as (kind, content):
        for known in (Quantizer, EdgeRule, CutRule):
            if kind == known.kind:
                return known.from_content(content)
        if kind != "design":
            raise InputError(f"its kind, {kind!r}, is unknown.")
        from suffice.analysis.categories import CategoryRule

        return CategoryRule.from_content(content)


def _readable(
    problem: Problem,
    held: Any,
    search: Callable[[Problem, MemorySource, int], Any],
    count: int | None,
    most_auto: int,
    most_rows: int | None,
) -> dict[str, Any]:
    reason = None
    if count is None:
        from suffice.budget.choose import choose_readable

        count, reason = choose_readable(problem, search, most_auto)
    problem.space.check_bins(count + _has_missing(problem))
    sample = problem.sample(most_rows)
    fitted = fit_rule(problem, sample, lambda posed, rows: search(posed, rows, count))
    return {
        **shared_fields(fitted, problem, held, reason),
        "ceiling": None,
        "conditions": tuple(fitted.rule.conditions()),
        "free_form_efficiency": _free_form(problem, fitted),
    }


def _has_missing(problem: Problem) -> bool:
    source = problem.source
    return not isinstance(source, MemorySource) or bool(np.isnan(source.features).any())


def _free_form(problem: Problem, fitted: Fitted[Any]) -> float | None:
    """Measure the cost of readability on a sample, where both rules can be judged on the same rows."""
    sample = problem.sample(trees.MOST_ROWS)
    smaller = problem.on_sample(sample)
    readable = fitted.assessment if sample.is_whole else smaller.assess(fitted.rule)
    try:
        free = fit_planes(smaller.on(replace(sample.source, features=np.empty((0, 0)))), fitted.rule.n_bins)
    except (TooFewRows, FloorError):
        return None
    return min(
        fitted.assessment.efficiency + max(free.assessment.efficiency - readable.efficiency, 0.0),
        max(1.0, fitted.assessment.efficiency),
    )
