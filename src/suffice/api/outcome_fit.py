"""One rule on a table's features for an observed outcome, as `suffice bin --outcome` fits it."""

from dataclasses import replace
from typing import Any

from suffice.api.problems import Request
from suffice.api.readable import CUTS, EDGES, RuleFamily, fit_readable
from suffice.api.running import running
from suffice.inputs.dataset import in_memory
from suffice.inputs.feature_data import FeatureData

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
    """Fit the rule on all rows. Its held-out figure is that of as many bins, fitted without a share of them.

    By default a lone feature gets edges and several get cuts, and the share is a quarter.
    """
    with running(n_threads) as workers:
        dataset = data.open("features")
        family = family or (EDGES if dataset.n_features == 1 else CUTS)

        def fit(count: Any, held_out: float | None) -> Any:
            return fit_readable(family, data, dataset, count, round_to, held_out, request, workers)

        if share is None and len(in_memory(dataset, "An outcome").scores) < LEAST_ROWS_TO_HOLD_OUT:
            whole = fit(n_bins, None)
            return replace(whole, warnings=(*whole.warnings, TOO_FEW_ROWS))
        trial = fit(n_bins, USUAL_SHARE if share is None else share or None)
        if trial.validation_report is None:
            return trial
        whole = fit(len(trial.edges) + 1 if family is EDGES else trial.n_bins, None)
    held_out_warnings = [text for text in trial.warnings if text.startswith("On the held-out rows")]
    return replace(
        whole,
        validation_efficiency=trial.validation_efficiency,
        validation_report=trial.validation_report,
        n_bins_reason=trial.n_bins_reason,
        warnings=(*whole.warnings, *held_out_warnings),
    )
