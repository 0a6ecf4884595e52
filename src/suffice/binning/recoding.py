"""Categories, dates and flags for the searches of edges and cuts, which cut only numbers.

Each search sees such a feature as ranks, and its thresholds are then put back in the feature's own terms.
A category is ordered afresh on the rows of each search, so held-out rows have no say in its order.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from suffice.binning.problem import Problem
from suffice.core.arrays import Floats, Labels
from suffice.core.blocks import Block, MemorySource
from suffice.core.workers import Workers
from suffice.rules.cuts import CutRule
from suffice.rules.edges import EdgeRule
from suffice.rules.inputs import NUMBER, InputType, date_between, whole_seconds

FEW_LEVELS = 12  # which offer noise no more orders than a number offers it cuts


@dataclass(frozen=True)
class Recoded:
    """A rule for the user's columns. It also labels the dataset's rows, whose labels have other codes."""

    rule: EdgeRule | CutRule
    groups: dict[int, Floats]  # for each category's column, the rule's group of each code

    @property
    def n_bins(self) -> int:
        return self.rule.n_bins

    def label_block(self, block: Block) -> Labels:
        features = block.features.copy()
        for column, groups in self.groups.items():
            features[:, column] = _looked_up(groups, features[:, column])
        return self.rule.label(features, Workers(1))


class Ranked(NamedTuple):
    ranks: Floats  # of each row
    order: Floats  # for a category each code's rank, and otherwise each rank's value


def search_recoded(
    search: Callable[[MemorySource], Any],
    problem: Problem,
    rows: MemorySource,
    types: Sequence[InputType],
    round_to: Any,
) -> Recoded:
    # Ranks lie a step apart, so that rounding, which is meant for numbers, merges none of them.
    step = float(round_to) if isinstance(round_to, int | float) and 0 < round_to < math.inf else 1.0
    features, ranked = rows.features.copy(), {}
    for column, held in enumerate(types):
        if held != NUMBER:
            ranked[column] = _ranked(problem, rows, column, held, has_rivals=len(types) > 1)
            features[:, column] = step * ranked[column].ranks
    rule = search(replace(rows, features=features))

    is_edges = isinstance(rule, EdgeRule)
    cuts = (
        [(0, edge) for edge in rule.edges]
        if is_edges
        else [(cut.feature, cut.threshold) for cut in rule.cuts]
    )
    thresholds, types, groups = [threshold for _, threshold in cuts], list(types), {}
    for column, (_, order) in ranked.items():
        own = [
            k for k, (feature, threshold) in enumerate(cuts) if feature == column and threshold is not None
        ]
        firsts = np.array(
            [math.ceil(thresholds[k] / step - 1e-9) for k in own], np.int64
        )  # ranks above the cut
        if types[column].kind == "category":
            groups[column] = np.unique(firsts).searchsorted(order, side="right").astype(np.float64)
            types[column] = _regrouped(types[column], groups[column])
            places = np.unique(firsts).searchsorted(firsts) + 0.5
        elif types[column].kind == "date":
            places = np.array([date_between(order[first - 1], order[first]) for first in firsts])
        else:
            places = np.full(len(own), 0.5)
        for k, place in zip(own, places.tolist(), strict=True):
            thresholds[k] = place
    if is_edges:
        return Recoded(replace(rule, edges=thresholds, types=types), groups)
    moved = [cut._replace(threshold=threshold) for cut, threshold in zip(rule.cuts, thresholds, strict=True)]
    return Recoded(replace(rule, cuts=moved, types=types), groups)


def _ranked(problem: Problem, rows: MemorySource, column: int, held: InputType, has_rivals: bool) -> Ranked:
    values = rows.features[:, column]
    if held.kind == "category":
        order = np.unique(_shrunken_means(problem, rows, column, held, has_rivals), return_inverse=True)[1]
        return Ranked(_looked_up(order.astype(np.float64), values), order.astype(np.float64))
    distinct, ranks = np.unique(whole_seconds(values) if held.kind == "date" else values, return_inverse=True)
    return Ranked(np.where(np.isnan(values), np.nan, ranks), distinct)


def _shrunken_means(
    problem: Problem, rows: MemorySource, column: int, held: InputType, has_rivals: bool
) -> Floats:
    """Return each level's mean score, along the direction of interest in which the levels differ most."""
    is_present = ~np.isnan(rows.features[:, column])
    codes, weights = rows.features[is_present, column].astype(np.int64), rows.whole.all_weights()[is_present]
    sizes = np.bincount(codes, np.abs(weights), len(held.groups))
    if not sizes.any():
        return np.zeros(len(sizes))
    coords = problem.space.coords
    scores = coords.whitening[coords.n_nuisance :] @ rows.scores[is_present].T
    scores -= (scores @ np.abs(weights) / sizes.sum())[:, None]
    sums = np.array([np.bincount(codes, weights * score, len(sizes)) for score in scores])
    filled = sizes > 0
    direction = np.linalg.eigh(sums[:, filled] / sizes[filled] @ sums[:, filled].T)[1][:, -1]
    direction *= math.copysign(1.0, direction[-1])
    totals = direction @ sums
    noise = (
        np.square(weights * (direction @ scores)).sum() / sizes.sum()
    )  # what each level adds to χ² by chance
    excess = (totals[filled] ** 2 / sizes[filled]).sum() - noise * (filled.sum() - 1)
    prior = sizes.sum() * noise / max(excess, noise * math.sqrt(filled.sum())) if noise else 1.0
    means: Floats = totals / (sizes + prior)
    # Sorted noise would outbid honest features. So of many levels, those whose means are mostly noise stay
    # together, unless they are beyond what the farthest of that many would reach by chance.
    if has_rivals and filled.sum() > FEW_LEVELS:
        stands_out = totals**2 > noise * sizes * 2 * math.log(100 * filled.sum())
        means[(sizes < prior) & ~stands_out] = 0.0
    return means


def _regrouped(held: InputType, groups: Floats) -> InputType:
    numbers = groups.astype(np.int64).tolist()
    merged: list[list[Any]] = [[] for _ in range(max(numbers) + 1)]
    for levels, number in zip(held.groups, numbers, strict=True):
        merged[number] += levels
    return InputType("category", merged, numbers[held.other])


def _looked_up(table: Floats, codes: Floats) -> Floats:
    return np.append(table, np.nan)[np.nan_to_num(codes, nan=-1).astype(np.int64)]
