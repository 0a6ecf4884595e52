"""Templates as `hist` histograms, in memory and in ROOT files."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.checks import one_of
from suffice.core.errors import require
from suffice.core.files import PathLike, atomic_path
from suffice.likelihood.exports import names

if TYPE_CHECKING:
    from suffice.likelihood.templates import Templates

Contents = dict[str, tuple[Floats, Floats]]  # yields and variances, by the histogram's name


def by_process(templates: "Templates", channel: str | None) -> dict[str, Any]:
    if channel is not None:
        one_of("channel", channel, list(templates.slices))
    bins = slice(None) if channel is None else templates.slices[channel]
    rows = zip(templates.processes, templates.yields[:, bins], templates.variances[:, bins], strict=True)
    return {process: _histogram(process, yields, variances) for process, yields, variances in rows}


def save(templates: "Templates", path: PathLike, inputs: Iterable[PathLike]) -> None:
    spelled = names.exported_names(templates.processes, templates.variations, templates.slices)
    contents: Contents = {}
    for channel, bins in templates.slices.items():
        folder = f"{spelled.channels[channel]}/" if len(templates.slices) > 1 else ""
        for p, process in enumerate(spelled.processes.values()):
            varied = {
                spelled.variations[name]: (up[p, bins], down[p, bins])
                for name, (up, down) in templates.variations.items()
            }
            contents |= family(
                folder + process, templates.yields[p, bins], templates.variances[p, bins], varied
            )
        if templates.observed is not None:
            contents[folder + names.DATA] = templates.observed[bins], templates.observed[bins]
    with atomic_path(path, inputs) as scratch:
        write_root(scratch, contents)


def family(
    process: str, yields: Floats, variances: Floats, variations: Mapping[str, tuple[Floats, Floats]]
) -> Contents:
    """Name a process's histograms. The varied ones come from the same events, and borrow their variances."""
    return {process: (yields, variances)} | {
        names.varied(process, name, side): (varied, variances)
        for name, pair in variations.items()
        for side, varied in zip(("Up", "Down"), pair, strict=True)
    }


def write_root(path: Path, contents: Contents) -> None:
    uproot = require("uproot", "hep", "Writing a ROOT file")
    # uproot gets an open file, so that it never reads a name as a URL.
    with path.open("w+b") as stream, uproot.recreate(stream) as file:
        file.update({name: _histogram(name, *content) for name, content in contents.items()})


def _histogram(name: str, yields: Floats, variances: Floats) -> Any:
    hist = require("hist", "hep", "Making histograms")
    # The outermost bins are open-ended, so the edges cannot make an axis.
    axis = hist.axis.Regular(len(yields), 0, len(yields), name="bin", label="Bin", flow=False)
    histogram = hist.Hist(axis, storage=hist.storage.Weight(), name=name, label=name)
    histogram[...] = np.column_stack([yields, variances])
    return histogram
