"""The kinds of outcome: what each adds up, how it scores a bin, and how it describes one.

Totals are arrays `[statistics, ...]` that add over rows. Their weights are scaled so that a log likelihood
computed from them has its usual scatter, whatever the unit and the spread of the users' weights.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import gammaincinv, stdtrit

from suffice.core.arrays import Floats

ROWS, WEIGHT, SQUARES, FIRST = range(4)  # the count, Σw, Σw², and where each family's own sums begin
SCORE, SCORE_SQUARES = FIRST, FIRST + 1  # Σwz and Σwz², of numbers and of survival times
SUM, SUM_W, SUM_Y, SUM_WY = range(FIRST + 2, FIRST + 6)  # Σwy, Σw²y, Σwy² and Σw²y² of a number
OBSERVED, EXPECTED, OBSERVED_W = range(FIRST + 2, FIRST + 5)  # Σwδ, ΣwΛ and Σw²δ of survival times

LEVEL = 0.95
Z = 1.959963984540054
LEAST_VARIANCE = 1e-9  # of the whole; any less is rounding
TINY = 1e-300


class Estimates(NamedTuple):
    """Arrays `[outputs, bins]`."""

    value: Floats
    low: Floats
    high: Floats
    woe: Floats


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """By default a bin is scored as the mean of a normal z, whose variance is `variance`."""

    measure: ClassVar[str]  # what a bin's value is called
    variance: float = field(default=1.0, kw_only=True)

    def among(self, totals: Floats) -> Self:
        """Return the family with the noise of some of the rows, which may be unlike that of all."""
        mean, square = totals[[SCORE, SCORE_SQUARES]] / totals[WEIGHT]
        return replace(self, variance=max(float(square - mean**2), LEAST_VARIANCE))

    @property
    def degrees(self) -> int:
        """The parameters that one more bin adds."""
        return 1

    def from_sums(self, sums: Floats) -> Floats:
        """Turn the rows' terms, added up as `[..., classes, terms]`, into totals."""
        return np.ascontiguousarray(np.moveaxis(sums[..., 0, :], -1, 0))

    @property
    def n_searched(self) -> int:
        """How many of the statistics `likelihood` and `mean` read."""
        return FIRST + 4

    def likelihood(self, totals: Floats) -> Floats:
        """Return each bin's log likelihood, apart from terms that no binning changes."""
        return np.asarray(totals[SCORE] ** 2 / (2 * self.variance * np.maximum(totals[WEIGHT], 1e-12)))

    def scores(self, totals: Floats) -> Floats:
        """Return sums `[outputs, ...]` whose squares over the weight add up to Pearson's χ²."""
        return np.asarray(totals[SCORE : SCORE + 1] / self.variance**0.5)

    def resampled(self, totals: Floats, n_draws: int, rng: np.random.Generator) -> Floats:
        """Return `[statistics, draws, cells]`, as other samples might have filled the cells."""
        drawn = np.repeat(totals[:, None], n_draws, axis=1)
        filled = totals[:, totals[WEIGHT] > 0]
        degrees = filled[WEIGHT].sum() - filled.shape[1]
        within = max((filled[SCORE_SQUARES] - filled[SCORE] ** 2 / filled[WEIGHT]).sum(), 0.0)
        # Cells of one row show no scatter, and then that between them must do.
        has_repeats = degrees > filled[WEIGHT].sum() / 2
        variance = within / degrees if has_repeats else self.among(totals.sum(axis=1)).variance
        drawn[SCORE] += np.sqrt(totals[WEIGHT] * variance) * rng.normal(size=drawn.shape[1:])
        return drawn

    @abstractmethod
    def mean(self, totals: Floats) -> Floats:
        """Return what a trend orders."""

    @abstractmethod
    def held_out(self, trained: Floats, tested: Floats) -> float:
        """Return the log likelihood that the bins' training values add to the overall one, on other rows.

        Each value is shrunk by one row at the overall value, so that a bin without events can be judged.
        """

    @abstractmethod
    def estimates(self, totals: Floats) -> Estimates: ...

    @abstractmethod
    def woe(self, totals: Floats) -> Floats:
        """Return the weights of evidence, `[outputs, bins]`."""

    @abstractmethod
    def information_value(self, totals: Floats) -> float: ...


