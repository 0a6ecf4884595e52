"""Scores for people with no model: bins that keep them say the most about an observed outcome."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suffice.core.arrays import Floats
from suffice.core.errors import InputError
from suffice.core.frames import named_columns
from suffice.core.score_table import ScoreTable
from suffice.core.values import (
    Classes,
    as_classes,
    as_column,
    as_numbers,
    as_vector,
    class_name,
    require_finite,
)

MOST_CLASSES = 100


class Observed(NamedTuple):
    """An outcome that has been checked. `values` are those of the `used` rows, which have a weight."""

    name: str
    values: Floats | Classes
    weights: Floats | None  # of all rows
    used: NDArray[np.bool_]


def outcome_scores(outcome: Any, weights: Any = None, *, classes: bool | None = None) -> ScoreTable:
    """Turn an observed outcome into scores, for `fit_edges` or `fit_cuts` to bin features by.

    A number gives one centred column, so that efficiency is the share of its variance that the bins
    explain. Classes give the centred indicator of every class but the first in sorted order.

    Parameters
    ----------
    outcome : array, series or table of one column
    weights : array, optional
        A row of weight 0 is ignored, and may lack its outcome.
    classes : bool, optional
        By default text, booleans, categoricals and two distinct numbers are classes.

    Returns
    -------
    ScoreTable

    Examples
    --------
    >>> scores = outcome_scores(["no", "no", "no", "yes"])
    >>> scores.names, scores.values.ravel().tolist()
    (('outcome=yes',), [-0.25, -0.25, -0.25, 0.75])
    """
    name, values, weights, used = read_outcome(outcome, weights, classes)
    if isinstance(values, Classes):
        names = tuple(f"{name}={label}" for label in values.names)
        columns = values.codes[:, None] == np.arange(len(names))
    else:
        names, columns = (name,), values[:, None]
    means = np.average(columns, axis=0, weights=None if weights is None else weights[used])
    first = 1 if isinstance(values, Classes) else 0  # the first class is what the others leave
    scores = np.zeros((len(used), len(names) - first))
    scores[used] = columns[:, first:] - means[first:]
    return ScoreTable(
        scores,
        names[first:],
        weights,
        outcome="classes" if isinstance(values, Classes) else "number",
        outcome_means=dict(zip(names, means.tolist(), strict=True)),
    )


def read_outcome(outcome: Any, weights: Any, classes: bool | None) -> Observed:
    name, column = _only_column(outcome)
    what = "The outcome" if name is None else f"The outcome {name!r}"
    values = as_column(column, what)
    is_text = values.dtype.kind == "U"
    weights = None if weights is None else as_vector(weights, "weights", len(values))
    counts = np.ones(len(values)) if weights is None else weights
    require_finite(counts, "weights")
    if not counts.sum() > 0:
        raise InputError(f"{what} needs rows with a positive total weight, but has {counts.sum():g}.")
    used = counts != 0
    is_categorical = str(getattr(column, "dtype", "")) == "category"
    if classes is None:
        classes = is_text or is_categorical or _has_two_values(values[used])
    labels = as_classes(values[used], what) if classes else None
    missing = np.zeros(len(values), bool)
    missing[used] = labels.codes < 0 if labels else ~np.isfinite(as_numbers(values, what)[used])
    if missing.any():
        raise InputError(
            f"{what} is missing or infinite in {missing.sum():,} of {len(values):,} rows, first at row "
            f"{missing.argmax()}. Remove those rows or fill them in."
        )
    if (values[used] == values[used][0]).all() or (labels and len(labels.names) < 2):
        raise InputError(
            f"{what} is always {class_name(values[used][0])!r}, so no bins can say anything about it."
        )
    name = name or "outcome"
    if labels is None:
        return Observed(name, as_numbers(values, what)[used], weights, used)
    if len(labels.names) > MOST_CLASSES:
        raise InputError(
            f"{what} has {len(labels.names):,} classes, like an identifier, and the limit is {MOST_CLASSES}. "
            "Choose another column, merge rare classes, or give it as a number."
        )
    return Observed(name, labels, weights, used)


def _only_column(outcome: Any) -> tuple[str | None, Any]:
    columns = named_columns(outcome, "outcome")
    if columns is not None and len(columns) != 1:
        raise InputError(f"outcome must be one column, but has {len(columns)}. Choose one.")
    return (None, outcome) if columns is None else next(iter(columns.items()))


def _has_two_values(values: NDArray[Any]) -> bool:
    return values.dtype.kind in "biuf" and len(np.unique(values[np.isfinite(values)])) == 2
