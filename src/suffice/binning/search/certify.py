"""Proofs of optimality for small tables.

A row that is a bin of its own loses nothing, so leaving rows unassigned bounds every completion. The last
row, the last two, and so on are solved in turn. Losses on separate rows at least add up (log det is
submodular, and the trace is linear), so each answer tightens the bounds of the next problem.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from suffice.binning.kernels.branch import BEST, DEPTH, NODES, branch
from suffice.binning.layout import empty_bins
from suffice.binning.reports.base import TableResult
from suffice.binning.rows import derive
from suffice.binning.search.ceiling import ceiling
from suffice.binning.search.cells import cell_totals
from suffice.binning.space import Space
from suffice.core import progress
from suffice.core.arrays import Floats, Labels
from suffice.core.blocks import Block, MemorySource
from suffice.display.summary import Summary

MOST_ROWS = 2000
STRIDE = 6
STRETCH_WORK = 1 << 25


@dataclass(frozen=True, repr=False, eq=False)
class Certificate(TableResult):
    """The best labels of a small table, with a proof or a bound.

    Attributes
    ----------
    status : {"optimal", "budget_exhausted"}
    labels : array of int32
    objective, efficiency : float
        Those of the labels.
    upper_bound, gap : float
        No labels have a higher objective than the bound, which lies `gap` above theirs.
    nodes : int
        The effort that was spent.

    Examples
    --------
    >>> import suffice as sf
    >>> sf.certify_partition([-2.0, -1.0, 1.0, 2.0], n_bins=2).gap
    0.0
    """

    status: Literal["optimal", "budget_exhausted"]
    labels: Labels
    objective: float
    efficiency: float
    upper_bound: float
    gap: float
    nodes: int

    def summary(self) -> Summary:
        verdict = f"These labels are optimal: none keep more than their {self.efficiency:.4%}."
        if self.status != "optimal":
            verdict = (
                f"The budget ran out. These labels keep {self.efficiency:.4%}, and no others gain more than "
                f"{self.gap:.3g} in the objective. Raise max_nodes to narrow that."
            )
        return Summary(
            verdict, [("Objective", self.objective), ("Upper bound", self.upper_bound), ("Nodes", self.nodes)]
        ).extended(self.roles.facts())


def certify(
    source: MemorySource, space: Space, labels: Labels, n_bins: int, max_nodes: int
) -> tuple[Labels, float, int, bool]:
    """Start from good labels.

    Return the best found, an upper bound, the nodes used, and whether it is proved.
    """
    coords = space.coords
    whole = source.whole
    scores, weights, owners = _distinct_rows(whole, merge=not coords.n_nuisance)
    points = np.column_stack(
        [(scores - space.moments.mean) @ coords.whitening.T, weights * coords.per_weight]
    )
    order = _farthest_first(points)
    points = points[order]
    block = Block(scores[order], weights[order], 0)
    given = np.zeros(len(order), np.int32)
    given[owners[owners >= 0]] = labels[owners >= 0]
    given = given[order]

    singles = np.einsum("i,ia,ib->iab", points[:, -1], points[:, :-1], points[:, :-1])
    before = np.concatenate([np.zeros_like(singles[:1]), singles.cumsum(axis=0)])
    after = np.concatenate([singles[::-1].cumsum(axis=0)[::-1][1:], np.zeros_like(singles[:1])])
    perfect = 1.0 if space.goal.is_trace else 0.0
    tails = np.zeros(len(points))
    bound = perfect
    nodes = 0
    stretch = STRETCH_WORK // (space.rank**2 * (n_bins + space.rank) + 64) + 1
    for first in _firsts(len(points) - n_bins - 1):
        own = coords._replace(base=coords.base + before[first])
        best = given[first:].copy()
        marks = np.array(
            [0.0, derive(own, cell_totals(block.part(slice(first, None)), best, n_bins, own))[1], nodes]
        )
        bins = empty_bins(coords, n_bins)
        path = np.full_like(best, -1)
        undo = np.full((len(best), space.rank + 1 + n_bins), np.inf)
        bases = own.base + after[first:]
        while marks[DEPTH] >= 0 and nodes < max_nodes:
            progress.report("proving {} of {} rows, {:,} nodes", len(best), len(points), nodes)
            branch(
                own,
                bins,
                points[first:],
                bases,
                tails[first:],
                undo,
                path,
                best,
                marks,
                min(stretch, max_nodes - nodes),
            )
            nodes = int(marks[NODES])
        if marks[DEPTH] >= 0 or not first:
            break
        bound = marks[BEST]
        if not coords.n_nuisance:  # profiled losses need not add up
            tails[:first] = bound - perfect
    if not first:
        labels = (
            np.where(owners >= 0, best[order.argsort()][owners], labels) if (best != given).any() else labels
        )
    if marks[DEPTH] < 0:
        return labels, float(marks[BEST]), nodes, True
    limit = ceiling(source, space, n_bins)
    return labels, float(min(bound, np.log(limit)) if limit else bound), nodes, False


def _firsts(last: int) -> list[int]:
    """Neighbouring problems cost alike and differ little, so only some are solved."""
    return [first for first in range(max(last, 0), -1, -1) if first % STRIDE == 0]


def _distinct_rows(block: Block, merge: bool) -> tuple[Floats, Floats, Labels]:
    """Return the rows with weight, and each given row's place among them or −1.

    An optimum keeps equal rows together.
    """
    weights = block.all_weights()
    scores = block.scores[weights > 0]
    owners = np.full(len(weights), -1, np.int32)
    places = np.arange(len(scores))
    if merge:
        scores, places = np.unique(scores, axis=0, return_inverse=True)
    owners[weights > 0] = places.ravel()
    return scores, np.bincount(places.ravel(), weights[weights > 0]).astype(np.float64), owners


def _farthest_first(points: Floats) -> Labels:
    """Order rows so that each is far from those before it: wrong branches then show their cost early."""
    places = points[:, :-1]
    shares = points[:, -1]
    costs = shares * np.square(places).sum(axis=1)
    order = []
    for _ in range(len(points)):
        order.append(row := int(costs.argmax()))
        apart = shares * shares[row] / (shares + shares[row]) * np.square(places - places[row]).sum(axis=1)
        costs = np.minimum(costs, apart) if len(order) > 1 else apart
        costs[row] = -1.0
    return np.array(order, np.int32)
