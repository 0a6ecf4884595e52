"""How `InformationBinner` bins features against a target: its defaults, and a place for every row."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

import suffice
from suffice.binning.search.starting import TooFewRows
from suffice.core.arrays import Floats, Positions
from suffice.core.errors import InputError
from suffice.rules.cuts import MOST_LEAVES, CutRule, descend, goes_high
from suffice.rules.edges import EdgeRule
from suffice.sklearn.arguments import as_input_error, comparable, count_distinct, quietly, usual_count

MOST_MERGED_ROWS = 10_000


def fit_features(
    table: Any, names: list[str], n_rows: int, y: Any, classes: bool | None, options: dict[str, Any]
) -> tuple[Any, Any]:
    """Return the rule and its report. `table` is a matrix of numbers, or else has columns of these names."""
    weights = options["weights"]
    with as_input_error():
        np.asarray(y)
    scores = suffice.outcome_scores(y, weights, classes=classes)
    if len(scores) != n_rows:
        raise InputError(f"y has {len(scores):,} rows, but X has {n_rows:,}. Give one outcome for each.")
    sizes = np.ones(n_rows) if weights is None else weights
    are_counts = bool((sizes >= 0).all()) and not (sizes % 1).any()
    particular = ("n_bins", "criterion", "min_weight", "min_effective_rows")
    if len(names) == 1 and sizes.min() >= 0 and all(options[name] is None for name in particular):
        own = {
            "weights": weights,
            "counts": are_counts,
            "classes": classes,
            "min_share": options["min_share"],
        }
        column = {names[0]: table[:, 0]} if isinstance(table, np.ndarray) else table
        rule: Any = suffice.bin_features(column, y, columns=names, **own)[names[0]].rule
        with quietly():
            return rule, suffice.information_report(scores, rule.assign(table), n_bins=rule.n_bins)

    rank, counts = len(scores.names), [options["n_bins"]]
    if options["n_bins"] is None:
        rows = sizes.sum() if are_counts else sizes.sum() ** 2 / (sizes @ sizes)
        count = min(max(int(math.sqrt(rows) / 4), rank + 1), usual_count(rank), MOST_LEAVES)
        if isinstance(table, np.ndarray):
            count = max(count_distinct(table[sizes != 0], count), 1)
        counts = list(range(count, 0, -1))
    for count in counts:
        try:
            rule, report = _fit(table, names, scores, y, {**options, "n_bins": count})
            break
        except TooFewRows:  # the default gives way to what the features allow
            if count == counts[-1]:
                raise
    rule = replace(rule, names=names)
    return _with_place_for_missing(rule, table, sizes, report.bin_means), report


def _fit(table: Any, names: list[str], scores: Any, y: Any, options: dict[str, Any]) -> tuple[Any, Any]:
    count, weights = options["n_bins"], options["weights"]
    if options["criterion"] is None and isinstance(count, int | np.integer) and count <= len(scores.names):
        options["criterion"] = suffice.NormalizedTrace()  # the determinant would be zero for any bins
    verb = suffice.fit_edges if len(names) == 1 else suffice.fit_cuts
    if not isinstance(table, np.ndarray):
        fit = verb(table, scores, columns=names, **options)
        return fit.rule, fit.report
    is_signed = weights is not None and weights.min() < 0
    if len(table) > MOST_MERGED_ROWS or is_signed or options["min_effective_rows"] or count == "auto":
        fit = verb(table, scores, **options)
        return fit.rule, fit.report
    # On few rows many cuts tie, and rounding picks among them. Merged and sorted, the rows give one
    # rule however they were ordered, repeated or weighted. Options that count rows forbid merging.
    rows, options["weights"] = _merged(np.column_stack([table, scores.values]), weights)
    merged = suffice.outcome_scores(
        np.asarray(y)[rows], options["weights"], classes=scores.outcome == "classes"
    )
    with quietly():
        rule = verb(table[rows], replace(merged, names=scores.names), **options).rule
    return rule, suffice.information_report(scores, rule.assign(table), criterion=options["criterion"])


def _merged(rows: Floats, weights: Floats | None) -> tuple[Positions, Floats]:
    """Return where each distinct row with weight first occurs, in sorted order, and its total weight."""
    _, first, groups = np.unique(comparable(rows), axis=0, return_index=True, return_inverse=True)
    totals = np.bincount(groups.ravel(), weights).astype(np.float64)
    return first[totals > 0], totals[totals > 0]


def _with_place_for_missing(rule: EdgeRule | CutRule, table: Any, weights: Floats, means: Floats) -> Any:
    """A gap that the fit never saw goes to the bin nearest the overall mean, or a cut's heavier side."""
    if isinstance(rule, EdgeRule):
        nearest = int(np.nanargmin(np.square(means).sum(axis=1)))
        return rule if rule.missing_bin is not None else replace(rule, missing_bin=nearest)
    values, leaves, cuts = rule.read(table), np.zeros(len(weights), np.int32), []
    for number, cut in enumerate(rule.cuts):
        descend(rule.cuts[: number + 1], leaves, lambda own: goes_high(own, values[:, own.feature]), number)
        is_high = weights[leaves == number + 1].sum() > weights[leaves == cut.leaf].sum() * (1 + 1e-9)
        cuts.append(cut._replace(missing=cut.missing or ("high" if is_high else "low")))
    return replace(rule, cuts=tuple(cuts))
