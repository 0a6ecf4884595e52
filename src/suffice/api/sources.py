"""The door: from whatever a caller passes to a source of row blocks, with the role of every column."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from suffice.core.arrays import Floats, Names
from suffice.core.blocks import NO_FEATURES, MemorySource, Source, check_parameters, score_block
from suffice.core.columns import Columns, Kind
from suffice.core.errors import InputError
from suffice.core.frames import MemoryColumns, as_matrix, memory_columns
from suffice.core.roles import (
    ANY_FEATURES,
    FEATURE,
    FEATURES,
    LABEL,
    OUTCOME,
    SCORE,
    SCORES,
    WEIGHT,
    Named,
    Purpose,
    Roles,
    resolve,
)
from suffice.core.score_table import ScoreTable
from suffice.core.values import as_vector, is_dask, require_finite
from suffice.rules.inputs import FLAG, NUMBER, InputType

ColumnNames = str | Sequence[str] | None


@dataclass(frozen=True)
class Dataset:
    """Rows that are ready for the engine. A rule's features, or given labels, travel as their `features`."""

    source: Source
    roles: Roles
    is_weighted: bool
    feature_names: Names = None
    n_features: int = 0
    outcome: Literal["classes", "number"] | None = None  # if the scores are those of an observed outcome
    feature_types: Sequence[InputType] = ()  # if not all are numbers
    table: Columns | None = field(default=None, repr=False)  # that holds what a rule will read
    cautions: tuple[str, ...] = ()  # that came with the scores


def is_paths(data: Any) -> bool:
    items = data if isinstance(data, list | tuple) and data else [data]
    return all(isinstance(item, str | os.PathLike) for item in items)


def open_columns(data: Any, what: str) -> Columns | None:
    """Open paths, a frame of any kind or a table that is open already. A bare array gives None."""
    if is_dask(data):
        from suffice.tables.dask_columns import dask_columns

        return dask_columns(data, what)
    if is_paths(data):
        from suffice.tables import open_table

        return open_table(data)
    return memory_columns(data, what)


def open_scores(
    scores: Any,
    weights: Any = None,
    columns: ColumnNames = None,
    *,
    named: Named | None = None,
    beside: Any = None,
    on_cluster: bool = False,
    what: str = "scores",
) -> Dataset:
    """Open scores and their weights.

    Features or labels come either from columns of the same table, which `named` gives by role, or from an
    array or collection `beside` it.
    """
    if isinstance(scores, ScoreTable):
        given = scores.weights if weights is None else weights
        named = dict(named or {})
        table, roles = _score_table(scores, given, columns, named, what)
        dataset = _dataset(table, scores.values, roles, given, beside, False, what)
        assert isinstance(dataset.source, MemorySource)
        source = replace(dataset.source, names=roles.of(SCORE), estimated_by=scores.estimated_by)
        return replace(dataset, source=source, outcome=scores.outcome, cautions=scores.cautions)
    table = open_columns(scores, what)
    if table is not None:
        roles = resolve(table, {SCORE: columns, **(named or {})}, SCORES, table.own_name(weights) or weights)
        return _dataset(table, None, roles, weights, beside, on_cluster, what)
    if isinstance(weights, str):
        raise InputError(f"weights is the name {weights!r}, but {what} has no such column. Pass the numbers.")
    return _dataset(None, scores, Roles(), weights, beside, on_cluster, what)


