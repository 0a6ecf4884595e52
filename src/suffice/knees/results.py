"""What the knee detectors return."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from suffice.core.roles import Roles
from suffice.display.sketch import Mark
from suffice.display.summary import Grid, Result, Summary, cell, plain
from suffice.knees.config import Curvature, Direction, Floats
from suffice.knees.confirm import Confirmation, SegmentEvidence
from suffice.knees.fitted import FittedCurve
from suffice.knees.reasons import Reason
from suffice.knees.records import Change, Interval, Knee, Segment
from suffice.knees.wording import ABSTENTIONS, format_interval, format_probability, format_x, role_facts

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CurveResult(Result):
    """What one knee's result and several knees' have in common."""

    is_clear: bool
    reason: Reason | None = None
    detail: str
    feature_x: Any = None
    candidate: Knee | None = None
    probability: float | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    confidence: float
    n_points: int
    n_missing: int
    outlier_indices: tuple[int, ...] = ()
    warnings: tuple[str, ...] = ()
    roles: Roles = field(default_factory=Roles)
    _fitted: FittedCurve

    @property
    def x_name(self) -> str:
        return self._fitted.readings.x.name

    @property
    def y_name(self) -> str:
        return self._fitted.readings.y.name

    def predict(self, x: Any) -> Any:
        """Return the fitted curve at `x`, in the caller's units. Beyond the data, its ends go on straight.

        Parameters
        ----------
        x : scalar or array_like
            Numbers, dates or durations, as in the fit.

        Returns
        -------
        float or numpy.ndarray
            NaN where x is missing, or is not positive on a log axis.

        Examples
        --------
        >>> from suffice import robust_knees
        >>> round(robust_knees(np.minimum(range(40), 10)).predict(7.5), 3)
        7.5
        """
        return self._fitted.predict(x)

    @property
    def residuals(self) -> Floats:
        """y less the fitted curve, for each of the caller's rows. NaN where a row has no point."""
        return self._fitted.residuals()

    def table(self) -> "pl.DataFrame":
        """Return a Polars frame with a row for each change, or one row with the reason for having none.

        Its columns are `is_clear`, `knee_x`, `low` and `high` (the interval), `knee_y`, `kind`, `slope_left`,
        `slope_right`, `probability`, `reason`, `candidate_x`, `n_points` and `detail`.
        """
        import polars as pl

        return pl.DataFrame(self.rows(), infer_schema_length=None)

    @abstractmethod
    def rows(self) -> list[dict[str, Any]]:
        """Return the rows of `table`."""

    def _row(
        self, found: "KneeResult | Change | None", x: Any = None, y: float | None = None
    ) -> dict[str, Any]:
        low, high = (found and found.interval) or (None, None)
        return {
            "is_clear": self.is_clear,
            "knee_x": _cell(x),
            "low": _cell(low),
            "high": _cell(high),
            "knee_y": y,
            "kind": found and found.kind,
            "slope_left": found and found.slope_left,
            "slope_right": found and found.slope_right,
            "probability": self.probability,
            "reason": self.reason and self.reason.name,
            "candidate_x": self.candidate and _cell(self.candidate.knee_x),
            "n_points": self.n_points,
            "detail": self.detail,
        }

    @abstractmethod
    def _marks(self) -> list[Mark]:
        """Return the changes to draw."""

    def headline(self) -> str:
        """Return the verdict in one short line."""
        if self.feature_x is None:
            return f"No knee: {ABSTENTIONS[self.reason]}"
        return f"No knee: {ABSTENTIONS[self.reason]} at {self.x_name} = {format_x(self.feature_x)}"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the data, the fitted curve, each change with its interval, and the verdict.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from suffice.display.knee_plot import draw_knees

        marks = self._marks()
        if not marks and self.feature_x is not None:
            marks = [
                Mark("peak" if self.reason is Reason.PEAK else "level shift", self.feature_x, None, None)
            ]
        elif not marks and self._shown_candidate is not None:
            candidate = self._shown_candidate
            marks = [Mark("candidate", candidate.knee_x, None, candidate.interval)]
        return draw_knees(ax, self._fitted.sketch(), self.headline(), marks, self._level)

    @property
    def _level(self) -> str:
        return f"{100 * self.confidence:.4g}% interval"

    @property
    def _shown_candidate(self) -> Knee | None:
        """The candidate, unless the curve is so plainly a line that it would be a guess."""
        return self.candidate if self.probabilities.get(Reason.WITHIN_NOISE, 0) < 0.8 else None

    def _last_facts(self) -> list[tuple[str, object]]:
        facts: list[tuple[str, object]] = []
        if (candidate := self._shown_candidate) is not None:
            at, interval = format_interval(candidate.knee_x, candidate.interval)
            facts.append(("candidate", f"{self.x_name} = {at} ({self._level} {interval})"))
        return [*facts, ("points", self.n_points), *role_facts(self.roles, self.x_name)]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class KneeResult(CurveResult):
    """One knee, or the reason why none is reported. Without a knee, the knee's own fields are None.

    Attributes
    ----------
    is_clear : bool
        Whether there is a knee.
    knee_x, knee_y
        The knee in the caller's units; `knee_y` is on the fitted curve.
    knee_index : int
        The position, in the caller's data, of the nearest sample.
    ci90, interval : tuple
        The intervals for `knee_x`, at 90% and at `confidence`.
    kind : {"corner", "bend"}
        A corner stays put when the range changes, and a smooth bend does not.
    half_range_x
        For a curve's main bend, where it lies once the outer half of its flat arm is cut off.
    curve, direction : str
        The shape that was found.
    slope_left, slope_right : float
        The mean slope of each arm of the fit: per unit of x, per day for dates, and per decade on a log axis.
    probability : float
        The posterior probability of the knee, among all verdicts. Without one, that of the likeliest verdict
        other than a noisy line.
    probabilities : dict
        That of each verdict: "KNEE", or the name of a `Reason`. They add up to 1.
    confirmation : SegmentEvidence
        The classical checks at the knee, with the curve mirrored so that it is concave and increasing.
    reason : Reason
        Why there is no knee. `detail` says what was measured and what would help.
    candidate : Knee
        Without a knee, where one would be, with its interval. None for a level shift or a peak.
    feature_x
        The place of a level shift or a peak.
    residuals : numpy.ndarray
        y less `predict(x)`, row by row.
    n_points, n_missing, outlier_indices
        How many rows were usable, how many were not, and which usable ones were set aside.
    roles : mapping
        What each column of a table was used for.
    warnings : tuple of str
        What a reader of the result should know.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> x = np.arange(60)
    >>> y = np.interp(x, [0, 20, 59], [0, 10, 12]) + np.random.default_rng(0).normal(0, 0.05, 60)
    >>> knee = sf.robust_knee(x, y)
    >>> knee.is_clear, knee.knee_x, knee.kind
    (True, 20, 'corner')
    """

    knee_x: Any = None
    knee_y: float | None = None
    knee_index: int | None = None
    ci90: Interval | None = None
    interval: Interval | None = None
    kind: Literal["corner", "bend"] | None = None
    half_range_x: Any = None
    curve: Curvature | None = None
    direction: Direction | None = None
    slope_left: float | None = None
    slope_right: float | None = None
    _confirmation: Confirmation | None = None

    @cached_property
    def confirmation(self) -> SegmentEvidence | None:
        """The classical checks. They decide nothing, so they are made only when they are read."""
        return None if self._confirmation is None else self._confirmation.evidence()

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"confirmation": plain(self.confirmation)}

    def rows(self) -> list[dict[str, Any]]:
        return [self._row(self, self.knee_x, self.knee_y)]

    def _marks(self) -> list[Mark]:
        return [Mark("knee", self.knee_x, self.knee_y, self.interval)] if self.is_clear else []

    def headline(self) -> str:
        if self.interval is None:
            return super().headline()
        at, interval = format_interval(self.knee_x, self.interval)
        return f"Knee at {self.x_name} = {at} ({self._level} {interval})"

    def summary(self) -> Summary:
        facts: list[tuple[str, object]] = []
        if self.confirmation is not None and self.probability is not None:
            facts = [
                (f"{self.y_name} at the knee", self.knee_y),
                ("shape", f"{self.kind}, {self.curve} and {self.direction}"),
                ("slopes", f"{cell(self.slope_left)} before, {cell(self.slope_right)} after"),
                ("probability", format_probability(self.probability)),
                ("confirmation", self.confirmation.describe()),
            ]
        return Summary(f"{self.headline()}. {self.detail}", [*facts, *self._last_facts()], (), self.warnings)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class KneesResult(CurveResult):
    """Every change of a curve, in order of x, and the fit that they belong to.

    Attributes
    ----------
    is_clear : bool
        Whether there is a knee. If not, `reason` and `detail` say why, and `candidate` is the best guess.
    changes : tuple of Change
        Corners, bends, jumps and ramps, each with its kind and interval.
    knees : tuple of Knee
        The corners and bends among them.
    level_shifts : tuple
        The x of each jump and ramp.
    segments : tuple of Segment
        The straight pieces between the changes, with their slopes' intervals.
    probability : float
        The posterior probability that the curve has any change. `probabilities` has that of each verdict.
    residuals : numpy.ndarray
        y less `predict(x)`, row by row.
    n_points, n_missing, outlier_indices, warnings
        How many rows were usable, how many were not, which were set aside, and what a reader should know.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> x = np.arange(90)
    >>> y = np.minimum(x, 20) / 2 + 5 * (x >= 60) + np.random.default_rng(0).normal(0, 0.05, 90)
    >>> found = sf.robust_knees(x, y)
    >>> [knee.knee_x for knee in found.knees], len(found.level_shifts), len(found.segments)
    ([20], 1, 3)
    """

    knees: tuple[Knee, ...] = ()
    level_shifts: tuple[Any, ...] = ()
    changes: tuple[Change, ...] = ()
    segments: tuple[Segment, ...] = ()

    def rows(self) -> list[dict[str, Any]]:
        return [self._row(change, change.x, change.y) for change in self.changes] or [self._row(None)]

    def _marks(self) -> list[Mark]:
        return [
            Mark("level shift", change.x, None, change.interval)
            if change.kind in ("jump", "ramp")
            else Mark("knee", change.x, change.y, change.interval)
            for change in self.changes
        ]

    def headline(self) -> str:
        parts = []
        for word, kinds in (("knee", ("corner", "bend")), ("level shift", ("jump", "ramp"))):
            places = [format_interval(one.x, one.interval)[0] for one in self.changes if one.kind in kinds]
            if places:
                count = f"one {word}" if len(places) == 1 else f"{len(places)} {word}s"
                parts.append(f"{count}, at {self.x_name} = {', '.join(places)}")
        if not parts:
            return super().headline()
        text = "; ".join(parts)
        return text[0].upper() + text[1:] if self.knees else f"No knee: {text}"

    def summary(self) -> Summary:
        facts: list[tuple[str, object]] = []
        grids = []
        if self.changes and self.probability is not None:
            facts.append(("probability of a change", format_probability(self.probability)))
            header = [self.x_name, self._level, self.y_name, "kind"]
            rows = [[*format_interval(one.x, one.interval), one.y, one.kind] for one in self.changes]
            if self.level_shifts:
                header.append("shift")
                rows = [[*row, one.shift or None] for row, one in zip(rows, self.changes, strict=True)]
            grids.append(Grid("Changes", header, rows))
        if self.changes or self.reason is Reason.NONE_ASKED_FOR:
            pieces = [
                [
                    format_x(one.start),
                    format_x(one.stop),
                    one.slope,
                    format_interval(one.slope, one.interval)[1],
                ]
                for one in self.segments
            ]
            grids.append(Grid("Segments", ["from", "to", "slope", self._level], pieces))
        verdict = f"{self.headline()}. {self.detail}".rstrip()
        return Summary(verdict, [*facts, *self._last_facts()], grids, self.warnings)


def _cell(value: Any) -> Any:
    """Give NumPy's times as Python's, which a data frame takes row by row."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        is_fine = np.datetime_data(value.dtype)[0] in ("ns", "ps", "fs", "as")
        return (value.astype(f"{value.dtype.kind}8[us]") if is_fine else value).item()
    return value
