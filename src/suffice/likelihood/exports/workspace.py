"""Templates as a pyhf workspace, which is plain JSON."""

from typing import Any

import numpy as np

from suffice.likelihood.exports import names
from suffice.likelihood.exports.model import Export, Sample


def build(export: Export) -> dict[str, Any]:
    channels = export.channels
    mc_error = export.templates.mc_error
    entries = []
    for channel in channels:
        # Backgrounds share one factor in each bin. If a signal shared it, its yield would hide their error.
        groups = [(sample.name if sample.is_signal else None) for sample in channel.samples]
        uncertain = {group for group, s in zip(groups, channel.samples, strict=True) if s.variances.any()}
        samples = [
            _sample(
                sample, names.stat_error(channel.name, group) if mc_error and group in uncertain else None
            )
            for group, sample in zip(groups, channel.samples, strict=True)
        ]
        entries.append({"name": channel.name, "samples": samples})
    # Strengths stop at 0, as the test statistic that pyhf uses for limits assumes.
    ranges = [{"name": name, "inits": [1.0], "bounds": [[0.0, most]]} for name, most in export.ranges.items()]
    return {
        "version": "1.0.0",
        "channels": entries,
        "observations": [{"name": channel.name, "data": channel.observed.tolist()} for channel in channels],
        "measurements": [{"name": "measurement", "config": {"poi": names.POI, "parameters": ranges}}],
    }


def _sample(sample: Sample, stat_error: str | None) -> dict[str, Any]:
    found: list[tuple[str, str, Any]] = []
    if sample.strength:
        found.append((sample.strength, "normfactor", None))
    if factor := sample.prior_factor:
        found.append((names.normalisation(sample.name), "normsys", {"hi": factor, "lo": 1 / factor}))
    for name, (up, down) in sample.variations.items():
        found.append((name, "histosys", {"hi_data": up.tolist(), "lo_data": down.tolist()}))
    if stat_error:
        found.append((stat_error, "staterror", np.sqrt(sample.variances).tolist()))
    modifiers = [{"name": name, "type": kind, "data": data} for name, kind, data in found]
    return {"name": sample.name, "data": sample.yields.tolist(), "modifiers": modifiers}