def open_features(
    data: Any,
    scores: Any,
    weights: Any,
    columns: ColumnNames,
    *,
    score_columns: ColumnNames = None,
    on_cluster: bool = False,
    types: Sequence[InputType] = (),
    what: str,
) -> Dataset:
    """Open features with their scores, which are columns of the same table or come from another.

    `types` are those of the training rows, if these are for validation.
    """
    table = open_columns(data, what)
    if table is not None and (scores is None or _is_same(scores, data) or _are_columns(scores, table)):
        given = score_columns or (scores if _are_columns(scores, table) else None)
        if not columns and not given:
            raise InputError(
                f"Say which columns of {table.name} the rule may read with columns=, or pass the scores."
            )
        # Beside scores, text is more often a sample's name than a feature, so it counts only if named.
        features = columns or _choose_features(table, {SCORE: given}, None, weights, FEATURES).of(FEATURE)
        roles = resolve(table, {SCORE: given, FEATURE: features}, SCORES, table.own_name(weights) or weights)
        if _are_numbers(table, roles.of(FEATURE)) and all(held in (NUMBER, FLAG) for held in types):
            dataset = _dataset(table, None, roles, weights, None, on_cluster, "scores")
            return replace(dataset, feature_types=_plain_types(table, roles.of(FEATURE)))
        table = table.together([name for names in roles.used.values() for name in names])
        values, types = _feature_values(table, roles.of(FEATURE), types)
        dataset = _dataset(
            table, None, replace(roles, used={**roles.used, FEATURE: ()}), weights, values, False, "scores"
        )
        return replace(dataset, roles=roles, feature_names=roles.of(FEATURE), feature_types=types)
    if scores is None:
        raise InputError(f"{what} has no named columns, so pass the scores, or an outcome.")
    other = scores if isinstance(scores, ScoreTable) else open_columns(scores, "scores") or scores
    if table is None:
        return _with_width(open_scores(other, weights, score_columns, beside=data), what)
    is_here = isinstance(weights, str) and not (isinstance(other, Columns) and other.has(weights))
    own = scores.weights if isinstance(scores, ScoreTable) and weights is None else weights
    # Weights that go with the scores leave no doubt about any among the features.
    known = own if is_here or not isinstance(own, str) else weights if table.has(own) else False
    roles = _choose_features(table, {}, columns, known)
    if is_here:
        weights = _select(table, roles.of(WEIGHT))
    values, types = _feature_values(table, roles.of(FEATURE), types)
    dataset = open_scores(other, weights, score_columns, beside=values)
    return replace(
        dataset,
        roles=dataset.roles.joined(roles),
        feature_names=roles.of(FEATURE),
        feature_types=types,
        table=table,
    )


def open_outcome(
    data: Any,
    outcome: Any,
    classes: bool | None,
    weights: Any,
    columns: ColumnNames,
    what: str,
    types: Sequence[InputType] = (),
) -> Dataset:
    """Open features with the scores of an observed outcome, which may be one of their table's columns."""
    from suffice.scores.outcome import outcome_scores

    table = open_columns(data, what)
    if table is None:
        if isinstance(outcome, str) or isinstance(weights, str):
            raise InputError(f"{what} has no named columns, so pass the outcome and any weights as arrays.")
        scores = outcome_scores(outcome, _given_numbers(weights), classes=classes)
        return _with_width(open_scores(scores, beside=data), what)
    roles = _choose_features(table, {OUTCOME: table.own_name(outcome)}, columns, weights)
    table = table.together([name for names in roles.used.values() for name in names])
    if roles.of(OUTCOME):
        outcome = table.read(roles.of(OUTCOME), labels=roles.of(OUTCOME) if classes else ())
    numbers = table.matrix(roles.of(WEIGHT)) if roles.of(WEIGHT) else _given_numbers(weights)
    scores = outcome_scores(outcome, numbers, classes=classes)
    values, types = _feature_values(table, roles.of(FEATURE), types)
    dataset = open_scores(scores, beside=values)
    assert isinstance(dataset.source, MemorySource)
    source = replace(dataset.source, places=table.locate)
    return replace(
        dataset, source=source, roles=roles, feature_names=roles.of(FEATURE), feature_types=types, table=table
    )


def in_memory(dataset: Dataset, verb: str) -> MemorySource:
    """Hold all rows, for work that cannot be streamed."""
    if isinstance(dataset.source, MemorySource):
        return dataset.source
    from suffice.tables.sources import FileSource

    if not isinstance(dataset.source, FileSource):
        raise InputError(
            f"{verb} needs all rows in memory. Load them first, or use fit_quantizer, which streams."
        )
    return dataset.source.loaded()


def _dataset(
    table: Columns | None, array: Any, roles: Roles, weights: Any, beside: Any, on_cluster: bool, what: str
) -> Dataset:
    """The scores are columns of `table` or, without one, `array`."""
    carried = roles.of(FEATURE) or roles.of(LABEL)
    weight = roles.one(WEIGHT)
    numbers = None if weight else _given_numbers(weights)
    if table is not None:
        check_parameters(len(roles.of(SCORE)), table.name)
    source: Source
    if is_dask(array) or is_dask(getattr(table, "frame", None)):
        from suffice.tables.dask_source import DaskSource

        if table is not None:
            array = _select(table, roles.of(SCORE))
            numbers = _select(table, [weight]) if weight else numbers
            beside = _select(table, carried) if carried else beside
        source = DaskSource(array, roles.of(SCORE) or None, numbers, beside)
    elif table is None or isinstance(table, MemoryColumns) or numbers is not None or beside is not None:
        source = _memory_source(table, array, roles, weight or numbers, beside, what)
    else:
        source = _file_source(table, roles.of(SCORE), weight, carried, on_cluster)
    n_features = len(carried) or (0 if beside is None else _width(beside))
    is_weighted = weight is not None or numbers is not None
    return Dataset(source, roles, is_weighted, roles.of(FEATURE) or None, n_features, table=table)


