"""A cross-fitted classifier. An event's fold follows from its features, so new events are treated as the
simulated ones were: each meets one model, which never saw it."""

from typing import Any

import numpy as np

from suffice.core import progress, seeds
from suffice.core.arrays import Floats
from suffice.core.errors import InputError, require
from suffice.core.values import require_finite
from suffice.core.workers import Workers
from suffice.design.events import Events
from suffice.rules.design import Committee, fingerprints
from suffice.rules.forest import Forest

FOLDS = 4
LEAST_PRESENT = 10  # values of a feature; with fewer it is made constant, as boosting cannot bin it
MOST_REPEATS = 10  # with more rows than this for each distinct one, folds by features would hide whole values


def cross_fit(events: Events, classifier: Any, seed: int, workers: Workers) -> tuple[Committee, Floats]:
    """Train on each fold's complement, with the processes equally weighted.

    Return the out-of-fold outputs too.
    """
    purpose = "Training a classifier"
    clone, tags = (
        require("sklearn.base", "sklearn", purpose).clone,
        require("sklearn.utils", "sklearn", purpose).get_tags,
    )
    values, codes, sizes = events.features, events.codes, np.abs(events.weights)
    if is_ours := isinstance(classifier, str) and classifier == "auto":
        classifier = require("sklearn.ensemble", "sklearn", purpose).HistGradientBoostingClassifier(
            learning_rate=0.1,
            max_iter=300,
            max_leaf_nodes=16,
            min_samples_leaf=int(np.clip(len(values) // 400, 10, 200)),
            l2_regularization=10.0,
            early_stopping=True,
            validation_fraction=0.2,
            random_state=seed % (1 << 32),
        )
    if not (hasattr(classifier, "fit") and hasattr(classifier, "predict_proba")):
        raise InputError(
            f"classifier must be 'auto', None, or have fit and predict_proba, not {classifier!r}."
        )
    if (
        hasattr(classifier, "__sklearn_tags__")
        and not tags(classifier).input_tags.allow_nan
        and not hasattr(classifier, "steps")
    ):
        require_finite(values, "features, which this classifier cannot take", events.names)

    prints = fingerprints(values)
    folds = (prints % np.uint64(FOLDS)).astype(np.int64)
    if len(values) > MOST_REPEATS * len(np.unique(prints)):
        folds = seeds.generator(seed).integers(0, FOLDS, len(values))
    balanced = sizes / np.bincount(codes, sizes)[codes] * len(values) / len(events.model.processes)
    limits = require("threadpoolctl", "sklearn", purpose).threadpool_limits

    def train(fold: int) -> Any:
        progress.report("training classifier {} of {}", fold + 1, FOLDS)
        rows = (folds != fold) & (sizes > 0)
        if (counts := np.bincount(codes[rows], minlength=len(events.model.processes))).min() < 2:
            name = events.model.processes[counts.argmin()]
            raise InputError(
                f"The process {name!r} has too few distinct events to train on. Merge it with another."
            )
        # OpenMP's threads spin while they wait, which is ruinous on a shared machine.
        with limits(1, "openmp"):
            own = values[rows]
            own[:, np.isfinite(own).sum(axis=0) < LEAST_PRESENT] = 0.0
            trained = _train(clone(classifier, safe=False), own, codes[rows], balanced[rows], seed)
            return Forest.copy_of(trained, values) or trained

    committee = Committee(workers.map(train, range(FOLDS), 1e12 * is_ours))
    return committee, committee.outputs(values, workers, folds)


def _train(classifier: Any, values: Floats, codes: Any, weights: Floats, seed: int) -> Any:
    """Pass the weights if the classifier takes them, and otherwise draw its events by weight."""
    from sklearn.utils.validation import has_fit_parameter

    name, last = classifier.steps[-1] if hasattr(classifier, "steps") else ("", classifier)
    if has_fit_parameter(last, "sample_weight"):
        classifier.fit(values, codes, **{f"{name}__sample_weight".lstrip("_"): weights})
    else:
        drawn = seeds.generator(seed).choice(len(values), len(values), p=weights / weights.sum())
        classifier.fit(values[drawn], codes[drawn])
    return classifier
