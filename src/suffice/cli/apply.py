"""`suffice apply`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from suffice.cli.options import Words, names
from suffice.cli.output import AsJson, show
from suffice.cli.reading import AUTOMATIC, Reading
from suffice.core.errors import InputError
from suffice.core.files import check_output
from suffice.display.summary import Grid, Summary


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
        A table, several with the same columns, a glob, or - for standard input.
    output
        A .csv, .tsv, .csv.gz, .parquet or .xlsx file. By default, CSV on standard output.
    column
        The name of the new column.
    inputs
        The columns to read, in the rule's order, if they have other names here.
    """
    from suffice.api.apply import apply_rule
    from suffice.rules.kinds import load_rule

    if output != "-":
        check_output(output, [rule])
    elif as_json:
        raise InputError("The table is written to standard output, so --json needs --output.")
    loaded, table = load_rule(rule), reading.open(files)
    used, counts = apply_rule(loaded, table, output, column, names(inputs, table.columns))
    if output != "-":
        summary = Summary(
            f"Wrote {sum(counts):,} rows to {output}, with their bins in the column {column!r}.",
            [("Columns read", ", ".join(used))],
            [Grid("Bins", ["bin", "rows"], list(enumerate(counts)))],
        )
        show(summary, {"output": output, "n_rows": sum(counts), "columns": used, "bin_rows": counts}, as_json)
