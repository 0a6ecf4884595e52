"""A sample's sum of weights before any selection, from where its ROOT files keep it."""

from collections.abc import Sequence
from pathlib import Path

from suffice.core.errors import InputError, listing, require
from suffice.tables.reader import reading
from suffice.tables.table import open_table


def sum_of_weights(
    paths: Sequence[str], *, tree: str = "", branch: str = "", histogram: str = "", bin: int = 1
) -> float:
    """Add up a tree's branch, or one bin of a histogram, counted from 1 as in ROOT."""
    if histogram:
        total = sum(_bin_content(path, histogram, bin) for path in paths)
    else:
        total = sum(
            float(block.sum()) for path in paths for block in open_table(path, tree=tree).blocks([branch])
        )
    if not total > 0:
        raise InputError(f"the sum of weights in {histogram or branch!r} is {total:g}, and must be positive.")
    return total


def _bin_content(path: str, name: str, number: int) -> float:
    uproot = require("uproot", "hep", f"Reading {path}")
    with (
        reading(path, "a ROOT file", Exception),
        Path(path).open("rb") as stream,
        uproot.open(stream) as file,
    ):
        known = [key for key, kind in file.classnames(cycle=False).items() if kind.startswith("TH1")]
        if name not in known:
            raise InputError(f"{path} has no histogram {name!r}. It has {listing(known) or 'none'}.")
        contents = file[name].values()
    if not 1 <= number <= len(contents):
        raise InputError(
            f"the bins of {name!r} in {path} run from 1 to {len(contents)}, and exclude {number}."
        )
    return float(contents[number - 1])
