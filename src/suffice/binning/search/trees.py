"""The search for a tree of cuts: grow it greedily, then move each cut with the others in place."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from suffice.binning.floors import FloorError
from suffice.binning.layout import COUNT, WEIGHT, Coordinates, blank_totals
from suffice.binning.problem import Problem
from suffice.binning.rows import derive
from suffice.binning.search.cells import add_cell_totals, cell_totals, softened, values_with
from suffice.binning.search.intervals import best_gaps
from suffice.binning.search.screening import FeatureScreen
from suffice.binning.search.starting import TooFewRows
from suffice.binning.search.thresholds import Thresholds, find_thresholds
from suffice.core import progress
from suffice.core.arrays import Floats, Labels, Names, Positions
from suffice.core.blocks import NO_FEATURES, MemorySource
from suffice.core.errors import counted
from suffice.rules.cuts import Cut, CutRule, descend, goes_high

MOST_ROWS, MOST_GAPS = 100_000, 255
MOST_FEATURES = 32  # with more, only a shortlist is searched,
SPARE_FEATURES = 3  # to which each stage adds a feature for every leaf, and this many more
OTHER_ROOTS = 2
SHORTLISTED_ROOTS = 3  # that are tried, of which one is grown in full
FEW_POINTS = 64
TRANSPOSED_ROWS = 256  # at once, which keeps the copy within the processor's cache
MOST_SWEEPS, GAIN = 4, 1e-5
GROWING_RIDGE, RIDGE = 1e-3, 1e-10


class Tree(NamedTuple):
    value: float
    cuts: list[Cut]


class BestCut(NamedTuple):
    value: float
    cut: Cut


class TreeSearch:
    def __init__(self, problem: Problem, source: MemorySource, round_to: float | str | None) -> None:
        self.coords = softened(problem.space.coords, RIDGE)
        self.growing = softened(self.coords, GROWING_RIDGE)
        self.floors = problem.floors
        self.workers = problem.workers
        self.round_to = round_to
        self.has_missing = np.asarray(np.isnan(source.features).any(axis=0))
        self.block = source.whole._replace(features=NO_FEATURES)
        self.columns = _transposed(source.features)
        if not source.weights.all():
            self.block = self.block.part(source.weights != 0)
            self.columns = self.columns.compress(source.weights != 0, axis=1)
        # For each feature that the search may cut: where, and each row's cell.
        self.thresholds: dict[int, Thresholds] = {}
        self.cells: dict[int, np.ndarray] = {}

    def best(self, n_bins: int) -> list[Cut]:
        """A first cut that gains nothing alone may be the best one, so medians are tried there too."""
        is_wide = len(self.columns) > MOST_FEATURES
        if is_wide:
            self._shortlist(n_bins)
        else:
            self._allow(range(len(self.columns)))
        trees = [self._grow([], n_bins)]
        if n_bins > 2 or len(trees[0].cuts) < n_bins - 1:
            roots = self._median_cuts()[: SHORTLISTED_ROOTS if is_wide else None]
            small_trees = sorted((self._grow([root], min(n_bins, 4)) for root in roots), key=_size_and_value)
            trees += [
                self._grow(small.cuts, n_bins) for small in small_trees[-1 if is_wide else -OTHER_ROOTS :]
            ]
        if self.floors and max(len(tree.cuts) for tree in trees) < n_bins - 1:
            trees.append(self._grow([], n_bins, evenly=True))
        most = max(len(tree.cuts) for tree in trees) + 1
        if most < n_bins and not self.floors:
            raise TooFewRows(f"The features can be cut into only {counted(most, 'bin')}, not {n_bins}.")
        if most < n_bins:
            trees = [self._along_one_feature(n_bins, most if most > 1 else 0)]
        whole = [tree for tree in trees if len(tree.cuts) + 1 == n_bins]
        return max(map(self._improve, whole), key=_size_and_value).cuts

    def _allow(self, features: Iterable[int]) -> None:
        for feature in features:
            thresholds = find_thresholds(self.columns[feature], MOST_GAPS, self.round_to)
            self.thresholds[feature] = thresholds
            cells = thresholds.cells(self.columns[feature]).astype(np.int16)
            cells[cells == thresholds.n_cells] = MOST_GAPS + 1
            self.cells[feature] = cells

    def _shortlist(self, n_bins: int) -> None:
        """Grow a tree in stages, and at each allow the few features that could cut its leaves best."""
        screen = FeatureScreen(self.columns, self.block, self.growing, self.floors, self.workers)
        cuts: list[Cut] = []
        while True:
            ranking = screen.ranking(self._leaves(cuts), len(cuts) + 1)
            best = ranking[: len(cuts) + 1 + SPARE_FEATURES]
            self._allow(feature for feature in best if feature not in self.cells)
            if len(cuts) + 2 >= n_bins:
                return
            grown = self._grow(cuts, min(max(3 * (len(cuts) + 1) // 2, len(cuts) + 2), n_bins - 1)).cuts
            if len(grown) == len(cuts):
                return
            cuts = grown

    def _median_cuts(self) -> list[Cut]:
        cuts = [
            self._cut(0, feature, (thresholds.n_cells - 1) // 2, False)
            for feature, thresholds in self.thresholds.items()
            if thresholds.n_cells > 1
        ]
        return [cut for cut in cuts if self.floors.hold(self._totals([cut])).all()]

    def _along_one_feature(self, n_bins: int, most_bins: int) -> Tree:
        """Greedy cuts can leave too little for the last bins, where intervals of one feature would fit."""
        whole = self._totals([])[0]
        has_room = self.floors.leave_room(n_bins, whole[WEIGHT], len(self.block.scores))
        features = list(dict.fromkeys([*self.cells, *range(len(self.columns))]))
        for feature in features if has_room else features[:1]:
            progress.report("looking for {} intervals that meet the floors", n_bins)
            try:
                thresholds, gaps = best_gaps(
                    self.columns[feature],
                    self.block,
                    self.coords,
                    self.floors,
                    n_bins,
                    self.round_to,
                    FEW_POINTS,
                )
            except FloorError as refusal:
                most_bins = max(most_bins, refusal.most_bins)
                continue
            self._allow([feature])
            side = "high" if self.has_missing[feature] else None
            cuts = [
                Cut(leaf, feature, thresholds.edge(gap) if gap < thresholds.n_cells - 1 else None, side)
                for leaf, gap in enumerate(gaps.tolist())
            ]
            return Tree(derive(self.coords, self._totals(cuts))[1], cuts)
        raise self.floors.refuse(n_bins, most_bins)

    def _leaves(
        self, cuts: list[Cut], rows: Positions | slice = slice(None), leaf: int = 0, first: int = 0
    ) -> Labels:
        leaves = np.full(len(self.columns[0][rows]), leaf, np.int32)
        return descend(cuts, leaves, lambda cut: goes_high(cut, self.columns[cut.feature][rows]), first)

    def _totals(self, cuts: list[Cut]) -> Floats:
        return cell_totals(self.block, self._leaves(cuts), len(cuts) + 1, self.coords)

    def _cut(self, leaf: int, feature: int, gap: int, missing_high: bool) -> Cut:
        thresholds = self.thresholds[feature]
        threshold = thresholds.edge(gap) if gap < thresholds.n_cells - 1 else None
        if not self.has_missing[feature]:
            return Cut(leaf, feature, threshold, None)
        return Cut(leaf, feature, threshold, "high" if missing_high else "low")

    def _options(self, rows: Positions, low: Labels, high: Labels, n_slots: int) -> tuple[Floats, Positions]:
        """Return the slots' totals under every cut of some rows, and each cut's feature, gap and side.

        A row falls in the slot `low` or `high`, by the side that it takes.
        """
        block = self.block.part(rows)
        features = np.array(list(self.cells), np.int64)
        n_cells = np.array([thresholds.n_cells for thresholds in self.thresholds.values()], np.int64)
        # Both are [features, cells, slots, columns], with the missing values in the last cell.
        shape = (len(features), MOST_GAPS + 2, n_slots, blank_totals(0, block.scores.shape[1]).shape[1])
        lows = np.zeros(shape)
        highs = lows[:, :, ::-1] if n_slots == 2 else np.zeros(shape)
        for i, cells in enumerate(self.cells.values()):
            firsts = cells.take(rows).astype(np.int32) * n_slots
            add_cell_totals(block, firsts + low, self.coords, lows[i])
            if n_slots > 2:
                add_cell_totals(block, firsts + high, self.coords, highs[i])
        options = (lows[:, :-1] - highs[:, :-1]).cumsum(axis=1)
        options += highs[:, :-1].sum(axis=1, keepdims=True)
        used = lows[:, :-1, :, COUNT].any(axis=2)
        found = []
        keys = []
        for side, missing in enumerate((lows[:, -1], highs[:, -1])):
            places, gaps = np.nonzero(used & self.has_missing[features, None] if side else used)
            totals = options[places, gaps] + missing[places]
            # Past the last value, only the missing ones can be parted.
            is_last = np.r_[places[1:] != places[:-1], True][: len(places)]
            gaps[is_last] = n_cells[places[is_last]] - 1
            filled = totals[:, :, COUNT].all(axis=1) & (side | ~is_last).astype(bool)
            found.append(totals.compress(filled, axis=0))
            keys.append(np.column_stack([features[places], gaps, np.full(len(gaps), side)])[filled])
        return np.concatenate(found), np.concatenate(keys)

    def _choose(
        self, coords: Coordinates, totals: Floats, slots: list[int], options: Floats, keys: Positions
    ) -> BestCut | None:
        values = values_with(coords, totals, slots, options, self.floors)
        if values.max(initial=-np.inf) == -np.inf:
            return None
        return BestCut(float(values.max()), self._cut(slots[0], *keys[values.argmax()].tolist()))

    def _grow(self, cuts: list[Cut], n_bins: int, evenly: bool = False) -> Tree:
        """`evenly` allows only cuts that leave room for the most bins under the floors."""
        cuts = list(cuts)
        leaves = self._leaves(cuts)
        known: dict[int, tuple[Floats, Positions]] = {}
        while len(cuts) + 1 < n_bins:
            progress.report("growing a tree of {} cuts", n_bins - 1)
            new = len(cuts) + 1
            choices = []
            totals = cell_totals(self.block, leaves, new + 1, self.coords)
            for leaf in range(new):
                if leaf not in known:
                    rows = np.flatnonzero(leaves == leaf)
                    options, keys = self._options(rows, np.zeros(1, np.int32), np.ones(1, np.int32), 2)
                    roomy = self._roomiest(options) if evenly else slice(None)
                    known[leaf] = options[roomy], keys[roomy]
                choices.append(self._choose(self.growing, totals, [leaf, new], *known[leaf]))
            if not any(choices):
                break
            cut = max((choice for choice in choices if choice), key=lambda choice: choice.value).cut
            cuts.append(cut)
            leaves[(leaves == cut.leaf) & goes_high(cut, self.columns[cut.feature])] = new
            del known[cut.leaf]
        return Tree(derive(self.coords, cell_totals(self.block, leaves, len(cuts) + 1, self.coords))[1], cuts)

    def _roomiest(self, options: Floats) -> Positions:
        room = np.floor(self.floors.fullness(options)).sum(axis=1)
        room[~self.floors.hold(options).all(axis=1)] = 0
        return np.flatnonzero(room == room.max(initial=0))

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
        cuts = tree.cuts
        leaf = tree.cuts[number].leaf
        rows = np.flatnonzero(self._leaves(cuts[:number]) == leaf)
        slots = [leaf, number + 1]
        for later in range(number + 1, len(cuts)):
            if cuts[later].leaf in slots:
                slots.append(later + 1)
        places = np.zeros(len(cuts) + 1, np.int32)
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
        cuts = tree.cuts
        totals = self._totals(tree.cuts)
        pruned = []
        for number, cut in enumerate(cuts):
            if all(later.leaf not in (cut.leaf, number + 1) for later in cuts[number + 1 :]):
                merged = totals.copy()
                merged[cut.leaf] += totals[number + 1]
                merged[number + 1] = 0.0
                rest = [
                    other._replace(leaf=other.leaf - 1) if other.leaf > number else other
                    for other in cuts
                    if other is not cut
                ]
                pruned.append(Tree(derive(self.coords, merged)[1], rest))
        return self._grow(max(pruned, key=_size_and_value).cuts, len(cuts) + 1) if pruned else tree


def search_cuts(
    problem: Problem, source: MemorySource, n_bins: int, names: Names, round_to: float | str | None
) -> CutRule:
    return CutRule(tuple(TreeSearch(problem, source, round_to).best(n_bins)), names, source.features.shape[1])


def _transposed(features: Floats) -> Floats:
    columns = np.empty(features.shape[::-1])
    for start in range(0, len(features), TRANSPOSED_ROWS):
        columns[:, start : start + TRANSPOSED_ROWS] = features[start : start + TRANSPOSED_ROWS].T
    return columns


def _size_and_value(tree: Tree) -> tuple[int, float]:
    return len(tree.cuts), tree.value
