"""Fits of rules that bin new rows: free-form bins in score space, edges along an observable, and cuts."""

from functools import partial
from typing import Any, Literal

from suffice.api.problems import Request, fit_fields, with_validation
from suffice.api.readable import CUTS, EDGES, fit_readable
from suffice.api.running import running, warn
from suffice.binning.criteria import Criterion
from suffice.binning.fitting import check_config, fit_planes
from suffice.binning.reports.results import CutsFit, EdgesFit, QuantizerFit
from suffice.binning.search.ceiling import ceiling
from suffice.binning.search.configs import Config, choose_seed
from suffice.budget.choose import choose
from suffice.core.checks import bin_count
from suffice.core.errors import InputError
from suffice.core.limits import MOST_BINS
from suffice.core.roles import WEIGHT
from suffice.inputs.dataset import Dataset
from suffice.inputs.feature_data import FeatureData
from suffice.inputs.scores import open_scores
from suffice.inputs.tables import ColumnNames, is_paths

Count = int | Literal["auto"]
Rounding = float | Literal["auto"] | None


def fit_quantizer(
    scores: Any,
    *,
    n_bins: Count,
    weights: Any = None,
    criterion: Criterion | None = None,
    config: Config = None,
    validation: Any = None,
    min_weight: float | None = None,
    min_effective_rows: float | None = None,
    columns: ColumnNames = None,
    seed: int | None = None,
    n_threads: int | None = None,
    scheduler: str | None = None,
) -> QuantizerFit:
    """Fit the free-form bins in score space that keep the most information.

    Parameters
    ----------
    scores : array, data frame, Dask collection, paths or opened table
        `[rows, parameters]`: gradients of each event's log likelihood. Do not centre them. Large files are
        streamed, and Dask rows stay on their workers.
    n_bins : int or "auto"
        "auto" takes the count that `choose_n_bins` recommends.
    weights : array, column name or False, optional
        They may be signed. False says that there are none, where a column looks like some.
    criterion : DOptimality, ProfiledDOptimality or NormalizedTrace, optional
        What to keep information about. By default, all parameters jointly.
    config : DExchangeConfig or MahalanobisLloydConfig, optional
        A textbook search in place of the default, which is faster and better.
    validation : a share such as 0.25, other scores, or `(scores, weights)`, optional
        Rows to measure the rule on. A share holds out that part of the given rows.
    min_weight, min_effective_rows : float, optional
        The least Σw and (Σw)² / Σw² of every bin. With signed weights the second defaults to 9.
    columns : names, optional
        The columns that are scores. By default, all numeric ones but weights and identifiers.
    seed, n_threads : int, optional
        The same seed gives the same rule with any number of threads.
    scheduler : str, optional
        Read files on a Dask cluster: its address, "threads" or "processes".

    Returns
    -------
    QuantizerFit
        With `.assign(rows)`, `.efficiency`, `.validation_efficiency`, `.roles` and `.save(path)`.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> scores = np.random.default_rng(0).normal(size=20_000)
    >>> fit = sf.fit_quantizer(scores, n_bins=4)
    >>> round(fit.efficiency, 2), fit.assign([-2.0, -0.5, 0.5, 2.0]).tolist()
    (0.88, [0, 1, 2, 3])
    """
    count, reason = bin_count(n_bins, MOST_BINS), None
    request = Request(criterion, min_weight, min_effective_rows, choose_seed(config, seed))
    with running(n_threads, scheduler) as workers:
        dataset = open_scores(scores, weights, columns, on_cluster=scheduler is not None, lazily=True)
        posed = with_validation(dataset, request, workers, validation, partial(_open_validation, dataset))
        problem = posed.training
        check_config(problem, config)
        if count is None:
            budget = choose(problem)
            count, reason = budget.n_bins, budget.reason
        fields = fit_fields(fit_planes(problem, count, config), posed, reason)
        fit = QuantizerFit(**fields, ceiling=ceiling(problem.source, problem.space, count))
    warn(fit.warnings)
    return fit


