"""The pictures of a design. None of them shows the data, unless the design is unblinded."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from suffice.core.arrays import Floats
from suffice.design.selection import ChosenCategories
from suffice.display import design_plots
from suffice.likelihood.templates import Templates, sum_by
from suffice.rules.edges import EdgeRule

if TYPE_CHECKING:
    from suffice.design.design import Design

MOST_SHAPES, MOST_CHANNELS = 4, 4
STEPS = 40  # in which a discriminant is drawn


def pictures(design: "Design", choice: ChosenCategories) -> dict[str, Callable[[Any], Any]]:
    own = design.templates
    signal, background = _by_kind(own, own.yields)
    found: dict[str, Callable[[Any], Any]] = {
        "Expected yields": design.plot,
        **_discriminants(design, choice),
    }
    check = design.overtraining
    yields, excess, variances = (
        _by_kind(own, table) for table in (own.yields, check.excess, check.variances)
    )
    found["Overtraining check"] = partial(
        design_plots.draw_overtraining, yields, excess, variances, str(check), own.channels
    )
    found["Signal over background"] = partial(design_plots.draw_purity, signal, background, own.channels)
    impacts = design.impacts()
    if impacts:
        found["Nuisances by impact"] = partial(design_plots.draw_impacts, impacts)
    if largest := [name for name in impacts if name in own.variations][:MOST_SHAPES]:
        total = own.yields.sum(axis=0)
        shapes = {name: np.sum(own.variations[name], axis=1) / total - 1 for name in largest}
        found["The largest variations"] = partial(design_plots.draw_shapes, shapes, own.channels)
    found["Figures against the number of bins"] = partial(
        design_plots.draw_by_count, design.by_count, design.n_bins
    )
    return found


def _by_kind(templates: Templates, table: Floats) -> Floats:
    """Add up the signals, and then the backgrounds."""
    return np.array([table[templates.is_signal].sum(axis=0), table[~templates.is_signal].sum(axis=0)])


def _discriminants(design: "Design", choice: ChosenCategories) -> dict[str, Callable[[Any], Any]]:
    """Categories that are no intervals are drawn as their cells, in order of category and then of purity."""
    filled, found = choice.candidate.filled, {}
    grid, yields = filled.grid, _by_kind(design.templates, filled.applied().yields)
    cut = [code for code, channel in enumerate(grid.channels) if channel.cells is not None]
    for code in cut[:MOST_CHANNELS]:
        cells, rows = grid.channels[code].cells, np.flatnonzero(grid.channel_of == code)
        if isinstance(cells, EdgeRule):
            title, (least, most) = grid.discriminant.title, grid.extents[code]
            if not design.rule.classifier.models and design.rule.classifier.n_outputs == 1:
                title = (design.features or ["discriminant"])[0]
            edges = np.r_[least, cells.edges, most]
        else:
            title, edges = f"cells of the {grid.discriminant.title}, by category", np.arange(len(rows) + 1.0)
            rows = rows[
                np.lexsort(
                    (yields[0, rows] / yields[:, rows].sum(axis=0).clip(min=1e-300), choice.groups[rows])
                )
            ]
        begins = np.diff(choice.groups[rows], prepend=-1) != 0
        boundaries = edges[:-1][begins][1:]
        # A step closes at a boundary, or once it is as wide as the others.
        begins |= np.diff(np.floor((edges[:-1] - edges[0]) / (np.ptp(edges) or 1.0) * STEPS), prepend=-1) != 0
        steps = sum_by(begins.cumsum().astype(np.int32) - 1, yields[:, rows], int(begins.sum()))
        channels = filled.simulation.layout.channels
        caption = f"The discriminant in {channels[code]}" if channels else "The discriminant"
        found[caption] = partial(
            design_plots.draw_discriminant, np.r_[edges[:-1][begins], edges[-1]], steps, boundaries, title
        )
    return dict(found)
