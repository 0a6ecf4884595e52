"""The likelihood that Combine makes of a datacard, with its default physics model: `r` scales all signals."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.errors import InputError
from suffice.likelihood.builder import ModelBuilder, Parameter
from suffice.likelihood.datacards.card import BinErrors, Card, Effect, ProcessColumn
from suffice.likelihood.datacards.shapes import Histogram, Key
from suffice.likelihood.model import Flags, Model

POI = "r"
# Combine ignores a shape's effect on the total if both sides are smaller than this.
LEAST_NORMALISATION = 1e-3


class Process(NamedTuple):
    column: ProcessColumn
    yields: Floats
    variances: Floats
    powers: dict[str, float]  # of the rate parameters
    scale: float  # their product at the nominal point
    is_signal: bool


def to_model(card: Card, histograms: Mapping[Key, Histogram], sizes: Mapping[str, int]) -> Model:
    builder, strength = ModelBuilder("combine"), Parameter(POI, 1.0)
    for channel, size in sizes.items():
        builder.add_channel(channel, size)
        columns = [own for own, rate in card.rates.items() if own.channel == channel and rate]
        if not columns:
            raise InputError(f"No process has a rate in the channel {channel!r}.")
        processes = [_process(card, column, histograms.get(Key(column))) for column in columns]
        errors = card.bin_errors.get(channel)
        factors = _bin_factors(processes, errors, builder.bins.start) if errors else [None] * len(processes)
        for process, own in zip(processes, factors, strict=True):
            builder.add_sample(process.column.process, process.yields, process.variances)
            if process.is_signal:
                builder.scale(strength)
            for name, power in process.powers.items():
                builder.scale(card.parameters[name], power)
            _add_effects(builder, card, process, histograms)
            if own:
                builder.scale_bins(own)
    return builder.build({POI: strength})


def _process(card: Card, column: ProcessColumn, histogram: Histogram | None) -> Process:
    rate, has_errors = card.rates[column], column.channel in card.bin_errors
    if histogram is None:
        if rate < 0:
            raise InputError(
                f"{column.process!r} in {column.channel!r} has a rate of {rate:g} and no histogram."
            )
        yields, variances = np.array([rate]), np.zeros(1)
    else:
        yields = histogram.values
        if yields.sum() <= 0:
            raise InputError(
                f"The histogram of {column.process!r} in {column.channel!r} adds up to {yields.sum():g}. "
                "Combine needs it positive, or a rate of 0."
            )
        # Without a sum of squares ROOT takes the contents for counts, which only autoMCStats acts on.
        variances = has_errors * np.abs(yields) if histogram.squares is None else histogram.squares[1:-1]
        # Negative bins are cropped. Without autoMCStats the rest then shrink to keep the rate.
        total = yields.sum() if has_errors else yields.clip(min=0).sum()
        factor = (yields.sum() if rate < 0 else rate) / total
        yields, variances = factor * yields, factor**2 * variances
    powers: dict[str, float] = {}
    for name in card.rate_parameters[column]:
        constant, own = card.factors(name)
        yields, variances = constant * yields, constant**2 * variances
        powers |= {key: powers.get(key, 0.0) + power for key, power in own.items()}
    if zeros := [name for name, power in powers.items() if power < 0 and not card.parameters[name].nominal]:
        raise InputError(f"A rateParam of {column.process!r} divides by {zeros[0]!r}, which starts at 0.")
    scale = math.prod((card.parameters[name].nominal or 1.0) ** power for name, power in powers.items())
    return Process(column, yields, variances, powers, scale, column.process in card.signals)


def _add_effects(
    builder: ModelBuilder, card: Card, process: Process, histograms: Mapping[Key, Histogram]
) -> None:
    def is_shape(effect: Effect) -> bool:
        return effect.kind.startswith("shape") and Key(process.column, f"{effect.histogram}Up") in histograms

    effects, errors = card.effects[process.column], card.bin_errors.get(process.column.channel)
    region = min([1.0, *(effect.values[0] for effect in effects if is_shape(effect))])
    for effect in effects:
        parameter, size = card.parameters[effect.parameter], effect.values[-1]
        if is_shape(effect):
            up, down = (_varied(process, effect, side, histograms) for side in ("Up", "Down"))
            if errors is None or errors.splits_normalisation:
                if min(up.sum(), down.sum()) <= 0:
                    channel, name = process.column
                    raise InputError(
                        f"Combine needs {effect.histogram!r} to leave {name!r} in {channel!r} a yield."
                    )
                up_factor, down_factor = up.sum() / process.yields.sum(), down.sum() / process.yields.sum()
                up, down = up / up_factor, down / down_factor
                if max(abs(up_factor - 1), abs(down_factor - 1)) >= LEAST_NORMALISATION:
                    builder.normalise(parameter, up_factor**size, down_factor**size)
            builder.morph(parameter, up, down, size, region)
        elif effect.kind in ("lnN", "lnU", "shape?"):
            builder.normalise(parameter, size, effect.values[0] if len(effect.values) > 1 else 1 / size)
        elif effect.kind in ("gmN", "gmM"):
            builder.scale(parameter)
        elif effect.kind in ("trG", "unif"):
            builder.morph(parameter, (1 + size) * process.yields, (1 - size) * process.yields)


def _varied(process: Process, effect: Effect, side: str, histograms: Mapping[Key, Histogram]) -> Floats:
    column, name = process.column, effect.histogram + side
    histogram = histograms.get(Key(column, name))
    if histogram is None:
        raise InputError(f"{column.process!r} in {column.channel!r} has no histogram for {name}.")
    return np.asarray(histogram.values * process.yields.sum() / histograms[Key(column)].values.sum())


def _bin_factors(processes: Sequence[Process], errors: BinErrors, first: int) -> list[list[Parameter | None]]:
    """Follow autoMCStats. Its one Gaussian for a bin is here one for the signals and one for the rest.

    They add up to the same, and the signals' part grows with `r` as it does in Combine.
    """
    yields = np.array([own.scale * own.yields.clip(min=0) for own in processes])
    variances = np.array([own.scale**2 * own.variances for own in processes])
    is_signal = np.array([own.is_signal for own in processes])
    counted = ~is_signal | errors.counts_signal
    found: list[list[Parameter | None]] = [[None] * yields.shape[1] for _ in processes]

    def events(rows: Flags, index: int) -> float:
        return float(np.floor(0.5 + yields[rows, index].sum() ** 2 / variances[rows, index].sum()))

    for index in np.flatnonzero(variances[counted].any(axis=0) & (errors.threshold >= 0)).tolist():
        is_sparse = events(counted, index) <= errors.threshold
        for rows in np.eye(len(processes), dtype=bool) if is_sparse else (is_signal, ~is_signal):
            total, variance = yields[rows, index].sum(), variances[rows, index].sum()
            if total > 0 and variance > 0:
                name = f"prop_bin{processes[0].column.channel}[{index}]"
                parameter = Parameter(name, 1.0, 1e-10, width=variance**0.5 / total, bin=first + index)
                if is_sparse and total**2 >= 0.998 * variance and events(rows, index) <= errors.threshold:
                    parameter.width, parameter.is_poisson = events(rows, index) ** -0.5, True
                for row in np.flatnonzero(rows):
                    found[row][index] = parameter
    return found
