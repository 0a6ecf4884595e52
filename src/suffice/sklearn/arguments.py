"""Checks that the estimators share, in the terms that scikit-learn expects."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from suffice.core.arrays import Floats
from suffice.core.errors import InputError, SufficeWarning
from suffice.core.frames import named_columns


def checked_table(estimator: Any, X: Any, reset: bool) -> tuple[Any, list[str], int]:
    """Make scikit-learn's checks. Return a table whose columns keep their types, its names and its length."""
    is_frame = hasattr(X, "columns")
    with as_input_error():
        if not is_frame:
            # NumPy would turn every number in a list into text, if one column holds text.
            rows = np.array(X, object) if isinstance(X, list | tuple) else X
            X = check_array(rows, dtype=None, ensure_all_finite=False, ensure_min_samples=2 if reset else 1)
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    names = list(getattr(estimator, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])]))
    if is_frame and list(X.columns) == names:
        return X, names, len(X)
    columns = (named_columns(X, "X") or {}).values() if is_frame else X.T
    return dict(zip(names, columns, strict=True)), names, len(X)


def checked_target(y: Any) -> Any:
    if y is None:
        raise InputError("Binning features requires y to be passed, but the target y is None. Pass y.")
    return y if hasattr(y, "__len__") else np.asarray(y)


def usual_count(rank: int) -> int:
    return max(8, 2 * rank + 2)


def quietly() -> Any:
    return warnings.catch_warnings(action="ignore", category=SufficeWarning)


def count_distinct(rows: Floats, enough: int) -> int:
    """Count distinct rows up to `enough`, which the first few usually reach."""
    for part in (rows[: 16 * enough], rows):
        if (found := len(np.unique(comparable(part), axis=0))) >= enough:
            return enough
    return found


def comparable(rows: Floats) -> Floats:
    return np.where(np.isnan(rows), np.inf, rows)


def checked_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    with as_input_error():
        weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise InputError(
            f"sample_weight has the shape {weights.shape}. Give one for each of the {n_rows:,} rows."
        )
    if not weights.any():
        raise InputError("Every sample weight is zero. Give some rows a positive one.")
    return np.asarray(weights)


@contextmanager
def as_input_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None
