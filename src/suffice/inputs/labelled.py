"""Scores with bins that the caller brings: labels, a column of them, or a rule of any kind."""

from functools import partial
from typing import Any, NamedTuple

from suffice.binning.reports.assess import Labeller, given_labels
from suffice.binning.reports.results import Fit
from suffice.core.arrays import Labels
from suffice.core.blocks import Block, MemorySource, Source
from suffice.core.checks import whole_number
from suffice.core.errors import InputError, counted, listing
from suffice.core.limits import MOST_BINS
from suffice.core.roles import FEATURE, LABEL, Roles
from suffice.core.score_table import ScoreTable
from suffice.core.values import as_labels
from suffice.core.workers import Workers
from suffice.inputs.dataset import Dataset
from suffice.inputs.scores import open_scores
from suffice.inputs.tables import ColumnNames, open_columns
from suffice.rules.base import Rule
from suffice.rules.quantizer import Quantizer


class Labelled(NamedTuple):
    source: Source
    labeller: Labeller
    n_bins: int
    roles: Roles


def open_labelled(
    scores: Any, labels: Any, weights: Any, columns: ColumnNames, n_bins: int | None, workers: Workers
) -> Labelled:
    n_bins = None if n_bins is None else whole_number("n_bins", n_bins, 1, MOST_BINS)
    rule = labels.rule if isinstance(labels, Fit) else labels
    if isinstance(rule, Rule):
        dataset = _open_for_rule(scores, rule, weights, columns)
        return Labelled(dataset.source, rule.label_block, rule.n_bins, dataset.roles)
    table = None if isinstance(scores, ScoreTable) else open_columns(scores, "scores")
    name = table.own_name(labels) if table else None
    if name is not None:
        dataset = open_scores(table, weights, columns, named={LABEL: name})
    elif isinstance(labels, str):
        raise InputError(f"labels is the name {labels!r}, but scores has no such column. Pass the numbers.")
    else:
        dataset = open_scores(scores if table is None else table, weights, columns, beside=labels)
    source = dataset.source
    if isinstance(source, MemorySource):
        checked = _carried_labels(n_bins, source.whole)
        return Labelled(source, given_labels(checked), n_bins or int(checked.max()) + 1, dataset.roles)
    labeller = partial(_carried_labels, n_bins)
    n_bins = n_bins or max(source.map(partial(_highest_label, labeller), workers)) + 1
    return Labelled(source, labeller, n_bins, dataset.roles)


def _open_for_rule(scores: Any, rule: Rule, weights: Any, columns: ColumnNames) -> Dataset:
    table = None if isinstance(scores, ScoreTable) else open_columns(scores, "scores")
    present = scores.names if isinstance(scores, ScoreTable) else table.columns if table else None
    if rule.names and present:
        if table and (absent := {n: text for n, text in rule.definitions.items() if n not in present}):
            table = table.defining(absent)
        data = table or scores
        if isinstance(rule, Quantizer) and columns is None:
            return open_scores(data, weights, rule.names)
        if table is not None and set(present) - {weights if isinstance(weights, str) else None} <= set(
            rule.names
        ):
            columns = columns or rule.names  # nothing else is there, so the rule cuts the scores themselves
        return open_scores(data, weights, columns, named={FEATURE: rule.names})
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


def _carried_labels(n_bins: int | None, block: Block) -> Labels:
    return as_labels(block.features, "labels", len(block.scores), n_bins, block.start)


def _highest_label(labeller: Labeller, block: Block) -> int:
    return int(labeller(block).max())
