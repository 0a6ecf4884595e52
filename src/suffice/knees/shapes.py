"""The dictionary of shapes. A candidate curve is a straight line plus a multiple of one shape.

Shapes come in families: one formula, with one parameter on a grid that can be refined. A bend is scaled to be
0 at both ends and 1 at its knee, so its coefficient is the knee's height above the chord.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache, partial

import numpy as np

from suffice.knees import priors
from suffice.knees.config import Floats, Indices
from suffice.knees.pooling import Groups


class Form(IntEnum):
    CORNER = 0
    BEND = 1
    STEP = 2
    S_CURVE = 3
    BUMP = 4
    WILD_END = 5


# A formula maps x [points] and parameters [shapes] to values [shapes, points] and each shape's place.
Formula = Callable[[Floats, Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class ShapeFamily:
    form: Form
    formula: Formula
    grid: Floats
    cell: Floats  # the stretch of the parameter that each grid point stands for
    prior: Floats  # the probability of each grid point
    is_smooth: bool = False

    def stretch(self, places: Floats) -> Floats:
        """Return the cells in x, given each grid point's place."""
        if places is self.grid:
            return self.cell
        gaps = np.abs(places[1:] - places[:-1])
        return np.asarray(np.minimum(np.concatenate([gaps, gaps[-1:]]), np.concatenate([gaps[:1], gaps])))

    def refined(self, at: int, parts: int = 9) -> tuple["ShapeFamily", slice]:
        """Return a finer grid for the cells around one point, and the slice that it replaces."""
        cells = slice(max(at - 1, 0), at + 2)
        offsets = (np.arange(parts) - parts // 2) / parts
        grid = (self.grid[cells, None] + self.cell[cells, None] * offsets).ravel()
        cell, prior = self.cell[cells].repeat(parts) / parts, self.prior[cells].repeat(parts) / parts
        return ShapeFamily(self.form, self.formula, grid, cell, prior, self.is_smooth), cells


@dataclass(frozen=True, eq=False)
class Dictionary:
    """The shapes of some families, at each group. Arrays are [shapes] unless they say otherwise."""

    families: list[ShapeFamily]
    starts: Indices  # [families]: each one's first shape
    forms: Indices  # [families]
    family: Indices
    prior: Floats
    place: Floats
    cell: Floats  # the stretch of places that the shape stands for
    farthest: Floats  # the sample that is farthest from the chord
    fill: Floats  # the area between a bend and its chord, over its height
    values: Floats  # [shapes, groups]


def tabulate(families: list[ShapeFamily], x: Floats, is_merged: bool) -> Dictionary:
    parts, places = zip(*(family.formula(x, family.grid) for family in families), strict=True)
    values, place = np.concatenate(parts), np.concatenate(places)
    sizes = np.array([family.grid.size for family in families])
    numbers = np.arange(sizes.size).repeat(sizes)
    cell = np.concatenate([family.stretch(own) for family, own in zip(families, places, strict=True)])
    room = np.concatenate([x[1:2] - x[:1], x[2:] - x[:-2], x[-1:] - x[-2:-1]]) / 2
    if any(is_smooth := [family.is_smooth for family in families]):
        near_top = values > 1 - priors.FLAT_TOP
        flat = (near_top[:, 1:] & near_top[:, :-1]) @ (x[1:] - x[:-1])
        cell = np.maximum(cell, flat * np.array(is_smooth)[numbers])
    farthest = place
    if not is_merged:
        after = 1 + x[1:-1].searchsorted(place)
        shapes = np.arange(place.size)
        farthest = x[after - (values[shapes, after - 1] > values[shapes, after])]
    return Dictionary(
        families=families,
        starts=sizes.cumsum() - sizes,
        forms=np.array([int(family.form) for family in families]),
        family=numbers,
        prior=np.concatenate([family.prior for family in families]),
        place=place,
        cell=cell,
        farthest=farthest,
        fill=values @ room,
        values=values,
    )


def _corner(x: Floats, at: Floats) -> tuple[Floats, Floats]:
    return np.minimum(x * (1 / at)[:, None], (1 - x) * (1 / (1 - at))[:, None]), at


def _pooled_corner(groups: Groups, totals: Floats, x: Floats, at: Floats) -> tuple[Floats, Floats]:
    """Average a corner exactly over the group that it falls in, so that it is placed within the group."""
    values, _ = _corner(x, at)
    split = groups.sample_x.searchsorted(at)
    group = groups.starts.searchsorted(split, "right") - 1
    start = groups.starts[group]
    stop = start + groups.count[group].astype(int)
    rising = (totals[split] - totals[start]) / at
    falling = (stop - split - totals[stop] + totals[split]) / (1 - at)
    values[np.arange(at.size), group] = (rising + falling) / groups.count[group]
    return values, at


def _as_bend(curve: Callable[[Floats], Floats], x: Floats, knee: Floats) -> tuple[Floats, Floats]:
    """Subtract the chord and scale to unit height. `curve` broadcasts points against a column of shapes."""
    points = np.empty((knee.size, x.size + 3))
    points[:, 3:], points[:, 0], points[:, 1], points[:, 2] = x, 0, 1, knee
    values = curve(points)
    values -= values[:, :1] + (values[:, 1:2] - values[:, :1]) * points
    return values[:, 3:] / values[:, 2:3], knee


def _rounded(width: float, x: Floats, at: Floats) -> tuple[Floats, Floats]:
    """Two lines joined by a parabola that reaches `width` to each side."""
    start = at[:, None] - width

    def curve(points: Floats) -> Floats:
        past = points - start
        turn = np.minimum(np.maximum(past, 0), 2 * width)
        return turn * (past - turn / 2)

    ends = curve(np.array([0.0, 1.0]))
    return _as_bend(curve, x, start[:, 0] + ends[:, 1] - ends[:, 0])


def _saturating(law: str, x: Floats, signed: Floats) -> tuple[Floats, Floats]:
    """A law with rate exp(|signed|) - 1, steep at the left end if `signed` is positive, else at the right."""
    rate = np.expm1(np.abs(signed))[:, None] + 1e-3
    left = signed[:, None] > 0
    near = np.where(left, x, 1 - x)
    if law == "exponential":
        knee = np.log(rate / -np.expm1(-rate)) / rate
        curve: Callable[[Floats], Floats] = lambda t: np.expm1(-np.minimum(rate * t, 50))  # noqa: E731
    elif law == "hyperbola":
        knee = (np.sqrt(1 + rate) - 1) / rate
        curve = lambda t: t / (1 + rate * t)  # noqa: E731
    else:
        knee = 1 / np.log1p(rate) - 1 / rate
        curve = lambda t: np.log1p(rate * t)  # noqa: E731
    rise = curve(np.ones(1))
    return (curve(near) - rise * near) / (curve(knee) - rise * knee), np.where(left, knee, 1 - knee)[:, 0]


def _step(x: Floats, at: Floats) -> tuple[Floats, Floats]:
    return (x > at[:, None]).astype(float), at


def _pooled_step(groups: Groups, x: Floats, at: Floats) -> tuple[Floats, Floats]:
    """Return the share of each group that lies past the step."""
    before = groups.sample_x.searchsorted(at, "right")[:, None] - groups.starts
    return np.clip(1 - before / groups.count, 0, 1), at


def _wild_end(x: Floats, at: Floats) -> tuple[Floats, Floats]:
    return (np.arange(x.size) == (x.size - 1) * at[:, None]).astype(float), at


def _s_curve(width: float, x: Floats, at: Floats) -> tuple[Floats, Floats]:
    return np.tanh((x - at[:, None]) / width) / 2, at


def _bump(width: float, x: Floats, at: Floats) -> tuple[Floats, Floats]:
    return np.exp(-np.minimum(np.square((x - at[:, None]) / width), 50)), at


def _family(form: Form, formula: Formula, low: float, high: float, size: int, prior: float) -> ShapeFamily:
    cell = (high - low) / size
    return ShapeFamily(
        form,
        formula,
        low + cell * (np.arange(size) + 0.5),
        np.full(size, cell),
        np.full(size, prior / size),
        True,
    )


_WIDEST = priors.WIDEST_ROUNDING
_SMOOTH = [
    _family(Form.CORNER, partial(_rounded, 0.05), 0.05, 0.95, 30, priors.ROUNDED_CORNER),
    _family(Form.CORNER, partial(_rounded, _WIDEST), _WIDEST, 1 - _WIDEST, 20, priors.ROUNDED_CORNER),
    _family(Form.BEND, partial(_rounded, 0.25), 0, 1, 20, priors.ARC),
    _family(Form.BEND, partial(_rounded, 0.5), 0, 1, 11, priors.ARC),
    _family(Form.BEND, partial(_saturating, "exponential"), -5, 5, 40, priors.EXPONENTIAL),
    _family(Form.BEND, partial(_saturating, "hyperbola"), -7, 7, 40, priors.HYPERBOLA),
    _family(Form.BEND, partial(_saturating, "logarithm"), -8, 8, 16, priors.LOGARITHM),
    _family(Form.S_CURVE, partial(_s_curve, 0.04), 0.15, 0.85, 14, priors.S_CURVE),
    _family(Form.S_CURVE, partial(_s_curve, 0.12), 0.25, 0.75, 8, priors.S_CURVE),
    _family(Form.BUMP, partial(_bump, 0.04), 0.1, 0.9, 20, priors.BUMP),
    _family(Form.BUMP, partial(_bump, 0.12), 0.2, 0.8, 8, priors.BUMP),
    ShapeFamily(Form.WILD_END, _wild_end, np.array([0.0, 1.0]), np.zeros(2), np.ones(2)),
]
# Only a long curve tells these from a sharp corner.
_NARROW = [
    _family(Form.CORNER, partial(_rounded, width), 0.08, 0.92, 84, priors.ROUNDED_CORNER / 2)
    for width in (0.014, 0.028)
]


def all_shapes(groups: Groups) -> Dictionary:
    """Return every shape, the sharp corners first and the steps second."""
    if not groups.is_merged:
        return _plain_dictionary(groups.x.tobytes())
    corners = _corners(groups.x, partial(_pooled_corner, groups, np.append(0, groups.sample_x.cumsum())))
    # A step may fall anywhere within a group, so this grid can be refined.
    borders = (groups.sample_x[groups.starts[1:]] + groups.sample_x[groups.starts[1:] - 1]) / 2
    steps = _steps(
        (borders[1:] + borders[:-1])[1:-1] / 2, np.diff(borders)[1:-1], partial(_pooled_step, groups)
    )
    return tabulate([corners, steps, *_SMOOTH, *_NARROW], groups.x, is_merged=True)


@lru_cache(maxsize=2)
def _plain_dictionary(layout: bytes) -> Dictionary:
    """Curves come in batches that share their x, as all evenly spaced ones of one length do."""
    x = np.frombuffer(layout)
    between = (x[1:-2] + x[2:-1]) / 2
    return tabulate([_corners(x, _corner), _steps(between, 0 * between, _step), *_SMOOTH], x, is_merged=False)


def _corners(x: Floats, formula: Formula) -> ShapeFamily:
    """Give corners a cell around each inner sample, and more between samples on short curves."""
    parts = max(1, 60 // x.size)
    borders = np.interp((np.arange(parts, (x.size - 2) * parts + 2) - 0.5) / parts, np.arange(x.size), x)
    places, cell = (borders[1:] + borders[:-1]) / 2, borders[1:] - borders[:-1]
    # Half of the prior is even in x, and half is even in the samples: people sample where things happen.
    return ShapeFamily(
        Form.CORNER, formula, places, cell, priors.SHARP_CORNER * (cell / cell.sum() + 1 / cell.size) / 2
    )


def _steps(places: Floats, cell: Floats, formula: Formula) -> ShapeFamily:
    prior = np.full(places.size, priors.STEP / places.size)
    prior[:1] = prior[-1:] = prior[0] * priors.STEP_AT_END
    return ShapeFamily(Form.STEP, formula, places, cell, prior)
