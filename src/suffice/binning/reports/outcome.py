"""Bins of an observed outcome in its own terms: rates, means and the variance explained."""

from dataclasses import dataclass
from typing import Literal

from suffice.binning.reports.report import InformationReport
from suffice.core.arrays import Floats
from suffice.core.errors import counted
from suffice.display.summary import Grid


@dataclass(frozen=True, eq=False)
class BinOutcomes:
    """What the outcome is in each bin.

    Attributes
    ----------
    measure : "rate" or "mean"
    values : mapping
        For the outcome, or for each of its classes as "outcome=class", an array with an entry for each bin.
    """

    measure: Literal["rate", "mean"]
    values: dict[str, Floats]

    def verdict(self, report: InformationReport) -> str:
        subject = counted(report.n_bins, "bin") + (" explains" if report.n_bins == 1 else " explain")
        outcome = report.parameters[0] if len(report.parameters) == 1 else "the classes"
        return f"{subject} {report.efficiency:.2%} of the variance of {outcome}."

    def facts(self, report: InformationReport) -> list[tuple[str, object]]:
        facts: list[tuple[str, object]] = [("Rows", int(report.bin_rows.sum()))]
        if report.rank > 1:
            shares = ", ".join(f"{share:.1%}" for share in report.spectrum.tolist())
            facts.append(("Explained", f"{shares} of the contrasts between classes, averaged above"))
        return facts

    def grid(self, report: InformationReport, conditions: tuple[str, ...]) -> Grid:
        shown = list(self.values)[1:] if len(self.values) == 2 else list(self.values)
        shares = report.bin_weights / report.bin_weights.sum()
        columns = [report.bin_rows, shares, *(self.values[name] for name in shown)]
        rows = zip(range(report.n_bins), conditions, *(column.tolist() for column in columns), strict=True)
        titles = [f"{self.measure} of {name}" for name in shown]
        return Grid("Bins", ["bin", "holds", "rows", "share", *titles], list(rows))


def bin_outcomes(report: InformationReport, overall: dict[str, float]) -> BinOutcomes:
    """Add the overall means back to the bins' mean scores. The first class has no score of its own."""
    excess = dict(zip(report.parameters, report.bin_means.T, strict=True))
    of_first_class = -report.bin_means.sum(axis=1)
    values = {name: mean + excess.get(name, of_first_class) for name, mean in overall.items()}
    if len(overall) == 1:
        return BinOutcomes("mean", values)
    # Centring leaves a rounding error, which would print as a rate such as -3e-17.
    return BinOutcomes("rate", {name: rates.round(12) + 0.0 for name, rates in values.items()})
