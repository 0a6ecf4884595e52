"""How many bins suffice."""

from dataclasses import replace
from typing import Any

from suffice.api.problems import Request, make_problem, with_origin
from suffice.api.running import running, warn
from suffice.binning.criteria import Criterion
from suffice.binning.search.configs import choose_seed
from suffice.budget.choose import DEFAULT_MAX_BINS, MOST_MAX_BINS, BinBudget, choose
from suffice.core.checks import share, whole_number
from suffice.inputs.scores import open_scores
from suffice.inputs.tables import ColumnNames


def choose_n_bins(
    scores: Any,
    *,
    weights: Any = None,
    max_bins: int = DEFAULT_MAX_BINS,
    target: float | None = None,
    criterion: Criterion | None = None,
    min_weight: float | None = None,
    min_effective_rows: float | None = None,
    columns: ColumnNames = None,
    seed: int | None = None,
    n_threads: int | None = None,
    scheduler: str | None = None,
) -> BinBudget:
    """Fit a rule for every count up to `max_bins`, and recommend one.

    With a `target` efficiency, that is the fewest bins that reach it on held-out rows. Otherwise it is the
    number of natural groups, if the scores have any, or the fewest bins that keep 95%, unless held-out
    gains sink into their noise or a floor breaks first.

    Parameters
    ----------
    scores : array, data frame, Dask collection, paths or opened table
        `[rows, parameters]`: gradients of each event's log likelihood.
    weights : array, column name or False, optional
        They may be signed. False says that there are none, where a column looks like some.
    max_bins : int
        The most bins to try, up to 256.
    target : float, optional
        The efficiency to reach, such as 0.95.
    criterion : DOptimality, ProfiledDOptimality or NormalizedTrace, optional
        What to keep information about. By default, all parameters jointly.
    min_weight, min_effective_rows : float, optional
        The least Σw and (Σw)² / Σw² of every bin. With signed weights the second defaults to 9.
    columns : names, optional
        The columns that are scores. By default, all numeric ones but weights and identifiers.
    seed, n_threads : int, optional
        The same seed gives the same answer with any number of threads.
    scheduler : str, optional
        Read files on a Dask cluster: its address, "threads" or "processes".

    Returns
    -------
    BinBudget
        With `.n_bins`, `.reason`, the recommended rule as `.quantizer`, and the curve.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> sf.choose_n_bins(np.random.default_rng(0).normal(size=20_000), target=0.95, max_bins=10).n_bins
    7
    """
    max_bins = whole_number("max_bins", max_bins, 1, MOST_MAX_BINS)
    target = None if target is None else share("target", target)
    request = Request(criterion, min_weight, min_effective_rows, choose_seed(None, seed))
    with running(n_threads, scheduler) as workers:
        dataset = open_scores(scores, weights, columns, on_cluster=scheduler is not None, lazily=True)
        found = choose(make_problem(dataset, request, workers), max_bins, target)
    rules = {count: with_origin(rule, dataset) for count, rule in found.quantizers.items()}
    cautions = (*dataset.cautions, *found.warnings)
    budget = replace(found, quantizers=rules, roles=dataset.roles, warnings=cautions)
    warn(budget.warnings)
    return budget
