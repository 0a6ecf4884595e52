"""Trains several small networks side by side, by Adam on stacked arrays in single precision."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from suffice.core import progress
from suffice.core.arrays import Floats, Labels, Positions
from suffice.rules.network import Network

BATCH = 256
RATE, WARM_UP = 0.01, 50  # the rate rises over these steps, and then falls evenly to 0
MOMENTUM, MEMORY = 0.9, 0.99


def train_networks(
    inputs: Floats,
    classes: Labels,
    weights: Floats,
    rows: Sequence[Positions],
    precisions: Sequence[float],
    generator: np.random.Generator,
) -> list[Network]:
    """Return one network for each set of `rows`, with a Gaussian prior of that precision on its weights.

    `inputs` is `[inputs, events]`. Events are drawn in proportion to `weights`, which are positive.
    """
    n_rows = max(map(len, rows))
    n_steps = int(np.clip(9 * n_rows**0.5, 500, 4000))
    width = 32 if n_rows < 250_000 else 48
    stack = _Stack(len(rows), [len(inputs), width, width, int(classes.max()) + 1], generator)
    decay = stack.decay([precision / len(own) for precision, own in zip(precisions, rows, strict=True)])
    drawn = np.stack([_draw(own, weights[own], n_steps, generator) for own in rows], axis=1)
    events = np.ascontiguousarray(inputs.T, np.float32)
    mean, square = np.zeros((2, len(stack.parameters)), np.float32)
    for step, batch in enumerate(drawn):
        progress.report("training, step {:,} of {:,}", step, n_steps)
        gradient = stack.gradient(events.take(batch, axis=0), classes.take(batch))
        gradient += decay * stack.parameters
        mean += (1 - MOMENTUM) * (gradient - mean)
        square += (1 - MEMORY) * (gradient * gradient - square)
        rate = RATE * min((step + 1) / WARM_UP, 1.0) * (1 - step / n_steps)
        stack.parameters -= rate * mean / (np.sqrt(square / (1 - MEMORY ** (step + 1))) + 1e-8)
        # Unused weights decay into the subnormal numbers, on which arithmetic is a hundred times slower.
        if step % 16 == 0:
            for array in (stack.parameters, mean):
                array[np.abs(array) < 1e-8] = 0.0
    return stack.networks()


def _draw(rows: Positions, weights: Floats, n_steps: int, generator: np.random.Generator) -> Positions:
    """Repeat each row as often as its weight asks, to within one, and shuffle them into batches."""
    reached = weights.cumsum()
    counts = np.diff(np.rint(reached / reached[-1] * n_steps * BATCH), prepend=0).astype(np.int64)
    return generator.permutation(np.repeat(rows, counts)).reshape(n_steps, BATCH)


class _Stack:
    """All weights and biases are views of one vector. Hidden units are lowered by 1, to centre them."""

    def __init__(self, n_networks: int, sizes: list[int], generator: np.random.Generator) -> None:
        self._shapes = [(n_networks, *pair) for pair in pairwise(sizes)]
        self._shapes += [(n_networks, 1, size) for size in sizes[1:]]
        self.parameters = np.zeros(sum(map(np.prod, self._shapes)), np.float32)
        self._gradient = np.zeros_like(self.parameters)
        self._weights, self._biases = self._views(self.parameters)
        self._by_weight, self._by_bias = self._views(self._gradient)
        for layer in self._weights:
            layer[:] = generator.normal(0, 0.7 / layer.shape[1] ** 0.5, layer.shape)
        self._classes = np.arange(sizes[-1])[:, None]

    def decay(self, rates: Sequence[float]) -> Any:
        vector = np.zeros_like(self.parameters)
        for layer in self._views(vector)[0]:
            layer[:] = np.reshape(rates, (-1, 1, 1))
        return vector

    def gradient(self, events: Any, classes: Any) -> Any:
        """Return that of each network's mean cross entropy, on `[networks, events, inputs]`."""
        layers, slopes = [events], []
        for weights, biases in zip(self._weights[:-1], self._biases, strict=False):
            units = layers[-1] @ weights
            units += biases
            roots = np.sqrt(units * units + 1)
            units += roots
            slopes.append(np.divide(units, roots, out=roots))
            units -= 1
            layers.append(units)
        # With the classes before the events, NumPy's reductions run along whole rows.
        odds = _swapped(layers[-1] @ self._weights[-1] + self._biases[-1])
        odds = np.exp((odds - odds.max(axis=1, keepdims=True)).clip(min=-25))
        errors = (
            _swapped(odds / odds.sum(axis=1, keepdims=True) - (classes[:, None] == self._classes)) / BATCH
        )
        ones = np.ones((1, BATCH), np.float32)
        for depth in reversed(range(len(layers))):
            np.matmul(layers[depth].transpose(0, 2, 1), errors, out=self._by_weight[depth])
            np.matmul(ones, errors, out=self._by_bias[depth])
            if depth:
                errors = errors @ _swapped(self._weights[depth])
                errors *= slopes[depth - 1]
        return self._gradient

    def networks(self) -> list[Network]:
        found = []
        for k in range(len(self._weights[0])):
            weights = [layer[k].T.astype(np.float64) for layer in self._weights]
            biases = [layer[k, 0].astype(np.float64) for layer in self._biases]
            for layer, bias in zip(weights[1:], biases[1:], strict=True):
                bias -= layer.sum(axis=1)
            found.append(Network(weights, biases))
        return found

    def _views(self, vector: Any) -> tuple[list[Any], list[Any]]:
        pieces = np.split(vector, np.cumsum([np.prod(shape) for shape in self._shapes[:-1]]))
        views = [piece.reshape(shape) for piece, shape in zip(pieces, self._shapes, strict=True)]
        return views[: len(views) // 2], views[len(views) // 2 :]


def _swapped(stack: Any) -> Any:
    return np.ascontiguousarray(stack.transpose(0, 2, 1))
