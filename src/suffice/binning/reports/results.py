"""What searches return. None holds the training rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from suffice.binning.reports.assess import Assessment
from suffice.binning.reports.base import TableResult
from suffice.binning.reports.outcome import BinOutcomes
from suffice.binning.reports.report import InformationReport
from suffice.core import seeds
from suffice.core.arrays import Floats, Labels
from suffice.core.errors import InputError
from suffice.core.files import PathLike
from suffice.core.frames import as_matrix
from suffice.core.workers import Workers
from suffice.display.summary import Summary
from suffice.rules.base import Rule
from suffice.rules.conditions import conditions_grid
from suffice.rules.cuts import CutRule
from suffice.rules.edges import EdgeRule
from suffice.rules.quantizer import Quantizer

if TYPE_CHECKING:
    from matplotlib.axes import Axes

AnyRule = TypeVar("AnyRule", bound=Rule)


@dataclass(frozen=True, repr=False, eq=False)
class Searched(TableResult):
    """`ceiling` is the highest efficiency that any bins could have, where a profiled result knows one."""

    efficiency: float
    objective: float
    n_bins: int
    exchange_stable: bool | None
    objective_history: Floats
    ceiling: float | None
    warnings: tuple[str, ...]
    _assessment: Assessment

    @property
    def report(self) -> InformationReport:
        """The full report on the rows that were searched."""
        return self._assessment.report

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "report": self.report.to_dict()}

    def plot_history(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the exact objective after each accepted step."""
        from suffice.display.information_plots import draw_history

        return draw_history(self.objective_history, ax)

    def summary(self) -> Summary:
        facts: list[tuple[str, object]] = [
            ("Exchange-stable", "not checked" if self.exchange_stable is None else self.exchange_stable)
        ]
        if self.ceiling is not None:
            room = (
                f"no bins keep over {self.ceiling:.2%}, "
                f"which is {100 * (self.ceiling - self.efficiency):.2f} points more"
            )
            facts.append(("Ceiling", room))
        return replace(self.report.summary().extended([*facts, *self.roles.facts()]), warnings=self.warnings)

    def _draw_scores(self, scores: Any, labels: Labels, ax: "Axes | None") -> "Axes":
        from suffice.display.bin_plots import draw_score_space

        space = self._assessment.space
        values = as_matrix(scores, "scores", space.names)[0]
        if values.shape != (len(labels), len(space.names)):
            raise InputError(
                f"scores must have the shape {(len(labels), len(space.names))}, not {values.shape}."
            )
        return draw_score_space(
            values, labels, space.names, self.report.bin_means, space.coords.whitening, ax
        )


@dataclass(frozen=True, repr=False, eq=False)
class PartitionResult(Searched):
    """Labels for the rows that were given. For other rows, make a rule with `compile_quantizer`.

    Attributes
    ----------
    labels : array of int32
    efficiency, objective : float
        The share of the information kept on the training rows, and the value that was maximised.
    report : InformationReport
        The same in full: by direction, by parameter and by bin.
    exchange_stable : bool
        Whether no move of a single row would gain.
    objective_history : array
        The objective after each accepted step.
    ceiling : float or None
        For one profiled parameter, the efficiency that no bins of this number can beat.
    roles : Roles
        What each column of the input was used for.

    Examples
    --------
    >>> import suffice as sf
    >>> found = sf.optimize_partition([-2.0, -1.9, 3.0, 3.1], n_bins=2)
    >>> found.labels.tolist(), found.compile_quantizer().assign([-1, 2]).tolist()
    ([0, 0, 1, 1], [0, 1])
    """

    labels: Labels
    accepted_moves: int
    scans: int
    lloyd_iterations: int
    accepted_lloyd_steps: int
    _rule: Quantizer
    _strays: int

    def compile_quantizer(self) -> Quantizer:
        """Return the rule that gives these labels back, as was verified on every row."""
        if not self.exchange_stable:
            raise InputError(
                "Only exchange-stable labels are a rule, and these are not. "
                "Search again with guard='exchange', or with the default config."
            )
        if self._strays:
            raise InputError(
                f"These labels are exchange-stable, but {self._strays:,} of the rows lie beyond their bin's "
                "borders, so no rule gives them back. Use fit_quantizer, which fits the rule itself."
            )
        return self._rule

    def plot(self, scores: Any, ax: "Axes | None" = None) -> "Axes":
        """Draw the rows that were searched, coloured by bin."""
        return self._draw_scores(scores, self.labels, ax)


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Searched, Generic[AnyRule]):
    """A rule, with the figures of that hard rule on the training rows and on any held-out ones."""

    rule: AnyRule
    floors: str | None
    n_bins_reason: str | None  # when the count was "auto"
    validation_efficiency: float | None
    validation_report: InformationReport | None

    def assign(self, data: Any) -> Any:
        """Return each row's bin."""
        return self.rule.assign(data)

    def save(self, path: PathLike, *, inputs: Iterable[PathLike] = ()) -> None:
        """Save the rule, for `suffice.load_rule` or `suffice apply`."""
        self.rule.save(path, inputs=inputs)

    def summary(self) -> Summary:
        return self._with_fit_notes(super().summary())

    def _with_fit_notes(self, summary: Summary) -> Summary:
        notes = {"Every bin has": self.floors, "Why this many": self.n_bins_reason}
        summary = summary.extended([(name, text) for name, text in notes.items() if text])
        summary = summary.extended(self.rule.origin_facts())
        held = self.validation_report
        if not held or not held.confidence_interval:
            return summary
        low, high = held.confidence_interval
        verdict = (
            f"{summary.verdict} On held-out rows: "
            f"{held.efficiency:.2%} (95% interval {low:.2%} to {high:.2%})."
        )
        return replace(summary, verdict=verdict)


