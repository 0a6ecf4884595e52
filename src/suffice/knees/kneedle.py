"""Kneedle, behind the interface of the kneed package (Kevin Arvai).

The algorithm is from Satopää, Albrecht, Irwin and Raghavan, "Finding a 'Kneedle' in a Haystack" (2011). It
answers on noise and on straight lines too; `robust_knee` does not.
"""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from suffice.core.errors import InputError
from suffice.knees.config import (
    Curvature,
    Direction,
    Floats,
    Indices,
    check_choice,
    check_number,
    check_shape,
)
from suffice.knees.inputs import read_columns, run_lengths, run_starts, usable_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class KneeLocator:
    """Locate a knee by Kneedle, with kneed's arguments and attributes.

    Unlike kneed, it sorts the points, leaves out missing values, averages repeated x values and, when the
    shape is not given, infers it. Told the wrong shape, it gives None and never an end point.

    Parameters
    ----------
    x, y : array_like
        The curve.
    S : float
        Sensitivity: how many mean steps of x the difference curve must fall after a knee.
    curve : {"concave", "convex"}, optional
    direction : {"increasing", "decreasing"}, optional
        The shape.
    interp_method : {"interp1d", "polynomial"}
        Use y as it is, or smooth it with a polynomial of degree `polynomial_degree`.
    online : bool
        Report the last knee on the way from the steep end, and not the first.

    Attributes
    ----------
    knee, knee_y, norm_knee, norm_knee_y
        The knee, in the caller's units and on the difference curve's axes, or None.
    all_knees, all_knees_y, all_norm_knees, all_norm_knees_y : list
        Every knee, in the order found. Each of these eight names also exists with ``elbow`` for ``knee``.
    x, y, N, Ds_y, x_normalized, y_normalized, x_difference, y_difference, maxima_indices, minima_indices, Tmx
        The working arrays, as in kneed.

    Examples
    --------
    >>> import suffice as sf
    >>> inertia = [90, 52, 25, 9, 8, 7.2, 6.6, 6.1, 5.7, 5.4]
    >>> int(sf.KneeLocator(range(1, 11), inertia, curve="convex", direction="decreasing").knee)
    4
    """

    def __init__(
        self,
        x: Any,
        y: Any,
        S: float = 1.0,
        curve: Curvature | None = None,
        direction: Direction | None = None,
        interp_method: Literal["interp1d", "polynomial"] = "interp1d",
        online: bool = False,
        polynomial_degree: int = 7,
    ) -> None:
        check_number("S", S, low=0)
        check_choice("interp_method", interp_method, ("interp1d", "polynomial"))
        check_number("polynomial_degree", polynomial_degree, low=1, whole=True)
        check_shape(curve, direction)
        self.S, self.interp_method, self.online = S, interp_method, online
        self.polynomial_degree = polynomial_degree
        self.x, numbers, self.y = _points(x, y)
        self.N = numbers.size
        self.x_normalized = _unit(numbers)
        self.Ds_y = self.y
        if interp_method == "polynomial":
            degree = min(polynomial_degree, self.N - 1)
            self.Ds_y = np.polynomial.Chebyshev.fit(self.x_normalized, self.y, degree)(self.x_normalized)
        level = _unit(self.Ds_y)
        own_direction = "increasing" if level[-1] >= level[0] else "decreasing"
        bulge = np.trapezoid(level, self.x_normalized) - (level[0] + level[-1]) / 2
        own_curve = "concave" if bulge >= 0 else "convex"
        self.direction = direction or own_direction
        self.curve = curve or own_curve

        # Make the curve concave and increasing.
        self._reversed = (self.curve == "concave") != (self.direction == "increasing")
        level = level if self.curve == "concave" else level.max() - level
        self.y_normalized = level[::-1] if self._reversed else level
        if self._reversed:
            self.x_normalized = 1 - self.x_normalized[::-1]
        self.x_difference = self.x_normalized.copy()
        self.y_difference = self.y_normalized - self.x_normalized
        self.maxima_indices = _summits(self.y_difference)
        self.minima_indices = _summits(-self.y_difference)
        self.x_difference_maxima = self.x_difference[self.maxima_indices]
        self.y_difference_maxima = self.y_difference[self.maxima_indices]
        self.x_difference_minima = self.x_difference[self.minima_indices]
        self.y_difference_minima = self.y_difference[self.minima_indices]
        self.Tmx = self.y_difference_maxima - S * np.diff(self.x_normalized).mean()

        found = self._confirmed() if level.any() else np.empty(0, np.intp)
        if (self.curve, self.direction) != (own_curve, own_direction):
            # Told the wrong shape, the difference curve peaks at an end, which is no knee.
            found = found[(found > 0) & (found < self.N - 1)]
        found = found if online else found[:1]
        rows = self.N - 1 - found if self._reversed else found
        self.all_knees = self.all_elbows = list(self.x[rows])
        self.all_knees_y = self.all_elbows_y = list(self.y[rows])
        self.all_norm_knees = self.all_norm_elbows = list(self.x_normalized[found])
        self.all_norm_knees_y = self.all_norm_elbows_y = list(self.y_normalized[found])
        self.knee = self.elbow = _last(self.all_knees)
        self.knee_y = self.elbow_y = _last(self.all_knees_y)
        self.norm_knee = self.norm_elbow = _last(self.all_norm_knees)
        self.norm_knee_y = self.norm_elbow_y = _last(self.all_norm_knees_y)

    def __repr__(self) -> str:
        return (
            f"KneeLocator(knee={self.knee}, curve={self.curve!r}, direction={self.direction!r}, S={self.S})"
        )

    def _confirmed(self) -> Indices:
        """Return the maxima after which the difference falls below the threshold, before the next extreme."""
        maxima, is_minimum = self.maxima_indices, np.zeros(self.N, bool)
        is_minimum[self.minima_indices] = True
        is_extreme = is_minimum.copy()
        is_extreme[maxima] = True
        following = np.append(np.flatnonzero(is_extreme), self.N - 1)[is_extreme.cumsum()[maxima]]
        # Between two extremes the difference only falls, so its last value there is its lowest.
        return np.asarray(maxima[(self.y_difference[following] < self.Tmx) & ~is_minimum[maxima]])

    def find_knee(self) -> tuple[Any, Any]:
        """Return `knee` and `norm_knee`."""
        return self.knee, self.norm_knee

    def plot_knee(
        self,
        figsize: tuple[float, float] | None = None,
        title: str = "Knee Point",
        xlabel: str | None = None,
        ylabel: str | None = None,
    ) -> "Axes":
        """Draw the curve and its knee on a new figure."""
        from suffice.display.knee_plot import draw_kneedle

        return draw_kneedle(self.x, {"data": self.y}, self.knee, figsize, (title, xlabel, ylabel))

    def plot_knee_normalized(
        self,
        figsize: tuple[float, float] | None = None,
        title: str = "Normalized Knee Point",
        xlabel: str | None = None,
        ylabel: str | None = None,
    ) -> "Axes":
        """Draw the normalized curve, the difference curve and the knee on a new figure."""
        from suffice.display.knee_plot import draw_kneedle

        lines = {"normalized curve": self.y_normalized, "difference curve": self.y_difference}
        return draw_kneedle(self.x_normalized, lines, self.norm_knee, figsize, (title, xlabel, ylabel))


