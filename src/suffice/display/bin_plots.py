"""Plots of rows, coloured by bin."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from suffice.core.arrays import Floats, Labels, Positions
from suffice.core.errors import InputError
from suffice.display.scales import scale_heights, stretch_for
from suffice.display.style import GREY, PALETTE, headline, prepare, short

MOST_POINTS, MOST_NUMBERED, BARS = 12_000, 40, 90
FLAT = 1e-5  # relative spread of a direction in which only rounding varies
COLOURS = to_rgba_array(PALETTE)


def draw_score_space(
    scores: Floats,
    labels: Labels,
    names: Sequence[str],
    means: Floats,
    whitening: Floats,
    ax: Axes | None = None,
) -> Axes:
    """Draw scores over their own columns if two describe them, or else on the plane that parts the bins.

    `means` is `[bins, columns]`, and `whitening` is `[rank, columns]`.
    """
    picked = _pick(labels)
    sample = scores[picked].astype(np.float64)
    columns = _spanning_columns(sample, len(whitening))
    if len(columns) <= 2:
        titles = [names[j] if "score" in names[j].lower() else f"score for {names[j]}" for j in columns]
        return draw_rows(scores[:, columns], labels, titles, ax)
    counts = np.bincount(labels, minlength=len(means)) * np.isfinite(means).all(axis=1)
    centres = np.nan_to_num(means) @ whitening.T
    between = np.cov(centres.T, aweights=counts, bias=True) if counts.any() else 0.0
    # Two bins part along one direction only, so the rows' own spread chooses the other.
    within = np.cov((sample @ whitening.T).T)
    spread = between + 1e-6 * within / np.trace(within)
    plane = np.linalg.eigh(spread)[1][:, :-3:-1].T @ whitening
    titles = []
    for row in plane:
        parts = row * sample.std(axis=0)
        order = np.argsort(-np.abs(parts))
        row *= np.sign(parts[order[0]])
        leading = [short(names[j], 16) for j in order[:2] if abs(parts[j]) > 0.5 * abs(parts[order[0]])]
        titles.append(f"mix led by {' and '.join(leading)}")
    ax = _scatter(prepare(ax), sample @ plane.T, labels[picked], titles)
    headline(ax, _caption(labels, picked), "Projected on two directions, so bins overlap.")
    return ax


def draw_rows(values: Floats, labels: Labels, names: Sequence[str], ax: Axes | None = None) -> Axes:
    """Draw rows over one or two columns, which may have missing values."""
    ax, titles, picked = prepare(ax), [short(name, 50) for name in names], _pick(labels)
    points = values[picked].astype(np.float64)
    if values.shape[1] == 1:
        if found := _intervals(values[:, 0], labels):
            return _histogram(ax, values[:, 0], None, *found, titles[0])
        points, titles = np.column_stack([points, labels[picked]]), [*titles, "bin"]
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    _scatter(ax, points, labels[picked], titles)
    headline(ax, _caption(labels, picked))
    return ax


def draw_edges(
    values: Floats, weights: Floats | None, edges: Floats, name: str, ax: Axes | None = None
) -> Axes:
    """Draw a histogram that is cut at the inner `edges`. Weights may be signed."""
    if weights is not None and len(weights) != len(values):
        raise InputError(
            f"weights has {len(weights):,} rows, but values has {len(values):,}. Give one for each."
        )
    return _histogram(
        prepare(ax), values, weights, np.asarray(edges), np.arange(len(edges) + 1), short(name, 50)
    )


def _pick(labels: Labels) -> Positions:
    """Sample rows evenly, but keep enough of each bin: the rarest often carry the most information."""
    counts = np.maximum(np.bincount(labels, minlength=1), 1)
    chances = np.maximum(MOST_POINTS / counts.sum(), MOST_POINTS / 2 / len(counts) / counts)
    return np.flatnonzero(np.random.default_rng(0).random(len(labels)) < chances[labels])


def _caption(labels: Labels, picked: Positions) -> str:
    rows = f"{len(picked):,} of {len(labels):,}" if len(picked) < len(labels) else f"{len(labels):,}"
    return f"{rows} rows in {_bins(np.count_nonzero(np.bincount(labels)))}."


def _bins(count: Any) -> str:
    return f"{count:,} bin{'s' * int(count != 1)}"


def _spanning_columns(sample: Floats, rank: int) -> list[int]:
    """Return up to three columns, first ones first, none of which is a constant plus a mix of the others."""
    if not len(sample):
        return [0]
    rest = sample - sample[0]
    rest /= np.where(rest.any(axis=0), np.abs(rest).max(axis=0), 1.0)
    columns: list[int] = []
    while len(columns) < min(rank, 3) and (varies := np.abs(rest).max(axis=0) > FLAT).any():
        columns.append(int(varies.argmax()))
        unit = rest[:, columns[-1]] / np.linalg.norm(rest[:, columns[-1]])
        rest -= np.outer(unit, unit @ rest)
    return columns or [0]


def _intervals(values: Floats, labels: Labels) -> tuple[Floats, Positions] | None:
    """Return the inner edges and the bins from left to right, unless bins overlap."""
    finite = np.isfinite(values)
    values, labels = values[finite].astype(np.float64), labels[finite]
    lows, highs = np.full((2, labels.max(initial=0) + 1), [[np.inf], [-np.inf]])
    np.minimum.at(lows, labels, values)
    np.maximum.at(highs, labels, values)
    order = np.argsort(lows)[: np.isfinite(lows).sum()]
    ends, starts = highs[order[:-1]], lows[order[1:]]
    return ((ends + starts) / 2, order) if len(order) and (ends < starts).all() else None


def _histogram(
    ax: Axes, values: Floats, weights: Floats | None, edges: Floats, bins: Positions, name: str
) -> Axes:
    finite = np.isfinite(values)
    values, weights = values[finite].astype(np.float64), None if weights is None else weights[finite]
    left_out = len(finite) - len(values)
    note = f"Not drawn: {left_out:,} with no finite value." if left_out else ""
    headline(ax, f"{len(values):,} rows in {_bins(len(bins))}.", note)
    what = "rows" if weights is None else "weight"
    ax.set(xlabel=name, ylabel=what)
    if not len(values):
        return ax
    stretch, low, high = stretch_for(values), values.min(), values.max()
    if (
        len(np.unique(values[:: len(values) // 5000 + 1])) <= BARS
        and len(levels := np.unique(values)) <= BARS
    ):
        heights = np.bincount(levels.searchsorted(values), weights).astype(np.float64)
        places = stretch.forward(levels)
        half = 0.4 * max(np.diff(places).min(), np.ptp(places) / BARS) if high > low else 0.4
        lefts, rights, owners = stretch.inverse(places - half), stretch.inverse(places + half), levels
    else:
        # Each bin is divided evenly, so that no bar straddles an edge.
        ends = stretch.forward(np.array([low, *edges[(edges > low) & (edges < high)], high]))
        n_bars = np.clip(2 * np.sqrt(len(values)), 20, BARS)
        marks = np.append(0, np.maximum(np.rint(n_bars * np.diff(ends) / np.ptp(ends)), 1).cumsum())
        cuts = np.unique(stretch.inverse(np.interp(np.arange(marks[-1] + 1), marks, ends)))
        lefts, rights = cuts[:-1], cuts[1:]
        heights = np.bincount(cuts[1:-1].searchsorted(values, "right"), weights, len(lefts)) / np.diff(cuts)
        owners = (lefts + rights) / 2
        ax.set_ylabel(f"{what} per unit")
    corners = np.stack([np.column_stack([lefts, lefts, rights, rights]), np.outer(heights, [0, 1, 1, 0])], -1)
    colours = COLOURS[edges.searchsorted(owners, "right") % (len(COLOURS) - 1)]
    bars = PolyCollection(list(corners), facecolors=colours, edgecolors="face", linewidths=0.3)
    bars.sticky_edges.y.append(0)
    ax.add_collection(bars)
    low, high = edges.min(initial=lefts[0]), edges.max(initial=rights[-1])
    stretch.apply(ax, "x", low, high)
    ax.set_ymargin(0.1)
    ax.autoscale_view()
    scale_heights(ax, heights)
    ax.grid(False, axis="x")
    ax.set_xlim(low, high)
    if len(bins) <= MOST_NUMBERED:
        ax.vlines(edges, 0, 1, transform=ax.get_xaxis_transform(), color=GREY, linewidth=0.6)
        ends = stretch.forward(np.array([low, *edges, high]))
        for number, start, end in zip(bins, ends, ends[1:], strict=False):
            if end - start > 0.018 * len(str(number)) * np.ptp(ends):
                _number(
                    ax,
                    stretch.inverse((start + end) / 2),
                    1,
                    number,
                    xytext=(0, -6),
                    xycoords=ax.get_xaxis_transform(),
                )
    return ax


def _scatter(ax: Axes, points: Floats, labels: Labels, titles: Sequence[str]) -> Axes:
    ax.set(xlabel=titles[0], ylabel=titles[1])
    if not len(points):
        return ax
    (x, across), (y, up) = _place(ax, "x", points[:, 0]), _place(ax, "y", points[:, 1])
    bins, members = np.unique(labels, return_inverse=True)
    # A bin's number sits on the row nearest its median, since the median itself may lie in another bin.
    seen, anchors = np.column_stack([across, up]), []
    for rows in np.split(np.argsort(members, kind="stable"), np.bincount(members).cumsum()[:-1]):
        anchors.append(rows[np.abs(seen[rows] - np.median(seen[rows], axis=0)).sum(axis=1).argmin()])
    sizes = np.clip(20_000 / len(bins) / np.bincount(members), 4, 30)[members]  # rare bins get larger dots
    ax.scatter(x, y, sizes, _colours(seen[anchors])[members], linewidths=0, alpha=0.8, rasterized=True)
    if len(bins) <= MOST_NUMBERED:
        for number, row in zip(bins, anchors, strict=True):
            _number(ax, x[row], y[row], number, xytext=(0, 7))
    return ax


def _place(ax: Axes, which: Literal["x", "y"], values: Floats) -> tuple[Floats, Floats]:
    """Scale an axis, and return where to draw each value, in its own units and as a share of the range.

    Missing values get a strip below the others, and infinite ones go to the ends.
    """
    finite, missing = values[np.isfinite(values)], np.isnan(values)
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
    stretch = stretch_for(finite)
    stretch.apply(ax, which, low, high)
    start, span = stretch.forward(low), stretch.forward(high) - stretch.forward(low) or 1.0
    shares = (stretch.forward(values.clip(low, high)) - start) / span
    if missing.any():
        shares[missing] = np.random.default_rng(ord(which)).uniform(-0.13, -0.07, missing.sum())
        axis, rule = (ax.xaxis, ax.axvline) if which == "x" else (ax.yaxis, ax.axhline)
        rule(stretch.inverse(start - 0.04 * span), color=GREY, linewidth=0.8, linestyle=":")
        ticks = axis.get_major_locator().tick_values(low, high)
        ticks = [tick for tick in ticks if 0.02 <= (stretch.forward(tick) - start) / span <= 1]
        axis.set_ticks([stretch.inverse(start - 0.1 * span), *ticks], ["missing", *map("{:g}".format, ticks)])
    return stretch.inverse(start + shares * span), shares


def _colours(centres: Floats) -> Floats:
    """Give each bin the colour that is used farthest from it, so that neighbours differ."""
    nearest, chosen = np.full((len(centres), len(COLOURS)), np.inf), []
    for number, centre in enumerate(centres):
        chosen.append(colour := int(nearest[number].argmax()))
        nearest[:, colour] = np.minimum(nearest[:, colour], np.hypot(*(centres - centre).T))
    return np.asarray(COLOURS[chosen])


def _number(ax: Axes, x: float, y: float, number: int, **options: Any) -> None:
    halo = [withStroke(linewidth=2.5, foreground="white")]
    options |= {"textcoords": "offset points", "ha": "center", "va": "center", "fontsize": 9}
    ax.annotate(str(number), (x, y), path_effects=halo, annotation_clip=False, **options)
