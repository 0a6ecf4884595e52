"""The one converter: from whatever holds values in memory to numbers, dates, text or classes."""

import datetime
import sys
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suffice.core.arrays import Floats, Labels, Names
from suffice.core.errors import InputError, listing
from suffice.core.limits import MOST_BINS

# As R, pandas and spreadsheets write a gap. "none" and "-" are left as labels, since people use them so.
MISSING_LABELS = frozenset(["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null"])

_KINDS_OF_OBJECT: tuple[tuple[Any, str], ...] = (
    (str | bytes, "text"),
    (datetime.date | np.datetime64, "dates"),
    (datetime.timedelta | np.timedelta64, "durations"),
    (Real | Decimal | np.bool_, "numbers"),
)


class Classes(NamedTuple):
    names: tuple[str, ...]  # in order of value, or of spelling
    codes: Labels  # each row's place in `names`, or -1 where its label is missing


def is_dask(data: object) -> bool:
    """xarray and others answer to Dask's protocol too, but convert like any array."""
    return "dask" in sys.modules and type(data).__module__.partition(".")[0] in ("dask", "dask_expr")


def as_values(data: Any, what: str) -> NDArray[Any]:
    """Return an array of numbers, flags, dates, durations or text, of any shape.

    What is masked or missing becomes NaN, NaT or "". Whole numbers stay whole unless one is missing.
    """
    array = _as_array(data, what)
    missing = np.ma.getmask(array)
    values = np.ma.getdata(array)
    if values.dtype.kind in "OT":
        values = _from_objects(values.astype(object), missing, what)
    elif values.dtype.kind == "S":
        values = np.strings.decode(values, "utf-8", "backslashreplace")
    if missing is np.ma.nomask or not missing.any():
        return values
    if values.dtype.kind in "mM":
        return np.where(missing, np.array("NaT", values.dtype), values)
    return np.where(missing, "" if values.dtype.kind == "U" else np.nan, values)


def as_column(data: Any, what: str, n_rows: int | None = None) -> NDArray[Any]:
    """Return `as_values`, which must be one for each row."""
    return _one_for_each_row(as_values(data, what), what, "value", n_rows)


def as_numbers(data: Any, what: str) -> Floats:
    """Convert to float64. What is masked or missing becomes NaN, and durations become seconds."""
    if type(data) is np.ndarray and data.dtype == np.float64:
        return data
    values = as_values(data, what)
    kind = values.dtype.kind
    if kind in "biuf":
        return values.astype(np.float64, copy=False)
    if kind == "m":
        return np.asarray(values / np.timedelta64(1, "s"))
    found = {"c": "complex numbers", "M": "dates", "U": "text"}.get(kind, "records")
    raise InputError(f"{what} must hold real numbers, not {found}. Convert it or leave it out.")


def as_vector(data: Any, what: str, n_rows: int | None = None) -> Floats:
    return np.ascontiguousarray(_one_for_each_row(as_numbers(data, what), what, "number", n_rows))


def as_labels(data: Any, what: str, n_rows: int, n_bins: int | None, first_row: int = 0) -> Labels:
    """Check bin numbers."""
    is_whole = type(data) is np.ndarray and data.dtype.kind in "iu"
    values = _one_for_each_row(data if is_whole else as_numbers(data, what), what, "number", n_rows)
    limit = MOST_BINS if n_bins is None else n_bins
    good = (values >= 0) & (values < limit)
    if not is_whole:
        good &= values == np.floor(values)
    if not good.all():
        row = int(good.argmin())
        raise InputError(
            f"{what} must be whole numbers from 0 to {limit - 1}, "
            f"but row {first_row + row} has {values[row]:g}."
        )
    return values.astype(np.int32)


def as_classes(data: Any, what: str, n_rows: int | None = None) -> Classes:
    """Number the distinct labels. Spaces around one are ignored, and two that differ in case are refused."""
    values = as_column(data, what, n_rows)
    if values.dtype.kind != "U":
        present = np.isfinite(values)
        distinct, places = np.unique(values[present], return_inverse=True)
        codes = np.full(len(values), -1, np.int32)
        codes[present] = places
        return Classes(tuple(map(class_name, distinct)), codes)
    texts = values.tolist()
    stripped = {text: text.strip() for text in set(texts)}
    names = tuple(sorted(set(stripped.values()) - MISSING_LABELS))
    check_spellings(names, what)
    numbers = {name: number for number, name in enumerate(names)}
    code_of = {text: numbers.get(name, -1) for text, name in stripped.items()}
    return Classes(names, np.fromiter(map(code_of.__getitem__, texts), np.int32, len(texts)))


