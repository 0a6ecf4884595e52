"""What the knee detectors return."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from suffice.display.sketch import Mark, Sketch
from suffice.display.summary import Grid, Result, Summary, cell
from suffice.knees.config import Curvature, Direction
from suffice.knees.confirm import SegmentEvidence
from suffice.knees.reasons import Reason

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Kind = Literal["corner", "bend"]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Verdict(Result):
    """What one knee's result and several knees' have in common."""

    is_clear: bool
    reason: Reason | None = None
    detail: str
    feature_x: Any = None
    n_points: int
    n_missing: int
    outlier_indices: tuple[int, ...] = ()
    warnings: tuple[str, ...] = ()
    _sketch: Sketch

    @abstractmethod
    def _marks(self) -> list[Mark]:
        """Return the knees to draw."""

    def headline(self) -> str:
        """Return the verdict in one short line."""
        if self.feature_x is None:
            return f"No knee: {_ABSTENTIONS[self.reason]}"
        return f"No knee: {_ABSTENTIONS[self.reason]} at {self._sketch.x_name} = {spoken(self.feature_x)}"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the data, the fitted curve, each knee with its interval, and the verdict.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from suffice.display.knee_plot import draw_knees

        return draw_knees(ax, self._sketch, self.headline(), self._marks(), self.feature_x)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class KneeResult(Verdict):
    """One knee, or the reason why none is reported. Without a knee, the knee's own fields are None.

    Attributes
    ----------
    is_clear : bool
        Whether there is a knee.
    knee_x, knee_y
        The knee in the caller's units; `knee_y` is on the fitted curve.
    knee_index : int
        The position, in the caller's data, of the nearest sample.
    ci90 : tuple
        The 90% interval for `knee_x`.
    kind : {"corner", "bend"}
        A corner stays put when the range changes, and a smooth bend does not.
    half_range_x
        For a bend, where it lies once the outer half of its flat arm is cut off.
    curve, direction : str
        The shape that was found.
    slope_left, slope_right : float
        The mean slope of each arm of the fit: per unit of x, per day for dates, and per decade on a log axis.
    probability : float
        The posterior probability of the knee, or else of the likeliest shape, against a line with noise.
    confirmation : SegmentEvidence
        The classical checks at the knee, with the curve mirrored so that it is concave and increasing.
    reason : Reason
        Why there is no knee. `detail` says what was measured and what would help.
    feature_x
        The place of a level shift or a peak.
    n_points, n_missing, outlier_indices
        How many rows were usable, how many were not, and which usable ones were set aside.
    warnings : tuple of str
        What a reader of the result should know.
    """

    knee_x: Any = None
    knee_y: float | None = None
    knee_index: int | None = None
    ci90: tuple[Any, Any] | None = None
    kind: Kind | None = None
    half_range_x: Any = None
    curve: Curvature | None = None
    direction: Direction | None = None
    slope_left: float | None = None
    slope_right: float | None = None
    probability: float | None = None
    confirmation: SegmentEvidence | None = None

    def _marks(self) -> list[Mark]:
        return [] if self.ci90 is None or self.knee_y is None else [(self.knee_x, self.knee_y, self.ci90)]

    def headline(self) -> str:
        if self.ci90 is None:
            return super().headline()
        at, interval = spoken_interval(self.knee_x, self.ci90)
        return f"Knee at {self._sketch.x_name} = {at} (90% interval {interval})"

    def summary(self) -> Summary:
        facts: list[tuple[str, object]] = []
        if self.confirmation is not None and self.probability is not None:
            facts = [
                (f"{self._sketch.y_name} at the knee", self.knee_y),
                ("shape", f"{self.kind}, {self.curve} and {self.direction}"),
                ("slopes", f"{cell(self.slope_left)} before, {cell(self.slope_right)} after"),
                (
                    "against a line",
                    "probability over 0.999"
                    if self.probability > 0.999
                    else f"probability {self.probability:.3f}",
                ),
                ("confirmation", self.confirmation.describe()),
            ]
        return Summary(
            f"{self.headline()}. {self.detail}", [*facts, ("points", self.n_points)], (), self.warnings
        )


@dataclass(frozen=True)
class Knee:
    """One of several knees. The fields mean what they do in `KneeResult`; slopes run to the next knee."""

    knee_x: Any
    knee_y: float
    knee_index: int
    ci90: tuple[Any, Any]
    kind: Kind
    slope_left: float
    slope_right: float


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class KneesResult(Verdict):
    """Every knee of a curve, in order of x. The other fields mean what they do in `KneeResult`.

    Attributes
    ----------
    knees : tuple of Knee
        Empty if there is none; `reason` and `detail` then say why.
    level_shifts : tuple
        The first x after each jump.
    """

    knees: tuple[Knee, ...] = ()
    level_shifts: tuple[Any, ...] = ()

    def _marks(self) -> list[Mark]:
        return [(knee.knee_x, knee.knee_y, knee.ci90) for knee in self.knees]

    def headline(self) -> str:
        if not self.knees:
            return super().headline()
        places = ", ".join(spoken_interval(knee.knee_x, knee.ci90)[0] for knee in self.knees)
        count = "One knee" if len(self.knees) == 1 else f"{len(self.knees)} knees"
        return f"{count}, at {self._sketch.x_name} = {places}"

    def summary(self) -> Summary:
        names = [
            self._sketch.x_name,
            "90% interval",
            self._sketch.y_name,
            "kind",
            "slope before",
            "slope after",
        ]
        rows = [
            [
                *spoken_interval(knee.knee_x, knee.ci90),
                knee.knee_y,
                knee.kind,
                knee.slope_left,
                knee.slope_right,
            ]
            for knee in self.knees
        ]
        facts: list[tuple[str, object]] = [("points", self.n_points)]
        if self.level_shifts:
            facts.append(("level shifts", ", ".join(map(spoken, self.level_shifts))))
        grids = [Grid("Knees", names, rows)] if rows else []
        return Summary(f"{self.headline()}. {self.detail}", facts, grids, self.warnings)


_ABSTENTIONS: dict[Reason | None, str] = {
    Reason.TOO_FEW_POINTS: "too few points",
    Reason.CONSTANT: "the curve is constant",
    Reason.WITHIN_NOISE: "no bend stands out from the noise",
    Reason.WEAK_SLOPE_CHANGE: "the slope changes too little",
    Reason.LEVEL_SHIFT: "a level shift",
    Reason.PEAK: "the curve turns back",
    Reason.SEVERAL_BENDS: "the curve bends more than one way",
    Reason.SHAPE_MISMATCH: "not the shape that was asked for",
}


def spoken(value: Any, digits: int = 6) -> str:
    """Write an x value. Whole numbers take no separators, since they are often years."""
    if isinstance(value, float):
        whole = len(str(int(abs(value))))
        return f"{value:.{max(digits, whole) if whole < 16 else digits}g}"
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto"))
    return str(value).removesuffix(" 00:00:00")


def spoken_interval(value: Any, interval: tuple[Any, Any]) -> tuple[str, str]:
    """Write a value and its interval with enough digits to tell the interval's ends apart."""
    low, high = interval
    digits = 4
    if isinstance(low, float) and high > low:
        digits = min(max(int(np.log10(max(abs(low), abs(high)) / (high - low))) + 3, 3), 15)
    return spoken(value, digits), f"{spoken(low, digits)} to {spoken(high, digits)}"