@dataclass(frozen=True, repr=False, eq=False)
class QuantizerFit(Fit[Quantizer]):
    """Free-form bins in score space. `assign` bins any rows, and `save` writes the rule.

    Attributes
    ----------
    rule : Quantizer
        Also called `quantizer`.
    n_bins : int
    efficiency, objective : float
        The share of the information kept on the training rows, and the value that was maximised.
    report : InformationReport
        The same in full: by direction, by parameter and by bin.
    validation_efficiency, validation_report
        The held-out figure, and the report that has its interval. None without `validation`.
    n_bins_reason : str or None
        Why this many bins, if the count was "auto".
    roles : Roles
        What each column of the input was used for.
    warnings : tuple of str
    exchange_stable : bool or None
        Whether no move of a single row would gain. None if that was not checked on all rows.
    ceiling : float or None
        For one profiled parameter, the efficiency that no bins of this number can beat.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> scores = np.random.default_rng(0).normal(size=20_000)
    >>> fit = sf.fit_quantizer(scores, n_bins=2, validation=0.25)
    >>> round(fit.validation_efficiency, 1), fit.assign([-1.0, 1.0]).tolist()
    (0.6, [0, 1])
    """

    @property
    def quantizer(self) -> Quantizer:
        return self.rule

    def plot(self, scores: Any, ax: "Axes | None" = None) -> "Axes":
        """Draw any scores, coloured by bin."""
        return self._draw_scores(scores, self.rule.assign(scores), ax)


@dataclass(frozen=True, repr=False, eq=False)
class ReadableFit(Fit[AnyRule]):
    """`free_form_efficiency` is what as many bins in score space keep, if they can be fitted."""

    conditions: tuple[str, ...]
    free_form_efficiency: float | None
    outcomes: BinOutcomes | None

    def summary(self) -> Summary:
        if outcomes := self.outcomes:
            facts = [*outcomes.facts(self.report), *self.roles.facts()]
            grid = outcomes.grid(self.report, self.conditions)
            return self._with_fit_notes(Summary(outcomes.verdict(self.report), facts, [grid], self.warnings))
        summary = super().summary()
        facts = [fact for fact in summary.facts if fact[0] != "Exchange-stable"]
        if (free := self.free_form_efficiency) is not None:
            cost = 100 * (free - self.efficiency)
            told = f"so readability costs {cost:.2f} points"
            if cost < 0:
                told = f"which is {-cost:.2f} points less than these bins keep"
            facts.append(("Free-form bins keep", f"{free:.2%}, {told}"))
        return replace(summary, facts=facts, grids=[conditions_grid(list(self.conditions)), *summary.grids])