@dataclass(frozen=True, eq=False)
class Rates(Family):
    """Two or more classes. Totals have Σw of each class, and then Σw² of each. Of two, the event is last."""

    classes: tuple[str, ...]
    shares: Floats

    measure = "rate"

    @property
    def degrees(self) -> int:
        return len(self.classes) - 1

    @property
    def n_searched(self) -> int:
        return FIRST + len(self.classes)

    def among(self, totals: Floats) -> Self:
        return replace(self, shares=np.maximum(totals[FIRST : self.n_searched] / totals[WEIGHT], 1e-12))

    def from_sums(self, sums: Floats) -> Floats:
        terms = np.ascontiguousarray(sums.transpose(-1, -2, *range(sums.ndim - 2)))
        return np.concatenate([terms.sum(axis=1), terms[WEIGHT], terms[SQUARES]])

    def likelihood(self, totals: Floats) -> Floats:
        counts = totals[FIRST : self.n_searched]
        return np.asarray(_x_log_x(counts).sum(axis=0) - _x_log_x(totals[WEIGHT]))

    def scores(self, totals: Floats) -> Floats:
        shares = self.shares[:, None]
        if len(shares) == 2:
            return np.asarray(
                (totals[FIRST + 1] - shares[1] * totals[WEIGHT]) / np.sqrt(shares[0] * shares[1])
            )[None]
        return np.asarray((totals[FIRST : self.n_searched] - shares * totals[WEIGHT]) / np.sqrt(shares))

    def mean(self, totals: Floats) -> Floats:
        return np.asarray(totals[self.n_searched - 1] / np.maximum(totals[WEIGHT], TINY))

    def resampled(self, totals: Floats, n_draws: int, rng: np.random.Generator) -> Floats:
        """Each class's effective rows in a cell are Poisson, as under a bootstrap."""
        counts, squares = np.split(totals[FIRST:, None], 2)
        each = _ratio(squares, counts)
        drawn = np.repeat(totals[:, None], n_draws, axis=1)
        drawn[FIRST : self.n_searched] = each * rng.poisson(np.repeat(_ratio(counts, each), n_draws, axis=1))
        drawn[WEIGHT] = drawn[FIRST : self.n_searched].sum(axis=0)
        return drawn

    def held_out(self, trained: Floats, tested: Floats) -> float:
        counts = trained[FIRST : self.n_searched]
        overall = counts.sum(axis=1, keepdims=True) / counts.sum()
        rates = (counts + overall) / (trained[WEIGHT] + 1)
        # A class that the training rows lack is equally unforeseen with bins and without.
        ratios = np.divide(rates, overall, out=np.ones_like(rates), where=overall > 0)
        return float((tested[FIRST : self.n_searched] * np.log(ratios)).sum())

    def estimates(self, totals: Floats) -> Estimates:
        counts, squares = (self._shown(part) for part in np.split(totals[FIRST:], 2))
        rates = counts / totals[WEIGHT]
        # Wilson's interval, for as many rows as would give the weighted rate its variance.
        variance = (squares * (1 - rates) ** 2 + (totals[SQUARES] - squares) * rates**2) / totals[WEIGHT] ** 2
        is_mixed = (rates > 1e-12) & (rates < 1 - 1e-12)
        kish = np.broadcast_to(totals[WEIGHT] ** 2 / totals[SQUARES], rates.shape)
        rows = np.where(is_mixed, _ratio(rates * (1 - rates), variance), kish)
        centre = rates + Z**2 / (2 * rows)
        reach = Z * np.sqrt(np.abs(rates * (1 - rates)) / rows + (Z / (2 * rows)) ** 2)
        low, high = ((centre + sign * reach) / (1 + Z**2 / rows) for sign in (-1, 1))
        return Estimates(
            rates, np.where(rates > 0, low, 0.0), np.where(rates < 1, high, 1.0), self.woe(totals)
        )

    def information_value(self, totals: Floats) -> float:
        """With more than two classes, the mean of each one's against the rest, weighted by their shares."""
        events, others = self._against_the_rest(totals)
        values = ((_shares(events) - _shares(others)) * self.woe(totals)).sum(axis=1)
        return float(np.average(values, weights=self._shown(self.shares)))

    def _shown(self, by_class: Floats) -> Floats:
        return by_class[1:] if len(self.classes) == 2 else by_class

    def _against_the_rest(self, totals: Floats) -> tuple[Floats, Floats]:
        counts = totals[FIRST : self.n_searched]
        return self._shown(counts), counts[:1] if len(counts) == 2 else (1 - np.eye(len(counts))) @ counts

    def woe(self, totals: Floats) -> Floats:
        return np.array(
            [log_share_ratio(*pair) for pair in zip(*self._against_the_rest(totals), strict=True)]
        )


