"""What all score providers share, and the one that wraps a function."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.blocks import score_block
from suffice.core.errors import InputError, listing
from suffice.core.frames import as_matrix
from suffice.core.score_table import ScoreTable
from suffice.core.values import as_vector, require_finite
from suffice.scores import quadrature
from suffice.scores.arguments import densities, function_of, row_count


class ScoreProvider(ABC):
    """Turns observations into named scores.

    Observations reach your functions as you gave them, except that lists and arrays of
    single precision become float64 arrays.
    """

    _expected_total: float | None = None
    _why_not_finite = ""

    @abstractmethod
    def _table(self, observations: Any) -> ScoreTable:
        """Return the scores, with NaN in rows that have none."""

    def _density(self, observations: Any) -> Floats:
        raise InputError(f"A {type(self).__name__} does not know the density. Pass it as density=.")

    def __call__(self, observations: Any, weights: Any = None) -> ScoreTable:
        """Return the scores, [rows, parameters], carrying `weights` if there are any."""
        table = self._table(prepared(observations))
        values, weights = table.values, _product(table.weights, weights, len(table))
        if weights is not None:
            values = score_block(values, weights, 0).scores
        if self._why_not_finite and not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0]
            raise InputError(f"Row {row} has no score for {table.names[column]!r}: {self._why_not_finite}")
        require_finite(values, "the scores", table.names)
        return ScoreTable(values, table.names, weights, table.estimated_by)

    def assign(self, rule: Any, observations: Any) -> Any:
        """Return the bin of each raw observation, under a rule that was fitted to this provider's scores."""
        if not hasattr(rule, "assign"):
            raise InputError(
                f"rule must be a fitted rule, such as a fit's .quantizer, not a {type(rule).__name__}."
            )
        return rule.assign(self(observations))

    def quadrature(
        self, box: Any, *, n_points: int | None = None, density: Callable[[Any], Any] | None = None
    ) -> ScoreTable:
        """Return weighted scores on a grid, which stand in for events and have no sampling noise.

        Parameters
        ----------
        box : (low, high), a sequence of such pairs, or a mapping of names to them
            Up to 4 dimensions. The model receives the grid in the same form: a vector,
            an array [points, dimensions], or a dictionary of columns.
        n_points : int, optional
            Points along each axis, rounded up to a multiple of 8. The grid may have 2**22 in all.
        density : callable, optional
            The density or rate at the reference point, for a provider that does not know it.
        """
        if density is None:
            return quadrature.integrate(self, self._density, box, n_points, self._expected_total)
        given = function_of(density, "density")
        return quadrature.integrate(self, lambda x: densities(given(x), "density", x), box, n_points, None)


class ScoreFunction(ScoreProvider):
    """Scores from a function that you wrote.

    Parameters
    ----------
    function : callable
        Maps observations to a vector, an array [rows, parameters], or named columns.
    names : sequence of str, optional
        The parameters. They name unnamed columns, and pick from named ones.
    estimated_by : str, optional
        What estimated the scores, if they are not exact.

    Examples
    --------
    >>> ScoreFunction(lambda x: {"mean": x, "width": x**2 - 1})([0.0, 2.0]).values.tolist()
    [[0.0, -1.0], [2.0, 3.0]]
    """

    def __init__(
        self,
        function: Callable[[Any], Any],
        names: Sequence[str] | None = None,
        *,
        estimated_by: str | None = None,
    ) -> None:
        self._function = function_of(function, "function")
        self._names = (
            None if names is None else (names,) if isinstance(names, str) else tuple(map(str, names))
        )
        if self._names and len(set(self._names)) < len(self._names):
            raise InputError(f"names repeats a name: {listing(self._names)}. Rename one.")
        self._estimated_by = estimated_by

    def _table(self, observations: Any) -> ScoreTable:
        values, found = as_matrix(self._function(observations), "the function's result", self._names)
        names = found or self._names or tuple(f"score_{j}" for j in range(values.shape[1]))
        if values.shape != (expected := (row_count(observations), len(names))):
            raise InputError(
                f"The function returned the shape {values.shape}, not {expected}: "
                "one row for each observation and one column for each parameter."
            )
        return ScoreTable(values, names, None, self._estimated_by)


def prepared(observations: Any) -> Any:
    if isinstance(observations, Mapping):
        return {name: prepared(column) for name, column in observations.items()}
    if isinstance(observations, list | tuple):
        try:
            observations = np.asarray(observations)
        except ValueError:  # rows of unequal length, which only the model can read
            return observations
    if isinstance(observations, np.ndarray) and observations.dtype.kind == "f":
        return observations.astype(np.float64, copy=False)
    return observations


def _product(own: Floats | None, given: Any, n_rows: int) -> Floats | None:
    if given is None:
        return own
    weights = as_vector(given, "weights", n_rows)
    require_finite(weights, "weights")
    return weights if own is None else own * weights
