"""Pictures of a design. Each draws on the axes given, or on new ones, and returns them."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from suffice.core.arrays import Floats
from suffice.display.scales import scale_heights
from suffice.display.style import BLUE, GREEN, GREY, PALETTE, VERMILION, headline, legend, prepare, short

Channels = Mapping[str, int] | None
KINDS = (("signal", VERMILION), ("background", BLUE))
MOST_IMPACTS = 15


def draw_data(counts: Floats, ax: Axes) -> Axes:
    ax.errorbar(
        np.arange(len(counts)), counts, np.sqrt(counts), fmt="o", color="black", markersize=4, zorder=5
    )
    return ax


def draw_discriminant(
    edges: Floats, yields: Floats, boundaries: Floats, title: str, ax: Axes | None = None
) -> Axes:
    """`yields` are the signal's and the background's between the edges."""
    ax, entries = prepare(ax), []
    densities = yields / np.diff(edges).clip(min=1e-300)
    for (name, colour), own in zip(KINDS, densities, strict=True):
        entries.append((ax.stairs(own, edges, baseline=None, color=colour, linewidth=1.8), name))
    lines = [ax.axvline(boundary, color=GREY, linewidth=0.8, linestyle="--") for boundary in boundaries]
    scale_heights(ax, densities.clip(min=0).ravel())
    ax.grid(False, axis="x")
    ax.set(xlabel=short(title, 60), ylabel="expected events per unit")
    _legend_above(ax, [*entries, *((line, "boundaries") for line in lines[:1])])
    return ax


def draw_overtraining(
    yields: Floats,
    excess: Floats,
    variances: Floats,
    verdict: str,
    channels: Channels,
    ax: Axes | None = None,
) -> Axes:
    """Each table has a row for the signal and one for the background."""
    ax, entries = prepare(ax), []
    bins = np.arange(yields.shape[1])
    for row, (name, colour) in enumerate(KINDS):
        filled = yields[row] > 0
        places = bins[filled] + 0.24 * (row - 0.5)
        ratios, errors = (own[row, filled] / yields[row, filled] for own in (excess, np.sqrt(variances)))
        ax.errorbar(places, ratios, errors, fmt="none", color=colour)
        entries.append((ax.plot(places, ratios, "o", color=colour, markersize=4)[0], name))
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_ylabel("new events, against the templates")
    _bin_axis(ax, len(bins), channels)
    headline(ax, f"{verdict[0].upper()}{verdict[1:]}.")
    ax.margins(y=0.2)
    legend(ax, entries, loc="upper left", ncols=2)
    return ax


def draw_purity(signal: Floats, background: Floats, channels: Channels, ax: Axes | None = None) -> Axes:
    ax = prepare(ax)
    ratios = np.divide(signal, background, out=np.zeros_like(signal), where=background > 0)
    ax.bar(np.arange(len(ratios)), ratios, color=VERMILION, width=0.9)
    scale_heights(ax, ratios)
    ax.set_ylabel("signal / background")
    _bin_axis(ax, len(ratios), channels)
    return ax


def draw_impacts(impacts: Mapping[str, float], ax: Axes | None = None) -> Axes:
    ax, shown = prepare(ax), list(impacts.items())[:MOST_IMPACTS]
    ax.barh(np.arange(len(shown)), [shift for _, shift in shown], color=BLUE, height=0.7)
    ax.set_yticks(np.arange(len(shown)), [short(name, 26) for name, _ in shown], fontsize=9)
    ax.set_ylim(max(len(shown), 4) - 0.4, -0.6)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.grid(False, axis="y")
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.set_xlabel("shift of μ, for one fitted deviation")
    return ax


def draw_shapes(shapes: Mapping[str, Floats], channels: Channels, ax: Axes | None = None) -> Axes:
    """Each shape is the relative change of the total yield on the up side and on the down side."""
    ax, entries = prepare(ax), []
    for (name, (up, down)), colour in zip(shapes.items(), PALETTE, strict=False):
        edges = np.arange(len(up) + 1) - 0.5
        entries.append((ax.stairs(up, edges, baseline=None, color=colour, linewidth=1.8), short(name, 20)))
        ax.stairs(down, edges, baseline=None, color=colour, linestyle=":", linewidth=1.5)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_ylabel("change in yield (down is dotted)")
    _bin_axis(ax, len(edges) - 1, channels)
    _legend_above(ax, entries)
    return ax


def draw_by_count(figures: Mapping[int, Mapping[str, float]], chosen: int, ax: Axes | None = None) -> Axes:
    ax, entries = prepare(ax), []
    titles = {"sigma": "σ(μ)", "significance": "significance", "limit": "limit"}
    for (key, title), colour, marker in zip(titles.items(), (BLUE, VERMILION, GREEN), "os^", strict=True):
        if 0 < figures[chosen][key] < np.inf:
            ratios = [own[key] / figures[chosen][key] for own in figures.values()]
            entries.append(
                (ax.plot(list(figures), ratios, marker=marker, color=colour, markersize=4)[0], title)
            )
    ax.axvline(chosen, color=GREY, linewidth=0.8, linestyle="--")
    low, high = ax.get_ylim()
    ax.set(xlabel="bins", ylabel=f"held out, relative to {chosen} bins", ylim=(max(low, 0.4), min(high, 2.0)))
    ax.xaxis.set_major_locator(MaxNLocator(10, integer=True))
    _legend_above(ax, entries)
    return ax


def _bin_axis(ax: Axes, n_bins: int, channels: Channels) -> None:
    ax.grid(False, axis="x")
    ax.set_xlim(-0.5, n_bins - 0.5)
    if not channels or len(channels) == 1:
        ax.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
        ax.set_xlabel("bin")
        return
    sizes = np.array(list(channels.values()))
    ends = sizes.cumsum() - 0.5
    for end in ends[:-1]:
        ax.axvline(end, color="black", linewidth=0.8)
    ax.set_xticks(
        ends - sizes / 2, [short(name, 14) for name in channels], rotation=0 if len(sizes) < 4 else 40
    )


def _legend_above(ax: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    legend(ax, entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0.2, columnspacing=1)
