"""The values that a learnt rule was trained on, so that it can say when it is given quite others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from suffice.core.arrays import Floats, Names
from suffice.core.checks import whole_number
from suffice.rules import saved

JUDGED_ROWS, LEAST_ROWS = 1000, 20
# A selection can confine events to a small part of a feature's range, but hardly to so small a part.
SHRUNKEN = 0.01


@dataclass(frozen=True)
class TrainingRange:
    column: int
    least: float
    most: float
    typical: float  # the median size of the values other than 0

    def __post_init__(self) -> None:
        whole_number("a range's column", self.column, 0)
        saved.numbers([self.least, self.most, self.typical], "a range", 3)

    def excludes(self, values: Floats) -> bool:
        """Whether most values lie outside, or all are tiny. Zeros and sentinels survive a change of unit."""
        values = values[~np.isnan(values) & (values != 0) & (values != self.least)]
        if len(values) < LEAST_ROWS:
            reach = 10 * (self.most - self.least)
            return bool(len(values) and (np.abs(values - values.clip(self.least, self.most)) > reach).all())
        outside = (values < self.least) | (values > self.most)
        return bool(outside.mean() > 0.5 or np.quantile(np.abs(values), 0.9) < SHRUNKEN * self.typical)


def out_of_range(values: Floats, ranges: Sequence[TrainingRange], names: Names) -> Iterator[str]:
    some = values[:: len(values) // JUDGED_ROWS + 1]
    for known in ranges:
        if known.excludes(some[:, known.column]):
            name = names[known.column] if names else known.column
            yield (
                f"The column {name!r} is far from the values that the rule was trained on, which run from "
                f"{known.least:.4g} to {known.most:.4g}. Its median here is "
                f"{np.nanmedian(some[:, known.column]):.4g}. Check its unit, such as MeV for GeV."
            )
