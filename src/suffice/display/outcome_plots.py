"""Plots of features' bins against an outcome."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from suffice.core.arrays import Floats
from suffice.display.style import BLUE, GREY, PALETTE, headline, legend, literal, prepare, short
from suffice.display.summary import cell

MOST_RANKED = 20


def draw_feature(
    name: str,
    labels: Sequence[str],
    shares: Floats,
    estimates: tuple[Floats, Floats, Floats],
    measured: str,
    classes: Sequence[str],
    n_ordered: int,
    ax: Axes | None = None,
) -> Axes:
    """Draw the bins from top to bottom. `estimates` are values, lows and highs, each `[outputs, bins]`.

    A line joins the first `n_ordered` bins. Of many classes, the most common are drawn.
    """
    ax = prepare(ax)
    values, lows, highs = estimates
    overall = np.nan_to_num(values) @ shares
    shown = np.sort(np.argsort(-overall)[: len(PALETTE)])
    entries = []
    for colour, output, shift in zip(
        PALETTE, shown, np.linspace(-0.2, 0.2, len(shown) + 2)[1:], strict=False
    ):
        places = np.arange(len(labels)) + shift
        ax.hlines(places, lows[output], highs[output], color=colour, linewidth=1.6)
        ax.plot(values[output, :n_ordered], places[:n_ordered], color=colour, linewidth=0.8, alpha=0.5)
        (points,) = ax.plot(values[output], places, "o", color=colour, markersize=5)
        entries.append((points, short(classes[output], 20) if classes else ""))
    if classes:
        legend(ax, entries, loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=4, columnspacing=1)
    else:
        ax.axvline(
            1.0 if measured.startswith("hazard") else overall[0], color=GREY, linewidth=0.8, linestyle="--"
        )
    if measured.startswith("rate"):
        ax.xaxis.set_major_formatter(PercentFormatter(1.0))
    ax.locator_params(axis="x", nbins=5)
    size = 9 if len(labels) <= 16 else 7
    ax.set_yticks(range(len(labels)), [_wrapped(label, len(labels)) for label in labels], fontsize=size)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.set_xlabel(f"{short(measured)}, with 95% interval")
    right = ax.secondary_yaxis("right")
    right.set_yticks(range(len(labels)), [f"{share:.1%}" for share in shares], fontsize=size, color=GREY)
    right.set_ylabel("share of rows", color=GREY)
    right.tick_params(length=0)
    right.spines["right"].set_visible(False)
    headline(ax, short(name))
    return ax


def draw_ranking(gains: Mapping[str, float], ax: Axes | None = None) -> Axes:
    """Draw held-out gains, which are given in nats a row and in falling order."""
    ax = prepare(ax)
    names = list(gains)[:MOST_RANKED]
    ax.barh(range(len(names)), [1e3 * gains[name] for name in names], color=BLUE, height=0.7)
    ax.set_yticks(range(len(names)), [short(name, 28) for name in names], fontsize=9)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.grid(axis="y", visible=False)
    ax.set_xlabel("held-out gain, millinats a row")
    headline(
        ax, "Each feature alone" if len(names) == len(gains) else f"The best {len(names)} of {len(gains):,}"
    )
    return ax


def _wrapped(label: str, n_labels: int) -> str:
    """Long lists of labels get as many lines as there is room for."""
    lines = textwrap.wrap(cell(label), 26, max_lines=min(max(16 // n_labels, 1), 4), placeholder=" …")
    return "\n".join(map(literal, lines))
