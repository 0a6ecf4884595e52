"""The posterior over what a curve is: a line, one shape, a broken line or a free curve, under each noise.

Each hypothesis is given its verdict, and the verdicts' probabilities are added up. All on the unit square.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from suffice.knees import freeform, priors
from suffice.knees.config import Floats, Indices, Mask, RobustKneeConfig
from suffice.knees.evidence import Candidates, Regression, log_sum
from suffice.knees.knot_search import LineSearch, search_broken_lines, slow_noise_discount
from suffice.knees.noise import Noise, noise_families
from suffice.knees.outline import (
    Outline,
    least_height,
    needed_contrast,
    read_outline,
    slope_contrast,
    turns_back,
)
from suffice.knees.pooling import Groups
from suffice.knees.reasons import Reason
from suffice.knees.scatter import ROUNDING_STEP
from suffice.knees.shapes import Form, all_shapes

NEGLIGIBLE = 12.0  # shapes this far below the best, in log probability, are left out
SLIGHT = 0.005  # and so are verdicts with less than this share of the shapes' probability
# With this many groups, a second change or a misfit would show as dependence among the residuals.
ENOUGH_TO_SHOW_MISFIT = 30


@dataclass(frozen=True)
class Hypothesis:
    """A verdict (None is a knee) with the places that it gives. Their `weights` add up to its probability."""

    reason: Reason | None
    concave: bool
    is_corner: bool
    contrast: float
    needed_contrast: float
    fit: Floats  # at the groups
    vertex: tuple[float, float] | None  # a formula's knee, which may lie between them
    places: Floats
    cells: Floats  # the stretch of x that each place stands for
    weights: Floats
    farthest: Floats  # for each place, the sample that is farthest from the chord

    @cached_property
    def probability(self) -> float:
        return float(self.weights.sum())


@dataclass(frozen=True)
class Posterior:
    groups: Groups
    noise: Noise
    hypotheses: list[Hypothesis]  # one for each verdict and side of the chord, the likeliest first
    line_probability: float
    broken_line: LineSearch | None  # None if it was not needed, or the points are too few
    is_broken_line_best: bool
    has_more: bool  # whether the curve may hold more than one shape does

    def probabilities(self) -> dict[Reason | None, float]:
        """Return the probability of each verdict."""
        chances: dict[Reason | None, float] = {None: 0.0, Reason.WITHIN_NOISE: self.line_probability}
        for hypothesis in self.hypotheses:
            chances[hypothesis.reason] = chances.get(hypothesis.reason, 0) + hypothesis.probability
        total = sum(chances.values())
        return {reason: chance / total for reason, chance in chances.items()}


@dataclass(frozen=True)
class _OneShape:
    """Every single shape under one family of noise models, and the evidence for the line."""

    regression: Regression
    found: Candidates
    shapes: Floats  # [shapes, models]: the log posterior, not normalised
    line: Floats  # [3, models]: the same for the line alone, and with a wild value at either end


@dataclass(frozen=True)
class _Shapes:
    """The pairs of a shape and a noise model that have some probability."""

    shape: Indices
    model: Indices
    weight: Floats

    def among(self, mask: Mask) -> "_Shapes":
        return _Shapes(self.shape[mask], self.model[mask], self.weight[mask])


@dataclass(frozen=True)
class _Others:
    """The probabilities of the free curve, and of all broken lines with two knots or more."""

    free: float
    broken: float
    search: LineSearch | None
    has_more: bool


def posterior(groups: Groups, config: RobustKneeConfig) -> Posterior:
    families = [_one_shape(groups, noise) for noise in noise_families(groups)]
    one = families[0] if len(families) == 1 else max(families, key=lambda one: log_sum(one.shapes))
    noise = one.regression.noise
    shape, model = np.nonzero(one.shapes > one.shapes.max() - NEGLIGIBLE)
    scores = one.shapes[shape, model]
    line = log_sum(np.concatenate([family.line.ravel() for family in families]))
    is_plain = (model == 0) & (one.found.form[shape] <= Form.STEP)
    # Noise of changing size may be a computed curve's rough, steep arm.
    is_explained = one is families[0] and _is_explained(groups, one.line, scores, is_plain)

    free = broken = -math.inf
    search = None
    if not is_explained:
        search = search_broken_lines(groups, [family.regression.noise for family in families])
        broken = -math.inf if search is None else search.log_evidence
        knots = np.empty(0) if search is None else search.line.places
        free, piecewise, running_total = freeform.log_evidence(
            groups, max(noise.least_sd, groups.known_sd), knots
        )
        line = float(np.logaddexp(line, running_total))
        broken = float(np.logaddexp(broken, piecewise))
    of_shapes = log_sum(scores)
    total = log_sum(np.array([of_shapes, line, free, broken]))
    shapes = _Shapes(shape, model, np.exp(np.maximum(scores - total, -300)))
    has_more = max(free, broken + slow_noise_discount(groups)) > of_shapes
    others = _Others(math.exp(free - total), math.exp(broken - total), search, has_more)
    hypotheses, as_line = _with_verdicts(one, shapes, others, is_explained, config)
    is_best = broken > max(free, of_shapes)
    return Posterior(
        groups, noise, _by_verdict(hypotheses), math.exp(line - total) + as_line, search, is_best, has_more
    )


def _with_verdicts(
    one: _OneShape, shapes: _Shapes, others: _Others, is_explained: bool, config: RobustKneeConfig
) -> tuple[list[Hypothesis], float]:
    """Give every hypothesis its verdict. Return them, and the probability that is handed to the line.

    A corner or a bend has its verdict by formula. Everything else is read from the outline of the likeliest
    fit, and so is a formula whose residuals drift, since the drift may be misfit.
    """
    x, noise = one.regression.groups.x, one.regression.noise
    form, drifts, weight = one.found.form[shapes.shape], noise.drifts[shapes.model], shapes.weight
    by_outline = form > Form.BEND if is_explained else drifts | (form > Form.BEND)
    if others.free + others.broken + weight[by_outline].sum() <= SLIGHT * weight.sum():
        return _from_formulas(one, shapes.among(~by_outline), None, config), 0.0

    fit, blur, is_smooth = _likeliest_fit(one, shapes.among(by_outline), others)
    outline = read_outline(x, fit, config, is_smooth)
    doubted, aside = None, np.zeros(form.size, bool)
    if outline.reason in (None, Reason.WEAK_SLOPE_CHANGE):
        # A formula keeps its own place if the outline agrees that it stands out.
        top = outline.heights.max()
        agrees = (
            np.interp(one.found.place[shapes.shape], x, outline.heights) >= priors.AGREEMENT * top - 2 * blur
        )
        agrees &= (one.found.height[shapes.shape, shapes.model] > 0) == outline.concave
        if outline.is_sharp and blur < priors.CLEAR_OUTLINE * top:
            agrees &= form == Form.CORNER
        by_outline &= ~agrees | (form > Form.BEND)
        doubted = x[outline.at]
        # A jump or a bump in a walk is no evidence of a bend.
        aside = drifts & ((form == Form.STEP) | (form == Form.BUMP))
    elif outline.reason is Reason.SEVERAL_BENDS and not others.has_more:
        # The swings are the drift's, for they are not worth their knots.
        by_outline = form > Form.BEND
        if weight[form == Form.STEP].sum() > weight[form > Form.STEP].sum():
            # What is left is a jump that the outline does not show.
            outline = replace(outline, reason=Reason.UNDECIDED)
    probability = others.free + others.broken + weight[by_outline & ~aside].sum() + 1e-300
    hypotheses = _from_formulas(one, shapes.among(~by_outline), doubted, config)
    return [_from_outline(x, fit, blur, outline, probability), *hypotheses], float(weight[aside].sum())


def _likeliest_fit(one: _OneShape, shapes: _Shapes, others: _Others) -> tuple[Floats, float, bool]:
    """Return the fit at the groups, its uncertainty, and whether its corners only trace a smooth bend."""
    of_shapes = shapes.weight.sum()
    if others.search is not None and others.broken > max(others.free, of_shapes):
        return *others.search.smoothed(), others.search.is_smooth
    if others.free >= of_shapes:
        return one.regression.groups.y, one.regression.noise.least_sd, False
    lead = shapes.weight.argmax()
    return *_smoothed(one, shapes.shape[lead], shapes.model[lead]), False


def _one_shape(groups: Groups, noise: Noise) -> _OneShape:
    dictionary = all_shapes(groups)
    regression = Regression(groups, noise)
    found = regression.with_each(dictionary)
    ends = found.form == Form.WILD_END
    shapes = np.where(ends[:, None], -np.inf, found.log_posterior)
    shapes[:, noise.is_pure_walk] += math.log(priors.SHAPE_ON_WALK)
    return _OneShape(regression, found, shapes, _line_evidence(regression, found, ends))


def _line_evidence(regression: Regression, found: Candidates, ends: Mask) -> Floats:
    """Return the evidence for a line under each noise model, with and without one wild value at an end.

    Heavy tails inside a curve look like noise, but at an end they look like a knee. The wild value's size
    has the tail of Student's t with 3 degrees of freedom, in units of its own standard error.
    """
    error = found.error[ends]
    tail = 0.37 / error / (1 + np.square(found.height[ends] / error) / 3) ** 2
    wild = found.log_posterior[ends] + np.log(tail / priors.COEFFICIENT_DENSITY / 2)
    return np.concatenate([regression.log_evidence[None], wild]) + math.log(priors.LINE)


def _is_explained(groups: Groups, line: Floats, scores: Floats, is_plain: Mask) -> bool:
    """Whether a line, a corner, a bend or a step leaves independent noise, so that no more need be tried."""
    if groups.x.size < ENOUGH_TO_SHOW_MISFIT:
        return False
    top = max(scores.max(), line.max())
    lines, shapes = np.exp(np.maximum(line - top, -100)), np.exp(np.maximum(scores - top, -100))
    # Beyond the prior's own share, so that the residuals have spoken.
    return bool(lines[:, 0].sum() + shapes[is_plain].sum() > 0.7 * (lines.sum() + shapes.sum()))


def _smoothed(one: _OneShape, shape: int, model: int) -> tuple[Floats, float]:
    """Return one shape's fit, with any drifting part of its residuals, and that part's uncertainty."""
    regression, found = one.regression, one.found
    values = found.height[shape, model] * found.values(shape)
    fit = values + regression.smoothed(regression.groups.y - values, model)
    return fit, regression.noise.blur(model, found.variance[shape, model])


def _from_formulas(
    one: _OneShape,
    shapes: _Shapes,
    doubted: float | None,
    config: RobustKneeConfig,
) -> list[Hypothesis]:
    found, noise, x = one.found, one.regression.noise, one.regression.groups.x
    shape, model, weight = shapes.shape, shapes.model, shapes.weight
    place, height, rise = found.place[shape], found.height[shape, model], found.rise[shape, model]
    is_corner = one.found.form[shape] == Form.CORNER
    contrast = slope_contrast(place, height, rise)
    needed = needed_contrast(np.where(is_corner, 0, found.fill[shape]), config)
    least = np.maximum(least_height(x, place) * np.abs(rise), ROUNDING_STEP * noise.least_sd)
    is_gentle = (contrast < needed) | (np.abs(height) < least)
    labels = 2 * np.where(is_gentle, 0, 2 - turns_back(place, height, rise)) + (height > 0)
    hypotheses = []
    for label in np.flatnonzero(np.bincount(labels, weight) > SLIGHT * weight.sum()).tolist():
        members = np.flatnonzero(labels == label)
        weights = weight[members]
        shares = weights / weights.sum()
        corner = bool(shares @ is_corner[members] > 0.5)
        lead = members[(weights * (is_corner[members] == corner)).argmax()]
        rows = shape[members]
        farthest = found.farthest[rows]
        if doubted is not None:
            # Where the residuals drift, the formula may be wrong, so the outline's knee widens the interval.
            farthest = np.where(noise.drifts[model[members]], doubted, farthest)
        fit = _smoothed(one, shape[lead], model[lead])[0]
        rest = fit - height[lead] * found.values(shape[lead])
        hypotheses.append(
            Hypothesis(
                reason=(Reason.WEAK_SLOPE_CHANGE, Reason.PEAK, None)[label // 2],
                concave=bool(label % 2),
                is_corner=corner,
                contrast=float(shares @ contrast[members]),
                needed_contrast=float(shares @ needed[members]),
                fit=fit,
                vertex=(place[lead], np.interp(place[lead], x, rest) + height[lead]),
                places=place[members],
                cells=found.cell[rows],
                weights=weights,
                farthest=farthest,
            )
        )
    return hypotheses


def _from_outline(x: Floats, fit: Floats, blur: float, outline: Outline, weight: float) -> Hypothesis:
    at, shares = np.array([min(max(outline.at, 1), x.size - 2)]), np.ones(1)
    if outline.reason in (None, Reason.WEAK_SLOPE_CHANGE) and not outline.is_sharp:
        top = outline.heights[outline.at]
        shares = outline.heights - top + priors.FLAT_TOP * abs(top) + 2 * blur + 1e-12
        at = 1 + np.flatnonzero(shares[1:-1] > 0)
        shares = shares[at] / shares[at].sum()
    return Hypothesis(
        reason=outline.reason,
        concave=outline.concave,
        is_corner=outline.is_corner,
        contrast=outline.contrast,
        needed_contrast=outline.needed_contrast,
        fit=fit,
        vertex=None,
        places=x[at],
        cells=np.minimum(x[at + 1] - x[at], x[at] - x[at - 1]),
        weights=weight * shares,
        farthest=x[at],
    )


def _by_verdict(hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """Join the hypotheses that give one verdict. The likeliest of each lends its fit."""
    verdicts: dict[tuple[Reason | None, bool], Hypothesis] = {}
    for new in sorted(hypotheses, key=lambda one: -one.probability):
        if new.reason in (Reason.PEAK, Reason.SEVERAL_BENDS):
            new = replace(new, weights=new.weights * priors.SWINGING)
        key = new.reason, new.concave and new.reason in (None, Reason.PEAK)
        if (old := verdicts.get(key)) is not None:
            arrays = ("places", "cells", "weights", "farthest")
            joined = {name: np.concatenate([getattr(old, name), getattr(new, name)]) for name in arrays}
            new = replace(old, **joined)  # type: ignore[arg-type]
        verdicts[key] = new
    return sorted(verdicts.values(), key=lambda one: -one.probability)


def place_quantiles(hypothesis: Hypothesis, tails: Floats) -> tuple[float, Floats]:
    """Return the median place, and for each tail probability its central interval, as [tails, 2].

    The data say nothing of the curve between samples, so an interval also holds the likely farthest ones.
    """
    levels = np.concatenate([tails, 1 - tails, [0.5]])
    weights = hypothesis.weights / hypothesis.probability
    # A mixture of even distributions, one in each cell.
    cells = np.maximum(hypothesis.cells, 1e-9)
    edges = np.concatenate([hypothesis.places - cells / 2, hypothesis.places + cells / 2])
    order = edges.argsort()
    edges = edges[order]
    density = np.concatenate([weights / cells, -weights / cells])[order].cumsum()
    mass = np.concatenate([[0], (np.maximum(density[:-1], 0) * (edges[1:] - edges[:-1])).cumsum()])
    places = np.interp(levels * mass[-1], mass, edges)
    order = hypothesis.farthest.argsort()
    samples = hypothesis.farthest[order[weights[order].cumsum()[:-1].searchsorted(levels)]]
    low = np.maximum(np.minimum(places, samples)[: tails.size], 0)
    high = np.minimum(np.maximum(places, samples)[tails.size : -1], 1)
    return float(places[-1]), np.array([low, high]).T