@dataclass(frozen=True, repr=False, eq=False)
class EdgesFit(ReadableFit[EdgeRule]):
    """Intervals of one observable. `assign` bins any rows, and `save` writes the rule.

    Attributes
    ----------
    rule : EdgeRule
    edges : array
        The inner edges. A value that equals one goes to the bin above it.
    conditions : tuple of str
        What each bin holds.
    outcomes : BinOutcomes or None
        For an outcome, its `values` are each bin's mean, or its rate of each class.
    free_form_efficiency : float or None
        What as many free-form bins in score space keep, if they can be fitted.
    n_bins : int
    efficiency, objective : float
        The share of the information kept on the training rows, and the value that was maximised.
    report : InformationReport
        The same in full: by direction, by parameter and by bin.
    validation_efficiency, validation_report
        The held-out figure, and the report that has its interval. None without `validation`.
    n_bins_reason : str or None
        Why this many bins, if the count was "auto".
    roles : Roles
        What each column of the input was used for.
    warnings : tuple of str

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> scores = np.random.default_rng(0).normal(size=20_000)
    >>> sf.fit_edges(10 + scores, scores, n_bins=4, round_to=0.5).edges.tolist()
    [9.0, 10.0, 11.0]
    """

    @property
    def edges(self) -> Floats:
        """The inner edges."""
        return self.rule.edges

    def plot(self, values: Any, ax: "Axes | None" = None, weights: Any = None) -> "Axes":
        """Draw a histogram of any values, coloured by bin."""
        from suffice.display.bin_plots import draw_edges

        column, name = _axis(self.rule, 0, self.rule.read(values)[:, 0])
        heights = None if weights is None else as_matrix(weights, "weights")[0][:, 0]
        return draw_edges(column, heights, _axis(self.rule, 0, self.edges)[0], name, ax)


@dataclass(frozen=True, repr=False, eq=False)
class CutsFit(ReadableFit[CutRule]):
    """A small tree of cuts on features. `assign` bins any rows, and `save` writes the rule.

    Attributes
    ----------
    rule : CutRule
    conditions : tuple of str
        What each bin holds.
    outcomes : BinOutcomes or None
        For an outcome, its `values` are each bin's mean, or its rate of each class.
    free_form_efficiency : float or None
        What as many free-form bins in score space keep, if they can be fitted.
    n_bins : int
    efficiency, objective : float
        The share of the information kept on the training rows, and the value that was maximised.
    report : InformationReport
        The same in full: by direction, by parameter and by bin.
    validation_efficiency, validation_report
        The held-out figure, and the report that has its interval. None without `validation`.
    n_bins_reason : str or None
        Why this many bins, if the count was "auto".
    roles : Roles
        What each column of the input was used for.
    warnings : tuple of str

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> scores = np.random.default_rng(0).normal(size=(20_000, 2))
    >>> features = {"x": scores[:, 0], "noise": scores[:, 1]}
    >>> sf.fit_cuts(features, scores[:, 0], n_bins=2, round_to=1).conditions
    ('x < 0', 'x >= 0')
    """

    def plot(self, features: Any, ax: "Axes | None" = None) -> "Axes":
        """Draw any rows over the two features that are cut first, coloured by bin."""
        from suffice.display.bin_plots import draw_rows

        values, rule = self.rule.read(features), self.rule
        shown = list(dict.fromkeys([*(cut.feature for cut in rule.cuts), *range(rule.n_features)]))[:2]
        columns, names = zip(*(_axis(rule, j, values[:, j]) for j in shown), strict=True)
        points = np.column_stack(columns)
        # Rows of one group would hide each other, so they are spread a little to either side of it.
        is_discrete = [rule.types[j].kind in ("category", "flag") for j in shown]
        points += is_discrete * seeds.generator(0).uniform(-0.3, 0.3, points.shape)
        return draw_rows(points, rule.label(values, Workers(1)), names, ax)


def _axis(rule: Rule, column: int, values: Floats) -> tuple[Floats, str]:
    """Return an encoded input as a plot shows it, with the axis' name."""
    name, kind = rule.column_names()[column], rule.types[column].kind
    if kind == "date":
        return 1970 + values / 365.2425, f"{name} (year)"
    return values, f"{name} (group of labels)" if kind == "category" else name
