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


def draw_knees(ax: Axes | None, sketch: Sketch, verdict: str, knees: Sequence[Mark], feature: Any) -> Axes:
    """Draw the points, the fit, each knee with its interval, and a level shift's or a peak's place."""
    ax = prepare(ax)
    size = min(max(60 / math.sqrt(len(sketch.points[0]) + 1), 2), 10)
    ax.plot(*sketch.points, ".", color=GREY, markersize=size, label="data")
    if len(sketch.outliers[0]):
        ax.plot(*sketch.outliers, "x", color=PURPLE, markersize=min(size, 6), label="set aside")
    if len(sketch.fit[0]):
        ax.plot(*sketch.fit, color=BLUE, linewidth=1.6, label="fit")
    for number, (x, y, interval) in enumerate(knees):
        hidden = "_" if number else ""  # one legend entry for all
        ax.axvspan(*interval, color=ORANGE, alpha=0.3, linewidth=0, label=f"{hidden}90% interval")
        ax.axvline(x, color=VERMILION, linewidth=0.8)
        ax.plot([x], [y], "o", color=VERMILION, markeredgecolor="white", markersize=8, label=f"{hidden}knee")
    if feature is not None:
        ax.axvline(feature, color=VERMILION, linewidth=1, linestyle="--")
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
