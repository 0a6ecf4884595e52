"""Templates as a pyhf workspace, which is plain JSON."""

from typing import Any

import numpy as np

from suffice.likelihood.exports import names
from suffice.likelihood.exports.model import Export, Sample, Variation

_ROUNDING = 1e-12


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
    for name, variation in sample.variations.items():
        found += [(name, kind, data) for kind, data in _parts(sample, variation).items()]
    if stat_error:
        found.append((stat_error, "staterror", np.sqrt(sample.variances).tolist()))
    modifiers = [{"name": name, "type": kind, "data": data} for name, kind, data in found]
    return {"name": sample.name, "data": sample.yields.tolist(), "modifiers": modifiers}


def _parts(sample: Sample, variation: Variation) -> dict[str, Any]:
    """Split a variation as Combine does, into a factor on the total and a change of shape."""
    up, down, up_factor, down_factor = variation
    parts: dict[str, Any] = {}
    if variation.is_moderate and max(abs(up_factor - 1), abs(down_factor - 1)) > _ROUNDING:
        parts["normsys"] = {"hi": up_factor, "lo": down_factor}
        up, down = up / up_factor, down / down_factor
    if not parts or np.abs(np.array([up, down]) - sample.yields).max() > _ROUNDING * sample.yields.max():
        parts["histosys"] = {"hi_data": up.tolist(), "lo_data": down.tolist()}
    return parts
