"""Scores with bins that the caller brings: labels, a column of them, or a rule of any kind."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from suffice.binning.reports.assess import Labeller, given_labels
from suffice.binning.reports.results import Fit
from suffice.budget.choose import BinBudget
from suffice.core.arrays import Labels
from suffice.core.blocks import Block, MemorySource, Source
from suffice.core.checks import whole_number
from suffice.core.columns import Columns
from suffice.core.errors import InputError, counted, listing
from suffice.core.expressions import needed_definitions
from suffice.core.frames import MemoryColumns
from suffice.core.limits import MOST_BINS
from suffice.core.roles import FEATURE, LABEL, SCORE, SCORES, Roles, check_unweighted, resolve
from suffice.core.score_table import ScoreTable
from suffice.core.values import as_labels
from suffice.core.workers import Workers
from suffice.inputs.dataset import Dataset, table_dataset
from suffice.inputs.scores import open_scores
from suffice.inputs.tables import ColumnNames, as_names, open_columns
from suffice.rules.base import Rule
from suffice.rules.derived import with_derived
from suffice.rules.inputs import FLAG, NUMBER
from suffice.rules.quantizer import Quantizer

INTERMEDIATE = "intermediate"  # the role of a column that is defined on the way to a feature


class Labelled(NamedTuple):
    source: Source
    labeller: Labeller
    n_bins: int
    roles: Roles


def open_labelled(
    scores: Any, labels: Any, weights: Any, columns: ColumnNames, n_bins: int | None, workers: Workers
) -> Labelled:
    n_bins = None if n_bins is None else whole_number("n_bins", n_bins, 1, MOST_BINS)
    rule = labels.rule if isinstance(labels, Fit | BinBudget) else labels
    if isinstance(rule, Rule):
        dataset = _open_for_rule(
            scores, rule, weights, columns, labels.roles if isinstance(labels, Fit | BinBudget) else Roles()
        )
        return Labelled(dataset.source, rule.label_block, rule.n_bins, dataset.roles)
    table = None if isinstance(scores, ScoreTable) else open_columns(scores, "scores")
    name = table.own_name(labels) if table else None
    if name is not None:
        dataset = open_scores(table, weights, columns, named={LABEL: name})
    elif isinstance(labels, str):
        raise InputError(f"labels is the name {labels!r}, but scores has no such column. Pass the numbers.")
    else:
        # Labels travel with the rows, unless those are plainly in memory.
        beside = None if type(scores) is np.ndarray else labels
        dataset = open_scores(scores if table is None else table, weights, columns, beside=beside)
    source = dataset.source
    if isinstance(source, MemorySource):
        given = source.features if dataset.n_features else labels
        checked = as_labels(given, "labels", len(source.scores), n_bins)
        return Labelled(source, given_labels(checked), n_bins or int(checked.max()) + 1, dataset.roles)
    labeller = partial(_carried_labels, n_bins)
    n_bins = n_bins or max(source.map(partial(_highest_label, labeller), workers)) + 1
    return Labelled(source, labeller, n_bins, dataset.roles)


def _open_for_rule(scores: Any, rule: Rule, weights: Any, columns: ColumnNames, fitted: Roles) -> Dataset:
    table = None if isinstance(scores, ScoreTable) else open_columns(scores, "scores")
    if rule.names and table:
        return _open_named(table, rule, weights, columns, fitted)
    if rule.names and isinstance(scores, ScoreTable):
        if isinstance(rule, Quantizer) and columns is None:
            return open_scores(scores, weights, rule.names)
        return open_scores(scores, weights, columns, named={FEATURE: rule.names})
    dataset = open_scores(table or scores, weights, columns)
    # Edges in mass would fit one unnamed score as well, and give nonsense.
    if rule.names and not isinstance(rule, Quantizer):
        raise InputError(
            f"The rule reads {listing(rule.names)}, and scores has no named columns. "
            "Pass a table that holds both, or rule.assign(data) as the labels."
        )
    if rule.n_columns != dataset.source.n_columns:
        raise InputError(
            f"The rule reads {counted(rule.n_columns, 'column')}, but scores has {dataset.source.n_columns}. "
            "If it reads other data, pass rule.assign(data) as the labels."
        )
    return dataset


def _open_named(given: Columns, rule: Rule, weights: Any, columns: ColumnNames, fitted: Roles) -> Dataset:
    """Open a table that holds both the scores and what the rule reads."""
    inputs = rule.names or ()
    table = _with_inputs(given, rule)
    weights = table.own_name(weights) or weights
    if columns is None and (implied := _implied_scores(table, rule, weights, fitted)):
        if weights is None:
            check_unweighted(table, [*implied, *inputs])
        if isinstance(rule, Quantizer):
            return open_scores(table, weights, implied)
        columns = implied
    steps = [name for name in table.columns[len(given.columns) :] if name not in inputs]
    named = {FEATURE: inputs, INTERMEDIATE: steps if columns is None else ()}
    if all(held in (NUMBER, FLAG) for held in rule.types):
        return open_scores(table, weights, columns, named=named)
    roles = resolve(table, {SCORE: as_names(columns), **named}, SCORES, weights)
    rows = table.together(roles.in_use())
    return table_dataset(rows, roles, weights, rule.read(rows))


def _with_inputs(table: Columns, rule: Rule) -> Columns:
    """Add the derived features that the table lacks."""
    inputs = rule.names or ()
    if not (lacking := needed_definitions(rule.definitions, inputs, table.columns)):
        return table
    if isinstance(table, MemoryColumns):
        return MemoryColumns(with_derived(table.given, inputs, lacking), table.name)
    return table.defining(lacking)


def _implied_scores(table: Columns, rule: Rule, weights: Any, fitted: Roles) -> Sequence[str]:
    """Return the scores, if the rule or its fit says which they are."""
    inputs = rule.names or ()
    if isinstance(rule, Quantizer):
        return inputs
    if fitted.of(SCORE) and all(map(table.has, fitted.of(SCORE))):
        return fitted.of(SCORE)
    # If nothing else is there, the rule cuts the scores themselves.
    others = set(table.columns) - {*inputs, weights if isinstance(weights, str) else None}
    return () if others else inputs


def _carried_labels(n_bins: int | None, block: Block) -> Labels:
    return as_labels(block.features, "labels", len(block.scores), n_bins, block.start)


def _highest_label(labeller: Labeller, block: Block) -> int:
    return int(labeller(block).max())
