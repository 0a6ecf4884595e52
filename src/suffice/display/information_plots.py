"""Plots of what bins keep: by direction, as errors, during the search, and against their count."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from suffice.core.arrays import Floats, Positions
from suffice.display.scales import Stretch
from suffice.display.style import BLUE, GREY, ORANGE, VERMILION, headline, legend, prepare, short

MOST_NAMED = 16
LEAST_LOSS = 1e-4  # the budget's axis is linear below this, so that it can show 100%
SHARES = (1.0, 0.9, 0.99, 0.999, 0.0, 0.5, 0.95, 0.8, 0.98, 0.995, 0.998, 0.9995, 0.7, 0.3, 0.97, 0.85, 0.6)
READINGS = {
    "corner": ("The scores fall into natural groups.", "one for each group"),
    "smooth": ("Returns diminish smoothly: no count is natural.", "a default"),
    "target": ("The fewest bins that reach the target.", "the fewest"),
    "target not reached": ("No count that was tried reaches the target.", "the best tried"),
    "noise": ("What more bins gain is within its noise.", "enough for these rows"),
    "floor": ("The floors limit the count.", "the most allowed"),
}


def draw_spectrum(spectrum: Floats, names: Sequence[str], ax: Axes | None = None) -> Axes:
    """Draw the share of the information that is kept along each direction."""
    ax, places = prepare(ax), np.arange(len(spectrum))
    bars = ax.barh(places, spectrum, 0.6, color=BLUE)
    if len(spectrum) <= MOST_NAMED:
        ax.set_yticks(places, [short(name, 24) for name in names])
        ax.bar_label(bars, [f"{share:.1%}" for share in spectrum], padding=3, fontsize=9)
    ax.set_xticks(np.linspace(0, 1, 5))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(False, axis="y")
    margin = max(0.5, 2 - len(places) / 2)
    ax.set(xlim=(0, 1.18 * spectrum.max(initial=1)), ylim=(len(places) - 1 + margin, -margin))
    ax.set(xlabel="information kept", ylabel="direction, by what it moves most")
    headline(ax, f"The weakest direction keeps {spectrum.min():.1%}.")
    return ax


def draw_ellipses(before: Floats, after: Floats, names: Sequence[str], ax: Axes | None = None) -> Axes:
    """Draw the one-sigma contours of two 2 × 2 covariances. An infinite variance opens one into a band."""
    ax, turn = prepare(ax), np.linspace(0, 2 * np.pi, 241)
    errors = np.sqrt([before.diagonal(), after.diagonal()])
    reach = 1.3 * np.where(np.isfinite(errors), errors, 0).max(axis=0)
    entries: list[tuple[Artist, str]] = []
    looks = [("unbinned", BLUE, "-"), ("binned", VERMILION, "--")]
    for covariance, (wide, tall), (name, colour, dashes) in zip((before, after), errors, looks, strict=True):
        look: dict[str, Any] = {"ec": colour, "fc": (colour, 0.1), "linestyle": dashes, "linewidth": 1.6}
        if np.isfinite([wide, tall]).all():
            lag = np.arccos(np.clip(covariance[0, 1] / wide / tall, -1, 1))
            ax.fill(wide * np.cos(turn), tall * np.cos(turn - lag), **look)
        elif np.isfinite(wide):
            ax.axvspan(-wide, wide, **look)
        elif np.isfinite(tall):
            ax.axhspan(-tall, tall, **look)
        else:
            name += ": no limit"
        entries.append((Patch(**look), name))
    for axis, name, half in zip((ax.xaxis, ax.yaxis), names, reach, strict=True):
        axis.set_label_text(f"shift in {short(name)}")
        axis.set_major_locator(MaxNLocator(5, symmetric=True) if half else NullLocator())
    ax.set(xlim=(-reach[0] or -1, reach[0] or 1), ylim=(-reach[1] or -1, reach[1] or 1))
    ax.ticklabel_format(scilimits=(-3, 4))
    blind = [short(name, 20) for name, error in zip(names, errors[1], strict=True) if not np.isfinite(error)]
    headline(ax, "One-sigma contours.", f"The bins cannot measure {' or '.join(blind)}." if blind else "")
    legend(ax, entries, loc="upper center", ncols=2)
    return ax


def draw_history(history: Floats, ax: Axes | None = None) -> Axes:
    """Draw the objective after each accepted step."""
    ax, steps = prepare(ax), len(history) - 1
    ax.plot(history, color=BLUE, marker="o" if steps < 60 else "", markersize=4)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel="accepted step", ylabel="objective")
    if steps:
        headline(
            ax, f"The objective gains {history[-1] - history[0]:.3g} in {steps:,} step{'s' * (steps > 1)}."
        )
    else:
        headline(ax, f"No step was recorded. The objective is {history[0]:.4g}.")
    return ax


def draw_budget(
    counts: Positions,
    training: Floats,
    held_out: Floats | None,
    band: Floats | None,
    n_bins: int,
    kind: str,
    target: float | None,
    ax: Axes | None = None,
) -> Axes:
    """Draw efficiency against the number of bins, with the recommended count.

    The count and the loss are on logarithmic axes. A smooth density loses as a power of the count, so its
    curve is nearly straight there, where linear axes would show an elbow that means nothing.
    """
    ax, (title, role) = prepare(ax), READINGS[kind]
    dots = {"markersize": 3 if len(counts) <= 40 else 0, "linewidth": 1.5}
    shown, chosen = [training], training[counts == n_bins]
    entries: list[tuple[Artist, str]] = [(ax.plot(counts, training, "o-", color=BLUE, **dots)[0], "training")]  # type: ignore[arg-type]
    is_held = held_out is not None and bool(np.isfinite(held_out).any())
    if held_out is not None and is_held:
        (line,) = ax.plot(counts, held_out, "s--", color=ORANGE, **dots)  # type: ignore[arg-type]
        entries.append((line, "held out" if band is None else "held out, 95% band"))
        shown.append(held_out)
        chosen = np.where(np.isnan(held_out[counts == n_bins]), chosen, held_out[counts == n_bins])
        if band is not None:
            # A band from 0 to 100% says nothing, and would smear over the next count.
            ax.fill_between(
                counts,
                band[:, 0],
                band[:, 1],
                np.ptp(band, axis=1) < 0.99,
                color=ORANGE,
                alpha=0.25,
                linewidth=0,
            )
    if target is not None:
        entries.append((ax.axhline(target, color=GREY, linestyle=":"), f"target, {100 * target:g}%"))
        shown.append(np.array([target]))
    # Only a natural count gets a solid mark and a line.
    if kind == "corner":
        ax.axvline(n_bins, color=VERMILION, linewidth=0.8)
    fill = VERMILION if kind == "corner" else "none"
    (mark,) = ax.plot([n_bins], chosen, "o", color=VERMILION, markerfacecolor=fill, markersize=10)
    entries.append((mark, f"{n_bins} bin{'s' * (n_bins > 1)}: {role}"))
    _scale_budget(ax, counts, n_bins, np.concatenate(shown))
    headline(ax, title, "" if is_held else "There are too few rows to hold any out.")
    legend(ax, entries, loc="best")
    return ax


def _scale_budget(ax: Axes, counts: Positions, n_bins: int, shares: Floats) -> None:
    stretch = Stretch(1.0, LEAST_LOSS)
    ends = stretch.forward(np.array([np.nanmin(shares), np.nanmax(shares)]))
    low, high = stretch.inverse(ends + np.array([-1, 1]) * max(0.07 * np.ptp(ends), 0.1))
    ax.set_yscale("function", functions=(stretch.forward, stretch.inverse))
    ticks = stretch.spaced([*SHARES, *MaxNLocator(5).tick_values(max(low, 0), min(high, 1))], low, high, 11)
    ax.set_yticks(ticks, [f"{100 * tick:g}%" for tick in ticks])
    ax.set(xscale="log", xlabel="bins", ylabel="information kept (loss on a log scale)", ylim=(low, high))
    wanted = [n_bins, counts[0], counts[-1], *2 ** np.arange(9), *3 * 2 ** np.arange(7)]
    ticks = Stretch(0.0, 1e-3).spaced(wanted, counts[0], counts[-1], 12)
    ax.set_xticks(ticks, map(str, ticks))
    ax.xaxis.set_minor_locator(NullLocator())