def fit_edges(
    values: Any,
    scores: Any = None,
    *,
    n_bins: Count,
    outcome: Any = None,
    classes: bool | None = None,
    weights: Any = None,
    criterion: Criterion | None = None,
    round_to: Rounding = None,
    validation: Any = None,
    min_share: float | None = None,
    min_weight: float | None = None,
    min_effective_rows: float | None = None,
    columns: ColumnNames = None,
    seed: int | None = None,
    n_threads: int | None = None,
    scheduler: str | None = None,
) -> EdgesFit:
    """Find the edges along one observable that keep the most information about any number of parameters.

    Parameters
    ----------
    values : array, series, data frame, Dask collection, paths or opened table
        The observable, or a table that holds it. Missing values get one more bin, after the `n_bins` others.
    scores : array or table with the same rows, or names of columns in `values`, optional
        By default, the table's other numeric columns. Files that hold both are streamed.
    n_bins : int or "auto"
        "auto" takes the fewest, up to 24, that keep nearly as much on held-out rows as any count does.
    outcome : array or column name, optional
        An observed number or class to say most about, in place of scores.
    classes : bool, optional
        Whether the outcome names classes. By default text, booleans and two distinct numbers do.
    weights : array, column name or False, optional
        They may be signed. False says that there are none, where a column looks like some.
    criterion : DOptimality, ProfiledDOptimality or NormalizedTrace, optional
        What to keep information about. By default, all parameters jointly.
    round_to : float or "auto", optional
        Allow only multiples of this step as edges.
    validation : a share, a table with the same columns, or `(values, scores[, weights])`, optional
        Rows to measure the rule on. A share holds out that part of the given rows.
    min_share : float, optional
        The least share of the weight in every bin. For an outcome without any other floor, by default 5%,
        or less for many rows or bins, or if the features leave no choice.
    min_weight, min_effective_rows : float, optional
        The least Σw and (Σw)² / Σw² of every bin. With signed weights the second defaults to 9.
    columns : name, optional
        The observable's column in `values`.
    seed, n_threads : int, optional
        The same seed gives the same rule with any number of threads.
    scheduler : str, optional
        Read files on a Dask cluster: its address, "threads" or "processes".

    Returns
    -------
    EdgesFit
        With `.edges`, `.conditions`, `.assign(rows)`, `.efficiency`, `.roles` and `.save(path)`.

    Examples
    --------
    >>> import suffice as sf
    >>> from suffice.samples import resonance
    >>> fit = sf.fit_edges(resonance(), ["mu"], columns="mass", weights="weight", n_bins=3, round_to=1)
    >>> fit.conditions
    ('mass < 122', '122 <= mass < 128', 'mass >= 128')
    """
    data = FeatureData(values, scores, outcome, classes, weights, columns, on_cluster=scheduler is not None)
    request = Request(criterion, min_weight, min_effective_rows, choose_seed(None, seed), min_share)
    with running(n_threads, scheduler) as workers:
        dataset = data.open(EDGES.reads)
        fit: EdgesFit = fit_readable(EDGES, data, dataset, n_bins, round_to, validation, request, workers)
    warn(fit.warnings)
    return fit


def fit_cuts(
    features: Any,
    scores: Any = None,
    *,
    n_bins: Count,
    outcome: Any = None,
    classes: bool | None = None,
    weights: Any = None,
    criterion: Criterion | None = None,
    round_to: Rounding = None,
    validation: Any = None,
    min_share: float | None = None,
    min_weight: float | None = None,
    min_effective_rows: float | None = None,
    columns: ColumnNames = None,
    seed: int | None = None,
    n_threads: int | None = None,
    scheduler: str | None = None,
) -> CutsFit:
    """Find the small tree of cuts on some features that keeps the most information.

    Features may be numbers, booleans, dates or categories. A category's levels are ordered by their mean
    scores, and cut in that order. A cut sends missing values to the side where they keep most, or parts
    them from all others.

    Parameters
    ----------
    features : array, data frame, Dask collection, paths or opened table
    scores : array or table with the same rows, or names of columns in `features`, optional
        By default, the numeric columns that `columns` leaves. Files that hold both are streamed.
    n_bins : int or "auto"
        "auto" takes the fewest, up to 12, that keep nearly as much on held-out rows as any count does.
    outcome : array or column name, optional
        An observed number or class to say most about, in place of scores.
    classes : bool, optional
        Whether the outcome names classes. By default text, booleans and two distinct numbers do.
    weights : array, column name or False, optional
        They may be signed. False says that there are none, where a column looks like some.
    criterion : DOptimality, ProfiledDOptimality or NormalizedTrace, optional
        What to keep information about. By default, all parameters jointly.
    round_to : float or "auto", optional
        Allow only multiples of this step as thresholds.
    validation : a share, a table with the same columns, or `(features, scores[, weights])`, optional
        Rows to measure the rule on. A share holds out that part of the given rows.
    min_share : float, optional
        The least share of the weight in every bin. For an outcome without any other floor, by default 5%,
        or less for many rows or bins, or if the features leave no choice.
    min_weight, min_effective_rows : float, optional
        The least Σw and (Σw)² / Σw² of every bin. With signed weights the second defaults to 9.
    columns : names, optional
        The columns that may be cut. By default, all that have no other role and are no identifiers.
    seed, n_threads : int, optional
        The same seed gives the same rule with any number of threads.
    scheduler : str, optional
        Read files on a Dask cluster: its address, "threads" or "processes".

    Returns
    -------
    CutsFit
        With `.conditions`, `.assign(rows)`, `.efficiency`, `.roles` and `.save(path)`.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> age, dose = np.random.default_rng(0).uniform(0, 100, (2, 1000))
    >>> patients = {"age": age, "dose": dose, "ill": (age >= 60) & (dose < 50)}
    >>> sf.fit_cuts(patients, outcome="ill", n_bins=3, round_to=10).conditions
    ('age < 60', 'age >= 60 and dose < 50', 'age >= 60 and dose >= 50')
    """
    data = FeatureData(features, scores, outcome, classes, weights, columns, on_cluster=scheduler is not None)
    request = Request(criterion, min_weight, min_effective_rows, choose_seed(None, seed), min_share)
    with running(n_threads, scheduler) as workers:
        dataset = data.open(CUTS.reads)
        fit: CutsFit = fit_readable(CUTS, data, dataset, n_bins, round_to, validation, request, workers)
    warn(fit.warnings)
    return fit


def _open_validation(training: Dataset, given: Any) -> Dataset:
    scores, *weights = given if isinstance(given, tuple) and not is_paths(given) else [given]
    if len(weights) > 1:
        raise InputError("validation must be (scores), (scores, weights) or a share such as 0.25.")
    own = weights[0] if weights else training.roles.one(WEIGHT)
    return open_scores(scores, own, training.source.names, what="validation")
