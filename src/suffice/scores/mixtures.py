"""Scores for the amounts of the components of a mixture."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.checks import non_negative
from suffice.core.errors import InputError, listing
from suffice.core.score_table import ScoreTable
from suffice.scores.arguments import by_name, densities, function_of, require_known
from suffice.scores.provider import ScoreProvider

Amounts = Mapping[str, float] | None


class Components(ScoreProvider):
    """What mixtures share. A factor common to a row's densities cancels, so their ratios are enough."""

    _estimated_by: str | None = None
    _why_not_finite = (
        "the mixture is zero or not finite there. Remove that row, or add a component that covers it."
    )

    def __init__(self, yields: Amounts, fractions: Amounts) -> None:
        if (yields is None) == (fractions is None):
            raise InputError("Give either yields, if the number of events is measured too, or fractions.")
        self._has_yields = fractions is None
        what = "yields" if self._has_yields else "fractions"
        given = by_name(yields if self._has_yields else fractions, what)
        self._names = tuple(given)
        self._amounts = np.array([non_negative(f"{name!r} in {what}", given[name]) for name in given])
        total = float(self._amounts.sum())
        if not total:
            raise InputError(f"The {what} are all 0. Make one positive.")
        if not self._has_yields and (len(given) < 2 or abs(total - 1) > 1e-6):
            raise InputError(
                f"fractions must cover two components or more and sum to 1, but those of {listing(given)} "
                f"sum to {total:.7g}. Give every component's, or pass yields."
            )

    @abstractmethod
    def _components(self, observations: Any) -> Floats:
        """Return [rows, components], in proportion to the normalised densities."""

    def _in_order(self, given: Any, what: str) -> dict[str, Any]:
        named = by_name(given, what)
        require_known(named, dict.fromkeys(self._names), what)
        if absent := [name for name in self._names if name not in named]:
            raise InputError(f"{what} lacks {listing(absent)}. Give an entry for every component.")
        return {name: named[name] for name in self._names}

    def _table(self, observations: Any) -> ScoreTable:
        components = self._components(observations)
        with np.errstate(all="ignore"):
            values = components / (components @ self._amounts)[:, None]
            if self._has_yields:
                return ScoreTable(values, self._names, None, self._estimated_by)
            return ScoreTable(values[:, :-1] - values[:, -1:], self._names[:-1], None, self._estimated_by)


class Mixture(Components):
    """Scores from the normalised densities of a mixture's components.

    Parameters
    ----------
    components : mapping of name to callable
        Each returns its density at the observations.
    yields : mapping of name to float
        Expected numbers of events. Each is a parameter, and may be 0.
    fractions : mapping of name to float
        In place of `yields`, if the number of events is fixed. They sum to 1, so all but
        the last are parameters.

    Examples
    --------
    >>> shapes = {"rising": lambda x: 2 * x, "flat": np.ones_like}
    >>> Mixture(shapes, yields={"rising": 1, "flat": 2})([1.0]).values.tolist()
    [[0.5, 0.25]]
    """

    def __init__(
        self,
        components: Mapping[str, Callable[[Any], Any]],
        *,
        yields: Amounts = None,
        fractions: Amounts = None,
    ) -> None:
        super().__init__(yields, fractions)
        self._expected_total = float(self._amounts.sum())
        self._functions = {
            f"the component {name!r}": function_of(function, f"The component {name!r}")
            for name, function in self._in_order(components, "components").items()
        }

    def _components(self, observations: Any) -> Floats:
        return np.column_stack(
            [densities(f(observations), what, observations) for what, f in self._functions.items()]
        )

    def _density(self, observations: Any) -> Floats:
        return np.asarray(self._components(observations) @ self._amounts)
