"""Refusing, by name, whatever in a workspace could not be merged or fitted."""

import math
from typing import Any

import numpy as np

from suffice.core.errors import InputError, listing
from suffice.likelihood.workspaces.model import MODIFIERS, PER_BIN, Spec, per_bin_modifiers

_SETTINGS = ("inits", "bounds", "sigmas", "factors", "auxdata")


def check(spec: Any) -> None:
    sizes, kinds = dict[str, int](), dict[str, str]()
    for channel in _entries(spec, "channels", "The workspace"):
        name = channel["name"]
        if name in sizes:
            raise InputError(f"The workspace has two channels called {name!r}.")
        for sample in _entries(channel, "samples", f"The channel {name!r}"):
            where = f"the sample {sample['name']!r} of {name!r}"
            sizes[name] = len(_numbers(sample.get("data"), f"The data of {where}", sizes.get(name)))
            for modifier in _entries(sample, "modifiers", f"In {where} the entry", least=0):
                _check_modifier(modifier, where, sizes[name])
                # These two may share a parameter.
                kind = "normsys" if modifier["type"] == "histosys" else modifier["type"]
                if kinds.setdefault(modifier["name"], kind) != kind:
                    raise InputError(
                        f"{modifier['name']!r} is a {modifier['type']} in {where}, "
                        "and of another type elsewhere."
                    )
    for observation in (
        _entries(spec, "observations", "The workspace", least=0) if "observations" in spec else ()
    ):
        if observation["name"] in sizes:
            _numbers(
                observation.get("data"),
                f"The observation of {observation['name']!r}",
                sizes[observation["name"]],
            )
    counts = _parameter_counts(spec)
    for measurement in _entries(spec, "measurements", "The workspace"):
        what = f"The config of the measurement {measurement['name']!r}"
        entries = _entries(measurement.get("config"), "parameters", what, least=0)
        for settings in entries:
            if settings["name"] in kinds:
                _check_settings(settings, counts.get(settings["name"], 1))
        widths = {settings["name"] for settings in entries if "sigmas" in settings}
        if unset := [name for name, kind in kinds.items() if kind == "lumi" and name not in widths]:
            raise InputError(f"{what} gives no sigmas for the luminosity {unset[0]!r}.")


def _entries(parent: Any, key: str, what: str, least: int = 1) -> list[Spec]:
    entries = parent.get(key) if isinstance(parent, dict) else None
    if (
        not isinstance(entries, list)
        or len(entries) < least
        or not all(isinstance(entry, dict) and isinstance(entry.get("name"), str) for entry in entries)
    ):
        raise InputError(f"{what} needs a list of {key}, each with a name, as pyhf's schema has it.")
    return entries


def _numbers(values: Any, what: str, size: int | None, width: tuple[int, ...] = ()) -> Any:
    try:
        array = np.asarray(values)
    except ValueError:
        array = np.asarray(None)
    if (
        array.dtype.kind not in "iuf"
        or not array.size
        or not array.ndim
        or array.shape != (size or len(array), *width)
    ):
        raise InputError(
            f"{what} must be a list of {size or 'finite'} {'pairs of ' if width else ''}numbers."
        )
    if np.isnan(array).any() or not (width or np.isfinite(array).all()):
        raise InputError(f"{what} must be finite.")
    return array


def _check_modifier(modifier: Spec, where: str, size: int) -> None:
    kind, data = modifier.get("type"), modifier.get("data")
    what = f"The {kind} {modifier['name']!r} in {where}"
    if kind not in MODIFIERS:
        raise InputError(
            f"The modifier {modifier['name']!r} in {where} is of the type {kind!r}, whose merging has "
            f"no known meaning. The known ones are {listing(MODIFIERS)}."
        )
    if kind == "histosys":
        if not isinstance(data, dict) or set(data) != {"hi_data", "lo_data"}:
            raise InputError(f"{what} needs hi_data and lo_data.")
        for side, values in data.items():
            _numbers(values, f"{what}, in its {side},", size)
    elif kind == "normsys":
        factors = [data.get(side) if isinstance(data, dict) else None for side in ("hi", "lo")]
        if not all(isinstance(factor, int | float) and 0 < factor < math.inf for factor in factors):
            raise InputError(
                f"{what} needs positive factors hi and lo, but has {factors[0]} and {factors[1]}."
            )
    elif kind in PER_BIN and kind != "shapefactor":
        _numbers(data, what, size)


def _parameter_counts(spec: Spec) -> dict[str, int]:
    counts = {}
    for name, modifier in per_bin_modifiers(spec).items():
        sizes = [len(yields) for yields in modifier.yields.values()]
        if modifier.kind == "shapefactor" and len(set(sizes)) > 1:
            raise InputError(
                f"The shapefactor {name!r} is shared by {listing(modifier.yields)}, whose numbers of bins "
                "differ, so they cannot merge alike."
            )
        counts[name] = sizes[0] if modifier.kind == "shapefactor" else sum(sizes)
    return counts


def _check_settings(settings: Spec, count: int) -> None:
    for key in filter(settings.__contains__, _SETTINGS):
        what = f"The {key} of the parameter {settings['name']!r}"
        values = _numbers(settings[key], what, count, (2,) if key == "bounds" else ())
        if (key == "factors" and values.min() <= 0) or (key == "sigmas" and values.min() < 0):
            raise InputError(f"{what} must be positive.")
        if key == "bounds" and (values[:, 0] > values[:, 1]).any():
            raise InputError(f"{what} must have the lower one first.")
    if not isinstance(settings.get("fixed", False), bool):
        raise InputError(f"The parameter {settings['name']!r} must be fixed in all its bins or in none.")
