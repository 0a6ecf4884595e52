"""Scores and their weights, as an array, a `ScoreTable` or any table."""

from dataclasses import replace
from typing import Any

from suffice.core.arrays import Names
from suffice.core.blocks import MemorySource
from suffice.core.frames import MemoryColumns
from suffice.core.lazy_matrix import in_place
from suffice.core.roles import SCORE, SCORES, Named, resolve
from suffice.core.score_table import ScoreTable
from suffice.inputs.dataset import Dataset, array_dataset, table_dataset
from suffice.inputs.tables import ColumnNames, as_names, check_all_taken, open_columns


def open_scores(
    scores: Any,
    weights: Any = None,
    columns: ColumnNames = None,
    *,
    named: Named | None = None,
    beside: Any = None,
    on_cluster: bool = False,
    lazily: bool = False,
    what: str = "scores",
) -> Dataset:
    """Open scores and their weights.

    Features or labels come either from columns of the same table, which `named` gives by role, or from an
    array or collection `beside` it. `lazily` leaves many scores in memory as they are, as a `LazyMatrix`.
    """
    names = as_names(columns)
    if isinstance(scores, ScoreTable):
        return _from_score_table(scores, weights, names, named, beside, what)
    table = open_columns(scores, what)
    if table is None:
        values = in_place([scores]) if lazily else None
        dataset = array_dataset(scores if values is None else values, None, weights, beside, what)
        check_all_taken(names, dataset.source.n_columns, what)
        return dataset
    roles = resolve(table, {SCORE: names, **(named or {})}, SCORES, table.own_name(weights) or weights)
    return table_dataset(table, roles, weights, beside, on_cluster, lazily)


def _from_score_table(
    scores: ScoreTable, weights: Any, names: Names, named: Named | None, beside: Any, what: str
) -> Dataset:
    """Its columns are all scores, whatever they are called. Its array is copied only to pick some."""
    weights = scores.weights if weights is None else weights
    if names in (None, scores.names) and not named:
        dataset = array_dataset(scores.values, scores.names, weights, beside, what)
    else:
        table = MemoryColumns(dict(zip(scores.names, scores.values.T, strict=True)), what)
        dataset = open_scores(table, weights, names or scores.names, named=named, beside=beside)
    assert isinstance(dataset.source, MemorySource)
    source = replace(dataset.source, estimated_by=scores.estimated_by)
    return replace(
        dataset,
        source=source,
        outcome=scores.outcome,
        cautions=scores.cautions,
        outcome_means=scores.outcome_means,
    )
