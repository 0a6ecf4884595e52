"""A design: its categories, their templates, and the errors that held-out events give."""

import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from suffice.binning.cells import Floors, effective_rows
from suffice.core.arrays import Floats
from suffice.core.errors import InputError, SufficeWarning
from suffice.core.files import PathLike
from suffice.core.workers import Workers
from suffice.design.candidates import EQUAL_WIDTH, QUANTILES, check_outputs
from suffice.design.classifier import cross_fit
from suffice.design.events import Events
from suffice.design.model import FitModel, Ledger
from suffice.design.selection import Selector
from suffice.display.summary import Grid, Result, Summary, plain
from suffice.likelihood.templates import Templates
from suffice.rules.design import CategoryRule
from suffice.rules.edges import EdgeRule

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OPTIMISM, FLATTERY = 0.1, 0.05
UNSAVED = (
    "The classifier cannot be stored without pickle, so a saved rule reads its outputs: "
    "the columns that design.outputs(features) returns."
)


@dataclass(frozen=True, repr=False, eq=False)
class Categories(Result):
    """What designs and merged histograms share. `sigma` is the error on the first signal strength."""

    sigma: float
    sigmas: Mapping[str, float]
    significance: float
    limited_by: str
    sigma_without: Mapping[str, float]
    n_bins: int
    n_bins_reason: str | None
    templates: Templates
    warnings: tuple[str, ...]

    @property
    def edges(self) -> Any:
        """The inner edges, if the categories are intervals of one number."""
        return self.templates.edges

    def to_hist(self) -> dict[str, Any]:
        """Return a weighted `hist.Hist` for each process."""
        return self.templates.to_hist()

    def to_pyhf(self) -> dict[str, Any]:
        """Return a pyhf workspace. `templates` has the other exports."""
        return self.templates.to_pyhf()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the stacked templates."""
        from suffice.display.template_plot import draw_templates

        own = self.templates
        return draw_templates(own.processes, own.signals, own.yields, own.variances, ax)

    def _summary(self, where: str, facts: list[tuple[str, object]], grids: list[Grid]) -> Summary:
        own = self.templates
        errors = ", ".join(
            f"σ(μ) = {error:.3g}" + f" for {name}" * (len(self.sigmas) > 1)
            for name, error in self.sigmas.items()
        )
        verdict = (
            f"{self.n_bins} categories give {errors}, "
            f"and an expected significance of {self.significance:.3g}, {where}."
        )
        facts = [
            *facts,
            ("Limited by", self.limited_by),
            *((f"σ(μ) without {name}", error) for name, error in self.sigma_without.items()),
        ]
        if self.edges is not None:
            facts.append(("Edges", ", ".join(map(repr, self.edges.tolist()))))
        if self.n_bins_reason:
            facts.append(("Why this many", self.n_bins_reason))
        rest = [process not in own.signals for process in own.processes]
        counts = effective_rows(own.yields[rest].sum(axis=0), own.variances[rest].sum(axis=0))
        rows = list(zip(range(self.n_bins), *own.yields.tolist(), counts.tolist(), strict=True))
        yields = Grid("Expected yields", ["bin", *own.processes, "effective background rows"], rows)
        return Summary(verdict, facts, [*grids, yields], self.warnings)


@dataclass(frozen=True, repr=False, eq=False)
class Design(Categories):
    """Categories for a fit. Every error and significance is a mean over held-out halves of the events.

    Attributes
    ----------
    method : str
        The candidate that cross-validation chose.
    baselines : mapping
        `sigma` and `significance` of "quantiles" and "equal widths" of the classifier's signal output.
    left_out : mapping
        The columns that were not used as features, each with what it was taken to be.
    """

    method: str
    baselines: Mapping[str, Mapping[str, float]]
    features: tuple[str, ...] | None
    left_out: Mapping[str, str]
    _rule: CategoryRule

    @property
    def rule(self) -> CategoryRule:
        return self._rule

    def assign(self, features: Any) -> Any:
        """Return each event's category: in the order of `edges`, or else of purity in signal."""
        return self._rule.assign(features)

    def outputs(self, features: Any) -> dict[str, Floats]:
        """Return the classifier's output for each process. `edges` are on the sum of the signals' outputs."""
        values = self._rule.read(features)
        with Workers() as workers:
            found = self._rule.outputs(values, workers)
        names = self.templates.processes if found.shape[1] > 1 else self.features or ("output",)
        return dict(zip(names, found.T, strict=True))

    def save(self, path: PathLike, *, inputs: Iterable[PathLike] = ()) -> None:
        """Save the rule as JSON, for `suffice.load_rule` or `suffice apply`."""
        rule = self._rule
        if rule.committee and not rule.committee.can_be_saved:
            warnings.warn(UNSAVED, SufficeWarning, stacklevel=2)
            rule = rule.on_outputs(self.templates.processes)
        rule.save(path, inputs=inputs)

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "edges": plain(self.edges)}

    def summary(self) -> Summary:
        facts: list[tuple[str, object]] = [
            ("Method", self.method),
            ("Features", ", ".join(self.features or ()) or None),
        ]
        if self.left_out:
            facts.append(
                ("Not features", ", ".join(f"{name} ({why})" for name, why in self.left_out.items()))
            )
        rows = [["this design", self.sigma, self.significance]]
        rows += [[name, found["sigma"], found["significance"]] for name, found in self.baselines.items()]
        return self._summary(
            "on held-out events",
            facts,
            [
                Grid(
                    "Held-out figures (the plain bins need not meet the floors)",
                    ["bins", "σ(μ)", "significance"],
                    rows,
                )
            ],
        )


