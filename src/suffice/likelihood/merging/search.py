"""The search for a binning: merge the pairs that cost least, then move edges while that helps."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from suffice.binning.floors import Floors
from suffice.core import progress
from suffice.core.arrays import Floats, Positions
from suffice.likelihood.merging.forms import Profile, Surrogate
from suffice.likelihood.merging.line import Line

GAIN = 1e-6  # in the logarithm of a figure, that a move must bring
SOFTNESS = 0.004  # figures whose losses are this close to the worst still count
ONE_BY_ONE = 100  # with more edges than this, several are taken out at once
MOST_POINTS = 256  # that the dynamic programme chooses among
RELOCATED, DESTINATIONS = 12, 24
POLISHING_WORK = 2e10  # multiplications, after which edges are left where they are
# New edges are tried this far from the old ones: everywhere nearby, and ever more thinly beyond.
OFFSETS = np.unique(np.append(np.arange(1, 33), np.geomspace(32, 100_000, 40).astype(np.int64)))


class Binning(NamedTuple):
    points: Positions
    profiles: list[Profile]
    losses: Floats  # of every figure
    loss: float


class Moves(NamedTuple):
    """Each takes one edge out, puts one in, or both. −1 stands for none."""

    losses: Floats
    removed: Positions
    added: Positions


class Descent(NamedTuple):
    """Ever coarser binnings, from taking edges out in this order."""

    start: Positions
    order: Positions
    counts: Positions  # at which the losses were measured, falling
    losses: Floats


class MergeSearch:
    """With `worst`, the figure that has lost most since `reference` counts. Otherwise their mean does."""

    def __init__(self, line: Line, forms: Sequence[Surrogate], floors: Floors | None, worst: bool) -> None:
        self.line, self.forms, self.floors, self.worst = line, forms, floors, worst
        self.reference = np.zeros(1)
        self.reference = self.binning(line.finest).losses
        work = sum(form.slopes.size * len(form.prior) for form in forms)
        self.most_passes = int(np.clip(POLISHING_WORK / work, 1, 300))
        self.salient = line.coarsest  # the edges that the last descent gave up last
        self.is_large = self.most_passes < 20

    def binning(self, points: Positions) -> Binning:
        profiles = [Profile(form, points) for form in self.forms]
        losses = np.concatenate([profile.losses for profile in profiles])
        return Binning(points, profiles, losses, float(self._combined(losses)))

    def floored(self) -> Positions:
        """Merge just the bins that break the floors, each with the neighbour that costs least."""
        line, points = self.line, self.line.finest
        while True:
            short = ~line.meets(self.floors, points[:-1], points[1:])
            edges = 1 + np.flatnonzero((short[:-1] | short[1:]) & ~line.is_fixed[points[1:-1]])
            if not len(edges):
                return points
            # Two short bins may be enough for each other, and should not be lost in a full one.
            both = edges[short[edges - 1] & short[edges]]
            edges = both if len(both) else edges
            points = np.delete(points, self._cheapest(self.binning(points), edges, 1 + len(edges) // 3))

    def descent(self, start: Positions, least: int, careful: int | None) -> Descent:
        """Take out the cheapest edges until at most `least` bins are left, or only the fixed ones.

        Above about `careful` bins several go at once.
        """
        careful = 0 if self.is_large else min(careful or ONE_BY_ONE, ONE_BY_ONE)
        share = 4 if self.line.size > MOST_POINTS and not self.is_large else 6
        line, here = self.line, self.binning(start)
        order, counts, losses = [start[:0]], [line.count(start)], [here.losses]
        while counts[-1] > least and len(edges := np.flatnonzero(~line.is_fixed[here.points])):
            progress.report("merging {:,} bins", counts[-1])
            chosen = self._cheapest(here, edges, max((len(edges) - careful) // share, 1))
            order.append(here.points[chosen])
            here = self.binning(np.delete(here.points, chosen))
            counts.append(line.count(here.points))
            losses.append(here.losses)
        self.salient = np.concatenate([*order[::-1], self.salient])[:MOST_POINTS]
        return Descent(start, np.concatenate(order), np.array(counts), np.array(losses))

    def at_count(self, descent: Descent, count: int) -> Positions:
        """Return the first binning of a descent that has at most this many bins."""
        left = descent.counts[0] - np.cumsum([0, *self.line.widths[descent.order]])
        return np.setdiff1d(descent.start, descent.order[: np.count_nonzero(left > count)])

    def polished(self, points: Positions, count: int) -> Binning:
        """Add edges while there are fewer than `count` bins, and move them while that helps."""
        here = self.binning(points)
        for index in range(self.most_passes):
            progress.report("placing the edges of {:,} bins", count)
            better = self._programmed(here, count) if index == 0 else None
            better = better or self._moved(here, count) or (self._programmed(here, count) if index else None)
            if better is None:
                break
            here = better
        return here

    def best(self, descent: Descent, count: int) -> Binning:
        """Polish from several starts, since the best binning may put its bins to quite other uses."""
        found = self.polished(self.at_count(descent, count), count)
        if self.is_large or count > MOST_POINTS // 8:
            return found
        starts = []
        for extra in (1, 2):
            finer = self.polished(self.at_count(descent, count + extra), count + extra).points
            starts.append(self.at_count(self.descent(finer, count, None), count))
        distinct = {start.tobytes(): start for start in starts if not np.array_equal(start, found.points)}
        return min(
            [found, *(self.polished(own, count) for own in distinct.values())], key=lambda own: own.loss
        )

    def filled(self, points: Positions, count: int) -> Positions:
        """Add edges, whether or not they help, until there are `count` bins or the floors allow no more."""
        while (room := count - self.line.count(points)) > 0:
            here = self.binning(points)
            moves = self._additions(here, room)
            if not len(moves.losses):
                break
            points = self._applied(here, self._compatible(here, moves, moves.losses.argsort(), room))
        return points

    def _combined(self, losses: Floats) -> Floats:
        excess = losses - self.reference
        if not self.worst:
            return np.asarray(excess.mean(axis=-1))
        return np.asarray(SOFTNESS * np.logaddexp.reduce(excess / SOFTNESS, axis=-1))

    def _judged(
        self, here: Binning, gone: Sequence[Sequence[Positions]], new: Sequence[Sequence[Positions]]
    ) -> Floats:
        """Return the loss after swapping some bins for others. Each is a pair of arrays: starts and stops."""
        starts, stops = np.array([*gone, *new]).transpose(1, 2, 0)
        if not len(starts):
            return np.zeros(0)
        signs = np.repeat([-1.0, 1.0], [len(gone), len(new)])
        return self._combined(np.hstack([profile.changed(starts, stops, signs) for profile in here.profiles]))

    def _removal_losses(self, here: Binning, edges: Positions) -> Floats:
        left, middle, right = (here.points[edges + side] for side in (-1, 0, 1))
        return self._judged(here, [(left, middle), (middle, right)], [(left, right)])

    def _cheapest(self, here: Binning, edges: Positions, count: int) -> list[int]:
        """Choose edges to take out, no two of which bound the same bin."""
        costs = (self._removal_losses(here, edges) - here.loss) / self.line.widths[here.points[edges]]
        chosen: dict[int, None] = {}
        for edge in edges[costs.argsort(kind="stable")[: 2 * count - 1]].tolist():
            if len(chosen) < count and edge - 1 not in chosen and edge + 1 not in chosen:
                chosen[edge] = None
        return list(chosen)

    def _places(self, points: Positions) -> tuple[Positions, Positions]:
        """Return points that could become edges, and the bin of each."""
        if self.line.size <= 4 * MOST_POINTS:
            near = self.line.finest
        else:
            bins, steps = np.nonzero(np.diff(points)[:, None] > OFFSETS)
            near = np.append(points[bins] + OFFSETS[steps], points[bins + 1] - OFFSETS[steps])
        places = np.setdiff1d(near, points)
        return places, points.searchsorted(places) - 1

    def _additions(self, here: Binning, room: int) -> Moves:
        line = self.line
        places, bins = self._places(here.points)
        left, right = here.points[bins], here.points[bins + 1]
        allowed = line.meets(self.floors, left, places) & line.meets(self.floors, places, right)
        allowed &= line.widths[places] <= room
        places, left, right = places[allowed], left[allowed], right[allowed]
        losses = self._judged(here, [(left, right)], [(left, places), (places, right)])
        return Moves(losses, np.full(len(places), -1), places)

    def _slides(self, here: Binning) -> Moves:
        """Move an edge to another place between its neighbours."""
        line, points = self.line, here.points
        places, bins = self._places(points)
        places, edges = np.tile(places, 2), np.append(bins, bins + 1)
        movable = ~line.is_fixed[points[edges]]
        places, edges = places[movable], edges[movable]
        left, middle, right = (points[edges + side] for side in (-1, 0, 1))
        allowed = line.meets(self.floors, left, places) & line.meets(self.floors, places, right)
        places, left, middle, right = (array[allowed] for array in (places, left, middle, right))
        losses = self._judged(here, [(left, middle), (middle, right)], [(left, places), (places, right)])
        return Moves(losses, middle, places)

    def _relocations(self, here: Binning, additions: Moves, room: int) -> Moves:
        """Pair the edges that are worth least with the places that would gain most."""
        line, points = self.line, here.points
        edges = np.flatnonzero(~line.is_fixed[points])
        cheap = edges[self._removal_losses(here, edges).argsort()[:RELOCATED]]
        best = additions.added[additions.losses.argsort()[:DESTINATIONS]]
        edges, places = (grid.ravel() for grid in np.meshgrid(cheap, best))
        bins = points.searchsorted(places) - 1
        allowed = (
            (bins != edges) & (bins != edges - 1) & (line.widths[places] <= room + line.widths[points[edges]])
        )
        edges, places, bins = edges[allowed], places[allowed], bins[allowed]
        left, middle, right = (points[edges + side] for side in (-1, 0, 1))
        start, stop = points[bins], points[bins + 1]
        gone, new = (
            [(left, middle), (middle, right), (start, stop)],
            [(left, right), (start, places), (places, stop)],
        )
        return Moves(self._judged(here, gone, new), middle, places)

    def _moved(self, here: Binning, count: int) -> Binning | None:
        """Make the moves that help and leave each other's bins alone, or fewer if together they do not."""
        room = count - self.line.count(here.points)
        for moves in self._neighbourhoods(here, room):
            order = moves.losses.argsort(kind="stable")
            chosen = self._compatible(here, moves, order[moves.losses[order] < here.loss - GAIN], room)
            while chosen:
                there = self.binning(self._applied(here, chosen))
                if there.loss < min(
                    here.loss - GAIN / 2, moves.losses.min() + GAIN if len(chosen) > 1 else np.inf
                ):
                    return there
                chosen = chosen[: len(chosen) // 2]
        return None

    def _neighbourhoods(self, here: Binning, room: int) -> Iterator[Moves]:
        if room > 0:
            yield self._additions(here, room)
        yield self._slides(here)
        yield self._relocations(here, self._additions(here, self.line.bins.shape[1]), room)

    def _compatible(self, here: Binning, moves: Moves, order: Positions, room: int) -> list[tuple[int, int]]:
        removed, added = moves.removed[order], moves.added[order]
        homes, edges = here.points.searchsorted(added) - 1, here.points.searchsorted(removed)
        growths = self.line.widths[added] - self.line.widths[removed]
        chosen, taken = [], set[int]()
        for old, new, home, edge, growth in np.column_stack([removed, added, homes, edges, growths]).tolist():
            bins = {home} if old < 0 else {home, edge - 1, edge}
            if taken.isdisjoint(bins) and growth <= room:
                chosen.append((old, new))
                taken |= bins
                room -= growth
        return chosen

    def _applied(self, here: Binning, chosen: list[tuple[int, int]]) -> Positions:
        removed, added = zip(*chosen, strict=True)
        return np.union1d(np.setdiff1d(here.points, removed), added)

    def _programmed(self, here: Binning, count: int) -> Binning | None:
        """Move all edges at once, to where they are best to first order. Floors may block single moves."""
        line = self.line
        if len(here.points) > MOST_POINTS // 2 and line.size > MOST_POINTS:
            return None
        places = self._places(here.points)[0]
        # The likeliest places are next to the present edges, or were edges. An even spread covers the rest.
        after = here.points.searchsorted(places)
        distances = np.minimum(places - here.points[after - 1], here.points[after] - places)
        share = max(MOST_POINTS - len(here.points), 0) // 4
        likely = [here.points, places[distances.argsort()[:share]], self.salient[: 2 * share]]
        points = np.unique(np.concatenate([*likely, np.linspace(0, line.size, share).astype(np.int64)]))
        points = line.finest if line.size <= MOST_POINTS else points

        first, last = np.triu_indices(len(points), 1)
        fixed = np.cumsum(line.is_fixed[points])
        inside = fixed[last - 1] == fixed[first]
        first, last = first[inside], last[inside]
        is_whole = line.is_fixed[points[first]] & line.is_fixed[points[last]]
        allowed = is_whole | line.meets(self.floors, points[first], points[last])
        first, last = first[allowed], last[allowed]
        weights = (
            softmax((here.losses - self.reference) / SOFTNESS) if self.worst else np.ones_like(here.losses)
        )
        gains = np.full((len(points), len(points)), -np.inf)
        gains[first, last] = (
            np.hstack([own.tangent(points[first], points[last]) for own in here.profiles]) @ weights
        )
        there = self.binning(points[_best_path(gains, line.widths[points], min(count, line.count(points)))])
        return there if there.loss < here.loss - GAIN else None


def _best_path(gains: Floats, widths: Positions, count: int) -> list[int]:
    """Return the path from the first point to the last that gains most, with at most `count` bins."""
    ahead = np.full((count + 1, len(gains)), -np.inf)
    ahead[:, -1] = 0.0
    for left in range(1, count + 1):
        for width in np.unique(widths[(widths > 0) & (widths <= left)]):
            rows = widths == width
            ahead[left, rows] = (gains[rows] + ahead[left - width]).max(axis=1)
    path = [0]
    while path[-1] < len(gains) - 1:
        count -= widths[path[-1]]
        path.append(int((gains[path[-1]] + ahead[count]).argmax()))
    return path
