"""Conditions as data. Text, SQL and C++ are all rendered from these.

Columns are positions among a rule's inputs, and bounds are in the numbers that `InputType.encode` gives.
"""

from collections.abc import Sequence
from typing import NamedTuple

from suffice.display.summary import Grid
from suffice.rules.inputs import InputType, Level, date_text, level_text

MOST_LEVELS_SHOWN = 8
OR_MISSING = " or missing"
BRIEF_NAME = "\0"  # stands for the column in a text that `brief` will shorten


class Between(NamedTuple):
    """`low <= value < high`. An end that is None is open."""

    column: int
    low: float | None
    high: float | None
    or_missing: bool = False

    def holds(self, value: float) -> bool:
        return (self.low is None or self.low <= value) and (self.high is None or value < self.high)

    def levels(self, category: InputType) -> tuple[list[Level], list[Level]]:
        """Return the listed levels that meet the condition, and those that do not."""
        inside: list[Level] = []
        outside: list[Level] = []
        for position, group in enumerate(category.groups):
            (inside if self.holds(position) else outside).extend(group)
        return inside, outside


class OneOf(NamedTuple):
    """The value is one of some special codes."""

    column: int
    values: tuple[float, ...]


class Missing(NamedTuple):
    column: int


Clause = Between | OneOf | Missing


class Case(NamedTuple):
    """A row goes to the bin of the first case whose clauses all hold. A rule's cases leave no row out."""

    bin: int
    clauses: tuple[Clause, ...]


def describe(cases: Sequence[Case], names: Sequence[str], types: Sequence[InputType]) -> list[str]:
    """Return what each bin holds, in words."""
    texts: dict[int, list[str]] = {}
    for case in cases:
        clauses = [_clause(clause, names[clause.column], types[clause.column]) for clause in case.clauses]
        if len(clauses) > 1:
            clauses = [f"({text})" if text.endswith(OR_MISSING) else text for text in clauses]
        texts.setdefault(case.bin, []).append(" and ".join(clauses) or "every row")
    return [" or ".join(reversed(texts[number])) for number in range(len(texts))]


def brief(condition: str) -> str:
    """Shorten a condition on `BRIEF_NAME`, for an axis that names the column already."""
    for long, short in [(" <= {} < ", " to "), ("{} is ", ""), ("{} in ", ""), ("{} >=", "≥"), ("{} ", "")]:
        condition = condition.replace(long.format(BRIEF_NAME), short)
    return condition


def conditions_grid(conditions: Sequence[str]) -> Grid:
    return Grid("Conditions", ["bin", "holds"], list(enumerate(conditions)))


def value_text(value: float, held: InputType) -> str:
    return date_text(value) if held.kind == "date" else repr(value).removesuffix(".0")


def _clause(clause: Clause, name: str, held: InputType) -> str:
    if isinstance(clause, Missing):
        return f"{name} is missing"
    if isinstance(clause, OneOf):
        return _membership(name, [value_text(value, held) for value in clause.values])
    text = _between(clause, name, held)
    return text + OR_MISSING if clause.or_missing else text


def _between(clause: Between, name: str, held: InputType) -> str:
    if clause.low is None and clause.high is None:
        return f"{name} is present"
    if held.kind == "flag":
        return _membership(name, [word for bit, word in enumerate(["false", "true"]) if clause.holds(bit)])
    if held.kind == "category":
        labels = [_label(level) for level in clause.levels(held)[0]]
        if len(labels) > MOST_LEVELS_SHOWN + 1:
            labels[MOST_LEVELS_SHOWN:] = [f"… {len(labels) - MOST_LEVELS_SHOWN:,} more"]
        return _membership(name, [*labels, "any other"] if clause.holds(held.other) else labels)
    low, high = (None if end is None else value_text(end, held) for end in (clause.low, clause.high))
    if low and high:
        return f"{low} <= {name} < {high}"
    return f"{name} >= {low}" if low else f"{name} < {high}"


def _membership(name: str, labels: Sequence[str]) -> str:
    return f"{name} is {labels[0]}" if len(labels) == 1 else f"{name} in {{{', '.join(labels)}}}"


def _label(level: Level) -> str:
    """Quote a label that could be taken for part of the sentence around it."""
    text = level_text(level)
    is_plain = text == text.strip() and not set(text) & set(",{}")
    return text if is_plain and text not in ("missing", "present", "any other") else repr(text)
