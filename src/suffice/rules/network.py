"""A small dense network as plain arrays, and the scaling of the features that it reads.

Arrays here have one row for each input or unit, and one column for each event.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.checks import whole_number
from suffice.core.errors import InputError
from suffice.rules import saved
from suffice.rules.activations import follow_line, ramp

LARGEST = 1e30  # no chain of learnt numbers below this can overflow


def learnt(value: Any, name: str, *shape: int | None) -> Floats:
    """Check an array of a model's numbers."""
    array = saved.numbers(value, name, *shape)
    if not array.size or np.abs(array).max() > LARGEST:
        raise InputError(f"{name} must hold numbers below {LARGEST:g} in size.")
    return array


@dataclass(frozen=True, eq=False)
class Scaling:
    """One input: a broken line in one column, level beyond its ends, as `numpy.interp` has it.

    The same form gives a number's normal score, one level of a category, and a flag for missing values.
    """

    column: int
    knots: Floats
    levels: Floats
    missing: float

    def __post_init__(self) -> None:
        knots = saved.numbers(self.knots, "knots", None)
        if not len(knots) or not (knots[1:] > knots[:-1]).all():
            raise InputError("knots must rise strictly.")
        object.__setattr__(self, "column", whole_number("an input's column", self.column, 0))
        object.__setattr__(self, "knots", knots)
        object.__setattr__(self, "levels", learnt(self.levels, "levels", len(knots)))
        object.__setattr__(self, "missing", float(learnt([self.missing], "missing", 1)[0]))

    def content(self) -> dict[str, Any]:
        knots, levels = self.knots.tolist(), self.levels.tolist()
        return {"column": self.column, "knots": knots, "levels": levels, "missing": self.missing}


def scaled(values: Floats, scalings: Sequence[Scaling]) -> Floats:
    """Turn `[events, columns]` into `[inputs, events]`."""
    inputs = np.empty((len(scalings), len(values)))
    columns = np.ascontiguousarray(values.T)
    for row, scaling in zip(inputs, scalings, strict=True):
        follow_line(columns[scaling.column], scaling.knots, scaling.levels, scaling.missing, row)
    return inputs


@dataclass(frozen=True, eq=False)
class Network:
    """Each layer is `weights @ h + biases`, and the last goes through a softmax.

    A hidden layer's a becomes a + √(a² + 1), a smooth ramp that costs far less than an exponential.
    """

    weights: Sequence[Floats]  # [units, units of the layer before]
    biases: Sequence[Floats]

    def __post_init__(self) -> None:
        are_lists = isinstance(self.weights, list | tuple) and isinstance(self.biases, list | tuple)
        if not are_lists or not self.weights or len(self.weights) != len(self.biases):
            raise InputError("A network needs weights and biases for each of its layers.")
        weights: list[Floats] = []
        for layer in self.weights:
            weights.append(learnt(layer, "weights", None, len(weights[-1]) if weights else None))
        biases = [learnt(b, "biases", len(w)) for w, b in zip(weights, self.biases, strict=True)]
        object.__setattr__(self, "weights", tuple(weights))
        object.__setattr__(self, "biases", tuple(biases))

    def check_fits(self, n_inputs: int, n_classes: int) -> None:
        if (self.weights[0].shape[1], len(self.weights[-1])) != (n_inputs, n_classes):
            raise InputError("The classifier does not fit the rule's features and outputs.")

    def content(self) -> dict[str, Any]:
        return {name: [layer.tolist() for layer in getattr(self, name)] for name in ("weights", "biases")}

    def probabilities(self, inputs: Floats) -> Floats:
        layer = self.weights[0] @ inputs
        for bias, weights in zip(self.biases, self.weights[1:], strict=False):
            ramp(layer, bias)
            layer = weights @ layer
        return softmax(layer + self.biases[-1][:, None])


def softmax(logits: Floats) -> Floats:
    odds = logits - logits.max(axis=0)
    np.exp(odds, out=odds)
    odds *= 1 / odds.sum(axis=0)
    return np.asarray(odds)
