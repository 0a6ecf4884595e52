"""From a fit's arguments to a problem with its held-out rows, and from its answer to a result's fields."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from suffice.api.sources import in_memory, is_paths, open_source
from suffice.binning.criteria import Criterion
from suffice.binning.fitting import Fitted
from suffice.binning.floors import Floors
from suffice.binning.holdout import LEAST_HELD_ROWS, split
from suffice.binning.moments import measure
from suffice.binning.problem import Problem
from suffice.binning.reports.assess import assess
from suffice.binning.reports.uncertainty import measure_error
from suffice.binning.space import make_space
from suffice.core.arrays import read_only
from suffice.core.blocks import Source
from suffice.core.errors import InputError
from suffice.core.inputs import Names, as_matrix, is_identifier, named_columns, require_finite
from suffice.core.names import is_weight_name
from suffice.core.workers import Workers

Validation = Any


class Request(NamedTuple):
    """The arguments that every fit of a rule takes."""

    weights: Any
    criterion: Criterion | None
    min_weight: float | None
    min_effective_rows: float | None
    validation: Validation
    seed: int


class Features(NamedTuple):
    """What a readable rule reads."""

    given: Names
    width: int
    what: str


def with_features(
    data: Any, scores: Any, weights: Any, what: str, wanted: Names = None, score_names: Names = None
) -> tuple[Source, Features]:
    """Attach features to scores. An open source brings its own, which `data` then names."""
    if hasattr(scores, "add_up"):
        return scores, Features(tuple(data), len(data), what)
    columns = named_columns(data, what) if what == "features" else None
    named = weights if isinstance(weights, str) else None
    if columns and named in columns and named not in (named_columns(scores, "scores") or ()):
        weights = columns[named]
    source = in_memory(open_source(scores, weights, score_names), None, "A fit of edges or cuts")
    if columns:
        # Among features, "weight" may be in kilograms, so only the weights themselves are left out.
        copies = [
            name for name in columns if is_weight_name(name) and np.array_equal(columns[name], source.weights)
        ]
        data = {
            name: own
            for name, own in columns.items()
            if name not in (named, *copies) and not is_identifier(name, own)
        }
    features, names = as_matrix(data, what, wanted)
    if len(features) != len(source.scores):
        raise InputError(f"{what} has {len(features):,} rows, but scores has {len(source.scores):,}.")
    if features.shape[1] != 1 and (what == "values" or not features.shape[1]):
        raise InputError(
            f"{what} has {features.shape[1]} columns. fit_edges takes one, and fit_cuts takes several."
        )
    if np.isinf(features).any():
        require_finite(np.where(np.isinf(features), features, 0.0), what, names)
    return replace(source, features=features), Features(names, features.shape[1], what)


def pose(
    source: Source, request: Request, workers: Workers, features: Features | None = None
) -> tuple[Problem, Problem | None]:
    """Return the problem to fit, and the same one on the held-out rows."""
    weights, criterion, min_weight, min_effective_rows, validation, seed = request
    held = None
    if isinstance(validation, float | int | np.number):
        if not 0 < validation < 1:
            raise InputError(f"validation must be rows, or a share between 0 and 1, not {validation!r}.")
        n_rows = measure(source, workers).n_rows
        if n_rows * min(validation, 1 - validation) < LEAST_HELD_ROWS:
            raise InputError(
                f"{n_rows} rows are too few to hold out a share of {validation:g}. Leave validation out."
            )
        source, held = split(source, float(validation), seed)
    elif validation is not None:
        held = _open_validation(validation, source, weights, features)
    space = make_space(source, criterion, workers)
    floors = Floors.given(min_weight, min_effective_rows, space.moments.signed)
    problem = Problem(source, criterion, space, floors, seed, workers)
    if held is None:
        return problem, None
    try:
        return problem, replace(problem, source=held, space=make_space(held, criterion, workers, space.names))
    except InputError as error:
        raise InputError(f"In the validation rows: {error}") from None


def shared_fields(
    fitted: Fitted[Any], problem: Problem, held: Problem | None, reason: str | None
) -> dict[str, Any]:
    rule, known, report = fitted.rule, fitted.assessment, None
    warnings = known.warnings
    if held:
        checked = assess(held.source, held.space, rule.label_block, rule.n_bins, held.workers)
        report = measure_error(held.source, checked, rule.label_block, held.workers)[0].report
        warnings += tuple(f"On the held-out rows: {text}" for text in report.warnings if text not in warnings)
    return {
        "efficiency": known.efficiency,
        "objective": known.objective,
        "n_bins": rule.n_bins,
        "exchange_stable": fitted.stable,
        "objective_history": read_only(np.array(fitted.history or [known.objective])),
        "warnings": warnings,
        "rule": rule,
        "floors": str(problem.floors) if problem.floors else None,
        "n_bins_reason": reason,
        "validation_efficiency": report.efficiency if report else None,
        "validation_report": report,
        "_assessment": known,
    }


def _open_validation(validation: Any, training: Source, weights: Any, features: Features | None) -> Source:
    parts = list(validation) if isinstance(validation, tuple) and not is_paths(validation) else [validation]
    least = 2 if features else 1
    if len(parts) not in (least, least + 1):
        lead = f"{features.what}, " if features else ""
        raise InputError(
            f"validation must be ({lead}scores), ({lead}scores, weights) or a share such as 0.25."
        )
    own = parts[least] if len(parts) > least else weights if isinstance(weights, str) else None
    if features:
        source, found = with_features(parts[0], parts[1], own, features.what, features.given, training.names)
        if found.width != features.width:
            raise InputError(
                f"The validation {features.what} have {found.width} columns, not {features.width}."
            )
    else:
        source = open_source(parts[0], own, training.names, "validation")
    if source.n_columns != training.n_columns:
        raise InputError(f"The validation scores have {source.n_columns} columns, not {training.n_columns}.")
    if (
        own is None
        and weights is not None
        and not len(getattr(source, "weights", ()))
        and np.ptp(weights) > 0
    ):
        raise InputError(
            "The training rows have weights, so validation needs them too: pass (scores, weights)."
        )
    return source
