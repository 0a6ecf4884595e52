"""Numbers that carry a unit, such as 206.9 ms, and durations, such as 00:01:40."""

import re

import polars as pl

_NUMBER = r"[-+−]?[0-9.,]*[0-9](?:[eE][-+]?[0-9]+)?"
# Without a space only these count, because 2b, 3j, 1L and 5A are the names of groups.
_ATTACHED = r"[nuµμm]?s|secs?|min|hrs?|[nuµμmck]m|[mk]g|[kKMGT]i?B|[kMG]?Hz|[kMGT]?eV|[mk][VAW]|°[CF]?"
_SPACED = r"[^\s0-9.,:+−-]\S{0,11}"
_QUANTITY = rf"^{_NUMBER}(?:\s({_SPACED})|({_ATTACHED}))$"
is_quantity = re.compile(_QUANTITY).match
# As pandas, Python and clocks write them, or in ISO 8601. 01:40 alone could be minutes or hours.
_CLOCK = (
    r"(?:(?P<days>-?[0-9]+) days?,? \+?)?(?P<minus>-)?"
    r"(?P<hours>[0-9]+):(?P<minutes>[0-5][0-9]):(?P<seconds>[0-5][0-9](?:[.,][0-9]+)?)"
)
# pandas leaves the clock out of a column of whole days.
_DAYS = r"(-?[0-9]+(?:\.[0-9]+)?) days?"
_ISO = (
    r"(?P<minus>-)?P(?:(?P<days>[0-9]+)D)?"
    r"(?:T(?:(?P<hours>[0-9]+)H)?(?:(?P<minutes>[0-9]+)M)?(?:(?P<seconds>[0-9]+(?:\.[0-9]+)?)S)?)?"
)


def is_duration(cell: str) -> bool:
    return len(cell) > 2 and bool(re.fullmatch(_CLOCK if ":" in cell else f"{_ISO}|{_DAYS}", cell))


def durations(cells: pl.Series) -> pl.Series:
    """Float64 seconds, with null for every cell that is not a duration."""
    cells = cells.str.strip_chars()
    clock, iso = (cells.str.extract_groups(f"^{pattern}$").struct.unnest() for pattern in (_CLOCK, _ISO))
    parts = {
        name: pl.col(name).str.replace(",", ".").cast(pl.Float64)
        for name in ("days", "hours", "minutes", "seconds")
    }
    days = 86_400 * parts["days"]
    time = pl.sum_horizontal(3600 * parts["hours"], 60 * parts["minutes"], parts["seconds"])
    total = pl.when(pl.any_horizontal(part.is_not_null() for part in parts.values())).then(
        days.fill_null(0) + time
    )
    signed = pl.when(pl.col("minus").is_null()).then(total).otherwise(-total)
    seconds = clock.select(signed).to_series().fill_null(iso.select(signed).to_series())
    return seconds.fill_null(86_400 * cells.str.extract(f"^{_DAYS}$").cast(pl.Float64)).alias("")


def common_unit(cells: pl.Series) -> str | None:
    """The unit of a column in which most cells have one, and none has another."""
    groups = cells.str.extract_groups(_QUANTITY).struct.unnest()
    units = groups.select(pl.coalesce(pl.all())).to_series().drop_nulls()
    return str(units[0]) if 2 * len(units) >= len(cells) and units.n_unique() == 1 else None


def without_unit(cells: pl.Series, unit: str) -> pl.Series:
    """The number in each cell. A cell that lacks the unit gives null, unless it is 0."""
    text = pl.first().str.strip_chars()
    number = pl.when(text.str.ends_with(unit) | (text == "0")).then(
        text.str.strip_suffix(unit).str.strip_chars()
    )
    return cells.to_frame().select(number).to_series()
