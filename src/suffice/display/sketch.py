"""The plain arrays behind a knee plot. Results hold them without importing Matplotlib."""

from dataclasses import dataclass
from typing import Any

Points = tuple[Any, Any]
Mark = tuple[Any, float, tuple[Any, Any]]  # a knee's x, y and interval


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
