"""Plots of a curve and its knees."""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from suffice.core.errors import InputError
from suffice.display.sketch import Mark, Sketch
from suffice.display.style import (
    BLUE,
    GREY,
    ORANGE,
    PURPLE,
    SIZE,
    VERMILION,
    detached_figure,
    literal,
    prepare,
)

TITLE_WIDTH = 64
MOST_PANELS = 24


def draw_knees(
    ax: Axes | None, sketch: Sketch, verdict: str, marks: Sequence[Mark], interval_label: str
) -> Axes:
    """Draw the points, the fit, and each mark with its interval."""
    ax = prepare(ax)
    size = min(max(60 / math.sqrt(len(sketch.points[0]) + 1), 2), 10)
    ax.plot(*sketch.points, ".", color=GREY, markersize=size, label="data")
    if len(sketch.outliers[0]):
        ax.plot(*sketch.outliers, "x", color=PURPLE, markersize=min(size, 6), label="set aside")
    if len(sketch.fit[0]):
        ax.plot(*sketch.fit, color=BLUE, linewidth=1.6, label="fit")
    for mark in marks:
        if mark.interval is not None:
            shade = ORANGE if mark.label != "candidate" else GREY
            ax.axvspan(*mark.interval, color=shade, alpha=0.3, linewidth=0, label=interval_label)
        if mark.y is None:
            ax.axvline(mark.x, color=VERMILION, linewidth=1, linestyle="--", label=mark.label)
        else:
            ax.axvline(mark.x, color=VERMILION, linewidth=0.8)
            ax.plot(
                [mark.x],
                [mark.y],
                "o",
                color=VERMILION,
                markeredgecolor="white",
                markersize=8,
                label=mark.label,
            )
    if sketch.x_log:
        ax.set_xscale("log")
    elif sketch.x_whole:
        ax.locator_params("x", integer=True)
    if sketch.y_log:
        ax.set_yscale("log")
    if isinstance(locator := ax.xaxis.get_major_locator(), dates.AutoDateLocator):
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    ax.set(xlabel=literal(sketch.x_name), ylabel=literal(sketch.y_name))
    ax.set_title(textwrap.fill(literal(verdict), TITLE_WIDTH), loc="left", fontsize=11)
    handles, labels = ax.get_legend_handles_labels()
    entries = dict(zip(labels, handles, strict=True))
    ax.legend(entries.values(), entries.keys(), frameon=False, fontsize=9)
    return ax


def draw_inertias(
    ax: Axes | None, counts: Sequence[int], inertias: Any, unclustered: Any, chosen: int | None, verdict: str
) -> Axes:
    ax = prepare(ax)
    ax.plot(counts, inertias, "o-", color=BLUE, markersize=4, label="the rows")
    ax.plot(counts, unclustered, "--", color=GREY, label="unclustered rows of the same spread")
    if chosen is not None:
        ax.axvline(chosen, color=VERMILION, linewidth=0.8)
    ax.locator_params("x", integer=True)
    ax.set(xlabel="clusters", ylabel="inertia", yscale="log")
    ax.set_title(verdict, loc="left", fontsize=11)
    ax.legend(frameon=False, fontsize=9)
    return ax


def panels(drawers: Mapping[str, Callable[[Axes], object]]) -> Figure:
    """Return a figure with one panel for each drawing function, under its name."""
    if len(drawers) > MOST_PANELS:
        raise InputError(
            f"A plot holds {MOST_PANELS} curves, and there are {len(drawers):,}. Plot fewer at once."
        )
    columns = min(len(drawers), 3 if len(drawers) > 4 else 2)
    rows = math.ceil(len(drawers) / columns)
    figure = detached_figure(figsize=(SIZE[0] * columns, SIZE[1] * rows))
    for number, (name, draw) in enumerate(drawers.items(), 1):
        ax = figure.add_subplot(rows, columns, number)
        draw(ax)
        if name:
            ax.set_title(f"{literal(name)}\n{ax.get_title('left')}", loc="left", fontsize=11)
    return figure


def draw_kneedle(
    x: Any,
    lines: Mapping[str, Any],
    knee: Any,
    size: tuple[float, float] | None,
    labels: tuple[str, str | None, str | None],
) -> Axes:
    ax = prepare(None)
    if size and isinstance(ax.figure, Figure):
        ax.figure.set_size_inches(size)
    for (name, y), color in zip(lines.items(), (BLUE, ORANGE), strict=False):
        ax.plot(x, y, color=color, label=name)
    if knee is not None:
        ax.axvline(knee, color=VERMILION, linestyle="--", label="knee")
    title, x_label, y_label = (literal(label or "") for label in labels)
    ax.set(title=title, xlabel=x_label, ylabel=y_label)
    ax.legend(frameon=False)
    return ax
