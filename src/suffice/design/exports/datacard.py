"""Templates as a datacard and a shapes file for Combine."""

import os
import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.errors import InputError
from suffice.core.files import PathLike, atomic_path
from suffice.design.exports import names
from suffice.design.exports.histograms import Contents, family, write_root
from suffice.design.exports.model import Sample, samples

if TYPE_CHECKING:
    from suffice.design.templates import Templates

_RULE = "-" * 40
# Combine takes the logarithm of a varied total, so a process that vanishes keeps this share.
_LEAST_VARIED_SHARE = 1e-3


def save(templates: "Templates", path: PathLike, inputs: Iterable[PathLike]) -> Path:
    fit, inputs = samples(templates), list(inputs)
    if len(fit) == 1:
        raise InputError(f"Combine needs a background, and {templates.signals[0]!r} is the only process.")
    # Both are complete before either is moved into place, and the card, which names the other, goes last.
    with atomic_path(path, inputs) as card:
        shapes = _shapes_path(Path(path))
        card.write_text(_text(templates, fit, shapes.name), encoding="ascii", newline="\n")
        with atomic_path(shapes, inputs) as scratch:
            write_root(scratch, _shapes(fit))
    return shapes


def _shapes_path(card: Path) -> Path:
    """A datacard cannot quote a file name. The checksum keeps apart names that clean to the same."""
    stem = re.sub(r"[^A-Za-z0-9_.+-]", "_", card.stem)
    if stem != card.stem:
        stem += f"_{zlib.crc32(os.fsencode(card.stem)):08x}"
    return card.with_name(f"{stem}.shapes.root")


def _shapes(fit: list[Sample]) -> Contents:
    def present(varied: Floats, sample: Sample) -> Floats:
        return varied if varied.any() else _LEAST_VARIED_SHARE * sample.yields

    total = np.sum([sample.yields for sample in fit], axis=0)
    contents = {names.DATA: (total, total)}
    for s in fit:
        varied = {name: (present(up, s), present(down, s)) for name, (up, down) in s.variations.items()}
        contents |= family(s.name, s.yields, s.variances, varied)
    return contents


def _text(templates: "Templates", fit: list[Sample], shapes_file: str) -> str:
    totals = [sample.yields.sum() for sample in fit]
    # Combine scales every process numbered 0 or less by r, so further signals are numbered as backgrounds.
    columns = [
        ["bin", "", *[names.CHANNEL] * len(fit)],
        ["process", "", *(sample.name for sample in fit)],
        ["process", "", *map(str, range(len(fit)))],
        ["rate", "", *(f"{total:.10g}" for total in totals)],
    ]
    nuisances = [
        [names.normalisation(s.name), "lnN", *(f"{s.prior_factor:.10g}" if o is s else "-" for o in fit)]
        for s in fit
        if s.prior_factor
    ]
    for name in dict.fromkeys(name for sample in fit for name in sample.variations):
        nuisances.append([name, "shape", *("1" if name in sample.variations else "-" for sample in fit)])
    table = _aligned(columns + nuisances)
    lines = [
        *_comments(templates, fit[0]),
        "imax 1",
        f"jmax {len(fit) - 1}",
        f"kmax {len(nuisances)}",
        _RULE,
        f"shapes * * {shapes_file} $PROCESS {names.varied('$PROCESS', '$SYSTEMATIC')}",
        _RULE,
        f"bin {names.CHANNEL}",
        f"observation {sum(totals):.10g}",
        _RULE,
        *table[: len(columns)],
        _RULE,
        *table[len(columns) :],
        *(
            f"{names.strength(s.name)} rateParam {names.CHANNEL} {s.name} 1 [0,{s.most_strength:.0f}]"
            for s in fit[1:]
            if s.most_strength
        ),
    ]
    if templates.mc_error:
        lines.append(f"{names.CHANNEL} autoMCStats 0")
    return "\n".join(lines) + "\n"


def _comments(templates: "Templates", interest: Sample) -> list[str]:
    lines = [
        f"{names.DATA} holds the expected yields, not data.",
        f"r scales {interest.name}. A range that holds its error: --rMax {interest.most_strength:.0f}",
    ]
    if templates.edges is not None:
        lines.append(f"Inner edges of the bins: {templates.edges.tolist()}")
    for spelled in templates.exported_names().values():
        lines += [f"{new} stands for {old!a}" for old, new in spelled.items() if new != old]
    return [f"# {line}" for line in lines]


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
