"""Rules as C++17 headers that need only the standard library.

A header's function first encodes its arguments into `x`, an array of doubles, just as `Rule.encode` does.
The statements that each kind of rule supplies then read `x`.
"""

import re
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.errors import InputError
from suffice.core.values import MISSING_LABELS
from suffice.rules.conditions import Case, Clause, Missing, OneOf
from suffice.rules.inputs import EXACT_INTEGERS, InputType, date_text, level_text

HEADERS = ("algorithm", "array", "cmath", "cstdint", "cstring", "iterator", "limits", "string_view")
RESERVED = frozenset(
    """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t
    class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    decltype default delete do double dynamic_cast else enum explicit export extern false float for friend
    goto if inline int long main mutable namespace new noexcept not not_eq nullptr operator or or_eq private
    protected public register reinterpret_cast requires return short signed sizeof static static_assert
    static_cast std struct switch template this thread_local throw true try typedef typeid typename union
    unsigned using virtual void volatile wchar_t while xor xor_eq""".split()  # noqa: SIM905
)
ARGUMENTS = {
    "number": ("double", "a number, or NaN if missing"),
    "flag": ("double", "1 for true, 0 for false, or NaN if missing"),
    "date": ("double", "days since 1970-01-01 UTC, or NaN if missing"),
    "category": ("std::string_view", "a label in UTF-8, or empty if missing"),
    "identifier": ("std::uint64_t", "the event's identifier"),
}


class Function(NamedTuple):
    statements: Sequence[str]
    returns: str = "int"
    meaning: str = "Returns the bin, from 0, or -1 for a row that the rule refuses."


def header(
    name: str, columns: Sequence[str], types: Sequence[InputType], notes: Sequence[str], function: Function
) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or name in RESERVED:
        raise InputError(
            f"{name!r} cannot name a C++ function. Use a letter, then letters, digits and underscores, "
            "and no word of the language."
        )
    # The prefix keeps a column's name from being a keyword or a macro.
    arguments = [
        "_".join([f"x{j}", *re.findall("[A-Za-z0-9]+", text)])[:40] for j, text in enumerate(columns)
    ]
    comments = [
        "Written by Suffice. Needs C++17, without -ffast-math, which would ignore NaN.",
        function.meaning,
    ]
    parameters, encoding = [], [f"[[maybe_unused]] double x[{len(types)}];"]
    for j, (argument, held) in enumerate(zip(arguments, types, strict=True)):
        cpp_type, meaning = ARGUMENTS[held.kind]
        comments.append(f"  {argument}: {text_literal(columns[j])}, {meaning}")
        parameters.append(f"{cpp_type} {argument}")
        encoding += _encoding(f"x[{j}]", argument, held)
    # In quotes, a note can neither end its line nor join the next one to it.
    comments += map(text_literal, notes)
    lines = [
        *(f"// {comment}" for comment in comments),
        f"#ifndef SUFFICE_RULE_{name}",
        f"#define SUFFICE_RULE_{name}",
        "",
        *(f"#include <{library}>" for library in HEADERS),
        "",
        *_wrapped(f"inline {function.returns} {name}({', '.join(parameters)}) {{"),
        *indented([*encoding, *function.statements]),
        "}",
        "",
        "#endif",
    ]
    return "\n".join(lines) + "\n"


def case_statements(
    cases: Sequence[Case],
    types: Sequence[InputType],
    may_be_missing: Sequence[int],
    first_column: int = 0,
    results: Sequence[str] = (),
    refusal: str = "-1",
) -> list[str]:
    """Return each row's bin, or the entry of `results` for that bin."""
    values = [f"x[{first_column + j}]" for j in range(len(types))]
    branches = []
    for j, (value, held) in enumerate(zip(values, types, strict=True)):
        if j not in may_be_missing:
            branches.append((f"std::isnan({value})", refusal))
        if held.kind == "flag":
            branches.append((f"{value} != 0 && {value} != 1 && !std::isnan({value})", refusal))
    for case in cases:
        tests = (_clause(clause, values[clause.column], types[clause.column]) for clause in case.clauses)
        branches.append((" && ".join(tests), results[case.bin] if results else str(case.bin)))
    *tested, (_, last) = branches
    return [*(f"if ({test}) return {result};" for test, result in tested), f"return {last};"]


