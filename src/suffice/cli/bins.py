"""`suffice bin` and `suffice budget`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from suffice.cli.each import TOGETHER, Each, EachOptions, bin_each
from suffice.cli.options import (
    ALL_SCORES,
    PLAIN_SEARCH,
    Scores,
    Scoring,
    Searching,
    SearchOptions,
    Words,
    names,
    number_or_auto,
)
from suffice.cli.output import AsJson, Report, check_outputs, show, write_page
from suffice.cli.reading import AUTOMATIC, Reading
from suffice.core.errors import InputError

if TYPE_CHECKING:
    from suffice.tables import Table


class WantedBins(NamedTuple):
    """What the options of `suffice bin` ask of the rule."""

    count: Any  # a number, or "auto"
    step: Any  # a number, "auto" or None
    edges: str | None
    cuts: list[str] | None
    classes: bool | None
    holdout: float | None
    min_share: float | None

    def features(self, table: "Table") -> list[str]:
        return [self.edges] if self.edges else names(self.cuts, table.columns)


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
    wanted = WantedBins(
        count=number_or_auto(bins, "--bins", int),
        step=None if round_to is None else number_or_auto(round_to, "--round-to", float),
        edges=edges,
        cuts=cuts,
        classes=classes or None,
        holdout=holdout,
        min_share=min_share,
    )
    _check_options(wanted, outcome, each, scoring, search)
    table = reading.open(files)
    check_outputs([output, report], table.paths)
    if not outcome:
        _deliver(_fit_scores(table, wanted, scoring, search), table, output, report, as_json)
    elif each.each:
        bin_each(table, outcome, each, _each_options(table, wanted, search), reading, output, report, as_json)
    else:
        _deliver(_fit_outcome(table, outcome, wanted, search), table, output, report, as_json)


def _check_options(
    wanted: WantedBins, outcome: str | None, each: EachOptions, scoring: Scores, search: SearchOptions
) -> None:
    is_readable = bool(wanted.edges or wanted.cuts or outcome)
    if wanted.edges and wanted.cuts:
        raise InputError("Give --edges or --cuts, not both.")
    if (wanted.step is not None and not is_readable) or (wanted.classes and not outcome):
        raise InputError("--round-to needs --edges, --cuts or --outcome, and --classes needs --outcome.")
    if wanted.min_share is not None and not is_readable:
        raise InputError("--min-share needs --edges, --cuts or --outcome.")
    if each != TOGETHER and not (each.each and outcome):
        raise InputError("The options for each feature need both --each and --outcome.")
    if outcome and scoring != ALL_SCORES:
        raise InputError("--outcome takes none of --scores, --interest, --prior, --trace and --scheduler.")
    has_floor = search.min_weight or search.min_effective_rows
    if each.each and (wanted.count != "auto" or wanted.holdout is not None or has_floor):
        raise InputError(
            "--each chooses each count, and holds out every row in turn. Give --max-bins and "
            "--min-share in place of --bins, --holdout, --min-weight and --min-effective-rows."
        )


def _fit_scores(table: "Table", wanted: WantedBins, scoring: Scores, search: SearchOptions) -> Any:
    from suffice.api import rules

    features, scores = wanted.features(table), names(scoring.scores, table.columns)
    options = _score_options(table, scoring, search, [*features, *scores])
    options |= {"n_bins": wanted.count, "validation": wanted.holdout or None}
    if not features:
        return rules.fit_quantizer(table, columns=scores or None, **options)
    verb = rules.fit_edges if wanted.edges else rules.fit_cuts
    options |= {"columns": features, "round_to": wanted.step, "min_share": wanted.min_share}
    return verb(table, list(map(table.find, scores)) or None, **options)


def _fit_outcome(table: "Table", outcome: str, wanted: WantedBins, search: SearchOptions) -> Any:
    from suffice.api.outcome_fit import fit_outcome
    from suffice.api.problems import Request
    from suffice.api.readable import CUTS
    from suffice.inputs.feature_data import FeatureData

    features, weights = wanted.features(table), _observed_weights(table, search)
    data = FeatureData(table, outcome=outcome, classes=wanted.classes, weights=weights, columns=features)
    request = Request(None, search.min_weight, search.min_effective_rows, search.seed, wanted.min_share)
    family = CUTS if wanted.cuts else None
    return fit_outcome(data, family, wanted.count, wanted.step, wanted.holdout, request, search.threads)


def _each_options(table: "Table", wanted: WantedBins, search: SearchOptions) -> dict[str, Any]:
    return {
        "columns": wanted.features(table) or None,
        "weights": _observed_weights(table, search),
        "classes": wanted.classes,
        "min_share": wanted.min_share,
        "round_to": wanted.step,
        "seed": search.seed,
        "n_threads": search.threads,
    }


def _observed_weights(table: "Table", search: SearchOptions) -> Any:
    """Among observed data a column called "weight" may be in kilograms, so it must be asked for."""
    return search.weights(table, ()) if search.weight or search.unweighted else None


def _deliver(fit: Any, table: "Table", output: Path | None, report: Path | None, as_json: bool) -> None:
    from suffice.core.roles import OUTCOME

    facts: list[tuple[str, object]] = [("Rule", output)] if output else []
    if fit.roles.of(OUTCOME) and fit.validation_report:
        facts.append(("Fitted on", "all rows; the held-out figure is from a fit without those"))
    summary = fit.summary().extended(facts)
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


def _score_options(
    table: "Table", scoring: Scores, search: SearchOptions, named: list[str]
) -> dict[str, Any]:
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
