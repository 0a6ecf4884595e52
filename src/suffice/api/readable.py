"""What fits of edges and of cuts share."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from suffice.api.problems import Posed, Request, fit_fields, with_validation
from suffice.binning.fitting import Fitted, fit_planes, fit_rule
from suffice.binning.floors import FloorError
from suffice.binning.problem import Problem
from suffice.binning.recoding import Recoded, search_recoded
from suffice.binning.reports.outcome import BinOutcomes, bin_outcomes
from suffice.binning.reports.results import CutsFit, EdgesFit
from suffice.binning.sampling import Subsample
from suffice.binning.search import trees
from suffice.binning.search.edges import search_edges
from suffice.binning.search.starting import TooFewRows
from suffice.budget.choose import choose_readable
from suffice.core import checks
from suffice.core.blocks import NO_FEATURES, MemorySource
from suffice.core.checks import bin_count
from suffice.core.errors import InputError, listing
from suffice.core.limits import MOST_BINS
from suffice.core.workers import Workers
from suffice.inputs.dataset import Dataset
from suffice.inputs.feature_data import FeatureData
from suffice.rules.cuts import MOST_LEAVES

# The default floor of an outcome: this share, or in a large table this many times √rows.
USUAL_SHARE, ROWS_PER_ROOT = 0.05, 1.5


class RuleFamily(NamedTuple):
    reads: str  # the argument's name
    search: Callable[..., Any]
    result: type[Any]
    most_bins: int
    most_auto: int
    most_rows: int | None  # that the search uses


EDGES = RuleFamily("values", search_edges, EdgesFit, MOST_BINS, 24, None)
CUTS = RuleFamily("features", trees.search_cuts, CutsFit, MOST_LEAVES, 12, trees.MOST_ROWS)


def fit_readable(
    family: RuleFamily,
    data: FeatureData,
    dataset: Dataset,
    n_bins: Any,
    round_to: Any,
    validation: Any,
    request: Request,
    workers: Workers,
) -> Any:
    """Return the family's `ReadableFit`. `dataset` is `data`, opened."""
    count = bin_count(n_bins, family.most_bins)
    if family is EDGES and dataset.n_features != 1:
        names = f" ({listing(dataset.feature_names)})" if dataset.feature_names else ""
        raise InputError(
            f"values has {dataset.n_features} columns{names}. fit_edges takes one, which columns= can name, "
            "and fit_cuts takes several."
        )
    open_rows = partial(data.open_validation, dataset, family.reads)
    posed = with_validation(dataset, request, workers, validation, open_rows)
    *preferred, last = _shares_to_try(posed.training, request, count)
    for share in preferred:
        with suppress(FloorError):
            return _fit(family, posed, count, round_to, share)
    fit = _fit(family, posed, count, round_to, last)
    if not dataset.is_weighted and 0 < (request.min_weight or 0) < 1:
        caution = f"min_weight={request.min_weight:g} is under one row. For a share, give min_share."
        return replace(fit, warnings=(*fit.warnings, caution))
    return fit


def _shares_to_try(problem: Problem, request: Request, count: int | None) -> Iterator[float]:
    """Bins of an outcome have a floor by default, or the best ones would be a few rows that happen to agree.

    Since nobody asked for it, it gives way where the features cannot meet it.
    """
    if request.min_share is not None:
        yield 0.0 if request.min_share == 0 else checks.share("min_share", request.min_share)
        return
    if problem.outcome and request.min_weight is None and request.min_effective_rows is None:
        usual = min(USUAL_SHARE, ROWS_PER_ROOT / math.sqrt(problem.space.moments.n_rows), 0.5 / (count or 1))
        yield from (float(f"{share:.2g}") for share in (usual, usual / 4))
    yield 0.0


def _fit(family: RuleFamily, posed: Posed, count: int | None, round_to: Any, share: float) -> Any:
    dataset, problem, reason = posed.dataset, posed.training, None
    if (weight := share * problem.space.moments.weight) > problem.floors.weight:
        problem = replace(problem, floors=replace(problem.floors, weight=weight, share=share))
        posed = posed._replace(training=problem)

    def search(smaller: Problem, rows: MemorySource, count: int) -> Any:
        def on(numbers: MemorySource) -> Any:
            return family.search(smaller, numbers, count, dataset.feature_names, round_to)

        if not dataset.feature_types:
            return on(rows)
        return search_recoded(on, smaller, rows, dataset.feature_types, round_to)

    if count is None:
        count, reason = choose_readable(problem, search, family.most_auto)
    sample = problem.sample(family.most_rows)
    has_bin_for_missing = family is EDGES and np.isnan(sample.source.features).any()
    _check_count(problem, count + 1 if has_bin_for_missing else count)
    fitted = fit_rule(problem, sample, lambda smaller, rows: search(smaller, rows, count))
    compared = sample if family.most_rows == trees.MOST_ROWS else problem.sample(trees.MOST_ROWS)
    rule = fitted.rule.rule if isinstance(fitted.rule, Recoded) else fitted.rule
    return family.result(
        **fit_fields(fitted, posed, reason, rule),
        ceiling=None,
        conditions=tuple(rule.conditions()),
        free_form_efficiency=_free_form(problem, fitted, compared),
        outcomes=_outcomes(dataset, fitted),
    )


def _check_count(problem: Problem, count: int) -> None:
    n_classes = problem.space.rank + 1
    if problem.outcome == "classes" and problem.criterion is None and 1 < count < n_classes:
        raise InputError(
            f"{count} bins cannot tell {n_classes} classes apart. Ask for at least {n_classes} bins, "
            "or make the outcome one class against the rest."
        )
    problem.space.check_bins(count)


def _outcomes(dataset: Dataset, fitted: Fitted[Any]) -> BinOutcomes | None:
    means = dataset.outcome_means
    # Of classes that were picked out by name, the rates of the rest are unknown.
    if not means or len(dataset.source.names or ()) < len(means) - 1:
        return None
    return bin_outcomes(fitted.assessment.report, dict(means))


def _free_form(problem: Problem, fitted: Fitted[Any], sample: Subsample) -> float | None:
    """Return what free-form bins keep.

    On many rows it is estimated on a sample. The share of the readable rule's loss that free-form bins also
    suffer is measured there, where most of the noise cancels, and applied to the loss on all rows.
    """
    smaller = problem.on_sample(sample)
    try:
        free = fit_planes(smaller.on(replace(sample.source, features=NO_FEATURES)), fitted.rule.n_bins)
    except (TooFewRows, FloorError):
        return None
    readable_loss = 0.0 if sample.is_whole else 1 - smaller.assess(fitted.rule).efficiency
    if readable_loss <= 0:
        return free.assessment.efficiency
    return 1 - (1 - fitted.assessment.efficiency) * (1 - free.assessment.efficiency) / readable_loss
