"""The door for features of any kind: numbers, flags, dates and categories, with an observed outcome."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from suffice.binning.recoding import FEW_LEVELS
from suffice.core.arrays import Floats
from suffice.core.columns import Columns, Kind
from suffice.core.errors import InputError
from suffice.core.frames import MemoryColumns
from suffice.core.roles import ANY_FEATURES, FEATURE, LABEL, Named, Roles, ineligible, resolve
from suffice.core.values import as_column, as_values
from suffice.outcomes.cells import FEWEST_LEVEL_ROWS, Categorical, Measured
from suffice.rules.inputs import DATE, FLAG, NUMBER, InputType, Level, as_levels, number_or_text

MOST_MIXED_LABELS = 30
LEADING_ZERO = re.compile(r"0\d")
_LABEL_KINDS = (Kind.TEXT, Kind.EMPTY)
_TYPES = {Kind.NUMBER: NUMBER, Kind.FLAG: FLAG, Kind.DATE: DATE}


@dataclass(frozen=True)
class FeatureColumns:
    """Columns as their table holds them. Each is converted when it is asked for."""

    given: Mapping[str, Any]
    kinds: Mapping[str, Kind]
    categorical: Collection[str]
    source: str  # what messages call the table
    has_numerals: bool  # whether text may stand for what is stored as numbers

    def read(self, name: str) -> Measured | Categorical:
        column, kind, what = self.given[name], self.kinds[name], f"Column {name!r} of {self.source}"
        if kind is Kind.NESTED:
            raise InputError(f"{what} holds {kind.value}. Choose one value for each row, or leave it out.")
        if _is_categorical_of_flags(column):
            return Measured(FLAG, FLAG.encode(column, what))
        if kind in _TYPES and name not in self.categorical:
            try:
                return Measured(_TYPES[kind], _TYPES[kind].encode(column, what))
            except InputError:
                if not _are_few_labels(column, what):
                    raise
        codes, levels = as_levels(column, what)
        if self.has_numerals and kind is Kind.NUMBER and not _are_codes(levels):
            codes, levels = as_levels(column, what, numerals=True)
        if not getattr(getattr(column, "dtype", None), "ordered", False):
            return Categorical(codes, levels)
        declared = as_levels(column.dtype.categories, what)[1]
        places = {level: place for place, level in enumerate(declared)}
        return Categorical(
            np.array([*map(places.get, levels), -1], np.int32)[codes], declared, is_ordered=True
        )


def feature_columns(
    table: Columns, names: Sequence[str], categorical: Collection[str] = ()
) -> FeatureColumns:
    """`categorical` names the columns that hold labels, whatever they look like."""
    categorical = set(map(table.find, categorical))
    kinds = dict(zip(names, table.kinds(names), strict=True))
    if isinstance(table, MemoryColumns):
        return FeatureColumns(table.given, kinds, categorical, table.name, has_numerals=False)
    try:
        given = table.read(names, labels=categorical & set(names))
    except InputError:
        kinds |= {
            name: Kind.TEXT for name in names if name not in categorical and _reads_as_labels(table, name)
        }
        given = table.read(
            names, labels={name for name in names if name in categorical or kinds[name] is Kind.TEXT}
        )
    return FeatureColumns(given, kinds, categorical, table.name, has_numerals=True)


def encode_features(
    table: Columns, names: Sequence[str], types: Sequence[InputType] = ()
) -> tuple[Floats, tuple[InputType, ...]]:
    """Return the features as numbers, and the types that encoded them, which may be given.

    Each level of a category is a group of its own, but for the rare ones, which go with any that are unseen.
    """
    labels = [name for name, held in zip(names, types, strict=False) if held.kind == "category"]
    columns = feature_columns(table, names, labels)
    types = tuple(types) or tuple(_type_of(columns.read(name)) for name in names)
    pairs = zip(names, types, strict=True)
    encoded = [held.encode(columns.given[name], f"Column {name!r} of {table.name}") for name, held in pairs]
    if len(set(map(len, encoded))) > 1:
        raise InputError(f"The columns of {table.name} differ in length.")
    return np.column_stack(encoded), types


def _reads_as_labels(table: Columns, name: str) -> bool:
    if table.kinds([name]) != [Kind.NUMBER]:
        return False
    try:
        table.read([name])
    except InputError:
        return _are_few_labels(table.read([name], labels=[name])[name], name)
    return False


def _is_categorical_of_flags(column: Any) -> bool:
    """Files and databases each spell true in their own way, so it must not become a label."""
    categories = getattr(getattr(column, "dtype", None), "categories", None)
    return getattr(categories, "inferred_type", None) == "boolean"


def _are_codes(levels: Sequence[Level]) -> bool:
    """As numbers, the code 01234 would lose its zero, and the codes 250.1 and 250.10 would merge."""
    spellings = {str(level).removesuffix(".0") for level in levels}
    is_padded = any(map(LEADING_ZERO.match, spellings))
    return is_padded or len(set(map(number_or_text, spellings))) < len(spellings)


def _are_few_labels(column: Any, what: str) -> bool:
    """Text such as 0, 1, 2 and 3+ is a category. Among many numbers, a word is more likely a slip."""
    levels = as_levels(column, what)[1]
    return len(levels) <= MOST_MIXED_LABELS and as_column(column, what).dtype.kind == "U"


def _type_of(feature: Measured | Categorical) -> InputType:
    if isinstance(feature, Measured):
        return feature.held
    rows = np.bincount(feature.codes + 1, minlength=len(feature.levels) + 1)[1:]
    least = FEWEST_LEVEL_ROWS if len(rows) > FEW_LEVELS else 0
    listed = sorted(
        (level for level, count in zip(feature.levels, rows, strict=True) if count >= least), key=str
    )
    return InputType("category", [*([level] for level in listed), []], other=len(listed))


def array_columns(data: Any, what: str) -> MemoryColumns:
    """Name the columns of a bare array, each of which may hold its own kind of value."""
    if isinstance(data, list | tuple):
        array = np.array(data, object)
    else:
        array = (
            data if isinstance(data, np.ndarray) else data if hasattr(data, "iloc") else as_values(data, what)
        )
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise InputError(f"{what} must have rows and columns, not the shape {array.shape}.")
    columns = [array] if array.ndim == 1 else list(array.T)
    return MemoryColumns({f"feature_{j}": column for j, column in enumerate(columns)}, what)


def default_features(table: Columns, named: Named, weights: Any, categorical: Collection[str]) -> Roles:
    """Choose the features as the resolver does, but keep text and empty columns, which can get one bin."""
    others = list(resolve(table, named, None, weights).left_out)
    labels = [name for name in others if name in categorical]
    try:
        roles = resolve(table, {**named, LABEL: labels}, ANY_FEATURES, weights)
    except InputError:  # which may be at a column of labels that are mostly numerals
        pairs = zip(others, table.kinds(others), strict=True)
        labels = [n for n, kind in pairs if n in labels or kind in _LABEL_KINDS or _reads_as_labels(table, n)]
        if not labels:
            raise
        roles = resolve(table, {**named, LABEL: labels}, None if labels == others else ANY_FEATURES, weights)
    pairs = zip(roles.left_out, table.kinds(list(roles.left_out)), strict=True)
    kept = {*labels, *roles.of(FEATURE), *(name for name, kind in pairs if kind in _LABEL_KINDS)}
    used = {**roles.used, LABEL: (), FEATURE: tuple(name for name in table.columns if name in kept)}
    return Roles(used, {name: why for name, why in roles.left_out.items() if name not in kept})


def joint_features(table: Columns, named: Named, weights: Any) -> Roles:
    """Choose the features of one rule, which has no use for empty columns and identifiers."""
    try:
        return resolve(table, named, ANY_FEATURES, weights)
    except InputError:  # which may be at a column of labels that are mostly numerals
        roles = default_features(table, named, weights, ())
        roles = roles.without(ineligible(table, roles.of(FEATURE), ANY_FEATURES.kinds))
        if not roles.of(FEATURE):
            raise
        return roles
