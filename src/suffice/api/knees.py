"""The knee detectors, on arrays or on the columns of a table."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, overload

from suffice.core import clues
from suffice.core.checks import whole_number
from suffice.core.columns import Columns, Kind
from suffice.core.errors import InputError, listing
from suffice.core.roles import Roles, resolve
from suffice.core.values import as_column
from suffice.knees.config import (
    Curvature,
    Direction,
    Options,
    RobustKneeConfig,
    Scale,
    check_shape,
    options_from,
)
from suffice.knees.inputs import Readings, check_length, own_index, read_columns, read_sigma
from suffice.knees.many import KneeTable, for_each_curve
from suffice.knees.results import CurveResult, KneeResult, KneesResult
from suffice.knees.screened import ScreenedCurve, refusal_fields, screen
from suffice.knees.several import several_knees
from suffice.knees.single import single_knee

X, Y, BY, SIGMA = "x", "y", "group", "sigma"
_BEGINS_AS_A_NUMBER = re.compile(r"[-+−<>~$€£¥]?\s?[.,]?\d").match


@overload
def robust_knee(x: Any = None, y: Any = None, *, by: None = None, **options: Any) -> KneeResult: ...
@overload
def robust_knee(x: Any = None, y: Any = None, *, by: Any, **options: Any) -> KneeTable: ...
def robust_knee(  # type: ignore[misc]
    x: Any = None,
    y: Any = None,
    *,
    curve: Curvature | None = None,
    direction: Direction | None = None,
    sigma: Any = None,
    x_scale: Scale | None = None,
    y_scale: Scale | None = None,
    quantile: float | None = None,
    confidence: float = 0.9,
    by: Any = None,
    data: Any = None,
    config: RobustKneeConfig | None = None,
) -> Any:
    """Find where a curve stops paying off, with an interval, or say why there is no such point.

    Parameters
    ----------
    x, y : array_like or column name
        The curve, in any order. x may hold dates or durations, and may repeat. Rows with a missing value are
        left out. Given alone, the first argument is y, against a pandas Series' own index or else 0, 1, 2 and
        so on; or it is a table.
    curve : {"concave", "convex"}, optional
    direction : {"increasing", "decreasing"}, optional
        The shape is inferred. If it is given, only a knee of that shape is reported; among several changes,
        the first large one of that shape.
    sigma : float, array_like or column name, optional
        The known standard errors of y. They weight the points, and the noise is taken to be no smaller.
    x_scale, y_scale : {"linear", "log"}, optional
        The axes on which the curve is read. Answers are always in the caller's units.
    quantile : float, optional
        y holds raw readings, and the curve is this quantile of them at each x: 0.95 for a tail latency.
    confidence : float
        The level of `interval`. `ci90` is always at 90%.
    by : array_like or column name, optional
        Which curve each row belongs to.
    data : path, data frame or opened table, optional
        The table whose columns are named. x and y may be left out where only one choice makes sense.
    config : RobustKneeConfig, optional
        The thresholds.

    Returns
    -------
    KneeResult, or with `by` a KneeTable of them
        Test `is_clear` first. On whole-number or evenly spaced x, `knee_x` is a value that was tried.

    Examples
    --------
    >>> result = robust_knee(range(1, 11), [900, 520, 260, 80, 74, 69, 65, 61, 58, 55])
    >>> result.knee_x, result.ci90
    (4, (3.5, 4.5))
    """
    check_shape(curve, direction)
    options = options_from(config, x_scale, y_scale, confidence, quantile)
    return _run(lambda one: single_knee(one, curve, direction), KneeResult, options, x, y, sigma, by, data)


def robust_elbow(x: Any = None, y: Any = None, **options: Any) -> Any:
    """Find the elbow of a curve that falls and levels off, such as an inertia curve or a scree plot.

    Parameters
    ----------
    x, y : array_like or column name
        The curve, in any order. Given alone, the first argument is y.
    **options
        `sigma`, `x_scale`, `y_scale`, `quantile`, `confidence`, `by`, `data` and `config`. They go to
        `robust_knee`, with ``curve="convex"`` and ``direction="decreasing"``.

    Returns
    -------
    KneeResult, or with `by` a KneeTable of them

    Examples
    --------
    >>> robust_elbow([9.1, 6.3, 4.0, 1.1, 1.0, 0.93, 0.85, 0.8, 0.72, 0.66]).knee_index
    3
    """
    return robust_knee(x, y, curve="convex", direction="decreasing", **options)


@overload
def robust_knees(x: Any = None, y: Any = None, *, by: None = None, **options: Any) -> KneesResult: ...
@overload
def robust_knees(x: Any = None, y: Any = None, *, by: Any, **options: Any) -> KneeTable: ...
def robust_knees(  # type: ignore[misc]
    x: Any = None,
    y: Any = None,
    *,
    n_knees: int | None = None,
    sigma: Any = None,
    x_scale: Scale | None = None,
    y_scale: Scale | None = None,
    quantile: float | None = None,
    confidence: float = 0.9,
    by: Any = None,
    data: Any = None,
    config: RobustKneeConfig | None = None,
) -> Any:
    """Find every change of a curve: corners, rounded bends, jumps and short ramps, each with its interval.

    The knee of `robust_knee` is always among them. A line, a gentle arc or a random walk gets none, and an
    S-curve gets two bends.

    Parameters
    ----------
    x, y : array_like or column name
        The curve, in any order. x may hold dates or durations, and may repeat. Rows with a missing value are
        left out. Given alone, the first argument is y, against a pandas Series' own index or else 0, 1, 2 and
        so on; or it is a table.
    n_knees : int, optional
        Fit a broken line with exactly this many sharp corners, by least squares, as R's segmented does. By
        default the evidence chooses.
    sigma : float, array_like or column name, optional
        The known standard errors of y. They weight the points, and the noise is taken to be no smaller.
    x_scale, y_scale : {"linear", "log"}, optional
        The axes on which the curve is read. Answers are always in the caller's units.
    quantile : float, optional
        y holds raw readings, and the curve is this quantile of them at each x: 0.95 for a tail latency.
    confidence : float
        The level of `interval`. `ci90` is always at 90%.
    by : array_like or column name, optional
        Which curve each row belongs to.
    data : path, data frame or opened table, optional
        The table whose columns are named. x and y may be left out where only one choice makes sense.
    config : RobustKneeConfig, optional
        The thresholds.

    Returns
    -------
    KneesResult, or with `by` a KneeTable of them
        It has `changes`, `knees`, `level_shifts`, `segments` with their slopes, `predict` and `residuals`.

    Examples
    --------
    >>> import numpy as np
    >>> result = robust_knees(np.interp(range(60), [0, 15, 40, 59], [0, 30, 35, 73]))
    >>> [knee.knee_x for knee in result.knees]
    [15, 40]
    >>> [round(segment.slope, 2) for segment in result.segments]
    [2.0, 0.2, 2.0]
    """
    count = None if n_knees is None else whole_number("n_knees", n_knees, 0)
    options = options_from(config, x_scale, y_scale, confidence, quantile)
    return _run(lambda one: several_knees(one, count), KneesResult, options, x, y, sigma, by, data)


def _run(
    answer: Callable[[ScreenedCurve], CurveResult],
    result_type: type[CurveResult],
    options: Options,
    x: Any,
    y: Any,
    sigma: Any,
    by: Any,
    data: Any,
) -> CurveResult | KneeTable:
    if sigma is not None and options.quantile is not None:
        raise InputError(
            "The errors of single readings are not their quantile's. Leave out sigma, or quantile."
        )
    if data is None and y is None and _is_table(x):
        data, x = x, None
    if data is None:
        roles = Roles()
        for name, given in (("x", x), ("y", y), ("by", by), ("sigma", sigma)):
            if isinstance(given, str):
                raise InputError(
                    f"{name} is the name {given!r}. Pass its table as data=, or pass the values."
                )
        if x is None and y is None:
            raise InputError("Pass the curve as x and y, as y alone, or as a table.")
        columns = read_columns(y, None) if x is None else read_columns(x, y)
        readings = Readings(*columns, read_sigma(sigma, columns[1].numbers.size))
    else:
        readings, by, roles = _read_table(data, x, y, sigma, by)

    def detect(own: Readings) -> CurveResult:
        return answer(screen(own, options))

    def refuse(own: Readings, message: str) -> CurveResult:
        return result_type(**refusal_fields(own, options, message))

    if by is None:
        return replace(detect(readings), roles=roles) if roles.used else detect(readings)
    own_name = getattr(by, "name", None)
    name = roles.one(BY) or (own_name if isinstance(own_name, str) and own_name else "curve")
    labels = as_column(by, "by", readings.y.numbers.size)
    return KneeTable(name, for_each_curve(readings, labels, name, detect, refuse), roles)


def _is_table(given: Any) -> bool:
    return isinstance(given, str | os.PathLike | Columns | Mapping) or hasattr(type(given), "columns")


def _read_table(data: Any, x: Any, y: Any, sigma: Any, by: Any) -> tuple[Readings, Any, Roles]:
    """Return the readings, the labels and the roles. `sigma` and `by` are columns' names, or values."""
    from suffice.core.frames import MemoryColumns
    from suffice.inputs.tables import open_columns

    if not all(given is None or isinstance(given, str) for given in (x, y)):
        raise InputError("With data=, x and y are the names of its columns.")
    index: Any = getattr(data, "index", None)
    if hasattr(index, "inferred_type") and hasattr(data, "columns"):
        levels = [name for name in index.names if name is not None and name not in data.columns]
        data = data.reset_index(levels) if levels else data
    table = open_columns(data, "data")
    if table is None:
        raise InputError("data must be a path, a data frame or an opened table.")
    by_name, sigma_name = (given if isinstance(given, str) else None for given in (by, sigma))
    roles = curve_roles(table, x, y, by_name, sigma_name)
    names = [name for role in (X, Y, SIGMA, BY) for name in roles.of(role)]
    _check_size(table)
    values = table.together(names).read(names, labels=roles.of(BY))
    x, [y] = roles.one(X), roles.of(Y)
    if x is not None:
        columns = read_columns(values[x], values[y], (x, y))
    else:
        # A pandas frame's lone column is read against its index, as that Series would be.
        columns = read_columns(values[y], None, ("x", y))
        columns = (own_index(data, columns[1]) or columns[0], columns[1])
    if name := roles.one(SIGMA):
        sigma = values[name]
    if name := roles.one(BY):
        # A frame's labels keep their type, so that the table of knees joins back onto it.
        by = table.given[name] if isinstance(table, MemoryColumns) else values[name]
    return Readings(*columns, read_sigma(sigma, columns[1].numbers.size)), by, roles


