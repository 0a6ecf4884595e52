"""From labelled simulation to the categories that give a real fit its best figures."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from suffice.api.running import running, warn
from suffice.core.blas import one_blas_thread
from suffice.core.checks import bin_count, whole_number
from suffice.core.files import PathLike
from suffice.design.design import Design
from suffice.design.designer import DesignRequest, make_design
from suffice.design.simulation import MOST_CATEGORIES
from suffice.inputs.events import read_events
from suffice.inputs.nominal_events import GivenEvents
from suffice.inputs.tables import ColumnNames
from suffice.likelihood.figures import Objective, check_objective
from suffice.likelihood.merging.choice import background_floors


def design_categories(
    features: Any,
    process: Any,
    *,
    signal: Any,
    n_bins: int | Literal["auto"],
    weights: Any = None,
    priors: Mapping[Any, float] | None = None,
    variations: Mapping[str, Sequence[Any]] | None = None,
    objective: Objective | None = None,
    columns: ColumnNames = None,
    event_id: Any = None,
    channel: Any = None,
    keep: Any = (),
    data: Any = None,
    unblind: bool = False,
    mc_error: bool = True,
    classifier: Any = "auto",
    min_weight: float | None = None,
    min_effective_rows: float | None = None,
    seed: int = 0,
    n_threads: int | None = None,
) -> Design:
    """Design the categories of a binned fit, for that fit with all its nuisances.

    Parameters
    ----------
    features : data frame, mapping, array, path or opened table
        Simulated events. Numbers, flags, categories and dates may be features, and may have gaps.
        All rows are held in memory; `design_analysis` streams.
    process : array of labels, or a column name
        "file" makes each file one process. A process called "data" is the observation.
    signal : label, or several
    n_bins : int or "auto"
        The number of categories in all channels together, kept ones included.
    weights : array, column name or False, optional
        Expected events, which may be signed. False says that no column holds weights.
    priors : mapping, optional
        Relative errors on yields, by process. A process without one floats freely, and 0 fixes it.
    variations : mapping, optional
        For each systematic, its sides `(up, down)` at ±1σ. A side is varied weights, as an array or a column
        name, or `ScaleFactors`, `Shifted` or `OtherSample`. A side of None mirrors the other.
    objective : "error", "discovery" or "limit", optional
        What to make best. By default a given count minimises the error, and "auto" keeps all three figures.
    columns : names, optional
        The features. By default all columns but labels, weights and identifiers, which `.roles` lists.
    event_id : array of whole numbers or column name, optional
        Fixes each event's fold, so that it and its shifted copies meet the model that never saw them.
        The rule then reads it too.
    channel : array of labels or column name, optional
        Regions that are fitted together, each with its own categories.
    keep : labels, optional
        Channels to leave as one bin each, such as control regions.
    data : data frame, array, path or opened table, or the label of a process, optional
        The observed events. They fill the exports' observations, and are never learnt from.
    unblind : bool
        Whether summaries and plots show the data.
    mc_error : bool
        Whether the fit allows for finite simulation.
    classifier : "auto", a scikit-learn classifier, or None
        None takes `features` as a classifier's outputs: one column named after each process, or one
        discriminant. They must come from a classifier that did not see these events.
    min_weight, min_effective_rows : float, optional
        Floors on the background in every designed bin. The second defaults to 10.
    seed : int
    n_threads : int, optional
        The most threads to use. It changes nothing but the time.

    Returns
    -------
    Design
        With held-out `sigma`, `interval`, `significance` and `limit`, the `templates` and their exports,
        and `assign` and `save` for the rule.

    Examples
    --------
    >>> import suffice as sf
    >>> from suffice.samples import collisions
    >>> design = sf.design_categories(
    ...     collisions(6000), "process", signal="signal", n_bins=5, weights="weight", priors={"top": 0.2},
    ...     variations={"scale": ("weight_up", "weight_down")},
    ... )
    >>> design.features, round(design.sigma, 1)
    (('mass', 'momentum', 'jets'), 0.3)
    """
    request = _request(
        signal, priors, n_bins, objective, classifier, mc_error, min_weight, min_effective_rows, unblind, seed
    )
    given = GivenEvents(
        features,
        process,
        weights,
        variations,
        columns,
        channel,
        event_id,
        keep,
        data,
        classifier is None,
        seed,
    )
    with one_blas_thread(), running(n_threads) as workers:
        design = make_design(read_events(given), request, workers)
    warn(design.warnings)
    return design


def design_analysis(
    path: PathLike,
    *,
    n_bins: int | Literal["auto"] | None = None,
    objective: Objective | None = None,
    unblind: bool = False,
    min_weight: float | None = None,
    min_effective_rows: float | None = None,
    seed: int | None = None,
    n_threads: int | None = None,
    scheduler: str | None = None,
) -> Design:
    """Design categories from an analysis's own ntuples, as a TOML file describes them.

    The models learn from a sample, and every sum is streamed over all events.

    Parameters
    ----------
    path : path
        The analysis file. It lists each process's files, weight and normalisation, the selection, the
        features, the variations and the channels. The manual's page on analysis files has every key.
    n_bins : int or "auto", optional
        The number of categories in all channels together.
    objective : "error", "discovery" or "limit", optional
        What to make best. By default a given count minimises the error, and "auto" keeps all three figures.
    unblind : bool
        Whether summaries and plots show the data.
    min_weight, min_effective_rows : float, optional
        Floors on the background in every designed bin.
    seed : int, optional
        Like the count, the objective and the floors, it takes the place of the file's own.
    n_threads : int, optional
        The most threads to use. It changes nothing but the time.
    scheduler : str, optional
        Read each file on Dask: at a cluster's address, or with "threads" or "processes".

    Returns
    -------
    Design
        With held-out `sigma`, `interval`, `significance` and `limit`, the `templates` and their exports,
        and `assign` and `save` for the rule.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import polars as pl
    >>> import suffice as sf
    >>> from suffice.samples import collisions
    >>> folder = pathlib.Path(tempfile.mkdtemp())
    >>> pl.DataFrame(collisions(4000)).write_parquet(folder / "all.parquet")
    >>> _ = (folder / "analysis.toml").write_text('''
    ... signal = "peak"
    ... features = ["mass"]
    ... classifier = false
    ... weight = "weight"
    ... processes.peak = { files = "all.parquet", where = "process = 'signal'" }
    ... processes.rest = { files = "all.parquet", where = "process != 'signal'", prior = 0.1 }
    ... ''')
    >>> sf.design_analysis(folder / "analysis.toml", n_bins=3).templates.yields.sum(axis=1).round().tolist()
    [60.0, 1300.0]
    """
    given = {"bins": n_bins, "objective": objective, "seed": seed}
    floors = {"min_weight": min_weight, "min_effective_rows": min_effective_rows}
    design = run_analysis(path, given | floors, unblind, n_threads, scheduler)
    warn(design.warnings)
    return design


def run_analysis(
    path: PathLike,
    overrides: Mapping[str, Any],
    unblind: bool,
    n_threads: int | None,
    scheduler: str | None,
    before: Callable[[Sequence[Path], Mapping[str, float]], None] | None = None,
) -> Design:
    """`overrides` other than None replace the file's keys. `before` sees the inputs and priors first."""
    from suffice.design.analysis import read_analysis
    from suffice.design.ntuples import open_ntuples

    analysis = read_analysis(path)
    options = {**analysis.options, **{key: value for key, value in overrides.items() if value is not None}}
    request = _request(
        options["signal"],
        analysis.priors,
        options.get("bins", "auto"),
        options.get("objective"),
        "auto" if options.get("classifier", True) else None,
        options.get("mc_error", True),
        options.get("min_weight"),
        options.get("min_effective_rows"),
        unblind,
        options.get("seed", 0),
    )
    with one_blas_thread(), running(n_threads, scheduler) as workers:
        simulation = open_ntuples(analysis, request.seed, scheduler is not None, request.classifier is None)
        if before:
            before(simulation.paths, analysis.priors)
        return make_design(simulation, request, workers)


def _request(
    signal: Any,
    priors: Any,
    n_bins: Any,
    objective: Any,
    classifier: Any,
    mc_error: bool,
    min_weight: float | None,
    min_effective_rows: float | None,
    unblind: bool,
    seed: int,
) -> DesignRequest:
    return DesignRequest(
        signal,
        priors,
        bool(mc_error),
        bin_count(n_bins, MOST_CATEGORIES),
        check_objective(objective),
        classifier,
        background_floors(min_weight, min_effective_rows),
        bool(unblind),
        whole_number("seed", seed, 0),
    )
