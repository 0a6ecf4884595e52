"""Choose how many shapes a curve needs, and which, by the same evidence that weighs a single knee."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from suffice.knees import freeform
from suffice.knees.config import Floats, Mask
from suffice.knees.evidence import Candidates, Regression, log_sum
from suffice.knees.noise import Noise
from suffice.knees.pieces import SHORTEST_PIECE, best_cuts
from suffice.knees.pooling import Groups, pool
from suffice.knees.posterior import LINE_PRIOR, NEGLIGIBLE, spread, weigh_shapes
from suffice.knees.shapes import RIVALS, Drawing, Form, Strand, dictionary, draw

MOST_FEATURES = 12
POINTS_PER_FEATURE = 4
PATIENCE = 2  # a pair of corners may explain much more than either, so the search looks this far ahead
HIGHEST_DEGREE = 24
CROWDED = 1e4  # a cost in log probability that rules a shape out, yet leaves something to choose


@dataclass(frozen=True)
class Feature:
    """One shape in a fit, judged with the others held."""

    form: Form
    strand: int
    values: Floats
    place: float
    interval: tuple[float, float]
    log_cost: float  # of having chosen it among all shapes


@dataclass(frozen=True)
class Segmentation:
    features: list[Feature]  # in order of place; empty unless they beat both a line and a smooth curve
    fit_x: Floats
    fit_y: Floats
    is_full: bool  # whether the search stopped at its limit


class _Search:
    def __init__(self, groups: Groups, noise: Noise, forms: tuple[Form, ...]) -> None:
        self.groups, self.noise = groups, noise
        self.strands = [_centred(strand) for strand in dictionary(groups).strands if strand.form in forms]
        self.drawing = self.draw(self.strands)

    def draw(self, strands: list[Strand]) -> Drawing:
        return draw(strands, self.groups.x, self.groups.is_merged)

    def regression(self, columns: list[Floats]) -> Regression:
        return Regression(self.groups, self.noise, np.array(columns) if columns else None)

    def evidence(self, features: list[Feature]) -> float:
        fit = self.regression([feature.values for feature in features])
        # The same features could have been chosen in any order.
        orders = math.lgamma(len(features) + 1)
        return log_sum(fit.log_evidence) + sum(feature.log_cost for feature in features) + orders

    def best_addition(self, others: list[Feature], held: Sequence[Floats] = ()) -> Feature:
        fit = self.regression([*(other.values for other in others), *held])
        found = fit.weigh(self.drawing)
        scores = _per_shape(found) - CROWDED * self.crowded(found, others)
        # The strand first, or the many close shapes of a refined grid would each lose to one coarse one.
        strand = int(np.bincount(found.strand, np.exp(scores - scores.max())).argmax())
        best = int(np.where(found.strand == strand, scores - np.log(found.prior), -np.inf).argmax())
        total, place = log_sum(scores), float(found.place[best])
        cost = min(total - scores[best] + math.log(found.prior[best]), 0)
        return Feature(self.strands[strand].form, strand, found.values(best), place, (place, place), cost)

    def crowded(self, found: Candidates, others: list[Feature]) -> Mask:
        """Mark shapes too near another of their form: such a pair could fit one outlier."""
        forms = np.array([strand.form for strand in found.drawings[0].strands])[found.strand]
        x, marks = self.groups.x, np.zeros(forms.size, bool)
        ranks = np.interp(found.place, x, np.arange(x.size))
        for other in others:
            distance = np.abs(ranks - np.interp(other.place, x, np.arange(x.size)))
            marks |= (forms == other.form) & (distance < SHORTEST_PIECE - 0.5)
        return marks

    def placed(self, feature: Feature, others: list[Feature]) -> Feature:
        """Place a corner while the other corners may move too: to first order, a step moves a corner."""
        if feature.form is not Form.CORNER:
            return feature
        x = self.groups.x
        columns = [other.values for other in others]
        columns += [
            np.asarray(np.gradient(other.values, x))
            for other in others
            if other.form is Form.CORNER and other.strand
        ]
        columns += [(x > other.place).astype(float) for other in others if not other.strand]
        found = self.regression(columns).weigh(self.draw([self.strands[feature.strand]]))
        before = max((other.place for other in others if other.place < feature.place), default=0)
        after = min((other.place for other in others if other.place > feature.place), default=1)
        allowed = (before < found.place) & (found.place < after) & ~self.crowded(found, others)
        scores = np.where(allowed, _per_shape(found), -np.inf)
        if scores.max() == -np.inf:
            return feature
        shapes = np.flatnonzero(scores > scores.max() - NEGLIGIBLE)
        weights = np.exp(scores[shapes] - scores.max())
        place, interval = spread(found.place[shapes], found.cell[shapes], weights, found.farthest[shapes])
        values = (
            self.strands[feature.strand].formula(x, np.array([place]))[0][0]
            if not feature.strand
            else feature.values
        )
        return replace(feature, values=values, place=place, interval=interval)

    def settled(self, features: list[Feature]) -> list[Feature]:
        """Choose each feature again with the others held, and then place the corners."""
        score = self.evidence(features)
        for at in range(len(features)):
            trial = [*features[:at], self.best_addition(_without(features, at)), *features[at + 1 :]]
            # A small loss is a cost brought up to date. A large one is a narrow peak that the grid missed.
            if (trial_score := self.evidence(trial)) > score - NEGLIGIBLE:
                features, score = trial, trial_score
        features = list(features)
        for at in range(len(features)):
            features[at] = self.placed(features[at], _without(features, at))
        return features

    def from_pieces(self, most: int) -> list[Feature]:
        """Start from the best straight pieces: one at a time, a zigzag's corners look like noise."""
        x = self.groups.x
        weights = np.square(self.noise.modes.basis).sum(1)
        options = best_cuts(x, self.groups.y, weights, most)[1:]
        if not options:
            return []

        def joints(cuts: Floats, may_jump: bool) -> list[Floats]:
            corners = list(self.strands[0].formula(x, cuts)[0])
            return corners + may_jump * list(self.strands[1].formula(x, cuts)[0])

        def score(cuts: Floats) -> float:
            fits = [self.regression(joints(cuts, may_jump)).log_evidence for may_jump in (False, True)]
            # Independent and correlated noise only: a walk would take the place of the pieces.
            return log_sum(np.array(fits)[:, ~self.noise.wanders]) - cuts.size * math.log(x.size)

        cuts = max(options, key=score)
        features: list[Feature] = []
        for at in range(cuts.size):
            features.append(self.best_addition(features, joints(cuts[at + 1 :], may_jump=True)))
        return self.settled(features)

    def grown(self, features: list[Feature], most: int) -> list[Feature]:
        best, best_score, idle = features, self.evidence(features), 0
        while len(features) < most and idle < PATIENCE:
            features = self.settled([*features, self.best_addition(features)])
            score, idle = self.evidence(features), idle + 1
            if score > best_score:
                best, best_score, idle = features, score, 0
        return best

    def pruned(self, features: list[Feature], needed: float) -> list[Feature]:
        features = self.settled(features)
        while features:
            options = [_without(features, at) for at in range(len(features))]
            # Settled first, since two shapes may share the work of one.
            fewer = self.settled(max(options, key=self.evidence))
            if self.evidence(features) - self.evidence(fewer) >= needed:
                break
            features = fewer
        return features

    def smooth_evidence(self, free: float) -> float:
        """Return the evidence for a curve without corners: a polynomial, an S, a bump or a free curve."""
        x = self.groups.x
        degree = min(HIGHEST_DEGREE, x.size // 2)
        powers = list(np.polynomial.chebyshev.chebvander(2 * x - 1, degree).T[2:] / 2)
        polynomials = [
            log_sum(self.regression(powers[:size]).log_evidence) - size for size in range(1, degree)
        ]
        shapes = log_sum(self.regression([]).weigh(self.draw(RIVALS)).log_posterior)
        return log_sum(np.array([*polynomials, shapes, free]))


def segment(x: Floats, y: Floats, min_probability: float) -> Segmentation:
    # The search goes from left to right, so a curve and its mirror image are turned the same way first.
    if (x - 0.5) @ (1 + np.abs(y - y.mean())) >= 0:
        return _segment(x, y, min_probability)
    found = _segment((1 - x[::-1]).round(13), y[::-1], min_probability)
    features = [
        replace(
            one,
            values=one.values[::-1],
            place=1 - one.place,
            interval=(1 - one.interval[1], 1 - one.interval[0]),
        )
        for one in reversed(found.features)
    ]
    return Segmentation(features, 1 - found.fit_x[::-1], found.fit_y[::-1], found.is_full)


def _segment(x: Floats, y: Floats, min_probability: float) -> Segmentation:
    groups = pool(x, y)
    noise = weigh_shapes(groups, y).regression.noise
    most = min(MOST_FEATURES, groups.x.size // POINTS_PER_FEATURE)
    needed = math.log(min_probability / (1 - min_probability))
    straight = _Search(groups, noise, (Form.CORNER, Form.STEP))
    pieces = straight.pruned(straight.grown(straight.from_pieces(most), most), needed)
    search = _Search(groups, noise, (Form.CORNER, Form.STEP, Form.BEND))
    shapes = search.pruned(search.grown([], most), needed)
    # A smooth bend can stand in for a corner, so it must be clearly better.
    handicap = needed * any(feature.form is Form.BEND for feature in shapes)
    best = shapes if search.evidence(shapes) - handicap > search.evidence(pieces) else pieces
    is_full = len(best) == MOST_FEATURES

    free, erratic = freeform.log_evidence(search.groups, search.noise.least_sd)
    line = np.logaddexp(search.evidence([]) + math.log(LINE_PRIOR), erratic)
    # The search has had many tries, which the cost of each feature alone does not count.
    score = search.evidence(best)
    if score < line + 2 * needed or score < search.smooth_evidence(free):
        best = []
    fit = search.regression([feature.values for feature in best])
    fit_y = search.groups.y - fit.residual(search.groups.y, int(fit.log_evidence.argmax()))
    return Segmentation(sorted(best, key=lambda feature: feature.place), search.groups.x, fit_y, is_full)


def _centred(strand: Strand) -> Strand:
    """Place a rounded corner where its arms meet: among several, the whole curve's chord means nothing."""
    if strand.form is not Form.CORNER:
        return strand
    return replace(strand, formula=lambda x, at: (strand.formula(x, at)[0], at))


def _without(features: list[Feature], at: int) -> list[Feature]:
    return features[:at] + features[at + 1 :]


def _per_shape(found: Candidates) -> Floats:
    """Sum over the noise models."""
    return np.asarray(np.logaddexp.reduce(found.log_posterior, axis=1))