def _check_size(table: Any) -> None:
    """Refuse a file that is too long before it is loaded."""
    if known := getattr(table, "n_rows", None):
        check_length(table.name, known)
    elif hasattr(table, "chunks"):
        count = 0
        for _, _, chunk in table.chunks([]):
            count += len(chunk)
            check_length(table.name, count)


def curve_roles(table: Columns, x: str | None, y: str | None, by: str | None, sigma: str | None) -> Roles:
    """Fill in the columns that were not named. Where there is no x, it is the rows' positions."""
    roles = resolve(table, {X: x, Y: y, BY: by, SIGMA: sigma})
    x, y = roles.one(X), roles.one(Y)
    if x is not None and y is not None:
        return roles
    others = list(roles.left_out)
    kinds = dict(zip(others, table.kinds(others), strict=True))
    indices = clues.bookkeeping(table, others)
    _refuse_unread_numbers(table, [n for n in others if kinds[n] is Kind.TEXT and n not in indices])
    measured = [name for name in others if kinds[name] is Kind.NUMBER and name not in indices]
    if x is None:
        spare = measured if y is not None or len(measured) > 1 else []
        axes = [name for name in others if name in spare or kinds[name] is Kind.DATE]
        if len(axes) > 1 and y is not None and table.columns.index(y) < table.columns.index(axes[0]):
            raise InputError(f"Any of {listing(axes)} could be x in {table.name}. Choose one with --x.")
        # A saved index is the x of a curve that has no other, as in a saved pandas Series.
        x = next(iter(axes + [name for name in indices if kinds[name] is Kind.NUMBER]), None)
    choices = [y] if y is not None else [name for name in measured if name != x]
    # With a column short, an empty one is what was meant, unless it follows a y that was named.
    for name in others if x is None or not choices else ():
        is_passed = y is not None and table.columns.index(name) > table.columns.index(y)
        if kinds[name] is Kind.EMPTY and name not in indices and not is_passed:
            raise InputError(f"The column {name!r} of {table.name} is empty. Fill it in, or remove it.")
    if not choices:
        raise InputError(
            f"{table.name} has no column of numbers to use as y. Its columns are {listing(table.columns)}."
        )
    if len(choices) > 1:
        raise InputError(
            f"With {x!r} as x, any of {listing(choices)} could be y in {table.name}. "
            "Choose with --y, and with --x if need be."
        )
    return resolve(table, {X: x, Y: choices[0], BY: by, SIGMA: sigma})


def _refuse_unread_numbers(table: Columns, texts: list[str]) -> None:
    """A column such as "1.2 s, 350 ms" is probably the curve, and another must not be taken in its place."""
    for name, cells in table.read(texts, labels=texts).items() if texts else ():
        filled = [cell for cell in cells[: clues.HEAD_ROWS].tolist() if cell]
        if 2 * sum(bool(_BEGINS_AS_A_NUMBER(cell)) for cell in filled) > len(filled):
            raise InputError(
                f"The column {name!r} of {table.name} has cells such as {filled[0][:40]!r}, which cannot be "
                "read as numbers. Write it as plain numbers in one unit, or choose both --x and --y."
            )
