"""What fits of edges and of cuts share."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from suffice.api.problems import Request, pose, shared_fields, with_features
from suffice.api.sources import running
from suffice.binning.fitting import Fitted, fit_planes, fit_rule
from suffice.binning.floors import FloorError
from suffice.binning.problem import Problem
from suffice.binning.sampling import Subsample
from suffice.binning.search import trees
from suffice.binning.search.edges import search_edges
from suffice.binning.search.starting import TooFewRows
from suffice.budget.choose import choose_readable
from suffice.core.blocks import NO_FEATURES, MemorySource
from suffice.core.checks import bin_count
from suffice.core.inputs import MOST_BINS
from suffice.rules.cuts import MOST_LEAVES


class Kind(NamedTuple):
    reads: str  # the argument's name
    search: Callable[..., Any]
    most_bins: int
    most_auto: int
    most_rows: int | None  # that the search uses


EDGES = Kind("values", search_edges, MOST_BINS, 24, None)
CUTS = Kind("features", trees.search_cuts, MOST_LEAVES, 12, trees.MOST_ROWS)


def fit_readable(
    kind: Kind, data: Any, scores: Any, n_bins: Any, round_to: Any, request: Request, n_threads: int | None
) -> dict[str, Any]:
    """Return the fields of a `ReadableFit`."""
    count, reason = bin_count(n_bins, kind.most_bins), None
    with running(n_threads) as workers:
        source, features = with_features(data, scores, request.weights, kind.reads)
        problem, held = pose(source, request, workers, features)

        def search(posed: Problem, rows: MemorySource, count: int) -> Any:
            return kind.search(posed, rows, count, features.given, round_to)

        if count is None:
            count, reason = choose_readable(problem, search, kind.most_auto)
        sample = problem.sample(kind.most_rows)
        problem.space.check_bins(count + (kind is EDGES and bool(np.isnan(sample.source.features).any())))
        fitted = fit_rule(problem, sample, lambda posed, rows: search(posed, rows, count))
        compared = sample if kind.most_rows == trees.MOST_ROWS else problem.sample(trees.MOST_ROWS)
        return {
            **shared_fields(fitted, problem, held, reason),
            "ceiling": None,
            "conditions": tuple(fitted.rule.conditions()),
            "free_form_efficiency": _free_form(problem, fitted, compared),
        }


def _free_form(problem: Problem, fitted: Fitted[Any], sample: Subsample) -> float | None:
    """Return what free-form bins keep. On many rows, both rules are compared on one sample."""
    smaller = problem.on_sample(sample)
    readable = fitted.assessment if sample.is_whole else smaller.assess(fitted.rule)
    try:
        free = fit_planes(smaller.on(replace(sample.source, features=NO_FEATURES)), fitted.rule.n_bins)
    except (TooFewRows, FloorError):
        return None
    own = fitted.assessment.efficiency
    return min(
        own + free.assessment.efficiency - readable.efficiency, max(1.0, own, free.assessment.efficiency)
    )
