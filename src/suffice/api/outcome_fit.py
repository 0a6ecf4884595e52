"""One rule on a table's features for an observed outcome, as `suffice bin --outcome` fits it."""

from dataclasses import replace
from typing import Any

from suffice.api.problems import Request
from suffice.api.readable import CUTS, EDGES, FeatureData, RuleFamily, fit_readable
from suffice.api.running import running
from suffice.api.sources import in_memory

USUAL_SHARE = 0.25
LEAST_ROWS_TO_HOLD_OUT = 100
TOO_FEW_ROWS = "There are too few rows to hold any out, so these figures are optimistic."


def fit_outcome(
    data: FeatureData,
    family: RuleFamily | None,
    n_bins: Any,
    round_to: Any,
    share: float | None,
    request: Request,
    n_threads: int | None,
) -> Any:
    """By default a lone feature gets edges and several get cuts, and a quarter of the rows is held out."""
    with running(n_threads) as workers:
        dataset = data.open("features")
        family = family or (EDGES if dataset.n_features == 1 else CUTS)
        is_small = share is None and len(in_memory(dataset, "An outcome").scores) < LEAST_ROWS_TO_HOLD_OUT
        if share is None and not is_small:
            share = USUAL_SHARE
        fit = fit_readable(family, data, dataset, n_bins, round_to, share or None, request, workers)
    return replace(fit, warnings=(*fit.warnings, TOO_FEW_ROWS)) if is_small else fit
