"""Searches for the best labels of rows in memory, and proofs of how good labels can be."""

from dataclasses import replace
from typing import Any

import numpy as np

from suffice.api.problems import with_origin
from suffice.api.running import running, warn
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
from suffice.core.limits import MOST_BINS
from suffice.core.values import as_labels
from suffice.core.workers import Workers
from suffice.inputs.dataset import in_memory
from suffice.inputs.scores import open_scores
from suffice.inputs.tables import ColumnNames
from suffice.rules.quantizer import Quantizer


def optimize_partition(
    scores: Any,
    *,
    n_bins: int,
    weights: Any = None,
    criterion: Criterion | None = None,
    config: Config = None,
    initial_labels: Any = None,
    columns: ColumnNames = None,
    seed: int | None = None,
    n_threads: int | None = None,
) -> PartitionResult:
    """Label these rows so that their bins keep the most information.

    Parameters
    ----------
    scores : array, data frame, paths or opened table
        `[rows, parameters]`: gradients of each event's log likelihood. Do not centre them.
    n_bins : int
    weights : array, column name or False, optional
        None may be negative: `fit_quantizer` takes signed weights.
    criterion : DOptimality, ProfiledDOptimality or NormalizedTrace, optional
        What to keep information about. By default, all parameters jointly.
    config : optional
        A named search. The default is the fastest and best, and always ends exchange-stable.
    initial_labels : array, optional
        Labels to improve, in place of a fresh start. Their bins keep their numbers.
    columns : names, optional
        The columns that are scores. By default, all numeric ones but weights and identifiers.
    seed, n_threads : int, optional
        The same seed gives the same labels with any number of threads.

    Returns
    -------
    PartitionResult
        With `.labels`, `.efficiency`, `.exchange_stable` and `.compile_quantizer()`.

    Examples
    --------
    >>> import suffice as sf
    >>> sf.optimize_partition([-2.0, -1.9, 0.1, 0.2, 3.0, 3.1], n_bins=3).labels.tolist()
    [0, 0, 1, 1, 2, 2]
    """
    n_bins, seed = whole_number("n_bins", n_bins, 1, MOST_BINS), choose_seed(config, seed)
    dataset = open_scores(scores, weights, columns, lazily=True)
    source = in_memory(dataset, "optimize_partition")
    if initial_labels is not None:
        initial_labels = as_labels(initial_labels, "initial_labels", len(source.scores), n_bins)
    with running(n_threads) as workers:
        space = _unsigned_space(source, criterion, workers)
        rows = make_rows(source.scores, source.weights, space.coords, workers)
        found = partition(rows, space, n_bins, config, initial_labels, seed, workers)
        known, state = found.assessment(space), found.state
    state.labels.setflags(write=False)
    cautions = (*dataset.cautions, *known.warnings)
    warn(cautions)
    return PartitionResult(
        efficiency=space.efficiency(state.value),
        objective=state.value,
        n_bins=n_bins,
        exchange_stable=found.stable,
        objective_history=read_only(np.array(state.history)),
        ceiling=ceiling(source, space, n_bins),
        warnings=cautions,
        roles=dataset.roles,
        labels=state.labels,
        accepted_moves=state.moves,
        scans=state.scans,
        lloyd_iterations=state.proposals,
        accepted_lloyd_steps=state.steps,
        _assessment=known,
        _rule=with_origin(Quantizer.from_planes(found.planes, source.names), dataset),
        _strays=found.strays,
    )


def certify_partition(
    scores: Any,
    *,
    n_bins: int,
    weights: Any = None,
    criterion: Criterion | None = None,
    max_nodes: int = 200_000_000,
    columns: ColumnNames = None,
    seed: int | None = None,
    n_threads: int | None = None,
) -> proofs.Certificate:
    """Prove a small table's best labels, or bound how far from the best they are.

    Parameters
    ----------
    scores : array, data frame, paths or opened table
        `[rows, parameters]`: gradients of each event's log likelihood. Do not centre them.
    n_bins : int
    weights : array, column name or False, optional
        None may be negative: `fit_quantizer` takes signed weights.
    criterion : DOptimality, ProfiledDOptimality or NormalizedTrace, optional
        What to keep information about. By default, all parameters jointly.
    max_nodes : int
        The effort after which the search gives a bound in place of a proof.
    columns : names, optional
        The columns that are scores. By default, all numeric ones but weights and identifiers.
    seed, n_threads : int, optional

    Returns
    -------
    Certificate
        With `.status`, `.labels`, and the `.gap` to the best that any labels could reach.

    Examples
    --------
    >>> import suffice as sf
    >>> sf.certify_partition([[1, 0], [2, 1], [-1, 1], [-2, 2], [0, -3], [1, -2]], n_bins=3).status
    'optimal'
    """
    n_bins, max_nodes = whole_number("n_bins", n_bins, 1, MOST_BINS), whole_number("max_nodes", max_nodes, 1)
    dataset = open_scores(scores, weights, columns)
    source = in_memory(dataset, "certify_partition")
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
        roles=dataset.roles,
    )


def efficient_score_bound(
    scores: Any,
    *,
    interest: Parameter,
    n_bins: int,
    weights: Any = None,
    prior: Prior = None,
    columns: ColumnNames = None,
) -> EfficientScoreBound:
    """Bound the objective of `ProfiledDOptimality(interest, prior)` over all labels, for one parameter.

    Parameters
    ----------
    scores : array, data frame, paths or opened table
        `[rows, parameters]`: gradients of each event's log likelihood. Do not centre them.
    interest : name or position
        The parameter to measure while the others float.
    n_bins : int
    weights : array, column name or False, optional
        None may be negative: `fit_quantizer` takes signed weights.
    prior : matrix or mapping, optional
        Information from elsewhere, or its diagonal by name.
    columns : names, optional
        The columns that are scores. By default, all numeric ones but weights and identifiers.

    Returns
    -------
    EfficientScoreBound
        No `n_bins` bins keep more than its `.efficiency`.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> scores = np.random.default_rng(0).normal(size=(20_000, 2))
    >>> round(sf.efficient_score_bound(scores, interest=0, n_bins=4).efficiency, 2)
    0.88
    """
    n_bins = whole_number("n_bins", n_bins, 1, MOST_BINS)
    dataset = open_scores(scores, weights, columns)
    source = in_memory(dataset, "efficient_score_bound")
    with running(None) as workers:
        space = _unsigned_space(source, ProfiledDOptimality(interest, prior), workers)
        if space.n_interest != 1:
            raise InputError(f"The bound is for one parameter of interest, not {space.n_interest}.")
        return replace(find_bound(source, space, n_bins), roles=dataset.roles)


def _unsigned_space(source: MemorySource, criterion: Criterion | None, workers: Workers) -> Space:
    if len(source.weights) and source.weights.min() < 0:
        row = int((source.weights < 0).argmax())
        raise InputError(
            f"The weight at {source.locate(row)} is negative ({source.weights[row]:g}), "
            "and free labels would "
            "exploit cancellations. Use fit_quantizer, which takes signed weights."
        )
    return make_space(source, criterion, workers)
