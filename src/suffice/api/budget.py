"""How many bins suffice."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

from suffice.api.problems import Request, pose
from suffice.api.sources import open_source, running, warn
from suffice.binning.criteria import Criterion
from suffice.binning.search.configs import choose_seed
from suffice.budget.choose import DEFAULT_MAX_BINS, MOST_MAX_BINS, BinBudget, choose
from suffice.core.checks import whole_number
from suffice.core.errors import InputError


def choose_n_bins(
    scores: Any,
    *,
    weights: Any = None,
    max_bins: int = DEFAULT_MAX_BINS,
    target: float | None = None,
    criterion: Criterion | None = None,
    min_weight: float | None = None,
    min_effective_rows: float | None = None,
    columns: Sequence[str] | None = None,
    seed: int | None = None,
    n_threads: int | None = None,
) -> BinBudget:
    """Fit a rule for every count up to `max_bins`, and recommend one.

    With a `target` efficiency, that is the fewest bins that reach it on held-out rows. Otherwise it is the
    number of natural groups, if the scores have any, or the fewest bins that keep 95%, unless held-out
    gains sink into their noise or a floor breaks first. The other parameters are as for `fit_quantizer`.
    """
    max_bins = whole_number("max_bins", max_bins, 1, MOST_MAX_BINS)
    if target is not None and not (isinstance(target, Real) and 0 < target < 1):
        raise InputError(f"target must be a share between 0 and 1, such as 0.95, not {target!r}.")
    with running(n_threads) as workers:
        source = open_source(scores, weights, columns)
        request = Request(weights, criterion, min_weight, min_effective_rows, None, choose_seed(None, seed))
        budget = choose(pose(source, request, workers)[0], max_bins, target)
    warn(budget.warnings)
    return budget
