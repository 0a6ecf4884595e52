"""Scores for people with no model: bins that keep them say the most about an observed outcome."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from suffice.core.arrays import Floats
from suffice.core.errors import InputError
from suffice.core.inputs import ScoreTable, as_numbers, as_vector, named_columns, require_finite

MOST_CLASSES = 100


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

    Examples
    --------
    >>> scores = outcome_scores(["no", "no", "no", "yes"])
    >>> scores.names, scores.values.ravel().tolist()
    (('outcome=yes',), [-0.25, -0.25, -0.25, 0.75])
    """
    name, column = _only_column(outcome)
    what = "The outcome" if name is None else f"The outcome {name!r}"
    values, missing = _read(column, what)
    weights = None if weights is None else as_vector(weights, "weights", len(values))
    counts = np.ones(len(values)) if weights is None else weights
    require_finite(counts, "weights")
    if not counts.sum() > 0:
        raise InputError(f"{what} needs rows with a positive total weight, but has {counts.sum():g}.")
    used = counts != 0
    if (missing := missing & used).any():
        raise InputError(
            f"{what} is missing or infinite in {missing.sum():,} of {len(values):,} rows, first at row "
            f"{missing.argmax()}. Remove those rows or fill them in."
        )
    distinct, is_text = np.unique(values[used]), values.dtype.kind == "U"
    if len(distinct) < 2:
        raise InputError(f"{what} is always {_label(distinct[0])!r}, so no bins can say anything about it.")
    if classes is None:
        classes = is_text or len(distinct) == 2 or str(getattr(column, "dtype", "")) == "category"
    name = name or "outcome"
    if not classes:
        return _centred(as_numbers(column if is_text else values, what)[:, None], (name,), counts, weights)
    if len(distinct) > MOST_CLASSES:
        raise InputError(
            f"{what} has {len(distinct):,} classes, like an identifier, and the limit is {MOST_CLASSES}. "
            "Choose another column, merge rare classes, or give it as a number."
        )
    names = tuple(f"{name}={_label(value)}" for value in distinct[1:])
    return _centred((values[:, None] == distinct[1:]).astype(np.float64), names, counts, weights)


def _only_column(outcome: Any) -> tuple[str | None, Any]:
    columns = named_columns(outcome, "outcome")
    if columns is not None and len(columns) != 1:
        raise InputError(f"outcome must be one column, but has {len(columns)}. Choose one.")
    return (None, outcome) if columns is None else next(iter(columns.items()))


def _read(column: Any, what: str) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Return the outcome as text or as numbers, and which rows lack it."""
    # NumPy would turn a NaN in a list of text into the class "nan".
    values = np.asarray(column, dtype=object if isinstance(column, list | tuple) else None)
    if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
        raise InputError(f"{what} must hold one value for each row, but has the shape {values.shape}.")
    values = values.ravel()
    missing = (
        np.ma.getmaskarray(column).ravel() if np.ma.isMaskedArray(column) else np.zeros(len(values), bool)
    )
    if values.dtype.kind in "OT":
        items = values.tolist()
        missing = missing | np.array([_is_missing(item) for item in items], bool)
        present = [item for item, absent in zip(items, missing, strict=True) if not absent]
        if any(isinstance(item, list | tuple | dict | np.ndarray) for item in present):
            raise InputError(f"{what} must hold one value for each row, not a collection. Choose one.")
        if not any(isinstance(item, str | bytes) for item in present):
            found = np.array(present)
            values = np.zeros(len(items), found.dtype)
            values[~missing] = found
        else:
            values = np.array([_text(item) for item in items])
    if values.dtype.kind == "S":
        values = np.array([_text(item) for item in values.tolist()], str)
    if values.dtype.kind == "U":
        return values, missing | (np.strings.strip(values) == "")
    # Integers stay as they are, since long codes do not survive as floats.
    values = values if values.dtype.kind in "biu" else as_numbers(values, what)
    return values, missing | ~np.isfinite(values)


def _is_missing(item: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA does not know.
    return item is None or not isinstance(same := item == item, bool | np.bool_) or not same


def _text(item: Any) -> str:
    return item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item)


def _label(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _centred(values: Floats, names: tuple[str, ...], counts: Floats, weights: Floats | None) -> ScoreTable:
    used = (counts != 0)[:, None]
    mean = counts @ np.where(used, values, 0) / counts.sum()
    return ScoreTable(np.where(used, values - mean, 0), names, weights)
