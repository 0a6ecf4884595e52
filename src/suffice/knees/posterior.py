"""Weigh every account of a curve, and add up the probability of each verdict. All on the unit square."""

import math
from dataclasses import dataclass, replace

import numpy as np

from suffice.knees import freeform
from suffice.knees.config import Floats, Indices, Mask, RobustKneeConfig
from suffice.knees.evidence import COEFFICIENT_DENSITY, Candidates, Regression, log_sum
from suffice.knees.noise import noise_families
from suffice.knees.pooling import Groups, pool
from suffice.knees.reasons import Reason
from suffice.knees.shapes import FLAT_TOP, Form, dictionary

LINE_PRIOR = 0.15
NEGLIGIBLE = 12.0  # candidates this far below the best, in log probability, are left out
SLIGHT = 0.005  # and so are verdicts with less than this share of the weight


@dataclass(frozen=True)
class Finding:
    """A verdict. Without a knee, `place` is that of the feature named, or of the best candidate."""

    reason: Reason | None
    probability: float  # of the likeliest shape, against a line
    place: float
    interval: tuple[float, float]
    is_corner: bool
    concave: bool
    contrast: float
    fit_x: Floats
    fit_y: Floats


@dataclass(frozen=True)
class _Account:
    """One verdict's share of the probability, with the places that it gives and their weights."""

    reason: Reason | None
    concave: bool
    is_corner: bool
    contrast: float
    fit: Floats
    places: Floats
    cells: Floats
    weights: Floats
    samples: Floats  # for each place, the sample that is farthest from the chord


@dataclass(frozen=True)
class Weighing:
    """Every shape, weighed under the likelier family of noise models, and the line under either."""

    regression: Regression
    found: Candidates
    forms: Indices
    line: float


def weigh_shapes(groups: Groups, y: Floats) -> Weighing:
    drawing = dictionary(groups)
    weighings = []
    for noise in noise_families(groups, y):
        regression = Regression(groups, noise)
        found = regression.weigh(drawing)
        forms = np.array([strand.form for strand in drawing.strands])[found.strand]
        line = log_sum(_line_evidence(regression, found, forms == Form.WILD_END))
        weighings.append(Weighing(regression, found, forms, line))
    if len(weighings) == 1:
        return weighings[0]
    best = max(weighings, key=lambda one: log_sum(one.found.log_posterior[one.forms != Form.WILD_END]))
    return replace(best, line=log_sum(np.array([one.line for one in weighings])))


def find_knee(x: Floats, y: Floats, config: RobustKneeConfig, cliff_is_knee: bool) -> Finding:
    groups = pool(x, y)
    weighing = weigh_shapes(groups, y)
    regression, found, forms, noise = (
        weighing.regression,
        weighing.found,
        weighing.forms,
        weighing.regression.noise,
    )
    smooth, erratic = freeform.log_evidence(groups, noise.least_sd)
    ends = forms == Form.WILD_END
    line = float(np.logaddexp(weighing.line, erratic))

    table = np.where(ends[:, None], -np.inf, found.log_posterior)
    shape, model = np.nonzero(table > table.max() - NEGLIGIBLE)
    scores = found.log_posterior[shape, model]
    total = log_sum(np.append(scores, [line, smooth]))
    weight = np.exp(np.maximum(scores - total, -300))
    form = forms[shape]

    # Steps, bumps, and any formula whose residuals wander, are read from the outline of the fitted curve.
    free = noise.wanders[model] | (form > Form.BEND)
    free_weight = math.exp(smooth - total)
    trace, blur = groups.y, noise.least_sd
    if free.any() and log_sum(scores[free]) > smooth:
        lead = np.flatnonzero(free)[scores[free].argmax()]
        trace, blur = fitted(regression, found, shape[lead], model[lead])
    accounts, doubted = [], None
    if free_weight + weight[free].sum() > SLIGHT * weight.sum():
        outline = freeform.read_outline(groups.x, trace, config, cliff_is_knee)
        if outline.reason in (None, Reason.WEAK_SLOPE_CHANGE):
            # A corner keeps its own place if the outline agrees that it stands out.
            height = np.interp(found.place[shape], groups.x, outline.heights)
            slack = 0.05 * outline.heights.max() + 2 * blur
            agrees = (height >= outline.heights.max() - slack) & (
                (found.height[shape, model] > 0) == outline.concave
            )
            free &= ~((form == Form.CORNER) & agrees)
            doubted = groups.x[outline.at]
            # A jump or a bump in a walk is no evidence of a bend.
            aside = noise.wanders[model] & ((form == Form.STEP) | (form == Form.BUMP))
            line = float(np.logaddexp(line, total + math.log(weight[aside].sum() + 1e-300)))
            weight[aside] = 1e-300
        accounts.append(_outline_account(groups, y, trace, blur, outline, free_weight + weight[free].sum()))
    accounts += _formula_accounts(
        regression,
        found,
        shape[~free],
        model[~free],
        form[~free] == Form.CORNER,
        weight[~free],
        doubted,
        config,
    )
    return _verdict(groups, accounts, math.exp(line - total), config)


