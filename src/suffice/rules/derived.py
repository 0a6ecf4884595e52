"""A rule's derived features, computed for data that lack them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from suffice.core.errors import InputError, listing
from suffice.core.expressions import Expression


def with_derived(
    columns: Mapping[str, Any], wanted: Sequence[str], definitions: Mapping[str, str]
) -> dict[str, Any]:
    """Add the wanted columns that are absent but defined. A column that is present is taken as it is."""
    found = dict(columns)

    def derive(name: str, known: list[str]) -> None:
        expression = Expression(definitions[name])
        earlier = known[: known.index(name)]
        operands = {}
        for read in expression.columns:
            source = _match(read, [*found, *earlier], name)
            if source not in found:
                derive(source, earlier)
            operands[read] = _series(found[source])
        n_rows = len(next(iter(found.values()), ()))
        found[name] = expression.evaluate(operands, n_rows).to_numpy()

    for name in wanted:
        if name not in found and name in definitions:
            derive(name, list(definitions))
    return found


def _match(read: str, names: Sequence[str], defined: str) -> str:
    """As in SQL, letter case does not matter unless it tells two columns apart."""
    alike = {read} if read in names else {name for name in names if name.casefold() == read.casefold()}
    if len(alike) != 1:
        raise InputError(
            f"The data have no column {defined!r}, nor the column {read!r} that its definition reads. "
            f"They have {listing(dict.fromkeys(names), 40)}."
        )
    return alike.pop()


def _series(column: Any) -> Any:
    import polars as pl

    if hasattr(column, "isna") and np.asarray(column).dtype.kind == "O":
        return pl.Series(column.to_numpy(object, na_value=None).tolist(), strict=False)
    if np.ma.isMaskedArray(column) or getattr(column, "ndim", 1) != 1 or isinstance(column, list | tuple):
        return pl.Series(column if isinstance(column, list | tuple) else column.tolist(), strict=False)
    array = np.asarray(column)
    if array.dtype.kind == "M":
        return pl.Series(array.astype("datetime64[us]"))
    return pl.Series(array.tolist() if array.dtype.kind == "O" else array, strict=False)
