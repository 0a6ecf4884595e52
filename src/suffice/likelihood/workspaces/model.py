"""The likelihood that pyhf makes of a workspace, with its default interpolations and bounds."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from suffice.core.arrays import Floats
from suffice.likelihood.builder import ModelBuilder, Parameter
from suffice.likelihood.model import Model

Spec = dict[str, Any]

PER_BIN = ("staterror", "shapesys", "shapefactor")
# The nominal value, the bounds and the width of a parameter that a measurement says nothing about.
_DEFAULTS = {
    "normfactor": (1.0, 0.0, 10.0, np.inf),
    "normsys": (0.0, -5.0, 5.0, 1.0),
    "histosys": (0.0, -5.0, 5.0, 1.0),
    "lumi": (1.0, 0.0, 10.0, np.inf),
    "staterror": (1.0, 1e-10, 10.0, np.inf),
    "shapesys": (1.0, 1e-10, 10.0, np.inf),
    "shapefactor": (1.0, 0.0, 10.0, np.inf),
}
MODIFIERS = tuple(_DEFAULTS)


class PerBin(NamedTuple):
    """A modifier with a parameter for each bin. Its channels are in order of name, as pyhf has them."""

    kind: str
    yields: dict[str, Floats]  # of the samples that carry it, by channel
    variances: dict[str, Floats]


def per_bin_modifiers(spec: Spec) -> dict[str, PerBin]:
    found: dict[str, PerBin] = {}
    for channel in sorted(spec["channels"], key=lambda channel: channel["name"]):
        name = channel["name"]
        for sample in channel["samples"]:
            for modifier in sample["modifiers"]:
                if modifier["type"] in PER_BIN:
                    own = found.setdefault(modifier["name"], PerBin(modifier["type"], {}, {}))
                    own.yields[name] = own.yields.get(name, 0.0) + _numbers(sample["data"])
                    own.variances[name] = own.variances.get(name, 0.0) + _variances(modifier, sample)
    return found


def to_model(spec: Spec, signals: Mapping[str, str], measurement: int = 0) -> Model:
    """`signals` maps each signal to the `normfactor` that is its strength."""
    settings = {entry["name"]: entry for entry in spec["measurements"][measurement]["config"]["parameters"]}
    builder, shared = ModelBuilder("pyhf"), dict[str, Parameter]()
    by_channel: dict[str, dict[str, list[Parameter]]] = defaultdict(dict)
    is_local = {}
    for name, modifier in per_bin_modifiers(spec).items():
        is_local[name] = modifier.kind != "shapefactor" or len(modifier.yields) == 1
        for channel, parameters in _bin_parameters(name, modifier, settings.get(name, {})).items():
            by_channel[channel][name] = parameters

    for channel in spec["channels"]:
        builder.add_channel(channel["name"], len(channel["samples"][0]["data"]))
        own = by_channel[channel["name"]]
        for name in filter(is_local.__getitem__, own):
            for index, parameter in enumerate(own[name], builder.bins.start):
                parameter.bin = index
        for sample in channel["samples"]:
            yields = _numbers(sample["data"])
            errors = (_variances(m, sample) for m in sample["modifiers"] if m["type"] in PER_BIN)
            builder.add_sample(sample["name"], yields, sum(errors, np.zeros_like(yields)))
            for modifier in sample["modifiers"]:
                name, kind, data = modifier["name"], modifier["type"], modifier.get("data")
                if kind in PER_BIN:
                    builder.scale_bins(own[name])
                    continue
                if name not in shared:
                    shared[name] = Parameter(name, *_DEFAULTS[kind])
                    _configure([shared[name]], settings.get(name, {}))
                if kind == "normsys":
                    builder.normalise(shared[name], data["hi"], data["lo"])
                elif kind == "histosys":
                    builder.morph(shared[name], _numbers(data["hi_data"]), _numbers(data["lo_data"]))
                else:
                    builder.scale(shared[name])
    # A signal with no yield has no modifier, and its strength cannot be measured.
    return builder.build(
        {signal: shared.get(name) or Parameter(name, 1.0) for signal, name in signals.items()}
    )


def _numbers(values: Any) -> Floats:
    return np.asarray(values, np.float64)


def _variances(modifier: Spec, sample: Spec) -> Floats:
    if modifier["type"] == "shapefactor":
        return np.zeros(len(sample["data"]))
    return np.square(_numbers(modifier["data"]))


def _bin_parameters(name: str, modifier: PerBin, settings: Spec) -> dict[str, list[Parameter]]:
    sizes = [len(yields) for yields in modifier.yields.values()]
    is_shared = modifier.kind == "shapefactor"
    count = max(sizes) if is_shared else sum(sizes)
    parameters = [Parameter(f"{name}[{index}]", *_DEFAULTS[modifier.kind]) for index in range(count)]
    if not is_shared:
        yields = np.concatenate(list(modifier.yields.values()))
        errors = np.sqrt(np.concatenate(list(modifier.variances.values())))
        widths = np.divide(errors, yields, out=np.zeros(count), where=yields > 0)
        for parameter, width in zip(parameters, widths.tolist(), strict=True):
            parameter.width = width
            parameter.is_poisson = modifier.kind == "shapesys"
    _configure(parameters, settings)
    starts = [0] * len(sizes) if is_shared else np.cumsum([0, *sizes[:-1]]).tolist()
    return {
        channel: parameters[start : start + size]
        for channel, start, size in zip(modifier.yields, starts, sizes, strict=True)
    }


def _configure(parameters: list[Parameter], settings: Spec) -> None:
    """Auxiliary data are not read, since Asimov data centre every constraint on the nominal value."""
    for index, parameter in enumerate(parameters):
        parameter.fixed = settings.get("fixed", False)
        if "inits" in settings:
            parameter.nominal = settings["inits"][index]
        if "bounds" in settings:
            parameter.lower, parameter.upper = settings["bounds"][index]
        if "sigmas" in settings and parameter.width:
            parameter.width = settings["sigmas"][index]
        if "factors" in settings and parameter.width:
            parameter.width = settings["factors"][index] ** -0.5
        if parameter.is_poisson:
            parameter.width *= abs(parameter.nominal) ** 0.5
