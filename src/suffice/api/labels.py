"""Searches for the best labels of rows in memory, and proofs of how good labels can be."""

from typing import Any

import numpy as np

from suffice.api.sources import in_memory, running, warn
from suffice.binning.criteria import Criterion, Parameter, Prior, ProfiledDOptimality
from suffice.binning.reports.assess import assess, given_labels
from suffice.binning.reports.results import PartitionResult
from suffice.binning.rows import make_rows
from suffice.binning.search import certify as proofs
from suffice.binning.search.ceiling import EfficientScoreBound, ceiling, find_bound
from suffice.binning.search.configs import Config, choose_seed
from suffice.binning.search.partition import partition
from suffice.binning.space import Space, make_space
from suffice.core.arrays import read_only
from suffice.core.blocks import MemorySource
from suffice.core.checks import whole_number
from suffice.core.errors import InputError
from suffice.core.inputs import MOST_BINS, as_labels
from suffice.core.workers import Workers
from suffice.rules.quantizer import Quantizer


def optimize_partition(
    scores: Any,
    *,
    n_bins: int,
    weights: Any = None,
    criterion: Criterion | None = None,
    config: Config = None,
    initial_labels: Any = None,
    seed: int | None = None,
    n_threads: int | None = None,
) -> PartitionResult:
    """Label these rows so that their bins keep the most information.

    Parameters
    ----------
    scores : array or data frame, `[rows, parameters]`
        Gradients of each event's log likelihood at a reference point. Do not centre them.
    n_bins : int
    weights : array or column name, optional
        None may be negative: `fit_quantizer` takes signed weights.
    criterion : optional
        `DOptimality()` by default.
    config : optional
        A named search. The default is the fastest and best, and always ends exchange-stable.
    initial_labels : array, optional
        Labels to improve, in place of a fresh start. Their bins keep their numbers.
    seed, n_threads : int, optional
        The same seed gives the same labels with any number of threads.
    """
    n_bins, seed = whole_number("n_bins", n_bins, 1, MOST_BINS), choose_seed(config, seed)
    source = in_memory(scores, weights, "optimize_partition")
    if initial_labels is not None:
        initial_labels = as_labels(initial_labels, "initial_labels", len(source.scores), n_bins)
    with running(n_threads) as workers:
        space = _unsigned_space(source, criterion, workers)
        rows = make_rows(source.scores, source.weights, space.coords, workers)
        found = partition(rows, space, n_bins, config, initial_labels, seed, workers)
        known, state = found.assessment(space), found.state
    state.labels.setflags(write=False)
    warn(known.warnings)
    return PartitionResult(
        efficiency=space.efficiency(state.value),
        objective=state.value,
        n_bins=n_bins,
        exchange_stable=found.stable,
        objective_history=read_only(np.array(state.history)),
        ceiling=ceiling(source, space, n_bins),
        warnings=known.warnings,
        labels=state.labels,
        accepted_moves=state.moves,
        scans=state.scans,
        lloyd_iterations=state.proposals,
        accepted_lloyd_steps=state.steps,
        _assessment=known,
        _rule=Quantizer.from_planes(found.planes, source.names),
        _strays=found.strays,
    )


def certify_partition(
    scores: Any,
    *,
    n_bins: int,
    weights: Any = None,
    criterion: Criterion | None = None,
    max_nodes: int = 200_000_000,
    seed: int | None = None,
    n_threads: int | None = None,
) -> proofs.Certificate:
    """Prove a small table's best labels, or bound how far from the best they are after `max_nodes` nodes."""
    n_bins, max_nodes = whole_number("n_bins", n_bins, 1, MOST_BINS), whole_number("max_nodes", max_nodes, 1)
    source = in_memory(scores, weights, "certify_partition")
    whole_number("the number of rows to certify", len(source.scores), 1, proofs.MOST_ROWS)
    with running(n_threads) as workers:
        space = _unsigned_space(source, criterion, workers)
        rows = make_rows(source.scores, source.weights, space.coords, workers)
        labels = partition(rows, space, n_bins, None, None, choose_seed(None, seed), workers).state.labels
        labels, bound, nodes, proved = proofs.certify(source, space, labels, n_bins, max_nodes)
        known = assess(source, space, given_labels(labels), n_bins, workers)
    bound = known.objective if proved else max(bound, known.objective)
    return proofs.Certificate(
        "optimal" if proved else "budget_exhausted",
        labels,
        known.objective,
        known.efficiency,
        bound,
        bound - known.objective,
        nodes,
    )


def efficient_score_bound(
    scores: Any, *, interest: Parameter, n_bins: int, weights: Any = None, prior: Prior = None
) -> EfficientScoreBound:
    """Bound the objective of `ProfiledDOptimality(interest, prior)` over all labels, for one parameter."""
    n_bins = whole_number("n_bins", n_bins, 1, MOST_BINS)
    source = in_memory(scores, weights, "efficient_score_bound")
    with running(None) as workers:
        space = _unsigned_space(source, ProfiledDOptimality(interest, prior), workers)
        if space.n_interest != 1:
            raise InputError(f"The bound is for one parameter of interest, not {space.n_interest}.")
        return find_bound(source, space, n_bins)


def _unsigned_space(source: MemorySource, criterion: Criterion | None, workers: Workers) -> Space:
    if len(source.weights) and source.weights.min() < 0:
        row = int((source.weights < 0).argmax())
        raise InputError(
            f"The weight at {source.locate(row)} is negative ({source.weights[row]:g}), "
            "and free labels would "
            "exploit cancellations. Use fit_quantizer, which takes signed weights."
        )
    return make_space(source, criterion, workers)
