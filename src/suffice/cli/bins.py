"""`suffice bin` and `suffice budget`."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from suffice.cli.options import (
    ALL_SCORES,
    PLAIN_SEARCH,
    Scores,
    Scoring,
    Search,
    Searching,
    Words,
    names,
    number_or_auto,
)
from suffice.cli.output import AsJson, Report, check_outputs, show, write_page
from suffice.cli.reading import AUTOMATIC, Reading
from suffice.core.errors import InputError

if TYPE_CHECKING:
    from suffice.api.files import Roles
    from suffice.tables import Table

OUTCOME_HOLDOUT, LEAST_ROWS_TO_HOLD_OUT = 0.25, 100


def bin_events(
    files: list[str],
    /,
    *,
    bins: str = "auto",
    output: Path | None = None,
    edges: str | None = None,
    cuts: Words = None,
    round_to: str | None = None,
    outcome: str | None = None,
    classes: bool = False,
    holdout: float | None = None,
    report: Report = None,
    as_json: AsJson = False,
    scoring: Scoring = ALL_SCORES,
    search: Searching = PLAIN_SEARCH,
    reading: Reading = AUTOMATIC,
) -> None:
    """Find the few bins that keep the most information.

    Parameters
    ----------
    files
        A table, several with the same columns, a glob, or - for standard input.
    bins
        The number of bins, or auto.
    output
        Save the rule here, such as rule.json.
    edges
        Make the bins intervals of this column.
    cuts
        Make the bins a tree of cuts on these columns.
    round_to
        Put edges and cuts on multiples of this step, or auto.
    outcome
        Without scores: find the edges or cuts on the other columns that say most about this one.
    classes
        The outcome's numbers are names of classes.
    holdout
        Hold out this share of the rows, and measure the rule on them. With --outcome, 0.25 by default.
    """
    from suffice.api import rules
    from suffice.api.files import outcome_source, table_source

    count = number_or_auto(bins, "--bins", int)
    table = reading.open(files)
    check_outputs([output, report], table.paths)
    roles = _roles(table, scoring, search, edges, cuts, outcome)
    if (round_to and not roles.features) or (classes and not outcome):
        raise InputError("--round-to needs --edges, --cuts or --outcome, and --classes needs --outcome.")
    options = {
        "n_bins": count,
        "criterion": scoring.criterion(table),
        "validation": holdout or None,
        **search.keywords(),
    }
    notes = []
    held = outcome_source(table, roles, classes) if outcome else None
    if held and holdout is None:
        if len(held.scores) >= LEAST_ROWS_TO_HOLD_OUT:
            options["validation"] = OUTCOME_HOLDOUT
        else:
            notes.append("There are too few rows to hold any out, so these figures are optimistic.")
    with nullcontext(held) if held else table_source(table, roles, scoring.scheduler) as source:
        if roles.features:
            verb = rules.fit_edges if len(roles.features) == 1 and not cuts else rules.fit_cuts
            step = None if round_to is None else number_or_auto(round_to, "--round-to", float)
            fit: Any = verb(roles.features, source, round_to=step, **options)
        else:
            fit = rules.fit_quantizer(source, **options)
        summary = fit.summary().extended(
            [*roles.facts(table), *[("Rule", output)] * bool(output)], warnings=notes
        )
        if output:
            fit.save(output, inputs=table.paths)
        if report:
            write_page(report, summary, _plots(fit, source), table.paths)
    show(summary, {**fit.to_dict(), "columns": roles._asdict(), "warnings": summary.warnings}, as_json)


def budget(
    files: list[str],
    /,
    *,
    max_bins: int = 32,
    target: float | None = None,
    output: Path | None = None,
    report: Report = None,
    as_json: AsJson = False,
    scoring: Scoring = ALL_SCORES,
    search: Searching = PLAIN_SEARCH,
    reading: Reading = AUTOMATIC,
) -> None:
    """Say how many bins suffice.

    Parameters
    ----------
    files
        A table, several with the same columns, a glob, or - for standard input.
    max_bins
        The most bins to try.
    target
        The efficiency to reach, such as 0.95.
    output
        Save the recommended rule here.
    """
    from suffice.api.budget import choose_n_bins
    from suffice.api.files import table_source

    table = reading.open(files)
    check_outputs([output, report], table.paths)
    roles, criterion = _roles(table, scoring, search), scoring.criterion(table)
    with table_source(table, roles, scoring.scheduler) as source:
        found = choose_n_bins(
            source, max_bins=max_bins, target=target, criterion=criterion, **search.keywords()
        )
    summary = found.summary().extended([*roles.facts(table), *[("Rule", output)] * bool(output)])
    if output:
        found.quantizer.save(output, inputs=table.paths)
    if report:
        plots = {
            "Information against bins": found.plot,
            "Kept along each direction": found.report.plot_spectrum,
        }
        write_page(report, summary, plots, table.paths)
    show(summary, {**found.to_dict(), "columns": roles._asdict()}, as_json)


def _roles(
    table: "Table",
    scoring: Scores,
    search: Search,
    edges: str | None = None,
    cuts: Words = None,
    outcome: str | None = None,
) -> "Roles":
    from suffice.api.files import Roles
    from suffice.tables.sources import choose_columns

    if edges and cuts:
        raise InputError("Give --edges or --cuts, not both.")
    asked = [edges] if edges else names(cuts, table.columns)
    if outcome:
        if scoring != ALL_SCORES:
            raise InputError(
                "--outcome takes none of --scores, --interest, --prior, --trace and --scheduler."
            )
        # Among observed data a column called "weight" may be in kilograms, so it must be asked for.
        weight, outcome = search.weight_column(table) if search.weight else None, table.find(outcome)
        return Roles((), weight, choose_columns(table, asked, [weight, outcome], "features"), outcome)
    features, weight = (
        choose_columns(table, asked, [], "features") if asked else [],
        search.weight_column(table),
    )
    given = names(scoring.scores, table.columns)
    return Roles(choose_columns(table, given, [weight, *features], "scores"), weight, features)


def _plots(fit: Any, source: Any) -> dict[str, Callable[[Any], object]]:
    from suffice.api.files import rows_to_draw

    rows = rows_to_draw(source)
    extra = {"weights": rows.all_weights()} if hasattr(fit, "edges") else {}
    plots = {"The bins": partial(fit.plot, rows.features if len(rows.features) else rows.scores, **extra)}
    if fit.report.rank > 1:
        plots |= {
            "Kept along each direction": fit.report.plot_spectrum,
            "Errors before and after binning": fit.report.plot_ellipses,
        }
    if len(fit.objective_history) > 2:
        plots["The search"] = fit.plot_history
    return dict(plots)
