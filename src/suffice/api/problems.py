"""From a fit's arguments to a problem with its held-out rows, and from its answer to a result's fields."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from suffice.binning import holdout
from suffice.binning.criteria import Criterion
from suffice.binning.fitting import Fitted
from suffice.binning.floors import Floors
from suffice.binning.problem import Problem, first_pass
from suffice.binning.reports.assess import Assessment, assess
from suffice.binning.reports.held_out import judge
from suffice.binning.reports.report import InformationReport
from suffice.binning.reports.results import AnyRule
from suffice.binning.space import make_space
from suffice.core.arrays import read_only
from suffice.core.blocks import MemorySource, Source
from suffice.core.errors import InputError
from suffice.core.workers import Workers
from suffice.inputs.dataset import Dataset
from suffice.rules.base import Rule


class Request(NamedTuple):
    """The arguments that every fit of a rule takes."""

    criterion: Criterion | None
    min_weight: float | None
    min_effective_rows: float | None
    seed: int
    min_share: float | None = None  # of the total weight


class Posed(NamedTuple):
    dataset: Dataset
    training: Problem
    held_out: Problem | None = None
    why_not_held_out: str | None = None  # if a share was asked for, and cannot give an honest figure


def make_problem(
    dataset: Dataset, request: Request, workers: Workers, source: Source | None = None
) -> Problem:
    """Pose the problem on the dataset, or on `source`, which is a part of it."""
    source = source or dataset.source
    space, pool = first_pass(source, request.criterion, request.seed, workers)
    floors = Floors.given(request.min_weight, request.min_effective_rows, space.moments.signed)
    return Problem(source, request.criterion, space, floors, request.seed, workers, dataset.outcome, pool)


def with_validation(
    dataset: Dataset, request: Request, workers: Workers, validation: Any, open_rows: Callable[[Any], Dataset]
) -> Posed:
    """Hold out a share of the rows, or open other rows with `open_rows`."""
    if validation is None:
        return Posed(dataset, make_problem(dataset, request, workers))
    if not isinstance(validation, float | int | np.number):
        training = make_problem(dataset, request, workers)
        return Posed(dataset, training, _on_held_out(training, _checked(open_rows(validation), dataset)))
    if not 0 < validation < 1:
        raise InputError(f"validation must be rows, or a share between 0 and 1, not {validation!r}.")
    sides = holdout.split(dataset.source, float(validation), request.seed, dataset.outcome, workers)
    if isinstance(sides, str):
        return Posed(dataset, make_problem(dataset, request, workers), None, sides)
    training = make_problem(dataset, request, workers, sides.training)
    return Posed(dataset, training, _on_held_out(training, sides.held_out))


def fit_fields(
    fitted: Fitted[Any], posed: Posed, reason: str | None, rule: Rule | None = None
) -> dict[str, Any]:
    """Return the fields that every `Fit` has. `rule` is for the user's columns, if the fitted one is not."""
    known, report = fitted.assessment, None
    warnings = (*posed.dataset.cautions, *known.warnings)
    if posed.held_out:
        report = _held_out_report(fitted.rule, known, posed.held_out)
        warnings += tuple(f"On the held-out rows: {text}" for text in report.warnings if text not in warnings)
    if posed.why_not_held_out:
        warnings += (posed.why_not_held_out,)
    floors = posed.training.floors
    return {
        "efficiency": known.efficiency,
        "objective": known.objective,
        "n_bins": fitted.rule.n_bins,
        "exchange_stable": fitted.stable,
        "objective_history": read_only(np.array(fitted.history or [known.objective])),
        "warnings": warnings,
        "roles": posed.dataset.roles,
        "rule": with_origin(rule or fitted.rule, posed.dataset),
        "floors": str(floors) if floors else None,
        "n_bins_reason": reason,
        "validation_efficiency": report.efficiency if report else None,
        "validation_report": report,
        "_assessment": known,
    }


def with_origin(rule: AnyRule, dataset: Dataset) -> AnyRule:
    """Record the selection, and the definitions of any derived columns that the rule reads."""
    table = dataset.table
    if table is None or not (table.where or table.definitions):
        return rule
    return replace(rule, definitions=table.definitions_for(rule.names or ()), selection=table.where)


def _held_out_report(rule: Rule, training: Assessment, problem: Problem) -> InformationReport:
    source, workers = problem.source, problem.workers
    known = assess(source, problem.space, rule.label_block, rule.n_bins, workers)
    figure = judge(source, known, rule.label_block, workers, training.means if problem.outcome else None)
    return replace(known.report, efficiency=figure.efficiency, confidence_interval=figure.interval)


def _on_held_out(training: Problem, source: Source) -> Problem:
    try:
        space = make_space(source, training.criterion, training.workers, training.space.names)
    except InputError as error:
        raise InputError(f"In the validation rows: {error}") from None
    return replace(training, source=source, space=space)


def _checked(rows: Dataset, training: Dataset) -> Source:
    widths = {
        "scores": (rows.source.n_columns, training.source.n_columns),
        "features": (rows.n_features, training.n_features),
    }
    for what, (found, expected) in widths.items():
        if found != expected:
            raise InputError(f"The validation {what} have {found} columns, not {expected}.")
    source = training.source
    is_even = isinstance(source, MemorySource) and np.ptp(source.whole.all_weights()) == 0
    if training.is_weighted and not rows.is_weighted and not is_even:
        raise InputError(
            "The training rows have weights, so validation needs them too: pass (scores, weights)."
        )
    return rows.source
