"""Several Dask collections cut into the same parts, so that each row keeps its own weight and label.

Dask optimises each collection apart. After a shuffle or a merge, two columns of one frame may then come out
in different orders and parts, so columns that share an origin are joined before anything is computed.
"""

import re
from collections.abc import Mapping
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.array
import numpy as np
from dask.utils import key_split

from suffice.core.arrays import Floats
from suffice.core.errors import InputError
from suffice.core.frames import as_matrix
from suffice.core.values import is_dask
from suffice.tables.dask_columns import in_fixed_order

_REORDERS = re.compile(r"shuffle|barrier|broadcast.?join|hash.?join", re.IGNORECASE).search


def parts_in_step(given: Mapping[str, Any]) -> list[tuple[int, Any]]:
    """Return each part's first row, and a delayed mapping of the same keys to its matrices.

    The first entry is a Dask collection, and sets the parts. Empty parts are left out.
    """
    (leader, first), *_ = given.items()
    given = {what: getattr(data, "lazy_column", data) for what, data in given.items()}
    kin = {what: data for what, data in given.items() if what == leader or _share_origin(first, data)}
    parts = _joined_parts(kin) if _is_frame(first) else _own_parts(first, leader)
    lengths = _lengths(first, parts, leader)
    if not sum(lengths):
        raise InputError(f"{leader} has no rows.")
    for what, data in given.items():
        if what not in kin:
            pieces = _recut(data, what, lengths, leader)
            if _is_reordered(parts) or _is_reordered(pieces):
                raise InputError(
                    f"The rows of {leader} or {what} were shuffled or merged, so Dask need not give both in "
                    "one order. Pass columns of one Dask data frame, or persist that frame first."
                )
            parts = [dask.delayed(_merged)(*pair) for pair in zip(parts, pieces, strict=True)]
    starts = accumulate(lengths, initial=0)
    return [(start, part) for start, part, length in zip(starts, parts, lengths, strict=False) if length]


def _is_frame(data: Any) -> bool:
    return is_dask(data) and not isinstance(data, dask.array.Array)


def _share_origin(first: Any, other: Any) -> bool:
    if not (_is_frame(first) and _is_frame(other)):
        return False
    from dask.dataframe.dask_expr._expr import are_co_aligned

    return bool(are_co_aligned(first.expr, other.expr))


def _joined_parts(frames: Mapping[str, Any]) -> list[Any]:
    columns = {
        what: {f"{what} {j}": data[name] for j, name in enumerate(data.columns)}
        if data.ndim == 2
        else {what: data}
        for what, data in frames.items()
    }
    (name, series), *others = [pair for own in columns.values() for pair in own.items()]
    joined = series.to_frame(name).assign(**dict(others))
    names = {what: tuple(own) for what, own in columns.items()}
    # The full optimiser would also merge small files, differently for each set of columns that is read.
    with in_fixed_order():
        parts = joined.simplify().to_delayed(optimize_graph=False)
    return [dask.delayed(partial(_matrices, names))(part) for part in parts]


def _own_parts(collection: Any, what: str) -> list[Any]:
    if _is_frame(collection):
        return _joined_parts({what: collection})
    if collection.ndim > 2:
        raise InputError(f"{what} must have one or two dimensions, not the shape {collection.shape}.")
    whole_rows = collection.rechunk({1: -1}) if collection.ndim == 2 else collection
    return [dask.delayed(partial(_matrices, {what: None}))(part) for part in whole_rows.to_delayed().ravel()]


def _lengths(collection: Any, parts: list[Any], what: str) -> list[int]:
    chunks = [np.nan] if _is_frame(collection) else collection.chunks[0]
    if np.isnan(chunks).any():
        chunks = dask.compute(*(dask.delayed(_length)(part) for part in parts))
    return [int(length) for length in chunks]


def _recut(data: Any, what: str, lengths: list[int], leader: str) -> list[Any]:
    """Cut rows that are paired by position into parts of these lengths."""
    if not is_dask(data):
        data = dask.array.from_array(as_matrix(data, what)[0], chunks=-1)
    parts = _own_parts(data, what)
    own = _lengths(data, parts, what)
    if sum(own) != sum(lengths):
        raise InputError(f"{what} has {sum(own):,} rows, but {leader} has {sum(lengths):,}.")
    spans = list(pairwise(accumulate(own, initial=0)))
    pieces = []
    for start, stop in pairwise(accumulate(lengths, initial=0)):
        slices = [
            dask.delayed(_rows)(part, max(start - low, 0), stop - low)
            for part, (low, high) in zip(parts, spans, strict=True)
            if low < stop and start < high
        ]
        pieces.append(dask.delayed(_stacked)(what, slices))
    return pieces


def _is_reordered(parts: list[Any]) -> bool:
    return any(_REORDERS(key_split(key)) for key in dask.delayed(parts).dask)


def _matrices(names: Mapping[str, Any], rows: Any) -> dict[str, Floats]:
    return {what: as_matrix(rows, what, own)[0] for what, own in names.items()}


def _length(matrices: dict[str, Floats]) -> int:
    return len(next(iter(matrices.values())))


def _rows(matrices: dict[str, Floats], start: int, stop: int) -> Floats:
    return next(iter(matrices.values()))[start:stop]


def _stacked(what: str, slices: list[Floats]) -> dict[str, Floats]:
    return {what: np.concatenate(slices)}


def _merged(first: dict[str, Floats], second: dict[str, Floats]) -> dict[str, Floats]:
    return first | second
