"""Free-form bins in score space."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from suffice.compiled.planes import highest_planes
from suffice.core.arrays import Floats, Labels, Names
from suffice.core.checks import whole_number
from suffice.core.errors import InputError
from suffice.core.limits import MOST_BINS
from suffice.core.values import require_finite
from suffice.core.workers import Workers
from suffice.display.summary import Grid, Summary
from suffice.rules import saved
from suffice.rules.base import Rule
from suffice.rules.export import cpp, sql


@dataclass(frozen=True, repr=False, eq=False)
class Quantizer(Rule):
    """Free-form bins: a row with scores s goes to `argmax(slopes @ s + offsets)`, the lowest on a tie.

    Parameters
    ----------
    slopes : array, [bins, columns]
    offsets : array, [bins]
    names : sequence of str, optional
        The columns that the rule reads.
    definitions, selection : optional
        The expressions that derive some of those, and the condition that chose the rows.

    Examples
    --------
    >>> Quantizer([[-1, 0], [1, 0], [0, 1]], [0, 0, -1]).assign([[-2, 0], [2, 0], [0, 2]]).tolist()
    [0, 1, 2]
    """

    slopes: Floats  # [bins, columns]
    offsets: Floats
    names: Names = None

    kind = "planes"
    reads_only_numbers = True

    def __post_init__(self) -> None:
        slopes = saved.numbers(self.slopes, "slopes", None, None)
        whole_number("the number of bins", len(slopes), 1, MOST_BINS + 1)
        self.store(slopes=slopes, offsets=saved.numbers(self.offsets, "offsets", len(slopes)))
        self.check_inputs(whole_number("the number of columns", slopes.shape[1], 1))

    @classmethod
    def from_planes(cls, planes: Floats, names: Names) -> Self:
        return cls(planes[:, :-1], planes[:, -1], names)

    def content(self) -> dict[str, Any]:
        return {"slopes": self.slopes.tolist(), "offsets": self.offsets.tolist()}

    @classmethod
    def from_content(cls, content: Any, **shared: Any) -> Self:
        slopes, offsets = saved.entries(content, "slopes", "offsets")
        return cls(slopes, offsets, **shared)

    @property
    def n_bins(self) -> int:
        return len(self.offsets)

    @property
    def planes(self) -> Floats:
        """The slopes, with the offsets as a last column."""
        return np.column_stack([self.slopes, self.offsets])

    def predict_scores(self, scores: Any, *, n_threads: int | None = None) -> Any:
        """Return each row's bin, as `assign` does for every kind of rule."""
        return self.assign(scores, n_threads=n_threads)

    def label(self, values: Floats, workers: Workers) -> Labels:
        labels, finite = highest_planes(values, self.planes, workers)
        if not finite:
            require_finite(values, "scores", self.names)
            raise InputError(f"The scores reach {np.abs(values).max():g}, which is too large for this rule.")
        return labels

    def sql_expression(self, writer: sql.SqlWriter) -> str:
        return writer.planes(self.slopes, self.offsets)

    def cpp_statements(self) -> list[str]:
        return cpp.plane_statements(self.slopes, self.offsets)

    def column_names(self) -> Sequence[str]:
        return self.names or [f"score_{j}" for j in range(self.n_columns)]

    def summary(self) -> Summary:
        rows = [[k, *row] for k, row in enumerate(self.planes.tolist())]
        return Summary(
            f"A rule with {self.n_bins} bins. "
            "Each row goes to the bin with the highest slopes · scores + offset.",
            self.origin_facts(),
            [Grid("Slopes and offsets", ["bin", *self.column_names(), "offset"], rows)],
        )
