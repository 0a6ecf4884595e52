"""The expected yields of a design's categories."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from suffice.core.arrays import Floats
from suffice.display.scales import scale_heights
from suffice.display.style import GREY, PALETTE, VERMILION, legend, prepare, short

FILLS = [colour for colour in PALETTE if colour != VERMILION]
OUTLINES = [(colour, dashes) for dashes in ("-", "--", ":", "-.") for colour in ("black", VERMILION)]


def draw_templates(
    processes: Sequence[str],
    signals: Sequence[str],
    yields: Floats,
    variances: Floats,
    ax: Axes | None = None,
    channels: Mapping[str, int] | None = None,
) -> Axes:
    """Stack the backgrounds, with the error of their simulation, and outline each signal from zero.

    `yields` and `variances` are `[processes, bins]`. Negative yields stack downwards.
    """
    ax, edges = prepare(ax), np.arange(yields.shape[1] + 1) - 0.5
    rows = [j for j in np.argsort(-yields.sum(axis=1)) if processes[j] not in signals]
    layers = [(short(processes[j], 20), yields[j], fill) for j, fill in zip(rows, FILLS, strict=False)]
    if rest := rows[len(FILLS) :]:
        name = f"{len(rest)} others" if len(rest) > 1 else short(processes[rest[0]], 20)
        layers.append((name, yields[rest].sum(axis=0), GREY))
    entries: list[tuple[Artist, str]] = []
    above, below = np.zeros((2, yields.shape[1]))
    # The smallest goes lowest, where a logarithmic axis leaves it room.
    for name, heights, fill in reversed(layers):
        base = np.where(heights < 0, below, above)
        entries.insert(0, (ax.stairs(base + heights, edges, baseline=base, fill=True, color=fill), name))
        above, below = above + heights.clip(min=0), below + heights.clip(max=0)
    if (error := np.sqrt(variances[rows].sum(axis=0))).any():
        total = above + below
        band = ax.stairs(
            total + error, edges, baseline=total - error, hatch="/////", color="#333333", linewidth=0
        )
        entries.append((band, "simulation error"))
    drawn = [above, below]
    for name, (colour, dashes) in zip(signals, cycle(OUTLINES)):
        drawn.append(heights := yields[list(processes).index(name)])
        ax.stairs(heights, edges, baseline=None, color="white", linewidth=3.5)
        line = ax.stairs(heights, edges, baseline=None, color=colour, linestyle=dashes, linewidth=1.8)
        entries.append((line, short(name, 20)))
    scale_heights(ax, np.concatenate(drawn))
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    ax.grid(False, axis="x")
    ax.set(xlabel="bin", ylabel="expected events", xlim=(edges[0], edges[-1]))
    if channels and len(channels) > 1:
        _mark_channels(ax, channels)
    legend(ax, entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0.2, columnspacing=1)
    return ax


def _mark_channels(ax: Axes, channels: Mapping[str, int]) -> None:
    """Rule off the channels, and name them in place of the bins."""
    sizes = np.array(list(channels.values()))
    stops = sizes.cumsum() - 0.5
    for stop in stops[:-1]:
        ax.axvline(stop, color="black", linewidth=0.8)
    ax.set_xticks(stops - sizes / 2, [short(name, 18) for name in channels])
    if len(sizes) > 3:
        for label in ax.get_xticklabels():
            label.set(rotation=30, horizontalalignment="right")
    ax.set_xlabel("bins of each channel")
