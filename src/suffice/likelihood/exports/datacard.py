"""Templates as a datacard and a shapes file for Combine."""

import os
import re
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

from suffice.core.errors import InputError
from suffice.core.files import PathLike, atomic_path
from suffice.likelihood.exports import names
from suffice.likelihood.exports.histograms import Contents, family, write_root
from suffice.likelihood.exports.model import Export

_RULE = "-" * 40


def save(export: Export, path: PathLike, inputs: Iterable[PathLike]) -> Path:
    for channel in export.channels:
        if [sample.strength for sample in channel.samples] == [names.POI]:
            raise InputError(
                f"Combine needs a background, and {export.templates.signals[0]!r} is the only process."
            )
    text = _text(export, shapes_path(path).name)
    return write_card(path, text, lambda scratch: write_root(scratch, _shapes(export)), inputs)


def write_card(
    path: PathLike, text: str, write_shapes: Callable[[Path], None], inputs: Iterable[PathLike]
) -> Path:
    """Both files are complete before either is moved into place. The card names the other, and goes last."""
    inputs, shapes = list(inputs), shapes_path(path)
    with atomic_path(path, inputs) as card:
        card.write_bytes(text.encode("utf-8", "surrogateescape"))
        with atomic_path(shapes, inputs) as scratch:
            write_shapes(scratch)
    return shapes


def shapes_path(card: PathLike) -> Path:
    """Return where a card's shapes are written.

    A datacard cannot quote a file name. The checksum keeps apart names that clean to the same.
    """
    given = Path(card).stem
    stem = re.sub(r"[^A-Za-z0-9_.+-]", "_", given)
    if stem != given:
        stem += f"_{zlib.crc32(os.fsencode(given)):08x}"
    return Path(card).parent / f"{stem}.shapes.root"


def _shapes(export: Export) -> Contents:
    contents: Contents = {}
    for channel in export.channels:
        folder = f"{channel.name}/" if len(export.channels) > 1 else ""
        contents[folder + names.DATA] = channel.observed, channel.observed
        for s in channel.samples:
            contents |= family(folder + s.name, s.yields, s.variances, s.variations)
    return contents


def _text(export: Export, shapes_file: str) -> str:
    channels = export.channels
    samples = [sample for channel in channels for sample in channel.samples]
    # Combine scales every process numbered 0 or less by r, so further signals are numbered as backgrounds.
    by_name = {s.name: s for s in sorted(samples, key=lambda sample: sample.strength != names.POI)}
    columns = [
        ["bin", "", *(channel.name for channel in channels for _ in channel.samples)],
        ["process", "", *(sample.name for sample in samples)],
        ["process", "", *(str(list(by_name).index(sample.name)) for sample in samples)],
        ["rate", "", *(f"{sample.yields.sum():.10g}" for sample in samples)],
    ]
    nuisances = [
        [
            names.normalisation(name),
            "lnN",
            *(f"{s.prior_factor:.10g}" if o.name == name else "-" for o in samples),
        ]
        for name, s in by_name.items()
        if s.prior_factor
    ]
    for name in dict.fromkeys(name for sample in samples for name in sample.variations):
        nuisances.append([name, "shape", *("1" if name in s.variations else "-" for s in samples)])
    table = _aligned(columns + nuisances)
    pattern = "$CHANNEL/$PROCESS" if len(channels) > 1 else "$PROCESS"
    where = "*" if len(channels) > 1 else channels[0].name
    lines = [
        *_comments(export),
        f"imax {len(channels)}",
        f"jmax {len(by_name) - 1}",
        f"kmax {len(nuisances)}",
        _RULE,
        f"shapes * * {shapes_file} {pattern} {names.varied(pattern, '$SYSTEMATIC')}",
        _RULE,
        f"bin {' '.join(channel.name for channel in channels)}",
        f"observation {' '.join(f'{channel.observed.sum():.10g}' for channel in channels)}",
        _RULE,
        *table[: len(columns)],
        _RULE,
        *table[len(columns) :],
        *(
            f"{s.strength} rateParam {where} {s.name} 1 [0,{export.ranges[s.strength]:.0f}]"
            for s in by_name.values()
            if s.strength and s.strength != names.POI
        ),
    ]
    # A negative threshold adds no errors. Mode 2 keeps a variation whole, without a log-normal part.
    options = ("0" if export.templates.mc_error else "-1") + (" 0 2" if export.templates.variations else "")
    if options != "-1":
        lines += [f"{channel.name} autoMCStats {options}" for channel in channels]
    return "\n".join(lines) + "\n"


def _comments(export: Export) -> list[str]:
    templates = export.templates
    interest = export.names.processes[templates.signals[0]]
    lines = [f"r scales {interest}. A range that holds its error: --rMax {export.ranges[names.POI]:.0f}"]
    if templates.observed is None:
        lines.insert(0, f"{names.DATA} holds the expected yields, not data.")
    if templates.variations:
        lines.append("The 2 after autoMCStats makes variations change totals linearly, as they do in pyhf.")
    for channel, edges in templates.channel_edges.items():
        where = f" of {export.names.channels[channel]}" if len(templates.slices) > 1 else ""
        lines.append(f"Inner edges of the bins{where}: {edges.tolist()}")
    for spelled in export.names:
        lines += [f"{new} stands for {old!a}" for old, new in spelled.items() if new != old]
    return [f"# {line}" for line in lines]


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
