"""What some labels keep, as a result that people read."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from suffice.binning.reports.base import TableResult
from suffice.core.arrays import Floats, Positions
from suffice.display.summary import Grid, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class InformationReport(TableResult):
    """The information that bins keep.

    Attributes
    ----------
    efficiency, objective : float
        The share kept under `criterion`, and the value that searches maximise.
    spectrum, directions : arrays, [rank] and [rank, parameters]
        The share kept along each principal direction in parameter space, least first.
    covariance_before, covariance_after : arrays
        The parameters' covariance with all of them floating, taking the weights as expected events.
        A parameter that cannot be measured has an infinite variance.
    errors_before, errors_after : arrays
        The square roots of their diagonals, in the order of `parameters`.
    bin_rows, bin_weights, bin_effective_rows, bin_means : arrays
        For each bin its rows, Σw, (Σw)² / Σw² and mean scores.
    single_bin_efficiency, single_bin_share : float
        What one bin alone keeps: under the criterion, and along the direction of the mean score.
    carriers : float
        The effective number of rows that inform each direction.
    confidence_interval : (float, float) or None
        95% for the efficiency. Only a report on held-out rows has one. Its `efficiency` is then the held-out
        figure, with the noise of few rows taken out, and its other figures are the plain ones of those rows.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> scores = np.random.default_rng(0).normal(size=20_000)
    >>> report = sf.information_report(scores, scores > 0)
    >>> round(report.efficiency, 2), (report.errors_after / report.errors_before).round(2).tolist()
    (0.64, [1.25])
    """

    efficiency: float
    objective: float
    criterion: str
    parameters: tuple[str, ...]
    rank: int
    spectrum: Floats
    directions: Floats
    covariance_before: Floats
    covariance_after: Floats
    errors_before: Floats
    errors_after: Floats
    single_bin_efficiency: float
    single_bin_share: float
    carriers: float
    bin_rows: Positions
    bin_weights: Floats
    bin_effective_rows: Floats
    bin_means: Floats
    confidence_interval: tuple[float, float] | None
    estimated_by: str | None
    warnings: tuple[str, ...]

    @property
    def n_bins(self) -> int:
        return len(self.bin_rows)

    def plot_spectrum(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the share kept along each direction."""
        from suffice.display.information_plots import draw_spectrum

        return draw_spectrum(self.spectrum, self.direction_names(), ax)

    def plot_ellipses(
        self, ax: "Axes | None" = None, parameters: tuple[str | int, str | int] = (0, 1)
    ) -> "Axes":
        """Draw two parameters' one-sigma ellipses, before and after binning."""
        from suffice.binning.criteria import find_parameter
        from suffice.display.information_plots import draw_ellipses

        pair = [find_parameter(parameter, self.parameters) for parameter in parameters]
        before, after = self.covariance_before[np.ix_(pair, pair)], self.covariance_after[np.ix_(pair, pair)]
        return draw_ellipses(before, after, [self.parameters[j] for j in pair], ax)

    def direction_names(self) -> list[str]:
        """Name each direction after the parameters that it mostly moves, in units of their errors."""
        units = np.where(np.isfinite(self.errors_before), self.errors_before, np.inf)
        names = []
        for sizes in np.abs(self.directions) / units:
            leading = [j for j in np.argsort(-sizes)[:3] if sizes[j] > 0.5 * sizes.max()]
            names.append(", ".join(self.parameters[j] for j in leading) or "redundant columns")
        return names

    def summary(self) -> Summary:
        facts: list[tuple[str, object]] = [
            ("Criterion", self.criterion),
            ("Rows", f"{int(self.bin_rows.sum()):,}, with a total weight of {self.bin_weights.sum():,.6g}"),
            ("Kept by direction", ", ".join(f"{share:.1%}" for share in self.spectrum.tolist())),
            ("One bin alone keeps", f"{self.single_bin_share:.1%} along one direction"),
        ]
        if self.confidence_interval:
            facts.insert(0, ("95% interval", "{:.2%} to {:.2%}".format(*self.confidence_interval)))
        if self.estimated_by:
            facts.append(("Scores", f"estimates, from {self.estimated_by}; a real fit may keep less"))
        facts += self.roles.facts()
        errors = zip(self.parameters, self.errors_before.tolist(), self.errors_after.tolist(), strict=True)
        error_rows = [[name, before, after, after / before] for name, before, after in errors]
        columns = (self.bin_rows, self.bin_weights, self.bin_effective_rows, *self.bin_means.T[:5])
        bin_rows = list(zip(range(self.n_bins), *(column.tolist() for column in columns), strict=True))
        grids = [
            Grid(
                "Errors, with all parameters floating",
                ["parameter", "unbinned", "binned", "ratio"],
                error_rows,
            ),
            Grid(
                "Bins and their mean scores",
                ["bin", "rows", "weight", "effective rows", *self.parameters[:5]],
                bin_rows,
            ),
        ]
        verb = "bin keeps" if self.n_bins == 1 else "bins keep"
        return Summary(
            f"{self.n_bins} {verb} {self.efficiency:.2%} of the information.", facts, grids, self.warnings
        )
