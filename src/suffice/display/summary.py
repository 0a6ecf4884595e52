"""What a result says about itself. The terminal, the notebook and the page all show one `Summary`."""

import dataclasses
import enum
import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

WIDTH = 100
MOST_TABLE_ROWS = 40


@dataclass(frozen=True)
class Grid:
    """A small table. Cells are text or numbers."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def is_text(self) -> list[bool]:
        """Per column, whether it is text (set flush left) or numbers (flush right)."""
        return [any(isinstance(row[j], str) for row in self.rows) for j in range(len(self.header))]


@dataclass(frozen=True)
class Summary:
    """The verdict first, then named facts, tables, and warnings in whole sentences."""

    verdict: str
    facts: Sequence[tuple[str, object]] = ()
    grids: Sequence[Grid] = ()
    warnings: Sequence[str] = ()

    def extended(
        self,
        facts: Sequence[tuple[str, object]] = (),
        grids: Sequence[Grid] = (),
        warnings: Sequence[str] = (),
    ) -> "Summary":
        return Summary(
            self.verdict, [*self.facts, *facts], [*self.grids, *grids], [*self.warnings, *warnings]
        )

    def text(self) -> str:
        parts = [_wrap(self.verdict)]
        if self.facts:
            width = max(len(cell(name)) for name, _ in self.facts)
            parts.append("\n".join(_wrap(value, f"  {cell(name):{width}}  ") for name, value in self.facts))
        parts += [_grid_text(grid) for grid in self.grids]
        if self.warnings:
            parts.append("\n".join(_wrap(warning, "Warning: ") for warning in self.warnings))
        return "\n\n".join(parts)

    def html(self) -> str:
        from suffice.display.pages import fragment

        return fragment(self)


class Result(ABC):
    """Base of every result. Subclasses are declared `@dataclass(frozen=True, repr=False, eq=False)`."""

    @abstractmethod
    def summary(self) -> Summary:
        """Return what printing the result shows."""

    def to_dict(self) -> dict[str, Any]:
        """Return the public fields as values that `json.dumps` accepts. NaN and infinity become None."""
        return _public_fields(self)

    def __repr__(self) -> str:
        return self.summary().text()

    def _repr_html_(self) -> str:
        return self.summary().html()


def cell(value: object) -> str:
    """Format one value. Control characters in users' text are spelled out, so it stays text."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    if isinstance(value, int):
        return f"{value:,}"
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def plain(value: Any) -> Any:
    """Turn arrays, enums, dates and dataclasses into JSON's types."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        return _public_fields(value)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "dtype") and hasattr(value, "astype"):  # NumPy, without paying for its import
        kind = value.dtype.kind
        listed = (value.astype(str) if kind in "mM" else value).tolist()
        return listed if kind in "iub" else plain(listed)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _public_fields(value: Any) -> dict[str, Any]:
    names = [field.name for field in dataclasses.fields(value) if not field.name.startswith("_")]
    return {name: plain(getattr(value, name)) for name in names}


def _wrap(value: object, lead: str = "") -> str:
    return textwrap.fill(
        cell(value),
        WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _grid_text(grid: Grid) -> str:
    rows = [[cell(value) for value in row] for row in (grid.header, *grid.rows[:MOST_TABLE_ROWS])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = [f"{'<' if text else '>'}{width}" for text, width in zip(grid.is_text(), widths, strict=True)]
    lines = ["  " + "  ".join(map(format, row, layout)).rstrip() for row in rows]
    if len(grid.rows) > MOST_TABLE_ROWS:
        lines.append(f"  and {len(grid.rows) - MOST_TABLE_ROWS:,} more rows")
    return "\n".join([cell(grid.title), *lines])
