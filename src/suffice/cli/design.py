"""`suffice design`."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from suffice.cli.options import PLAIN_SEARCH, Searching, Words, assignments, names, number_or_auto
from suffice.cli.output import AsJson, Report, check_outputs, show, write_page
from suffice.cli.reading import AUTOMATIC, Reading
from suffice.core.errors import InputError, SufficeWarning, require

if TYPE_CHECKING:
    from suffice.tables import Table


BY_FILE = "file"


def design(
    files: list[str],
    /,
    *,
    process: str,
    signal: Annotated[list[str], Parameter(consume_multiple=True)],
    bins: str = "auto",
    features: Words = None,
    prior: Words = None,
    variation: Words = None,
    no_classifier: bool = False,
    no_mc_error: bool = False,
    output: Path | None = None,
    pyhf: Path | None = None,
    combine: Path | None = None,
    histograms: Path | None = None,
    report: Report = None,
    as_json: AsJson = False,
    search: Searching = PLAIN_SEARCH,
    reading: Reading = AUTOMATIC,
) -> None:
    """Design the categories that give a fit of labelled simulation its smallest error.

    Parameters
    ----------
    files
        A table, several with the same columns, a glob, or - for standard input.
    process
        The column that says which process each event belongs to, or file if each file is one process.
    signal
        The process, or processes, whose strength is measured.
    bins
        The number of categories, or auto.
    features
        The columns to learn from. By default all numeric ones, other than labels, weights and identifiers.
    prior
        Relative errors on yields, each as PROCESS=ERROR. A process without one floats freely.
    variation
        Systematics, each as NAME=UP,DOWN with the two columns of varied weights.
    no_classifier
        The features are a classifier's outputs already: one named after each process, or one discriminant.
    no_mc_error
        Leave the simulation's statistical error out of the fit.
    output
        Save the rule here, such as design.json.
    pyhf
        Write a pyhf workspace here.
    combine
        Write a Combine datacard here, and its shapes beside it.
    histograms
        Write the templates to this ROOT file.
    """
    from suffice.api.design import design_categories

    count, table = number_or_auto(bins, "--bins", int), reading.open(files)
    shapes = combine and combine.with_suffix(".root")
    check_outputs([output, pyhf, combine, shapes, histograms, report], table.paths)
    if combine or histograms:
        require("uproot", "hep", "Writing ROOT files")
    variations, chosen = _variations(table, variation), names(features, table.columns)
    labels = _files(table) if process == BY_FILE and not table.has(process) else table.find(process)
    sides = [side for pair in variations.values() for side in pair]
    weight = search.weights(table, [*chosen, *sides], required=True)
    priors = assignments(prior, "--prior")
    if (pyhf or combine) and max(priors.values(), default=0) > 2:
        raise InputError(
            "A --prior is a relative error, so 10% is 0.1. Exports take at most 2; leave it out to float."
        )
    found = design_categories(
        table,
        labels,
        columns=chosen or None,
        signal=names(signal, signal if len(signal) > 1 else []),
        n_bins=count,
        weights=weight,
        priors=priors,
        variations=variations,
        mc_error=not no_mc_error,
        classifier=None if no_classifier else "auto",
        **search.keywords(),
    )
    exports: dict[str, tuple[Path | None, Callable[..., object]]] = {
        "Rule": (output, found.save),
        "pyhf workspace": (pyhf, found.templates.save_pyhf),
        "Combine datacard": (combine, found.templates.save_combine),
        "Histograms": (histograms, found.templates.save_histograms),
    }
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SufficeWarning)
        for path, save in exports.values():
            if path:
                save(path, inputs=table.paths)
    notes = list(dict.fromkeys(str(note.message) for note in caught if note.category is SufficeWarning))
    summary = found.summary().extended(
        [(name, path) for name, (path, _) in exports.items() if path], warnings=notes
    )
    if report:
        write_page(report, summary, {"Expected yields": found.plot}, table.paths)
    show(summary, {**found.to_dict(), "warnings": summary.warnings}, as_json)


def _files(table: "Table") -> list[str]:
    """Name each row's process after its file, less the endings that all files share."""
    names = [Path(file.reader.file.name).name.split(".") for file in table.files]
    while min(map(len, names)) > 1 and len({parts[-1] for parts in names}) == 1:
        names = [parts[:-1] for parts in names]
    sizes = [sum(map(len, file.reader.chunks([]))) for file in table.files]
    return [".".join(parts) for parts, size in zip(names, sizes, strict=True) for _ in range(size)]


def _variations(table: "Table", words: Words) -> dict[str, list[str]]:
    found = {}
    for word in words or ():
        name, _, sides = word.partition("=")
        if not name or sides.count(",") != 1:
            raise InputError(f"--variation takes NAME=UP,DOWN with two columns of weights, not {word!r}.")
        found[name] = [table.find(side) for side in sides.split(",")]
    return found
