"""The dictionary of shapes. A candidate curve is a straight line plus a multiple of one shape.

Shapes come in strands: one formula, with one parameter on a grid that can be refined. A bend is scaled to be
0 at both ends and 1 at its knee, so its coefficient is the knee's height above the chord.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache, partial

import numpy as np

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

# A corner rounded over at most this share of the range, each way, stays put when the range changes.
WIDEST_CORNER = 0.12
# No real bend follows a formula, so places within this share of its greatest height are as good a knee.
FLAT_TOP = 0.005


@dataclass(frozen=True)
class Strand:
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

    def refined(self, at: int, parts: int = 9) -> tuple["Strand", slice]:
        """Return a finer grid for the cells around one point, and the slice that it replaces."""
        cells = slice(max(at - 1, 0), at + 2)
        offsets = (np.arange(parts) - parts // 2) / parts
        grid = (self.grid[cells, None] + self.cell[cells, None] * offsets).ravel()
        cell, prior = self.cell[cells].repeat(parts) / parts, self.prior[cells].repeat(parts) / parts
        return replace(self, grid=grid, cell=cell, prior=prior), cells


@dataclass(frozen=True, eq=False)
class Drawing:
    """The shapes of some strands, at each group. All arrays but `values` are [shapes]."""

    strands: list[Strand]
    strand: Indices  # into `strands`
    prior: Floats
    place: Floats
    cell: Floats  # the stretch of places that the shape stands for
    farthest: Floats  # the sample that is farthest from the chord
    values: Floats  # [shapes, groups]


def draw(strands: list[Strand], x: Floats, is_merged: bool) -> Drawing:
    parts, places = zip(*(strand.formula(x, strand.grid) for strand in strands), strict=True)
    values, place = np.concatenate(parts), np.concatenate(places)
    after, shapes = 1 + x[1:-1].searchsorted(place), np.arange(place.size)
    numbers = np.arange(len(strands)).repeat([strand.grid.size for strand in strands])
    cell = np.concatenate([strand.stretch(own) for strand, own in zip(strands, places, strict=True)])
    if (smooth := np.array([strand.is_smooth for strand in strands])[numbers]).any():
        near_top = values > 1 - FLAT_TOP
        cell = np.maximum(cell, smooth * ((near_top[:, 1:] & near_top[:, :-1]) @ (x[1:] - x[:-1])))
    return Drawing(
        strands,
        numbers,
        np.concatenate([strand.prior for strand in strands]),
        place,
        cell,
        place if is_merged else x[after - (values[shapes, after - 1] > values[shapes, after])],
        values,
    )


def _corner(x: Floats, at: Floats) -> tuple[Floats, Floats]:
    return np.minimum(x * (1 / at)[:, None], (1 - x) * (1 / (1 - at))[:, None]), at


def _pooled_corner(groups: Groups, totals: Floats, x: Floats, at: Floats) -> tuple[Floats, Floats]:
    """Average a corner exactly over the group that it falls in, so that it is placed within the group."""
    values, _ = _corner(x, at)
    split = groups.samples.searchsorted(at)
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
    before = groups.samples.searchsorted(at, "right")[:, None] - groups.starts
    return np.clip(1 - before / groups.count, 0, 1), at


def _wild_end(x: Floats, at: Floats) -> tuple[Floats, Floats]:
    return (np.arange(x.size) == (x.size - 1) * at[:, None]).astype(float), at


def _s_curve(width: float, x: Floats, at: Floats) -> tuple[Floats, Floats]:
    return np.tanh((x - at[:, None]) / width) / 2, at


def _bump(width: float, x: Floats, at: Floats) -> tuple[Floats, Floats]:
    return np.exp(-np.minimum(np.square((x - at[:, None]) / width), 50)), at


def _strand(form: Form, formula: Formula, low: float, high: float, size: int, prior: float) -> Strand:
    cell = (high - low) / size
    return Strand(
        form,
        formula,
        low + cell * (np.arange(size) + 0.5),
        np.full(size, cell),
        np.full(size, prior / size),
        True,
    )


_SMOOTH = [
    _strand(Form.CORNER, partial(_rounded, 0.05), 0.05, 0.95, 30, 0.03),
    _strand(Form.CORNER, partial(_rounded, WIDEST_CORNER), WIDEST_CORNER, 1 - WIDEST_CORNER, 20, 0.03),
    _strand(Form.BEND, partial(_rounded, 0.25), 0, 1, 20, 0.03),
    _strand(Form.BEND, partial(_rounded, 0.5), 0, 1, 11, 0.04),
    _strand(Form.BEND, partial(_saturating, "exponential"), -5, 5, 40, 0.08),
    _strand(Form.BEND, partial(_saturating, "hyperbola"), -7, 7, 40, 0.06),
    _strand(Form.BEND, partial(_saturating, "logarithm"), -8, 8, 16, 0.03),
    _strand(Form.S_CURVE, partial(_s_curve, 0.04), 0.15, 0.85, 14, 0.005),
    _strand(Form.S_CURVE, partial(_s_curve, 0.12), 0.25, 0.75, 8, 0.005),
    _strand(Form.BUMP, partial(_bump, 0.04), 0.1, 0.9, 20, 0.005),
    _strand(Form.BUMP, partial(_bump, 0.12), 0.2, 0.8, 8, 0.005),
    Strand(Form.WILD_END, _wild_end, np.array([0.0, 1.0]), np.zeros(2), np.ones(2)),
]
# What several corners must beat. The widths are close, or pieces would win by mending a wrong width.
RIVALS = [
    _strand(form, partial(formula, width), 0.05, 0.95, int(2 / width) + 8, 0.002)
    for form, formula in ((Form.S_CURVE, _s_curve), (Form.BUMP, _bump))
    for width in np.geomspace(0.03, 0.4, 16).tolist()
]
CORNER_PRIOR, STEP_PRIOR = 0.2, 0.03


def dictionary(groups: Groups) -> Drawing:
    """Return every shape, the sharp corners first and the steps second."""
    if not groups.is_merged:
        return _plain_dictionary(groups.x.tobytes())
    corners = _corners(groups.x, partial(_pooled_corner, groups, np.append(0, groups.samples.cumsum())))
    # A step may fall anywhere within a group, so this grid can be refined.
    borders = (groups.samples[groups.starts[1:]] + groups.samples[groups.starts[1:] - 1]) / 2
    steps = _steps(
        (borders[1:] + borders[:-1])[1:-1] / 2, np.diff(borders)[1:-1], partial(_pooled_step, groups)
    )
    return draw([corners, steps, *_SMOOTH], groups.x, is_merged=True)


@lru_cache(maxsize=8)
def _plain_dictionary(layout: bytes) -> Drawing:
    """Curves come in batches that share their x, as all evenly spaced ones of one length do."""
    x = np.frombuffer(layout)
    between = (x[1:-2] + x[2:-1]) / 2
    return draw([_corners(x, _corner), _steps(between, 0 * between, _step), *_SMOOTH], x, is_merged=False)


def _corners(x: Floats, formula: Formula) -> Strand:
    """Give corners a cell around each inner sample, and more between samples on short curves."""
    parts = max(1, 60 // x.size)
    borders = np.interp((np.arange(parts, (x.size - 2) * parts + 2) - 0.5) / parts, np.arange(x.size), x)
    places, cell = (borders[1:] + borders[:-1]) / 2, borders[1:] - borders[:-1]
    # Half of the prior is even in x, and half is even in the samples: people sample where things happen.
    return Strand(Form.CORNER, formula, places, cell, CORNER_PRIOR * (cell / cell.sum() + 1 / cell.size) / 2)


def _steps(places: Floats, cell: Floats, formula: Formula) -> Strand:
    return Strand(Form.STEP, formula, places, cell, np.full(places.size, STEP_PRIOR / places.size))