def _line_evidence(regression: Regression, found: Candidates, ends: Mask) -> Floats:
    """Return the evidence for a line under each noise model, with and without one wild value at an end.

    Heavy tails inside a curve look like noise, but at an end they look like a knee. The wild value's size
    has the tail of Student's t with 3 degrees of freedom, in units of its own standard error.
    """
    error = found.error[ends]
    tail = 0.37 / error / (1 + np.square(found.height[ends] / error) / 3) ** 2
    wild = found.log_posterior[ends] + np.log(tail / COEFFICIENT_DENSITY / 2)
    return np.append(regression.log_evidence, wild) + math.log(LINE_PRIOR)


def fitted(regression: Regression, found: Candidates, shape: int, model: int) -> tuple[Floats, float]:
    """Return one candidate's curve, with any wandering part of its residuals, and that curve's roughness."""
    noise, y = regression.noise, regression.groups.y
    rest = y - found.height[shape, model] * found.values(shape)
    residual = regression.residual(rest, model)
    share = noise.slow_share(model)
    # What a Wiener filter leaves uncertain, averaged over the modes and the groups.
    blur = math.sqrt(found.variance[shape, model] * share.mean() * noise.modes.reach)
    return y - residual + (share * (residual @ noise.modes.basis)) @ noise.modes.inverse, blur


