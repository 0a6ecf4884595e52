"""The parts that a result lists: knees, changes and segments."""

from dataclasses import dataclass
from typing import Any, Literal

Interval = tuple[Any, Any]


@dataclass(frozen=True)
class Knee:
    """One of several knees, or a candidate for one.

    Attributes
    ----------
    knee_x, knee_y
        The knee in the caller's units; `knee_y` is on the fitted curve.
    knee_index : int
        The position, in the caller's data, of the nearest sample.
    ci90, interval : tuple
        The intervals for `knee_x`, at 90% and at the result's `confidence`.
    kind : {"corner", "bend"}
        A sharp or a rounded change of slope.
    slope_left, slope_right : float
        The slope on each side: per unit of x, per day for times, and per decade on a log axis.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> x = np.arange(60)
    >>> y = np.interp(x, [0, 20, 59], [0, 10, 12]) + np.random.default_rng(0).normal(0, 0.05, 60)
    >>> [knee.knee_x for knee in sf.robust_knees(x, y).knees]
    [20]
    """

    knee_x: Any
    knee_y: float
    knee_index: int
    ci90: Interval
    kind: Literal["corner", "bend"]
    slope_left: float
    slope_right: float
    interval: Interval


@dataclass(frozen=True)
class Change:
    """One change of a curve, in the caller's units.

    Attributes
    ----------
    kind : {"corner", "bend", "jump", "ramp"}
        A sharp or a rounded change of slope; or a change of level, between two samples or over a few.
    x, y, index
        Its place, the fitted value there, and the position of the nearest sample in the caller's data. A jump
        or a ramp is placed at the first sample that is nearer the new level.
    ci90, interval : tuple
        The intervals for `x`, at 90% and at the result's `confidence`. A ramp's are its two ends.
    slope_left, slope_right : float
        The slopes of the segments beside it.
    shift : float
        The change in y over a jump or a ramp, and 0 at a knee.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> x = np.arange(90)
    >>> y = np.minimum(x, 20) / 2 + 5 * (x >= 60) + np.random.default_rng(0).normal(0, 0.05, 90)
    >>> [change.kind for change in sf.robust_knees(x, y).changes]
    ['corner', 'jump']
    """

    kind: Literal["corner", "bend", "jump", "ramp"]
    x: Any
    y: float
    index: int
    ci90: Interval
    interval: Interval
    slope_left: float
    slope_right: float
    shift: float


@dataclass(frozen=True)
class Segment:
    """A straight piece between two changes.

    Attributes
    ----------
    start, stop
        Its ends in x.
    slope, slope_error : float
        The least-squares slope and its standard error, which allows for correlated noise and for the changes'
        places being fitted. Per unit of x, per day for dates, and in decades on a log axis.
    ci90, interval : tuple of float
        The intervals for `slope`, at 90% and at the result's `confidence`.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> x = np.arange(60)
    >>> y = np.interp(x, [0, 20, 59], [0, 10, 12]) + np.random.default_rng(0).normal(0, 0.05, 60)
    >>> [round(segment.slope, 2) for segment in sf.robust_knees(x, y).segments]
    [0.5, 0.05]
    """

    start: Any
    stop: Any
    slope: float
    slope_error: float
    ci90: tuple[float, float]
    interval: tuple[float, float]