def _memory_source(
    table: Columns | None, array: Any, roles: Roles, weights: Any, beside: Any, what: str
) -> MemorySource:
    carried = roles.of(FEATURE) or roles.of(LABEL)
    if table is None:
        scores = as_matrix(array, what)[0]
        check_parameters(scores.shape[1], what)
    else:
        scores = table.matrix(roles.of(SCORE))
        weights = table.matrix([weights]) if isinstance(weights, str) else weights
        beside = table.matrix(carried) if carried else beside
    numbers = None if weights is None else as_vector(weights, "weights", len(scores))
    features = NO_FEATURES if beside is None else _features(beside, len(scores), what)
    block = score_block(scores, numbers, 0, features)
    source = MemorySource(block.scores, block.weights, roles.of(SCORE) or None, None, features)
    return source if table is None else replace(source, places=table.locate)


def _file_source(
    table: Any, scores: Sequence[str], weight: str | None, carried: Sequence[str], on_cluster: bool
) -> Source:
    from suffice.tables.sources import FileSource

    source = FileSource(table, scores, weight, carried)
    if not on_cluster:
        return source.loaded_if_small()
    from suffice.tables.dask_source import ClusterFiles

    return ClusterFiles(source)


def _features(given: Any, n_rows: int, what: str) -> Floats:
    features, names = as_matrix(given, "the features or labels")
    if len(features) != n_rows:
        raise InputError(f"The features or labels have {len(features):,} rows, but {what} has {n_rows:,}.")
    if np.isinf(features).any():
        require_finite(np.where(np.isinf(features), features, 0.0), "the features", names)
    return features


def _score_table(
    scores: ScoreTable, weights: Any, columns: ColumnNames, named: dict[str, Any], what: str
) -> tuple[Columns | None, Roles]:
    """Its names are all scores. Unless some are picked, its array is used as it is."""
    if not columns and not any(named.values()) and not isinstance(weights, str):
        return None, Roles({SCORE: scores.names})
    table = memory_columns(scores, what)
    assert table is not None
    weight = weights if isinstance(weights, str) else None
    every = [name for name in scores.names if name != weight]
    return table, resolve(table, {SCORE: columns or every, **named}, SCORES, weight)


def _choose_features(
    table: Columns, named: Named, columns: ColumnNames, weights: Any, purpose: Purpose = ANY_FEATURES
) -> Roles:
    # To pass a lone column is to name it.
    chosen = columns or (table.columns if len(table.columns) == 1 else None)
    return resolve(table, {**named, FEATURE: chosen}, purpose, table.own_name(weights) or weights)


def _feature_values(
    table: Columns, names: Sequence[str], types: Sequence[InputType]
) -> tuple[Any, Sequence[InputType]]:
    """Return the features as numbers, with their types. Text and dates are read whole."""
    if _are_numbers(table, names) and all(held in (NUMBER, FLAG) for held in types):
        return _select(table, names), _plain_types(table, names)
    from suffice.api.features import encode_features

    return encode_features(table.together(names), names, types)


def _are_numbers(table: Columns, names: Sequence[str]) -> bool:
    return not {Kind.TEXT, Kind.DATE} & set(table.kinds(names))


def _plain_types(table: Columns, names: Sequence[str]) -> Sequence[InputType]:
    types = tuple(FLAG if kind is Kind.FLAG else NUMBER for kind in table.kinds(names))
    return types if FLAG in types else ()


def _given_numbers(weights: Any) -> Any:
    return None if weights is False or isinstance(weights, str) else weights


def _select(table: Columns, names: Sequence[str]) -> Any:
    """Return some columns, lazily if they are Dask's."""
    frame = getattr(table, "frame", None)
    return frame[list(names)] if frame is not None else table.matrix(names)


def _width(data: Any) -> int:
    if is_dask(data):
        return int(data.shape[1]) if data.ndim > 1 else 1
    return int(as_matrix(data, "the features")[0].shape[1])


def _with_width(dataset: Dataset, what: str) -> Dataset:
    if not dataset.n_features:
        raise InputError(f"{what} has no columns.")
    return dataset


def _is_same(first: Any, second: Any) -> bool:
    return first is second or (is_paths(first) and is_paths(second) and first == second)


def _are_columns(given: Any, table: Columns) -> bool:
    """Tell the names of columns from paths. One that is known makes them all names, so a slip is named."""
    items = [given] if isinstance(given, str) else given if isinstance(given, list | tuple) else []
    return bool(items) and all(isinstance(item, str) for item in items) and any(map(table.has, items))
