"""Templates as `hist` histograms, in memory and in ROOT files."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.errors import require
from suffice.core.files import PathLike, atomic_path
from suffice.design.exports import names

if TYPE_CHECKING:
    from suffice.design.templates import Templates

Contents = dict[str, tuple[Floats, Floats]]  # yields and variances, by the histogram's name


def by_process(templates: "Templates") -> dict[str, Any]:
    rows = zip(templates.processes, templates.yields, templates.variances, strict=True)
    return {process: _histogram(process, yields, variances) for process, yields, variances in rows}


def save(templates: "Templates", path: PathLike, inputs: Iterable[PathLike]) -> None:
    processes, variations = names.exported_names(templates.processes, templates.variations)
    contents: Contents = {}
    for p, process in enumerate(processes.values()):
        varied = {variations[name]: (up[p], down[p]) for name, (up, down) in templates.variations.items()}
        contents |= family(process, templates.yields[p], templates.variances[p], varied)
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
