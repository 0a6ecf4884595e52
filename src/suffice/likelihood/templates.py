"""Expected yields by process and bin, with what a fit needs to know about them."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.sparse import csr_array

from suffice.core.arrays import Floats, Labels, read_only
from suffice.core.checks import non_negative, whole_number
from suffice.core.errors import InputError, listing
from suffice.core.files import PathLike, write_text
from suffice.core.values import as_numbers
from suffice.display.summary import Grid, Result, Summary
from suffice.likelihood.exports import datacard, histograms, names, workspace
from suffice.likelihood.exports.figures import TemplateFigures
from suffice.likelihood.exports.model import Export
from suffice.likelihood.figures import LIMIT_DEVIATIONS, HasFigures, Objective
from suffice.likelihood.linear import Linear, TemplateNoise
from suffice.likelihood.model import Flags, describe_bin, side_by_side
from suffice.likelihood.roles import check_known

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Templates(HasFigures, Result):
    """Binned yields of each process, with the figures of their fit, ready for hist, pyhf and Combine.

    Parameters
    ----------
    processes : tuple of str
    signals : tuple of str
        The processes with a free strength. The first is the parameter of interest.
    yields, variances : array, [processes, bins]
        Sums of weights, and of squared weights. The bins of all channels lie side by side.
    priors : mapping of process to float
        Relative errors on yields. A background without one floats freely, and 0 fixes it.
        On a signal it adds a constrained normalisation to the free strength.
    variations : mapping of name to (up, down)
        Absolute yields, each [processes, bins], at plus and minus one standard deviation
        of a nuisance parameter that all processes share. A down of None mirrors the up.
    mc_error : bool
        Whether fits allow for the variances.
    edges : array, mapping of channel to array, or None
        The inner edges, if the bins are intervals of one observable.
    channels : mapping of name to int, optional
        The number of bins in each channel, in order. They share all parameters.
    observed : array, [bins], optional
        The data's counts. They go into the exports, and into no figure, summary or plot.

    Attributes
    ----------
    sigma, interval, significance, limit
        What the exported fit is expected to give for the first signal: the Fisher error on its strength,
        the 68% interval, the discovery significance, and the median 95% CLs limit.
    sigmas, intervals, significances, limits : mapping
        The same for each signal.

    Examples
    --------
    >>> templates = Templates(("s", "b"), ("s",), [[1, 9], [90, 10]], [[0, 0], [4, 1]])
    >>> templates.to_pyhf()["observations"]
    [{'name': 'categories', 'data': [91.0, 19.0]}]
    >>> round(templates.sigma, 2), round(templates.significance, 2)
    (0.52, 2.2)
    """

    processes: tuple[str, ...]
    signals: tuple[str, ...]
    yields: Floats
    variances: Floats
    priors: Mapping[str, float] = field(default_factory=dict)
    variations: Mapping[str, tuple[Floats, Floats]] = field(default_factory=dict)
    mc_error: bool = True
    edges: Any = None
    channels: Mapping[str, int] | None = None
    observed: Floats | None = None

    def __post_init__(self) -> None:
        def keep(name: str, value: object) -> None:
            object.__setattr__(self, name, value)

        keep("processes", _distinct(self.processes, "processes"))
        keep("signals", _distinct(self.signals, "signals"))
        keep("priors", {str(p): non_negative(f"The prior of {p!r}", e) for p, e in self.priors.items()})
        check_known(self.processes, signals=self.signals, priors=self.priors)
        keep("yields", self._table(self.yields, "yields", None))
        keep("variances", self._table(self.variances, "variances", self.n_bins, least=0))
        keep("variations", {str(name): self._pair(name, pair) for name, pair in self.variations.items()})
        if self.channels is not None:
            keep("channels", self._sizes(self.channels))
        if self.edges is not None:
            keep("edges", self._checked_edges(self.edges))
        if self.observed is not None:
            keep("observed", self._counts(self.observed))

    def _table(self, data: Any, what: str, n_bins: int | None, least: float = -np.inf) -> Floats:
        table = as_numbers(data, what)
        if table.ndim != 2 or not table.size or table.shape != (len(self.processes), n_bins or len(table.T)):
            raise InputError(
                f"{what} must have one row for each process and one column for each bin, "
                f"({len(self.processes)}, {n_bins or 'bins'}), but has the shape {table.shape}."
            )
        if (bad := ~np.isfinite(table) | (table < least)).any():
            row, column = np.argwhere(bad)[0]
            raise InputError(
                f"{what} has {table[row, column]:g} for {self.processes[row]!r} in bin {column}. "
                f"It must be finite{' and not negative' if least == 0 else ''}."
            )
        return read_only(table.copy())

    def _pair(self, name: str, pair: Any) -> tuple[Floats, Floats]:
        if not hasattr(pair, "__len__") or isinstance(pair, Mapping) or len(pair) != 2:
            raise InputError(f"The variation {name!r} must be a pair of tables of yields: (up, down).")
        up = self._table(pair[0], f"The variation {name!r}", self.n_bins)
        down = 2 * self.yields - up if pair[1] is None else pair[1]
        return up, self._table(down, f"The variation {name!r}", self.n_bins)

    def _sizes(self, channels: Any) -> dict[str, int]:
        if not isinstance(channels, Mapping):
            raise InputError("channels must map each name to its number of bins, such as {'SR': 4, 'CR': 1}.")
        _distinct(channels, "channels")
        sizes = {str(name): whole_number(f"The size of {name!r}", n, 1) for name, n in channels.items()}
        if sum(sizes.values()) != self.n_bins:
            raise InputError(
                f"The channels have {sum(sizes.values())} bins in all, and yields has {self.n_bins}."
            )
        return sizes

    def _checked_edges(self, edges: Any) -> Any:
        def checked(given: Any, bins: slice) -> Floats:
            values, count = as_numbers(given, "edges"), bins.stop - bins.start - 1
            if values.shape != (count,) or np.isnan(values).any() or (values[1:] < values[:-1]).any():
                raise InputError(f"edges must be the {count} inner edges, in rising order.")
            return read_only(values.copy())

        if not isinstance(edges, Mapping) and len(self.slices) == 1:
            return checked(edges, slice(0, self.n_bins))
        if not isinstance(edges, Mapping) or not set(edges) <= set(self.slices):
            raise InputError(
                f"edges must map some of the channels {listing(self.slices)} to their inner edges."
            )
        return {name: checked(given, self.slices[name]) for name, given in edges.items()}

    def _counts(self, observed: Any) -> Floats:
        counts = as_numbers(observed, "observed")
        if counts.shape != (self.n_bins,) or not (np.isfinite(counts) & (counts >= 0)).all():
            raise InputError(f"observed must hold {self.n_bins} counts, one for each bin, and none negative.")
        return read_only(counts.copy())

    @property
    def n_bins(self) -> int:
        """The number of bins in all channels together."""
        return int(self.yields.shape[1])

    @cached_property
    def slices(self) -> dict[str, slice]:
        """The bins of each channel."""
        return side_by_side(self.channels or {names.CHANNEL: self.n_bins})

    @property
    def channel_edges(self) -> Mapping[str, Floats]:
        """The inner edges of each channel that has them."""
        if self.edges is None:
            return {}
        return self.edges if isinstance(self.edges, Mapping) else dict.fromkeys(self.slices, self.edges)

    @cached_property
    def varied(self) -> Floats:
        """The yields under all variations, [variations, up and down, processes, bins]."""
        return np.array(list(self.variations.values()), np.float64).reshape(-1, 2, *self.yields.shape)

    @cached_property
    def is_signal(self) -> Flags:
        return np.array([process in self.signals for process in self.processes])

    @property
    def background(self) -> tuple[Floats, Floats]:
        """The yield and the variance of all backgrounds together, by bin."""
        return self.yields[~self.is_signal].sum(axis=0), self.variances[~self.is_signal].sum(axis=0)

    @cached_property
    def scaled_processes(self) -> list[int]:
        """The process that each normalisation scales, strengths first. A signal with a prior has two."""
        moving = [p for p in self.processes if self.priors.get(p, 0 if p in self.signals else math.inf) > 0]
        return [self.processes.index(process) for process in (*self.signals, *moving)]

    @property
    def least_bins(self) -> int:
        """The number of free normalisations, which fewer bins cannot measure."""
        return sum(p in self.signals or p not in self.priors for p in self.processes)

    def describe_bin(self, index: int) -> str:
        return describe_bin(self.slices, index)

    def with_sums(
        self, yields: Floats, variances: Floats, varied: Floats, channels: Mapping[str, int] | None = None
    ) -> Self:
        """Return the same fit of other sums, unchecked. Edges and observations are not carried over."""
        if channels is None and yields.shape == self.yields.shape:
            channels = self.channels
        other = object.__new__(type(self))
        vars(other).update({entry.name: getattr(self, entry.name) for entry in fields(self)})
        variations = {name: (up, down) for name, (up, down) in zip(self.variations, varied, strict=True)}
        vars(other).update(yields=yields, variances=variances, variations=variations, varied=varied)
        vars(other).update(channels=channels, edges=None, observed=None)
        return other

    def grouped(self, groups: Labels, n_groups: int, channels: Mapping[str, int] | None = None) -> Self:
        """Add up the bins that have the same group."""
        yields, variances, varied = (sum_by(groups, table, n_groups) for table in self._sums)
        return self.with_sums(yields, variances, varied, channels)

    def blended(self, other: "Templates", share: float) -> Self:
        """Mix in a share of other sums over the same bins."""
        pairs = zip(self._sums, other._sums, strict=True)
        yields, variances, varied = ((1 - share) * own + share * theirs for own, theirs in pairs)
        return self.with_sums(yields, variances, varied)

    @property
    def _sums(self) -> tuple[Floats, Floats, Floats]:
        return self.yields, self.variances, self.varied

    def linear(self, strength: float = 1.0) -> Linear:
        """Return the fit's linear form, with all signals at this strength.

        Its parameters are the strengths, the other normalisations, and the variations.
        A bin without background proves nothing, so it is left out.
        """
        rows, n_signals = self.scaled_processes, len(self.signals)
        scales = np.where(self.is_signal, strength, 1.0)
        yields, variances = self.yields * scales[:, None], self.variances * scales[:, None] ** 2
        loadings = np.zeros((len(rows) + len(self.variations), len(self.processes)))
        loadings[np.arange(len(rows)), rows] = 1.0
        loadings[:n_signals] /= strength
        shifts = scales @ (self.varied[:, 0] - self.varied[:, 1]) / 2
        widths = [self.priors.get(self.processes[p], math.inf) for p in rows[n_signals:]]
        variance = yields.sum(axis=0) + self.mc_error * variances.sum(axis=0)
        return Linear(
            np.vstack([self.yields[rows[:n_signals]], yields[rows[n_signals:]], shifts]),
            variance,
            np.array([math.inf] * n_signals + widths + [1.0] * len(shifts)) ** -2,
            n_signals,
            (variance > 0) & ((self.background[0] > 0) | self.is_signal.all()),
            TemplateNoise(loadings, yields, variances),
        )

    def strength_for(self, objective: Objective | None) -> float:
        """Return the strength at which the linear form's error best stands for an objective.

        To third order, the deviance of n events where ν are expected is (n − ν)² over (n + 2ν) / 3.
        """
        if objective == "discovery":
            return 1 / 3
        strength = 1.0
        for _ in range(8 if objective == "limit" else 0):
            error = math.sqrt(self.linear(strength).covariance()[0, 0])
            strength = 2 / 3 * LIMIT_DEVIATIONS * error if error < math.inf else 1.0
        return strength

    @cached_property
    def _export(self) -> Export:
        return Export(self)

    @cached_property
    def figures(self) -> TemplateFigures:  # type: ignore[override]
        """The figures of the exported fit, on Asimov data."""
        return TemplateFigures(self._export)

    @property
    def repairs(self) -> tuple[str, ...]:
        """What the pyhf and Combine exports must change, in sentences."""
        return self._export.repairs

    def impacts(self) -> dict[str, float]:
        """Return how far one fitted standard deviation of each nuisance moves the first signal's strength.

        The largest comes first. A variation has its own name, and a normalisation is "<process> yield".
        """
        spelled = self._export.names
        titles = {new: old for old, new in spelled.variations.items()}
        for old, new in spelled.processes.items():
            titles[names.normalisation(new)] = f"{old} yield"
            titles[names.strength(new)] = f"{old} strength" if old in self.signals else f"{old} yield"
        return {titles[name]: shift for name, shift in self.figures.impacts().items() if name in titles}

    def simplified(self) -> dict[str, "Templates"]:
        """Return this fit less each of the things that may limit it."""
        found = {}
        if self.mc_error:
            found["finite simulation"] = replace(self, mc_error=False)
        if len(self.scaled_processes) > len(self.signals):
            found["the normalisations"] = replace(self, priors=dict.fromkeys(self.processes, 0.0))
        if self.variations:
            found["the variations"] = replace(self, variations={})
        return found

    def exported_names(self) -> dict[str, dict[str, str]]:
        """Return what the exports call the ``"processes"``, ``"variations"`` and any ``"channels"``."""
        return {
            kind: own
            for kind, own in self._export.names._asdict().items()
            if kind != "channels" or self.channels
        }

    def to_hist(self, channel: str | None = None) -> dict[str, Any]:
        """Return a weighted `hist.Hist` for each process, over the bin numbers of one channel or of all."""
        return histograms.by_process(self, channel)

    def to_pyhf(self) -> dict[str, Any]:
        """Return a pyhf workspace. Without `observed`, its observations are the expected yields."""
        return workspace.build(self._checked_export())

    def save_pyhf(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        """Write `to_pyhf` as JSON. `path` must not be one of `inputs`."""
        write_text(path, json.dumps(workspace.build(self._checked_export()), indent=2) + "\n", inputs)

    def save_combine(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> PathLike:
        """Write a Combine datacard, and its ROOT shapes file beside it. Return the path of the latter."""
        return datacard.save(self._checked_export(), path, inputs)

    def save_histograms(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        """Write the nominal and varied yields, exactly as they are, as histograms in a ROOT file."""
        histograms.save(self, path, inputs)

    def _checked_export(self) -> Export:
        self._export.check()
        return self._export

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the stacked backgrounds and the signals."""
        from suffice.display.template_plot import draw_templates

        return draw_templates(self.processes, self.signals, self.yields, self.variances, ax, self.channels)

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in super().to_dict().items() if name != "observed"}

    def grid(self, **columns: Floats) -> Grid:
        """Tabulate the yields, and any further columns, by bin."""
        header, table = ["bin", *self.processes, *columns], np.vstack([self.yields, *columns.values()]).T
        rows = [
            [name, k, *row]
            for name, bins in self.slices.items()
            for k, row in enumerate(table[bins].tolist())
        ]
        if len(self.slices) == 1:
            return Grid("Expected yields", header, [row[1:] for row in rows])
        return Grid("Expected yields", ["channel", *header], rows)

    def summary(self) -> Summary:
        bins = "1 bin" if self.n_bins == 1 else f"{self.n_bins} bins"
        return Summary(
            f"Templates of {listing(self.processes)} in {bins}.",
            [("signals", ", ".join(self.signals)), ("variations", ", ".join(self.variations) or None)],
            [self.figures.grid(), self.grid()],
            self.figures.cautions,
        )


def sum_by(groups: Labels, table: Floats, n_groups: int) -> Floats:
    """Add up the last axis by group."""
    members = csr_array((np.ones(len(groups)), groups, np.arange(len(groups) + 1)), (len(groups), n_groups))
    return np.asarray(table.reshape(-1, len(groups)) @ members).reshape(*table.shape[:-1], n_groups)


def _distinct(given: Iterable[object], what: str) -> tuple[str, ...]:
    texts = (given,) if isinstance(given, str) else tuple(map(str, given))
    if not texts or len(set(texts)) < len(texts):
        raise InputError(f"{what} must hold one name or more, each once, but holds [{listing(texts)}].")
    return texts
