"""Selections and definitions: Polars' SQL expressions, limited to what one row's own cells decide.

Polars would also run subqueries, which can open files, and aggregates, whose values depend on where a
chunk ends. So an expression is first split into tokens, and only the words listed here reach Polars.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, Any

from suffice.core.errors import InputError

if TYPE_CHECKING:
    import polars as pl

LONGEST_EXPRESSION = 20_000
DEEPEST_NESTING = 40
LARGEST_EXACT_FLOAT = 2**53

FUNCTIONS = frozenset(
    """abs sign floor ceil round trunc mod sqrt cbrt pow power exp ln log2 log10 log1p pi degrees radians
    sin cos tan asin acos atan atan2 sinh cosh tanh least greatest coalesce ifnull nullif if cast
    array_length array_sum array_mean array_lower array_upper date_part
    lower upper trim length substr concat replace starts_with ends_with regexp_like""".split()  # noqa: SIM905
)
# Polars lacks the hyperbolic functions, and takes powers of whole numbers in 32 bits.
_SPELLED_OUT = {
    "sinh": "((exp({0}) - exp(-({0}))) / 2)",
    "cosh": "((exp({0}) + exp(-({0}))) / 2)",
    "tanh": "(1 - 2 / (exp(2 * ({0})) + 1))",
    **dict.fromkeys(("pow", "power"), "pow(CAST({0} AS DOUBLE), CAST({1} AS DOUBLE))"),
}
_COMPARISONS = frozenset(("=", "==", "!=", "<>", "<", "<=", ">", ">="))
_CONNECTIVES = frozenset(("and", "or", "when", "then", "else", ","))
_KEYWORDS = _CONNECTIVES | {"not", "is", "in", "between", "like", "ilike", "as", "distinct", "from"}
_CLOSERS = {"(": ")", "[": "]", "case": "end"}
_ONE_ROW = "An expression sees only the cells of one row."
_ADVICE = {
    **dict.fromkeys(("&", "&&"), "Write AND."),
    **dict.fromkeys(("|", "||"), "Write OR."),
    **dict.fromkeys(("!", "~"), "Write NOT."),
    **dict.fromkeys(("^", "**"), "Write pow(x, 2)."),
    **dict.fromkeys(("'", '"', "`"), "Close the quotation marks."),
    **dict.fromkeys(("--", "/*"), "SQL would take the rest for a comment. Write a - (-b)."),
    **dict.fromkeys(("select", "over"), _ONE_ROW),
    "//": "Write floor(a / b).",
    "log": "Write ln or log10.",
    "sum": f"{_ONE_ROW} For the sum of a row's list, write array_sum.",
    "count": f"{_ONE_ROW} For the length of a row's list, write array_length.",
    "avg": f"{_ONE_ROW} For the mean of a row's list, write array_mean.",
    "min": f"{_ONE_ROW} Write least(a, b), or array_lower for a row's list.",
    "max": f"{_ONE_ROW} Write greatest(a, b), or array_upper for a row's list.",
}
_TOKEN = re.compile(
    r"""(?P<text>(?:(?:date|timestamp|interval)\s*)?'(?:[^']|'')*')
    |(?P<quoted>"(?:[^"]|"")+"|`[^`]+`)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?)
    |(?P<type>(?:::\s*|as\s+)[a-z]\w*)
    |(?P<call>[^\W\d]\w*(?=\s*\())
    |(?P<word>[^\W\d]\w*(?:\.[^\W\d]\w*)*)
    |(?P<sign>--|/\*|//|\*\*|&&|\|\||[=!<>]=|<>|\S)""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class _Term:
    """A token, or a bracket, call or CASE with all that is inside it."""

    kind: str
    text: str
    inside: tuple["_Term", ...] = ()

    @property
    def is_value(self) -> bool:
        return self.kind in ("column", "constant", "group")

    @property
    def reads_columns(self) -> bool:
        return self.kind == "column" or any(term.reads_columns for term in self.inside)


class Expression:
    """One checked expression.

    Attributes
    ----------
    text
        The expression as it was given.
    columns
        The names that it reads, as they are spelled in it, each once.
    texts
        The text constants in it.
    matched_with_text
        The columns that it tests for being equal to, or like, a text.
    """

    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"An expression is text such as 'pt > 30', not {text!r}.")
        self.text = text.strip()
        if len(text) > LONGEST_EXPRESSION:
            raise self.error(f"it is longer than {LONGEST_EXPRESSION:,} characters.")
        tokens = [self._token(match) for match in _TOKEN.finditer(self.text)]
        self.columns = tuple(dict.fromkeys(token.text for token in tokens if token.kind == "column"))
        self.texts = [
            token.text[1:-1] for token in tokens if token.kind == "constant" and token.text[0] == "'"
        ]
        self.matched_with_text = _matched_with_text(tokens)
        self._terms = self._nest(iter(tokens), None, 0)
        if any(term.kind == "keyword" and term.text[:2].lower() == "as" for term in self._terms):
            raise self.error("AS belongs only in CAST(x AS type).")

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def error(self, problem: str) -> InputError:
        shown = self.text if len(self.text) <= 100 else self.text[:100] + "..."
        return InputError(f"In the expression {shown!r}: {problem}")

    def evaluate(self, columns: Mapping[str, Any], n_rows: int) -> "pl.Series":
        """Return one value for each row. `columns` holds a series or array for each of `self.columns`."""
        import polars as pl

        evaluation = _Evaluation({name: pl.Series(columns[name]) for name in self.columns})
        try:
            values = evaluation.compute(self._terms)
        except pl.exceptions.PolarsError as error:
            raise self.error(_explained(error)) from None
        values = narrowed(values)
        if values.dtype.is_float():
            values = values.set(values == 0, 0.0)  # the sum of an empty list is -0.0
        is_constant = not self.columns
        return (values.new_from_index(0, n_rows) if is_constant else values).alias("")

    def select(self, columns: Mapping[str, Any], n_rows: int) -> "pl.Series":
        """Return whether each row passes. As in SQL, a row whose answer is missing does not."""
        import polars as pl

        passes = self.evaluate(columns, n_rows)
        if passes.dtype not in (pl.Boolean, pl.Null):
            raise self.error("a selection must be true or false in each row. Compare it, as in x > 0.")
        return passes.cast(pl.Boolean).fill_null(False)

    def _token(self, match: re.Match[str]) -> _Term:
        kind, text = match.lastgroup, match[0]
        word = text.lower()
        if kind == "quoted":
            return _Term("column", text[1:-1].replace('""', '"'))
        if kind == "number":
            # Without an exponent, 0.1 would be a decimal type, whose quotients are cut short.
            return _Term("constant", text + "e0" if "." in text and "e" not in word else text)
        if kind == "text" or word in ("true", "false", "null"):
            return _Term("constant", text)
        if kind == "type":
            return _Term("type" if text[0] == ":" else "keyword", text)
        if word in _KEYWORDS or word in _COMPARISONS:
            return _Term("keyword", word)
        if word in (*_CLOSERS, *_CLOSERS.values(), "+", "-", "*", "/", "%"):
            return _Term("sign", word)
        if kind == "call" and word in FUNCTIONS:
            return _Term("function", word)
        if kind == "word" and word != "select":
            return _Term("column", text)
        functions = f"{_ONE_ROW} The functions are {', '.join(sorted(FUNCTIONS))}." if kind == "call" else ""
        raise self.error(f"{text} cannot be used. {_ADVICE.get(word, functions)}".strip())

    def _nest(self, tokens: Iterator[_Term], closer: str | None, depth: int) -> tuple[_Term, ...]:
        if depth > DEEPEST_NESTING:
            raise self.error(f"brackets are nested more than {DEEPEST_NESTING} deep.")
        terms: list[_Term] = []
        for token in tokens:
            if token.kind == "sign" and token.text in _CLOSERS:
                inside = self._nest(tokens, _CLOSERS[token.text], depth + 1)
                is_call = bool(terms) and terms[-1].kind == "function"
                opener = terms.pop().text if is_call else token.text
                terms.append(_Term("index" if opener == "[" else "group", opener, inside))
            elif token.kind == "sign" and token.text in _CLOSERS.values():
                if token.text != closer:
                    raise self.error(f'{token.text} closes nothing. Put a column of that name in "quotes".')
                break
            else:
                terms.append(token)
        else:
            if closer:
                raise self.error(f"a closing {closer.upper()} is missing.")
        self._check(terms)
        return tuple(terms)

    def _check(self, terms: Sequence[_Term]) -> None:
        """Refuse what SQL accepts in a sense that the writer cannot have meant."""
        for left, right in pairwise(terms):
            if (left.is_value or left.kind == "index") and right.is_value:
                raise self.error(
                    f'an operator is missing before {right.text}. Put a name with spaces in "double quotes".'
                )
        for _, clause in groupby(terms, lambda term: term.kind == "keyword" and term.text in _CONNECTIVES):
            if sum(term.kind == "keyword" and term.text in _COMPARISONS for term in clause) > 1:
                raise self.error("comparisons cannot be chained. Write a < x AND x < b.")
        for term in terms:
            if term.kind == "index" and term.inside == (_Term("constant", "0"),):
                raise self.error("the elements of a list count from 1, so the first is [1].")
            n_arguments = 1 + term.inside.count(_Term("keyword", ","))
            if term.kind == "group" and term.text in _SPELLED_OUT:
                n_wanted = 2 if "{1}" in _SPELLED_OUT[term.text] else 1
                if n_arguments != n_wanted:
                    raise self.error(f"{term.text} takes {n_wanted} values, not {n_arguments}.")


def _matched_with_text(tokens: Sequence[_Term]) -> set[str]:
    telling = [
        token for token in tokens if token.kind in ("column", "constant") or token.text not in ("not", "(")
    ]
    matched = set()
    for left, test, right in zip(telling, telling[1:], telling[2:], strict=False):
        if test.kind == "keyword" and test.text in ("=", "==", "!=", "<>", "in", "like", "ilike"):
            for column, other in ((left, right), (right, left)):
                if column.kind == "column" and other.kind == "constant" and other.text.startswith("'"):
                    matched.add(column.text)
    return matched


class _Evaluation:
    """Computes each operand on its own, so that a NaN turns into NULL before anything compares it.

    Polars ranks NaN above every number, and sqrt(x) > 1 would otherwise be true for a negative x.
    """

    def __init__(self, columns: Mapping[str, "pl.Series"]) -> None:
        self._operands: dict[str, pl.Series] = {}
        self._names = {name: self._keep(_plain(values)) for name, values in columns.items()}

    def compute(self, terms: Sequence[_Term]) -> "pl.Series":
        return self._run(self._clauses(terms))

    def _run(self, sql: str) -> "pl.Series":
        import polars as pl

        return _plain(pl.DataFrame(self._operands).select(pl.sql_expr(sql)).to_series())

    def _keep(self, values: "pl.Series") -> str:
        name = f"operand_{len(self._operands)}"
        self._operands[name] = values
        return name

    def _clauses(self, terms: Sequence[_Term]) -> str:
        pieces: list[str] = []
        for is_keyword, group in groupby(terms, lambda term: term.kind == "keyword"):
            run = list(group)
            is_arithmetic = sum(term.is_value for term in run) > 1
            sql = " ".join(map(self._widened if is_arithmetic else self._sql, run))
            is_list = bool(pieces) and pieces[-1].endswith("in")
            is_computed = any(term.reads_columns for term in run) and sql not in self._operands
            pieces.append(self._keep(self._run(sql)) if is_computed and not (is_keyword or is_list) else sql)
        return " ".join(pieces)

    def _widened(self, term: _Term) -> str:
        """An operand of arithmetic, in a type that cannot wrap around as counts and small integers do."""
        import polars as pl

        sql = self._sql(term)
        if term.kind == "constant" and sql.isdigit():
            return f"CAST({sql} AS HUGEINT)"
        if not (term.is_value and term.reads_columns):
            return sql
        values = self._operands[sql] if sql in self._operands else self._run(sql)
        return self._keep(values.cast(pl.Float64) if values.dtype == pl.Boolean else values)

    def _sql(self, term: _Term) -> str:
        if term.kind == "column":
            return self._names[term.text]
        if term.kind == "index":
            return f"[CAST({self._clauses(term.inside)} AS BIGINT)]"
        if term.kind != "group":
            return term.text
        if term.text in _SPELLED_OUT:
            parts = groupby(term.inside, lambda part: part == _Term("keyword", ","))
            arguments = [self._clauses(list(part)) for is_comma, part in parts if not is_comma]
            return _SPELLED_OUT[term.text].format(*arguments, "", "")
        inside = self._clauses(term.inside)
        return f"CASE {inside} END" if term.text == "case" else f"{term.text.strip('(')}({inside})"


def _plain(values: "pl.Series") -> "pl.Series":
    """One type for each kind of value, so that the way a column was stored changes no result."""
    import polars as pl

    dtype = values.dtype
    if isinstance(dtype, pl.Array):
        return _plain(values.arr.to_list())
    if isinstance(dtype, pl.List) and dtype.inner.is_float():
        return values.cast(pl.List(pl.Float64)).list.eval(pl.element().fill_nan(None))
    if isinstance(dtype, pl.List) and dtype.inner.is_integer():
        return values.cast(pl.List(pl.Int128))
    if isinstance(dtype, pl.Duration):
        return values.dt.total_seconds(fractional=True)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if isinstance(dtype, pl.Categorical | pl.Enum):
        return values.cast(pl.String)
    if not dtype.is_numeric():
        return values
    floats = values.cast(pl.Float64)
    # Long event numbers must stay exact, for selections such as event % 2 = 0.
    if dtype.is_integer() and (floats.abs() >= LARGEST_EXACT_FLOAT).any():
        return values.cast(pl.Int128)
    return floats.fill_nan(None)


def narrowed(values: "pl.Series") -> "pl.Series":
    """Few formats and libraries know whole numbers of 128 bits."""
    import polars as pl

    if values.dtype != pl.Int128:
        return values
    narrower = (values.cast(dtype, strict=False) for dtype in (pl.Int64, pl.UInt64, pl.Float64))
    return next(cast for cast in narrower if cast.null_count() == values.null_count())


def _explained(error: Exception) -> str:
    problem = str(error).strip().partition("\n")[0]
    if "operand_" in problem or "unable to parse" in problem:
        problem = "it is not well formed, or mixes values that do not go together"
    return (
        f"{problem.rstrip('.')}. Text goes in 'single quotes', a date is DATE '2024-03-25', "
        "a list gives a number as in pt[1], and AND and OR join comparisons."
    )


def parse_definitions(words: Iterable[str]) -> dict[str, str]:
    """Read NAME=EXPRESSION pairs, as typed after --define."""
    definitions: dict[str, str] = {}
    for word in words:
        name, _, text = (part.strip() for part in word.partition("="))
        if not name or not text or text.startswith("=") or name[-1] in "<>!":
            raise InputError(f"A definition is NAME=EXPRESSION, such as 'w=weight*lumi', not {word!r}.")
        if name in definitions:
            raise InputError(f"{name!r} is defined twice. Give each definition its own name.")
        definitions[name] = text
    return definitions


def needed_definitions(
    definitions: Mapping[str, str], columns: Iterable[str], present: Iterable[str] = ()
) -> dict[str, str]:
    """The definitions of `columns`, and of all that those read in turn, in their original order.

    A column that is `present` is taken as it is, and needs none.
    """
    # Case is ignored, as it is when an expression's names are matched with columns.
    given = {name.casefold() for name in present}
    wanted = {name.casefold() for name in columns} - given
    for name, text in reversed(list(definitions.items())):
        if name.casefold() in wanted:
            wanted |= {read.casefold() for read in Expression(text).columns} - given
    return {name: text for name, text in definitions.items() if name.casefold() in wanted}
