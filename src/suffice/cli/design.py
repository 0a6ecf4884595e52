"""`suffice design`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from suffice.cli.options import (
    PLAIN_SEARCH,
    Searching,
    SearchOptions,
    Words,
    assignments,
    names,
    number_or_auto,
)
from suffice.cli.output import AsJson, Report, show, typed
from suffice.cli.reading import AUTOMATIC, Reading, TableOptions
from suffice.core.errors import InputError

if TYPE_CHECKING:
    from suffice.api.design_outputs import DesignOutputs
    from suffice.design.design import Design


@dataclass(frozen=True, kw_only=True)
class Events:
    """What the columns of a table mean. An analysis file says all this itself.

    Parameters
    ----------
    process
        The column that says which process each event belongs to, or file if each file is one process.
    signal
        The process, or processes, whose strength is measured.
    features
        The columns to learn from. By default all, other than labels, weights and identifiers.
    prior
        Relative errors on yields, each as PROCESS=ERROR. A process without one floats freely.
    variation
        Systematics, each as NAME=UP,DOWN with two columns of varied weights. NAME=UP mirrors the one.
    event_id
        The column of event numbers. Each event then meets the model that never saw it.
    channel
        The column that says which region each event is in. Regions are fitted together.
    keep
        The channels to leave as one bin each, such as control regions.
    data
        Files of observed events, for the exports. A process called data serves too.
    no_classifier
        The features are a classifier's outputs already: one named after each process, or one discriminant.
    no_mc_error
        Leave the simulation's statistical error out of the fit.
    """

    process: str | None = None
    signal: Words = None
    features: Words = None
    prior: Words = None
    variation: Words = None
    event_id: str | None = None
    channel: str | None = None
    keep: Words = None
    data: Words = None
    no_classifier: bool = False
    no_mc_error: bool = False


UNDESCRIBED = Events()


def design(
    files: list[str],
    /,
    *,
    bins: str | None = None,
    objective: Literal["error", "discovery", "limit"] | None = None,
    unblind: bool = False,
    scheduler: str | None = None,
    output: Path | None = None,
    pyhf: Path | None = None,
    combine: Path | None = None,
    histograms: Path | None = None,
    report: Report = None,
    as_json: AsJson = False,
    events: Annotated[Events, Parameter(name="*", group="A table of events")] = UNDESCRIBED,
    search: Searching = PLAIN_SEARCH,
    reading: Reading = AUTOMATIC,
) -> None:
    """Design the categories of a binned fit, with its systematics, from labelled simulation.

    Parameters
    ----------
    files
        An analysis file, such as analysis.toml. Or a table, several with the same columns, a glob, or -.
    bins
        The number of categories in all channels together, or auto, which is the default.
    objective
        What to make best. By default a given count minimises the error, and auto keeps all three figures.
    unblind
        Show the data in the summary and the report.
    scheduler
        Read an analysis file's ntuples on a Dask cluster: its address, or threads or processes.
    output
        Save the rule here, such as design.json.
    pyhf
        Write a pyhf workspace here.
    combine
        Write a Combine datacard here, and its shapes beside it.
    histograms
        Write the templates to this ROOT file.
    """
    from suffice.api.design import run_analysis
    from suffice.api.design_outputs import DesignOutputs

    count = None if bins is None else number_or_auto(bins, "--bins", int)
    outputs = DesignOutputs(output, pyhf, combine, histograms, report)
    if any(file.lower().endswith(".toml") for file in files):
        if (
            len(files) > 1
            or events != UNDESCRIBED
            or reading != AUTOMATIC
            or search.weight
            or search.unweighted
        ):
            raise InputError(
                "An analysis file names the files, columns, weights and processes itself. "
                "Give it alone, and put such options in it."
            )
        given = {**search.keywords(), "bins": count, "objective": objective, "seed": search.seed or None}
        found = run_analysis(files[0], given, unblind, search.threads, scheduler, outputs.check)
    elif scheduler:
        raise InputError("--scheduler needs an analysis file. A table of events is held in memory.")
    else:
        options = {"n_bins": "auto" if count is None else count, "objective": objective, "unblind": unblind}
        found = _from_table(files, events, search, reading, outputs, options)
    summary = outputs.write(found, ["suffice", *typed.get()])
    show(summary, {**found.to_dict(), "warnings": summary.warnings} if as_json else {}, as_json)


def _from_table(
    files: list[str],
    events: Events,
    search: SearchOptions,
    reading: TableOptions,
    outputs: "DesignOutputs",
    options: dict[str, Any],
) -> "Design":
    from suffice.api.design import design_categories

    if not events.process or not events.signal:
        raise InputError("A table of events needs --process and --signal.")
    table, data = reading.open(files), reading.open(events.data) if events.data else None
    priors = assignments(events.prior, "--prior")
    outputs.check([*table.paths, *(data.paths if data else ())], priors)
    variations, features = _variations(events.variation), names(events.features, table.columns)
    sides = [side for pair in variations.values() for side in pair if side]
    return design_categories(
        table,
        events.process,
        signal=names(events.signal, events.signal if len(events.signal) > 1 else []),
        weights=search.weights(table, [*features, *sides], required=True),
        priors=priors,
        variations=variations,
        columns=features or None,
        event_id=events.event_id,
        channel=events.channel,
        keep=names(events.keep, []),
        data=data,
        mc_error=not events.no_mc_error,
        classifier=None if events.no_classifier else "auto",
        **options,
        **search.keywords(),
    )


def _variations(words: Words) -> dict[str, tuple[str, str | None]]:
    found = {}
    for word in words or ():
        name, _, sides = word.partition("=")
        up, comma, down = sides.partition(",")
        if not name or not up or (comma and not down) or "," in down or name in found:
            raise InputError(
                f"--variation takes NAME=UP,DOWN with columns of weights, each name once, not {word!r}."
            )
        found[name] = up, down or None
    return found
