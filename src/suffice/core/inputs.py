"""From what callers hold in memory (arrays, frames, mappings) to float64 matrices with column names."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from suffice.core.arrays import Floats, Labels
from suffice.core.blocks import UNIT_WEIGHTS, MemorySource
from suffice.core.errors import InputError, listing
from suffice.core.names import is_identifier_name, is_saved_index_name, is_weight_name

MOST_BINS = 1024
MOST_PARAMETERS = 100

Names = tuple[str, ...] | None


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """Named scores, accepted wherever scores are. Providers return one.

    Attributes
    ----------
    values : array, [rows, parameters]
    names : tuple of str
    weights : array or None
        The weights that go with the rows. They are used unless others are given.
    estimated_by : str or None
        What estimated the scores, if they are not exact. Reports pass it on.
    """

    values: Floats
    names: tuple[str, ...]
    weights: Floats | None = None
    estimated_by: str | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "ScoreTable":
        weights = None if self.weights is None else self.weights[rows]
        return ScoreTable(self.values[rows], self.names, weights, self.estimated_by)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<ScoreTable of {len(self):,} rows: {listing(self.names)}>"


def is_dask(data: object) -> bool:
    return "dask" in sys.modules and hasattr(data, "__dask_graph__")


def named_columns(data: Any, what: str) -> dict[str, Any] | None:
    """Return the columns of anything that names them, without converting any."""
    pairs: list[tuple[Any, Any]]
    if isinstance(data, np.ndarray):
        return {name: data[name] for name in data.dtype.names} if data.dtype.names else None
    if isinstance(data, list | tuple):
        return None
    if isinstance(data, ScoreTable):
        pairs = list(zip(data.names, data.values.T, strict=True))
    elif isinstance(data, Mapping) or (hasattr(type(data), "columns") and hasattr(data, "items")):
        pairs = list(data.items())
    elif hasattr(type(data), "columns"):
        import narwhals

        frame = narwhals.from_native(data)
        whole = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
        pairs = [(name, whole[name].to_numpy()) for name in whole.columns]
    elif getattr(data, "fields", None):  # an Awkward record array, as uproot returns
        pairs = [(name, data[name]) for name in data.fields]
    else:
        name = getattr(data, "name", None)
        return {name: data} if isinstance(name, str) and name and np.ndim(data) == 1 else None
    columns = {str(name): column for name, column in pairs}
    if len(columns) < len(pairs):
        raise InputError(f"{what} repeats a column name: {listing(name for name, _ in pairs)}. Rename one.")
    return columns


def as_numbers(data: Any, what: str) -> Floats:
    """Convert to float64. What is masked or missing becomes NaN."""
    if type(data) is np.ndarray and data.dtype == np.float64:
        return data
    try:
        if hasattr(getattr(data, "dtype", None), "na_value") and data.dtype.kind in "biuf":
            data = data.to_numpy(np.float64, na_value=np.nan)
        array = np.ma.asarray(data) if np.ma.isMaskedArray(data) else np.asarray(data)
        kind = array.dtype.kind
        if kind in "biuf" or (kind == "O" and not any(isinstance(item, str | bytes) for item in array.flat)):
            return np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold real numbers, as many in each row: {error}") from None
    held = {"c": "complex numbers", "M": "dates", "m": "durations"}.get(kind, "text")
    raise InputError(f"{what} must hold real numbers, not {held}. Convert it or leave it out.")


def as_matrix(data: Any, what: str, wanted: Names = None) -> tuple[Floats, Names]:
    """Return `[rows, columns]`, C-contiguous, and the columns' names. Named columns follow `wanted`."""
    if isinstance(data, ScoreTable) and wanted in (None, data.names):
        return as_matrix(data.values, what)[0], data.names
    columns = named_columns(data, what)
    if columns is None:
        matrix = as_numbers(data, what)
        if matrix.ndim not in (1, 2):
            raise InputError(f"{what} must have one or two dimensions, not the shape {matrix.shape}.")
        return np.ascontiguousarray(matrix[:, None] if matrix.ndim == 1 else matrix), None
    names = wanted or tuple(columns)
    require_columns(names, list(columns), what)
    if not names:
        raise InputError(f"{what} has no columns.")
    matrix = np.empty((0, 0))
    for j, name in enumerate(names):
        column = as_vector(columns[name], f"Column {name!r} of {what}", len(matrix) if j else None)
        matrix = matrix if j else np.empty((len(column), len(names)))
        matrix[:, j] = column
    return matrix, names


