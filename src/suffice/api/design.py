"""From labelled simulation to the categories that give a real fit its smallest error."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from suffice.api.running import running, warn
from suffice.api.sources import ColumnNames, open_columns
from suffice.core.checks import bin_count, whole_number
from suffice.design.design import Design, make_design
from suffice.design.events import read_events
from suffice.design.grouping import background_floors

MOST_CATEGORIES = 100


def design_categories(
    features: Any,
    process: Any,
    *,
    signal: Any,
    n_bins: int | Literal["auto"],
    weights: Any = None,
    priors: Mapping[Any, float] | None = None,
    variations: Mapping[str, Sequence[Any]] | None = None,
    mc_error: bool = True,
    classifier: Any = "auto",
    min_weight: float | None = None,
    min_effective_rows: float | None = None,
    columns: ColumnNames = None,
    seed: int = 0,
    n_threads: int | None = None,
) -> Design:
    """Design the categories that give the smallest error on a signal strength.

    Parameters
    ----------
    features : data frame or array
        Columns that hold the label, a weight or an identifier are left out, and listed in the result.
    process : array of labels, or a column name
    signal : label, or several
    weights : array or column name, optional
        Expected events. They may be signed.
    priors : mapping, optional
        Relative errors on yields, by process. A process without one floats freely, and 0 fixes it.
    variations : mapping, optional
        For each systematic, the events' weights `(up, down)` at ±1σ, as arrays or column names.
    mc_error : bool
        Whether the fit allows for finite simulation.
    classifier : "auto", a scikit-learn classifier, or None
        None takes `features` as a classifier's outputs: one column named after each process, or one
        discriminant. They must come from a classifier that did not see these events.
    min_weight, min_effective_rows : float, optional
        Floors on the background in every bin. The second defaults to 10.
    """
    count, floors = bin_count(n_bins, MOST_CATEGORIES), background_floors(min_weight, min_effective_rows)
    events = read_events(
        open_columns(features, "features") or features,
        process,
        weights,
        signal,
        priors,
        variations,
        mc_error,
        classifier is None,
        columns,
    )
    with running(n_threads) as workers:
        design = make_design(events, classifier, count, floors, whole_number("seed", seed, 0), workers)
    warn(design.warnings)
    return design
