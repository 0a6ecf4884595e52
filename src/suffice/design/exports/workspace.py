"""Templates as a pyhf workspace, which is plain JSON."""

from typing import TYPE_CHECKING, Any

import numpy as np

from suffice.design.exports import names
from suffice.design.exports.model import Sample, samples

if TYPE_CHECKING:
    from suffice.design.templates import Templates


def build(templates: "Templates") -> dict[str, Any]:
    fit = samples(templates)
    has_errors = templates.mc_error and bool(templates.variances.any())
    entries = [
        {"name": s.name, "data": s.yields.tolist(), "modifiers": _modifiers(s, has_errors)} for s in fit
    ]
    # Strengths stop at 0, as the test statistic that pyhf uses for limits assumes.
    ranges = [
        {"name": _strength(s), "inits": [1.0], "bounds": [[0.0, s.most_strength]]}
        for s in fit
        if s.most_strength
    ]
    return {
        "version": "1.0.0",
        "channels": [{"name": names.CHANNEL, "samples": entries}],
        "observations": [{"name": names.CHANNEL, "data": np.sum([s.yields for s in fit], axis=0).tolist()}],
        "measurements": [{"name": "measurement", "config": {"poi": names.POI, "parameters": ranges}}],
    }


def _strength(sample: Sample) -> str:
    return names.POI if sample.is_interest else names.strength(sample.name)


def _modifiers(sample: Sample, has_errors: bool) -> list[dict[str, Any]]:
    found: list[tuple[str, str, Any]] = []
    if sample.most_strength:
        found.append((_strength(sample), "normfactor", None))
    if factor := sample.prior_factor:
        found.append((names.normalisation(sample.name), "normsys", {"hi": factor, "lo": 1 / factor}))
    for name, (up, down) in sample.variations.items():
        found.append((name, "histosys", {"hi_data": up.tolist(), "lo_data": down.tolist()}))
    if has_errors:
        found.append((names.STAT_ERROR, "staterror", np.sqrt(sample.variances).tolist()))
    return [{"name": name, "type": kind, "data": data} for name, kind, data in found]
