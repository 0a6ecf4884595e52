"""A rule applied to every row of files."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from suffice.core import progress
from suffice.core.arrays import Floats
from suffice.core.columns import Kind
from suffice.core.errors import InputError, counted, listing
from suffice.core.expressions import LARGEST_EXACT_FLOAT, narrowed, needed_definitions
from suffice.core.files import PathLike, check_output
from suffice.core.roles import INPUTS, resolve
from suffice.core.workers import Workers
from suffice.display.summary import Grid, Result, Summary
from suffice.rules.base import Rule
from suffice.rules.inputs import InputType
from suffice.rules.kinds import load_rule
from suffice.tables.numbers import is_missing
from suffice.tables.paths import STANDARD_STREAM
from suffice.tables.table import Table, open_table
from suffice.tables.writing import Integers, StoredColumn, write_table


@dataclass(frozen=True, repr=False)
class AppliedRule(Result):
    """What `apply_rule` wrote.

    Attributes
    ----------
    output : str
        The file.
    columns : list of str
        The columns that the rule read, in its order.
    bin_rows : dict
        For each new column, the number of rows in each bin.
    definitions : dict
        The derived features that were computed from the rule's own definitions.
    where : str or None
        The selection of the rows that were written.
    fitted_where : str or None
        The selection on which the rule was fitted. It is applied only if it is also `where`.

    Examples
    --------
    >>> import pathlib, suffice as sf
    >>> _ = pathlib.Path("ages.csv").write_text("age\\n12\\n40\\n70\\n")
    >>> sf.apply_rule(sf.EdgeRule([18], ["age"]), "ages.csv", "binned.csv").bin_rows
    {'bin': [1, 2]}
    """

    output: str
    columns: list[str]
    bin_rows: dict[str, list[int]]
    definitions: dict[str, str]
    where: str | None
    fitted_where: str | None

    @property
    def n_rows(self) -> int:
        return sum(next(iter(self.bin_rows.values())))

    def summary(self) -> Summary:
        facts: list[tuple[str, object]] = [("Columns read", ", ".join(self.columns))]
        facts += [("Computed", f"{name} = {text}") for name, text in self.definitions.items()]
        if self.where:
            facts.append(("Selection", self.where))
        if self.fitted_where not in (None, self.where):
            facts.append(("Fitted where", f"{self.fitted_where} (the rule does not apply this selection)"))
        if len(self.bin_rows) == 1:
            [(name, counts)] = self.bin_rows.items()
            place, grid = f"the column {name!r}", Grid("Bins", ["bin", "rows"], list(enumerate(counts)))
        else:
            rows = [(name, " ".join(map(str, counts))) for name, counts in self.bin_rows.items()]
            place, grid = f"{len(rows)} columns", Grid("Bins", ["column", "rows in each bin"], rows)
        headline = f"Wrote {self.n_rows:,} rows to {self.output}, with their bins in {place}."
        return Summary(headline, facts, [grid])

    def to_dict(self) -> dict[str, Any]:
        counts = next(iter(self.bin_rows.values())) if len(self.bin_rows) == 1 else self.bin_rows
        return {**vars(self), "n_rows": self.n_rows, "bin_rows": counts}


def apply_rule(
    rule: Rule | PathLike,
    data: Table | PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    column: str = "bin",
    inputs: Sequence[str] | None = None,
    n_threads: int | None = None,
) -> AppliedRule:
    """Write a table again, with each row's bin in one more column.

    The rows are streamed, and the output appears only when it is complete. Derived features that the
    files lack are computed from the rule's definitions, and are not written. For rows that are already
    in memory, use `rule.assign`.

    Parameters
    ----------
    rule : rule, fit or path
        A rule, a result that holds one, or the file that it was saved in.
    data : path, list of paths or table
        Files, a folder of Parquet files, a glob pattern, or a table from `open_table`.
    output : path
        Its ending chooses the format: .csv, .tsv, .csv.gz, .parquet, .root or .xlsx. "-" is CSV on
        standard output.
    column : str
        The name of the new column. A rule for several features adds one column for each.
    inputs : sequence of str, optional
        The columns to read, in the rule's order, if they have other names here.
    n_threads : int, optional
        By default, all cores.

    Returns
    -------
    AppliedRule
        With `.n_rows`, `.columns` and `.bin_rows`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import suffice as sf
    >>> folder = pathlib.Path(tempfile.mkdtemp())
    >>> _ = (folder / "events.csv").write_text("mass\\n119\\n125\\n126\\n")
    >>> rule = sf.EdgeRule([120, 130], ["mass"])
    >>> sf.apply_rule(rule, folder / "events.csv", folder / "binned.parquet").bin_rows
    {'bin': [1, 2, 0]}
    """
    loaded = _as_rule(rule, output)
    given = data if isinstance(data, Table) else open_table(data)
    named = [inputs] if isinstance(inputs, str) else [] if inputs is None else list(inputs)
    wanted = named or loaded.names or _default_inputs(loaded, given)
    definitions = needed_definitions(loaded.definitions, wanted, given.columns)
    table = given.defining(definitions)
    read = [table.find(name) for name in wanted]
    loaded.check_width(len(read))
    if len(set(read)) < len(read):
        raise InputError(f"The rule's inputs name a column twice: {listing(read)}.")
    added = loaded.output_names(column)
    counts = [np.zeros(loaded.n_bins if len(added) == 1 else 0, np.int64) for _ in added]
    numbers = [name for name, held in zip(read, loaded.types, strict=True) if held.kind == "number"]
    table.check_units(numbers)

    with Workers(n_threads) as workers, progress.watching():

        def label(cells: Sequence[StoredColumn]) -> Integers:
            labels = loaded.label(_encoded(loaded, cells), workers).reshape(-1, len(added))
            for j, bins in enumerate(labels.T):
                more = np.bincount(bins, minlength=len(counts[j]))
                more[: len(counts[j])] += counts[j]
                counts[j] = more
            return labels

        write_table(table, output, kept=given.columns, added=added, read=read, numbers=numbers, compute=label)

    bin_rows = {name: rows.tolist() for name, rows in zip(added, counts, strict=True)}
    return AppliedRule(str(output), read, bin_rows, definitions, table.where, loaded.selection)


def _as_rule(rule: Any, output: PathLike) -> Rule:
    if isinstance(rule, str | os.PathLike):
        if output != STANDARD_STREAM:
            check_output(output, [rule])
        return load_rule(rule)
    held = getattr(rule, "rule", rule)
    if not isinstance(held, Rule):
        raise InputError(f"rule must be a rule or the path of a saved one, not {type(rule).__name__}.")
    return held


def _default_inputs(rule: Rule, table: Table) -> list[str]:
    """A rule that was fitted on arrays reads the columns of numbers, in order."""
    found = resolve(table, {}, INPUTS, False).of(INPUTS.role)
    if len(found) != rule.n_columns:
        raise InputError(
            f"The rule reads {counted(rule.n_columns, 'column')} without a name, but {table.name} has "
            f"{len(found)}: {listing(found)}. Name the inputs with inputs= (--inputs)."
        )
    return list(found)


def _encoded(rule: Rule, columns: Sequence[StoredColumn]) -> Floats:
    lenient = set(rule.may_be_missing)
    values = np.empty((len(columns[0].chunk), len(columns)))
    for j, (held, cells) in enumerate(zip(rule.types, columns, strict=True)):
        if held.kind == "number":
            values[:, j] = cells.numbers(j in lenient)
            continue
        what = f"Column {cells.file.names[cells.position]!r} of {cells.file.reader.file.name}"
        values[:, j] = (
            _groups(held, cells) if held.kind == "category" else held.encode(_typed(held, cells), what)
        )
        if j not in lenient and (is_empty := np.isnan(values[:, j])).any():
            raise InputError(
                f"{cells.place(int(is_empty.argmax()))}: the cell is empty. "
                "Give it a value, or remove the row."
            )
    return values


def _typed(held: InputType, cells: StoredColumn) -> Any:
    """A column of flags, dates or identifiers, as the rule's `encode` takes it."""
    file, position, stored, chunk = cells
    [kind] = file.kinds([position])
    if held.kind == "date":
        if kind not in (Kind.DATE, Kind.EMPTY):
            raise file.unusable(position, "dates")
        return file.dates(position, stored, chunk)
    numbers = cells.numbers(may_be_missing=held.kind == "flag")
    if held.kind == "identifier" and (whole := file.values(position, stored, chunk)).dtype.is_integer():
        return narrowed(whole).to_numpy()
    return numbers


def _groups(held: InputType, cells: StoredColumn) -> Floats:
    """Encode each distinct label once. Text that spells numbers or flags is read as the file spells them."""
    file, position, stored, _ = cells
    [kind] = file.kinds([position])
    labels = file.labels(position, stored)
    distinct = labels.drop_nulls().unique()
    readings = distinct.to_list()
    if kind is Kind.FLAG:
        readings = [text.lower() for text in readings]
    elif kind is Kind.NUMBER and (stored.dtype.is_float() or held.has_numbers_for_labels):
        plain = stored.dtype.is_numeric()
        numbers = distinct.cast(pl.Float64) if plain else file.parse_numbers(position, distinct)
        for j, (number, is_gap) in enumerate(zip(numbers, is_missing(distinct), strict=True)):
            # A long whole number stays text, which keeps all its digits.
            if is_gap or (number is not None and abs(number) < LARGEST_EXACT_FLOAT):
                readings[j] = number
    groups = pl.Series(held.encode(readings, "a category"))
    return labels.replace_strict(distinct, groups, default=None, return_dtype=pl.Float64).to_numpy()
