"""Tables in memory: data frames of any library, mappings, record arrays and named series."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suffice.core.arrays import Floats, Names
from suffice.core.columns import Columns, Kind
from suffice.core.errors import InputError, listing
from suffice.core.score_table import ScoreTable
from suffice.core.values import MISSING_LABELS, as_column, as_numbers, as_vector, class_name, require_finite

JUDGED_ROWS = 1000  # of a column whose type does not say what it holds
BLOCK_CELLS = 1 << 22
_KINDS = {"b": Kind.FLAG, "M": Kind.DATE, "U": Kind.TEXT, "V": Kind.NESTED}


class MemoryColumns(Columns):
    """Columns stay as their library holds them, and each is converted when it is asked for."""

    def __init__(self, given: Mapping[str, Any], name: str, indices: Collection[str] = ()) -> None:
        self.name = name
        self._indices = indices
        self.given = given
        self.columns = list(given)
        self._kinds: dict[str, Kind] = {}

    def kinds(self, names: Sequence[str]) -> list[Kind]:
        self._kinds |= {name: self._judge(name) for name in names if name not in self._kinds}
        return [self._kinds[name] for name in names]

    def blocks(self, columns: Sequence[str], *, missing: Collection[str] = ()) -> Iterator[Floats]:
        vectors = self._vectors(columns)
        strict = [j for j, name in enumerate(columns) if name not in missing]
        step = max(BLOCK_CELLS // len(columns), 1)
        for start in range(0, len(vectors[0]), step):
            block = _side_by_side([vector[start : start + step] for vector in vectors])
            require_finite(block[:, strict], self.name, tuple(columns[j] for j in strict), start)
            yield np.where(np.isinf(block), np.nan, block)

    def head(self, columns: Sequence[str], n_rows: int) -> Floats:
        firsts = {name: _first_rows(self.given[name], n_rows) for name in columns}
        return MemoryColumns(firsts, self.name).matrix(columns)

    def named_indices(self) -> Collection[str]:
        return self._indices

    def views(self, columns: Sequence[str]) -> list[NDArray[Any]]:
        """Return columns in their own types, which copies none that is a plain array of numbers."""
        return [as_column(self.given[name], self._called(name)) for name in map(self.find, columns)]

    def matrix(self, columns: Sequence[str]) -> Floats:
        return _side_by_side(self._vectors(columns))

    def read(self, columns: Sequence[str], *, labels: Collection[str] = ()) -> dict[str, NDArray[Any]]:
        return {name: self._whole(self.find(name), name in labels) for name in columns}

    def is_column(self, name: str, values: Any) -> bool:
        if name not in self.given:
            return False
        own, other = as_column(self.given[name], self._called(name)), as_column(values, name)
        return bool(np.array_equal(own, other, equal_nan=own.dtype.kind == other.dtype.kind == "f"))

    def _whole(self, name: str, is_label: bool) -> NDArray[Any]:
        [kind] = self.kinds([name])
        if not is_label and kind not in (Kind.DATE, Kind.TEXT):
            return self._vectors([name])[0]
        values = as_column(self.given[name], self._called(name))
        if values.dtype.kind == "U" or (kind is Kind.DATE and not is_label):
            return values
        distinct, places = np.unique(values, return_inverse=True)
        return np.array([class_name(value) if value == value else "" for value in distinct])[places]

    def _vectors(self, columns: Sequence[str]) -> list[Floats]:
        vectors: list[Floats] = []
        for name in map(self.find, columns):
            column, what = self.given[name], self._called(name)
            vectors.append(
                as_vector(parsed_numerals(column, what), what, len(vectors[0]) if vectors else None)
            )
        return vectors

    def _judge(self, name: str) -> Kind:
        column = self.given[name]
        dtype = getattr(column, "dtype", None)
        if _stores_numbers(column):
            return _KINDS.get(column.dtype.kind, Kind.NUMBER)
        if str(dtype) == "category" and not (
            column.dtype.ordered and _stores_numbers(column.dtype.categories)
        ):
            return Kind.TEXT
        try:
            # Making an object of each of pandas' strings would cost more than a small search.
            is_string = str(dtype) in ("str", "string") and hasattr(column, "iloc")
            rows = column.array[:JUDGED_ROWS].unique() if is_string else _first_rows(column, JUDGED_ROWS)
            values = as_column(rows, name)
        except InputError:
            return Kind.NESTED if hasattr(column, "__len__") else Kind.EMPTY
        if values.dtype.kind == "f" and _are_flags_with_gaps(rows, values):
            return Kind.FLAG
        if values.dtype.kind == "U" and _mostly_numerals(values):
            return Kind.NUMBER
        if values.dtype.kind == "f" and len(values) and np.isnan(values).all() and len(column) > len(values):
            return MemoryColumns({name: _without_gaps(column, name)}, self.name)._judge(name)
        return _KINDS.get(values.dtype.kind, Kind.NUMBER)

    def _called(self, name: str) -> str:
        return f"Column {name!r} of {self.name}"


def memory_columns(data: Any, what: str) -> Columns | None:
    """Return the data as named columns, or None if they are a bare array."""
    if isinstance(data, Columns):
        return data
    given = named_columns(data, what)
    if given is None:
        return None
    # An Arrow table holds the index of the pandas frame that it was made from as columns.
    is_arrow = hasattr(type(data), "column_names")
    pandas_notes = getattr(getattr(data, "schema", None), "pandas_metadata", None) if is_arrow else None
    indices = pandas_notes["index_columns"] if pandas_notes else ()
    return MemoryColumns(given, what, [name for name in indices if isinstance(name, str)])


def named_columns(data: Any, what: str) -> dict[str, Any] | None:
    """Return the columns of anything that names them, without converting any."""
    pairs: list[tuple[Any, Any]]
    if isinstance(data, list | tuple):
        return None
    if fields := getattr(getattr(data, "dtype", None), "names", None):  # NumPy's records, and HDF5's
        pairs = [(name, data[name]) for name in fields]
    elif isinstance(data, np.ndarray):
        return None
    elif isinstance(data, ScoreTable):
        pairs = list(zip(data.names, data.values.T, strict=True))
    elif isinstance(data, Mapping) or (hasattr(type(data), "columns") and hasattr(data, "items")):
        pairs = list(data.items())
    elif hasattr(type(data), "column_names"):  # Arrow's tables and record batches
        pairs = list(zip(data.column_names, data.columns, strict=True))
    elif hasattr(type(data), "columns"):
        pairs = _through_narwhals(data, what)
    elif isinstance(getattr(data, "fields", None), list) and data.fields:  # Awkward's, as uproot returns
        pairs = [(name, data[name]) for name in data.fields]
    else:
        name = getattr(data, "name", None)
        is_series = isinstance(name, str) and name and len(getattr(data, "shape", ())) == 1
        return {str(name).lstrip("/"): data} if is_series else None
    columns = {str(name): column for name, column in pairs}
    if len(columns) < len(pairs):
        raise InputError(f"{what} repeats a column name: {listing(name for name, _ in pairs)}. Rename one.")
    return columns


def as_matrix(data: Any, what: str, wanted: Names = None) -> tuple[Floats, Names]:
    """Return `[rows, columns]`, C-contiguous, and the columns' names. Named columns follow `wanted`."""
    if isinstance(data, ScoreTable) and wanted in (None, data.names):
        return as_matrix(data.values, what)[0], data.names
    table = memory_columns(data, what)
    if table is None:
        matrix = as_numbers(data, what)
        if matrix.ndim not in (1, 2):
            raise InputError(f"{what} must have one or two dimensions, not the shape {matrix.shape}.")
        return np.ascontiguousarray(matrix[:, None] if matrix.ndim == 1 else matrix), None
    names = wanted or tuple(table.columns)
    if not names:
        raise InputError(f"{what} has no columns.")
    return table.matrix(names), names


