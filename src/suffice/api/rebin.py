"""Fewer bins for a model, or for histograms, that a user already has."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

from suffice.api.running import running, warn
from suffice.core.blas import one_blas_thread
from suffice.core.checks import bin_count, non_negative
from suffice.core.errors import InputError, listing
from suffice.likelihood.builder import MOST_BINS
from suffice.likelihood.figures import Objective, check_objective
from suffice.likelihood.merging.choice import Chooser, background_floors
from suffice.likelihood.merging.histograms import FineBins, MergedHistograms, merge, read_templates
from suffice.likelihood.merging.reading import read_model
from suffice.likelihood.merging.rebinned import Rebinned
from suffice.likelihood.merging.sources import ModelSource

MOST_MERGED_BINS = 100


def rebin(
    model: Any,
    *,
    n_bins: int | Literal["auto"] = "auto",
    objective: Objective | None = None,
    tolerance: float = 0.02,
    keep: Collection[str] = (),
    mass: float | None = None,
    min_weight: float | None = None,
    min_effective_rows: float | None = None,
    patch: Any = None,
    patch_name: str | None = None,
    measurement: str | None = None,
    firsts: Mapping[str, Sequence[int]] | None = None,
) -> Rebinned:
    """Merge the adjacent bins of a fit model, in all channels together, and lose as little as possible.

    The choice never looks at the observed data.

    Parameters
    ----------
    model : dict, path or Templates
        A pyhf workspace or its JSON file, or a Combine datacard whose shapes are ROOT histograms.
    n_bins : int or "auto"
        The number of bins in all channels together. "auto" is the fewest that stay within `tolerance`.
    objective : "error", "discovery" or "limit", optional
        The figure to make best: the error on the signal's strength, its expected significance, or its
        expected limit. By default a given `n_bins` serves the error, and "auto" keeps all three.
    tolerance : float
        By what share "auto" may worsen a figure, beyond what the floors cost.
    keep : collection of str
        Channels to leave as they are.
    mass : float, optional
        What $MASS stands for in a datacard.
    min_weight, min_effective_rows : float, optional
        Floors on each bin's background: its yield, and its effective number of simulated events,
        (Σw)² / Σw². The second defaults to 10.
    patch : path, list or dict, optional
        The signal of a background-only workspace: a JSON patch, or a pyhf patch set.
    patch_name : str, optional
        Which patch of a patch set.
    measurement : str, optional
        Which of a workspace's measurements to fit. By default the first.
    firsts : mapping of channel to list of int, optional
        Do not search, but merge as an earlier result's `firsts` say.

    Returns
    -------
    Rebinned
        With `firsts`, `workspace`, `save(path)` and `apply(other_model)`, the figures `sigma`, `significance`
        and `limit`, and `before` with those of the unmerged model.

    Examples
    --------
    >>> from suffice import Templates
    >>> yields = [[1, 1, 1, 6, 6], [90, 90, 90, 9, 9]]
    >>> workspace = Templates(("s", "b"), ("s",), yields, [[0] * 5, [1] * 5], {"b": 0.1}).to_pyhf()
    >>> result = rebin(workspace)
    >>> result.firsts
    {'categories': [0, 3]}
    >>> round(result.limit / result.before.limit, 3)
    1.0
    """
    count, goal = bin_count(n_bins, MOST_BINS), check_objective(objective)
    floors, slack = background_floors(min_weight, min_effective_rows), _share(tolerance)
    source = read_model(model, mass, patch, patch_name, measurement)
    if firsts is not None:
        if count or goal or keep or min_weight or min_effective_rows:
            raise InputError("firsts settles the merge, so leave out n_bins, objective, keep and the floors.")
        return Rebinned.given(source, firsts)
    with one_blas_thread(), running(1):
        chooser = Chooser(source, floors, _kept(keep, source))
        if count is None:
            choice = chooser.fewest(goal, slack)
        else:
            # A model's own bins may break the default floor, but not one that was asked for.
            if (min_weight or min_effective_rows) and count == sum(source.sizes.values()):
                chooser.require_floors(count)
            choice = chooser.with_count(count, goal or "error")
        result = Rebinned(source, choice, chooser)
        warnings = result.warnings
    warn(warnings)
    return result


def merge_histograms(
    histograms: Mapping[Any, Any],
    *,
    signal: Any,
    n_bins: int | Literal["auto"],
    objective: Objective | None = None,
    tolerance: float = 0.02,
    edges: Any = None,
    priors: Mapping[Any, float] | None = None,
    variations: Mapping[str, Sequence[Mapping[Any, Any] | None]] | None = None,
    mc_error: bool = True,
    flow: bool = True,
    min_weight: float | None = None,
    min_effective_rows: float | None = None,
) -> MergedHistograms:
    """Merge the fine bins of each process's histogram into those that serve a fit best.

    Parameters
    ----------
    histograms : mapping
        For each process, a `hist.Hist` with variances, or `(values, variances)`.
    signal : label, or several
        The processes with a free strength.
    n_bins : int or "auto"
        "auto" is the fewest that come within `tolerance` of the best 24.
    objective : "error", "discovery" or "limit", optional
        The figure to make best: the error on the signal's strength, its expected significance, or its
        expected limit. By default a given `n_bins` serves the error, and "auto" keeps all three.
    tolerance : float
        By what share "auto" may worsen a figure.
    edges : array, optional
        All edges of the fine bins, when they come as arrays. By default 0, 1, 2 and so on.
    priors : mapping, optional
        Relative errors on yields, by process. A process without one floats freely, and 0 fixes it.
    variations : mapping, optional
        For each systematic `(up, down)`, each mapping the processes that it changes to their histograms.
        A down of None mirrors the up.
    mc_error : bool
        Whether the fit allows for finite simulation.
    flow : bool
        Whether underflow and overflow join the outer bins, or are left out.
    min_weight, min_effective_rows : float, optional
        Floors on each bin's background: its yield, and its effective number of simulated events,
        (Σw)² / Σw². The second defaults to 10.

    Returns
    -------
    MergedHistograms
        With `edges`, `templates` and their exports, the figures `sigma`, `significance` and `limit`, and
        `before` with those of the fine bins.

    Examples
    --------
    >>> fine = {"s": ([1, 1, 6, 6], [0] * 4), "b": ([90, 90, 9, 9], [1] * 4)}
    >>> merge_histograms(fine, signal="s", n_bins="auto", priors={"b": 0.1}).all_edges
    array([0., 2., 4.])
    """
    count, goal = bin_count(n_bins, MOST_MERGED_BINS), check_objective(objective)
    floors, fine = background_floors(min_weight, min_effective_rows), FineBins(edges, flow)
    templates = read_templates(fine, histograms, signal, priors, variations, mc_error)
    with one_blas_thread(), running(1):
        merged = merge(fine, templates, count, goal, floors, _share(tolerance))
    warn(merged.warnings)
    return merged


def _share(tolerance: Any) -> float:
    share = non_negative("tolerance", tolerance)
    if share >= 1:
        raise InputError(f"tolerance is a share, such as 0.02 for 2%, and {share:g} is too large for one.")
    return share


def _kept(keep: Any, source: ModelSource) -> list[str]:
    names = [keep] if isinstance(keep, str) else list(keep or ())
    if unknown := [name for name in names if name not in source.sizes]:
        raise InputError(f"keep names {listing(unknown)}, but the channels are {listing(source.sizes, 40)}.")
    return names
