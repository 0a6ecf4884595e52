"""Average a curve into a bounded number of groups, so that the cost of weighing it does not grow."""

from dataclasses import dataclass

import numpy as np

from suffice.knees.config import Floats, Indices
from suffice.knees.inputs import run_lengths, run_starts
from suffice.knees.scatter import roughness

MOST_GROUPS = 160


@dataclass(frozen=True)
class Groups:
    """Means of neighbouring points. `rank` is a group's middle, counted in distinct x values."""

    x: Floats
    y: Floats
    count: Floats
    rank: Floats
    width: Floats  # how many distinct x values each group holds
    rough: Floats  # their mean distance from the line between their neighbours
    samples: Floats  # every point's x
    starts: Indices  # where each group begins in `samples`
    repeat_squares: Floats  # in each group, the sum of squares among points with the same x
    repeat_freedom: int

    @property
    def is_merged(self) -> bool:
        """Whether some group spans several x values."""
        return self.samples.size - self.repeat_freedom > self.x.size


def pool(x: Floats, y: Floats) -> Groups:
    starts = run_starts(x)
    distinct = starts.size
    if distinct < x.size:
        count = run_lengths(starts, x.size)
        means = np.add.reduceat(y, starts) / count
        squares = np.add.reduceat(np.square(y - means.repeat(count)), starts)
        rough = roughness(x[starts], means, count)
    else:
        squares, rough = np.zeros(distinct), roughness(x, y)
    rough = np.abs(np.concatenate([rough[:1], rough, rough[-1:]]))
    edges = np.arange(distinct + 1) if distinct <= MOST_GROUPS else _graded_edges(distinct)
    width = (edges[1:] - edges[:-1]).astype(float)
    starts = starts[edges[:-1]]
    sizes = run_lengths(starts, x.size).astype(float)
    return Groups(
        x=np.add.reduceat(x, starts) / sizes,
        y=np.add.reduceat(y, starts) / sizes,
        count=sizes,
        rank=edges[:-1] + width / 2,
        width=width,
        rough=np.add.reduceat(rough, edges[:-1]) / width,
        samples=x,
        starts=starts,
        repeat_squares=np.add.reduceat(squares, edges[:-1]),
        repeat_freedom=x.size - distinct,
    )


def _graded_edges(n: int) -> Indices:
    """Cut `n` values into groups that shrink to single points at both ends, where steep arms are short."""
    ranks = np.geomspace(1, n / 2 + 1, 400) - 1
    cost = 0.4 * np.log1p(ranks) / np.log1p(n / 2) + 0.6 * ranks / (n / 2)
    half = np.interp(np.linspace(0, 1, MOST_GROUPS // 2, endpoint=False), cost, ranks).astype(np.intp)
    middle = [n // 2, n - n // 2] if n % 2 == 0 else []
    return np.unique(np.concatenate([[1, n - 1], half, middle, n - half]).astype(np.intp))
