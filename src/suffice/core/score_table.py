"""Scores that know their names, their weights and where they came from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.errors import listing


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """Named scores, accepted wherever scores are. Providers return one.

    Attributes
    ----------
    values : array, [rows, parameters]
    names : tuple of str
        Every one is a score, whatever it is called.
    weights : array or None
        The weights that go with the rows. They are used unless others are given.
    estimated_by : str or None
        What estimated the scores, if they are not exact. Reports pass it on.
    outcome : {"classes", "number"} or None
        Set by `outcome_scores`. The bins' means are then learnt too, and held-out rows judge them.
    cautions : tuple of str
        What the scores leave out. A fit repeats these among its warnings.
    outcome_means : mapping or None
        Set by `outcome_scores`: the mean of the outcome, or the rate of each class, that was taken off.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> table = sf.ScoreTable(np.array([[1.0], [-2.0]]), ("mass",), weights=np.array([3.0, 1.0]))
    >>> sf.fisher_information(table).tolist()
    [[7.0]]
    """

    values: Floats
    names: tuple[str, ...]
    weights: Floats | None = None
    estimated_by: str | None = None
    outcome: Literal["classes", "number"] | None = None
    cautions: tuple[str, ...] = ()
    outcome_means: Mapping[str, float] | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, values=self.values[rows], weights=weights)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<ScoreTable of {len(self):,} rows: {listing(self.names)}>"
