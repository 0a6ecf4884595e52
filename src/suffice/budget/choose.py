"""How many bins suffice."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from suffice.binning.problem import Problem
from suffice.binning.reports.assess import Assessment
from suffice.binning.reports.base import TableResult
from suffice.binning.reports.report import InformationReport
from suffice.budget import reading
from suffice.budget.curve import readable_curve, trace_curve
from suffice.budget.groups import lie_apart
from suffice.core.arrays import Floats, Positions
from suffice.core.blocks import MemorySource
from suffice.core.errors import InputError, counted
from suffice.display.summary import Grid, Summary
from suffice.rules.base import Rule
from suffice.rules.quantizer import Quantizer

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DEFAULT_MAX_BINS, MOST_MAX_BINS = 32, 256


@dataclass(frozen=True, repr=False, eq=False)
class BinBudget(TableResult):
    """A recommended count, the reason for it, and the curve that it was read from.

    Attributes
    ----------
    n_bins, reason
        The recommendation, and a sentence that says why.
    kind : str
        "target", "target not reached", "corner", "noise", "floor" or "smooth".
    counts, training_efficiency : arrays
        The counts that were fitted, and what each one's rule keeps on all rows.
    held_out_efficiency, held_out_band : arrays, or None if the rows are too few
        What rules fitted on one half of the rows keep on the other, with 95% bands.
    counts_for : mapping
        The fewest bins that keep 0.9, 0.95 and 0.99, or None for each that was not reached.
    quantizers : mapping
        The rule for each count.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> scores = np.random.default_rng(0).normal(size=20_000)
    >>> budget = sf.choose_n_bins(scores, max_bins=10)
    >>> budget.counts_for[0.9], budget.n_bins, budget.assign([0.0]).tolist()
    (5, 7, [3])
    """

    n_bins: int
    kind: str
    reason: str
    target: float | None
    counts: Positions
    training_efficiency: Floats
    held_out_efficiency: Floats | None
    held_out_band: Floats | None
    counts_for: Mapping[float, int | None]
    quantizers: Mapping[int, Quantizer]
    warnings: tuple[str, ...]
    _assessment: Assessment

    @property
    def quantizer(self) -> Quantizer:
        """The rule for the recommended count."""
        return self.quantizers[self.n_bins]

    @property
    def rule(self) -> Quantizer:
        """The same, under the name that every fit gives its rule."""
        return self.quantizer

    @property
    def report(self) -> InformationReport:
        """The recommended rule's report on all rows."""
        return self._assessment.report

    def assign(self, scores: Any) -> Any:
        """Return each row's bin under the recommended rule."""
        return self.quantizer.assign(scores)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the curve, its held-out band and the recommendation."""
        from suffice.display.information_plots import draw_budget

        curves = (self.training_efficiency, self.held_out_efficiency, self.held_out_band)
        return draw_budget(self.counts, *curves, self.n_bins, self.kind, self.target, ax)

    def summary(self) -> Summary:
        columns, header = [self.training_efficiency], ["bins", "training"]
        if self.held_out_efficiency is not None and self.held_out_band is not None:
            columns += [self.held_out_efficiency, *self.held_out_band.T]
            header += ["held out", "95% from", "to"]
        rows = list(zip(self.counts.tolist(), *(column.tolist() for column in columns), strict=True))
        verdict = f"Use {counted(self.n_bins, 'bin')}. {self.reason}"
        return Summary(
            verdict,
            [("Criterion", self.report.criterion), *self.roles.facts()],
            [Grid("Efficiency", header, rows)],
            self.warnings,
        )


def choose(problem: Problem, max_bins: int | None = None, target: float | None = None) -> BinBudget:
    least = problem.space.least_bins()
    if max_bins is not None and max_bins < least:
        raise InputError(
            f"max_bins is {max_bins}, but these parameters need at least {least} bins. Raise it, "
            "or add a prior."
        )
    curve, found, rows = trace_curve(problem, max_bins or max(DEFAULT_MAX_BINS, 2 * least))
    by_count = {fitted.rule.n_bins: fitted for fitted in found}
    n_bins, kind, reason = reading.read(curve, target, lambda count: lie_apart(*by_count[count][:2], rows))
    known, is_held = by_count[n_bins].assessment, not np.isnan(curve.held_out).all()
    return BinBudget(
        n_bins=n_bins,
        kind=kind,
        reason=reason,
        target=target,
        counts=curve.counts,
        training_efficiency=curve.training,
        held_out_efficiency=curve.held_out if is_held else None,
        held_out_band=curve.bands if is_held else None,
        counts_for={level: reading.first_reaching(curve, level) for level in reading.LEVELS},
        quantizers={count: fitted.rule for count, fitted in by_count.items()},
        warnings=known.warnings,
        _assessment=known,
    )


def choose_readable(
    problem: Problem, search: Callable[[Problem, MemorySource, int], Rule], max_bins: int
) -> tuple[int, str]:
    n_bins, _, reason = reading.read_readable(readable_curve(problem, search, max_bins))
    return n_bins, reason
