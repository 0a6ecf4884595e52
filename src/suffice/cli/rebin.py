"""`suffice rebin`."""

from pathlib import Path
from typing import Literal

from suffice.cli.options import Words, names, number_or_auto
from suffice.cli.output import AsJson, Report, check_outputs, show, write_page
from suffice.core.files import all_or_nothing


def rebin(
    model: Path,
    /,
    *,
    bins: str = "auto",
    objective: Literal["error", "discovery", "limit"] | None = None,
    tolerance: float = 0.02,
    keep: Words = None,
    mass: float | None = None,
    min_weight: float | None = None,
    min_effective_rows: float | None = None,
    patch: Path | None = None,
    patch_name: str | None = None,
    measurement: str | None = None,
    like: Path | None = None,
    output: Path | None = None,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Merge the bins of a pyhf workspace or a Combine datacard, and lose as little as possible.

    Parameters
    ----------
    model
        A workspace in JSON, or a datacard whose shapes are ROOT histograms.
    bins
        The number of bins in all channels together, or auto for the fewest within the tolerance.
    objective
        The figure to make best. By default a number of bins serves the error, and auto keeps all three.
    tolerance
        By what share auto may worsen a figure.
    keep
        Channels to leave as they are.
    mass
        What $MASS stands for in a datacard.
    min_weight
        The least background in a bin.
    min_effective_rows
        The least effective number of simulated background events in a bin. By default 10.
    patch
        The signal of a background-only workspace: a JSON patch, or a patch set.
    patch_name
        Which patch of a patch set.
    measurement
        Which of a workspace's measurements to fit. By default the first.
    like
        Merge as an earlier run did, whose --json output is in this file.
    output
        Write the merged model here. A datacard's shapes go beside it.
    """
    from suffice.api import rebin as api
    from suffice.likelihood.merging.reading import read_firsts, read_model

    source = read_model(model, mass, patch, patch_name, measurement)
    inputs = [*source.paths, *([like] if like else [])]
    written = source.outputs(output) if output else []
    check_outputs([*written, report], inputs)
    result = api.rebin(
        source,
        n_bins=number_or_auto(bins, "--bins", int),
        objective=objective,
        tolerance=tolerance,
        keep=names(keep, list(source.sizes)),
        min_weight=min_weight,
        min_effective_rows=min_effective_rows,
        firsts=read_firsts(like, source) if like else None,
    )
    summary = result.summary().extended([("Written", ", ".join(map(str, written)))] if written else [])
    with all_or_nothing():
        if output:
            result.save(output, inputs)
        if report:
            write_page(report, summary, result.plots(), inputs)
    show(summary, result.to_dict(), as_json)
