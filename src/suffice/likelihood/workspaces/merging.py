"""A workspace with its bins merged. Whatever does not depend on the bins is kept as it is."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.errors import InputError
from suffice.likelihood.workspaces.model import PerBin, Spec, per_bin_modifiers


class Runs:
    """The runs of old bins that become new ones. A run of one keeps its value to the last digit."""

    def __init__(self, firsts: Sequence[int], size: int) -> None:
        self.firsts = np.array(firsts)
        self._single = [(k, firsts[k]) for k in np.flatnonzero(np.diff([*firsts, size]) == 1).tolist()]

    def sums(self, values: Any) -> Floats:
        return np.add.reduceat(np.asarray(values, np.float64), self.firsts)

    def listed(self, merged: Floats, old: Sequence[Any]) -> list[Any]:
        values: list[Any] = merged.tolist()
        for new_index, old_index in self._single:
            values[new_index] = old[old_index]
        return values

    def added(self, values: Sequence[Any]) -> list[Any]:
        return self.listed(self.sums(values), values)


def merged(spec: Spec, firsts: Mapping[str, Sequence[int]]) -> Spec:
    sizes = {channel["name"]: len(channel["samples"][0]["data"]) for channel in spec["channels"]}
    runs = {name: Runs(firsts[name], size) for name, size in sizes.items()}
    modifiers = per_bin_modifiers(spec)

    def observation(old: Spec) -> Spec:
        return {**old, "data": runs[old["name"]].added(old["data"])} if old["name"] in runs else old

    def measurement(old: Spec) -> Spec:
        parameters = [
            {**own, **_settings(own, modifiers[own["name"]], firsts)} if own["name"] in modifiers else own
            for own in old["config"]["parameters"]
        ]
        return {**old, "config": {**old["config"], "parameters": parameters}}

    out = {**spec, "channels": [], "measurements": list(map(measurement, spec["measurements"]))}
    if "observations" in spec:
        out["observations"] = list(map(observation, spec["observations"]))
    out = copy.deepcopy(out)
    out["channels"] = [
        {**channel, "samples": [_sample(sample, runs[channel["name"]]) for sample in channel["samples"]]}
        for channel in spec["channels"]
    ]
    return out


def _sample(sample: Spec, runs: Runs) -> Spec:
    modifiers = []
    for modifier in sample["modifiers"]:
        data = modifier.get("data")
        if modifier["type"] == "histosys":
            data = {side: runs.added(values) for side, values in data.items()}
        elif modifier["type"] in ("staterror", "shapesys"):
            data = runs.listed(np.sqrt(runs.sums(np.square(data, dtype=np.float64))), data)
        modifiers.append({**modifier, "data": copy.copy(data)})
    return {**sample, "data": runs.added(sample["data"]), "modifiers": modifiers}


def _settings(old: Spec, modifier: PerBin, firsts: Mapping[str, Sequence[int]]) -> Spec:
    """Merge the settings of one parameter for each bin. A new factor is the old ones' mean, by yield."""
    parts = list(modifier.yields.values())
    if modifier.kind == "shapefactor":
        yields, starts = np.sum(parts, axis=0), list(firsts[next(iter(modifier.yields))])
    else:
        offsets = np.cumsum([0, *map(len, parts)]).tolist()
        yields = np.concatenate(parts)
        starts = [
            offset + first
            for name, offset in zip(modifier.yields, offsets, strict=False)
            for first in firsts[name]
        ]
    runs = Runs(starts, len(yields))
    weights = np.abs(yields) + 1e-100
    shares = weights / np.repeat(runs.sums(weights), np.diff([*starts, len(yields)]))
    new: dict[str, Floats] = {key: runs.sums(shares * old[key]) for key in ("inits", "auxdata") if key in old}
    if "sigmas" in old:
        new["sigmas"] = np.sqrt(runs.sums(np.square(shares * old["sigmas"])))
    if "factors" in old:
        # A Poisson constraint's factor is 1 / its relative variance, and its auxiliary count scales with it.
        new["factors"] = 1 / runs.sums(shares**2 / old["factors"])
        if "auxdata" in old:
            new["auxdata"] = new["factors"] * runs.sums(shares * old["auxdata"] / old["factors"])
    elif "auxdata" in old and modifier.kind == "shapesys" and len(starts) < len(yields):
        raise InputError(
            f"The shapesys {old['name']!r} sets auxdata without factors, so its merged constraint has no "
            "meaning. Give both, or neither."
        )
    if "bounds" in old:
        lower, upper = np.array(old["bounds"], np.float64).T
        new["bounds"] = np.column_stack(
            [np.minimum.reduceat(lower, starts), np.maximum.reduceat(upper, starts)]
        )
    return {key: runs.listed(values, old[key]) for key, values in new.items()}
