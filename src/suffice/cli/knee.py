"""`suffice knee`: the knee of a curve in a file, or of each curve in it."""

from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from suffice.cli.output import AsJson, Report, check_outputs, show, write_page
from suffice.cli.reading import AUTOMATIC, Reading
from suffice.core.errors import InputError, listing
from suffice.display.summary import Grid, Summary

if TYPE_CHECKING:
    from suffice.knees.results import Verdict
    from suffice.tables import Table


def knee(
    files: list[str],
    /,
    *,
    x: str | None = None,
    y: str | None = None,
    by: str | None = None,
    every: Annotated[bool, Parameter(name="--all")] = False,
    log_x: bool = False,
    log_y: bool = False,
    curve: Literal["concave", "convex"] | None = None,
    direction: Literal["increasing", "decreasing"] | None = None,
    min_probability: float = 0.9,
    plot: Path | None = None,
    report: Report = None,
    as_json: AsJson = False,
    reading: Reading = AUTOMATIC,
) -> None:
    """Find where a curve stops paying off, or say why there is no such point.

    Parameters
    ----------
    files
        A table, several with the same columns, or - for standard input.
    x
        The column of x values: numbers or dates. By default the first one; with only a y, 0, 1, 2 and so on.
    y
        The column of y values. Needed if more than one could be meant.
    by
        A column that names the curve that each row belongs to.
    every
        Find every change of slope.
    log_x
        Seek the knee on a log x axis.
    log_y
        Seek the knee on a log y axis.
    curve
        Report a knee only if it bends this way.
    direction
        Report a knee only if the curve runs this way.
    min_probability
        The probability that a knee needs to be reported.
    plot
        Draw the data, the fit and the verdict in this file, such as knee.png or knee.pdf.
    """
    from suffice.api.knees import BY, X, Y, curve_roles
    from suffice.knees.config import RobustKneeConfig
    from suffice.knees.several import robust_knees
    from suffice.knees.single import robust_knee

    if every and (curve or direction):
        raise InputError("--all finds knees of any shape. Leave out --curve and --direction, or --all.")
    config = RobustKneeConfig(
        x_scale="log" if log_x else "linear",
        y_scale="log" if log_y else "linear",
        min_probability=min_probability,
    )
    table = reading.open(files)
    check_outputs([plot, report], table.paths)
    roles = curve_roles(table, x, y, by)
    x, [y], by = roles.one(X), roles.of(Y), roles.one(BY)

    def detect(*columns: Any) -> "Verdict":
        if every:
            return robust_knees(*columns, config=config)
        return robust_knee(*columns, curve=curve, direction=direction, config=config)

    results = dict(_verdicts(table, [y] if x is None else [x, y], by, detect))
    fields: dict[str, Any] = {"x_column": x, "y_column": y, "roles": roles}
    if by is None:
        summary, fields = results[""].summary(), results[""].to_dict() | fields
    else:
        summary = _overview(results, by, y)
        fields |= {"by": by, "curves": results}
    summary = summary.extended(roles.facts() if x else [("X", "the rows' positions, from 0"), *roles.facts()])
    drawers = {f"{by} = {name}" if by else "": result.plot for name, result in results.items()}
    if plot:
        from suffice.display.knee_plot import panels
        from suffice.display.style import save_figure

        save_figure(panels(drawers), plot, table.paths)
    if report:
        from suffice.display.knee_plot import MOST_PANELS

        shown = {name or "The curve": draw for name, draw in list(drawers.items())[:MOST_PANELS]}
        note = [("Plots", f"the first {len(shown)} curves")] * (len(shown) < len(drawers))
        write_page(report, summary.extended(note), shown, table.paths)
    show(summary, fields, as_json)


def _verdicts(
    table: "Table", names: list[str], by: str | None, detect: Callable[..., "Verdict"]
) -> Iterator[tuple[str, "Verdict"]]:
    """Yield each curve's name and result, in order of first appearance. A lone curve's name is empty."""
    import numpy as np
    import polars as pl

    from suffice.knees.inputs import check_length

    counts = [table.n_rows] if table.n_rows else accumulate(len(chunk) for _, _, chunk in table.chunks([]))
    for count in counts:
        check_length(table.name, count)
    labels = [] if by is None else [by]
    data = table.read(names + labels, labels=labels)
    # A series carries its name into the result's messages and plot.
    columns = [pl.Series(name, data[name]) for name in names]
    if by is None:
        yield "", detect(*columns)
        return
    order = np.argsort(data[by], kind="stable")
    groups = np.split(order, np.unique(data[by][order], return_index=True)[1][1:])
    for rows in sorted(groups, key=lambda rows: rows[0]):
        name = str(data[by][rows[0]])
        try:
            yield name, detect(*(column[rows] for column in columns))
        except InputError as error:
            raise InputError(f"Among the rows where {by} is {name!r}: {error}") from None


def _overview(results: Mapping[str, "Verdict"], by: str, y: str) -> Summary:
    clear = sum(result.is_clear for result in results.values())
    rows = [[name, result.n_points, result.headline()] for name, result in results.items()]
    sharing: dict[str, list[str]] = {}
    for name, result in results.items():
        for warning in result.warnings:
            sharing.setdefault(warning, []).append(name)
    return Summary(
        f"Curves of {y} with a knee: {clear:,} of {len(results):,}.",
        grids=[Grid("Curves", [by, "points", "verdict"], rows)],
        warnings=[f"{listing(names, 4)}: {warning}" for warning, names in sharing.items()],
    )