def _formula_accounts(
    regression: Regression,
    found: Candidates,
    shape: Indices,
    model: Indices,
    is_corner: Mask,
    weight: Floats,
    doubted: float | None,
    config: RobustKneeConfig,
) -> list[_Account]:
    x = regression.groups.x
    place, height, rise = found.place[shape], found.height[shape, model], found.rise[shape, model]
    contrast = freeform.slope_contrast(place, height, rise)
    least = np.where(is_corner, config.min_slope_contrast, config.min_bend_contrast)
    gentle = (contrast < least) | (np.abs(height) < freeform.least_height(x, place) * np.abs(rise))
    gentle |= np.abs(height) < freeform.ROUNDING_STEP * regression.noise.least_sd
    verdict = np.where(gentle, 0, np.where(freeform.turns_back(place, height, rise), 1, 2))
    labels = 2 * verdict + (height > 0)
    accounts = []
    for label in np.flatnonzero(np.bincount(labels, weight) > SLIGHT * weight.sum()).tolist():
        members = np.flatnonzero(labels == label)
        weights = weight[members]
        corner = bool(2 * weights @ is_corner[members] > weights.sum())
        lead = members[(weights * (is_corner[members] == corner)).argmax()]
        rows = shape[members]
        farthest = found.farthest[rows]
        if doubted is not None:
            # Where the residuals wander, the formula may be wrong, so the outline's knee widens the interval.
            farthest = np.where(regression.noise.wanders[model[members]], doubted, farthest)
        accounts.append(
            _Account(
                (Reason.WEAK_SLOPE_CHANGE, Reason.PEAK, None)[label // 2],
                bool(label % 2),
                corner,
                float(weights @ contrast[members] / weights.sum()),
                fitted(regression, found, shape[lead], model[lead])[0],
                place[members],
                found.cell[rows],
                weights,
                farthest,
            )
        )
    return accounts


def _outline_account(
    groups: Groups, y: Floats, trace: Floats, blur: float, outline: freeform.Outline, weight: float
) -> _Account:
    x, at = groups.x, np.array([outline.at])
    shares = np.ones(1)
    if outline.reason is None and not outline.is_sharp:
        top = outline.heights[outline.at]
        shares = outline.heights - top + FLAT_TOP * top + 2 * blur
        at = 1 + np.flatnonzero(shares[1:-1] > 0)
        shares = shares[at] / shares[at].sum()
    places = x[at]
    cells = np.minimum(x[at + 1] - x[at], x[at] - x[at - 1])
    if outline.reason is Reason.LEVEL_SHIFT or (groups.is_merged and outline.is_sharp):
        places = np.array([_within_groups(groups, y, trace, outline)])
    return _Account(
        outline.reason,
        outline.concave,
        outline.is_corner,
        outline.contrast,
        trace,
        places,
        cells,
        weight * shares,
        places,
    )


def _within_groups(groups: Groups, y: Floats, trace: Floats, outline: freeform.Outline) -> float:
    """Place a corner, or the first sample after a jump, among the samples of the groups around it."""
    first, last = (
        outline.at - 1,
        min(outline.at + 1 + (outline.reason is Reason.LEVEL_SHIFT), groups.x.size - 1),
    )
    if not groups.is_merged:
        return float(groups.x[outline.at + 1])
    rows = slice(*groups.samples.searchsorted(groups.x[[first, last]]))
    x, y = groups.samples[rows], y[rows]
    rise = trace[last] - trace[first]
    if outline.reason is Reason.LEVEL_SHIFT:
        return float(
            x[min(int((np.sign(rise) * (y - trace[first] - rise / 2)).cumsum().argmin()) + 1, x.size - 1)]
        )
    heights = y - x * rise / (groups.x[last] - groups.x[first])
    return float(x[heights.argmax() if outline.concave else heights.argmin()])


def spread(
    places: Floats, cells: Floats, weights: Floats, samples: Floats
) -> tuple[float, tuple[float, float]]:
    """Return the median place and its 90% interval.

    The data say nothing of the curve between samples, so the interval also holds the likely farthest ones.
    """
    low, place, high = _quantiles(places, cells, weights, (0.05, 0.5, 0.95))
    first, last = _quantiles(samples, 0 * cells, weights, (0.05, 0.95))
    return float(place), (float(max(min(low, first), 0)), float(min(max(high, last), 1)))


def _quantiles(places: Floats, cells: Floats, weights: Floats, levels: tuple[float, ...]) -> Floats:
    """Return quantiles of a mixture of even distributions, each `cells` wide around its place."""
    cells = np.maximum(cells, 1e-9)
    edges = np.concatenate([places - cells / 2, places + cells / 2])
    order = edges.argsort()
    edges, density = edges[order], np.concatenate([weights / cells, -weights / cells])[order].cumsum()
    mass = np.append(0, (np.maximum(density[:-1], 0) * np.diff(edges)).cumsum())
    return np.asarray(np.interp(np.array(levels) * mass[-1], mass, edges))


def _verdict(groups: Groups, accounts: list[_Account], line: float, config: RobustKneeConfig) -> Finding:
    def share(members: list[_Account]) -> float:
        return float(sum(account.weights.sum() for account in members))

    verdicts: dict[tuple[Reason | None, bool], list[_Account]] = {}
    for account in accounts:
        sided = account.reason in (None, Reason.PEAK)
        verdicts.setdefault((account.reason, sided and account.concave), []).append(account)
    (reason, _), members = max(verdicts.items(), key=lambda item: share(item[1]))
    probability = share(members) / (share(members) + line)
    if probability < (0.5 if reason is Reason.WEAK_SLOPE_CHANGE else config.min_probability):
        reason = Reason.WITHIN_NOISE

    lead = max(members, key=lambda account: account.weights.sum())
    places, cells, weights, samples = (
        np.concatenate([getattr(account, name) for account in members])
        for name in ("places", "cells", "weights", "samples")
    )
    place, interval = spread(places, cells, weights, samples)
    return Finding(
        reason, probability, place, interval, lead.is_corner, lead.concave, lead.contrast, groups.x, lead.fit
    )
