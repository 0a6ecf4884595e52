"""`suffice knee`: the knee of a curve in a file, or of each curve in it."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from suffice.cli.output import AsJson, Report, check_outputs, show, write_page
from suffice.cli.reading import AUTOMATIC, Reading
from suffice.core.errors import InputError
from suffice.core.files import all_or_nothing


def knee(
    files: list[str],
    /,
    *,
    x: str | None = None,
    y: str | None = None,
    by: str | None = None,
    every: Annotated[bool, Parameter(name="--all")] = False,
    knees: int | None = None,
    sigma: str | None = None,
    quantile: float | None = None,
    log_x: bool = False,
    log_y: bool = False,
    curve: Literal["concave", "convex"] | None = None,
    direction: Literal["increasing", "decreasing"] | None = None,
    min_probability: float = 0.9,
    confidence: float = 0.9,
    output: Path | None = None,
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
        Find every change: corners, bends, jumps and ramps, and the slopes between them.
    knees
        Fit a broken line with exactly this many corners.
    sigma
        The column of y's known standard errors, or one number for all.
    quantile
        y holds raw readings, and the curve is this quantile of them at each x, such as 0.95.
    log_x
        Seek the knee on a log x axis.
    log_y
        Seek the knee on a log y axis.
    curve
        Report a knee only if it bends this way. Among several changes, this chooses one.
    direction
        Report a knee only if the curve runs this way.
    min_probability
        The probability that a knee needs to be reported.
    confidence
        The level of the intervals.
    output
        Write the table of knees to this file: .csv, .tsv, .parquet or .xlsx.
    plot
        Draw the data, the fit and the verdict in this file, such as knee.png or knee.pdf.
    """
    from suffice.api.knees import X, Y, robust_knee, robust_knees
    from suffice.knees.config import RobustKneeConfig
    from suffice.knees.many import KneeTable

    is_several = every or knees is not None
    if is_several and (curve or direction):
        raise InputError("--all and --knees find knees of any shape. Leave out --curve and --direction.")
    options: dict[str, Any] = {
        "x_scale": "log" if log_x else "linear",
        "y_scale": "log" if log_y else "linear",
        "quantile": quantile,
        "confidence": confidence,
        "config": RobustKneeConfig(min_probability=min_probability),
    }
    table = reading.open(files)
    check_outputs([output, plot, report], table.paths)
    options |= {
        "data": table,
        "by": by,
        "sigma": sigma if sigma is None or table.has(sigma) else _number(sigma),
    }
    result: Any
    if is_several:
        result = robust_knees(x, y, n_knees=knees, **options)
    else:
        result = robust_knee(x, y, curve=curve, direction=direction, **options)

    summary = result.summary()
    drawers = {"": result.plot}
    if isinstance(result, KneeTable):
        drawers = {f"{result.by} = {label}": one.plot for label, one in result.items()}
    with all_or_nothing():
        if output:
            from suffice.tables.writing import write_frame

            write_frame(result.table(), output, table.paths)
        if plot:
            from suffice.display.knee_plot import panels
            from suffice.display.style import save_figure

            save_figure(panels(drawers), plot, table.paths)
        if report:
            from suffice.display.knee_plot import MOST_PANELS

            shown = {name or "The curve": draw for name, draw in list(drawers.items())[:MOST_PANELS]}
            notes = [("Plots", f"the first {len(shown)} curves")] if len(shown) < len(drawers) else []
            write_page(report, summary.extended(notes), shown, table.paths)
    names = {"x_column": result.roles.one(X), "y_column": result.roles.one(Y)}
    show(summary, result.to_dict() | names, as_json)


def _number(text: str) -> float | str:
    """Return the number that `text` spells. Other text is left to be refused as a column's name."""
    try:
        return float(text)
    except ValueError:
        return text
