"""Rules as SQL expressions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from suffice.core.arrays import Floats
from suffice.core.errors import InputError
from suffice.core.values import MISSING_LABELS
from suffice.display.summary import cell
from suffice.rules.conditions import Between, Case, Clause, Missing, OneOf
from suffice.rules.inputs import InputType, Level, date_text, level_text

MOST_TERMS = 100_000  # products in the comparisons between planes
MOST_PLANES = 500  # SQLite refuses an expression more than 1,000 operators deep


class Dialect(NamedTuple):
    """How a database quotes. Nothing else in the expressions differs between them."""

    name_quote: str
    escapes_names: bool  # with a backslash; otherwise a quote is doubled
    escapes_text: bool


DIALECTS = {
    "standard": Dialect('"', False, False),
    "snowflake": Dialect('"', False, True),
    "mysql": Dialect("`", False, True),
    "spark": Dialect("`", False, True),
    "bigquery": Dialect("`", True, True),
}


@dataclass(frozen=True)
class SqlWriter:
    """Writes conditions on these columns."""

    names: Sequence[str]
    types: Sequence[InputType]
    dialect: Dialect

    def only(self, column: int) -> "SqlWriter":
        return SqlWriter([self.names[column]], [self.types[column]], self.dialect)

    def name(self, name: str) -> str:
        return _quoted(name, self.dialect.name_quote, self.dialect.escapes_names)

    def cases(self, cases: Sequence[Case], may_be_missing: Sequence[int], results: Sequence[str] = ()) -> str:
        """Return each row's bin, or the entry of `results` for that bin."""
        refusals = [self._missing(j) for j in range(len(self.names)) if j not in may_be_missing]
        flags = [name for name, held in zip(self.names, self.types, strict=True) if held.kind == "flag"]
        refusals += [f"{self.name(name)} NOT IN (TRUE, FALSE)" for name in flags]
        branches = [(refusal, "NULL") for refusal in refusals]
        for case in cases:
            tests = [self._clause(clause, clause.column in may_be_missing) for clause in case.clauses]
            branches.append((" AND ".join(tests), results[case.bin] if results else str(case.bin)))
        return _case(branches)

    def planes(self, slopes: Floats, offsets: Floats) -> str:
        """Return the first bin whose plane no later one is above. Not every database has GREATEST."""
        n_bins, n_columns = slopes.shape
        if n_bins > MOST_PLANES or n_bins * (n_bins - 1) // 2 * n_columns > MOST_TERMS:
            raise InputError(
                f"{n_bins} free-form bins of {n_columns} columns are too many for one SQL expression. "
                "Use to_cpp, or fewer bins."
            )
        columns = [self.name(name) for name in self.names]
        # Infinity less itself is NaN, or in SQLite NULL.
        branches = [(f"COALESCE({name} - {name}, 1) <> 0", "NULL") for name in columns]
        for k in range(n_bins):
            tests = []
            for later in range(k + 1, n_bins):
                factors = (slopes[k] - slopes[later]).tolist()
                terms = (f"{_double(factor)} * {name}" for factor, name in zip(factors, columns, strict=True))
                tests.append(f"{' + '.join(terms)} >= {_double(float(offsets[later] - offsets[k]))}")
            branches.append(("\n    AND ".join(tests), str(k)))
        return _case(branches)

    def _clause(self, clause: Clause, may_be_missing: bool) -> str:
        missing = self._missing(clause.column)
        if isinstance(clause, Missing):
            return missing
        if isinstance(clause, OneOf):
            return f"{self.name(self.names[clause.column])} IN ({', '.join(map(number, clause.values))})"
        tests, admits_missing = self._between(clause)
        if clause.or_missing:
            return f"({' AND '.join(tests)} OR {missing})" if tests else "1 = 1"
        if may_be_missing and admits_missing:
            tests.append(f"NOT {missing}")
        return " AND ".join(tests) or "1 = 1"

    def _between(self, clause: Between) -> tuple[list[str], bool]:
        """Return the tests, and whether something missing could pass them all."""
        name, held = self.name(self.names[clause.column]), self.types[clause.column]
        if held.kind == "category":
            inside, outside = clause.levels(held)
            name = name if held.has_numbers_for_labels else f"TRIM({name})"
            if clause.holds(held.other):
                return [f"{name} NOT IN ({self._levels(outside, held)})"] if outside else [], True
            return [f"{name} IN ({self._levels(inside, held)})" if inside else "1 = 0"], False
        if held.kind == "flag":
            failing = [word for bit, word in enumerate(["FALSE", "TRUE"]) if not clause.holds(bit)]
            return [f"{name} <> {word}" for word in failing], not failing
        ends = [(sign, end) for sign, end in [(">=", clause.low), ("<", clause.high)] if end is not None]
        if held.kind == "date":
            return [f"{name} {sign} '{date_text(end)}'" for sign, end in ends], not ends
        return [f"{name} {sign} {number(end)}" for sign, end in ends], clause.high is None

    def _missing(self, column: int) -> str:
        name, held = self.name(self.names[column]), self.types[column]
        if held.kind == "number" or held.has_numbers_for_labels:
            # Some databases rank NaN above every number, and others compare it as false. Either way, only
            # for NaN do these two opposite tests agree.
            return f"({name} IS NULL OR ({name} > 0) = ({name} * -1e0 >= 0))"
        if held.kind == "category":
            return f"(COALESCE(TRIM({name}), '') IN ({self._levels(sorted(MISSING_LABELS), held)}))"
        return f"({name} IS NULL)"

    def _levels(self, levels: Sequence[Level], held: InputType) -> str:
        if held.has_numbers_for_labels:
            return ", ".join(number(level) if isinstance(level, float) else str(level) for level in levels)
        return ", ".join(_quoted(level_text(level), "'", self.dialect.escapes_text) for level in levels)


def number(value: float) -> str:
    """Write a number so that it is compared in double precision, even with a column of single floats."""
    is_exact_anyhow = abs(value) < 1e6 and (value * 16).is_integer()
    return repr(value).removesuffix(".0") if is_exact_anyhow else _double(value)


def comments(lines: Sequence[str]) -> str:
    """Return the lines as comments that their own text cannot close."""
    return "".join(f"/* {cell(line).replace('/*', '/ *').replace('*/', '* /')} */\n" for line in lines)


def _double(value: float) -> str:
    # Without an exponent, a literal is a decimal, which takes on the type of whatever it meets.
    text = repr(value)
    return text if "e" in text else text.removesuffix(".0") + "e0"


def _case(branches: Sequence[tuple[str, str]]) -> str:
    """The last branch takes the rows that are left."""
    *tested, (_, last) = branches
    whens = "".join(f"  WHEN {test} THEN {result}\n" for test, result in tested)
    return f"CASE\n{whens}  ELSE {last}\nEND" if tested else last


def _quoted(text: str, quote: str, with_backslash: bool) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot write {text!r}, which holds a null character. Rename it.")
    if not with_backslash:
        return quote + text.replace(quote, quote * 2) + quote
    for character, escaped in [("\\", "\\\\"), (quote, "\\" + quote), ("\n", "\\n"), ("\r", "\\r")]:
        text = text.replace(character, escaped)
    return quote + text + quote
