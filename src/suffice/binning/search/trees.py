"""The search for a tree of cuts: grow it greedily, then move each cut with the others in place."""

from typing import NamedTuple

import numpy as np

from suffice.binning.layout import COUNT, Coordinates
from suffice.binning.problem import Problem
from suffice.binning.rows import derive
from suffice.binning.search.cells import cell_totals, softened, values_with
from suffice.binning.search.starting import TooFewRows
from suffice.binning.search.thresholds import find_thresholds
from suffice.core import progress
from suffice.core.arrays import Floats, Labels, Names, Positions
from suffice.core.blocks import MemorySource
from suffice.rules.cuts import Cut, CutRule, descend, goes_high

MOST_ROWS, MOST_GAPS = 100_000, 255
OTHER_ROOTS = 2
MOST_SWEEPS, GAIN = 4, 1e-5
GROWING_RIDGE, RIDGE = 1e-3, 1e-10


class Tree(NamedTuple):
    value: float
    cuts: list[Cut]


class Choice(NamedTuple):
    value: float
    cut: Cut


class TreeSearch:
    def __init__(self, problem: Problem, source: MemorySource, round_to: float | str | None) -> None:
        self.coords, self.floors = softened(problem.space.coords, RIDGE), problem.floors
        self.growing = softened(self.coords, GROWING_RIDGE)
        self.has_missing = [bool(np.isnan(column).any()) for column in source.features.T]
        block = source.whole.part(source.weights != 0) if len(source.weights) else source.whole
        self.block, self.columns = (
            block._replace(features=np.empty((0, 0))),
            np.ascontiguousarray(block.features.T),
        )
        self.axes = [find_thresholds(column, MOST_GAPS, round_to) for column in self.columns]
        self.cells = [
            axis.cells(column).astype(np.int16) for axis, column in zip(self.axes, self.columns, strict=True)
        ]

    def best(self, n_bins: int) -> list[Cut]:
        """A first cut that gains nothing alone may be the best one, so medians are tried there too."""
        trees = [self._grow([], n_bins)]
        roots = [
            self._cut(0, j, (axis.n_cells - 1) // 2, False)
            for j, axis in enumerate(self.axes)
            if axis.n_cells > 1
        ]
        if n_bins > 2 or len(trees[0].cuts) < n_bins - 1:
            allowed = [root for root in roots[:32] if self.floors.hold(self._totals([root])).all()]
            small_trees = sorted(
                (self._grow([root], min(n_bins, 4)) for root in allowed), key=_size_and_value
            )
            trees += [self._grow(small.cuts, n_bins) for small in small_trees[-OTHER_ROOTS:]]
        if self.floors and max(len(tree.cuts) for tree in trees) < n_bins - 1:
            trees.append(self._grow([], n_bins, evenly=True))
        most = max(len(tree.cuts) for tree in trees) + 1
        if most < n_bins and self.floors:
            raise self.floors.refuse(n_bins, most * int(self.floors.hold(self._totals([]))[0]))
        if most < n_bins:
            raise TooFewRows(f"The features can be cut into only {most} bin{'s' * (most > 1)}, not {n_bins}.")
        return max(
            (self._improve(tree) for tree in trees if len(tree.cuts) + 1 == n_bins), key=_size_and_value
        ).cuts

    def _leaves(
        self, cuts: list[Cut], rows: Positions | slice = slice(None), leaf: int = 0, first: int = 0
    ) -> Labels:
        leaves = np.full(len(self.cells[0][rows]), leaf, np.int32)
        return descend(cuts, leaves, lambda cut: goes_high(cut, self.columns[cut.feature][rows]), first)

    def _totals(self, cuts: list[Cut]) -> Floats:
        return cell_totals(self.block, self._leaves(cuts), len(cuts) + 1, self.coords)

    def _cut(self, leaf: int, feature: int, gap: int, missing_high: bool) -> Cut:
        axis, side = (
            self.axes[feature],
            ("high" if missing_high else "low") if self.has_missing[feature] else None,
        )
        return Cut(leaf, feature, axis.edge(gap) if gap < axis.n_cells - 1 else None, side)

    def _options(self, rows: Positions, low: Labels, high: Labels, n_slots: int) -> tuple[Floats, Positions]:
        """Return the slots' totals under every cut of some rows, and each cut's feature, gap and side.

        A row falls in the slot `low` or `high`, by the side that it takes.
        """
        block, found, keys = self.block.part(rows), [], []
        for feature, (axis, cells) in enumerate(zip(self.axes, self.cells, strict=True)):
            places, shape = cells[rows].astype(np.int32) * n_slots, (axis.n_cells + 1, n_slots, -1)
            lows = cell_totals(block, places + low, shape[0] * n_slots, self.coords).reshape(shape)
            highs = (
                lows[:, ::-1]
                if n_slots == 2
                else cell_totals(block, places + high, shape[0] * n_slots, self.coords).reshape(shape)
            )
            present = (lows[:-1] - highs[:-1]).cumsum(axis=0) + highs[:-1].sum(axis=0)
            gaps = np.flatnonzero(lows[:-1, :, COUNT].any(axis=1))
            gaps[-1:] = axis.n_cells - 1  # past the last value, only the missing ones can be parted
            for side in range(1 + self.has_missing[feature]):
                used = gaps if side else gaps[:-1]
                found.append(present[used] + (highs if side else lows)[-1])
                keys.append(np.column_stack(np.broadcast_arrays(feature, used, side)))
        options = np.concatenate(found)
        filled = options[:, :, COUNT].all(axis=1)
        return options[filled], np.concatenate(keys)[filled]

    def _choose(
        self, coords: Coordinates, totals: Floats, slots: list[int], options: Floats, keys: Positions
    ) -> Choice | None:
        values = values_with(coords, totals, slots, options, self.floors)
        if values.max(initial=-np.inf) == -np.inf:
            return None
        return Choice(float(values.max()), self._cut(slots[0], *keys[values.argmax()].tolist()))

    def _grow(self, cuts: list[Cut], n_bins: int, evenly: bool = False) -> Tree:
        """`evenly` allows only cuts that leave room for the most bins under the floors."""
        cuts, leaves = list(cuts), self._leaves(cuts)
        known: dict[int, tuple[Floats, Positions]] = {}
        while len(cuts) + 1 < n_bins:
            progress.report("growing a tree of {} cuts", n_bins - 1)
            new, choices = len(cuts) + 1, []
            totals = cell_totals(self.block, leaves, new + 1, self.coords)
            for leaf in range(new):
                if leaf not in known:
                    rows = np.flatnonzero(leaves == leaf)
                    options, keys = self._options(rows, np.zeros(1, np.int32), np.ones(1, np.int32), 2)
                    room = (
                        np.floor(self.floors.fullness(options)).sum(axis=1)
                        * self.floors.hold(options).all(axis=1)
                        if evenly
                        else np.zeros(len(keys))
                    )
                    roomy = room == room.max(initial=0)
                    known[leaf] = options[roomy], keys[roomy]
                choices.append(self._choose(self.growing, totals, [leaf, new], *known[leaf]))
            if not any(choices):
                break
            cut = max((choice for choice in choices if choice), key=lambda choice: choice.value).cut
            cuts.append(cut)
            leaves[(leaves == cut.leaf) & goes_high(cut, self.columns[cut.feature])] = new
            del known[cut.leaf]
        return Tree(derive(self.coords, cell_totals(self.block, leaves, len(cuts) + 1, self.coords))[1], cuts)

    def _improve(self, tree: Tree) -> Tree:
        for _ in range(MOST_SWEEPS):
            before = tree.value
            for number in range(len(tree.cuts)):
                progress.report("moving cuts, objective {:.8f}", tree.value)
                tree = self._move(tree, number)
            tree = max(tree, self._regrow(tree), key=_size_and_value)
            if not tree.value > before + GAIN:
                break
        return tree

    def _move(self, tree: Tree, number: int) -> Tree:
        """Choose one cut afresh, on any feature, with everything below it kept."""
        cuts, leaf = tree.cuts, tree.cuts[number].leaf
        rows = np.flatnonzero(self._leaves(cuts[:number]) == leaf)
        slots, places = [leaf, number + 1], np.zeros(len(cuts) + 1, np.int32)
        for later in range(number + 1, len(cuts)):
            slots += [later + 1] * (cuts[later].leaf in slots)
        places[slots] = np.arange(len(slots))
        low, high = (places[self._leaves(cuts, rows, side, number + 1)] for side in slots[:2])
        choice = self._choose(
            self.coords, self._totals(cuts), slots, *self._options(rows, low, high, len(slots))
        )
        if choice and choice.value > tree.value + 1e-12:
            return Tree(choice.value, [*cuts[:number], choice.cut, *cuts[number + 1 :]])
        return tree

    def _regrow(self, tree: Tree) -> Tree:
        """Undo the last cut of a branch that matters least, and make the best cut anywhere."""
        cuts, totals, pruned = tree.cuts, self._totals(tree.cuts), []
        for number, cut in enumerate(cuts):
            if all(later.leaf not in (cut.leaf, number + 1) for later in cuts[number + 1 :]):
                merged = totals.copy()
                merged[cut.leaf], merged[number + 1] = totals[cut.leaf] + totals[number + 1], 0.0
                rest = [
                    other._replace(leaf=other.leaf - (other.leaf > number))
                    for other in cuts
                    if other is not cut
                ]
                pruned.append(Tree(derive(self.coords, merged)[1], rest))
        return self._grow(max(pruned, key=_size_and_value).cuts, len(cuts) + 1) if pruned else tree


def search_cuts(
    problem: Problem, source: MemorySource, n_bins: int, names: Names, round_to: float | str | None
) -> CutRule:
    return CutRule(tuple(TreeSearch(problem, source, round_to).best(n_bins)), names, source.features.shape[1])


def _size_and_value(tree: Tree) -> tuple[int, float]:
    return len(tree.cuts), tree.value
