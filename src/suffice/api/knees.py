"""Curves in tables."""

import re

from suffice.core import clues
from suffice.core.columns import Columns, Kind
from suffice.core.errors import InputError, listing
from suffice.core.roles import Roles, resolve

X, Y, BY = "x", "y", "group"
_BEGINS_AS_A_NUMBER = re.compile(r"[-+−<>~$€£¥]?\s?[.,]?\d").match


def curve_roles(table: Columns, x: str | None, y: str | None, by: str | None = None) -> Roles:
    """Fill in the columns that were not named. Where there is no x, it is the rows' positions."""
    roles = resolve(table, {X: x, Y: y, BY: by})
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
    if not choices:
        raise InputError(
            f"{table.name} has no column of numbers to use as y. Its columns are {listing(table.columns)}."
        )
    if len(choices) > 1:
        raise InputError(
            f"With {x!r} as x, any of {listing(choices)} could be y in {table.name}. "
            "Choose with --y, and with --x if need be."
        )
    return resolve(table, {X: x, Y: choices[0], BY: by})


def _refuse_unread_numbers(table: Columns, texts: list[str]) -> None:
    """A column such as "1.2 s, 350 ms" is probably the curve, and another must not be taken in its place."""
    for name, cells in table.read(texts, labels=texts).items() if texts else ():
        filled = [cell for cell in cells[: clues.HEAD_ROWS].tolist() if cell]
        if 2 * sum(bool(_BEGINS_AS_A_NUMBER(cell)) for cell in filled) > len(filled):
            raise InputError(
                f"The column {name!r} of {table.name} has cells such as {filled[0][:40]!r}, which cannot be "
                "read as numbers. Write it as plain numbers in one unit, or choose both --x and --y."
            )
