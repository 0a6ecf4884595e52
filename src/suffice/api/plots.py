"""The plots that a report shows of a result."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from suffice.binning.reports.results import EdgesFit, Fit
from suffice.budget.choose import BinBudget
from suffice.core.columns import Columns
from suffice.core.roles import OUTCOME, WEIGHT

MOST_DRAWN_ROWS = 400_000

Plots = dict[str, Callable[[Any], object]]  # for each caption, a function that draws on given axes


def fit_plots(fit: Fit[Any], table: Columns) -> Plots:
    """`table` holds the rows of the fit. A large one is thinned."""
    names, weight = list(fit.rule.names), fit.roles.one(WEIGHT)
    if any(held.kind in ("category", "date") for held in fit.rule.types):
        draw = partial(fit.plot, table)  # type: ignore[attr-defined]
        weights = table.matrix([weight])[:, 0] if weight else None
    else:
        values, stride = table.thinned([*names, weight] if weight else names, MOST_DRAWN_ROWS)
        if weight:
            values = values[values[:, -1] != 0]  # rows without weight may hold anything
        draw = partial(fit.plot, values[:, : len(names)])  # type: ignore[attr-defined]
        weights = stride * (values[:, -1] if weight else np.ones(len(values)))
    if isinstance(fit, EdgesFit):
        draw = partial(draw, weights=weights)
    plots: Plots = {"The bins": draw}
    if fit.report.rank > 1 and not fit.roles.of(OUTCOME):
        plots["Kept along each direction"] = fit.report.plot_spectrum
        plots["Errors before and after binning"] = fit.report.plot_ellipses
    if len(fit.objective_history) > 2:
        plots["The search"] = fit.plot_history
    return plots


def budget_plots(budget: BinBudget) -> Plots:
    return {"Information against bins": budget.plot, "Kept along each direction": budget.report.plot_spectrum}
