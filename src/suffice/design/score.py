"""The efficient score: a signal's own score, less what the nuisances can imitate.

Take functions φ(x). With S = Σ (w + w²) φ φᵀ over all events, m = Σ w φ over the signal, and for each
nuisance d, half the change in Σ w φ from its down to its up side, the signal is measured best by

    f(x) = φ(x) · c,    c = (S + Σ d dᵀ + ridge)⁻¹ m.

It is one function, however many nuisances there are. The sums add up over batches, and treat varied weights,
shifted features and other samples alike. Here φ is each process's share, alone and times a basis.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suffice.core import seeds
from suffice.core.arrays import Floats
from suffice.core.workers import Workers
from suffice.design.models import FoldModels, folds_of
from suffice.design.sample import LearningSample
from suffice.design.simulation import N_FOLDS, NOMINAL, OBSERVED, Batch, Layout, Simulation
from suffice.design.yields import SideYields
from suffice.likelihood.templates import Templates
from suffice.rules.classifier import Predictions
from suffice.rules.discriminants import Basis, EfficientScore

N_STEPS = 32
MOST_TERMS = 800  # past this, the smallest processes share their coefficients
# On the basis, as a share of a term's own square. From a fifth to five times this, errors move by under 1%.
RIDGE = 0.02
# Sums over a process's own events are noisy, and sums of its share over all events trust the classifier.
SMOOTH = 0.7
EVENTS_AT_ONCE = 4096


class BasisParts(NamedTuple):
    """What φ is made of, with a column for each event. A kept channel's events have a flag and no shares."""

    shares: Floats
    basis: Floats  # less its constant
    flags: Floats


@dataclass(frozen=True, eq=False)
class Terms:
    """φ: the shares, then each pool of shares times the basis, and then a flag for each kept channel."""

    layout: Layout
    strengths: Floats  # [processes] 1 for a background
    variances: Floats  # [processes] of a unit of yield
    basis: Basis | None
    pools: Floats  # [pools, processes]

    @property
    def n_products(self) -> int:
        return len(self.pools) * (len(self.basis) - 1) if self.basis else 0

    def __len__(self) -> int:
        return len(self.variances) + self.n_products + len(self.layout.keep)

    def __call__(self, factors: BasisParts) -> Floats:
        shares = self._per_variance(factors.shares)
        products = ((self.pools @ shares)[:, None] * factors.basis).reshape(-1, shares.shape[1])
        return np.vstack([shares, products, factors.flags])

    def total(self, factors: BasisParts, weights: Floats) -> Floats:
        """Return Σ w φ, without forming φ."""
        shares = self._per_variance(factors.shares)
        products = (self.pools @ shares * weights) @ factors.basis.T
        return np.concatenate([shares @ weights, products.ravel(), factors.flags @ weights])

    def _per_variance(self, shares: Floats) -> Floats:
        return np.asarray(shares / (self.variances @ shares + 1e-300))


class _Slopes:
    """Σ w φ for what each side changes, by fold. Every side's yields are added up too, to be checked."""

    def __init__(
        self, terms: Sequence[Terms], models: FoldModels, shares: Floats, n_sides: int, n_threads: int
    ) -> None:
        self.terms, self.models, self.shares, self.n_threads = terms, models, shares, n_threads
        self.sums = [np.zeros((n_sides, N_FOLDS, len(own))) for own in terms]
        self.yields = SideYields(len(shares), n_sides)

    def add(self, batch: Batch) -> None:
        self.yields.add(batch)
        if batch.side == OBSERVED or not self.terms:
            return
        sampled = batch.take(batch.is_sampled(self.shares))
        folds = folds_of(sampled, self.models.folds)
        with Workers(self.n_threads) as workers:
            for fold in range(N_FOLDS):
                for totals in self.models.map(self._totals, sampled.take(folds == fold), workers):
                    sides = slice(None) if batch.side == NOMINAL else batch.side
                    for sums, total in zip(self.sums, totals, strict=True):
                        sums[sides, fold] += total

    def merge(self, other: Self) -> None:
        self.yields.merge(other.yields)
        for own, theirs in zip(self.sums, other.sums, strict=True):
            own += theirs

    def _totals(self, piece: Batch) -> list[Floats]:
        factors = _factors(self.terms[0], self.models, piece)
        totals = []
        for terms in self.terms:
            scales = (terms.strengths / self.shares)[piece.processes]
            if piece.side == NOMINAL:
                totals.append((terms(factors) @ (piece.changes * scales[:, None])).T)
            else:
                totals.append(terms.total(factors, piece.weights * scales))
        return totals


