"""`suffice bin` and `suffice budget`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from suffice.cli.each import TOGETHER, Each, bin_each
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
    from suffice.tables import Table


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
    min_share: float | None = None,
    each: Each = TOGETHER,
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
        Hold out this share of the rows, and measure the rule on them. With --outcome, 0.25 by default, and
        the rule is then fitted again on all rows.
    min_share
        The least share of the weight in a bin of edges, cuts or an outcome, such as 0.05.
    """
    from suffice.api import rules

    count = number_or_auto(bins, "--bins", int)
    step = None if round_to is None else number_or_auto(round_to, "--round-to", float)
    if edges and cuts:
        raise InputError("Give --edges or --cuts, not both.")
    if (round_to and not (edges or cuts or outcome)) or (classes and not outcome):
        raise InputError("--round-to needs --edges, --cuts or --outcome, and --classes needs --outcome.")
    if min_share is not None and not (edges or cuts or outcome):
        raise InputError("--min-share needs --edges, --cuts or --outcome.")
    if each != TOGETHER and not (each.each and outcome):
        raise InputError("The options for each feature need both --each and --outcome.")
    table = reading.open(files)
    check_outputs([output, report], table.paths)
    features = [edges] if edges else names(cuts, table.columns)
    if outcome:
        if scoring != ALL_SCORES:
            raise InputError(
                "--outcome takes none of --scores, --interest, --prior, --trace and --scheduler."
            )
        # Among observed data a column called "weight" may be in kilograms, so it must be asked for.
        weights = search.weights(table, ()) if search.weight or search.unweighted else None
        if each.each:
            if count != "auto" or holdout is not None or search.min_weight or search.min_effective_rows:
                raise InputError(
                    "--each chooses each count, and holds out every row in turn. Give --max-bins and "
                    "--min-share in place of --bins, --holdout, --min-weight and --min-effective-rows."
                )
            given: dict[str, Any] = {
                "weights": weights,
                "columns": features or None,
                "classes": classes or None,
            }
            given |= {
                "min_share": min_share,
                "round_to": step,
                "seed": search.seed,
                "n_threads": search.threads,
            }
            bin_each(table, outcome, each, given, reading, output, report, as_json)
            return
        from suffice.api.outcome_fit import fit_outcome
        from suffice.api.problems import Request
        from suffice.api.readable import CUTS
        from suffice.inputs.feature_data import FeatureData

        data = FeatureData(table, outcome=outcome, classes=classes or None, weights=weights, columns=features)
        request = Request(None, search.min_weight, search.min_effective_rows, search.seed, min_share)
        fit = fit_outcome(data, CUTS if cuts else None, count, step, holdout, request, search.threads)
    else:
        scores = names(scoring.scores, table.columns) or None
        options = _score_options(table, scoring, search, [*features, *(scores or ())])
        options |= {"n_bins": count, "validation": holdout or None}
        if features:
            verb = rules.fit_edges if edges else rules.fit_cuts
            fit = verb(
                table,
                scores and list(map(table.find, scores)),
                columns=features,
                round_to=step,
                min_share=min_share,
                **options,
            )
        else:
            fit = rules.fit_quantizer(table, columns=scores, **options)
    summary = fit.summary().extended([("Rule", output)] if output else [])
    if outcome and fit.validation_report:
        summary = summary.extended(
            [("Fitted on", "all rows; the held-out figure is from a fit without those")]
        )
    if output:
        fit.save(output, inputs=table.paths)
    if report:
        from suffice.api.plots import fit_plots

        write_page(report, summary, fit_plots(fit, table), table.paths)
    show(summary, _fields(fit), as_json)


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
    from suffice.api.plots import budget_plots

    table = reading.open(files)
    check_outputs([output, report], table.paths)
    scores = names(scoring.scores, table.columns)
    options = _score_options(table, scoring, search, scores)
    found = choose_n_bins(table, max_bins=max_bins, target=target, columns=scores or None, **options)
    summary = found.summary().extended([("Rule", output)] if output else [])
    if output:
        found.quantizer.save(output, inputs=table.paths)
    if report:
        write_page(report, summary, budget_plots(found), table.paths)
    show(summary, _fields(found), as_json)


def _score_options(table: "Table", scoring: Scores, search: Search, named: list[str]) -> dict[str, Any]:
    return {
        "weights": search.weights(table, named),
        "criterion": scoring.criterion(table),
        "scheduler": scoring.scheduler,
        **search.keywords(),
    }


def _fields(result: Any) -> dict[str, Any]:
    from suffice.core.roles import FEATURE, OUTCOME, SCORE, WEIGHT

    roles = result.roles
    columns = {
        "scores": roles.of(SCORE),
        "weight": roles.one(WEIGHT),
        "features": roles.of(FEATURE),
        "outcome": roles.one(OUTCOME),
    }
    return {**result.to_dict(), "columns": columns}
