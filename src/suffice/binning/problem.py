"""A table with its criterion and floors: all that a search needs to know."""

from dataclasses import dataclass, replace

import numpy as np

from suffice.binning.criteria import Criterion, resolve
from suffice.binning.floors import Floors
from suffice.binning.reports.assess import Assessment, assess
from suffice.binning.sampling import MOST_SAMPLE_ROWS, Pool, Subsample, draw, survey
from suffice.binning.space import Space, make_space
from suffice.core.blocks import MemorySource, Source, column_names
from suffice.core.workers import Workers
from suffice.rules.base import Rule


@dataclass(frozen=True)
class Problem:
    source: Source
    criterion: Criterion | None
    space: Space
    floors: Floors
    seed: int
    workers: Workers
    outcome: str | None = None  # "classes" or "number", if the scores are those of an observed outcome
    pool: Pool | None = None

    @property
    def labels_are_a_rule(self) -> bool:
        return not (self.floors or self.space.moments.signed or self.space.coords.n_nuisance)

    def on(self, source: MemorySource, floors: Floors | None = None) -> "Problem":
        """Pose the same problem on other rows."""
        space = self.space if source is self.source else make_space(source, self.criterion, self.workers)
        return replace(self, source=source, space=space, floors=self.floors if floors is None else floors)

    def sample(self, most_rows: int | None = None) -> Subsample:
        """Return all rows if they are in memory and not above `most_rows`, and otherwise a sample."""
        if isinstance(self.source, MemorySource) and most_rows is None:
            return Subsample(self.source, np.empty(0))
        evenly = bool(self.floors) or self.space.moments.signed
        most_rows = most_rows or MOST_SAMPLE_ROWS
        return draw(self.source, self.space, evenly, self.seed, self.workers, most_rows, self.pool)

    def on_sample(self, sample: Subsample) -> "Problem":
        share = 1.0 if sample.is_whole else float(sample.chances.min())
        return self.on(sample.source, replace(self.floors, effective_rows=self.floors.effective_rows * share))

    def assess(self, rule: Rule) -> Assessment:
        return assess(self.source, self.space, rule.label_block, rule.n_bins, self.workers)


def first_pass(
    source: Source, criterion: Criterion | None, seed: int, workers: Workers
) -> tuple[Space, Pool | None]:
    """Measure a source that is to be searched. A stream's samples are drawn on the way."""
    if isinstance(source, MemorySource):
        return make_space(source, criterion, workers), None
    resolve(criterion, column_names(source))  # a mistake in it should not wait for the pass
    moments, pool = survey(source, seed, workers)
    return make_space(source, criterion, workers, moments=moments), pool
