"""A cross-fitted classifier: one model for each fold, trained on the other folds with the processes balanced.

By default the models are small networks, which are smooth and overtrain little. Boosted trees take their
place where they do better on held-out events, as with sharp edges or many idle features.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from suffice.budget.fewest import fewest_within
from suffice.core import progress, seeds
from suffice.core.arrays import Floats, Positions
from suffice.core.errors import InputError, listing
from suffice.core.workers import Workers
from suffice.design import estimators
from suffice.design.calibration import calibrate
from suffice.design.inputs import fit_scalings
from suffice.design.sample import LEAST_EVENTS, LearningSample
from suffice.design.simulation import N_FOLDS, Layout
from suffice.design.training import train_networks
from suffice.rules.classifier import WORK_PER_EVENT, Classifier, Predictions
from suffice.rules.network import scaled

PRECISIONS = (640.0, 160.0, 40.0, 10.0, 2.5)  # of the prior on a network's weights, tightest first
TRIAL_EVENTS = 30_000
# A looser prior, or trees, overtrain more, so they must lower the held-out loss by this share of it.
WORTHWHILE = 0.003


class Trainer:
    """Learns from the channels that are cut, and from the others only for a process that is rare there."""

    def __init__(
        self, sample: LearningSample, layout: Layout, processes: Sequence[str], seed: int, workers: Workers
    ) -> None:
        self.layout, self.processes, self.seed, self.workers = layout, processes, seed, workers
        is_cut = ~layout.is_kept[layout.channel_codes(sample.events.values)]
        is_rare = np.bincount(sample.events.processes, is_cut) < LEAST_EVENTS
        is_used = is_cut | is_rare[sample.events.processes]
        self.events = sample.events.take(is_used)
        self.signed = sample.weights[is_used]
        self.shares = sample.shares
        sizes = np.abs(self.events.weights)
        self.balanced = sizes / np.bincount(self.events.processes, sizes)[self.events.processes]

    def cross_fit(self, choice: Any, folds: Positions) -> Classifier:
        """`choice` is "auto", None or an estimator, and `folds` are those of `events`."""
        values = self.events.values
        if choice is None:
            classifier = Classifier(self._count_outputs(), scalings=self._scalings)
        elif isinstance(choice, str) and choice == "auto":
            classifier = self._best_models(folds)
        else:
            estimators.check_estimator(choice, values, self.layout)
            classifier = self._with(self._estimators(choice, folds))
        if classifier.n_outputs == 1:
            return classifier
        outputs = self._outputs(classifier, values, folds)
        return replace(classifier, calibration=calibrate(outputs, self.events.processes, self.signed))

    def _best_models(self, folds: Positions) -> Classifier:
        rows = self._training_rows(folds)
        precision, trees_may_win = self._trial
        generator = seeds.generator(self.seed, 2)
        networks = train_networks(
            self._inputs, self.events.processes, self.balanced, rows, [precision] * N_FOLDS, generator
        )
        rivals = [self._with(networks)]
        if not trees_may_win:
            return rivals[0]
        rivals.append(self._with(self._estimators(estimators.boosting(len(folds), self.seed), folds)))
        return rivals[_first_good([self._loss(rival, slice(None), folds) for rival in rivals])]

    @cached_property
    def _trial(self) -> tuple[float, bool]:
        """Return the best prior for a network, and whether trees beat it, on one split of some events."""
        events = self.events
        shares = self.shares * TRIAL_EVENTS / len(self.processes) / np.bincount(events.processes)
        is_tried = events.is_sampled(shares)
        train = np.intersect1d(self._training_rows(events.folds)[0], np.flatnonzero(is_tried))
        test = np.flatnonzero(events.folds == 0)
        test = test[:: len(test) // TRIAL_EVENTS + 1]
        sizes = np.bincount(events.processes[train], self.balanced[train])
        weights = self.balanced / sizes[events.processes]
        generator = seeds.generator(self.seed, 1)
        networks = train_networks(
            self._inputs, events.processes, weights, [train] * len(PRECISIONS), PRECISIONS, generator
        )
        losses = [self._loss(self._with([network]), test) for network in networks]
        best = _first_good(losses)
        trees = self._train(estimators.boosting(len(train), self.seed, hasty=True), train, weights)
        return PRECISIONS[best], self._loss(self._with([trees]), test) < losses[best]

    def _estimators(self, estimator: Any, folds: Positions) -> list[Any]:
        def train(rows: Positions) -> Any:
            progress.report("training {}", type(estimator).__name__)
            return self._train(estimator, rows, self.balanced)

        rows = self._training_rows(folds)
        if estimators.is_boosting(estimator):
            return self.workers.map(train, rows, WORK_PER_EVENT * len(folds))
        # Others may not be safe in threads.
        return [train(own) for own in rows]

    def _train(self, estimator: Any, rows: Positions, weights: Floats) -> Any:
        events = self.events.take(rows)
        return estimators.train_estimator(
            estimator, events.values, events.processes, weights[rows], self.layout, self.seed
        )

    def _training_rows(self, folds: Positions) -> list[Positions]:
        rows = [np.flatnonzero(folds != fold) for fold in range(N_FOLDS)]
        for own in rows:
            if (counts := np.bincount(self.events.processes[own], minlength=len(self.processes))).min() < 2:
                raise InputError(
                    f"The process {self.processes[int(counts.argmin())]!r} has too few distinct events "
                    "to train on. Merge it with another."
                )
        return rows

    def _loss(self, classifier: Classifier, rows: slice | Positions, folds: Positions | None = None) -> float:
        events = self.events.take(rows)
        outputs = self._outputs(classifier, events.values, folds)
        chances = outputs[events.processes, np.arange(len(events.processes))]
        return float(np.average(-np.log(chances + 1e-6), weights=self.balanced[rows]))

    def _outputs(self, classifier: Classifier, values: Floats, folds: Positions | None) -> Floats:
        def predict(rows: slice) -> Floats:
            return Predictions(classifier, values[rows], None if folds is None else folds[rows]).outputs

        return np.concatenate(classifier.map(predict, len(values), self.workers), axis=-1)

    def _with(self, models: Sequence[Any]) -> Classifier:
        return Classifier(len(self.processes), models, scalings=self._scalings)

    @cached_property
    def _scalings(self) -> Any:
        return fit_scalings(self.events.values, self.layout)

    @cached_property
    def _inputs(self) -> Floats:
        return scaled(self.events.values, self._scalings)

    def _count_outputs(self) -> int:
        """Check features that are to be read as a classifier's outputs."""
        layout, count = self.layout, len(self.processes)
        fits = layout.names[:count] == tuple(self.processes) if layout.names else layout.n_features == count
        if layout.n_features == 1:
            count = 1
        elif not fits:
            given = layout.names[: layout.n_features] if layout.names else range(layout.n_features)
            raise InputError(
                "With classifier=None, features must be one discriminant, or one output for each process, "
                f"named {listing(self.processes)}. It has {listing(given)}."
            )
        outputs = self.events.values[:, :count]
        if np.isnan(outputs).any():
            raise InputError("With classifier=None, no output may be missing. Remove those events.")
        if count > 1 and outputs.min() < -1e-6:
            raise InputError(f"Outputs for each process must be probabilities, but one is {outputs.min():g}.")
        return count


def _first_good(losses: Sequence[float]) -> int:
    return fewest_within(np.log(np.add(losses, 1e-9)), WORTHWHILE) or 0
