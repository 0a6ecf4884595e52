"""The cross-fitted models, and how each batch meets them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from suffice.core import seeds
from suffice.core.arrays import Floats, Positions
from suffice.core.workers import Outcome, Workers
from suffice.design.simulation import N_FOLDS, Batch
from suffice.rules.classifier import Classifier, Predictions
from suffice.rules.event_folds import Folds, SliceFolds

# Six digits round a number by about a millionth of itself. Slices this thin then lose one event in 2,500 to
# their neighbours, and the next model puts about a third of those in another category.
SLICES_PER_TYPICAL_VALUE = 400.0
MOST_REPEATS = 10  # with more events than this for each distinct one, slices would hide whole values


@dataclass(frozen=True, eq=False)
class FoldModels:
    """`folds` is the rule's way to tell an event's fold. Without one, only a simulated event's draw tells."""

    classifier: Classifier
    folds: Folds | None

    def held_out(
        self, function: Callable[[Predictions], Floats], batch: Batch, workers: Workers, step: int = 0
    ) -> Floats:
        """Apply a function to what the model that never saw each event, or one `step` on, makes of it."""

        def task(piece: Batch) -> Floats:
            folds = (folds_of(piece, self.folds) + step) % N_FOLDS
            return function(Predictions(self.classifier, piece.values, folds))

        return np.concatenate(self.map(task, batch, workers), axis=-1)

    def map(self, task: Callable[[Batch], Outcome], batch: Batch, workers: Workers) -> list[Outcome]:
        """Apply a task that uses the models to a batch, piece by piece."""
        return self.classifier.map(lambda rows: task(batch.take(rows)), len(batch.weights), workers)


def folds_of(batch: Batch, folds: Folds | None) -> Positions:
    return folds(batch.values, N_FOLDS) if folds else batch.folds


def slice_folds(features: Floats, moving: Collection[int], seed: int) -> SliceFolds | None:
    """Return slices in a random direction, unless the events take too few distinct values along it.

    It leaves out the `moving` features. Shifted events would change models, whose scatter passes for shape.
    """
    features = np.nan_to_num(features) * [column not in moving for column in range(features.shape[1])]
    sizes = np.abs(features)
    typical = np.array([np.median(own[own > 0]) if own.any() else np.inf for own in sizes.T])
    if np.isinf(typical).all():
        return None
    direction = seeds.generator(seed, 3).uniform(0.5, 1.5, len(typical)) * np.isfinite(typical)
    direction *= SLICES_PER_TYPICAL_VALUE / np.linalg.norm(direction) / typical
    if len(features) > MOST_REPEATS * len(np.unique(features @ direction)):
        return None
    return SliceFolds(direction)