def class_name(label: Any) -> str:
    """Spell a label. 1 and 1.0 are one class, since a gap turns a column of whole numbers into floats."""
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace").strip()
    return str(label).removesuffix(".0") if isinstance(label, float | np.floating) else str(label).strip()


def check_spellings(labels: tuple[str, ...], what: str) -> None:
    spellings: dict[str, list[str]] = {}
    for label in labels:
        spellings.setdefault(label.casefold(), []).append(label)
    if clashing := [label for alike in spellings.values() if len(alike) > 1 for label in alike]:
        raise InputError(
            f"{what} has the labels {listing(clashing)}, which differ only in case. If they mean the same, "
            'use one spelling, as --define "label=lower(COLUMN)" does. Otherwise rename one.'
        )


def require_finite(values: Floats, what: str, names: Names = None, first_row: int = 0) -> None:
    if not np.isfinite(values).all():
        row, *column = np.argwhere(~np.isfinite(values))[0].tolist()
        where = f"column {names[column[0]] if names else column[0]!r} of {what}" if column else what
        raise InputError(
            f"There is {values[row, *column]} in {where}, at row {first_row + row}. "
            "Remove that row or fill it in."
        )


def refuse_infinite(values: Floats, what: str, names: Names = None, first_row: int = 0) -> None:
    """For features, which may be missing."""
    if (is_infinite := np.isinf(values)).any():
        require_finite(np.where(is_infinite, values, 0.0), what, names, first_row)


def _as_array(data: Any, what: str) -> NDArray[Any]:
    """Return what the data's own library makes of them, with any mask."""
    if isinstance(data, np.ndarray):
        return data if np.ma.isMaskedArray(data) else np.asarray(data)
    dtype = getattr(data, "dtype", None)
    try:
        if type(data).__module__.startswith("awkward"):
            masked: NDArray[Any] = data.to_numpy(allow_missing=True)
            return masked
        if (
            hasattr(dtype, "numpy_dtype") and hasattr(data, "isna") and getattr(dtype, "kind", "O") in "biuf"
        ):  # pandas' nullable types
            filled = data.to_numpy(data.dtype.numpy_dtype, na_value=0)
            return np.ma.MaskedArray(filled, np.asarray(data.isna()))
        array = np.asarray(data)
    except (TypeError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"{what} must hold one value for each row, or equally many: {reason}") from None
    # NumPy turns every item of a list into text when one is text, NaN included.
    return np.array(data, object) if array.dtype.kind in "US" and isinstance(data, list | tuple) else array


def _from_objects(objects: NDArray[Any], masked: Any, what: str) -> NDArray[Any]:
    items = objects.ravel().tolist()
    types = set(map(type, items))
    if types == {str}:
        return objects.astype(str)
    present = np.array([not _is_missing(item) for item in items], bool) & ~np.ravel(masked)
    items = objects.ravel()[present].tolist()
    kinds = {_kind_of_object(its_type, what) for its_type in set(map(type, items))}
    if "text" in kinds:
        found = np.array([item if isinstance(item, str) else class_name(item) for item in items])
    elif len(kinds) > 1:
        raise InputError(f"{what} mixes {' and '.join(sorted(kinds))}. Use one kind.")
    elif kinds == {"dates"}:
        found = np.array([_in_utc(item) for item in items], "datetime64")
    elif kinds == {"durations"}:
        found = np.array(items, "timedelta64[us]")
    else:
        found = np.array(items)
        found = found if found.dtype.kind in "biuf" else found.astype(np.float64)
    values = np.zeros(objects.size, found.dtype)
    values[present] = found
    return as_values(np.ma.masked_array(values, ~present), what).reshape(objects.shape)


def _is_missing(item: Any) -> bool:
    if item is None or item is np.ma.masked or type(item).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(item, float | Decimal | np.generic) and bool(item != item)


def _kind_of_object(its_type: type, what: str) -> str:
    for types, kind in _KINDS_OF_OBJECT:
        if issubclass(its_type, types):
            return kind
    raise InputError(
        f"{what} must hold one value for each row, not a collection or other object "
        f"(it holds a {its_type.__name__})."
    )


def _in_utc(moment: Any) -> Any:
    if isinstance(moment, datetime.datetime) and moment.tzinfo:
        return moment.astimezone(datetime.UTC).replace(tzinfo=None)
    return moment


def _one_for_each_row(values: NDArray[Any], what: str, noun: str, n_rows: int | None) -> NDArray[Any]:
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1 or n_rows not in (None, len(values)):
        rows = "each row" if n_rows is None else f"each of the {n_rows:,} rows"
        raise InputError(f"{what} must hold one {noun} for {rows}, but has the shape {values.shape}.")
    return values
