"""`suffice apply`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from suffice.cli.options import Words, names
from suffice.cli.output import AsJson, show
from suffice.cli.reading import AUTOMATIC, Reading
from suffice.core.errors import InputError


def apply(
    rule: Path,
    files: list[str],
    /,
    *,
    output: Annotated[str, Parameter(allow_leading_hyphen=True)] = "-",
    column: str = "bin",
    inputs: Words = None,
    as_json: AsJson = False,
    reading: Reading = AUTOMATIC,
) -> None:
    """Write a table with one more column: each row's bin under a saved rule.

    Parameters
    ----------
    rule
        A rule saved by bin, budget or design.
    files
        A table, several with the same columns, a Parquet folder, a glob, or - for standard input.
    output
        A .csv, .tsv, .csv.gz, .parquet, .root or .xlsx file. By default, CSV on standard output.
    column
        The name of the new column.
    inputs
        The columns to read, in the rule's order, if they have other names here.
    """
    from suffice.api.apply import apply_rule

    if output == "-" and as_json:
        raise InputError("The table is written to standard output, so --json needs --output.")
    table = reading.open(files)
    applied = apply_rule(rule, table, output, column=column, inputs=names(inputs, table.columns))
    if output != "-":
        show(applied.summary(), applied.to_dict(), as_json)