def check_count(model: FitModel, n_bins: int) -> None:
    if n_bins < model.least_bins:
        raise InputError(
            f"{n_bins} bin{'s' * (n_bins > 1)} cannot measure {model.least_bins} free normalisations. "
            "Ask for at least that many, or give the backgrounds priors."
        )


def figures(model: FitModel, trials: list[Ledger]) -> dict[str, Any]:
    """Average the errors over some sums, and find what they would gain most by losing."""

    def mean_errors(fit: FitModel) -> list[float]:
        """It is the information whose noise averages out, not the error."""
        precisions = np.mean([1 / fit.covariance(trial).diagonal() for trial in trials], axis=0)
        return [float(precision) ** -0.5 if precision else math.inf for precision in precisions]

    def errors(fit: FitModel) -> list[float]:
        """Quote what a fit to full-sized templates would, unless their own noise flatters it much."""
        as_fitted = mean_errors(replace(fit, noise=max(fit.noise - 1, 0.0)))
        return [
            max(own, (1 - FLATTERY) * clean) for own, clean in zip(as_fitted, mean_errors(fit), strict=True)
        ]

    sigmas, without = errors(model), {name: errors(fit)[0] for name, fit in model.without().items()}
    # The significance is lowered by the same share for the templates' noise.
    trust = errors(replace(model, noise=0.0))[0] / sigmas[0] if sigmas[0] < math.inf else 0.0
    worst = min(without, key=without.__getitem__, default=None)
    # What is left without it is weighed against what it adds, in quadrature.
    limited_by = (
        worst if worst and without[worst] < sigmas[0] / math.sqrt(2) else "the number of events in the data"
    )
    return {
        "sigma": sigmas[0],
        "sigmas": dict(zip(model.signals, sigmas, strict=True)),
        "significance": trust * float(np.mean([model.significance(trial) for trial in trials])),
        "limited_by": limited_by,
        "sigma_without": without,
    }


def unmeasured(sigma: float) -> tuple[str, ...]:
    reason = (
        "These bins cannot tell the signal from a floating background. Give that a prior, "
        "or use other inputs."
    )
    return (reason,) if sigma == math.inf else ()


def make_design(
    events: Events, classifier: Any, n_bins: int | None, floors: Floors, seed: int, workers: Workers
) -> Design:
    model, reason = events.model, None
    if classifier is None:
        check_outputs(events)
    if n_bins is not None:
        check_count(model, n_bins)
        _check_floors(events, n_bins, floors)
    committee, values = (
        (None, events.features) if classifier is None else cross_fit(events, classifier, seed, workers)
    )
    selector = Selector(events, values, floors, seed, workers)
    if n_bins is None:
        n_bins, reason = selector.choose_count()
    method, sorter, trials, _ = selector.select(n_bins)
    if not trials[method]:
        raise InputError(
            f"Half of the events cannot fill {n_bins} bins with {floors}, so none can be held out. "
            "Ask for fewer bins."
        )
    found = figures(selector.model, trials[method])
    cautions = list(unmeasured(found["sigma"]))
    fitted = math.sqrt(model.covariance(selector.whole.measure(sorter))[0, 0])
    if not cautions and abs(fitted - found["sigma"]) > OPTIMISM * found["sigma"]:
        cautions.append(
            f"A fit to the exported templates will give σ(μ) = {fitted:.3g}, "
            "on the events that chose the bins. "
            "The simulation is too small to pin the error down: quote the larger figure, or simulate more."
        )
    if committee and not committee.can_be_saved:
        cautions.append(UNSAVED)
    edges = sorter.cells.edges if isinstance(sorter.cells, EdgeRule) else None
    plain_figures = {name: figures(selector.model, trials[name]) for name in (QUANTILES, EQUAL_WIDTH)}
    return Design(
        **found,
        n_bins=n_bins,
        n_bins_reason=reason,
        templates=events.templates(sorter.label(values, workers), n_bins, edges),
        warnings=tuple(cautions),
        method=method,
        baselines={
            name: {key: own[key] for key in ("sigma", "significance")} for name, own in plain_figures.items()
        },
        features=events.names,
        left_out=events.left_out,
        _rule=CategoryRule(events.names, events.features.shape[1], sorter, committee),
    )


def _check_floors(events: Events, n_bins: int, floors: Floors) -> None:
    """Refuse what no categories could meet, before a classifier is trained."""
    weights = events.weights[~events.model.is_signal[events.codes]]
    most = min(weights.sum() / (floors.weight or 1e-300), len(weights) / max(floors.effective_rows, 1.0))
    if most < n_bins:
        raise floors.refuse(n_bins, int(most))
