"""Scores by differentiating a model. Use `LogDensity` if the number of events is fixed, else `Rate`."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.errors import InputError, SufficeWarning
from suffice.core.score_table import ScoreTable
from suffice.core.values import as_vector
from suffice.scores.arguments import (
    by_name,
    densities,
    finite,
    function_of,
    interval,
    require_known,
    row_count,
)
from suffice.scores.derivatives import derivative
from suffice.scores.provider import ScoreProvider

_NOTABLE_ERROR = 1e-3


class _Model(ScoreProvider):
    _why_not_finite = (
        "at or next to the reference point, the model is zero or not finite there. "
        "Remove that row, or move the reference point."
    )

    def __init__(
        self,
        function: Callable[..., Any],
        at: Mapping[str, float] | Sequence[float],
        *,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    ) -> None:
        self._function = function_of(function, "function")
        self._by_keyword = hasattr(at, "items") or np.ndim(at) != 1
        named = by_name(at if self._by_keyword else {f"theta_{j}": value for j, value in enumerate(at)}, "at")
        self._at = {name: finite(value, f"The value of {name!r} in at") for name, value in named.items()}
        given = by_name(bounds, "bounds") if bounds else {}
        require_known(given, self._at, "bounds")
        self._bounds = {n: interval(given.get(n, (None, None)), f"The bounds of {n!r}") for n in self._at}
        for name, (low, high) in self._bounds.items():
            if not low <= self._at[name] <= high:
                raise InputError(
                    f"at puts {name!r} at {self._at[name]:g}, outside its bounds ({low:g}, {high:g})."
                )

    def _logarithm(self, values: Floats) -> Floats:
        return values

    def _evaluate(self, observations: Any, changed: Mapping[str, float]) -> Any:
        # NumPy's scalars, unlike Python's, lift single-precision columns to double.
        point = np.array(list({**self._at, **changed}.values()))
        if self._by_keyword:
            return self._function(observations, **dict(zip(self._at, point, strict=True)))
        return self._function(observations, point)

    def _finite_logs(self, result: Any, n_rows: int) -> Floats:
        logs = self._logarithm(as_vector(result, "The function's result", n_rows))
        return np.where(np.isfinite(logs), logs, np.nan)

    def _shifted(self, observations: Any, name: str, value: float) -> Floats:
        n_rows, (low, high) = row_count(observations), self._bounds[name]
        try:
            result = self._evaluate(observations, {name: value}) if low <= value <= high else None
        except (ValueError, ArithmeticError, AssertionError):
            # The model ran at the reference point, so this is its way to refuse a value.
            result = None
        return np.full(n_rows, np.nan) if result is None else self._finite_logs(result, n_rows)

    def _table(self, observations: Any) -> ScoreTable:
        n_rows, columns = row_count(observations), []
        with np.errstate(all="ignore"):
            result = self._evaluate(observations, {})
            logs, kind = self._finite_logs(result, n_rows), np.asarray(result).dtype
            precision = float(np.finfo(kind).eps) if kind.kind == "f" and kind.itemsize < 8 else math.ulp(1)
            for name, value in self._at.items():
                slopes, error = derivative(partial(self._shifted, observations, name), value, logs, precision)
                columns.append(slopes)
                if error > _NOTABLE_ERROR:
                    warnings.warn(
                        f"The scores of {name!r} are unreliable: the model is noisy or not smooth at "
                        f"{value:g}. Give bounds= if that is a bound, or else write a ScoreFunction.",
                        SufficeWarning,
                        stacklevel=3,
                    )
        return ScoreTable(np.column_stack(columns), tuple(self._at))


class LogDensity(_Model):
    """Scores from a normalised log density, differentiated numerically.

    Parameters
    ----------
    function : callable
        Returns one value for each observation.
    at : mapping or sequence
        The reference point. A mapping is passed as ``function(observations, **parameters)``,
        and a sequence as ``function(observations, vector)``, with the names ``theta_0``, ``theta_1``, ...
    bounds : mapping of name to (low, high), optional
        The function is never called outside them. They are not needed if it returns NaN or
        raises a ValueError there.

    Examples
    --------
    >>> model = LogDensity(lambda t, life: -t / life - np.log(life), at={"life": 2.0})
    >>> model([0.0, 6.0]).values.round(6).tolist()
    [[-0.5], [1.0]]
    """

    _expected_total = 1.0

    def _density(self, observations: Any) -> Floats:
        with np.errstate(all="ignore"):
            result = self._evaluate(observations, {})
            return np.exp(as_vector(result, "The function's result", row_count(observations)))


class Rate(_Model):
    """Scores from the expected number of events per unit of the observables, differentiated numerically.

    Parameters
    ----------
    function : callable
        Returns the rate at each observation. It need not be normalised: a change in the total counts as
        information.
    at : mapping or sequence
        The reference point. A mapping is passed as ``function(observations, **parameters)``,
        and a sequence as ``function(observations, vector)``.
    bounds : mapping of name to (low, high), optional
        The function is never called outside them.

    Examples
    --------
    >>> Rate(lambda x, slope: 10 + slope * x, at={"slope": 0.0})([5.0]).values.round(6).tolist()
    [[0.5]]
    """

    def _logarithm(self, values: Floats) -> Floats:
        return np.log(values)

    def _density(self, observations: Any) -> Floats:
        return densities(self._evaluate(observations, {}), "the function", observations)
