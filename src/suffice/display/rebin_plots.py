"""What merging a model's bins costs, and which bins went together."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from suffice.core.arrays import Floats, Positions
from suffice.display.scales import scale_heights
from suffice.display.style import BLUE, GREEN, GREY, VERMILION, legend, prepare, short

MOST_LOSS = 10.0
LOOKS = (BLUE, "-", "o"), (VERMILION, "--", "s"), (GREEN, "-.", "^")


def draw_losses(
    counts: Positions, figures: Mapping[str, tuple[Floats, float]], chosen: int, ax: Axes | None = None
) -> Axes:
    """Each figure has its estimated loss at every count, and the fitted one at the chosen count."""
    ax = prepare(ax)
    entries: list[tuple[Artist, str]] = []
    least = 0.0
    for (name, (losses, own)), (colour, dashes, marker) in zip(figures.items(), LOOKS, strict=True):
        shown = 100 * np.where(losses < MOST_LOSS, losses, np.nan)
        [line] = ax.plot(counts, shown, dashes, color=colour)
        ax.plot(chosen, 100 * own, marker, color=colour, markeredgecolor="white", markersize=8)
        entries.append((line, name))
        least = float(np.nanmin([least, 100 * own, *shown]))
    entries.append((ax.axvline(chosen, color=GREY, linestyle=":"), f"{chosen:,} bins, fitted"))
    ax.set_yscale("symlog", linthresh=1, linscale=0.6)
    ax.set_ylim(1.3 * least - 0.2, max(1.3 * ax.get_ylim()[1], 3))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}%"))
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    ax.set(xlabel="bins in all channels", ylabel="worse than unmerged (estimated)")
    legend(ax, entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0.2)
    return ax


def draw_merge(
    channel: str,
    signal: Floats,
    background: Floats,
    firsts: Sequence[int],
    edges: Floats | None,
    ax: Axes | None = None,
) -> Axes:
    """Every old bin is drawn equally wide, so a new one's height is the mean of its old ones."""
    ax, points = prepare(ax), np.array([*firsts, len(signal)])
    entries: list[tuple[Artist, str]] = []
    for name, old, colour in (("background", background, BLUE), ("signal", signal, VERMILION)):
        if old.any():
            new = np.add.reduceat(old, points[:-1]) / np.diff(points)
            entries.append((ax.stairs(old, fill=True, color=colour, alpha=0.25), f"{name}, old"))
            entries.append((ax.stairs(new, points, baseline=None, color=colour, linewidth=2), f"{name}, new"))
    ax.vlines(points[1:-1], 0, 1, transform=ax.get_xaxis_transform(), color=GREY, linewidth=0.7)
    scale_heights(ax, np.concatenate([signal, background]))
    ticks = [int(points[0])]
    for point in points[1:].tolist():
        if point - ticks[-1] >= len(signal) / 12:
            ticks.append(point)
    ax.set_xticks(ticks, [f"{tick if edges is None else edges[tick]:.4g}" for tick in ticks])
    ax.grid(False, axis="x")
    what = "old bins" if edges is None else "edges"
    ax.set(xlabel=f"{what} of {short(channel)}", ylabel="expected events per old bin", xlim=(0, len(signal)))
    legend(ax, entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0.2)
    return ax