def plane_statements(slopes: Floats, offsets: Floats) -> list[str]:
    n_bins, n_columns = slopes.shape
    return [
        *constants("slopes", slopes),
        *constants("offsets", offsets),
        "int best = -1;",
        "double highest = 0;",
        f"for (int k = 0; k < {n_bins}; ++k) {{",
        "  double height = offsets[k];",
        f"  for (int j = 0; j < {n_columns}; ++j) height += slopes[k][j] * x[j];",
        "  if (!std::isfinite(height)) return -1;",
        "  if (k == 0 || height > highest) { best = k; highest = height; }",
        "}",
        "return best;",
    ]


def constants(name: str, values: Any) -> list[str]:
    """Declare an array of doubles or ints, of any shape that is not empty."""
    array = np.asarray(values)
    cpp_type = "double" if array.dtype.kind == "f" else "int"
    shape = "".join(f"[{length}]" for length in array.shape)
    braces = repr(array.tolist()).replace("[", "{").replace("]", "}")
    return _wrapped(f"static const {cpp_type} {name}{shape} = {braces};")


def indented(lines: Sequence[str]) -> list[str]:
    return [f"  {line}".rstrip() for line in lines]


def text_literal(text: str) -> str:
    """Write UTF-8 in ASCII. Octal escapes have a fixed length, and ?? is escaped against trigraphs."""
    written = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\{byte:03o}" for byte in _utf8(text)
    )
    return '"' + "".join(written).replace("??", "\\077\\077") + '"'


def _encoding(value: str, argument: str, held: InputType) -> list[str]:
    if held.kind == "identifier":
        return [f"{value} = static_cast<double>({argument} % {EXACT_INTEGERS}ULL);"]
    if held.kind != "category":
        return [f"{value} = {argument};"]
    listed = [(level_text(level), k) for k, group in enumerate(held.groups) for level in group]
    listed += [(text, -1) for text in MISSING_LABELS]
    listed.sort(key=lambda pair: _utf8(pair[0]))
    labels = (f"{{{text_literal(text)}, {len(_utf8(text))}}}," for text, _ in listed)
    look_up = [
        "static constexpr std::string_view labels[] = {",
        *indented(list(labels)),
        "};",
        *constants("groups", [k for _, k in listed]),
        f"std::string_view label = {argument};",
        "label = label.substr(0, label.find('\\0'));  // a C string's buffer may be longer than its text",
        "while (!label.empty() && label.front() == ' ') label.remove_prefix(1);",
        "while (!label.empty() && label.back() == ' ') label.remove_suffix(1);",
        f"const auto found = std::equal_range(labels, labels + {len(listed)}, label);",
        f"const int group = found.first == found.second ? {held.other} : groups[found.first - labels];",
        f"{value} = group < 0 ? std::numeric_limits<double>::quiet_NaN() : group;",
    ]
    return ["{", *indented(look_up), "}"]


def _clause(clause: Clause, value: str, held: InputType) -> str:
    if isinstance(clause, Missing):
        return f"std::isnan({value})"
    if isinstance(clause, OneOf):
        return " || ".join(f"{value} == {code!r}" for code in clause.values)
    tests = []
    for sign, end in [(">=", clause.low), ("<", clause.high)]:
        if end is not None:
            tests.append(
                f"{value} {sign} {end!r}" + (f" /* {date_text(end)} */" if held.kind == "date" else "")
            )
    present = " && ".join(tests) or f"!std::isnan({value})"
    return f"(std::isnan({value}) || ({present}))" if clause.or_missing else present


def _wrapped(code: str) -> list[str]:
    return textwrap.wrap(code, 108, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
