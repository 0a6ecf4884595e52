"""From an outcome and weights as a caller gives them to the terms that each row adds to its bin."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suffice.core.columns import Columns, Kind, matches
from suffice.core.errors import InputError, listing
from suffice.core.frames import named_columns
from suffice.core.roles import OUTCOME, WEIGHT, Roles
from suffice.core.values import Classes, as_vector, class_name
from suffice.outcomes.rows import OutcomeRows, Weighting
from suffice.scores.outcome import Observed, read_outcome

STATUS = "status"
FEW_EVENTS = 10


class OpenedOutcome(NamedTuple):
    rows: OutcomeRows
    weighting: Weighting
    used: NDArray[np.bool_]  # the rows that have a weight
    measured: str
    classes: tuple[str, ...]  # if there are more than two
    facts: list[tuple[str, object]]
    warnings: tuple[str, ...]


def outcome_columns(outcome: Any) -> tuple[Any, Any]:
    """Return the outcome and None, or for survival the times and the status."""
    fields: Any = getattr(getattr(outcome, "dtype", None), "names", None) or ()
    if len(fields) == 2 and outcome.dtype[0].kind == "b":  # as scikit-survival makes them
        return outcome[fields[1]], outcome[fields[0]]
    if len(columns := named_columns(outcome, "outcome") or {}) == 2:
        time, status = columns.values()
        return time, status
    is_pair = isinstance(outcome, tuple | list) and len(outcome) == 2
    if is_pair and all(isinstance(part, str) or hasattr(part, "__len__") for part in outcome):
        return outcome[0], outcome[1]
    return outcome, None


def open_outcome_rows(
    table: Columns,
    roles: Roles,
    outcome: Any,
    weights: Any,
    classes: bool | None,
    event: Any,
    counts: bool,
    seed: int,
) -> OpenedOutcome:
    given, status = outcome_columns(outcome)
    if isinstance(given, str):
        given = table.read(roles.of(OUTCOME), labels=roles.of(OUTCOME) if classes else ())
        [(name, column)] = given.items()
        if table.kinds([name]) == [Kind.FLAG] and not classes and not np.isnan(column).any():
            given = {name: column == 1}
    if roles.of(WEIGHT):
        weights = table.matrix(roles.of(WEIGHT))
    if status is not None and (classes or event is not None):
        raise InputError("Survival times must be numbers, and take neither classes nor event.")
    classes = False if status is not None else True if event is not None else classes
    observed = read_outcome(given, None if weights is False else weights, classes)
    weighting = _weighting(observed, counts)
    name, values = observed.name, observed.values
    labels: tuple[str, ...] = ()
    rarest = None
    if isinstance(values, Classes):
        values = values if event is None else _against_the_rest(values, event)
        rows = OutcomeRows.of_classes(values.codes, values.names, weighting, seed)
        labels = values.names if len(values.names) > 2 else ()
        measured = f"rate of each {name}" if labels else f"rate of {name} = {values.names[1]}"
        rarest = np.bincount(values.codes, weighting.rows).min()
    elif status is None:
        rows, measured = OutcomeRows.of_numbers(values, weighting, seed), f"mean {name}"
    else:
        events = _events(table.matrix(roles.of(STATUS)) if isinstance(status, str) else status, observed)
        rows, measured = OutcomeRows.of_survival(values, events, weighting, seed), "hazard ratio to all rows"
        rarest = weighting.rows @ events
    facts: list[tuple[str, object]] = [("Rows", int(weighting.rows.sum())), ("Measured", measured)]
    warnings = []
    if observed.weights is not None and not counts:
        facts.append(("Effective rows", round(weighting.effective_rows)))
        if _look_like_counts(weighting):
            warnings.append(
                "The weights are whole numbers, and are taken to say how much each row matters. If they say "
                "how many rows each stands for, pass counts=True (--counts)."
            )
    if rarest is not None and rarest < FEW_EVENTS:
        warnings.append(f"The rarest outcome is in only {rarest:.0f} of the rows, so little can stand out.")
    return OpenedOutcome(rows, weighting, observed.used, measured, labels, facts, tuple(warnings))


def _weighting(observed: Observed, counts: bool) -> Weighting:
    weights = np.ones(len(observed.used)) if observed.weights is None else observed.weights
    if (weights < 0).any():
        raise InputError(
            f"The weight at row {(weights < 0).argmax()} is negative, which a likelihood cannot have. "
            "fit_edges and fit_cuts take signed weights."
        )
    if counts and (weights % 1).any():
        raise InputError(f"Counts must be whole numbers, but one weight is {weights[weights % 1 > 0][0]:g}.")
    return Weighting(weights[observed.used], bool(counts))


def _look_like_counts(weighting: Weighting) -> bool:
    return not (weighting.weights % 1).any() and weighting.weights.max() > 1


def _against_the_rest(classes: Classes, event: Any) -> Classes:
    spelt = [class_name(event), *([str(int(event))] if isinstance(event, bool) else [])]
    found = [name for spelling in spelt for name in matches(spelling, classes.names)]
    if not found:
        raise InputError(f"event is {event!r}, but the outcome's classes are {listing(classes.names)}.")
    return Classes(("other", found[0]), (classes.codes == classes.names.index(found[0])).astype(np.int32))


def _events(status: Any, observed: Observed) -> Any:
    events = as_vector(status, "The status", len(observed.used))[observed.used]
    if (wrong := (events != 0) & (events != 1)).any():
        raise InputError(
            f"The status must be 1 for an event and 0 for a censored time, but one is {events[wrong][0]:g}. "
            "The pair is (time, status)."
        )
    if not events.any():
        raise InputError("Every time is censored, so no bins can say anything about them.")
    return events
