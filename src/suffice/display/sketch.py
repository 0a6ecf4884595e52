"""The plain arrays behind a knee plot. Results make them without importing Matplotlib."""

from dataclasses import dataclass
from typing import Any

Points = tuple[Any, Any]


@dataclass(frozen=True)
class Mark:
    """A place to point out. Marks of one label share an entry in the legend."""

    label: str
    x: Any
    y: float | None
    interval: tuple[Any, Any] | None


@dataclass(frozen=True, eq=False)
class Sketch:
    x_name: str
    y_name: str
    x_whole: bool
    x_log: bool
    y_log: bool
    points: Points
    outliers: Points
    fit: Points