@dataclass(frozen=True, eq=False)
class Means(Family):
    """A number. Its y is measured from `centre` in units of `spread`, and z is y with its tails drawn in."""

    centre: float
    spread: float

    measure = "mean"

    def mean(self, totals: Floats) -> Floats:
        return np.asarray(totals[SUM] / np.maximum(totals[WEIGHT], TINY))

    def held_out(self, trained: Floats, tested: Floats) -> float:
        overall = trained[SUM].sum() / trained[WEIGHT].sum()
        means = (trained[SUM] + overall) / (trained[WEIGHT] + 1)
        return float(((means - overall) * tested[SUM] - (means**2 - overall**2) * tested[WEIGHT] / 2).sum())

    def estimates(self, totals: Floats) -> Estimates:
        means = self.mean(totals)
        squares = totals[SUM_WY] - 2 * means * totals[SUM_W] + means**2 * totals[SQUARES]
        rows = totals[WEIGHT] ** 2 / totals[SQUARES]
        degrees = np.where(rows > 1 + 1e-9, rows - 1, np.nan)
        reach = stdtrit(degrees, (1 + LEVEL) / 2) * np.sqrt(np.abs(squares) * rows / degrees) / totals[WEIGHT]
        value, low, high = (
            self.centre + self.spread * y[None] for y in (means, means - reach, means + reach)
        )
        return Estimates(value, low, high, self.woe(totals))

    def woe(self, totals: Floats) -> Floats:
        overall = totals[SUM].sum() / totals[WEIGHT].sum()
        return np.asarray(self.spread * (self.mean(totals) - overall)[None])

    def information_value(self, totals: Floats) -> float:
        """The share of the variance that lies between the bins."""
        overall = totals[SUM].sum() / totals[WEIGHT].sum()
        return float((totals[WEIGHT] * (self.mean(totals) - overall) ** 2).sum() / totals[SUM_Y].sum())


@dataclass(frozen=True, eq=False)
class Hazards(Family):
    """Survival times. z is a row's log-rank score: its event δ less the cumulative hazard Λ at its time."""

    measure = "hazard ratio"

    def mean(self, totals: Floats) -> Floats:
        return np.asarray(totals[OBSERVED] / np.maximum(totals[EXPECTED], 1e-12))

    def held_out(self, trained: Floats, tested: Floats) -> float:
        if not trained[OBSERVED].any():
            return 0.0
        row = trained[EXPECTED].sum() / trained[WEIGHT].sum()
        overall = trained[OBSERVED].sum() / trained[EXPECTED].sum()
        ratios = (trained[OBSERVED] + overall * row) / (trained[EXPECTED] + row)
        return float(
            (tested[OBSERVED] * np.log(ratios / overall) - tested[EXPECTED] * (ratios - overall)).sum()
        )

    def estimates(self, totals: Floats) -> Estimates:
        """Observed over expected events, with Garwood's interval for the effective number of them."""
        observed = totals[OBSERVED]
        expected = np.where(totals[EXPECTED] > 0, totals[EXPECTED], np.nan)
        each = np.where(observed > 0, _ratio(totals[OBSERVED_W], observed), totals[SQUARES] / totals[WEIGHT])
        events = observed / each
        low = np.where(events > 0, gammaincinv(np.maximum(events, TINY), (1 - LEVEL) / 2), 0.0)
        high = gammaincinv(events + 1, (1 + LEVEL) / 2)
        ratio, low, high = ((count * each / expected)[None] for count in (events, low, high))
        return Estimates(ratio, low, high, self.woe(totals))

    def woe(self, totals: Floats) -> Floats:
        return np.asarray(log_share_ratio(totals[OBSERVED], totals[EXPECTED])[None])

    def information_value(self, totals: Floats) -> float:
        return divergence(totals[OBSERVED], totals[EXPECTED])


def log_share_ratio(first: Floats, second: Floats) -> Floats:
    """Return the log of each bin's share of `first` over its share of `second`.

    Where either is empty that is infinite, and a finite number stands in. Both get an equal share added,
    half a row of the rarer, and the result is taken at least as far out as any other bin's.
    """
    first_sum, second_sum = first.sum(), second.sum()
    first, second = first / first_sum, second / second_sum
    is_mixed = (first > 0) & (second > 0)
    if is_mixed.all():
        return np.asarray(np.log(first / second))
    added = 0.5 / min(first_sum, second_sum)
    extra = np.where(is_mixed, 0.0, added)
    logs = np.log((first + extra) / (second + extra))
    lowest, highest = logs[is_mixed].min(initial=0.0), logs[is_mixed].max(initial=0.0)
    outside = np.where(first > second, np.maximum(logs, highest), np.minimum(logs, lowest))
    return np.asarray(np.where(is_mixed | (first == second), logs, outside))


def divergence(first: Floats, second: Floats) -> float:
    """Jeffreys' divergence, which is both the information value and the population stability index."""
    return float(((_shares(first) - _shares(second)) * log_share_ratio(first, second)).sum())


def _shares(counts: Floats) -> Floats:
    return np.asarray(counts / counts.sum(axis=-1, keepdims=True))


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.asarray(np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0))


def _x_log_x(values: Floats) -> Floats:
    return np.asarray(values * np.log(np.maximum(values, TINY)))