def parsed_numerals(column: Any, what: str) -> Any:
    """Read numbers that are kept as text. Any other column is returned as it is."""
    return column if _stores_numbers(column) else _parsed(as_column(column, what), what)


def _through_narwhals(data: Any, what: str) -> list[tuple[str, Any]]:
    import narwhals

    frame = narwhals.from_native(data, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, narwhals.DataFrame):
        raise InputError(
            f"{what} is a {type(data).__name__}, which cannot be read. Convert it to a data frame."
        )
    return [(name, frame[name].to_native()) for name in frame.columns]


def _stores_numbers(column: Any) -> bool:
    kind = getattr(getattr(column, "dtype", None), "kind", "O")
    return kind in "biufcm" and len(column.shape) == 1


def _are_flags_with_gaps(rows: Any, values: Floats) -> bool:
    """A gap turns true and false into floats, so look at what they were."""
    present = np.flatnonzero(~np.isnan(values))
    if not len(present) or not np.isin(values[present], (0, 1)).all():
        return False
    return isinstance(np.asarray(rows, object).ravel()[present[0]], bool | np.bool_)


def _first_rows(column: Any, n_rows: int) -> Any:
    if isinstance(getattr(column, "dtype", None), np.dtype) and hasattr(column, "iloc"):
        return column.to_numpy()[:n_rows]  # slicing a pandas Series costs more than a small search's pass
    if hasattr(column, "iloc"):
        return column.iloc[:n_rows]
    return column[:n_rows] if hasattr(column, "__len__") and getattr(column, "ndim", None) != 0 else column


def _without_gaps(column: Any, name: str) -> NDArray[Any]:
    values = as_column(column, name)
    return np.asarray(values[values != ""] if values.dtype.kind == "U" else values[values == values])


def _side_by_side(vectors: list[Floats]) -> Floats:
    matrix = np.empty((len(vectors[0]), len(vectors)))
    for j, vector in enumerate(vectors):
        matrix[:, j] = vector
    return matrix


def _mostly_numerals(texts: NDArray[np.str_]) -> bool:
    """Numbers kept as text are numbers, as they would be in a file."""
    distinct = set(texts.tolist()) - MISSING_LABELS
    return bool(distinct) and 2 * sum(map(_is_numeral, distinct)) >= len(distinct)


def _is_numeral(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _parsed(values: NDArray[Any], what: str) -> NDArray[Any]:
    if values.dtype.kind != "U":
        return values
    texts = np.where(np.isin(np.strings.strip(values), list(MISSING_LABELS)), "nan", values)
    try:
        return texts.astype(np.float64)
    except ValueError:
        row = next(row for row, text in enumerate(texts.tolist()) if not _is_numeral(text))
        raise InputError(
            f"{what} must hold real numbers, not text such as {str(texts[row])[:40]!r} at row {row}. "
            "Convert it or leave it out."
        ) from None