def require_columns(wanted: Sequence[str], present: Sequence[str], what: str) -> None:
    if absent := [name for name in wanted if name not in present]:
        raise InputError(f"There is no column {listing(absent)} in {what}, which has {listing(present, 40)}.")


def as_vector(data: Any, what: str, n_rows: int | None = None) -> Floats:
    vector = as_numbers(data, what)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1 or n_rows not in (None, len(vector)):
        rows = "each row" if n_rows is None else f"each of the {n_rows:,} rows"
        raise InputError(f"{what} must hold one number for {rows}, but has the shape {vector.shape}.")
    return np.ascontiguousarray(vector)


def require_finite(values: Floats, what: str, names: Names = None, first_row: int = 0) -> None:
    if not np.isfinite(values).all():
        row, *column = np.argwhere(~np.isfinite(values))[0].tolist()
        where = f"column {names[column[0]] if names else column[0]!r} of {what}" if column else what
        raise InputError(
            f"There is {values[row, *column]} in {where}, at row {first_row + row}. "
            "Remove that row or fill it in."
        )


def as_labels(data: Any, what: str, n_rows: int, n_bins: int | None, first_row: int = 0) -> Labels:
    values = data if type(data) is np.ndarray and data.dtype.kind in "iu" else as_numbers(data, what)
    if values.shape != (n_rows,):
        values = as_vector(values, what, n_rows)
    limit = MOST_BINS if n_bins is None else n_bins
    good = (values >= 0) & (values < limit)
    if values.dtype.kind == "f":
        good &= values == np.floor(values)
    if not good.all():
        row = int(good.argmin())
        raise InputError(
            f"{what} must be whole numbers from 0 to {limit - 1}, "
            f"but row {first_row + row} has {values[row]:g}."
        )
    return values.astype(np.int32)


def _score_columns(columns: Mapping[str, Any], weights: Any) -> dict[str, Any]:
    """Leave out the weights, row indices and identifiers."""
    own_name: Any = weights if isinstance(weights, str) else getattr(weights, "name", None)
    if not isinstance(weights, str) and not (
        own_name in columns and np.array_equal(columns[own_name], weights)
    ):
        own_name = None
    return {
        name: column
        for name, column in columns.items()
        if name != own_name and not is_weight_name(name) and not is_identifier(name, column)
    }


def is_identifier(name: str, column: Any) -> bool:
    return is_saved_index_name(name) or (is_identifier_name(name) and np.asarray(column).dtype.kind != "f")


def memory_source(
    scores: Any, weights: Any = None, wanted: Names = None, what: str = "scores"
) -> MemorySource:
    """Make a source of scores in memory. `weights` may name one of their columns."""
    estimated_by = None
    if isinstance(scores, ScoreTable):
        weights, estimated_by = scores.weights if weights is None else weights, scores.estimated_by
    elif (columns := named_columns(scores, what)) is not None:
        scores = columns if wanted else _score_columns(columns, weights)
        weights = _find_weights(columns, weights, what)
    if isinstance(weights, str):
        raise InputError(f"weights is the name {weights!r}, but {what} has no such column. Pass the numbers.")
    matrix, names = as_matrix(scores, what, wanted)
    check_width(matrix.shape[1], what)
    if weights is None:
        return MemorySource(matrix, UNIT_WEIGHTS, names, estimated_by)
    weights = as_vector(weights, "weights", len(matrix))
    return MemorySource(blank_unweighted(matrix, weights), weights, names, estimated_by)


def check_width(n_columns: int, what: str) -> None:
    if not 0 < n_columns <= MOST_PARAMETERS:
        raise InputError(
            f"{what} has {n_columns:,} columns, and must have 1 to {MOST_PARAMETERS}: "
            "one row for each event and one column for each parameter."
        )


def blank_unweighted(scores: Floats, weights: Floats) -> Floats:
    """A row without weight may hold anything, so what is not finite there is read as zero."""
    if np.count_nonzero(weights) == len(weights) or np.isfinite(scores[weights == 0]).all():
        return scores
    return np.where((weights == 0)[:, None] & ~np.isfinite(scores), 0.0, scores)


def _find_weights(columns: dict[str, Any], weights: Any, what: str) -> Any:
    """Look up weights that are given by name. A column called "weight" is never passed over in silence."""
    if isinstance(weights, str):
        require_columns([weights], list(columns), what)
        return columns[weights]
    if weights is None and (name := next(filter(is_weight_name, columns), None)):
        raise InputError(
            f"{what} has a column {name!r}. Pass weights={name!r} if it holds the weights; "
            "otherwise drop or rename it."
        )
    return weights