def find_shape(x: Any, y: Any) -> tuple[Direction, Curvature]:
    """Say which way a curve runs and bends, as kneed's function of this name does.

    Parameters
    ----------
    x, y : array_like
        The curve, in any order.

    Returns
    -------
    direction : {"increasing", "decreasing"}
        The sign of the least-squares slope.
    curve : {"concave", "convex"}
        Concave if the middle 60% of the points lie above that line, on average.

    Examples
    --------
    >>> find_shape(range(1, 7), [90, 40, 20, 12, 10, 9])
    ('decreasing', 'convex')
    """
    _, numbers, means = _points(x, y)
    across, up = _unit(numbers), _unit(means)
    line = np.polyfit(across, up, 1)
    middle = (up - np.polyval(line, across))[across.size // 5 : 4 * across.size // 5]
    return "increasing" if line[0] > 0 else "decreasing", "concave" if middle.mean() > 0 else "convex"


def _points(x: Any, y: Any) -> tuple[Any, Floats, Floats]:
    """Return the distinct x values as given and as numbers, in order, and the mean y of each."""
    x_column, y_column = read_columns(x, y)
    rows = usable_rows(x_column, y_column)
    starts = run_starts(x_column.numbers[rows])
    if starts.size < 2:
        raise InputError(f"Kneedle needs 2 distinct x values with a y, and there are {starts.size}.")
    means = np.add.reduceat(y_column.numbers[rows], starts) / run_lengths(starts, rows.size)
    return x_column.given[rows[starts]], x_column.numbers[rows[starts]], means


def _unit(values: Floats) -> Floats:
    return np.asarray((values - values.min()) / (np.ptp(values) or 1))


def _summits(values: Floats) -> Indices:
    padded = np.concatenate([values[:1], values, values[-1:]])
    return np.flatnonzero((values >= padded[:-2]) & (values >= padded[2:]))


def _last(values: list[Any]) -> Any:
    return values[-1] if values else None
