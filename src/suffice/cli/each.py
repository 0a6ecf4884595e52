"""`suffice bin --outcome COLUMN --each`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from suffice.cli.options import Words, names
from suffice.cli.output import check_outputs, show, write_page
from suffice.core.errors import InputError

if TYPE_CHECKING:
    from suffice.tables import Table

TREND_WORDS: dict[str, Any] = {"yes": True, "true": True, "no": False, "false": False}


@dataclass(frozen=True, kw_only=True)
class EachOptions:
    """Bins of each feature on its own.

    Parameters
    ----------
    each
        Bin every column on its own against --outcome, and rank them. --cuts can name the columns.
    monotone
        auto, yes, no, increasing, decreasing, peak or valley; or for one column, NAME=TREND.
    special
        Codes that get a bin of their own, such as -999; or for one column, NAME=CODE.
    categorical
        Columns whose numbers are labels.
    max_bins
        The most intervals or groups of a feature.
    event
        The class whose rate is measured. Of two, by default the later in sorted order.
    status
        Makes --outcome a survival time. This column is 1 for an event, and 0 for a censored time.
    counts
        The weights say how many rows each stands for.
    p_values
        Add each feature's p-value, and in JSON each cut's interval.
    later
        A later table. Say how far its rows have drifted between the bins.
    """

    each: bool = False
    monotone: Words = None
    special: Words = None
    categorical: Words = None
    max_bins: int | None = None
    event: str | None = None
    status: str | None = None
    counts: bool = False
    p_values: bool = False
    later: Words = None


Each = Annotated[EachOptions, Parameter(name="*", group="Each feature")]
TOGETHER = EachOptions()


def bin_each(
    table: "Table",
    outcome: str,
    each: EachOptions,
    options: dict[str, Any],
    reading: Any,
    output: Path | None,
    report: Path | None,
    as_json: bool,
) -> None:
    from suffice.api.outcomes import bin_features

    later = reading.open(each.later) if each.later else None
    inputs = [*table.paths, *(later.paths if later else ())]
    check_outputs([output, report], inputs)
    trends = _by_column(table, each.monotone)
    if any(len(own) > 1 for own in trends.values()):
        raise InputError("--monotone takes one trend for all columns, and one for each that it names.")
    codes = {name: list(map(_code, own)) for name, own in _by_column(table, each.special).items()}
    bins = bin_features(
        table,
        (outcome, each.status) if each.status else outcome,
        monotone={name: TREND_WORDS.get(own.lower(), own.lower()) for name, [own] in trends.items()},
        special={name: own + codes.get(..., []) for name, own in codes.items()},
        categorical=names(each.categorical, table.columns),
        max_bins=each.max_bins,
        event=each.event,
        counts=each.counts,
        **options,
    )
    weight = options["weights"] or None
    drift = bins.drift(later, later.matrix([weight]) if weight else None) if later else None

    def summary(detail: str) -> Any:
        own = bins.summary(p_values=each.p_values, detail=detail).extended(
            [("Rule", output)] if output else []
        )
        if drift is None:
            return own
        moved = drift.summary()
        return replace(own, verdict=f"{own.verdict} {moved.verdict}", grids=[*moved.grids, *own.grids])

    if output:
        bins.save(output, inputs=inputs)
    if report:
        write_page(report, summary("all"), bins.plots(), inputs)
    fields = bins.to_dict(p_values=each.p_values) if as_json else {}
    show(summary("best"), fields | ({"drift": drift} if drift else {}), as_json)


def _by_column(table: "Table", words: list[str] | None) -> dict[Any, list[str]]:
    """Read words such as -999 or income=-1,-2. Those without a name go under the key `...`."""
    found: dict[Any, list[str]] = {}
    for word in words or ():
        name, _, values = word.rpartition("=")
        found.setdefault(table.find(name) if name else ..., []).extend(values.split(","))
    return found


def _code(text: str) -> float | str:
    """A label such as 007 keeps its spelling."""
    try:
        number = float(text)
    except ValueError:
        return text
    return number if text in (repr(number), repr(number).removesuffix(".0")) else text