def _factors(terms: Terms, models: FoldModels, piece: Batch) -> BasisParts:
    predictions = Predictions(models.classifier, piece.values, folds_of(piece, models.folds))
    is_kept, codes = terms.layout.is_kept, terms.layout.channel_codes(piece.values)
    return BasisParts(
        np.where(is_kept[codes], 0.0, predictions.shares),
        terms.basis(predictions.inputs)[1:] if terms.basis else np.empty((0, len(codes))),
        np.asarray(np.flatnonzero(is_kept)[:, None] == codes, np.float64),
    )


def learn_scores(
    simulation: Simulation,
    sample: LearningSample,
    models: FoldModels,
    fit: Templates,
    strengths: Sequence[float],
    seed: int,
    workers: Workers,
) -> list[list[EfficientScore]]:
    """Return, for each signal strength, the score over the shares alone, and then any over the basis too.

    `fit` says which processes are signals, and gives the priors. The sides' yields are checked on the way.
    """
    n_inputs = len(models.classifier.scalings)
    basis = _random_basis(n_inputs, seed) if simulation.variations else None
    pools = _pools(sample.yields, fit.is_signal, max(MOST_TERMS // len(basis), 2) if basis else 1)
    all_terms = []
    for strength in strengths:
        scales = np.where(fit.is_signal, strength, 1.0)
        variances = scales + fit.mc_error * scales**2 * sample.squares / sample.yields
        all_terms.append(Terms(simulation.layout, scales, variances, basis, pools))
    start = partial(_Slopes, all_terms, models, sample.shares, simulation.n_sides, workers.n_threads)
    slopes = simulation.add_up(start, "adding up the variations") if simulation.variations else start()
    slopes.yields.check(simulation)
    found = []
    for terms, sums in zip(all_terms, slopes.sums, strict=True):
        sides = simulation.with_mirrors(sums)
        moments = _moments(terms, sample, models, fit.mc_error)
        found.append(_scores(terms, *moments, (sides[::2] - sides[1::2]) / 2, fit))
    return found


def _random_basis(n_inputs: int, seed: int) -> Basis:
    generator = seeds.generator(seed, 4)
    return Basis(generator.normal(0, n_inputs**-0.5, (N_STEPS, n_inputs)), generator.normal(0, 1, N_STEPS))


def _pools(yields: Floats, is_signal: NDArray[np.bool_], most: int) -> Floats:
    """Pool the signals if there is little room, and then the smallest backgrounds."""
    n_signals = int(is_signal.sum())
    ranks = np.lexsort((-yields, is_signal == 0)).argsort()
    if len(yields) > most and n_signals > most // 2:
        ranks = np.where(is_signal, 0, ranks - n_signals + 1)
    ranks = ranks.clip(max=most - 1)
    return np.asarray(np.arange(ranks.max() + 1)[:, None] == ranks, np.float64)


def _moments(
    terms: Terms, sample: LearningSample, models: FoldModels, mc_error: bool
) -> tuple[Floats, Floats]:
    """Return S, and Σ w φ for each process, both by fold."""
    events, n_processes = sample.events, len(terms.variances)
    scales = terms.strengths[events.processes]
    variances = scales * sample.sizes + mc_error * scales**2 * sample.weights * events.weights
    squares = np.zeros((N_FOLDS, len(terms), len(terms)))
    totals = np.zeros((N_FOLDS, n_processes, len(terms)))
    folds = folds_of(events, models.folds)
    for fold in range(N_FOLDS):
        members = np.flatnonzero(folds == fold)
        for rows in np.array_split(members, len(members) // EVENTS_AT_ONCE + 1):
            piece = events.take(rows)
            factors = _factors(terms, models, piece)
            functions, shares = terms(factors), factors.shares
            labelled = (piece.processes == np.arange(n_processes)[:, None]) * sample.weights[rows]
            blended = SMOOTH * shares * sample.sizes[rows] + (1 - SMOOTH) * labelled
            totals[fold] += np.where(shares.any(axis=0), blended, labelled) @ functions.T
            functions *= np.sqrt(variances[rows])
            squares[fold] += functions @ functions.T
    return squares, totals


def _scores(
    terms: Terms, squares: Floats, totals: Floats, slopes: Floats, fit: Templates
) -> list[EfficientScore]:
    """Solve for each fold on the sums of the other folds."""
    n_processes = len(terms.variances)
    products = np.arange(n_processes, n_processes + terms.n_products)
    plain = np.delete(np.arange(len(terms)), products)
    signals = [fit.processes.index(name) for name in fit.signals]
    widths = {
        code: fit.priors.get(name, np.inf) for code, name in enumerate(fit.processes) if code not in signals
    }
    floating = [code for code, width in widths.items() if width > 0]
    precisions = np.array([widths[code] ** -2 for code in floating] + [1.0] * len(slopes))
    narrow, wide = [], []
    for fold in range(N_FOLDS):
        square, total, slope = (_others(sums, fold) for sums in (squares, totals, slopes.swapaxes(0, 1)))
        nuisances = np.vstack([total[floating], slope])
        own = square[np.ix_(plain, plain)]
        narrow.append(_solve(own, total[signals][:, plain], nuisances[:, plain], precisions)[:, :n_processes])
        if terms.basis:
            pooled = np.einsum("gp,pq,gq->g", terms.pools, square[:n_processes, :n_processes], terms.pools)
            square[products, products] += RIDGE * np.repeat(pooled, len(terms.basis) - 1)
            solved = _solve(square, total[signals], nuisances, precisions)
            by_process = terms.pools.T @ solved[:, products].reshape(len(signals), len(terms.pools), -1)
            wide.append(np.concatenate([solved[:, :n_processes, None], by_process], axis=2))
    found = [EfficientScore(np.array(narrow)[..., None], terms.variances, None)]
    return [*found, replace(found[0], coefficients=np.array(wide), basis=terms.basis)] if wide else found


def _others(by_fold: Floats, fold: int) -> Floats:
    return np.asarray(np.delete(by_fold, fold, axis=0).sum(axis=0) * N_FOLDS / (N_FOLDS - 1))


def _solve(square: Floats, signals: Floats, nuisances: Floats, precisions: Floats) -> Floats:
    """Return c for each signal. In Woodbury's form, a free nuisance is one with a precision of 0."""
    scale = np.sqrt(square.diagonal()).clip(min=1e-150)
    normalised = square / np.outer(scale, scale) + 1e-9 * np.eye(len(scale))
    solved = np.linalg.solve(normalised, (np.vstack([signals, nuisances]) / scale).T).T / scale
    own, theirs = np.split(solved, [len(signals)])
    information = theirs @ nuisances.T + np.diag(precisions)
    sizes = np.sqrt(information.diagonal()).clip(min=1e-150)
    normalised = information / np.outer(sizes, sizes) + 1e-9 * np.eye(len(sizes))
    imitated = np.linalg.solve(normalised, nuisances @ own.T / sizes[:, None]) / sizes[:, None]
    return np.asarray(own - imitated.T @ theirs)
