"""Scores from each event's weight at varied values of the parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from suffice.core.errors import InputError
from suffice.core.frames import as_matrix
from suffice.core.score_table import ScoreTable
from suffice.core.values import require_finite
from suffice.scores.arguments import by_name, finite, require_known
from suffice.scores.derivatives import slope_weights
from suffice.scores.provider import ScoreProvider

# A polynomial through more points than these mostly amplifies the rounding of stored weights.
_MOST_POINTS = 4


class VariedWeights(ScoreProvider):
    """Scores from a table's columns of weights, as generators and systematic variations supply.

    A score is the slope of the polynomial through an event's nominal weight and its four nearest
    varied ones, over the nominal weight. The scores carry the nominal weights, times any given in the call.

    Parameters
    ----------
    nominal : str
        The column of weights at the reference point.
    variations : mapping
        For each parameter, ``{value: column}`` with one value or more, or ``(up, down)``
        for the columns one unit above and below. They hold whole weights, not factors.
    at : mapping of name to float, optional
        The reference point. A parameter that it leaves out is at 0.

    Examples
    --------
    >>> events = {"w": [2.0], "w_up": [2.5], "w_down": [1.5]}
    >>> VariedWeights("w", {"scale": ("w_up", "w_down")})(events).values.tolist()
    [[0.25]]
    """

    def __init__(
        self, nominal: str, variations: Mapping[str, Any], *, at: Mapping[str, float] | None = None
    ) -> None:
        variations, point = by_name(variations, "variations"), by_name(at, "at") if at else {}
        require_known(point, variations, "at")
        self._nominal = _column(nominal, "nominal")
        self._steps = {
            name: _steps(name, given, finite(point.get(name, 0), f"The value of {name!r} in at"))
            for name, given in variations.items()
        }

    def _table(self, observations: Any) -> ScoreTable:
        wanted = tuple(
            dict.fromkeys([self._nominal, *(c for steps in self._steps.values() for c in steps.values())])
        )
        weights, names = as_matrix(observations, "the observations", wanted)
        if names is None:
            raise InputError("The observations must name their columns. Pass a data frame or a dictionary.")
        require_finite(weights, "the observations", names)
        nominal = weights[:, 0].copy()
        slopes = np.column_stack(
            [
                (weights[:, [wanted.index(c) for c in steps.values()]] - nominal[:, None])
                @ slope_weights(tuple(steps))
                for steps in self._steps.values()
            ]
        )
        if (lost := (nominal == 0) & slopes.any(1)).any():
            raise InputError(
                f"Row {lost.argmax()} has no nominal weight but has varied ones, so its score is infinite. "
                "Remove such rows, or choose a reference point at which they have weight."
            )
        values = slopes / np.where(nominal == 0, 1, nominal)[:, None]
        return ScoreTable(values, tuple(self._steps), nominal, "differences of varied weights")


def _steps(name: str, given: Any, reference: float) -> dict[float, str]:
    """The columns of one parameter, by their distance from the reference point."""
    what = f"The variation {name!r}"
    if isinstance(given, tuple | list) and len(given) == 2:
        return {1.0: _column(given[0], what), -1.0: _column(given[1], what)}
    if not isinstance(given, Mapping) or not given:
        raise InputError(
            f"{what} must be (up, down) or {{value: column}}, not a {type(given).__name__} like this."
        )
    steps = {
        finite(value, f"Each key of the variation {name!r}") - reference: _column(c, what)
        for value, c in given.items()
    }
    if 0 in steps:
        raise InputError(
            f"{what} includes {reference:g}, which is the reference point. Leave that column out, or set at=."
        )
    return {step: steps[step] for step in sorted(steps, key=abs)[:_MOST_POINTS]}


def _column(name: Any, what: str) -> str:
    if not isinstance(name, str):
        raise InputError(
            f"{what} must give a column's name, not a {type(name).__name__}. Put arrays in the table."
        )
    return name
