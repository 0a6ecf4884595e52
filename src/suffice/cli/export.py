"""`suffice export`."""

from pathlib import Path
from typing import Literal

from suffice.core.errors import InputError
from suffice.core.files import write_text


def export(
    rule: Path,
    /,
    *,
    to: Literal["sql", "cpp"],
    output: Path | None = None,
    name: str | None = None,
    dialect: Literal["standard", "snowflake", "mysql", "spark", "bigquery"] | None = None,
    woe: bool = False,
) -> None:
    """Write a saved rule as an SQL expression or a C++ header.

    Parameters
    ----------
    rule
        A rule saved by bin, budget or design.
    to
        The language.
    output
        The file to write. By default, standard output.
    name
        The name of the C++ function. By default, assign_bin.
    dialect
        How SQL quotes names and labels. SQLite, DuckDB and PostgreSQL follow the standard.
    woe
        For a rule from bin --each, give weights of evidence in place of bin numbers.
    """
    from suffice.rules.kinds import load_rule

    if to == "sql" and name is not None:
        raise InputError("--name names a C++ function, so it needs --to cpp.")
    if to == "cpp" and dialect is not None:
        raise InputError("--dialect is for SQL, so it needs --to sql.")
    loaded = load_rule(rule)
    if woe and loaded.kind != "features":
        raise InputError(f"{rule} has no weights of evidence. Only bin --outcome with --each saves them.")
    given = {"name": name, "dialect": dialect, "encode": "woe" if woe else None}
    options = {key: value for key, value in given.items() if value is not None}
    text = getattr(loaded, f"to_{to}")(**options).rstrip("\n") + "\n"
    if output is None:
        print(text, end="", flush=True)
    else:
        write_text(output, text, [rule])
