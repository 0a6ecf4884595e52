"""Many curves at once, with one table of their knees."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from suffice.core.errors import InputError, listing
from suffice.core.roles import Roles
from suffice.core.values import class_name
from suffice.display.summary import Grid, Result, Summary
from suffice.knees.config import Indices
from suffice.knees.inputs import Readings, run_starts
from suffice.knees.results import CurveResult
from suffice.knees.wording import role_facts

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class KneeTable(Result, Mapping[Any, CurveResult]):
    """Each curve's result under its label, in order of first appearance.

    A curve that could not be analysed has the reason `BAD_INPUT`, and the message as its `detail`.
    Indices count within each curve. Rows without a label form a curve of their own, under None.

    Attributes
    ----------
    by : str
        The name of the labels' column, or "curve" if they have none.
    curves : dict
        Each label's `KneeResult`, or its `KneesResult` from `robust_knees`. Indexing gives the same.
    roles : mapping
        What each column of a table was used for.

    Examples
    --------
    >>> from suffice import robust_knee
    >>> x = np.tile(np.arange(20), 2)
    >>> found = robust_knee(x, np.minimum(x, np.repeat([5, 8], 20)), by=np.repeat(["a", "b"], 20))
    >>> found["b"].knee_x, found.table()["knee_x"].to_list()
    (8, [5, 8])
    """

    by: str
    curves: dict[Any, CurveResult]
    roles: Roles = field(default_factory=Roles)

    def __getitem__(self, label: Any) -> CurveResult:
        # A file's labels are text, whatever they look like.
        return self.curves[label if label in self.curves else class_name(label)]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.curves)

    def __len__(self) -> int:
        return len(self.curves)

    def table(self) -> "pl.DataFrame":
        """Return the curves' own tables, one below the other, with the label first."""
        import polars as pl

        rows = [(label, row) for label, result in self.curves.items() for row in result.rows()]
        frame = pl.DataFrame([row for _, row in rows], infer_schema_length=None)
        name = f"{self.by}_label" if self.by in frame.columns else self.by
        return frame.insert_column(0, pl.Series(name, [label for label, _ in rows]))

    def plot(self) -> "Figure":
        """Return a figure with a panel for each curve, of which there may be 24."""
        from suffice.display.knee_plot import panels

        return panels({f"{self.by} = {label}": result.plot for label, result in self.curves.items()})

    def summary(self) -> Summary:
        results = self.curves.values()
        rows = [[str(label), result.n_points, result.headline()] for label, result in self.curves.items()]
        sharing: dict[str, list[str]] = {}
        for label, result in self.curves.items():
            for warning in result.warnings:
                sharing.setdefault(warning, []).append(str(label))
        first = next(iter(results))
        clear = sum(result.is_clear for result in results)
        return Summary(
            f"Curves of {first.y_name} with a knee: {clear:,} of {len(self):,}.",
            role_facts(self.roles, first.x_name),
            [Grid("Curves", [self.by, "points", "verdict"], rows)],
            [f"{listing(labels, 4)}: {warning}" for warning, labels in sharing.items()],
        )


def for_each_curve(
    readings: Readings,
    labels: NDArray[Any],
    by: str,
    detect: Callable[[Readings], CurveResult],
    refuse: Callable[[Readings, str], CurveResult],
) -> dict[Any, CurveResult]:
    """Analyse each label's rows. Bad input spoils only its own curve, unless it spoils them all."""
    if not labels.size:
        raise InputError(f"There are no rows to split by {by}.")
    curves, messages = {}, []
    for label, rows in _split(labels):
        own = readings.take(rows)
        try:
            curves[label] = detect(own)
        except InputError as error:
            curves[label] = refuse(own, str(error))
            messages.append(f"Among the rows where {by} is {label!r}: {error}")
    if len(messages) == len(curves):
        raise InputError(messages[0])
    return curves


def _split(labels: NDArray[Any]) -> Iterator[tuple[Any, Indices]]:
    distinct, codes = np.unique(labels, return_inverse=True)
    if distinct.dtype.kind == "M":
        distinct = distinct.astype("M8[us]")
    order = np.argsort(codes, kind="stable")
    for rows in sorted(np.split(order, run_starts(codes[order])[1:]), key=lambda rows: rows[0]):
        label = distinct[codes[rows[0]]].item()
        yield None if label == "" or label != label else label, rows
