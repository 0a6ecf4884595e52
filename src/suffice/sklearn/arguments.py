"""Checks that the estimators share, in the terms that scikit-learn expects."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import check_array

from suffice.core.arrays import Floats
from suffice.core.errors import InputError

if TYPE_CHECKING:
    pass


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
