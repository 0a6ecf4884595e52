"""Scores for a mixture whose densities are known only through estimated ratios."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.checks import non_negative
from suffice.core.errors import InputError, SufficeWarning, listing
from suffice.core.frames import as_matrix
from suffice.core.values import as_vector, require_finite
from suffice.scores.arguments import function_of, row_count
from suffice.scores.closure import Closure, check_closure
from suffice.scores.mixtures import Amounts, Components
from suffice.scores.provider import prepared

# Generous enough for probabilities that were stored with two decimals.
_SUM_TOLERANCE = 0.02


class DensityRatios(Components):
    """Scores from estimated ratios of the components' densities.

    Parameters
    ----------
    ratios : callable or None
        Returns [rows, components]: each normalised density over any common one. Named columns are
        matched by name. For two components, one column is the first's density over the second's.
        With None, the observations are those ratios.
    yields, fractions : mapping of name to float
        The expected events of each component or, if their number is fixed, shares that sum to 1.

    Examples
    --------
    >>> DensityRatios(None, fractions={"s": 0.5, "b": 0.5})([3.0]).values.tolist()
    [[1.0]]
    """

    _estimated_by = "density ratios"

    def __init__(
        self, ratios: Callable[[Any], Any] | None, *, yields: Amounts = None, fractions: Amounts = None
    ) -> None:
        super().__init__(yields, fractions)
        if len(self._names) < 2:
            raise InputError(f"Ratios need two components or more, and there is only {listing(self._names)}.")
        self._function = None if ratios is None else function_of(ratios, "ratios")

    def _outputs(self, observations: Any, what: str) -> Floats:
        result = observations if self._function is None else self._function(observations)
        is_one_column = np.ndim(result) == 1 and not getattr(getattr(result, "dtype", None), "names", None)
        outputs = (
            as_vector(result, what)[:, None] if is_one_column else as_matrix(result, what, self._names)[0]
        )
        n_rows, width = row_count(observations), len(self._names)
        if outputs.shape != (n_rows, width) and (outputs.shape, width) != ((n_rows, 1), 2):
            raise InputError(
                f"The shape of {what} is {outputs.shape}, not {(n_rows, width)}: "
                f"one row for each observation and one column for each of {listing(self._names)}."
            )
        if (outputs < 0).any():
            row = int((outputs < 0).any(1).argmax())
            raise InputError(
                f"Row {row} of {what} has {outputs[row].min():g}. They cannot be logarithms or logits."
            )
        return outputs

    def _components(self, observations: Any) -> Floats:
        ratios = self._outputs(observations, "the ratios")
        return ratios if ratios.shape[1] > 1 else np.column_stack([ratios, np.ones(len(ratios))])

    def closure(
        self, observations: Any, labels: Any, weights: Any = None, *, tolerance: float = 0.05
    ) -> Closure:
        """Check the ratios against labelled rows that they were not trained on, and warn if they fail.

        Parameters
        ----------
        observations
        labels : array
            The name of each row's true component. The components may come in any proportions.
        weights : array, optional
        tolerance : float
            The relative error in a ratio that is accepted, however many rows show it.
        """
        tolerance = non_negative("tolerance", tolerance)
        components = self._components(prepared(observations))
        weights = (
            np.ones(len(components)) if weights is None else as_vector(weights, "weights", len(components))
        )
        require_finite(weights, "weights")
        result = check_closure(components, self._names, labels, weights, tolerance)
        if not result.passes:
            warnings.warn(result.summary().verdict, SufficeWarning, stacklevel=2)
        return result


class ClassifierRatios(DensityRatios):
    """Scores from a classifier's probabilities, corrected for the proportions that it was trained on.

    Parameters
    ----------
    classifier : fitted classifier, callable or None
        Has ``predict_proba``, and ``classes_`` that are the components' names; or returns probabilities,
        [rows, components]. For two components, one column is the first's probability.
        With None, the observations are those probabilities.
    training_priors : mapping of name to float
        Each class's total weight in training, class weights included. Only the proportions matter.
    yields, fractions : mapping of name to float
        The expected events of each component or, if their number is fixed, shares that sum to 1.

    Examples
    --------
    >>> scores = ClassifierRatios(None, training_priors={"s": 3, "b": 1}, yields={"s": 1, "b": 1})
    >>> scores([0.75]).values.tolist()
    [[0.5, 0.5]]
    """

    _estimated_by = "a classifier"

    def __init__(
        self,
        classifier: Any,
        *,
        training_priors: Mapping[str, float],
        yields: Amounts = None,
        fractions: Amounts = None,
    ) -> None:
        if classifier is not None:
            function_of(
                getattr(classifier, "predict_proba", classifier), "classifier, if it has no predict_proba,"
            )
        super().__init__(getattr(classifier, "predict_proba", classifier), yields=yields, fractions=fractions)
        priors = self._in_order(training_priors, "training_priors")
        self._priors = np.array(
            [non_negative(f"{name!r} in training_priors", priors[name]) for name in priors]
        )
        if not self._priors.all():
            raise InputError(
                f"{self._names[self._priors.argmin()]!r} in training_priors is 0. Train on every component."
            )
        if hasattr(classifier, "predict_proba"):
            if not hasattr(classifier, "classes_"):
                raise InputError("classifier has no classes_. Fit it first, or pass its predict_proba.")
            positions = {name: j for j, name in enumerate(classifier.classes_)}
            order = list(self._in_order(positions, "The classifier's classes_").values())
            self._function = lambda observations: np.asarray(classifier.predict_proba(observations))[:, order]

    def _components(self, observations: Any) -> Floats:
        found = self._outputs(observations, "the probabilities")
        if found.shape[1] == 1:
            found = np.column_stack([found, np.maximum(1 - found, 0)])
        if (bad := np.abs(found.sum(1) - 1) > _SUM_TOLERANCE).any():
            raise InputError(
                f"The probabilities in row {bad.argmax()} sum to {found[bad.argmax()].sum():g}, not 1. "
                "Give one for every class, or use DensityRatios."
            )
        return np.asarray(found / self._priors)
