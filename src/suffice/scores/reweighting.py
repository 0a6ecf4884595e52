"""Scores from each event's weight at varied values of the parameters."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.errors import InputError
from suffice.core.frames import as_matrix
from suffice.core.score_table import ScoreTable
from suffice.core.values import require_finite
from suffice.scores.arguments import by_name, finite, require_known
from suffice.scores.derivatives import slope_weights
from suffice.scores.provider import ScoreProvider

# A polynomial through more points than these mostly amplifies the rounding of stored weights.
_MOST_POINTS = 4
_ROUNDING = 1e-6  # of weights stored in single precision
_LIMIT = 1.96**2  # the χ² of a 95% interval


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
    quadratic : bool, or names of parameters
        Adds the coefficient of c² in the weight, over the nominal weight, as a further score called "c²".
        An effective coupling needs it where there is little interference. It takes two varied values.

    Examples
    --------
    >>> events = {"w": [2.0], "w_up": [2.5], "w_down": [1.5]}
    >>> VariedWeights("w", {"scale": ("w_up", "w_down")})(events).values.tolist()
    [[0.25]]
    >>> events = {"w": [2.0], "one": [3.5], "two": [7.0]}
    >>> scores = VariedWeights("w", {"c": {1: "one", 2: "two"}}, quadratic=True)(events)
    >>> scores.names, scores.values.tolist()
    (('c', 'c²'), [[0.25, 0.5]])
    """

    def __init__(
        self,
        nominal: str,
        variations: Mapping[str, Any],
        *,
        at: Mapping[str, float] | None = None,
        quadratic: bool | str | Collection[str] = False,
    ) -> None:
        variations, point = by_name(variations, "variations"), by_name(at, "at") if at else {}
        require_known(point, variations, "at")
        self._nominal = _column(nominal, "nominal")
        self._steps = {
            name: _steps(name, given, finite(point.get(name, 0), f"The value of {name!r} in at"))
            for name, given in variations.items()
        }
        self._quadratic = _chosen(quadratic, self._steps)

    def __call__(self, observations: Any, weights: Any = None) -> ScoreTable:
        """Return the scores, [rows, parameters], with the nominal weights times any `weights`."""
        table = super().__call__(observations, weights)
        assert table.weights is not None
        terms = dict(zip(table.names, table.values.T, strict=True))
        names = [*self._steps, *(f"{name}²" for name in self._quadratic)]
        cautions = [
            caution
            for name in self._steps
            if name not in self._quadratic and f"{name}²" in terms
            if (caution := _judge(name, terms[name], terms[f"{name}²"], np.abs(table.weights)))
        ]
        values = np.column_stack([terms[name] for name in names])
        if cautions and not values.any():
            raise InputError(f"The weights have no linear term, so every score is 0. {cautions[0]}")
        return replace(table, values=values, names=tuple(names), cautions=tuple(cautions))

    def _table(self, observations: Any) -> ScoreTable:
        """Return the linear terms, and the quadratic ones of all parameters that have two varied values."""
        wanted = tuple(
            dict.fromkeys([self._nominal, *(c for steps in self._steps.values() for c in steps.values())])
        )
        weights, names = as_matrix(observations, "the observations", wanted)
        if names is None:
            raise InputError("The observations must name their columns. Pass a data frame or a dictionary.")
        require_finite(weights, "the observations", names)
        nominal = weights[:, 0].copy()
        terms = {}
        for name, steps in self._steps.items():
            varied = weights[:, [wanted.index(column) for column in steps.values()]]
            changes = varied - nominal[:, None]
            terms[name] = changes @ slope_weights(tuple(steps))
            if len(steps) > 1:
                terms[f"{name}²"] = changes @ _curvature_weights(tuple(steps))
                # Without interference the slope is rounding alone, which a fit would take for a direction.
                rounding = _ROUNDING * np.abs(varied) @ np.abs(slope_weights(tuple(steps)))
                if (np.abs(terms[name]) <= rounding).all() and (1e3 * rounding < np.abs(changes).T).any():
                    terms[name][:] = 0.0
        slopes = np.column_stack(list(terms.values()))
        asked = [name in self._steps or name[:-1] in self._quadratic for name in terms]
        if (lost := (nominal == 0) & slopes[:, asked].any(1)).any():
            raise InputError(
                f"Row {lost.argmax()} has no nominal weight but has varied ones, so its score is infinite. "
                "Remove such rows, or choose a reference point at which they have weight."
            )
        values = slopes / np.where(nominal == 0, 1, nominal)[:, None]
        return ScoreTable(values, tuple(terms), nominal, "differences of varied weights")


def _chosen(quadratic: Any, steps: Mapping[str, Mapping[float, str]]) -> list[str]:
    if isinstance(quadratic, bool | np.bool_):
        quadratic = list(steps) if quadratic else []
    names = dict.fromkeys([quadratic] if isinstance(quadratic, str) else quadratic)
    require_known(names, steps, "quadratic")
    for name in steps:
        if f"{name}²" in steps:
            raise InputError(
                f"A parameter is called '{name}²', as the quadratic term of {name!r} is. Rename it."
            )
        if name in names and len(steps[name]) < 2:
            raise InputError(
                f"The quadratic term of {name!r} needs the weights at two varied values, not one."
            )
    return list(names)


def _curvature_weights(offsets: Sequence[float]) -> Floats:
    """Weights on `f(offset) - f(0)` that give the coefficient of c² in the polynomial through them."""
    return slope_weights(offsets) * [-sum(1 / b for b in offsets if b != a) for a in offsets]


def _judge(name: str, linear: Floats, square: Floats, weights: Floats) -> str | None:
    """Say if a squared amplitude, which is never negative, excludes more than the interference does."""
    by_linear, by_square = weights @ linear**2, weights @ square**2
    if by_square * _LIMIT <= by_linear**2 or weights @ square.clip(max=0) ** 2 > 0.01 * by_square:
        return None
    reach = f"{(_LIMIT / by_linear) ** 0.5:.3g}" if by_linear else "none"
    return (
        f"If the weights are expected events, the quadratic term of {name!r} will set its limit: about "
        f"{(_LIMIT / by_square) ** 0.25:.3g} unbinned, where the linear term alone gives {reach}. "
        f"These scores ignore that term. Pass quadratic={name!r} to VariedWeights."
    )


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
