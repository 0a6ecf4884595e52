"""Slow versions of the mathematics, written from the definitions. They share no code with the library."""

from itertools import product

import numpy as np


def full(scores, weights):
    return (scores.T * weights) @ scores


def binned(scores, labels, weights):
    total = np.zeros((scores.shape[1],) * 2)
    for label in np.unique(labels):
        own = labels == label
        if weights[own].sum() > 0:
            moment = weights[own] @ scores[own]
            total += np.outer(moment, moment) / weights[own].sum()
    return total


def log_det(matrix):
    sign, value = np.linalg.slogdet(matrix)
    return value if sign > 0 else -np.inf


def objective(scores, labels, weights=None, nuisance=(), prior=0.0, trace=False):
    weights = np.ones(len(scores)) if weights is None else weights
    kept, whole = binned(scores, labels, weights) + prior, full(scores, weights) + prior
    shares = np.linalg.eigvals(np.linalg.solve(whole, kept)).real
    if trace:
        return shares.mean()
    if shares.min() < 1e-13:
        return -np.inf
    block = np.ix_(nuisance, nuisance)
    return (
        log_det(kept)
        - log_det(whole)
        - (log_det(kept[block]) - log_det(whole[block]) if len(nuisance) else 0)
    )


def efficiency(scores, labels, weights=None):
    return np.exp(objective(scores, labels, weights) / scores.shape[1])


def best_gain(scores, labels, weights, **criterion):
    """Try every move of one row, recomputing everything."""
    before, best = objective(scores, labels, weights, **criterion), 0.0
    for row, label in product(range(len(labels)), np.unique(labels)):
        if label != labels[row] and np.count_nonzero(weights[labels == labels[row]]) > 1:
            moved = labels.copy()
            moved[row] = label
            if np.bincount(moved, weights)[np.unique(labels)].min() > 0:
                best = max(best, objective(scores, moved, weights, **criterion) - before)
    return best


def partitions(n_rows, n_bins, start=(0,)):
    """Every way of putting rows into at most `n_bins` unnamed bins."""
    if len(start) == n_rows:
        yield np.array(start)
        return
    for label in range(min(max(start) + 2, n_bins)):
        yield from partitions(n_rows, n_bins, (*start, label))


def effective_rows(labels, weights):
    return np.bincount(labels, weights) ** 2 / np.bincount(labels, weights**2)


def table(kind, n_rows, n_columns, seed=0):
    """Scores and weights of a few kinds that stress a search in different ways."""
    rng = np.random.default_rng([seed, n_rows, n_columns])
    noise = rng.normal(size=(n_rows, n_columns))
    if kind == "normal":
        return noise, np.ones(n_rows)
    if kind == "shares":
        return rng.dirichlet(np.full(n_columns + (n_columns == 1), 0.6), n_rows)[:, :n_columns], rng.uniform(
            0.2, 2, n_rows
        )
    if kind == "clumps":
        return rng.normal(0, 3, (12, n_columns))[rng.integers(0, 12, n_rows)] + 0.4 * noise, np.ones(n_rows)
    if kind == "repeats":
        return np.rint(1.5 * noise), rng.integers(1, 4, n_rows).astype(float)
    mixing = np.eye(n_columns) + 0.5 * rng.normal(size=(n_columns, n_columns))
    return rng.standard_t(3, (n_rows, n_columns)) @ mixing, rng.lognormal(0, 1, n_rows)


KINDS = ["normal", "shares", "clumps", "repeats", "heavy"]
